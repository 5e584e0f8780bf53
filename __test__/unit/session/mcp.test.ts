import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { createDeferred, waitForever } from "../../support/async.js";
import { createAllowHandler, createHooksOption } from "../../support/callbacks.js";
import { getFixturePath } from "../../support/processes.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  createScriptedCli,
  openSession,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";

const createTextResult = (text) => ({ content: [{ type: "text", text }] });
const createShopCall = (name, input = {}) => ({ tool: `mcp__shop__${name}`, input });

function createShopServer() {
  const stock = vi.fn(async ({ sku, count }) => createTextResult(`${count} of ${sku}`));
  const tools = [
    tool("stock", "Counts stock", { sku: z.string().describe("The item"), count: z.number().default(1) }, stock),
    tool("broken", "Always fails", {}, () => Promise.reject(new Error("out of order"))),
    tool("mute", "Returns nothing", {}, () => {}),
  ];
  return { stock, mcpServers: { shop: createSdkMcpServer({ name: "the-shop", version: "2.0.0", tools }) } };
}

describe.each(["mcp_tool_call", "mcp_message"])("in-process tools over %s", (mcpTransport) => {
  it("receive validated arguments, and a failure becomes an error result", async () => {
    captureWarnings();
    const { stock, mcpServers } = createShopServer();
    const steps = [
      createShopCall("stock", { sku: "a" }),
      createShopCall("stock", { sku: 7 }),
      createShopCall("broken"),
      createShopCall("mute"),
      createShopCall("missing"),
    ];
    const { calls, events } = await runScriptedTurn(
      steps,
      { mcpServers, allowedTools: ["mcp__shop"] },
      { mcpTransport },
    );
    expect(calls.map(({ told }) => told)).toEqual([
      "1 of a",
      expect.stringContaining("sku"),
      "Error: Tool broken threw an exception: out of order",
      expect.stringContaining("no result"),
      expect.stringContaining("not found"),
    ]);
    const results = events.filter(({ type }) => type === "user").map(({ message }) => message.content[0].is_error);
    expect(results).toEqual([false, true, true, true, true]);
    expect(stock).toHaveBeenCalledOnce();
  });

  it("pass through rules, hooks and the handler like any other call", async () => {
    const { stock, mcpServers } = createShopServer();
    const hook = vi.fn();
    const options = {
      mcpServers,
      disallowedTools: ["mcp__shop__broken"],
      hooks: createHooksOption("PreToolUse", hook),
    };
    const { ran } = await runScriptedTurn([createShopCall("stock", { sku: "a" }), createShopCall("broken")], options, {
      mcpTransport,
    });
    expect(ran).toEqual([false, false]);
    expect(hook.mock.calls[0][0].tool_name).toBe("mcp__shop__stock");
    expect(stock).not.toHaveBeenCalled();
  });

  it("run under an ask rule only after approval, even if the CLI sends no permission request", async () => {
    const { stock, mcpServers } = createShopServer();
    const steps = [
      createShopCall("stock", { sku: "approved" }),
      { subagent: "s", steps: [createShopCall("stock", { sku: "unasked" })] },
    ];
    const quirks = { mcpTransport, hooksInSubagents: false, checksInProcessTools: false };
    const options = { ...BYPASS_OPTIONS, mcpServers, askTools: ["mcp__shop"], canUseTool: createAllowHandler() };
    await runScriptedTurn(steps, options, quirks);
    expect(stock.mock.calls.map(([{ sku }]) => sku)).toEqual(["approved"]);
  });

  it("have their signal aborted by an interrupt", async () => {
    const started = createDeferred();
    const slowTool = tool("slow", "Hangs", {}, (_args, { signal }) => {
      started.resolve(signal);
      return waitForever();
    });
    const mcpServers = { shop: createSdkMcpServer({ name: "shop", tools: [slowTool] }) };
    const { session } = await startScriptedSession(
      [[createShopCall("slow")]],
      { mcpServers, canUseTool: createAllowHandler() },
      { mcpTransport },
    );
    await session.send("go");
    const signal = await started.promise;
    await session.interrupt();
    expect(signal.aborted).toBe(true);
  });
});

it("the handshake describes in-process tools, with JSON Schema from Zod", async () => {
  const { getRequests } = await startScriptedSession([], { mcpServers: createShopServer().mcpServers });
  const [handshake] = getRequests("initialize");
  expect(handshake).toMatchObject({ sdkMcpServers: ["shop"], mcpServers: { shop: { type: "sdk", name: "the-shop" } } });
  expect(handshake.sdkMcpToolDefinitions.shop[0]).toEqual({
    name: "stock",
    description: "Counts stock",
    inputSchema: {
      type: "object",
      properties: { sku: { type: "string", description: "The item" }, count: { type: "number", default: 1 } },
      required: ["sku"],
    },
  });
});

