// Measures what `sandbox: true` adds to opening a session and to a call, and compares it with
// `@anthropic-ai/sandbox-runtime`, which wraps each command. Requires bubblewrap, and socat and ripgrep for the peer.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { createCortexCodeSession } from "cortex-code-agent-sdk";
import {
  createControlRequest,
  createPermissionRequest,
  createPreToolUseRequest,
  createToolResult,
  createWriteCallFrames,
  generateArray,
} from "./frames.mjs";
import { formatNumber, getMedian, measureDuration, printHeading, printRow } from "./measure.mjs";
import { rules } from "./rules.mjs";
import { cliPath, outputDirectory, prepareLoad } from "./setup.mjs";

const FILE_COUNT = 5000;
const ROUND_COUNT = 15;
const CALL_COUNT = 2000;
const COMMAND_COUNT = 20;
const COMMAND = "cat models/0/0.sql";
const MAX_OPEN_OVERHEAD_MS = 40;
const MAX_CALL_OVERHEAD_MICROS = 100;
const MAX_PEER_RATIO = 0.1;

const runProgram = promisify(execFile);

/** Creates a project of `FILE_COUNT` files, 10 in each directory, and a home directory with credentials. */
function createFiles(root) {
  const names = [
    ...generateArray(FILE_COUNT, (index) => `project/models/${Math.floor(index / 10)}/${index}.sql`),
    ...[".env", "secrets/key", "dist/app.js", "out0/a", ".git/HEAD", ".git/config", ".git/hooks/a"].map(
      (name) => `project/${name}`,
    ),
    ...[".ssh/id_ed25519", ".aws/credentials", ".snowflake/connections.toml", ".snowflake/cortex/settings.json"].map(
      (name) => `home/${name}`,
    ),
  ];
  for (const path of names.map((name) => join(root, name))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
  }
}

/** The five frames of a `Bash` call, for the load CLI's `calls` mode. */
function createCommandFrames(command) {
  const preHookRequest = createPreToolUseRequest("bash", { command });
  const input = { ...preHookRequest.request.input, hook_event_name: "PostToolUse", tool_response: "" };
  const postHookRequest = createControlRequest({ ...preHookRequest.request, callback_id: "$AFTER", input });
  return [
    { type: "system", subtype: "status" },
    preHookRequest,
    createPermissionRequest(command),
    postHookRequest,
    createToolResult(""),
  ];
}

async function runTurn(session) {
  for await (const event of session.turn("go")) if (event.type === "result") return event;
  throw new Error("The event stream ended without a `result` event.");
}

/** Resolves to the milliseconds that `createCortexCodeSession` takes, and the microseconds of one complete call. */
async function measureSession(options) {
  const { wall: openMs, result: session } = await measureDuration(() => createCortexCodeSession(options));
  const { wall: turnMs, result } = await measureDuration(() => runTurn(session));
  await session.close();
  assert.equal(result.deniedCount, 0);
  return { openMs, callMicros: (turnMs * 1000) / CALL_COUNT };
}

/** Resolves to the milliseconds from opening a session to closing it, with `COMMAND_COUNT` real commands between. */
async function measureSdkCommands(options) {
  const { wall } = await measureDuration(async () => {
    const session = await createCortexCodeSession(options);
    for (let index = 0; index < COMMAND_COUNT; index++) assert.equal((await runTurn(session)).deniedCount, 0);
    await session.close();
  });
  return wall;
}

/** The same for the peer, with equivalent restrictions. Its network proxies listen on loopback and allow no domain. */
async function measurePeerCommands(isSandboxed, cwd, home) {
  const filesystem = {
    allowWrite: [cwd],
    denyRead: [join(cwd, "secrets"), join(cwd, ".env"), join(home, ".ssh"), join(home, ".aws")],
    denyWrite: [join(cwd, "dist")],
  };
  const { wall } = await measureDuration(async () => {
    if (isSandboxed)
      await SandboxManager.initialize({ network: { allowedDomains: [], deniedDomains: [] }, filesystem });
    for (let index = 0; index < COMMAND_COUNT; index++) {
      await runProgram("/bin/sh", ["-c", isSandboxed ? await SandboxManager.wrapWithSandbox(COMMAND) : COMMAND], {
        cwd,
      });
      if (isSandboxed) SandboxManager.cleanupAfterCommand();
    }
    if (isSandboxed) await SandboxManager.reset();
  });
  return wall;
}

