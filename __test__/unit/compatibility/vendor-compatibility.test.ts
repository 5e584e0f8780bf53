// Runtime behaviour that programs written for the vendor's package depend on. The compile-only cases are in
// fixtures/types/vendor-programs.ts.

import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { createAllowHandler, createHooksOption } from "../../support/callbacks.js";
import { BYPASS_OPTIONS, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const echoArguments = (args) => ({ content: [{ type: "text", text: JSON.stringify(args) }] });
const createMcpServers = (...tools) => ({ own: createSdkMcpServer({ name: "own", tools }) });
const INVALID_ARGUMENT_ERROR = { name: "CortexCodeError", code: "INVALID_ARGUMENT" };

describe("tool()", () => {
  const properties = { q: { type: "string" }, limit: { type: "number", default: 5 } };
  const objectSchema = { type: "object", properties, required: [], additionalProperties: true };

  it.each([
    ["a JSON Schema for each argument", properties, { type: "object", properties, required: ["q"] }],
    ["one JSON Schema", objectSchema, objectSchema],
    ["{}", {}, { type: "object", properties: {}, required: [] }],
  ])("with %s, passes the model's arguments to the handler", async (_form, shape, inputSchema) => {
    const input = { q: "rain", more: [1] };
    const mcpServers = createMcpServers(tool("find", "Finds", shape, echoArguments));
    const { calls, getRequests } = await runScriptedTurn([{ tool: "mcp__own__find", input }], {
      mcpServers,
      canUseTool: createAllowHandler(),
    });
    expect(JSON.parse(calls[0].told)).toEqual(input);
    expect(getRequests("initialize")[0].sdkMcpToolDefinitions.own[0].inputSchema).toEqual(inputSchema);
  });

  it.each([
    ["Zod 3", { q: z3.string() }],
    ["Zod and JSON Schema mixed", { q: z.string(), n: { type: "number" } }],
    ["an array", [{ type: "string" }]],
  ])("rejects a shape of %s, whose arguments would not be validated", (_form, shape) => {
    expect(() => tool("t", "d", shape, echoArguments)).toThrow(expect.objectContaining(INVALID_ARGUMENT_ERROR));
  });

  it.each(["", "a".repeat(65), "two words", "dotted.name", "é", "line\n"])("rejects the name %j", (name) => {
    expect(() => tool(name, "d", {}, echoArguments)).toThrow(expect.objectContaining(INVALID_ARGUMENT_ERROR));
    expect(() => createMcpServers({ ...tool("t", "d", {}, echoArguments), name })).toThrow(
      expect.objectContaining(INVALID_ARGUMENT_ERROR),
    );
  });
});

it("a user event's string content is normalized to a text block", async () => {
  const { events } = await runScriptedTurn([{ event: { type: "user", message: { role: "user", content: "hi" } } }]);
  expect(events.find(({ type }) => type === "user").message.content).toEqual([{ type: "text", text: "hi" }]);
});

describe("options", () => {
  it("accept comma-separated rules, and preserve a comma inside a pattern", async () => {
    const rules = { allowedTools: ["Read, Bash(echo a,b),"], disallowedTools: ["web_search,write"] };
    const steps = [createBashCall("echo a,b"), createBashCall("echo a"), { tool: "Read", input: { file_path: "a" } }];
    const denied = [
      { tool: "WebSearch", input: { query: "a" } },
      { tool: "Write", input: { file_path: "a" } },
    ];
    expect((await runScriptedTurn(steps, rules)).ran).toEqual([true, false, true]);
    expect((await runScriptedTurn(denied, { ...rules, canUseTool: createAllowHandler() })).ran).toEqual([false, false]);
  });

  it("forward a server's unknown fields, and omit its oauth field from the command line", async () => {
    const local = { command: "x", cwd: "/srv", timeout: 5, snowflake_connection: "dev" };
    const { args } = (await startScriptedSession([], { mcpServers: { local } })).cli.launches()[0];
    expect(JSON.parse(args[args.indexOf("--mcp-config") + 1])).toEqual({ mcpServers: { local } });

    const remote = { type: "http", url: "http://127.0.0.1:1", oauth: { client_secret: "s3cret" } };
    const { cli, getRequests } = await startScriptedSession([], { mcpServers: { remote } });
    expect(getRequests("mcp_set_servers")[0].servers).toEqual({ remote });
    expect(cli.launches()[0].args.join()).not.toContain("s3cret");
  });

  it.each([
    [" High", ["high"]],
    ["", []],
  ])("normalize the case and whitespace of effort %j", async (effort, values) => {
    const { args } = (await startScriptedSession([], { effort })).cli.launches()[0];
    expect(args.filter((_, index) => args[index - 1] === "--effort")).toEqual(values);
  });
});

describe("the scripted CLI", () => {
  it("rejects toggling an in-process server, and reports scope, config and tools in each status", async () => {
    const name = `A-z_${"9".repeat(60)}`;
    const mcpServers = { files: { command: "x" }, ...createMcpServers(tool(name, "Finds", {}, echoArguments)) };
    const { session } = await startScriptedSession([], { mcpServers });
    await expect(session.toggleMcpServer("own", false)).rejects.toMatchObject({ code: "CONTROL_FAILED" });
    await session.toggleMcpServer("files", false);
    const scope = expect.any(String);
    expect(await session.mcpServerStatus()).toEqual([
      { name: "files", status: "disabled", scope, config: { command: "x" }, tools: [] },
      {
        name: "own",
        status: "connected",
        scope,
        config: { type: "sdk", name: "own" },
        tools: [{ name, description: "Finds" }],
      },
    ]);
  });

  it.each(["a".repeat(65), "a.b"])("marks a server as failed for the tool name %s", async (name) => {
    const handler = vi.fn(echoArguments);
    const validTool = tool("good", "", {}, handler);
    const own = { type: "sdk", name: "own", instance: { version: "1", tools: [validTool, { ...validTool, name }] } };
    const { session } = await runScriptedTurn([{ tool: "mcp__own__good" }], { ...BYPASS_OPTIONS, mcpServers: { own } });
    expect(handler).not.toHaveBeenCalled();
    expect(await session.mcpServerStatus()).toMatchObject([{ status: "failed", tools: [] }]);
  });

  it.each([
    [2, { subtype: "error_max_turns", is_error: true, num_turns: 2 }, 3],
    [3, { subtype: "success", result: "Done.", num_turns: 3 }, 3],
    [1, { subtype: "error_max_turns", num_turns: 1 }, 1],
  ])("with maxTurns %i ends in %j", async (maxTurns, result, callCount) => {
    const steps = ["First.", createBashCall("a"), { parallel: [createBashCall("b"), createBashCall("c")] }, "Done."];
    const { events, ran } = await runScriptedTurn(steps, { ...BYPASS_OPTIONS, maxTurns });
    expect(events.at(-1)).toMatchObject(result);
    expect(ran).toHaveLength(callCount);
  });

  it.each([
    ["UserPromptSubmit", []],
    ["PreToolUse", [false]],
    ["PostToolUse", [true]],
  ])("ends the turn when a %s hook returns continue: false, and runs the next turn", async (event, expected) => {
    const hook = vi.fn().mockReturnValueOnce({ continue: false, stopReason: "Enough." });
    const turns = [
      [{ subagent: "s", steps: [createBashCall("a"), createBashCall("b")] }, createBashCall("c")],
      ["Again."],
    ];
    const { runTurn, getRanFlags } = await startScriptedSession(turns, {
      ...BYPASS_OPTIONS,
      hooks: createHooksOption(event, hook),
    });
    expect(await runTurn()).toContainEqual(expect.objectContaining({ type: "system_message", content: "Enough." }));
    expect(getRanFlags()).toEqual(expected);
    expect((await runTurn()).at(-1).subtype).toBe("success");
  });

  it("lets a step set one turn's usage", async () => {
    const usage = { input_tokens: 12, output_tokens: 3, cache_read_input_tokens: 7 };
    const { runTurn } = await startScriptedSession([[{ usage }], []]);
    expect((await runTurn()).at(-1).usage).toEqual(usage);
    expect((await runTurn()).at(-1).usage).toEqual({ input_tokens: 0, output_tokens: 0 });
  });
});
