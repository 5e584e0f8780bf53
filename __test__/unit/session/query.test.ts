import { AsyncLocalStorage } from "node:async_hooks";
import { query } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { collectItems, createDeferred } from "../../support/async.js";
import { createAllowHandler } from "../../support/callbacks.js";
import { isRunning } from "../../support/processes.js";
import { createScriptedCli, createUserMessage } from "../../support/session.js";
import { createBashCall, createWriteCall } from "../../support/tool-calls.js";

const getResults = (events) =>
  events.filter(({ type }) => type === "result").map((event) => event.result ?? event.subtype);
const createTaskEventStep = (subtype) => ({ event: { type: "system", subtype, task_id: "t1" } });

function startQuery(prompt, turns, options = {}, quirks = {}) {
  const cli = createScriptedCli(turns, quirks);
  return { cli, runningQuery: query({ prompt, options: { cliPath: cli.path, ...options } }) };
}

describe("stdin stays open", () => {
  it("for the approvals of a string prompt, and the query then ends without close()", async () => {
    const { cli, runningQuery } = startQuery("go", [[createBashCall("a"), createBashCall("b"), "done"]], {
      canUseTool: createAllowHandler(),
    });
    expect(getResults(await collectItems(runningQuery))).toEqual(["done"]);
    expect(cli.calls().map(({ ran }) => ran)).toEqual([true, true]);
    expect(isRunning(cli.launches()[0].pid)).toBe(false);
  });

  it("until each streamed prompt has its result", async () => {
    async function* generatePrompts() {
      yield createUserMessage("one");
      yield createUserMessage("two");
    }
    const { cli, runningQuery } = startQuery(generatePrompts(), [["first"], [createBashCall("a"), "second"]], {
      canUseTool: createAllowHandler(),
    });
    expect(getResults(await collectItems(runningQuery))).toEqual(["first", "second"]);
    expect(cli.calls()).toMatchObject([{ ran: true }]);
  });

  it("until the prompts passed to streamInput() are exhausted", async () => {
    const firstDone = createDeferred();
    async function* generateLaterPrompts() {
      await firstDone.promise;
      yield createUserMessage("two");
    }
    const { runningQuery } = startQuery("one", [["first"], ["second"]]);
    const inputFinished = runningQuery.streamInput(generateLaterPrompts());
    const events = [];
    for await (const event of runningQuery) {
      events.push(event);
      if (event.type === "result") firstDone.resolve();
    }
    await inputFinished;
    expect(getResults(events)).toEqual(["first", "second"]);
  });

  it("while a background task runs", async () => {
    const { runningQuery } = startQuery("go", [[createTaskEventStep("task_started")]]);
    const receivedEvents = [];
    for await (const event of runningQuery) {
      receivedEvents.push(event.subtype);
      if (event.type === "result") await runningQuery.stopTask("t1");
    }
    expect(receivedEvents).toEqual(["init", "task_started", "success", "task_notification"]);
  });

  it("for the next prompt when an interrupted turn emits two results", async () => {
    async function* generatePrompts() {
      yield createUserMessage("one");
      yield createUserMessage("two");
    }
    const turns = [
      ["working", { untilInterrupted: true }],
      [createBashCall("a"), "second"],
    ];
    const { cli, runningQuery } = startQuery(
      generatePrompts(),
      turns,
      { canUseTool: createAllowHandler() },
      { extraResultOnInterrupt: true },
    );
    for await (const event of runningQuery) if (event.content?.[0].text === "working") await runningQuery.interrupt();
    expect(cli.calls()).toMatchObject([{ ran: true }]);
  });
});

