// The contract for `inbox.admin.startResumeWorker`.

import { expect, test, vi } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import { OWNER_SCOPE } from "../support/inbox/helpers.js";
import {
  createPausedRequest,
  createResumableRequest,
  DEPLOY_CALL,
  resumeTurn,
  startWorker,
} from "../support/inbox/paused-requests.js";
import { isRunning } from "../support/processes.js";
import { captureWarnings, createScriptedCli, openSession, readUntilResult } from "../support/session.js";

function createGate() {
  let openGate: () => void;
  return { opened: new Promise<void>((resolve) => (openGate = resolve)), openGate };
}

export function defineResumeWorkerContract(createInbox) {
  const listResumable = (inbox) => inbox.admin.list({ status: "resumable" });

  test("two workers drain a backlog with at most their concurrency, and close each session", async () => {
    const inbox = await createInbox({});
    const ids = [];
    for (let index = 0; index < 5; index++) ids.push((await createResumableRequest(inbox)).id);
    const cli = createScriptedCli([[DEPLOY_CALL]]);
    const { opened, openGate } = createGate();
    const resumedIds = [];
    async function runSession(session, { id }) {
      resumedIds.push(id);
      await opened;
      await readUntilResult(session);
    }
    const getOptions = vi.fn(() => ({ cliPath: cli.path }));
    const workers = [1, 2].map((concurrency) => startWorker(inbox, { concurrency, getOptions, runSession }));
    await expect.poll(() => resumedIds.length).toBe(3);
    expect([(await listResumable(inbox)).length, cli.launches().length]).toEqual([2, 3]);
    openGate();
    await expect.poll(() => resumedIds.toSorted()).toEqual(ids);
    await Promise.all(workers.map((worker) => worker.stop()));
    expect(getOptions).toHaveBeenCalledTimes(5);
    expect(cli.calls().map(({ ran }) => ran)).toEqual(Array(5).fill(true));
    expect(cli.launches().filter(({ pid }) => isRunning(pid))).toEqual([]);
  });

  test("a worker resumes a conversation's answers one at a time, after its session has closed", async () => {
    const inbox = await createInbox({});
    const sessionOptions = { resume: "conversation-1" };
    const first = await createResumableRequest(inbox, DEPLOY_CALL, sessionOptions);
    const second = await createResumableRequest(inbox, DEPLOY_CALL, sessionOptions);
    const unrelated = await createResumableRequest(inbox);
    const laterSession = await openSession(first.options);
    const cli = createScriptedCli([[DEPLOY_CALL]]);
    const runs = [];
    async function runSession(session, { id }) {
      runs.push([
        id,
        cli.launches().filter(({ pid, args }) => args.includes("conversation-1") && isRunning(pid)).length,
      ]);
      await readUntilResult(session);
    }
    startWorker(inbox, { getOptions: () => ({ cliPath: cli.path }), runSession });
    await expect.poll(() => runs).toEqual([[unrelated.id, 0]]);
    await laterSession.close();
    await expect.poll(() => runs.slice(1).toSorted()).toEqual([first, second].map(({ id }) => [id, 1]));
  });

  test("a worker survives a throw from either callback, and retries after one from getOptions", async () => {
    const warnings = captureWarnings();
    const inbox = await createInbox({});
    const { id, options, cli } = await createPausedRequest(inbox);
    const getOptions = vi.fn(() => options).mockRejectedValueOnce(new Error("No such user."));
    const runSession = vi.fn(readUntilResult).mockRejectedValueOnce(new Error("The socket closed."));
    startWorker(inbox, { getOptions, runSession });
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await expect.poll(() => warnings).toEqual(["No such user.", "The socket closed."]);
    expect(getOptions.mock.calls[1]).toMatchObject([{ id, status: "resumable", lastResumeError: "No such user." }]);
    await expect.poll(() => isRunning(cli.launches()[1].pid)).toBe(false);
    await createResumableRequest(inbox);
    await expect.poll(() => runSession.mock.settledResults.at(-1).type).toBe("fulfilled");
  });

  test("stop waits for a running session, and consumes no more answers", async () => {
    const inbox = await createInbox({});
    const { options, getRanFlags } = await createResumableRequest(inbox);
    const { id: remainingId } = await createResumableRequest(inbox);
    const { opened, openGate } = createGate();
    const runSession = vi.fn((session) => opened.then(() => readUntilResult(session)));
    const worker = startWorker(inbox, { concurrency: 1, getOptions: () => options, runSession });
    await expect.poll(() => runSession.mock.calls.length).toBe(1);
    const stopped = worker.stop();
    openGate();
    await stopped;
    expect(isRunning(runSession.mock.calls[0][0].pid)).toBe(false);
    expect(getRanFlags()).toEqual([false, true]);
    expect(await listResumable(inbox)).toMatchObject([{ id: remainingId }]);
  });

  test("stop during a start leaves the answer to another replica, with no error", async () => {
    const inbox = await createInbox({});
    const { id, options, getRanFlags } = await createResumableRequest(inbox);
    const { opened, openGate } = createGate();
    const getOptions = vi.fn(() => opened.then(() => options));
    const worker = startWorker(inbox, { getOptions });
    await expect.poll(() => getOptions.mock.calls.length).toBe(1);
    const stopped = worker.stop();
    openGate();
    await stopped;
    expect(await inbox.get(id, OWNER_SCOPE)).not.toHaveProperty("lastResumeError");
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test.each([
    [{ concurrency: 0 }, /concurrency must be a positive integer, got 0/],
    [{ getOptions: undefined }, /getOptions must be a function/],
    [{ runSession: "relay" }, /runSession must be a function/],
    [{ owner: "tenant-a" }, /no option "owner"/],
  ])("the worker options %o are rejected with the option's name", async (options, messagePattern) => {
    const inbox = await createInbox({});
    expect(() => startWorker(inbox, { getOptions: () => ({}), ...options })).toThrow(messagePattern);
  });
}
