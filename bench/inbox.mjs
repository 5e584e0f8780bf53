// Benchmarks the memory, Redis and PostgreSQL inbox stores with 1,000 to 100,000 requests.

import assert from "node:assert/strict";
import { createApprovalInbox } from "cortex-code-agent-sdk";
import { openStore } from "../__test__/fixtures/hosts/inbox-store.mjs";
import { startPostgres, startRedis } from "../__test__/support/servers.mjs";
import { measurePausedRequests, runConcurrently } from "./inbox-paused.mjs";
import { formatNumber, getMedian, measureDuration, printHeading, printRow } from "./measure.mjs";

/** @typedef {import("../index.js").ApprovalInbox} Inbox */

const REQUEST_COUNTS = [1000, 10_000, 100_000];
const INPUT_BYTES = [100_000, 1_000_000, 10_000_000];
const ALLOW = { behavior: "allow" };
const BACKGROUND_SCOPE = { owner: "crowd" };
const MEASURED_SCOPE = { owner: "probe" };

/**
 * Calls `handler` as a session does for a `Write` of `content`.
 * @param {import("../index.js").CanUseTool} handler @param {string} content
 */
function createRequest(handler, content = "x") {
  const call = { tool: "Write", subject: "/srv/a.txt", input: { file_path: "/srv/a.txt", content }, effects: [] };
  const context = { signal: new AbortController().signal, toolUseID: "1", suggestions: [], call };
  return handler("Write", { action: "file_write", resource: call.subject }, context);
}

/**
 * Returns the median durations in µs to create, list and answer one request in `MEASURED_SCOPE`.
 * @param {Inbox} inbox @param {number} roundCount @param {string} [content]
 */
async function measureRoundTrips(inbox, roundCount, content) {
  const rows = [];
  let onPending;
  const unsubscribe = inbox.subscribe((event) => event.type === "pending" && onPending(), MEASURED_SCOPE);
  while (rows.length < roundCount) {
    const pendingEvent = new Promise((resolve) => {
      onPending = resolve;
    });
    const createTiming = await measureDuration(() =>
      Promise.race([createRequest(inbox.handler(MEASURED_SCOPE), content), pendingEvent]),
    );
    const listTiming = await measureDuration(() => inbox.list(MEASURED_SCOPE));
    const respondTiming = await measureDuration(() => inbox.respond(listTiming.result[0].id, ALLOW, MEASURED_SCOPE));
    assert.equal(respondTiming.result, "accepted");
    rows.push([createTiming.wall, listTiming.wall, respondTiming.wall]);
  }
  unsubscribe();
  return [0, 1, 2].map((column) => formatNumber(getMedian(rows.map((row) => row[column] * 1000))));
}

/** @param {Inbox} inbox @param {number} count */
async function measureUnderLoad(inbox, count) {
  let calls;
  await new Promise((resolve) => {
    let eventCount = 0;
    const unsubscribe = inbox.subscribe(() => ++eventCount === count && resolve(unsubscribe()), BACKGROUND_SCOPE);
    calls = Array.from({ length: count }, () => createRequest(inbox.handler(BACKGROUND_SCOPE)));
  });

  const medians = await measureRoundTrips(inbox, 200);

  const requests = await inbox.list(BACKGROUND_SCOPE);
  assert.equal(requests.length, count);
  await runConcurrently(count, (index) => inbox.respond(requests[index].id, ALLOW, BACKGROUND_SCOPE));
  assert.ok((await Promise.all(calls)).every(({ behavior }) => behavior === "allow"));
  return medians;
}

/** @param {string} name @param {Inbox} inbox */
async function measurePendingRequests(name, inbox) {
  await measureUnderLoad(inbox, REQUEST_COUNTS[0]); // Warm-up run.
  // Each pending request needs three PostgreSQL commits, so the largest count would take many minutes.
  const counts = name === "PostgreSQL" ? REQUEST_COUNTS.slice(0, -1) : REQUEST_COUNTS;
  for (const count of counts)
    printRow(name, `${formatNumber(count)} others pending`, ...(await measureUnderLoad(inbox, count)));
  for (const bytes of INPUT_BYTES)
    printRow(name, `a ${bytes / 1e6} MB input`, ...(await measureRoundTrips(inbox, 7, "x".repeat(bytes))));
}

/**
 * Runs `measureInbox` on each store, with a new server for Redis and for PostgreSQL.
 * @param {(name: string, inbox: Inbox) => Promise<void>} measureInbox
 */
async function runOnEachStore(measureInbox) {
  const expiresInMs = 86_400_000;
  await measureInbox("Memory", createApprovalInbox({ expiresInMs }));
  for (const [name, startServer] of Object.entries({ Redis: startRedis, PostgreSQL: startPostgres })) {
    const server = await startServer().catch((error) => console.log(`\n${name} was NOT measured: ${error.message}`));
    if (!server) continue;
    const { store, closeClient } = await openStore(server.url, "bench");
    await measureInbox(name, createApprovalInbox({ store, expiresInMs }));
    closeClient();
    await server.stopServer();
  }
}

printHeading("Store", "Paused", "CLIs running", "`get`, µs", "A page of 50, µs", "`respond`, µs");
await runOnEachStore((name, inbox) => measurePausedRequests(name, inbox, REQUEST_COUNTS));
printHeading("Store", "Load", "Create, µs", "`list`, µs", "`respond`, µs");
await runOnEachStore(measurePendingRequests);
