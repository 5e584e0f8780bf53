// A scripted conversation with a question, a plan and tool approvals. Run it with `npm start`.

import { createCortexCodeSession } from "cortex-code-agent-sdk";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { scriptedCli } from "cortex-code-agent-sdk/testing";

const question = {
  question: "Which database should the report read?",
  header: "Database",
  options: [
    { label: "Staging", description: "Yesterday's copy" },
    { label: "Production", description: "Live data" },
  ],
};

const cli = scriptedCli({
  turns: [
    [
      "Before I plan, one question.",
      { questions: [question] },
      { plan: "Create a daily_sales view." },
      "Here is the plan with a check added.",
      { plan: "1. Run the tests.\n2. Create a daily_sales view.\n3. Clean up." },
      { tool: "Bash", input: { command: "npm test" }, result: "12 passing" },
      { tool: "SQL", input: { sql: "create view daily_sales as select day, sum(total) from orders group by day" } },
      { tool: "Bash", input: { command: "npm test && rm -rf build" } },
      "That is all.",
    ],
  ],
});

/** Creates the `canUseTool` handler that is used when stdin or stdout is not a TTY. */
function createNonInteractiveHandler() {
  let planCount = 0;
  return (toolName, input) => {
    if (toolName === "AskUserQuestion") {
      const answers = Object.fromEntries(input.questions.map((entry) => [entry.question, entry.options[0].label]));
      return { behavior: "allow", updatedInput: { questions: input.questions, answers } };
    }
    if (toolName === "ExitPlanMode") {
      return ++planCount === 1
        ? { behavior: "deny", message: "Add a step that runs the tests." }
        : { behavior: "allow" };
    }
    return toolName === "SQL" ? { behavior: "allow" } : { behavior: "deny", message: "Do not delete anything." };
  };
}

/** Escapes control characters, so that the terminal does not interpret the agent's output. */
const escapeControlCharacters = (text) =>
  text.replace(/[^\P{C}\n]/gu, (character) => `<U+${character.codePointAt(0).toString(16)}>`);

console.log("This tour uses the SCRIPTED CLI: there is no model, no account, and nothing is executed.");
console.log('To use the real `cortex`, delete the line "cliPath: cli.path," in examples/tour.mjs.\n');

const isInteractive = process.stdin.isTTY && process.stdout.isTTY;
const session = await createCortexCodeSession({
  cliPath: cli.path,
  permissionMode: "plan",
  allowedTools: ["Read", "Bash(npm test:*)", "SQL(read-only)"],
  canUseTool: isInteractive ? terminalPrompts() : createNonInteractiveHandler(),
  onDecision({ decision, source, rule, tool, subject }) {
    if (decision) console.log(escapeControlCharacters(`  ${decision} (${rule ?? source}): ${tool} ${subject}`));
  },
});

const prompt = "Add a daily sales report.";
console.log(`you: ${prompt}`);
for await (const event of session.turn(prompt)) {
  const blocks = event.type === "assistant" || event.type === "user" ? event.message.content : [];
  for (const block of blocks) {
    if (block.type === "text") console.log(escapeControlCharacters(`agent: ${block.text}`));
    if (block.type === "tool_result") console.log(escapeControlCharacters(`    the agent is told: ${block.content}`));
  }
}
await session.close();
