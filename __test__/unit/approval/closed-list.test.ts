import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { createDenyHandler } from "../../support/callbacks.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn } from "../../support/session.js";

const SIDE_EFFECT_FREE_TOOLS = [
  "skill",
  "send_message",
  "snowflake_object_search",
  "system_todo_write",
  "task_list",
  "tool_search",
  "enter_plan_mode",
];
const createSafeCall = (name) => ({ tool: name, safe: true });
const PROMPT_TOOL_OPTIONS = { permissionPromptToolName: "mcp__review__ask" };

describe.each([true, false])("a closed list (checksOtherTools: %s)", (checksOtherTools) => {
  it.each([
    ["an empty list", { allowedTools: [] }],
    ["another tool", { allowedTools: ["Read"] }],
    ["bypass at launch", { ...BYPASS_OPTIONS, allowedTools: ["Read"] }],
    ["permissionPromptToolName", { ...PROMPT_TOOL_OPTIONS, allowedTools: ["Read"] }],
  ])("with %s denies every unlisted tool and records each denial", async (_, options) => {
    captureWarnings();
    const steps = [...SIDE_EFFECT_FREE_TOOLS, "brand_new"].map(createSafeCall);
    const onDecision = vi.fn();
    const { ran } = await runScriptedTurn(steps, { ...options, onDecision }, { checksOtherTools });
    expect(ran).toEqual(steps.map(() => false));
    expect(onDecision.mock.calls.map(([record]) => record.decision)).toEqual(steps.map(() => "deny"));
  });

  it("allows the side-effect-free tools that it names", async () => {
    const steps = ["system_todo_write", "task_list", "tool_search", "skill"].map(createSafeCall);
    const options = { allowedTools: ["system_todo_write", "task_*", "tool_search"] };
    expect((await runScriptedTurn(steps, options, { checksOtherTools })).ran).toEqual([true, true, true, false]);
  });
});

it("a closed list denies an unlisted in-process tool that the CLI neither checks nor reports to a hook", async () => {
  captureWarnings();
  const refund = vi.fn(() => ({ content: [] }));
  const shop = createSdkMcpServer({ name: "shop", tools: [tool("refund", "", {}, refund)] });
  const steps = [{ subagent: "s", steps: [{ tool: "mcp__shop__refund" }] }];
  const options = { ...PROMPT_TOOL_OPTIONS, allowedTools: ["Read"], mcpServers: { shop } };
  const { calls } = await runScriptedTurn(steps, options, { hooksInSubagents: false, checksInProcessTools: false });
  expect(calls[0].told).toContain("mcp__shop__refund");
  expect(refund).not.toHaveBeenCalled();
});

it("with canUseTool the list is open, and an unchecked side-effect-free tool runs", async () => {
  const options = { allowedTools: ["Read"], canUseTool: createDenyHandler() };
  const { ran } = await runScriptedTurn([createSafeCall("system_todo_write")], options, { checksOtherTools: false });
  expect(ran).toEqual([true]);
});

it("a closed list with an MCP rule allows the wrapper tools, and only the listed MCP tools", async () => {
  const steps = ["tool_search", "direct_tool_calling", "mcp__shop__stock", "mcp__shop__refund"].map(createSafeCall);
  const { ran } = await runScriptedTurn(steps, { allowedTools: ["mcp__shop__stock"] });
  expect(ran).toEqual([true, true, true, false]);
});
