// Sessions open and close without leaking processes at the process and descriptor limits, and when the watchdog or the
// package's files are removed.

import { execFile } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { collectItems } from "../../support/async.js";
import { createTempDirectory } from "../../support/files.js";
import { filterRunningPids } from "../../support/processes.js";
import {
  createShellCli,
  PACKAGE_ROOT,
  START_TOOL_COMMAND,
  startRemoteControlledHost,
} from "../../support/remote-controlled-host.js";
import { openSession } from "../../support/session.js";

const describeOnLinux = describe.runIf(process.platform === "linux");
const isRoot = process.getuid?.() === 0;
const LIMIT_ERROR = { code: "SPAWN_FAILED", message: expect.stringContaining("raise the limit") };
const OPEN_RESULT = { pid: expect.any(Number) };

const expectProcessesExited = (pids) => expect.poll(() => filterRunningPids(pids), { interval: 100 }).toEqual([]);
const isStopped = (pid) => /\) T /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

/** Opens a session in `host` whose CLI spawns a tool process, and resolves to `[cliPid, toolPid]`. */
async function openSessionWithTool(host, env = {}) {
  const cli = createShellCli({ BEFORE: START_TOOL_COMMAND, ...env });
  const { pid } = await host.runAction("openSession", cli.options);
  const pids = [pid, ...cli.readPids()];
  expect(filterRunningPids(pids)).toHaveLength(2);
  return pids;
}

describeOnLinux("at the process limit", () => {
  it.runIf(isRoot)(
    "session creation fails at each step that reaches the limit, and succeeds once the limit is raised",
    async () => {
      const [host, { options }] = [startRemoteControlledHost(), createShellCli()];
      await host.switchToUnusedUid();
      const [threadCount, outcomes] = [host.getThreadCount(), []];
      while (!outcomes.at(-1)?.pid && outcomes.length < 20) {
        host.setSoftLimit("nproc", threadCount + outcomes.length);
        outcomes.push(await host.runAction("openSession", options));
      }
      expect(outcomes.length).toBeGreaterThan(3);
      expect(outcomes).toEqual([...outcomes.slice(1).map(() => LIMIT_ERROR), OPEN_RESULT]);
      expect(host.getWatchdogPids()).toHaveLength(1);
    },
  );

  it.runIf(isRoot)("close() terminates every CLI and its tools", async () => {
    const host = startRemoteControlledHost();
    await host.switchToUnusedUid();
    const pids = [
      ...(await openSessionWithTool(host)),
      ...(await openSessionWithTool(host, { AT_EOF: "exec sleep 50" })),
    ];
    host.setSoftLimit("nproc", 1);
    await host.runAction("closeSessions");
    expect(filterRunningPids(pids)).toEqual([]);
  });
});

describeOnLinux("at the file descriptor limit", () => {
  it("session creation fails at each step that reaches the limit, and never returns a session without a watchdog", async () => {
    const [host, cli, outcomes] = [startRemoteControlledHost(), createShellCli({ BEFORE: START_TOOL_COMMAND }), []];
    await host.runAction("loadAddon");
    host.setSoftLimit("nofile", 128);
    while (!outcomes.at(-1)?.pid && outcomes.length < 60) {
      await host.runAction("exhaustDescriptors", outcomes.length);
      outcomes.push(await host.runAction("openSession", cli.options));
    }
    expect(outcomes.length).toBeGreaterThan(6);
    expect(outcomes).toEqual([...outcomes.slice(1).map(() => LIMIT_ERROR), OPEN_RESULT]);
    expect(await host.runAction("getWarnings")).toEqual([]);
    host.killProcess();
    await expectProcessesExited(cli.readPids());
  });

  it("close() terminates every tool, even one that ignores SIGTERM", async () => {
    const host = startRemoteControlledHost();
    host.setSoftLimit("nofile", 256);
    const pids = await openSessionWithTool(host, { BEFORE: `trap '' TERM; ${START_TOOL_COMMAND}` });
    for (let index = 0; index < 8; index++) pids.push(...(await openSessionWithTool(host)));
    await host.runAction("exhaustDescriptors", 0);
    await host.runAction("closeSessions");
    expect(filterRunningPids(pids)).toEqual([]);
  });

  it("a tool process that cannot be inspected is terminated once descriptors are available", async () => {
    const host = startRemoteControlledHost();
    const AT_EOF = 'echo $$ >>"$PIDS"; exec sleep 50';
    const cli = createShellCli({ BEFORE: START_TOOL_COMMAND, AT_EOF });
    const { pid } = await host.runAction("openSession", cli.options);
    const closed = host.runAction("closeSessions");
    await expect.poll(cli.readPids).toContain(pid);
    // With `nofile` at 3, releasing the reserved descriptors does not make one available.
    host.setSoftLimit("nofile", 3);
    process.kill(pid, "SIGKILL");
    await closed;
    expect(filterRunningPids(cli.readPids())).toHaveLength(1);
    host.setSoftLimit("nofile", 128);
    await expectProcessesExited(cli.readPids());
  });
});

