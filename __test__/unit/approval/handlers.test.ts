import { AsyncLocalStorage } from "node:async_hooks";
import { describe, expect, it, vi } from "vitest";
import { createDeferred } from "../../support/async.js";
import { createAllowHandler, createHooksOption, createPendingHandler } from "../../support/callbacks.js";
import {
  captureWarnings,
  createScriptedCli,
  openSession,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const cyclicAnswer = { behavior: "allow" };
cyclicAnswer.self = cyclicAnswer;

describe("a handler that fails", () => {
  const failures = {
    "throws an error": () => {
      throw new Error("secret detail");
    },
    "rejects with an error": () => Promise.reject(new Error("secret detail")),
    "rejects with undefined": () => Promise.reject(),
    "rejects with a value that has no string conversion": () => Promise.reject(Object.create(null)),
    "returns undefined": () => {},
    "returns true": () => true,
    'returns "ALLOW"': () => "ALLOW",
    'returns behavior "ALLOW"': () => ({ behavior: "ALLOW" }),
    "returns an array": () => [{ behavior: "allow" }],
    "returns a cyclic object": () => cyclicAnswer,
    "returns a BigInt": () => ({ behavior: "allow", n: 1n }),
    "returns updatedInput as a string": () => ({ behavior: "allow", updatedInput: "ls" }),
  };

  it.each(Object.entries(failures))(
    "denies with a warning when it %s, and the session continues",
    async (_, failure) => {
      const warnings = captureWarnings();
      const { calls } = await runScriptedTurn([createBashCall("a"), createBashCall("b")], {
        canUseTool: createAllowHandler().mockImplementationOnce(failure),
      });
      expect(calls).toMatchObject([{ ran: false, told: expect.not.stringContaining("secret") }, { ran: true }]);
      expect(warnings).toHaveLength(1);
    },
  );

  it("is denied after approvalTimeoutMs, its signal aborts, and its late answer is dropped", async () => {
    const lateAnswer = createDeferred();
    const canUseTool = vi.fn(() => lateAnswer.promise);
    const { calls, session, getReplies } = await runScriptedTurn([createBashCall("a")], {
      canUseTool,
      approvalTimeoutMs: 50,
    });
    expect(calls).toMatchObject([
      { ran: false, told: expect.stringMatching(/not approved within approvalTimeoutMs \(\d+ ms\)/) },
    ]);
    expect(canUseTool.mock.calls[0][2].signal.aborted).toBe(true);
    lateAnswer.resolve({ behavior: "allow" });
    await session.setModel("a round trip");
    expect(getReplies().flatMap(({ response }) => response.behavior ?? [])).toEqual(["deny"]);
  });
});

describe("an edited approval", () => {
  const createEditingHandler = (updatedInput) =>
    vi
      .fn(async () => ({ behavior: "deny", message: "asked again" }))
      .mockResolvedValueOnce({ behavior: "allow", updatedInput });

  it.each(["resource", "command"])("to %s never runs the original, and allows the new command once", async (key) => {
    const { calls } = await runScriptedTurn(
      [createBashCall("rm -r /"), createBashCall("rm a"), createBashCall("rm a")],
      {
        canUseTool: createEditingHandler({ [key]: "rm a" }),
      },
    );
    expect(calls).toMatchObject([
      { ran: false, told: expect.stringContaining("rm a") },
      { ran: true },
      { ran: false, told: "asked again" },
    ]);
  });

  it("of SQL is allowed past an ask rule, but not past a deny rule", async () => {
    const steps = [createSqlCall("delete from t"), createSqlCall("delete from t where id = 1")];
    const edit = { sql: "delete from t where id = 1" };
    expect((await runScriptedTurn(steps, { askTools: ["SQL"], canUseTool: createEditingHandler(edit) })).ran).toEqual([
      false,
      true,
    ]);
    const denyRuleOptions = {
      disallowedTools: ["Bash(rm:*)"],
      canUseTool: createEditingHandler({ command: "ls; rm a" }),
    };
    expect((await runScriptedTurn([createBashCall("ls"), createBashCall("ls; rm a")], denyRuleOptions)).ran).toEqual([
      false,
      false,
    ]);
  });

  it("applies to neither another agent nor another turn", async () => {
    const turns = [[createBashCall("a"), { subagent: "s", steps: [createBashCall("b")] }], [createBashCall("b")]];
    const { runTurn, getRanFlags } = await startScriptedSession(turns, {
      canUseTool: createEditingHandler({ command: "b" }),
    });
    await runTurn();
    await runTurn();
    expect(getRanFlags()).toEqual([false, false, false]);
  });

  it("of a path requires a new approval", async () => {
    const { calls } = await runScriptedTurn([createWriteCall("/a"), createWriteCall("/b")], {
      canUseTool: createEditingHandler({ resource: "/b" }),
    });
    expect(calls).toMatchObject([{ ran: false, told: expect.stringContaining("/b") }, { told: "asked again" }]);
  });

  it("of any other field is denied, with a warning that names PreToolUse", async () => {
    const warnings = captureWarnings();
    const { ran } = await runScriptedTurn([createWriteCall("/a")], {
      canUseTool: createEditingHandler({ content: "other" }),
    });
    expect(ran).toEqual([false]);
    expect(warnings).toEqual([expect.stringContaining("PreToolUse")]);
  });

  it("is detected when the input is mutated in place", async () => {
    const canUseTool = (_name, input) => ({
      behavior: "allow",
      updatedInput: Object.assign(input, { resource: "ls" }),
    });
    expect((await runScriptedTurn([createBashCall("rm a")], { canUseTool })).ran).toEqual([false]);
  });

  it("is not an edit when keys are unchanged or omitted", async () => {
    const inputTransforms = [(input) => input, () => ({}), ({ resource }) => ({ resource }), (_, call) => call.input];
    const canUseTool = (_name, input, { call }) => ({
      behavior: "allow",
      updatedInput: inputTransforms.shift()(input, call),
    });
    const { ran } = await runScriptedTurn(
      [createBashCall("a"), createBashCall("b"), createBashCall("c \ud800"), createWriteCall("/d")],
      { canUseTool },
    );
    expect(ran).toEqual([true, true, true, true]);
  });
});

describe("a pending request", () => {
  it.each([true, false])("is aborted and denied by interrupt() (cancel frames: %s)", async (cancelsOnInterrupt) => {
    const { asked, canUseTool } = createPendingHandler();
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createBashCall("a")], ["alive"]],
      { canUseTool },
      { cancelsOnInterrupt },
    );
    await session.send("go");
    const { signal } = await asked;
    await session.interrupt();
    expect(signal.aborted).toBe(true);
    expect((await readUntilResult(session)).at(-1).subtype).toBe("error_during_execution");
    expect(getRanFlags()).toEqual([false]);
    expect((await runTurn()).at(-1).result).toBe("alive");
  });

  it("is aborted by a cancel frame, and gets no reply", async () => {
    const { asked, canUseTool: pendingHandler } = createPendingHandler();
    const canUseTool = (name, input, context) =>
      input.resource === "slow" ? pendingHandler(name, input, context) : asked.then(() => ({ behavior: "deny" }));
    const { ran, getReplies } = await runScriptedTurn(
      [{ parallel: [createBashCall("slow"), createBashCall("denied")] }],
      { canUseTool },
    );
    expect(ran).toEqual([false, false]);
    expect((await asked).signal.aborted).toBe(true);
    expect(getReplies().filter(({ response }) => response.behavior)).toHaveLength(1);
  });

  it("is denied by close(), which then interrupts the turn", async () => {
    const { asked, canUseTool } = createPendingHandler();
    const { session, getFrames, getRanFlags } = await startScriptedSession(
      [[createBashCall("a"), createBashCall("b")]],
      { canUseTool },
    );
    await session.send("go");
    const { signal } = await asked;
    await session.close();
    expect(signal.aborted).toBe(true);
    expect(getFrames().slice(-2)).toMatchObject([
      { response: { response: { behavior: "deny" } } },
      { request: { subtype: "interrupt" } },
    ]);
    expect(getRanFlags()).not.toContain(true);
  });

  it("is aborted when the CLI exits", async () => {
    const { asked, canUseTool } = createPendingHandler();
    const { session } = await startScriptedSession([[createBashCall("a")]], { canUseTool });
    await session.send("go");
    const { signal } = await asked;
    process.kill(session.pid, "SIGKILL");
    await expect(readUntilResult(session)).rejects.toMatchObject({ code: "CLI_EXITED", signal: "SIGKILL" });
    expect(signal.aborted).toBe(true);
  });

  it("receives its own answer among 200 that are answered in reverse order", async () => {
    const pendingResolvers = [];
    const resolveAllAnswers = () => pendingResolvers.map((resolveAnswer) => resolveAnswer());
    const canUseTool = (_name, input) =>
      new Promise((resolve) => {
        pendingResolvers.unshift(() => resolve({ behavior: "allow", by: input.resource }));
        if (pendingResolvers.length === 200) setImmediate(resolveAllAnswers);
      });
    const records = [];
    const steps = [{ parallel: Array.from({ length: 200 }, (_, index) => createBashCall(`job ${index}`)) }];
    const { ran } = await runScriptedTurn(steps, {
      canUseTool,
      onDecision: (record) => record.decision && records.push(record),
    });
    expect(ran).toEqual(Array(200).fill(true));
    expect(records.map(({ by }) => by)).toEqual(records.map(({ subject }) => subject));
    expect(records[0].subject).toBe("job 199");
  });
});

