import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { createDeferred, waitForever } from "../../support/async.js";
import { createAllowHandler, createHooksOption } from "../../support/callbacks.js";
import { captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const SECRET = "KEY=FAKE123";
const MCP_CALL = { tool: "mcp__vault__get", result: SECRET };
const BASH_CALL = createBashCall("make", { result: SECRET });
const createReplacingHook = (hookSpecificOutput) => () => ({ hookSpecificOutput });
const throwError = () => Promise.reject(new Error("scanner is down"));

/** Runs `step` under `hooks` for `event`, and resolves to the text that the agent received. */
async function getAgentOutput(step, hooks, { event = "PostToolUse", timeout, options, quirks } = {}) {
  const allOptions = { canUseTool: createAllowHandler(), hooks: { [event]: [{ hooks, timeout }] }, ...options };
  return (await runScriptedTurn([step], allOptions, quirks)).calls[0].told;
}

function expectWithheld(output) {
  expect(output).toMatch(/^Error: .*withheld/);
  expect(output).not.toContain(SECRET);
}

describe("an MCP tool's output is withheld", () => {
  it.each([
    ["throws", throwError],
    ["returns a string", () => "KEY=***"],
    ["misplaces the replacement", () => ({ updatedToolOutput: "KEY=***" })],
    ["misspells the replacement", createReplacingHook({ updatedMcpToolOutput: "KEY=***" })],
    ["misspells hookSpecificOutput", () => ({ hookSpecificOuput: { updatedToolOutput: "KEY=***" } })],
  ])("with a warning when a PostToolUse hook %s", async (_, hook) => {
    const warnings = captureWarnings();
    expectWithheld(await getAgentOutput(MCP_CALL, [hook]));
    expect(warnings).toHaveLength(1);
  });

  it("when a hook on an in-process tool times out", async () => {
    captureWarnings();
    const get = tool("get", "", {}, () => ({ content: [{ type: "text", text: SECRET }] }));
    const options = { mcpServers: { vault: createSdkMcpServer({ name: "vault", tools: [get] }) } };
    expectWithheld(await getAgentOutput({ tool: MCP_CALL.tool }, [waitForever], { timeout: 0.02, options }));
  });

  it("when a PostToolUseFailure hook throws", async () => {
    captureWarnings();
    const step = { tool: MCP_CALL.tool, error: SECRET };
    expectWithheld(await getAgentOutput(step, [throwError], { event: "PostToolUseFailure" }));
  });

  it("from later hooks too, and neither an earlier nor a later replacement restores it", async () => {
    captureWarnings();
    const laterHook = vi.fn(createReplacingHook({ updatedToolOutput: SECRET }));
    const hooks = [createReplacingHook({ updatedToolOutput: `<${SECRET}>` }), throwError, laterHook];
    expectWithheld(await getAgentOutput(MCP_CALL, hooks, { quirks: { appliesUpdatedToolOutput: true } }));
    expectWithheld(laterHook.mock.calls[0][0].tool_response);
  });

  it("when the session closes while a hook is running", async () => {
    const hookStarted = createDeferred();
    const hook = () => {
      hookStarted.resolve();
      return waitForever();
    };
    const options = { canUseTool: createAllowHandler(), hooks: createHooksOption("PostToolUse", hook) };
    const { session, cli } = await startScriptedSession([[MCP_CALL]], options);
    await session.send("go");
    await hookStarted.promise;
    await session.close();
    expectWithheld(cli.calls()[0].told);
  });

  it("but not when the failing hook is for another tool", async () => {
    const hooks = { PostToolUse: [{ matcher: "mcp__other", hooks: [throwError] }] };
    const { calls } = await runScriptedTurn([MCP_CALL], { canUseTool: createAllowHandler(), hooks });
    expect(calls[0].told).toBe(SECRET);
  });
});

describe.each([true, false])("updatedToolOutput (appliesUpdatedToolOutput: %s)", (appliesUpdatedToolOutput) => {
  const quirks = { appliesUpdatedToolOutput };

  it("replaces an MCP tool's output, and composes with updatedMCPToolOutput", async () => {
    const warnings = captureWarnings();
    const hooks = [
      createReplacingHook({ updatedToolOutput: "KEY=***" }),
      ({ tool_response }) => ({ hookSpecificOutput: { updatedMCPToolOutput: `<${tool_response}>` } }),
    ];
    expect(await getAgentOutput(MCP_CALL, hooks.slice(0, 1), { quirks })).toBe("KEY=***");
    expect(await getAgentOutput(MCP_CALL, hooks, { quirks })).toBe("<KEY=***>");
    expect(warnings).toEqual([]);
  });

  it("is forwarded for a built-in tool, with a warning", async () => {
    const warnings = captureWarnings();
    const output = await getAgentOutput(BASH_CALL, [createReplacingHook({ updatedToolOutput: "KEY=***" })], { quirks });
    expect(output).toBe(appliesUpdatedToolOutput ? "KEY=***" : SECRET);
    expect(warnings).toEqual([expect.stringMatching(/updatedToolOutput may have no effect.*Bash call/)]);
  });
});

it.each([
  ["PostToolUse", "updatedMCPToolOutput", /updatedMCPToolOutput may have no effect/],
  ["PreToolUse", "updatedToolOutput", /PreToolUse hook's updatedToolOutput has no effect/],
])("a %s hook's %s on a built-in tool emits a warning", async (event, key, expectedWarning) => {
  const warnings = captureWarnings();
  expect(await getAgentOutput(BASH_CALL, [createReplacingHook({ [key]: "KEY=***" })], { event })).toBe(SECRET);
  expect(warnings).toEqual([expect.stringMatching(expectedWarning)]);
});
