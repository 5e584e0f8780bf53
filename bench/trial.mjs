// Runs one measurement of one implementation in a new process: `trial.mjs <implementation> <trial> <job as JSON>`.

import assert from "node:assert/strict";
import { IMPLEMENTATIONS } from "./implementations.mjs";
import { getEventText, getMedian, getPercentile, measureDuration, readProcessStatus } from "./measure.mjs";

const [implementationName, trial, jobJson] = process.argv.slice(2);
const job = JSON.parse(jobJson);
let callbackCount = 0;
const callbacks = {
  async canUseTool(_name, input) {
    callbackCount++;
    return { behavior: "allow", updatedInput: input };
  },
  hook: onPreToolUse,
};

async function onPreToolUse() {
  callbackCount++;
  return {};
}

const memoryBefore = process.memoryUsage.rss();
const importMeasurement = await measureDuration(IMPLEMENTATIONS[implementationName]);
const importedMb = (process.memoryUsage.rss() - memoryBefore) / 2 ** 20;
const openSession = () =>
  importMeasurement.result(job.env, job.hasHook === false ? { ...callbacks, hook: undefined } : callbacks);

/** Opens `job.sessions` sessions, one after another. */
async function openSessions(createSession) {
  const sessions = [];
  while (sessions.length < (job.sessions ?? 1)) sessions.push(await createSession());
  return sessions;
}

/** Runs one turn, and asserts that the event count, character count and checksum equal `job.expected`. */
async function runTurn(session) {
  let [events, characters, checksum] = [0, 0, 0];
  await session.send("go");
  for await (const event of session.events) {
    if (event.type === "result") {
      assert.deepEqual({ events, characters, checksum }, job.expected);
      return event;
    }
    const text = getEventText(event);
    events++;
    characters += text.length;
    checksum += text.charCodeAt(text.length >> 1) || 0;
  }
  throw new Error("The event stream ended without a `result` event.");
}

async function measureLatencies() {
  const { latenciesMicros, deniedCount } = await runTurn(await openSession());
  assert.equal(deniedCount, 0);
  const samplesAfterWarmup = latenciesMicros.slice(latenciesMicros.length / 5);
  return {
    p50: getMedian(samplesAfterWarmup),
    p99: getPercentile(samplesAfterWarmup, 0.99),
    count: latenciesMicros.length,
  };
}

/** Opens a session that allows writes in `job.directory`. `counts` has the calls and characters that its hook read. */
async function openCountingSession() {
  const counts = { hookCount: 0, characters: 0 };
  const session = await importMeasurement.result(job.env, {
    // The peer has no rule engine, so for the peer this callback also does the work of the allow rule.
    canUseTool: async (_name, input) =>
      input.resource.startsWith(job.directory) ? { behavior: "allow", updatedInput: input } : { behavior: "deny" },
    hook: job.hasHook
      ? async ({ tool_input: { content } }) => {
          counts.hookCount++;
          counts.characters += content.length;
          return content.includes("BEGIN PRIVATE KEY") ? { decision: "block" } : {};
        }
      : undefined,
  });
  return { ...session, counts };
}

const TRIALS = {
  measureImport: () => ({ wall: importMeasurement.wall, memory: importedMb }),

  async measureStream() {
    const sessions = await openSessions(openSession);
    const { wall, main } = await measureDuration(() => Promise.all(sessions.map(runTurn)));
    return { wall, main, memory: readProcessStatus("VmHWM") / 1024 };
  },

  async measureOpenAndClose() {
    globalThis.retainedBuffer = Buffer.alloc(512 * 2 ** 20, 1);
    const wallTimes = [];
    for (let iteration = 0; iteration < 40; iteration++) {
      const { wall } = await measureDuration(async () => {
        const session = await openSession();
        await runTurn(session);
        await session.close();
      });
      wallTimes.push(wall);
    }
    return { wall: getMedian(wallTimes) };
  },

  async measureRoundTrip() {
    const measurement = await measureLatencies();
    assert.equal(callbackCount, measurement.count);
    return measurement;
  },

  async measureCompleteCalls() {
    const sessions = await openSessions(openCountingSession);
    const { result: resultEvents, ...durations } = await measureDuration(() => Promise.all(sessions.map(runTurn)));
    for (const [index, { counts }] of sessions.entries()) {
      assert.equal(resultEvents[index].deniedCount, 0);
      assert.deepEqual(counts, job.hasHook ? job.expectedByHook : { hookCount: 0, characters: 0 });
    }
    return durations;
  },

  async measureBusyLatency() {
    (function blockEventLoop() {
      for (const endTime = performance.now() + 5; performance.now() < endTime; );
      setImmediate(blockEventLoop);
    })();
    return measureLatencies();
  },
};

console.log(JSON.stringify(await TRIALS[trial]()));
process.exit();