describe("a handler", () => {
  it.each(["interrupt", "close"])("may await %s(), after which its allow is ignored", async (method) => {
    const answered = createDeferred();
    const { session, getRanFlags } = await startScriptedSession([[createBashCall("a")]], {
      async canUseTool() {
        answered.resolve(await session[method]());
        return { behavior: "allow" };
      },
    });
    await session.send("go");
    await answered.promise;
    await readUntilResult(session);
    expect(getRanFlags()).toEqual([false]);
  });

  it.each([[[]], [["Bash"]]])("ends the turn with interrupt: true (askTools: %j)", async (askTools) => {
    const canUseTool = () => ({ behavior: "deny", interrupt: true });
    const { events } = await runScriptedTurn([createBashCall("a"), { untilInterrupted: true }], {
      askTools,
      canUseTool,
    });
    expect(events.at(-1).subtype).toBe("error_during_execution");
  });

  it("is called while the stream has no consumer", async () => {
    const { session, getRanFlags } = await startScriptedSession([[createBashCall("a")]], {
      canUseTool: createAllowHandler(),
    });
    await session.send("go");
    await expect.poll(getRanFlags).toEqual([true]);
  });

  it("receives call, agentID, decisionReason and suggestedRule", async () => {
    const canUseTool = createAllowHandler();
    await runScriptedTurn(
      [
        { subagent: "s1", steps: [createBashCall("git status")] },
        { tool: "mcp__shop__stock", input: { id: 7 } },
      ],
      { canUseTool },
    );
    expect(canUseTool.mock.calls[0][2]).toMatchObject({
      agentID: "s1",
      call: { tool: "Bash", subject: "git status", input: { command: "git status" } },
      decisionReason: expect.any(String),
      suggestedRule: "Bash(git status)",
    });
    expect(canUseTool.mock.calls[1]).toMatchObject([
      "MCP",
      {},
      { call: { tool: "mcp__shop__stock", input: { id: 7 } } },
    ]);
  });

  it("receives no suggestedRule when an ask rule would take precedence over it", async () => {
    const canUseTool = createAllowHandler();
    await runScriptedTurn([createBashCall("git push")], { askTools: ["Bash(git push:*)"], canUseTool });
    expect(canUseTool.mock.calls[0][2]).not.toHaveProperty("suggestedRule");
  });

  it("receives no call.input when two open calls match the request", async () => {
    const canUseTool = createAllowHandler();
    const bothHooksCalled = createDeferred();
    const barrierHook = vi.fn(() =>
      barrierHook.mock.calls.length === 2 ? bothHooksCalled.resolve() : bothHooksCalled.promise,
    );
    await runScriptedTurn([{ parallel: [createWriteCall("/a", "one"), createWriteCall("/a", "two")] }], {
      canUseTool,
      hooks: createHooksOption("PreToolUse", barrierHook),
    });
    expect(canUseTool.mock.calls[0][2].call).toEqual({ tool: "Write", subject: "/a", effects: expect.any(Array) });
  });

  it("is not replaced when the options object is mutated after creation", async () => {
    const cli = createScriptedCli([[createBashCall("a")]]);
    const options = { cliPath: cli.path, canUseTool: () => ({ behavior: "deny" }) };
    const session = await openSession(options);
    options.canUseTool = createAllowHandler();
    await session.send("go");
    await readUntilResult(session);
    expect(cli.calls()).toMatchObject([{ ran: false }]);
  });

  it("runs, like hooks, in the async context of the send() that started its turn, or else of session creation", async () => {
    const storage = new AsyncLocalStorage();
    const observedContexts = [];
    const createContextRecorder = (callbackName) => () => {
      observedContexts.push(`${callbackName} in ${storage.getStore()}`);
      return callbackName === "handler" ? { behavior: "allow" } : undefined;
    };
    const options = {
      canUseTool: createContextRecorder("handler"),
      hooks: createHooksOption("Stop", createContextRecorder("hook")),
      stderr: createContextRecorder("stderr"),
    };
    const { session } = await storage.run("creation", () =>
      startScriptedSession([[createBashCall("a")], [createBashCall("b")], [{ stderr: "x" }]], options),
    );
    await Promise.all([storage.run("one", () => session.send("1")), storage.run("two", () => session.send("2"))]);
    await readUntilResult(session);
    await readUntilResult(session);
    expect(observedContexts).toEqual(["handler in one", "hook in one", "handler in two", "hook in two"]);
    await session.send("3");
    await expect.poll(() => observedContexts).toContain("stderr in creation");
  });
});
