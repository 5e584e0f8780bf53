// The wire log, and the session and call identifiers in warnings.

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createAllowHandler, createHooksOption } from "../../support/callbacks.js";
import { createTempPath, readJsonLines } from "../../support/files.js";
import { runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

describe("the wire log", () => {
  it("records every frame in both directions, in order and timestamped, with file mode 0600", async () => {
    const wireLog = createTempPath("wire.jsonl");
    writeFileSync(wireLog, "", { mode: 0o644 });
    const steps = [{ stdout: "stray \u001b[2J\u009b\n" }, createBashCall("make")];
    const { session, getFrames, events } = await runScriptedTurn(steps, { wireLog, canUseTool: createAllowHandler() });
    await session.close();
    const entries = readJsonLines(wireLog);
    const getFramesByDirection = (expectedDirection) =>
      entries.filter(({ direction, frame }) => frame && direction === expectedDirection).map(({ frame }) => frame);
    expect(getFramesByDirection("out")).toEqual(getFrames());
    const getEventIds = (frames) => frames.flatMap(({ uuid }) => uuid ?? []);
    expect(getEventIds(getFramesByDirection("in"))).toEqual(getEventIds(events));
    expect(entries).toContainEqual(expect.objectContaining({ direction: "in", raw: "stray \u001b[2J\u009b" }));
    const requestIndex = entries.findIndex(({ frame }) => frame?.request?.subtype === "can_use_tool");
    expect(entries[requestIndex + 1].frame.response.response.behavior).toBe("allow");
    for (const { time } of entries) expect(Date.parse(time)).toBeLessThanOrEqual(Date.now());
    expect(readFileSync(wireLog, "utf8")).toMatch(/^[ -~\n]*$/);
    expect(statSync(wireLog).mode & 0o777).toBe(0o600);
  });

  it("redacts MCP server secrets, also in frames from the CLI", async () => {
    const wireLog = createTempPath("wire.jsonl");
    const mcpServers = {
      a: { command: "serve", args: ["--key", "SECRET-arg"], env: { KEY: "SECRET-env" } },
      b: {
        url: "http://SECRET-user:SECRET-password@127.0.0.1:1/SECRET-path?t=SECRET%2Dquery#t=SECRET-fragment",
        headers: { A: "Bearer SECRET-header" },
      },
      c: { url: "http://127.0.0.1:1", oauth: { client_secret: 'SECRET"oauth' } },
    };
    const report = { type: "system", mcp_servers: [{ name: "d", config: { env: { KEY: "SECRET-of-the-cli" } } }] };
    const steps = ['It failed with SECRET-header and SECRET"oauth.', mcpServers.b.url, { event: report }];
    const { session } = await runScriptedTurn(steps, { mcpServers, env: { CORTEX_CODE_WIRE_LOG: wireLog } });
    await session.mcpServerStatus();
    await session.close();
    expect(readFileSync(wireLog, "utf8")).not.toContain("SECRET");
    const { servers } = readJsonLines(wireLog).find(({ frame }) => frame.request?.servers).frame.request;
    expect(servers.a).toEqual({ command: "serve", args: ["***", "***"], env: { KEY: "***" } });
  });

  it("that cannot be opened rejects session creation with its path", async () => {
    const expectedError = { code: "INVALID_OPTION", message: expect.stringContaining("/no/directory/wire") };
    await expect(startScriptedSession([], { wireLog: "/no/directory/wire" })).rejects.toMatchObject(expectedError);
  });
});

it("each warning names its session and its call", async () => {
  const warnings = [];
  const spy = vi.spyOn(process, "emitWarning").mockImplementation((warning) => {
    warnings.push(warning.message ? `${warning.message} ${warning.detail}` : warning);
  });
  onTestFinished(() => spy.mockRestore());
  const rejectWithError = () => Promise.reject(new Error("boom"));
  const records = [];
  const { events } = await runScriptedTurn(
    [createBashCall("throws"), createBashCall("malformed"), { tool: "mcp__shop__fail" }],
    {
      unheardOf: true,
      inheritEnv: true,
      allowedTools: ["mcp__shop"],
      mcpServers: { shop: createSdkMcpServer({ name: "shop", tools: [tool("fail", "", {}, rejectWithError)] }) },
      canUseTool: (_name, { resource }) => (resource === "throws" ? rejectWithError() : "yes"),
      hooks: createHooksOption("PostToolUseFailure", rejectWithError),
      onDecision: (record) => records.push(record),
    },
  );
  const toolUseId = events.findLast(({ type }) => type === "assistant").content[0].id;
  const expected = ["unheardOf", ...records.slice(0, 3).map(({ tool, callId }) => `${tool} call ${callId}`), toolUseId];
  expect(warnings).toEqual(expected.map((text) => expect.stringContaining(text)));
  for (const warning of warnings) expect(warning).toContain(`session ${events[0].session_id}`);
});
