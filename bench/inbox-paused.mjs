// Times `inbox.admin` operations on a store with many paused requests.

import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { query } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { formatNumber, getMedian, getPercentile, measureDuration, printRow } from "./measure.mjs";

/** @typedef {import("../index.js").ApprovalInbox} Inbox */

const ROUND_COUNT = 200;
const PAGE_SIZE = 50;
const OWNER_COUNT = 100;
const DROP_CALL = { tool: "SQL", input: { sql: "drop table prod.sales.orders_2019" } };

/** @param {number} count @param {(index: number) => Promise<unknown>} runJob @param {number} concurrency */
export async function runConcurrently(count, runJob, concurrency = 100) {
  let nextIndex = 0;
  const runWorker = async () => {
    while (nextIndex < count) await runJob(nextIndex++);
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
}

/**
 * Passes one call to the inbox's handler `count` times, because starting a CLI for each request would take hours.
 * @param {Inbox} inbox @param {string} cliPath @param {number} count
 */
export async function createPausedRequests(inbox, cliPath, count) {
  async function canUseTool(...call) {
    setMaxListeners(0, call[2].signal);
    let answer;
    await runConcurrently(count, async (index) => {
      const owner = `tenant-${index % OWNER_COUNT}`;
      answer = await inbox.handler({ owner, requestedBy: "analyst", pauseAfterMs: 0 })(...call);
    });
    return answer;
  }
  for await (const _ of query({ prompt: "go", options: { cliPath, canUseTool, metadata: { user: "analyst" } } }));
}

/**
 * Prints the median and the 99th percentile of each operation, for each of `counts`.
 * @param {string} name @param {Inbox} inbox @param {number[]} counts
 */
export async function measurePausedRequests(name, inbox, counts) {
  const cli = scriptedCli({ turns: [[DROP_CALL]] });
  let pausedCount = 0;
  for (const count of counts) {
    // Each round answers one request, so the extra `ROUND_COUNT` keeps at least `count` paused.
    await createPausedRequests(inbox, cli.path, count + ROUND_COUNT - pausedCount);
    const ids = (await inbox.admin.list()).filter(({ status }) => status === "paused").map(({ id }) => id);
    assert.equal(ids.length, count + ROUND_COUNT);
    const runningCliCount = cli.launches().filter(({ pid }) => existsSync(`/proc/${pid}`)).length;

    const durations = [[], [], []];
    for (let round = 0; round < ROUND_COUNT; round++) {
      const id = ids[Math.floor((round / ROUND_COUNT) * (ids.length - PAGE_SIZE - 1))];
      const getTiming = await measureDuration(() => inbox.admin.get(id));
      const listTiming = await measureDuration(() => inbox.admin.list({ limit: PAGE_SIZE, after: id }));
      const respondTiming = await measureDuration(() => inbox.admin.respond(id, { behavior: "allow", by: "admin" }));
      assert.deepEqual(
        [getTiming.result.id, listTiming.result.length, respondTiming.result],
        [id, PAGE_SIZE, "accepted"],
      );
      for (const [column, { wall }] of [getTiming, listTiming, respondTiming].entries())
        durations[column].push(wall * 1000);
    }
    const cells = durations.map(
      (column) => `${formatNumber(getMedian(column))} (${formatNumber(getPercentile(column, 0.99))})`,
    );
    printRow(name, formatNumber(count), runningCliCount, ...cells);
    pausedCount = count;
  }
}
