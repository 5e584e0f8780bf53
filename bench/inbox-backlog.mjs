// Measures recovery from a backlog: a worker that drains answers, and a subscriber that replays large requests.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createApprovalInbox, query } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { openStore } from "../__test__/fixtures/hosts/inbox-store.mjs";
import { startPostgres, startRedis } from "../__test__/support/servers.mjs";
import { createPausedRequests, runConcurrently } from "./inbox-paused.mjs";
import { formatNumber, measureDuration, printHeading, printRow } from "./measure.mjs";

/** @typedef {import("../index.js").ApprovalInbox} Inbox */

const ANSWER_COUNT = Number(process.env.BENCH_ANSWER_COUNT ?? 1000);
const CONCURRENCY = 8;
const LARGE_REQUEST_COUNT = 300;
const LARGE_INPUT_BYTES = 500_000;
const HEAP_LIMIT_MB = 256;
const DEPLOY_CALL = { tool: "Bash", input: { command: "make deploy" } };

/** Counts the child processes that are CLIs, including those that are still starting or closing. */
function countRunningClis() {
  const readFileOrEmpty = (path) => {
    try {
      return readFileSync(path, "utf8");
    } catch {
      return "";
    }
  };
  const pids = readdirSync("/proc/self/task").flatMap((id) =>
    readFileOrEmpty(`/proc/self/task/${id}/children`).split(" "),
  );
  return pids.filter((pid) => pid && readFileOrEmpty(`/proc/${pid}/cmdline`).includes("--resume")).length;
}

/** Each request is in its own conversation, so only `CONCURRENCY` limits the CLIs. @param {Inbox} inbox */
async function measureDrain(inbox) {
  const { path: pausingCliPath } = scriptedCli({ turns: [[DEPLOY_CALL]] });
  const canUseTool = inbox.handler({ pauseAfterMs: 0 });
  async function createAnsweredRequest() {
    for await (const { pausedRequestId } of query({ prompt: "go", options: { cliPath: pausingCliPath, canUseTool } })) {
      if (pausedRequestId) assert.equal(await inbox.respond(pausedRequestId, { behavior: "allow" }), "accepted");
    }
  }
  await runConcurrently(ANSWER_COUNT, createAnsweredRequest, CONCURRENCY);

  const cli = scriptedCli({ turns: [[DEPLOY_CALL]] });
  let [finishedCount, peakCliCount] = [0, 0];
  async function drainAnswers() {
    let onDrained;
    const worker = inbox.admin.startResumeWorker({
      concurrency: CONCURRENCY,
      getOptions: () => ({ cliPath: cli.path, canUseTool }),
      async runSession(session) {
        peakCliCount = Math.max(peakCliCount, countRunningClis());
        for await (const event of session.stream()) if (event.type === "result") break;
        if (++finishedCount === ANSWER_COUNT) onDrained();
      },
    });
    await new Promise((resolve) => {
      onDrained = resolve;
    });
    await worker.stop();
  }
  const { wall } = await measureDuration(drainAnswers);
  assert.equal(cli.calls().filter(({ ran }) => ran).length, ANSWER_COUNT);
  assert.ok(
    peakCliCount >= 1 && peakCliCount <= CONCURRENCY,
    `${peakCliCount} CLIs ran at once, with concurrency ${CONCURRENCY}.`,
  );
  return [formatNumber(wall / 1000), peakCliCount];
}

/** @param {Inbox} inbox @param {string} url */
async function measureReplay(inbox, url) {
  const call = { tool: "Write", input: { file_path: "/srv/a.csv", content: "x".repeat(LARGE_INPUT_BYTES) } };
  await createPausedRequests(inbox, scriptedCli({ turns: [[call]] }).path, LARGE_REQUEST_COUNT);
  const script = join(import.meta.dirname, "inbox-subscriber.mjs");
  const args = [`--max-old-space-size=${HEAP_LIMIT_MB}`, script, url, `${LARGE_REQUEST_COUNT}`];
  const { wallMs, peakHeapBytes } = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  return [formatNumber(wallMs / 1000), formatNumber(peakHeapBytes / 1e6)];
}

printHeading(
  "Store",
  `Draining ${formatNumber(ANSWER_COUNT)} answers, s`,
  `Most CLIs, of ${CONCURRENCY}`,
  `Replaying ${LARGE_REQUEST_COUNT} × ${LARGE_INPUT_BYTES / 1000} kB, s`,
  `Peak heap, MB of ${HEAP_LIMIT_MB}`,
);
for (const [name, startServer] of Object.entries({ Redis: startRedis, PostgreSQL: startPostgres })) {
  const server = await startServer().catch((error) => console.log(`\n${name} was NOT measured: ${error.message}`));
  if (!server) continue;
  const { store, closeClient } = await openStore(server.url, "bench");
  const inbox = createApprovalInbox({ store, expiresInMs: 86_400_000 });
  printRow(name, ...(await measureDrain(inbox)), ...(await measureReplay(inbox, server.url)));
  closeClient();
  await server.stopServer();
}