describeOnLinux("a killed host's tool processes are terminated", () => {
  it.each(["before", "after"])("if a deploy removed the package and Node %s the first session", async (when) => {
    const packagePath = createTempDirectory();
    const execPath = join(packagePath, "node");
    for (const part of ["dist", "native", "package.json"]) {
      cpSync(join(PACKAGE_ROOT, part), join(packagePath, part), { recursive: true });
    }
    // A Node binary that is linked against shared libraries does not run as a standalone copy.
    const isStandalone = !process.config.variables.node_shared && !process.config.variables.node_shared_libuv;
    if (isStandalone) cpSync(process.execPath, execPath);
    const removePackage = () => rmSync(packagePath, { recursive: true });

    const host = startRemoteControlledHost(isStandalone ? { packagePath, execPath } : { packagePath });
    await host.runAction("loadAddon");
    if (when === "before") removePackage();
    const pids = await openSessionWithTool(host);
    if (when === "after") removePackage();
    host.killProcess();
    await expectProcessesExited(pids);
  });

  it("if the host is killed as soon as the CLI starts", async () => {
    const [host, { options, readPids }] = [startRemoteControlledHost(), createShellCli()];
    writeFileSync(options.cliPath, `#!/bin/sh\nkill -9 $PPID; ${START_TOOL_COMMAND}; echo $$ >>"$PIDS"; exec sleep 50`);
    void host.runAction("openSession", options);
    await expect.poll(readPids).toHaveLength(2);
    await expectProcessesExited(readPids());
  });

  it("if the watchdog was killed, more than once", async () => {
    const host = startRemoteControlledHost();
    const pids = await openSessionWithTool(host);
    for (const signal of ["SIGKILL", "SIGUSR1", "SIGKILL"]) {
      const [watchdogPid] = host.getWatchdogPids();
      process.kill(watchdogPid, signal);
      await expect.poll(() => host.getWatchdogPids().filter((pid) => pid !== watchdogPid)).toHaveLength(1);
    }
    expect(filterRunningPids(pids)).toHaveLength(2);
    expect(await host.runAction("getWarnings")).toEqual([]);
    host.killProcess();
    await expectProcessesExited(pids);
  });

  it("if the watchdog was stopped", async () => {
    const host = startRemoteControlledHost();
    const pids = await openSessionWithTool(host);
    const [watchdogPid] = host.getWatchdogPids();
    process.kill(watchdogPid, "SIGSTOP");
    // State `S` with an empty `ShdPnd` mask means that SIGSTOP was delivered and the watchdog has resumed.
    const sleepingStatus = /State:\s*S.*ShdPnd:\s*0+\n/s;
    await expect.poll(() => readFileSync(`/proc/${watchdogPid}/status`, "utf8")).toMatch(sleepingStatus);
    host.killProcess();
    await expectProcessesExited(pids);
  });

  it.runIf(isRoot)("if the watchdog temporarily could not be respawned, which emits a warning", async () => {
    const host = startRemoteControlledHost();
    await host.switchToUnusedUid();
    const pids = await openSessionWithTool(host);
    host.setSoftLimit("nproc", 1);
    process.kill(host.getWatchdogPids()[0], "SIGKILL");
    await expect
      .poll(() => host.runAction("getWarnings"))
      .toEqual([expect.stringContaining("watchdog is not running")]);
    host.setSoftLimit("nproc", 100);
    await expect.poll(host.getWatchdogPids).toHaveLength(1);
    host.killProcess();
    await expectProcessesExited(pids);
  });

  it("if the session count exceeds one watchdog's capacity", async () => {
    const [host, cli] = [startRemoteControlledHost(), createShellCli({ BEFORE: START_TOOL_COMMAND })];
    await host.runAction("openSessions", { count: 140, options: cli.options });
    expect(filterRunningPids(cli.readPids())).toHaveLength(140);
    host.killProcess();
    await expectProcessesExited(cli.readPids());
  });
});

