// Assertions shared by every runtime and bundler that runs consumer/run-session.mjs.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { createScriptedCli } from "../../support/session.ts";
import { createBashCall } from "../../support/tool-calls.ts";
import { runProgram, USER_ENV } from "./commands.ts";
import { createScratchDirectory } from "./project.ts";

/** `runSession(env)` receives `CORTEX_CODE_CLI_PATH` for a scripted CLI, and must resolve to the program's output. */
export async function expectSuccessfulSession(runSession) {
  const cli = createScriptedCli([
    [createBashCall("npm test"), createBashCall("git status"), createBashCall("rm -rf build")],
  ]);
  expect(await runSession({ CORTEX_CODE_CLI_PATH: cli.path })).toBe("success");
  expect(cli.calls().map((call) => call.ran)).toEqual([true, true, false]);
}

export function expectCommandRunsSession(command, cwd) {
  return expectSuccessfulSession(async (env) => (await runProgram(command, cwd, env)).stdout.trim());
}

/** Spawns `program`, and kills it when the test finishes. */
export function startHost([program, ...args], cwd, env) {
  const host = spawn(program, args, { cwd, env: { ...USER_ENV, ...env }, stdio: ["ignore", "ignore", "inherit"] });
  onTestFinished(() => host.kill("SIGKILL"));
  return host;
}

export async function listenOnLoopback() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, port: server.address().port };
}

/**
 * `spawnHost(env)` must resolve to a host process that opens a session. The CLI has a child that does not exit on EOF,
 * so only the watchdog can terminate it, which requires that the addon loads in a new process.
 */
export async function expectCleanupAfterKill(spawnHost) {
  const { server, port } = await listenOnLoopback();
  onTestFinished(() => server.close());
  const connected = once(server, "connection");
  const cli = createScriptedCli([[{ untilInterrupted: true }]]);
  const wrapperPath = join(createScratchDirectory(), "cortex");
  const childCommand = `'${process.execPath}' -e 'net.connect(${port}, "127.0.0.1").resume()' >/dev/null 2>&1`;
  writeFileSync(wrapperPath, `#!/bin/sh\n${childCommand} &\nexec '${cli.path}' "$@"\n`, { mode: 0o700 });

  const host = await spawnHost({ CORTEX_CODE_CLI_PATH: wrapperPath });
  await expect.poll(() => cli.launches()[0]?.frames.map((frame) => frame.type)).toContain("user");
  const [childSocket] = await connected;
  onTestFinished(() => childSocket.destroy());
  host.kill("SIGKILL");
  await expect.poll(() => childSocket.resume().closed).toBe(true);
}
