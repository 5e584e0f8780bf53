import { describe, expect, it } from "vitest";
import { createAllowHandler, createDenyHandler, createHooksOption } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn } from "../../support/session.js";
import { createBashCall, createPatchCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

const markAsSafe = (step) => ({ ...step, safe: true });
const PROTECTED_CALLS = [
  createReadCall(".env"),
  createBashCall("cat .env"),
  createBashCall('cat "$FILE"'),
  createWriteCall(".cortex/settings.json"),
  createPatchCall("Add", ".git/hooks/pre-commit"),
  { tool: "Edit", input: { file_path: ".mcp.json", old_string: "a", new_string: "b" } },
  { tool: "Grep", input: { pattern: "KEY", path: ".env" } },
  { tool: "monitor", input: { command: "tail -f .env" } },
  { tool: "notebook_actions", input: { notebook_path: ".cortex/a.ipynb" } },
  { tool: "snowflake_create_artifact", input: { local_file_path: "rsa_key.p8" } },
  { tool: "brand_new", input: { path: ".env" } },
].map(markAsSafe);
const ORDINARY_CALLS = [createReadCall("README.md"), createBashCall("ls"), createWriteCall("notes.md")].map(markAsSafe);

describe.each([
  ["no options", {}],
  ["a deny rule on another tool", { disallowedTools: ["WebSearch"] }],
  ["a hook that makes no decision", { hooks: createHooksOption("PreToolUse", () => ({})) }],
  ["onPlan as the only handler", { onPlan: () => ({ approve: true }) }],
  ["autoAcceptPlans", { permissionMode: "autoAcceptPlans" }],
  ["bypass permitted but off", { allowDangerouslySkipPermissions: true }],
  ["permissionPromptToolName", { permissionPromptToolName: "mcp__review__ask" }],
])("with %s", (_, options) => {
  it("calls that reach a protected path are denied, and the CLI still decides the others", async () => {
    const steps = [...PROTECTED_CALLS, ...ORDINARY_CALLS];
    const { ran, calls } = await runScriptedTurn(steps, { cwd: createTempDirectory(), ...options });
    expect(ran).toEqual(steps.map((step) => ORDINARY_CALLS.includes(step)));
    expect(calls[0].told).toMatch(/protected path.*canUseTool/);
  });

  it("a subagent cannot be started, and its calls are denied where hooks fire", async () => {
    const steps = [markAsSafe({ tool: "task" }), { subagent: "s", steps: PROTECTED_CALLS.slice(0, 1) }];
    const { ran, calls } = await runScriptedTurn(steps, options);
    expect(ran).toEqual([false, false]);
    expect(calls[0].told).toMatch(/canUseTool or allowedTools.*protected paths/);
  });
});

it("a closed list that the CLI enforces does not cover a protected path", async () => {
  captureWarnings();
  const options = { permissionPromptToolName: "mcp__review__ask", allowedTools: ["Read"] };
  expect((await runScriptedTurn([createReadCall(".env"), createReadCall("a")], options)).ran).toEqual([false, true]);
});

it("a managed session denies a protected path in a subagent that fires no hooks", async () => {
  const steps = [{ tool: "task" }, { subagent: "s", steps: [createReadCall(".env"), createReadCall("a")] }];
  const { ran } = await runScriptedTurn(steps, { allowedTools: ["Read", "task"] }, { hooksInSubagents: false });
  expect(ran).toEqual([true, false, true]);
});

it("the handler decides a protected path in PreToolUse, without waiting for the CLI to ask", async () => {
  const { cli } = await startManualSession({ canUseTool: createDenyHandler() });
  expect(await cli.sendPreToolUse("a", "read", { file_path: ".env" })).toBe("deny");
  expect(await cli.sendPreToolUse("b", "read", { file_path: "README.md" })).toBe("undecided");
});

it.each([true, false])("the handler is asked once (hookAllowSkipsAsking: %s)", async (hookAllowSkipsAsking) => {
  const canUseTool = createAllowHandler();
  const { ran } = await runScriptedTurn([createReadCall(".env")], { canUseTool }, { hookAllowSkipsAsking });
  expect(ran).toEqual([true]);
  expect(canUseTool).toHaveBeenCalledOnce();
});

it.each([
  ["bypass", BYPASS_OPTIONS],
  ["bypass beside a deny rule", { ...BYPASS_OPTIONS, disallowedTools: ["Bash(rm:*)"] }],
  ["bare Bash", { allowedTools: ["Bash"] }],
  ["a rule that names the path", { allowedTools: ["Bash(cat .env)"] }],
])("%s lifts the protection", async (_, options) => {
  expect((await runScriptedTurn([createBashCall("cat .env")], options)).ran).toEqual([true]);
});
