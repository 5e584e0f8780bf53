// Measures the verdict latency of a second session, and the host's event loop delay, while one session processes
// worst-case input.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdirSync, mkdtempSync, openSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createCortexCodeSession } from "cortex-code-agent-sdk";
import {
  createPermissionRequest,
  createPreToolUseRequest,
  createToolResult,
  generateArray,
  generateText,
} from "./frames.mjs";
import { formatNumber, printHeading, printRow } from "./measure.mjs";
import { rules } from "./rules.mjs";
import { cliPath, prepareLoad } from "./setup.mjs";

const MAX_LATENCY_MS = 50;
const MIB = 2 ** 20;
const DIRECTORY_DEPTH = 1500;

const cwd = mkdtempSync(join(tmpdir(), "isolation-"));
mkdirSync(join(cwd, "d/".repeat(DIRECTORY_DEPTH)), { recursive: true });
symlinkSync("d/".repeat(DIRECTORY_DEPTH), join(cwd, "link"));
// A FIFO that is open and never read simulates a stalled disk.
const fifoPath = join(cwd, "audit");
execFileSync("mkfifo", [fifoPath]);
const fifoDescriptor = openSync(fifoPath, constants.O_RDONLY | constants.O_NONBLOCK);

const repeatToOneMib = (fragment) => fragment.repeat(Math.floor((MIB - 100) / fragment.length));
const generateThreeFrames = (createFrame) => generateArray(3, createFrame);
const createNoOpHooks = (matcher) => ({ PreToolUse: [{ matcher, hooks: [() => {}] }] });
const STATEMENT = "select a from analytics.m.t join analytics.m.u using (a);";

/** Each value is `[frames, mode, options]`: the load CLI's frames and mode, and additional session options. */
const WORST_CASE_INPUTS = {
  "1 MiB of shell": [
    generateThreeFrames(() => createPermissionRequest(repeatToOneMib("cat a/b.txt | sort -u; "))),
    "ask",
  ],
  "1 MiB of SQL": [
    generateThreeFrames(() => createPreToolUseRequest("sql_execute", { sql: repeatToOneMib(STATEMENT) })),
    "ask",
    { askTools: ["SQL"] },
  ],
  "paths through a link 1,500 directories deep": [
    generateThreeFrames(() =>
      createPermissionRequest(`cat ${generateArray(2000, (index) => `link/${index}`).join(" ")}`),
    ),
    "ask",
  ],
  "a hook matcher that backtracks": [
    generateArray(50, () => createPreToolUseRequest("mcp__snowflake_admin__list_warehouse_usage_history", {})),
    "ask",
    { hooks: createNoOpHooks("mcp__(\\w+_?(?!x))+\\1__delete") },
  ],
  "an audit log that has stalled": [
    [createPermissionRequest(`npm test ${"a ".repeat(100_000)}`)],
    "ask",
    { auditLog: fifoPath },
  ],
  "a 16 MB file for a hook": [
    generateThreeFrames(() => createPreToolUseRequest("write", { file_path: "/a", content: generateText(16e6, true) })),
    "ask",
    { hooks: createNoOpHooks() },
  ],
  "a 120 MB tool result that nobody reads": [[createToolResult(generateText(11e7))], "flood"],
};

async function runTurn(session) {
  await session.send("go");
  for await (const event of session.stream()) if (event.type === "result") return event;
  throw new Error("The event stream ended without a `result` event.");
}

/** Resolves to the maximum verdict latency and event loop delay, in milliseconds, during `runWorkload`. */
async function measureMaxLatencies(runWorkload) {
  const env = prepareLoad(
    "probe",
    generateArray(20, () => createPermissionRequest("npm test")),
    "ask",
    2000,
  );
  const probeSession = await createCortexCodeSession({ cliPath, env, ...rules });
  let [maxVerdictMs, maxLoopDelayMs, lastTickTime, isDone] = [0, 0, performance.now(), false];
  const timer = setInterval(() => {
    maxLoopDelayMs = Math.max(maxLoopDelayMs, performance.now() - lastTickTime);
    lastTickTime = performance.now();
  }, 1);
  const workload = runWorkload().finally(() => {
    isDone = true;
  });
  while (!isDone) {
    const { latenciesMicros, deniedCount } = await runTurn(probeSession);
    assert.equal(deniedCount, 0);
    maxVerdictMs = Math.max(maxVerdictMs, ...latenciesMicros.map((latencyMicros) => latencyMicros / 1000));
  }
  clearInterval(timer);
  await Promise.all([workload, probeSession.close()]);
  return { maxVerdictMs, maxLoopDelayMs };
}

/** Prints the table, and returns whether every latency was below `MAX_LATENCY_MS`. */
export async function runIsolationBenchmark() {
  let hasPassed = true;
  printHeading("One session takes", "Another's verdict, ms", "The event loop, ms", "Limit");
  for (const [title, [frames, mode, options]] of Object.entries(WORST_CASE_INPUTS)) {
    const session = await createCortexCodeSession({
      cliPath,
      cwd,
      env: prepareLoad("worst-case", frames, mode),
      ...rules,
      canUseTool: () => ({ behavior: "allow" }),
      ...options,
    });
    const sendWithoutReading = () => session.send("go").then(() => new Promise((resolve) => setTimeout(resolve, 2000)));
    const { maxVerdictMs, maxLoopDelayMs } = await measureMaxLatencies(
      mode === "flood" ? sendWithoutReading : () => runTurn(session),
    );
    await session.close();
    const isWithinLimit = Math.max(maxVerdictMs, maxLoopDelayMs) < MAX_LATENCY_MS;
    hasPassed &&= isWithinLimit;
    printRow(
      title,
      formatNumber(maxVerdictMs),
      formatNumber(maxLoopDelayMs),
      `${MAX_LATENCY_MS}${isWithinLimit ? "" : " MISSED"}`,
    );
  }
  closeSync(fifoDescriptor);
  // `fs.rmSync` fails on a directory tree of this depth.
  execFileSync("rm", ["-rf", cwd]);
  return hasPassed;
}
