// Compares this SDK, the peer SDK and a minimal Node reader, each in a new process per run. Arguments select rows by
// name.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import {
  createDeltaEvent,
  createMixedEvent,
  createPermissionRequest,
  createPreToolUseRequest,
  createToolResult,
  createWriteCallFrames,
  generateArray,
  generateText,
} from "./frames.mjs";
import { IMPLEMENTATIONS } from "./implementations.mjs";
import { formatNumber, getEventText, getMedian, printHeading, printRow } from "./measure.mjs";
import { prepareLoad } from "./setup.mjs";

const RUN_COUNT = Number(process.env.RUNS ?? 5);
const METRIC_LABELS = {
  wall: "wall, ms",
  main: "main thread, ms",
  cpu: "total CPU, ms",
  memory: "memory, MB",
  p50: "p50, µs",
  p99: "p99, µs",
};

function createStreamJob(frames, mode, gapMicros) {
  const expected = { events: frames.length, characters: 0, checksum: 0 };
  for (const eventText of frames.map(getEventText)) {
    expected.characters += eventText.length;
    expected.checksum += eventText.charCodeAt(eventText.length >> 1) || 0;
  }
  return { env: prepareLoad("stream", frames, mode, gapMicros), expected };
}

/**
 * A job of standalone requests. A hook is registered only for `hook_callback` requests: this SDK would also run it for
 * a `can_use_tool` without a preceding hook request and the peer would not, so their workloads would differ.
 */
function createRequestJob(requests, gapMicros) {
  const hasHook = requests[0].request.subtype === "hook_callback";
  return { ...createStreamJob([]), env: prepareLoad("ask", requests, "ask", gapMicros), hasHook };
}

/**
 * A job of `count` consecutive, complete `Write` calls in `directory`. A rule allows `out3`, and no rule matches `src`.
 */
function createWriteJob(count, bytes, directory, hasHook = false) {
  const directoryPath = join(process.cwd(), directory);
  const contents = generateArray(count, (index) => generateText(bytes, index % 4 === 0));
  const calls = contents.map((content, index) => createWriteCallFrames(`${directoryPath}/model${index}.sql`, content));
  const expectedByHook = { hookCount: count, characters: contents.reduce((sum, { length }) => sum + length, 0) };
  const { expected } = createStreamJob(calls.flatMap((frames) => [frames[0], frames.at(-1)]));
  return {
    env: prepareLoad("calls", calls.flat(), "calls"),
    expected,
    directory: directoryPath,
    hasHook,
    expectedByHook,
  };
}

const formatBuildCommand = (index) => `cargo build --release -p crate${index}`;
const createHandlerRequest = (index) => createPermissionRequest(formatBuildCommand(index));
const createHookRequest = (index) => createPreToolUseRequest("bash", { command: formatBuildCommand(index) });

/**
 * Each row is `[title, trial, prepareJob, minRatios]`. `minRatios` has the minimum ratio of the peer's cost to this
 * SDK's, or 0 for a metric that is only reported.
 */