describe("a query", () => {
  it("is an async generator that starts on first use", async () => {
    const { cli, runningQuery } = startQuery("go", [[]]);
    expect(Object.prototype.toString.call(runningQuery)).toBe("[object AsyncGenerator]");
    expect(runningQuery[Symbol.asyncIterator]()).toBe(runningQuery);
    expect(await runningQuery.return()).toEqual({ value: undefined, done: true });
    expect(await runningQuery.next()).toEqual({ value: undefined, done: true });
    expect(cli.launches()).toEqual([]);
  });

  it.each([
    ["return()", (runningQuery) => runningQuery.return()],
    ["throw()", (runningQuery) => expect(runningQuery.throw(new Error("mine"))).rejects.toThrow("mine")],
    ["close()", (runningQuery) => expect(runningQuery.close()).toBeUndefined()],
  ])("is closed by %s", async (_, endQuery) => {
    const { cli, runningQuery } = startQuery("go", [[{ untilInterrupted: true }]]);
    await runningQuery.initializationResult();
    await endQuery(runningQuery);
    expect((await runningQuery.next()).done).toBe(true);
    await expect.poll(() => isRunning(cli.launches()[0].pid)).toBe(false);
  });

  it("returns empty defaults for fields that the handshake response omits", async () => {
    const { runningQuery } = startQuery("go", [[]]);
    const answers = [
      runningQuery.supportedCommands(),
      runningQuery.supportedModels(),
      runningQuery.supportedAgents(),
      runningQuery.accountInfo(),
    ];
    expect(await Promise.all(answers)).toEqual([[], [], [], {}]);
    await collectItems(runningQuery);
  });

  it("applies a mode that is set before its first prompt", async () => {
    const { cli, runningQuery } = startQuery("go", [[createWriteCall("a")]], { canUseTool: createAllowHandler() });
    const modeChanged = runningQuery.setPermissionMode("plan");
    await collectItems(runningQuery);
    await modeChanged;
    expect(cli.launches()[0].frames.slice(1, 3)).toMatchObject([{ request: { mode: "plan" } }, { type: "user" }]);
    expect(cli.calls()).toMatchObject([{ ran: false }]);
  });

  it("is interrupted by an interrupt() that precedes its first prompt", async () => {
    const { runningQuery } = startQuery("go", [[{ untilInterrupted: true }]]);
    await runningQuery.interrupt();
    expect(getResults(await collectItems(runningQuery))).toEqual(["error_during_execution"]);
  });

  it("sends no prompt under an aborted abortController", async () => {
    const abortController = new AbortController();
    abortController.abort();
    const { cli, runningQuery } = startQuery("go", [[]], { abortController });
    await expect(collectItems(runningQuery)).rejects.toMatchObject({ code: "ABORTED" });
    expect(cli.launches()).toEqual([]);
  });

  it("sends no prompt after an abort that follows the handshake", async () => {
    const abortController = new AbortController();
    async function* generatePrompts() {
      abortController.abort();
      yield createUserMessage("too late");
    }
    const { cli, runningQuery } = startQuery(generatePrompts(), [[]], { abortController });
    await expect(collectItems(runningQuery)).rejects.toMatchObject({ code: "ABORTED" });
    expect(cli.launches()[0].frames).toHaveLength(1);
  });

  it("runs callbacks in the async context in which it was created", async () => {
    const storage = new AsyncLocalStorage();
    const canUseTool = () => ({ behavior: "deny", message: storage.getStore() });
    const { cli, runningQuery } = storage.run("maker", () => startQuery("go", [[createBashCall("a")]], { canUseTool }));
    await storage.run("reader", () => collectItems(runningQuery));
    expect(cli.calls()[0].told).toBe("maker");
  });

  it("does not consume the prompt iterator if the CLI fails to start", async () => {
    const prompts = (async function* () {
      yield createUserMessage("still mine");
    })();
    await expect(collectItems(startQuery(prompts, [], { cliPath: "/no/such/cortex" }).runningQuery)).rejects.toThrow();
    expect((await prompts.next()).value).toEqual(createUserMessage("still mine"));
  });

  it("rethrows an error from its prompt iterator", async () => {
    async function* generatePrompts() {
      yield createUserMessage("one");
      throw new Error("no more");
    }
    await expect(collectItems(startQuery(generatePrompts(), [[]]).runningQuery)).rejects.toThrow("no more");
  });

  it.each([
    [42, {}, "INVALID_ARGUMENT"],
    [[{ type: "control_request" }], {}, "INVALID_ARGUMENT"],
    ["go", { maxTurns: 0 }, "INVALID_OPTION"],
    ["go", { cliPath: "/no/such/cortex" }, "CLI_NOT_FOUND"],
  ])("throws on first use for prompt %j with %j, and is then done", async (prompt, options, code) => {
    const { runningQuery } = startQuery(prompt, [], options);
    await expect(collectItems(runningQuery)).rejects.toMatchObject({ code });
    expect((await runningQuery.next()).done).toBe(true);
  });

  it("throws after its last event if the CLI crashes", async () => {
    const { runningQuery } = startQuery("go", [["last words", { stderr: "it broke" }, { exit: 3 }]]);
    const receivedEvents = [];
    const streamFinished = (async () => {
      for await (const event of runningQuery) receivedEvents.push(event.type);
    })();
    await expect(streamFinished).rejects.toMatchObject({ code: "CLI_EXITED", exitCode: 3, stderr: "it broke" });
    expect(receivedEvents).toContain("assistant");
  });
});
