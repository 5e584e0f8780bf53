import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import {
  ALLOW,
  createAllowHandler,
  createDenyHandler,
  createHookReturning,
  createHooksOption,
} from "../../support/callbacks.js";
import { startManualSession } from "../../support/manual-session.js";
import { runScriptedTurn } from "../../support/session.js";

describe("an in-process tool", () => {
  function createShopServer() {
    const refund = vi.fn(() => ({ content: [] }));
    const server = createSdkMcpServer({ name: "shop", tools: [tool("refund", "", {}, refund)] });
    return { refund, mcpServers: { shop: server } };
  }
  const requestRefundPermission = (cli, amount) =>
    cli.requestPermission("MCP", `mcp__shop__refund\nInput: {"amount": ${amount}}`);
  const runRefundTool = (cli, amount) => cli.runTool("shop", "refund", { amount });

  it("runs once, with the arguments that were approved", async () => {
    const { cli } = await startManualSession({
      mcpServers: createShopServer().mcpServers,
      canUseTool: createAllowHandler(),
    });
    await requestRefundPermission(cli, 5);
    expect([await runRefundTool(cli, 9999), await runRefundTool(cli, 5), await runRefundTool(cli, 5)]).toEqual([
      "deny",
      "ran",
      "deny",
    ]);
  });

  it.each([
    ["an interrupt", ({ session }) => session.interrupt(), "deny"],
    ["the end of the turn", ({ cli }) => cli.emitResult(), "deny"],
    ["a permission mode change", ({ session }) => session.setPermissionMode("default"), "ran"],
  ])("after %s, the outcome of an approved call is %s", async (_, triggerEvent, expected) => {
    const manualSession = await startManualSession({
      mcpServers: createShopServer().mcpServers,
      canUseTool: createAllowHandler(),
    });
    await requestRefundPermission(manualSession.cli, 5);
    await triggerEvent(manualSession);
    expect(await runRefundTool(manualSession.cli, 5)).toBe(expected);
  });

  it("does not run after a denial, even when the CLI manages permissions", async () => {
    const { cli } = await startManualSession({ mcpServers: createShopServer().mcpServers });
    expect([await requestRefundPermission(cli, 5), await runRefundTool(cli, 5)]).toEqual(["deny", "deny"]);
  });

  it("does not run on a grant that was revoked after the permission request", async () => {
    const canUseTool = () => ({ ...ALLOW, remember: ["mcp__shop"] });
    const { session, cli } = await startManualSession({ mcpServers: createShopServer().mcpServers, canUseTool });
    await requestRefundPermission(cli, 1);
    await requestRefundPermission(cli, 2);
    session.revoke("mcp__shop");
    expect([await runRefundTool(cli, 1), await runRefundTool(cli, 2)]).toEqual(["ran", "deny"]);
  });

  it.each([true, false])("reaches the handler once (checksInProcessTools: %s)", async (checksInProcessTools) => {
    const { refund, mcpServers } = createShopServer();
    const canUseTool = vi.fn((_name, _input, { call }) => ({ behavior: call.input.amount < 10 ? "allow" : "deny" }));
    const steps = [5, 9999].map((amount) => ({ tool: "mcp__shop__refund", input: { amount } }));
    await runScriptedTurn(steps, { mcpServers, canUseTool }, { checksInProcessTools });
    expect([canUseTool.mock.calls.length, refund.mock.calls.length]).toEqual([2, 1]);
  });

  it.each([true, false])(
    "runs only with a hook's updatedInput (rewritesInProcessArguments: %s)",
    async (rewritesInProcessArguments) => {
      const { refund, mcpServers } = createShopServer();
      const hooks = createHooksOption("PreToolUse", createHookReturning({ updatedInput: { amount: 5 } }));
      const steps = [{ tool: "mcp__shop__refund", input: { amount: 9999 } }];
      await runScriptedTurn(steps, { mcpServers, hooks, allowedTools: ["mcp__shop"] }, { rewritesInProcessArguments });
      expect(refund).toHaveBeenCalledTimes(Number(rewritesInProcessArguments));
    },
  );
});

describe("readOnlyHint", () => {
  const createTool = (name, annotations) => tool(name, "", {}, () => ({ content: [] }), { annotations });
  const createServer = (...tools) => createSdkMcpServer({ name: "shop", tools });
  const READ_ONLY = { readOnlyHint: true };

  it.each([
    ["an allowed tool with the hint", READ_ONLY, { allowedTools: ["mcp__shop"] }, true],
    ["an allowed tool without it", { readOnlyHint: false }, { allowedTools: ["mcp__shop"] }, false],
    ["an allowed tool without annotations", undefined, { allowedTools: ["mcp__shop"] }, false],
    ["a tool that no rule allows", READ_ONLY, {}, false],
    ["a tool with an ask rule", READ_ONLY, { allowedTools: ["mcp__shop"], askTools: ["mcp__shop__find"] }, false],
  ])("in plan mode, decides whether %s runs without a prompt", async (_, annotations, rules, expected) => {
    const canUseTool = createDenyHandler();
    const mcpServers = { shop: createServer(createTool("find", annotations), createTool("other", READ_ONLY)) };
    const { ran } = await runScriptedTurn([{ tool: "mcp__shop__find", input: {} }], {
      permissionMode: "plan",
      mcpServers,
      canUseTool,
      ...rules,
    });
    expect([ran, canUseTool.mock.calls.length]).toEqual([[expected], expected ? 0 : 1]);
  });

  it("does not apply if another tool has the same qualified name", async () => {
    const { cli } = await startManualSession({
      permissionMode: "plan",
      allowedTools: ["mcp__a__b__c"],
      mcpServers: { a: createServer(createTool("b__c", READ_ONLY)), a__b: createServer(createTool("c")) },
    });
    expect(await cli.runTool("a__b", "c", {})).toBe("deny");
  });

  it("is validated", () => {
    expect(createTool("find", READ_ONLY).annotations).toEqual(READ_ONLY);
    expect(() => createTool("find", { readOnlyHint: "yes" })).toThrow(/annotations.readOnlyHint.*a boolean.*"yes"/);
    expect(() => createTool("find", { readonlyHint: true })).toThrow('annotations has no option "readonlyHint"');
    expect(() => tool("find", "", {}, () => {}, READ_ONLY)).toThrow('tool() has no option "readOnlyHint"');
  });
});
