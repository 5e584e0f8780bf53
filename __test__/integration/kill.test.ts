// Kills a replica process at each state transition of a request, and crashes a durable store twice. The requests are
// then resumed concurrently with new turns, withdrawals and dropped replies. `KILL_SEED` seeds every random choice.

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { createAllowAnswer } from "../support/inbox/helpers.js";
import { connectInbox, startDedicatedServer } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { createSeededRandom } from "../support/random.js";
import { startPostgres, startRedis } from "../support/servers.mjs";
import { createScriptedCli } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const SEED = Number(process.env.KILL_SEED ?? 1);
/** The `pauseAfterMs` of a call that must keep waiting. With `SHORT_DELAY_MS`, the call pauses before any answer. */
const LONG_DELAY_MS = 600_000;
const SHORT_DELAY_MS = 50;
const POLL_OPTIONS = { timeout: 90_000, interval: 50 };

/** The step at which the replica is killed, the request's progress by then, and the run count of an approved call. */
const CRASH_CASES = [
  { crashStep: "pending", pauseAfterMs: LONG_DELAY_MS, isAnswered: false, isConsumed: false, runCount: 1 },
  { crashStep: "before paused", pauseAfterMs: SHORT_DELAY_MS, isAnswered: false, isConsumed: false, runCount: 1 },
  { crashStep: "paused", pauseAfterMs: SHORT_DELAY_MS, isAnswered: false, isConsumed: false, runCount: 1 },
  { crashStep: "before released", pauseAfterMs: SHORT_DELAY_MS, isAnswered: false, isConsumed: false, runCount: 1 },
  { crashStep: "offered", pauseAfterMs: LONG_DELAY_MS, isAnswered: true, isConsumed: false, runCount: 1 },
  { crashStep: "resumable", pauseAfterMs: SHORT_DELAY_MS, isAnswered: true, isConsumed: false, runCount: 1 },
  { crashStep: "resuming", pauseAfterMs: SHORT_DELAY_MS, isAnswered: true, isConsumed: false, runCount: 1 },
  ...[LONG_DELAY_MS, SHORT_DELAY_MS].flatMap((pauseAfterMs) => [
    { crashStep: "before consumed", pauseAfterMs, isAnswered: true, isConsumed: false, runCount: 1 },
    { crashStep: "consumed", pauseAfterMs, isAnswered: true, isConsumed: true, runCount: 0 },
    { crashStep: "allowed", pauseAfterMs, isAnswered: true, isConsumed: true, runCount: 0 },
    { crashStep: "ran", pauseAfterMs, isAnswered: true, isConsumed: true, runCount: 1 },
  ]),
];

/** Returns each crash case with an allow, and random cases with a denial, a withdrawal and too few approvals. */
function generateJobs(random) {
  const pickCase = (crashCases) => crashCases[random(crashCases.length)];
  return [
    ...CRASH_CASES.map((crashCase) => ({ ...crashCase, behavior: "allow" })),
    ...[1, 2].map(() => ({
      ...pickCase(CRASH_CASES.filter(({ isConsumed }) => !isConsumed)),
      behavior: "deny",
      runCount: 0,
    })),
    ...[1, 2, 3].map(() => ({
      ...pickCase(CRASH_CASES.filter(({ isAnswered, isConsumed }) => isAnswered && !isConsumed)),
      behavior: "allow",
      withdrawalDelayMs: random(8000),
    })),
    { ...pickCase(CRASH_CASES.filter(({ isAnswered }) => !isAnswered)), behavior: "none", runCount: 0 },
  ].map((job, index) => ({
    ...job,
    owner: `${index}: ${job.crashStep}, ${job.pauseAfterMs === LONG_DELAY_MS ? "live" : "paused"}, ${job.behavior}`,
    answer: { behavior: job.behavior, by: "admin-2" },
    delayMs: random(1500),
    newTurnDelayMs: index % 3 === 0 ? random(4000) : undefined,
    cli: createScriptedCli([[createBashCall(`deploy ${index}`)]]),
  }));
}

