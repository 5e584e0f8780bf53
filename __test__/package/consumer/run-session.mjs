import { createCortexCodeSession } from "cortex-code-agent-sdk";

/** Runs one turn on the CLI at `CORTEX_CODE_CLI_PATH`, and resolves to the `subtype` of its result. */
export async function runSession() {
  const session = await createCortexCodeSession({
    allowedTools: ["Bash(npm test:*)"],
    canUseTool: async (_tool, _input, { call }) =>
      call.subject === "git status" ? { behavior: "allow" } : { behavior: "deny", message: "Not that." },
  });
  try {
    await session.send("Check the project.");
    for await (const event of session.stream()) if (event.type === "result") return event.subtype;
  } finally {
    await session.close();
  }
}