const ROWS = {
  deltas: [
    "300,000 text deltas",
    "measureStream",
    () => createStreamJob(generateArray(300_000, createDeltaEvent)),
    { wall: 2.5, main: 2.5, memory: 1 },
  ],
  mixed: [
    "200,000 mixed events",
    "measureStream",
    () => createStreamJob(generateArray(200_000, createMixedEvent)),
    { wall: 2.5, main: 2.5, memory: 1 },
  ],
  large: [
    "40 tool results of 4 MB",
    "measureStream",
    () => createStreamJob(generateArray(40, (index) => createToolResult(generateText(4e6, index % 2 === 0)))),
    { wall: 2, main: 4, memory: 1 },
  ],
  sessions: [
    "100 sessions at 100 events/s",
    "measureStream",
    () => ({ ...createStreamJob(generateArray(300, createDeltaEvent), "paced", 10_000), sessions: 100 }),
    { main: 2.5, memory: 1 },
  ],
  open: [
    "open, one turn and close in a 512 MB host",
    "measureOpenAndClose",
    () => createStreamJob(generateArray(3, createDeltaEvent)),
    { wall: 8 },
  ],
  import: ["import", "measureImport", () => ({}), { wall: 10, memory: 3 }],
  callByRule: [
    "a whole 4 kB call, allowed by a rule",
    "measureCompleteCalls",
    () => createWriteJob(5000, 4000, "out3"),
    { wall: 2, main: 4, cpu: 0 },
  ],
  callByHandler: [
    "the same, allowed by canUseTool",
    "measureCompleteCalls",
    () => createWriteJob(5000, 4000, "src"),
    { wall: 0.6, main: 1.5, cpu: 0 },
  ],
  callWithHook: [
    "the same, with a hook that reads it",
    "measureCompleteCalls",
    () => createWriteJob(5000, 4000, "src", true),
    { wall: 1, main: 1.7, cpu: 0 },
  ],
  largeCall: [
    "the same with 1 MB",
    "measureCompleteCalls",
    () => createWriteJob(100, 1e6, "src", true),
    { wall: 2, main: 4, cpu: 0 },
  ],
  concurrentCalls: [
    "32 sessions at once, 4 kB calls allowed by canUseTool",
    "measureCompleteCalls",
    () => ({ ...createWriteJob(500, 4000, "src"), sessions: 32 }),
    { wall: 1.3, main: 3, cpu: 0 },
  ],
  concurrentCallsWithHook: [
    "the same, with a hook that reads each call",
    "measureCompleteCalls",
    () => ({ ...createWriteJob(500, 4000, "src", true), sessions: 32 }),
    { wall: 1.6, main: 3, cpu: 0 },
  ],
  verdict: [
    "rule verdict while JS is busy",
    "measureBusyLatency",
    () =>
      createRequestJob(
        generateArray(400, (index) => createPermissionRequest(`npm test -- case${index}`)),
        0,
      ),
    { p50: 50 },
  ],
  handler: [
    "canUseTool round trip",
    "measureRoundTrip",
    () => createRequestJob(generateArray(4000, createHandlerRequest), 500),
    { p50: 0.5, p99: 0.8 },
  ],
  hook: [
    "hook round trip",
    "measureRoundTrip",
    () => createRequestJob(generateArray(4000, createHookRequest), 500),
    { p50: 0.5, p99: 0.8 },
  ],
  // Without a delay, the peer and its CLI often share one core that never idles. This is the worst case for this SDK.
  pingPong: [
    "canUseTool, back to back",
    "measureRoundTrip",
    () => createRequestJob(generateArray(10_000, createHandlerRequest), 0),
    { p50: 0, p99: 0 },
  ],
};

/** Prints the table, and returns whether every ratio reached its minimum. */
export function runComparison(isSelected) {
  let hasPassed = true;
  const rows = Object.entries(ROWS).filter(([name]) => isSelected(name));
  if (rows.length > 0) printHeading("Work", "Measure", "Ours", "Peer", "Plain Node", "Over the peer", "Floor");
  for (const [, [title, trial, prepareJob, minRatios]] of rows) {
    const job = JSON.stringify(prepareJob());
    const results = { sdk: [], peer: [], baseline: [] };
    for (let runIndex = 0; runIndex < RUN_COUNT; runIndex++) {
      for (const name of Object.keys(IMPLEMENTATIONS)) {
        const args = [join(import.meta.dirname, "trial.mjs"), name, trial, job];
        results[name].push(JSON.parse(execFileSync(process.execPath, args, { timeout: 120_000 })));
      }
    }
    for (const [metric, minRatio] of Object.entries(minRatios)) {
      const [sdk, peer, baseline] = Object.values(results).map((samples) =>
        getMedian(samples.map((sample) => sample[metric])),
      );
      const meetsMinimum = peer / sdk >= minRatio;
      hasPassed &&= meetsMinimum;
      printRow(
        title,
        METRIC_LABELS[metric],
        ...[sdk, peer, baseline].map(formatNumber),
        `${formatNumber(peer / sdk)}x`,
        minRatio === 0 ? "none" : `${minRatio}x${meetsMinimum ? "" : " MISSED"}`,
      );
    }
  }
  return hasPassed;
}
