// `npm run soak`: opens and closes sessions, and asserts that memory, thread count and descriptor count do not grow.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createCortexCodeSession } from "cortex-code-agent-sdk";
import { createMixedEvent, generateArray } from "./frames.mjs";
import { formatNumber, measureDuration, printHeading, printRow, readProcessStatus } from "./measure.mjs";
import { rules } from "./rules.mjs";
import { buildLoadCli, cliPath, prepareLoad } from "./setup.mjs";

buildLoadCli();
const env = prepareLoad("soak", generateArray(50, createMixedEvent));

async function openSessionAndRunTurn() {
  const session = await createCortexCodeSession({ cliPath, env, ...rules, canUseTool: () => ({ behavior: "deny" }) });
  await session.send("go");
  for await (const event of session.stream()) if (event.type === "result") break;
  return session;
}

async function sampleResources(title) {
  // Idle worker threads exit after one second.
  await sleep(1500);
  globalThis.gc();
  await sleep(500);
  const startUsage = process.cpuUsage();
  await sleep(1000);
  const { user, system } = process.cpuUsage(startUsage);
  const usage = {
    rssMb: readProcessStatus("VmRSS") / 1024,
    threads: readProcessStatus("Threads"),
    descriptors: readdirSync("/proc/self/fd").length,
  };
  printRow(title, formatNumber(usage.rssMb), usage.threads, usage.descriptors, formatNumber((user + system) / 1000));
  return usage;
}

function assertNoGrowth(first, last) {
  assert.deepEqual([last.threads, last.descriptors], [first.threads, first.descriptors]);
  assert.ok(last.rssMb < first.rssMb + 10, `Memory grew from ${first.rssMb} to ${last.rssMb} MB.`);
}

printHeading("After", "Memory, MB", "Threads", "Descriptors", "CPU in an idle second, ms");
const serialSamples = [];
for (let count = 1; count <= 2000; count++) {
  await (await openSessionAndRunTurn()).close();
  if (count % 500 === 0) serialSamples.push(await sampleResources(`${count} sessions, one by one`));
}
const burstSamples = [];
for (let round = 1; round <= 8; round++) {
  const sessions = await Promise.all(generateArray(200, openSessionAndRunTurn));
  if (round === 1) await sampleResources("200 open at once");
  await Promise.all(sessions.map((session) => session.close()));
  if (round % 4 === 0) burstSamples.push(await sampleResources(`${round} rounds of 200 at once`));
}
// The first samples are excluded, because the V8 heap is still growing to its steady-state size.
assertNoGrowth(serialSamples[1], serialSamples.at(-1));
assertNoGrowth({ ...serialSamples[0], rssMb: burstSamples[0].rssMb }, burstSamples.at(-1));

printHeading("Sessions at once", "Open and one turn, ms", "Close, ms");
for (const count of [100, 1000]) {
  const [openTimes, closeTimes] = [[], []];
  for (let runIndex = 0; runIndex < 3; runIndex++) {
    const openMeasurement = await measureDuration(() => Promise.all(generateArray(count, openSessionAndRunTurn)));
    const closeMeasurement = await measureDuration(() =>
      Promise.all(openMeasurement.result.map((session) => session.close())),
    );
    openTimes.push(openMeasurement.wall);
    closeTimes.push(closeMeasurement.wall);
  }
  printRow(count, formatNumber(Math.min(...openTimes)), formatNumber(Math.min(...closeTimes)));
}