/** Alternates `measure(false)` and `measure(true)`, and resolves to the two arrays of results after a warm-up round. */
async function collectSamples(measure, roundCount = ROUND_COUNT) {
  const samples = [[], []];
  for (let round = 0; round <= roundCount; round++) {
    for (const isSandboxed of [false, true]) samples[Number(isSandboxed)].push(await measure(isSandboxed));
  }
  return samples.map((results) => results.slice(1));
}

/** Prints the medians of `samples` and their difference. Returns the difference. */
function printOverhead(title, samples, limit) {
  const [baseline, sandboxed] = samples.map(getMedian);
  const overhead = sandboxed - baseline;
  const limitText = limit === undefined ? "" : `${formatNumber(limit)}${overhead < limit ? "" : " MISSED"}`;
  printRow(title, ...[baseline, sandboxed, overhead].map(formatNumber), limitText);
  return overhead;
}

/** Prints the table, and returns whether every overhead was below its limit. */
export async function runSandboxBenchmark() {
  const [root, initialDirectory] = [realpathSync(mkdtempSync("/var/tmp/sandbox-bench-")), process.cwd()];
  const [cwd, home] = [join(root, "project"), join(root, "home")];
  try {
    createFiles(root);
    const buildOptions = (sandbox, env) => ({
      cliPath,
      cwd,
      env: { HOME: home, ...env },
      allowedTools: [...rules.allowedTools, "Bash(cat:*)"],
      askTools: rules.askTools,
      disallowedTools: [...rules.disallowedTools, "Read(secrets/**)", "Edit(dist/**)"],
      inheritEnv: false,
      sandbox: sandbox && { allowRead: [outputDirectory] },
    });
    const callFrames = generateArray(CALL_COUNT, (index) => createWriteCallFrames(join(cwd, `out0/${index}`), "text"));
    const callEnv = prepareLoad("sandbox-calls", callFrames.flat(), "calls");
    const sessionSamples = await collectSamples((sandbox) => measureSession(buildOptions(sandbox, callEnv)));
    const commandEnv = {
      ...prepareLoad("sandbox-command", createCommandFrames(COMMAND), "calls"),
      LOAD_COMMAND: COMMAND,
    };
    const sdkSamples = await collectSamples((sandbox) => measureSdkCommands(buildOptions(sandbox, commandEnv)));
    // The peer searches the process's working directory for the files that it always protects.
    process.chdir(cwd);
    const peerSamples = await collectSamples((isSandboxed) => measurePeerCommands(isSandboxed, cwd, home), 3);

    const selectField = (field) => sessionSamples.map((results) => results.map((result) => result[field]));
    printHeading("Measurement", "No sandbox", "Sandbox", "Added", "Limit");
    const openOverhead = printOverhead(
      `Opening a session on ${formatNumber(FILE_COUNT)} files, ms`,
      selectField("openMs"),
      MAX_OPEN_OVERHEAD_MS,
    );
    const callOverhead = printOverhead("One call, µs", selectField("callMicros"), MAX_CALL_OVERHEAD_MICROS);
    const maxSdkOverhead =
      MAX_PEER_RATIO * printOverhead(`${COMMAND_COUNT} commands, sandbox-runtime, ms`, peerSamples);
    const sdkOverhead = printOverhead(`${COMMAND_COUNT} commands, this SDK, ms`, sdkSamples, maxSdkOverhead);
    return (
      openOverhead < MAX_OPEN_OVERHEAD_MS && callOverhead < MAX_CALL_OVERHEAD_MICROS && sdkOverhead < maxSdkOverhead
    );
  } finally {
    process.chdir(initialDirectory);
    rmSync(root, { recursive: true });
  }
}