it("the official MCP client can list and call in-process tools, except a denied one", async () => {
  const { mcpServers } = createShopServer();
  const session = await openSession({
    cliPath: getFixturePath("cli/mcp-client-cli.cjs"),
    mcpServers,
    disallowedTools: ["mcp__shop__broken"],
  });
  await session.send("go");
  expect((await readUntilResult(session)).at(-1).report).toEqual({
    server: { name: "the-shop", version: "2.0.0" },
    ping: {},
    tools: ["stock", "broken", "mute"],
    stock: createTextResult("2 of a"),
    broken: { ...createTextResult(expect.stringContaining("mcp__shop__broken")), isError: true },
    unknownTool: -32602,
    malformedArguments: -32602,
    unknownMethod: -32601,
  });
});

it("the official client's cancellation aborts that call's signal, and no other", async () => {
  const [signals, bothStarted, released] = [{}, createDeferred(), createDeferred()];
  const waitForRelease = async ({ name }, { signal }) => {
    signals[name] = signal;
    if (signals.cancelled && signals.kept) bothStarted.resolve();
    await released.promise;
    return createTextResult(name);
  };
  const tools = [
    tool("slow", "", {}, waitForRelease),
    tool("started", "", {}, () => bothStarted.promise.then(() => createTextResult(""))),
    tool("release", "", {}, () => {
      released.resolve();
      return createTextResult("");
    }),
  ];
  const mcpServers = { shop: createSdkMcpServer({ name: "shop", tools }) };
  const session = await openSession({
    cliPath: getFixturePath("cli/mcp-cancelling-cli.cjs"),
    mcpServers,
    allowedTools: ["mcp__shop"],
  });
  await session.send("go");
  expect((await readUntilResult(session)).at(-1).report).toEqual({
    cancelled: "rejected",
    kept: createTextResult("kept"),
  });
  expect([signals.cancelled.aborted, signals.kept.aborted]).toEqual([true, false]);
});

it.each([[z.object({ a: z.string() })], [{ a: "string" }]])(
  "tool() rejects a schema that is not a raw shape (%#)",
  (shape) => {
    expect(() => tool("t", "d", shape, vi.fn())).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
  },
);

describe("external servers", () => {
  const plain = { command: "plain" };

  it.each([
    [{ command: "x", env: { TOKEN: "s3cret" } }],
    [{ type: "http", url: "http://127.0.0.1:1", headers: { Authorization: "s3cret" } }],
    [{ type: "sse", url: "http://127.0.0.1:1/?token=s3cret" }],
    [{ type: "http", url: "http://127.0.0.1:1/mcp/s3cret-0123456789abcdef/sse" }],
    [{ type: "http", url: "http://127.0.0.1:1/mcp/s3cretId/sse" }],
    [{ type: "http", url: "http://127.0.0.1:1/mcp/OnlyLetters/sse" }],
  ])("are all sent over stdin, before creation resolves, when one is %j", async (secret) => {
    const { cli, getRequests } = await startScriptedSession([], {
      mcpServers: { plain, secret, ...createShopServer().mcpServers },
    });
    expect(getRequests("mcp_set_servers")).toEqual([{ subtype: "mcp_set_servers", servers: { plain, secret } }]);
    expect(cli.launches()[0].args.join(" ")).not.toMatch(/s3cret|plain/);
  });

  it("fail session creation if the CLI does not support mcp_set_servers", async () => {
    const cli = createScriptedCli([], { unsupported: ["mcp_set_servers"] });
    const sessionPromise = openSession({ cliPath: cli.path, mcpServers: { a: { command: "x", env: { A: "b" } } } });
    await expect(sessionPromise).rejects.toMatchObject({ code: "CONTROL_UNSUPPORTED" });
  });

  it("are replaced by setMcpServers, which keeps in-process servers", async () => {
    const { mcpServers } = createShopServer();
    const { session } = await startScriptedSession([], { mcpServers: { plain, ...mcpServers } });
    await session.setMcpServers({ other: plain, ...mcpServers });
    expect((await session.mcpServerStatus()).map(({ name }) => name)).toEqual(["other", "shop"]);
    await expect(session.setMcpServers({ late: mcpServers.shop })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  });
});
