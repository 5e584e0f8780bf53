// Runs a host in a child process, so that a test can set its resource limits and signal its watchdog. Linux only.

import { execFileSync, fork, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { createTempDirectory } from "./files.js";
import { getFixturePath } from "./processes.js";

export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Shell command that starts a tool process in its own process session and appends its pid to the file `$PIDS`. */
export const START_TOOL_COMMAND = 'setsid sleep 50 </dev/null >/dev/null 2>&1 & echo $! >>"$PIDS"';

/** Returns session `options` for a copy of `shell-cli.sh` that any uid can execute, and `readPids` for `$PIDS`. */
export function createShellCli(env = {}) {
  const cwd = createTempDirectory();
  const [cliPath, PIDS] = [join(cwd, "cortex"), join(cwd, "pids")];
  copyFileSync(getFixturePath("cli/shell-cli.sh"), cliPath);
  writeFileSync(PIDS, "");
  for (const path of [cwd, cliPath, PIDS]) chmodSync(path, 0o777);
  const readPids = () => readFileSync(PIDS, "utf8").split("\n").filter(Boolean).map(Number);
  return { options: { cliPath, cwd, env: { PIDS, ...env } }, readPids };
}

export function startRemoteControlledHost({ packagePath = PACKAGE_ROOT, execPath = process.execPath } = {}) {
  const host = fork(getFixturePath("hosts/remote-controlled-host.cjs"), [packagePath], {
    execPath,
    execArgv: ["--no-warnings"],
    cwd: "/",
  });
  onTestFinished(() => void host.kill("SIGKILL"));
  let uid: number | undefined;
  const runAction = async (action, argument) => {
    host.send([action, argument]);
    return (await once(host, "message"))[0].result;
  };
  return {
    pid: host.pid,
    runAction,
    killProcess: () => host.kill("SIGKILL"),
    /** `RLIMIT_NPROC` does not apply to root and counts all processes of a uid, so the host needs an unused uid. */
    async switchToUnusedUid() {
      await runAction("loadAddon");
      uid = randomInt(1_000_000, 2_000_000);
      await runAction("setUid", uid);
    },
    /** Runs `prlimit` under the host's uid, which is permitted to change the host's soft limits. */
    setSoftLimit: (resource, value) =>
      void execFileSync("prlimit", [`--pid=${host.pid}`, `--${resource}=${value}:`], { uid }),
    getThreadCount: () => Number(/Threads:\s*(\d+)/.exec(readFileSync(`/proc/${host.pid}/status`, "utf8"))[1]),
    getWatchdogPids() {
      const { stdout } = spawnSync("ps", ["-ww", "-o", "pid=,args=", "--ppid", String(host.pid)], { encoding: "utf8" });
      return [...stdout.matchAll(/^ *(\d+) .*cortex-sdk-watchdog/gm)].map(([, pid]) => Number(pid));
    },
  };
}