describeOnLinux("many sessions", () => {
  it("are distributed over watchdogs, and release every thread and descriptor", async () => {
    const [host, { options }] = [startRemoteControlledHost(), createShellCli()];
    const getResourceCounts = () => [
      host.getThreadCount(),
      readdirSync(`/proc/${host.pid}/fd`).length,
      host.getWatchdogPids().length,
    ];
    await host.runAction("openSession", options);
    const singleSessionCounts = getResourceCounts();
    expect(await host.runAction("openSessions", { count: 300, options })).toEqual(Array(300).fill(OPEN_RESULT));
    expect(host.getWatchdogPids()).toHaveLength(3);
    await host.runAction("closeSessions");
    await host.runAction("openSession", options);
    await expect.poll(getResourceCounts).toEqual(singleSessionCounts);
  });
});

describeOnLinux("a stopped CLI", () => {
  it("is resumed by close(), so that it can save its conversation", async () => {
    const cli = createShellCli({ BEFORE: START_TOOL_COMMAND, AFTER: "kill -STOP $$", AT_EOF: ": >saved" });
    const session = await openSession(cli.options);
    await expect.poll(() => isStopped(session.pid)).toBe(true);
    await session.close();
    expect(existsSync(join(cli.options.cwd, "saved"))).toBe(true);
    expect(filterRunningPids([session.pid, ...cli.readPids()])).toEqual([]);
  });

  it("is terminated by close() if it stops repeatedly and ignores SIGTERM", async () => {
    const cli = createShellCli({ BEFORE: START_TOOL_COMMAND, AFTER: "trap '' TERM; while :; do kill -STOP $$; done" });
    const session = await openSession(cli.options);
    await expect.poll(() => isStopped(session.pid)).toBe(true);
    await session.close();
    expect(filterRunningPids([session.pid, ...cli.readPids()])).toEqual([]);
  });

  it("is terminated without being resumed when its session fails", async () => {
    const BEFORE = `${START_TOOL_COMMAND}; echo $$ >>"$PIDS"; kill -STOP $$; : >ran`;
    const cli = createShellCli({ BEFORE, CORTEX_CODE_INITIALIZE_TIMEOUT_MS: "1000" });
    await expect(openSession(cli.options)).rejects.toMatchObject({ code: "INITIALIZE_TIMEOUT" });
    expect(cli.readPids()).toHaveLength(2);
    expect(filterRunningPids(cli.readPids())).toEqual([]);
    expect(existsSync(join(cli.options.cwd, "ran"))).toBe(false);
  });
});

describeOnLinux("the CLI runs in its own process session, so", () => {
  it("a child that reads the host's terminal fails without stopping any process", async () => {
    const { options } = createShellCli({ BEFORE: "cat /dev/tty", CORTEX_CODE_INITIALIZE_TIMEOUT_MS: "10000" });
    const PROGRAM = `fs.openSync("/dev/tty");
      require(${JSON.stringify(PACKAGE_ROOT)}).createCortexCodeSession(${JSON.stringify(options)})
        .then((session) => session.close().then(() => "opened"), (error) => error.code).then(console.log)`;
    // `script` allocates a pseudoterminal for the host.
    const env = { ...process.env, SHELL: "/bin/sh", NODE: process.execPath, PROGRAM };
    const { stdout } = await promisify(execFile)("script", ["-qec", '"$NODE" -e "$PROGRAM"', "/dev/null"], { env });
    expect(stdout.trim()).toBe("opened");
  });

  it("a tool in another process group is terminated when the CLI crashes", async () => {
    const cli = createShellCli({ BEFORE: `bash -c 'set -m; sleep 50 >/dev/null 2>&1 & echo $! >>"$PIDS"'` });
    const session = await openSession(cli.options);
    expect(filterRunningPids(cli.readPids())).toHaveLength(1);
    process.kill(session.pid, "SIGKILL");
    await expect(collectItems(session.stream())).rejects.toMatchObject({ code: "CLI_EXITED", signal: "SIGKILL" });
    expect(filterRunningPids(cli.readPids())).toEqual([]);
  });
});
