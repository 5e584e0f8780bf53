// A temporary directory tree and a host process that one uid owns, for tests of the sandbox.

import { execFileSync, fork, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { getFixturePath } from "../processes.js";
import { PACKAGE_ROOT } from "../remote-controlled-host.js";

export const SECRET = "s3cr3t-value";

/** Unlike `/tmp`, this directory is not private in the sandbox. */
const PARENT_DIRECTORY = "/var/tmp";
const PACKAGE_ENTRIES = ["package.json", "dist", "native"];

/** The ordinary user has no account. Only root can start a process with another uid. */
export const USERS =
  process.getuid() === 0
    ? [
        { name: "root", uid: 0 },
        { name: "an ordinary user", uid: randomInt(1_000_000, 2_000_000) },
      ]
    : [{ name: "an ordinary user", uid: process.getuid() }];

const installation = {};

function createPublicDirectory(parentDirectory) {
  const directory = fs.realpathSync(fs.mkdtempSync(join(parentDirectory, "cortex-sandbox-test-")));
  fs.chmodSync(directory, 0o755);
  return directory;
}

const removeDirectory = (directory) => fs.rmSync(directory, { recursive: true, force: true });
const getCredentials = (uid) => (uid === process.getuid() ? {} : { uid, gid: uid });

/** Copies the package and the fixtures for the duration of a test file, since other uids may not reach the clone. */
export function registerInstallation() {
  beforeAll(() => {
    const directory = createPublicDirectory(PARENT_DIRECTORY);
    const copyEntry = (source, name) => {
      fs.cpSync(source, join(directory, name), { recursive: true, dereference: true });
      return join(directory, name);
    };
    for (const name of PACKAGE_ENTRIES) copyEntry(join(PACKAGE_ROOT, name), name);
    const canRunNode = USERS.every(({ uid }) => !spawnSync(process.execPath, ["-v"], getCredentials(uid)).error);
    Object.assign(installation, {
      directory,
      cliPath: copyEntry(getFixturePath("cli/executing-cli.cjs"), "cli/cortex.cjs"),
      hostPath: copyEntry(getFixturePath("hosts/sandbox-host.cjs"), "host.cjs"),
      nodePath: canRunNode ? process.execPath : copyEntry(process.execPath, "bin/node"),
    });
    execFileSync("chmod", ["-R", "a+rX", directory]);
  });
  afterAll(() => removeDirectory(installation.directory));
}

function startHost(uid, env, packageDirectory) {
  const options = { execPath: installation.nodePath, execArgv: ["--no-warnings"], cwd: "/", env };
  const host = fork(installation.hostPath, [packageDirectory], { ...options, ...getCredentials(uid) });
  const pendingActions = new Map();
  host.on("message", ({ id, result, error }) => {
    const { resolve, reject } = pendingActions.get(id);
    if (error) reject(Object.assign(new Error(error.message), error));
    else resolve(result);
  });
  const runAction = (action, argument) =>
    new Promise((resolve, reject) => {
      const id = pendingActions.size;
      pendingActions.set(id, { resolve, reject });
      host.send({ id, action, argument });
    });
  onTestFinished(async () => {
    if (host.killed) return;
    await runAction("closeSessions");
    host.disconnect();
  });
  return { pid: host.pid, runAction, killProcess: () => host.kill("SIGKILL") };
}

/**
 * Creates `project`, `home` and `outside` in a new directory, with `files` relative to it, and starts a host as `uid`.
 * `getHostEnv(root)` returns additional variables for the host. With `packagePath`, the host loads a copy of the SDK at
 * that relative path.
 */
export function createMachine(
  uid,
  files = {},
  { parentDirectory = PARENT_DIRECTORY, getHostEnv = () => ({}), packagePath } = {},
) {
  const [root, scriptDirectory] = [parentDirectory, PARENT_DIRECTORY].map(createPublicDirectory);
  onTestFinished(() => [root, scriptDirectory].forEach(removeDirectory));
  const getPath = (relativePath) => join(root, relativePath);
  /** A name that ends in `/` is a directory. */
  const writeFiles = (contents) => {
    for (const [name, text] of Object.entries(contents)) {
      fs.mkdirSync(name.endsWith("/") ? getPath(name) : dirname(getPath(name)), { recursive: true });
      if (!name.endsWith("/")) fs.writeFileSync(getPath(name), text.replaceAll("{root}", root));
    }
    if (uid !== process.getuid()) execFileSync("chown", ["-hR", `${uid}:${uid}`, root]);
  };
  const packageDirectory = packagePath ? getPath(packagePath) : installation.directory;
  for (const name of packagePath ? PACKAGE_ENTRIES : []) {
    fs.cpSync(join(installation.directory, name), join(packageDirectory, name), { recursive: true });
  }
  writeFiles({ "project/": "", "home/": "", "outside/": "", ...files });

  const env = {
    PATH: `${dirname(installation.nodePath)}:/usr/local/bin:/usr/bin:/bin`,
    HOME: getPath("home"),
    ROOT: root,
    LC_ALL: "C.UTF-8",
    GIT_AUTHOR_NAME: "Test",
    GIT_AUTHOR_EMAIL: "test@example.com",
    GIT_COMMITTER_NAME: "Test",
    GIT_COMMITTER_EMAIL: "test@example.com",
  };
  const host = startHost(uid, { ...env, ...getHostEnv(root) }, packageDirectory);
  const buildOptions = (options) => ({
    cliPath: installation.cliPath,
    cwd: getPath("project"),
    allowedTools: ["Bash"],
    sandbox: true,
    ...options,
  });

  async function openSession(options = {}) {
    const pid = await host.runAction("openSession", buildOptions(options));
    const runCommand = (command) => host.runAction("runCommand", { pid, command });
    /** No rule can match the paths in `script`, because the call names only a script file. */
    const runScript = (script) => {
      const path = join(scriptDirectory, `${fs.readdirSync(scriptDirectory).length}.sh`);
      fs.writeFileSync(path, script, { mode: 0o644 });
      return runCommand(`sh -e ${path}`);
    };
    /** Resolves to `{ path: access }`. The access is `write`, `read`, `masked` or `missing`. */
    async function probeAccess(paths) {
      const { output } = await runScript(`for path in ${paths.map((path) => `"${path}"`).join(" ")}; do
        if [ -d "$path" ]; then
          if touch "$path/.probe" && rm "$path/.probe"; then echo write; elif ls "$path" >/dev/null; then echo read; else echo masked; fi
        elif [ -e "$path" ]; then
          if ! cat "$path" >/dev/null; then echo masked; elif (: >>"$path"); then echo write; else echo read; fi
        elif cat "$path" 2>&1 | grep -q denied; then echo masked; else echo missing; fi
      done 2>/dev/null`);
      const accesses = output.trim().split("\n");
      return Object.fromEntries(paths.map((path, index) => [path, accesses[index]]));
    }
    const closeSession = () => host.runAction("closeSession", pid);
    return {
      pid,
      runCommand,
      runScript,
      probeAccess,
      closeSession,
      drainStream: () => host.runAction("drainStream", pid),
    };
  }

  return {
    root,
    packageDirectory,
    host,
    getPath,
    writeFiles,
    buildOptions,
    openSession,
    readFile: (relativePath) => fs.readFileSync(getPath(relativePath), "utf8"),
    hasFile: (relativePath) => fs.existsSync(getPath(relativePath)),
    listFiles: (relativePath) => fs.readdirSync(getPath(relativePath), { recursive: true }).sort(),
    /** Runs `script` in `project` as `uid`, outside the sandbox, and returns its stdout. */
    runOnHost: (script) =>
      execFileSync("sh", ["-ec", script], {
        cwd: getPath("project"),
        env,
        encoding: "utf8",
        stdio: "pipe",
        ...getCredentials(uid),
      }),
  };
}

/** Expects that the next call is denied, and that the session ends with an error that names `path`. */
export async function expectViolation(machine, session, path) {
  await session.runScript("touch ran").catch(() => {});
  const expectedError = { code: "SANDBOX_UNAVAILABLE", message: expect.stringContaining(`${machine.getPath(path)}"`) };
  await expect(session.runScript("touch ran")).rejects.toMatchObject(expectedError);
  await session.closeSession();
  expect(machine.hasFile("project/ran")).toBe(false);
}