/** Appends the replica's messages to `messages`. */
async function startReplica(settings, messages = []) {
  const child = fork(getFixturePath("hosts/pausing-replica.mjs"), [JSON.stringify(settings)], {
    execArgv: ["--no-warnings"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exitSignal = once(child, "exit").then(([, signal]) => signal);
  await once(child, "message");
  child.on("message", (message) => messages.push(message));
  return { sendCommand: (command, args) => child.send({ command, ...args }), exitSignal };
}

/** Returns the CLIs that were allowed a call in the conversation of `owner`, in order, merging consecutive repeats. */
function listAllowedCliIds(messages, owner) {
  const allows = messages.filter((message) => message.type === "allow" && message.owner === owner);
  const cliIds = allows.toSorted((first, second) => first.time - second.time).map(({ cliId }) => cliId);
  return cliIds.filter((cliId, index) => cliId !== cliIds[index - 1]);
}

test.each([
  ["PostgreSQL", startPostgres],
  ["Redis", startRedis],
])(
  `on %s no two CLIs share a conversation, no call runs twice or unapproved, and no unconsumed answer is lost (seed ${SEED})`,
  async (_, startServer) => {
    const random = createSeededRandom(SEED);
    const jobs = generateJobs(random);
    const server = await startDedicatedServer({ startServer }, { durable: true });
    const { inbox, name } = await connectInbox(server.url);
    const settings = { url: server.url, name };
    const countRuns = (job) => job.cli.calls().filter(({ ran }) => ran).length;
    const restartStore = () => server.crashProcess().then(server.startProcess);

    async function countFirstApproval(job, status) {
      const scope = { owner: job.owner };
      await expect.poll(() => inbox.list(scope), POLL_OPTIONS).toMatchObject([{ status }]);
      const [{ id, sessionId }] = await inbox.list(scope);
      Object.assign(job, { id, sessionId });
      expect(await inbox.admin.respond(id, createAllowAnswer("admin-1"))).toBe("counted");
      expect(countRuns(job)).toBe(0);
      return id;
    }

    async function runUntilCrash(job) {
      const { owner, pauseAfterMs, crashStep, answer } = job;
      const crashingReplica = await startReplica({ ...settings, crashStep });
      crashingReplica.sendCommand("runQuery", { owner, pauseAfterMs, cliPath: job.cli.path });
      if (job.isAnswered) {
        const id = await countFirstApproval(job, pauseAfterMs === LONG_DELAY_MS ? "pending" : "paused");
        crashingReplica.sendCommand("subscribeAndResume", { owner });
        crashingReplica.sendCommand("sendAnswer", { id, answer });
      }
      expect(await crashingReplica.exitSignal).toBe("SIGKILL");
    }

    const queue = [...jobs];
    await Promise.all(
      [1, 2, 3].map(async () => {
        while (queue.length > 0) await runUntilCrash(queue.pop());
      }),
    );
    await restartStore();

    for (const job of jobs.filter(({ isAnswered }) => !isAnswered)) {
      const id = await countFirstApproval(job, "paused");
      if (job.behavior !== "none") expect(await inbox.admin.respond(id, job.answer)).toBe("accepted");
    }

    /** A retry cannot tell whether an earlier attempt withdrew the request, so the status of a late answer decides. */
    async function withdrawRequest(job) {
      await sleep(job.withdrawalDelayMs);
      await expect.poll(() => inbox.admin.withdraw(job.id), POLL_OPTIONS).toBeTypeOf("boolean");
      const getStatus = async () => (job.lateStatus = await inbox.admin.respond(job.id, job.answer));
      await expect.poll(getStatus, POLL_OPTIONS).toMatch(/gone|already_answered/);
      if (job.lateStatus === "gone") job.runCount = 0;
    }

    const messages = [];
    const generateDroppedWrites = () => Array.from({ length: 4 }, () => random(30));
    const replicas = await Promise.all(
      [1, 2, 3].map(() => startReplica({ ...settings, droppedWriteIndexes: generateDroppedWrites() }, messages)),
    );
    const [workerReplica, ...subscribingReplicas] = replicas;
    const newTurnCli = createScriptedCli([Array(5).fill(createBashCall("make test"))]);
    const newTurnJobs = jobs.filter(({ newTurnDelayMs }) => newTurnDelayMs !== undefined);
    await Promise.all([
      sleep(500 + random(4000)).then(restartStore),
      sleep(random(1500)).then(() => workerReplica.sendCommand("startWorker")),
      ...jobs.map(async ({ owner, delayMs }) => {
        await sleep(delayMs);
        for (const replica of subscribingReplicas) replica.sendCommand("subscribeAndResume", { owner });
      }),
      // Two replicas each send a new turn to the same conversation.
      ...newTurnJobs.map(async ({ owner, sessionId, newTurnDelayMs }) => {
        await sleep(newTurnDelayMs);
        const newTurn = { owner, sessionId, cliPath: newTurnCli.path };
        for (const replica of replicas.slice(0, 2)) replica.sendCommand("runNewTurn", newTurn);
      }),
      ...jobs.filter(({ withdrawalDelayMs }) => withdrawalDelayMs !== undefined).map(withdrawRequest),
    ]);

    const listOwners = (type) => messages.flatMap((message) => (message.type === type ? message.owner : [])).sort();
    const unconsumedJobs = jobs.filter(
      (job) => !job.isConsumed && job.behavior !== "none" && job.lateStatus !== "gone",
    );
    await expect
      .poll(() => listOwners("resumed"), POLL_OPTIONS)
      .toEqual(unconsumedJobs.map(({ owner }) => owner).sort());
    await expect.poll(() => listOwners("turnEnded").length, POLL_OPTIONS).toBe(2 * newTurnJobs.length);
    for (const { owner } of jobs) {
      const cliIds = listAllowedCliIds(messages, owner);
      expect(cliIds, owner).toEqual([...new Set(cliIds)]);
    }

    // The store's crash can cost a resumed session its lease after it has consumed the answer, which denies its call.
    for (const { owner, cliId, reason } of messages) {
      const isResumedCli = messages.some((other) => other.cliId === cliId && other.type === "allow" && other.requestId);
      if (isResumedCli && /lease/.test(reason)) jobs.find((job) => job.owner === owner).runCount = 0;
    }

    // No request is resumable any more: a new subscriber receives only `pending` events.
    const replayedTypes = [];
    onTestFinished(inbox.admin.subscribe((event) => replayedTypes.push(event.type)));
    const openRequests = await inbox.admin.list();
    await expect.poll(() => replayedTypes).toEqual(openRequests.map(() => "pending"));
    expect(jobs.map((job) => [job.owner, countRuns(job)])).toEqual(jobs.map((job) => [job.owner, job.runCount]));
  },
  240_000,
);
