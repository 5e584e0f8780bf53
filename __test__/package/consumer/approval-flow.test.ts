import { type CanUseTool, createCortexCodeSession } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { expect, test } from "vitest";

test("a rule allows one call, and the callback approves one and denies one", { timeout: 60_000 }, async () => {
  const commands = ["npm test", "git status", "rm -rf build"];
  using cli = scriptedCli({ turns: [commands.map((command) => ({ tool: "Bash", input: { command } }))] });
  const requestedSubjects: string[] = [];
  const canUseTool: CanUseTool = async (_tool, _input, { call }) => {
    requestedSubjects.push(call.subject);
    return call.subject === "git status" ? { behavior: "allow" } : { behavior: "deny", message: "Keep the build." };
  };

  await using session = await createCortexCodeSession({
    cliPath: cli.path,
    allowedTools: ["Bash(npm test:*)"],
    canUseTool,
  });
  await session.send("Check the project.");
  for await (const event of session.stream()) if (event.type === "result") break;

  expect(requestedSubjects).toEqual(["git status", "rm -rf build"]);
  expect(cli.calls()).toMatchObject([{ ran: true }, { ran: true }, { ran: false, told: "Keep the build." }]);
});
