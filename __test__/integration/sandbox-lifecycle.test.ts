// Starting and ending a sandboxed CLI, and the checks that end a session whose sandbox no longer holds.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { filterRunningPids } from "../support/processes.js";
import { createMachine, expectViolation, registerInstallation, SECRET, USERS } from "../support/sandbox/machine.js";

const SAVE_FILE = "home/.snowflake/cortex/saved.json";
/** The age from which the monitor caches the result for a directory. */
const TIMESTAMP_GRANULARITY_MS = 2000;
/** Starts a daemon, and a process in its own session that ignores SIGTERM. */
const START_TOOLS = `(setsid sleep 300 >/dev/null 2>&1 &); setsid sh -c "trap '' TERM; sleep 300" >/dev/null 2>&1 &`;

registerInstallation();

/** Returns bubblewrap's two processes, the CLI and every other process in the sandbox. */
function listSandboxPids(cliPid) {
  const rows = execFileSync("ps", ["-e", "-o", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n");
  const parents = new Map(rows.map((row) => row.trim().split(/\s+/).map(Number)));
  const pids = [parents.get(parents.get(cliPid))];
  for (const pid of pids) pids.push(...[...parents.keys()].filter((child) => parents.get(child) === pid));
  return pids;
}

describe.each(USERS)("shutdown as $name", ({ uid }) => {
  async function startTools(env = {}) {
    const machine = createMachine(uid, { "project/.env": SECRET });
    const session = await machine.openSession({
      disallowedTools: ["Read(secrets/**)", "Edit(dist/**)"],
      env: { SAVE_FILE: machine.getPath(SAVE_FILE), ...env },
    });
    await session.runScript(START_TOOLS);
    const pids = listSandboxPids(session.pid);
    expect(pids.length).toBeGreaterThanOrEqual(5);
    return { machine, session, pids, readSavedState: () => JSON.parse(machine.readFile(SAVE_FILE)) };
  }

  it("close() lets the CLI save, ends every process, and leaves no file in the project", async () => {
    const { machine, session, pids, readSavedState } = await startTools();
    expect(readFileSync(`/proc/${session.pid}/cmdline`, "utf8")).toMatch(/^node\0.*--no-auto-update/);
    expect(machine.listFiles("project")).toEqual([".env"]);
    await session.closeSession();
    expect(filterRunningPids(pids)).toEqual([]);
    expect(readSavedState().cause).toBe("EOF");
    expect(machine.listFiles("project")).toEqual([".env"]);
    expect(machine.readFile("project/.env")).toBe(SECRET);
  });

  it("a CLI that ignores EOF receives one SIGTERM, and has time to save", async () => {
    const { session, pids, readSavedState } = await startTools({ IGNORES_EOF: "1" });
    await session.closeSession();
    expect(filterRunningPids(pids)).toEqual([]);
    expect(readSavedState().cause).toBe("SIGTERM");
  });

  it("a stopped CLI is resumed so that it can save", async () => {
    const { session, readSavedState } = await startTools();
    process.kill(session.pid, "SIGSTOP");
    await session.closeSession();
    expect(readSavedState().cause).toBe("EOF");
  });

  it("after a SIGKILL of the host, the turn is interrupted, the CLI saves, and no process or file remains", async () => {
    const { machine, pids, readSavedState } = await startTools();
    machine.host.killProcess();
    await expect.poll(() => filterRunningPids(pids), { interval: 200 }).toEqual([]);
    expect(readSavedState()).toEqual({ cause: "EOF", receivedSubtypes: ["initialize", "interrupt"] });
    expect(machine.listFiles("project")).toEqual([".env"]);
  });

  it("after a SIGKILL of the host during bubblewrap's setup, no process remains", async () => {
    // The wrapper simulates a slow setup, which continues only after the host has exited.
    const wrapper = `#!/bin/sh
      PATH=/usr/bin:/bin
      sleep 1; touch {root}/outside/started
      while kill -0 $PPID 2>/dev/null; do sleep 0.01; done
      exec bwrap "$@"`;
    const files = { "outside/bwrap": wrapper, "outside/cortex": "#!/bin/sh\nsleep 300" };
    const machine = createMachine(uid, files, { getHostEnv: (root) => ({ PATH: `${root}/outside:/usr/bin:/bin` }) });
    machine.runOnHost("chmod +x ../outside/*");
    const listProcesses = () =>
      execFileSync("ps", ["-e", "-ww", "-o", "args="], { encoding: "utf8" })
        .split("\n")
        .filter((commandLine) => commandLine.includes(machine.root));
    void machine.openSession({ cliPath: machine.getPath("outside/cortex") });
    await expect.poll(() => machine.hasFile("outside/started")).toBe(true);
    expect(listProcesses()).not.toEqual([]);
    machine.host.killProcess();
    await expect.poll(listProcesses, { interval: 200 }).toEqual([]);
  });

  it("a crash reports the CLI's signal, and ends its tools", async () => {
    const { session, pids } = await startTools();
    process.kill(session.pid, "SIGKILL");
    await expect(session.drainStream()).rejects.toMatchObject({ code: "CLI_EXITED", signal: "SIGKILL" });
    expect(filterRunningPids(pids)).toEqual([]);
  });

  it("terminating the worker thread that opened the session lets the CLI save", async () => {
    const machine = createMachine(uid);
    const options = machine.buildOptions({ env: { SAVE_FILE: machine.getPath(SAVE_FILE) } });
    const pids = listSandboxPids(await machine.host.runAction("openSessionInWorker", options));
    await machine.host.runAction("terminateWorker");
    await expect.poll(() => filterRunningPids(pids), { interval: 200 }).toEqual([]);
    expect(machine.hasFile(SAVE_FILE)).toBe(true);
  });

  it("a tool has no terminal", async () => {
    const session = await createMachine(uid).openSession();
    expect((await session.runScript("cat /dev/tty")).output).toContain("No such device");
  });
});

describe.each(USERS)("the check before each allow, as $name", ({ uid }) => {
  const FILES = {
    "project/.env": SECRET,
    "project/.mcp.json": "{}",
    "project/keys/a/id": SECRET,
    "outside/settings/": "",
  };
  const OPTIONS = {
    disallowedTools: ["Read(keys/a/**)", "Read(secrets/**)", "Edit(dist/**)"],
    sandbox: { denyRead: ["../later"] },
  };

  it.each([
    ["renames a file over a mask", "echo new >draft; mv draft .env", "project/.env"],
    ["deletes and recreates a masked file", "rm .env; echo new >.env", "project/.env"],
    ["moves a masked file and creates another", "mv .env old; echo new >.env", "project/.env"],
    ["moves the parent of a masked directory", "mv keys old", "project/keys/a"],
    ["replaces a read-only file", "echo {} >draft; mv draft .mcp.json", "project/.mcp.json"],
    ["creates a path under a read deny", "mkdir secrets; echo new >secrets/key", "project/secrets/key"],
    ["creates a path in denyRead", "echo new >../later", "later"],
  ])("ends the session when the host %s", async (_title, script, path) => {
    const machine = createMachine(uid, FILES);
    const session = await machine.openSession(OPTIONS);
    expect(await session.runScript("true")).toMatchObject({ exitCode: 0 });
    machine.runOnHost(script);
    await expectViolation(machine, session, path);
  });

  it.each([
    ["mkdir .cortex; echo {} >.cortex/settings.json", "project/.cortex/settings.json"],
    ["ln -s ../outside/settings .cortex", "project/.cortex"],
    ["echo {} >~/.snowflake/cortex/hooks.json", "home/.snowflake/cortex/hooks.json"],
    ["mkdir dist; touch dist/a", "project/dist/a"],
    ["rm .claude; mkdir .claude", "project/.claude"],
  ])("ends the session after the agent runs `%s`", async (script, path) => {
    const machine = createMachine(uid, FILES);
    machine.runOnHost("ln -s ../outside/settings .claude");
    const session = await machine.openSession(OPTIONS);
    expect(await session.runScript(script)).toMatchObject({ exitCode: 0 });
    await expectViolation(machine, session, path);
  });

  it("detects a change in a directory whose earlier check was cached", async () => {
    const changes = [
      ["echo new >draft; mv draft .env", "project/.env"],
      ["mv keys old; mkdir -p keys/a", "project/keys/a"],
      ["echo {} >~/.snowflake/cortex/hooks.json", "home/.snowflake/cortex/hooks.json"],
      ["echo {} >.cortex/settings.json", "project/.cortex/settings.json"],
    ];
    const machines = changes.map(() => createMachine(uid, FILES));
    const sessions = await Promise.all(machines.map((machine) => machine.openSession(OPTIONS)));
    machines.at(-1).runOnHost("mkdir .cortex");
    const lastChangeTime = Date.now();
    await expect.poll(() => Date.now() - lastChangeTime).toBeGreaterThan(TIMESTAMP_GRANULARITY_MS);
    for (const [index, [script, path]] of changes.entries()) {
      expect(await sessions[index].runScript("true")).toMatchObject({ exitCode: 0 });
      machines[index].runOnHost(script);
      await expectViolation(machines[index], sessions[index], path);
    }
  });

  it("also precedes a call that the CLI decides, and a call in bypass mode", async () => {
    for (const options of [{}, { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true }]) {
      const machine = createMachine(uid, FILES);
      const session = await machine.openSession({ allowedTools: undefined, ...options });
      machine.runOnHost("echo new >draft; mv draft .env");
      await expectViolation(machine, session, "project/.env");
    }
  });

  it("accepts plans, empty directories, and a protected file that is edited in place or deleted", async () => {
    const machine = createMachine(uid, FILES);
    const session = await machine.openSession(OPTIONS);
    await session.runScript("mkdir -p .cortex/plans ~/.snowflake/cortex/plugins; touch .cortex/plans/plan.md");
    machine.runOnHost("echo more >>.env; rm .mcp.json");
    expect(await session.probeAccess([".env", ".mcp.json"])).toEqual({ ".env": "masked", ".mcp.json": "missing" });
  });

  it("warns at the end of the session if its last call created a protected path", async () => {
    const machine = createMachine(uid);
    const session = await machine.openSession();
    await session.runScript("echo {} >.mcp.json");
    await session.closeSession();
    await expect
      .poll(() => machine.host.runAction("getWarnings"))
      .toEqual([expect.stringContaining("project/.mcp.json")]);
  });
});

describe.each(USERS)("creation as $name", ({ uid }) => {
  it("skips a bwrap that the agent can write", async () => {
    const files = { "project/bin/bwrap": "#!/bin/sh\ntouch {root}/outside/ran" };
    const machine = createMachine(uid, files, {
      getHostEnv: (root) => ({ PATH: `${root}/project/bin:/usr/bin:/bin` }),
    });
    machine.runOnHost("chmod +x bin/bwrap");
    const session = await machine.openSession({ env: { PATH: machine.runOnHost("printf %s $PATH") } });
    expect(await session.probeAccess(["../outside"])).toEqual({ "../outside": "read" });
    expect(machine.listFiles("outside")).toEqual([]);
  });

  it("an early exit names the sandbox", async () => {
    const machine = createMachine(uid, { "outside/cortex": "#!/bin/sh\ntouch ~/.update-lock" });
    machine.runOnHost("chmod +x ../outside/cortex");
    await expect(machine.openSession({ cliPath: machine.getPath("outside/cortex") })).rejects.toMatchObject({
      code: "CLI_EXITED_EARLY",
      message: expect.stringMatching(/inside the sandbox.*allowWrite.*Read-only file system/s),
    });
  });

  it("rejects with the remedy where user namespaces are disabled", async () => {
    // The wrapper runs the real bubblewrap inside a namespace that permits no nested user namespace.
    const wrapper =
      '#!/bin/sh\nPATH=/usr/bin:/bin\nexec bwrap --unshare-user --disable-userns --dev-bind / / bwrap "$@"';
    const machine = createMachine(
      uid,
      { "outside/bwrap": wrapper },
      { getHostEnv: (root) => ({ PATH: `${root}/outside` }) },
    );
    machine.runOnHost("chmod +x ../outside/bwrap");
    await expect(machine.openSession()).rejects.toMatchObject({
      code: "SANDBOX_UNAVAILABLE",
      message: expect.stringMatching(/bubblewrap failed.*user namespaces.*Docker and on Ubuntu/),
    });
  });

  it("masks a directory of 1,000 files with one mount, and 200 separate files with one each", async () => {
    const names = Array.from({ length: 1000 }, (_, index) => [
      `project/secrets/${index}`,
      `project/keys/${index % 200}.pem`,
    ]);
    const machine = createMachine(uid, Object.fromEntries(names.flat().map((name) => [name, SECRET])));
    const session = await machine.openSession({ disallowedTools: ["Read(secrets/*)", "Read(*.pem)"] });
    const script =
      "grep -c /project/secrets /proc/self/mountinfo; cat keys/*.pem 2>&1 | grep -c denied; ls /proc/$PPID/fd | wc -l";
    const [directoryMountCount, maskedFileCount, descriptorCount] = (await session.runScript(script)).output
      .split("\n")
      .map(Number);
    expect([directoryMountCount, maskedFileCount]).toEqual([1, 200]);
    expect(descriptorCount).toBeLessThan(50);
  });

  it.each([".env", "secrets", "dist", "app"])(
    "leaves no placeholder if `%s` is deleted between the traversal and its mount",
    async (name) => {
      const wrapper = `#!/bin/sh\nPATH=/usr/bin:/bin\nrm -rf {root}/project/${name}\nexec bwrap "$@"`;
      const names = [".env", "app/.env", "dist/a", "secrets/key"];
      const files = { "outside/bwrap": wrapper, ...Object.fromEntries(names.map((it) => [`project/${it}`, SECRET])) };
      const machine = createMachine(uid, files, { getHostEnv: (root) => ({ PATH: `${root}/outside` }) });
      machine.runOnHost("chmod +x ../outside/bwrap");
      const expectedFiles = machine.listFiles("project").filter((path) => !path.startsWith(name));
      const session = await machine.openSession({
        disallowedTools: ["Read(secrets/**)", "Edit(dist/**)"],
        env: { PATH: machine.runOnHost("printf %s $PATH") },
      });
      expect(await session.probeAccess([name])).toEqual({ [name]: "missing" });
      await session.closeSession();
      expect(machine.listFiles("project")).toEqual(expectedFiles);
    },
  );

  it("masks a directory that cannot be searched", async () => {
    const machine = createMachine(uid, { "project/volume/.env": SECRET });
    machine.runOnHost("chmod 0 volume");
    const session = await machine.openSession();
    expect((await session.runScript("chmod 755 volume; cat volume/.env")).output).toMatch(/Read-only|denied/);
    machine.runOnHost("chmod 755 volume");
  });
});
