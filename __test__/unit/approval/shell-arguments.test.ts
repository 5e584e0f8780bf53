// An unknown argument of the Bash tool applies to the call's permission request, which can omit it.

import { expect, it } from "vitest";
import { startManualSession } from "../../support/manual-session.js";

const OPTIONS = { allowedTools: ["Bash(read-only)"] };
const INPUT = { command: "echo $USER", secret_env: { USER: "token" } };

/** The handler allows the first request that it receives, and denies the others. */
function createOneTimeHandler(reasons) {
  return (_tool, _input, { decisionReason }) =>
    reasons.push(decisionReason) === 1 ? { behavior: "allow" } : { behavior: "deny", message: "No." };
}

it("the call is decided in PreToolUse, and the reason names the argument", async () => {
  const reasons = [];
  const { cli } = await startManualSession({ ...OPTIONS, canUseTool: createOneTimeHandler(reasons) });
  expect(await cli.sendPreToolUse("a", "bash", INPUT)).toBe("allow");
  expect(await cli.requestPermission("Bash", INPUT.command)).toBe("allow");
  expect(reasons).toEqual([expect.stringContaining("`secret_env`")]);
});

it.each([
  ["the command as its input", (cli) => cli.requestPermissionWithInput("Bash", { command: INPUT.command })],
  ["another agent id", (cli) => cli.requestPermission("Bash", INPUT.command, { agent_id: "s" })],
  ["surrounding whitespace", (cli) => cli.requestPermission("Bash", `${INPUT.command}\n`)],
  [
    "a command that another open call also has",
    async (cli) => {
      await cli.sendPreToolUse("b", "bash", { command: INPUT.command });
      return cli.requestPermission("Bash", INPUT.command);
    },
  ],
])("no rule allows a permission request with %s", async (_, requestPermission) => {
  const reasons = [];
  const { cli } = await startManualSession({ ...OPTIONS, canUseTool: createOneTimeHandler(reasons) });
  await cli.sendPreToolUse("a", "bash", INPUT);
  expect(await requestPermission(cli)).toBe("deny");
  expect(reasons[1]).toContain("`secret_env`");
});

it("a rule allows the same command after the call has ended", async () => {
  const { cli } = await startManualSession(OPTIONS);
  expect(await cli.sendPreToolUse("a", "bash", INPUT)).toBe("deny");
  cli.emitFrame({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: "a", is_error: true }] } });
  expect(await cli.requestPermission("Bash", INPUT.command)).toBe("allow");
});
