// Dedicated Redis and PostgreSQL servers on loopback, for the integration tests and the inbox benchmark.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const execFileAsync = promisify(execFile);

export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Manages a server process in the temporary `directory`. It can be restarted on the same port after a crash. */
function createServerProcess(directory, { program, getArgs, readyMessage, crashSignal, user }) {
  let child;
  let closed;
  const removeServer = () => {
    child?.kill(crashSignal);
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once("exit", removeServer);
  const server = {
    startProcess() {
      child = spawn(program, getArgs(), { cwd: directory, stdio: ["ignore", "pipe", "pipe"], ...user });
      closed = new Promise((resolve) => child.once("close", resolve));
      return new Promise((resolve, reject) => {
        let log = "";
        const onOutput = (data) => {
          log = (log + data).slice(-4000);
          if (log.includes(readyMessage)) resolve();
        };
        child.stdout.on("data", onOutput);
        child.stderr.on("data", onOutput);
        child.once("error", (cause) => reject(new Error(`${program} is not on PATH. Install it first.`, { cause })));
        child.once("exit", () => reject(new Error(`${program} did not start:\n${log}`)));
      });
    },
    async crashProcess() {
      child.kill(crashSignal);
      await closed;
    },
    async stopServer() {
      await server.crashProcess();
      process.off("exit", removeServer);
      removeServer();
    },
  };
  return server;
}

/** Unless `durable` is set, a restart retains only the data from the last `saveSnapshot`. */
export async function startRedis({ durable = false, extraArgs = [] } = {}) {
  const port = await findFreePort();
  const persistenceArgs = durable ? ["--appendonly", "yes", "--appendfsync", "always"] : [];
  const server = createServerProcess(mkdtempSync(join(tmpdir(), "cortex-redis-")), {
    program: "redis-server",
    getArgs: () => ["--bind", "127.0.0.1", "--port", `${port}`, "--save", "", ...persistenceArgs, ...extraArgs],
    readyMessage: "Ready to accept connections",
    crashSignal: "SIGKILL",
  });
  await server.startProcess();
  return {
    ...server,
    port,
    url: `redis://127.0.0.1:${port}`,
    /** The next `startProcess` restores the data as it is at this call. */
    saveSnapshot: () => execFileAsync("redis-cli", ["-h", "127.0.0.1", "-p", `${port}`, "SAVE"]),
  };
}

/** Debian installs the server programs outside PATH, in `/usr/lib/postgresql/VERSION/bin`. */
function findPostgresProgram(name) {
  const root = "/usr/lib/postgresql";
  const versions = existsSync(root) ? readdirSync(root).sort((a, b) => b - a) : [];
  const directory = versions
    .map((version) => join(root, version, "bin"))
    .find((bin) => existsSync(join(bin, "initdb")));
  return directory ? join(directory, name) : name;
}

/** Returns the uid and gid of `nobody` if this process is root, because PostgreSQL does not run as root. */
function getUnprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined;
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" })));
  return { uid, gid };
}

export async function startPostgres() {
  const port = await findFreePort();
  const directory = mkdtempSync(join(tmpdir(), "cortex-postgres-"));
  const user = getUnprivilegedUser();
  if (user) chownSync(directory, user.uid, user.gid);
  const runProgram = (name, ...args) => execFileAsync(findPostgresProgram(name), args, { cwd: directory, ...user });
  let dataDirectory = "data";
  const server = createServerProcess(directory, {
    program: findPostgresProgram("postgres"),
    getArgs: () => ["-D", dataDirectory, "-h", "127.0.0.1", "-p", `${port}`, "-k", ""],
    readyMessage: "ready to accept connections",
    // SIGQUIT writes no checkpoint, so the next start performs crash recovery.
    crashSignal: "SIGQUIT",
    user,
  });
  await runProgram(
    "initdb",
    "-D",
    dataDirectory,
    "-U",
    "postgres",
    "-A",
    "trust",
    "-E",
    "UTF8",
    "--no-locale",
    "--no-sync",
  );
  await server.startProcess();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  return {
    ...server,
    port,
    url,
    /** The next `startProcess` restores the data as it is at this call. */
    async saveSnapshot() {
      const backupDirectory = `${dataDirectory}-copy`;
      await runProgram("pg_basebackup", "-d", url, "-D", backupDirectory, "--checkpoint=fast", "--no-sync");
      dataDirectory = backupDirectory;
    },
  };
}
