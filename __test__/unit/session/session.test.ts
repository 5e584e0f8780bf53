import { CortexCodeError, createCortexCodeSession, createSession, forkSession, query } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { collectItems } from "../../support/async.js";
import { isRunning } from "../../support/processes.js";
import {
  createScriptedCli,
  createUserMessage,
  openSession,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";

describe("stream()", () => {
  it("resumes after the last consumed event, and ends after close()", async () => {
    const { session } = await startScriptedSession([["one", "two"]]);
    await session.send("go");
    for await (const event of session.stream()) if (event.type === "assistant") break;
    expect(await readUntilResult(session)).toMatchObject([{ content: [{ text: "two" }] }, { type: "result" }]);
    const remainingEvents = collectItems(session.stream());
    await session.close();
    expect(await remainingEvents).toEqual([]);
  });

  it("loses no event to a cancelled next()", async () => {
    const { session, runTurn } = await startScriptedSession([[], ["one"]]);
    await runTurn();
    const stream = session.stream();
    const abandoned = stream.next();
    await stream.return();
    expect(await abandoned).toEqual({ value: undefined, done: true });
    expect((await runTurn()).map(({ type }) => type)).toEqual(["assistant", "result"]);
  });

  it("resolves concurrent next() calls in order", async () => {
    const { session } = await startScriptedSession([["one"]]);
    const stream = session.stream();
    const steps = Promise.all([stream.next(), stream.next(), stream.next()]);
    await session.send("go");
    expect((await steps).map(({ value }) => value.type)).toEqual(["system", "assistant", "result"]);
  });

  it("yields partial messages, structured output, stderr and unknown event types", async () => {
    const stderrChunks = [];
    const steps = [
      { stderr: "careful\n" },
      "two words",
      { event: { type: "brand_new", n: 1 } },
      { output: { total: 3 } },
    ];
    const { events, session } = await runScriptedTurn(steps, {
      includePartialMessages: true,
      stderr: (text) => stderrChunks.push(text),
    });
    await session.close();
    events.push(...(await collectItems(session.stream())));
    expect(events.filter(({ type }) => type === "stream_event").map(({ event }) => event.delta.text)).toEqual([
      "two ",
      "words",
    ]);
    const assistant = events.find(({ type }) => type === "assistant");
    expect(assistant.content).toBe(assistant.message.content);
    expect(events).toContainEqual({ type: "brand_new", n: 1 });
    expect(events).toContainEqual({ type: "stderr", data: "careful\n" });
    expect(events).toContainEqual(expect.objectContaining({ structured_output: { total: 3 } }));
    expect(stderrChunks).toEqual(["careful\n"]);
  });
});

describe("send()", () => {
  it("writes a string as one text block, whatever characters it contains", async () => {
    const prompt = '"}\n{"type":"control_request"}\u2028\0😀';
    const { runTurn, getFrames } = await startScriptedSession([[]]);
    await runTurn(prompt);
    expect(getFrames().slice(1)).toEqual([
      createUserMessage([{ type: "text", text: prompt }], { session_id: "default", parent_tool_use_id: null }),
    ]);
  });

  it("forwards a user message unchanged, including images and ids", async () => {
    const message = createUserMessage([{ type: "image", source: { data: "AA==" } }], {
      session_id: "s",
      uuid: "u",
      parent_tool_use_id: null,
    });
    const { runTurn, getFrames } = await startScriptedSession([[]]);
    await runTurn(message);
    expect(getFrames()[1]).toEqual(message);
  });

  it.each([
    [{ type: "control_request", request: { subtype: "interrupt" } }],
    [createUserMessage(7)],
    [{}],
    [undefined],
    [{ n: 1n }],
  ])("rejects a value that is not a user message (%#), and the session continues", async (message) => {
    const { session, runTurn, getFrames } = await startScriptedSession([[]]);
    await expect(session.send(message)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await runTurn();
    expect(getFrames()).toHaveLength(2);
  });

  it("escapes prompts that the CLI would execute directly, and forwards other slash commands unchanged", async () => {
    const escapedPrompts = ["!rm -rf /", " \n!ls", "/sh ls", "/SQL drop table t", "/bypass"];
    const unescapedPrompts = ["/help", "/share", "say hi!", "/home/a.txt is broken"];
    const prompts = [
      ...escapedPrompts,
      ...unescapedPrompts,
      createUserMessage("!ls"),
      createUserMessage([{ type: "text", text: "/sh" }]),
    ];
    const { runTurn, getFrames, cli } = await startScriptedSession(prompts.map(() => []));
    for (const prompt of prompts) await runTurn(prompt);
    const sent = getFrames().flatMap(({ message }) => message?.content[0].text ?? message?.content ?? []);
    expect(sent).toEqual([
      ...escapedPrompts.map((text) => `\u2060${text}`),
      ...unescapedPrompts,
      "\u2060!ls",
      "\u2060/sh",
    ]);
    expect(cli.calls()).toEqual([]);
  });
});

describe("control methods", () => {
  const servers = { a: { type: "http", url: "http://127.0.0.1:1" } };
  const methods = [
    ["interrupt", [], { subtype: "interrupt" }, undefined],
    ["setPermissionMode", ["plan"], { subtype: "set_permission_mode", mode: "plan" }, undefined],
    ["setModel", ["m"], { subtype: "set_model", model: "m" }, undefined],
    ["setModel", [], { subtype: "set_model", model: null }, undefined],
    ["stopTask", ["t"], { subtype: "stop_task", task_id: "t" }, undefined],
    ["mcpServerStatus", [], { subtype: "mcp_status" }, []],
    ["setMcpServers", [servers], { subtype: "mcp_set_servers", servers }, { added: ["a"], removed: [], errors: {} }],
    ["toggleMcpServer", ["a", false], { subtype: "mcp_toggle", serverName: "a", enabled: false }, undefined],
    ["reconnectMcpServer", ["a"], { subtype: "mcp_reconnect", serverName: "a" }, undefined],
    ["authenticateMcpServer", ["a"], { subtype: "mcp_authenticate", serverName: "a" }, undefined],
    ["loadSession", ["s"], { subtype: "load_session", session_id: "s", fork: false }, "s"],
    [
      "loadSession",
      ["s", { fork: true, resumeSessionAt: "m" }],
      { subtype: "load_session", session_id: "s", fork: true, resume_session_at: "m" },
      expect.stringMatching(/^.{36}$/),
    ],
    ["listAgents", [], { subtype: "list_agents" }, []],
    [
      "sendAgentMessage",
      ["a", "hi"],
      { subtype: "send_agent_message", agent_id: "a", content: "hi" },
      { agent_id: "a", status: "queued" },
    ],
  ];

  it.each(methods)("session.%s(%j)", async (method, args, request, result) => {
    const { session, getFrames } = await startScriptedSession([]);
    expect(await session[method](...args)).toEqual(result);
    expect(getFrames()[1].request).toEqual(request);
  });

  it("send the same requests from a query", async () => {
    const cli = createScriptedCli([[{ untilInterrupted: true }]]);
    const runningQuery = query({ prompt: "go", options: { cliPath: cli.path } });
    const interruptLast = [...methods.slice(1), methods[0]];
    for (const [method, args, , result] of interruptLast) expect(await runningQuery[method](...args)).toEqual(result);
    await collectItems(runningQuery);
    const requests = cli.launches()[0].frames.flatMap(({ request }) => request ?? []);
    expect(requests.slice(1)).toEqual(interruptLast.map(([, , request]) => request));
  });

  it("reject with CONTROL_UNSUPPORTED if the CLI does not support the subtype", async () => {
    const methodsWithResult = methods.filter(([, , , result]) => result !== undefined);
    const { session } = await startScriptedSession(
      [],
      {},
      { unsupported: methodsWithResult.map(([, , { subtype }]) => subtype) },
    );
    for (const [method, args, { subtype }] of methodsWithResult) {
      const expectedError = { code: "CONTROL_UNSUPPORTED", message: expect.stringContaining(subtype) };
      await expect(session[method](...args)).rejects.toMatchObject(expectedError);
    }
  });

  it("reject an argument of the wrong type", async () => {
    const { session } = await startScriptedSession([]);
    await expect(session.stopTask()).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(session.toggleMcpServer("a", "no")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  });
});

describe("a session", () => {
  it("exposes the CLI's pid and handshake response, and is closed by `await using`", async () => {
    let pid: number;
    {
      await using session = await createSession({ cliPath: createScriptedCli().path });
      pid = session.pid;
      expect(isRunning(pid)).toBe(true);
      expect(await session.initializationResult()).toEqual({ commands: [] });
    }
    expect(isRunning(pid)).toBe(false);
    expect(createSession).toBe(createCortexCodeSession);
  });

  it("can be closed repeatedly, and then rejects other calls with SESSION_CLOSED", async () => {
    const { session } = await startScriptedSession([]);
    await Promise.all([session.close(), session.close()]);
    await session.close();
    const error = await session.send("go").catch((error) => error);
    expect(error).toBeInstanceOf(CortexCodeError);
    expect(error.code).toBe("SESSION_CLOSED");
    await expect(session.interrupt()).rejects.toMatchObject({ code: "SESSION_CLOSED" });
  });
});

describe("abortController", () => {
  it("interrupts the turn, and the session stays open", async () => {
    const abortController = new AbortController();
    const { session, runTurn } = await startScriptedSession([[{ untilInterrupted: true }], ["alive"]], {
      abortController,
    });
    await session.send("go");
    await session.setModel("a round trip");
    abortController.abort();
    expect((await readUntilResult(session)).at(-1).subtype).toBe("error_during_execution");
    expect((await runTurn()).at(-1).result).toBe("alive");
  });

  it("spawns no CLI if it is already aborted", async () => {
    const [cli, abortController] = [createScriptedCli(), new AbortController()];
    abortController.abort("changed my mind");
    await expect(openSession({ cliPath: cli.path, abortController })).rejects.toMatchObject({
      code: "ABORTED",
      cause: "changed my mind",
    });
    expect(cli.launches()).toEqual([]);
  });

  it("rejects a session creation in progress", async () => {
    const abortController = new AbortController();
    const sessionPromise = openSession({ cliPath: createScriptedCli().path, abortController });
    abortController.abort();
    await expect(sessionPromise).rejects.toMatchObject({ code: "ABORTED" });
  });
});

it.each([true, false])(
  "forkSession resolves to the forked session's id (initBeforeHandshake: %s)",
  async (initBeforeHandshake) => {
    const cli = createScriptedCli([], { initBeforeHandshake });
    const { sessionId } = await forkSession("original", { cliPath: cli.path, upToMessageId: "m1" });
    expect(sessionId).toMatch(/^[0-9a-f-]{36}$/);
    expect(cli.launches()[0].args.slice(6)).toEqual([
      "--resume",
      "original",
      "--resume-session-at",
      "m1",
      "--fork-session",
    ]);
  },
);
