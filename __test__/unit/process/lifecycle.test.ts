// Locating and spawning the CLI, its failure modes, and process cleanup when the host exits.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createCortexCodeSession } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { collectItems } from "../../support/async.js";
import { createTempDirectory } from "../../support/files.js";
import { createFaultyCliOptions, getFixturePath, isRunning, runNode } from "../../support/processes.js";
import { createScriptedCli, openSession, readUntilResult, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall } from "../../support/tool-calls.js";

const createErrorMatcher = (code, text, extraFields) => ({
  name: "CortexCodeError",
  code,
  message: expect.stringContaining(text),
  ...extraFields,
});
const ENV_WITHOUT_CLI = { PATH: "/nonexistent", HOME: "/nonexistent", CORTEX_CODE_CLI_PATH: undefined };

describe("the CLI is found", () => {
  it.each([
    [
      "through CORTEX_CODE_CLI_PATH",
      "anywhere",
      (directory) => ({ CORTEX_CODE_CLI_PATH: join(directory, "anywhere/cortex") }),
    ],
    ["on PATH", "bin", (directory) => ({ PATH: join(directory, "bin") })],
    ["in ~/.local/bin", ".local/bin", (HOME) => ({ HOME })],
  ])("%s", async (_, subdirectory, createEnv) => {
    const [cli, directory] = [createScriptedCli(), createTempDirectory()];
    mkdirSync(join(directory, subdirectory), { recursive: true });
    symlinkSync(cli.path, join(directory, subdirectory, "cortex"));
    await openSession({ env: { ...ENV_WITHOUT_CLI, ...createEnv(directory) } });
    expect(cli.launches()).toHaveLength(1);
  });

  it("never through a relative PATH entry in cwd", async () => {
    const cwd = createTempDirectory();
    symlinkSync(createScriptedCli().path, join(cwd, "cortex"));
    await expect(openSession({ cwd, env: { ...ENV_WITHOUT_CLI, PATH: "." } })).rejects.toMatchObject({
      code: "CLI_NOT_FOUND",
    });
  });
});

describe("inheritEnv", () => {
  it.each([
    [undefined, ["GIVEN", "REGION"]],
    [true, ["DATABASE_URL", "GIVEN", "REGION"]],
    [false, ["GIVEN"]],
    [
      ["REGION", "UNSET"],
      ["GIVEN", "REGION"],
    ],
  ])("%j passes the variables %j to the CLI, and always PATH", async (inheritEnv, expected) => {
    vi.stubEnv("DATABASE_URL", "secret").stubEnv("REGION", "eu");
    onTestFinished(() => void vi.unstubAllEnvs());
    const [{ env }] = (await startScriptedSession([], { inheritEnv, env: { GIVEN: "yes" } })).cli.launches();
    expect(["DATABASE_URL", "GIVEN", "REGION"].filter((name) => name in env)).toEqual(expected);
    expect(env.PATH).toBe(process.env.PATH);
  });

  it.each([["false"], [["SNOWFLAKE_*"]]])("rejects %j", async (inheritEnv) => {
    await expect(startScriptedSession([], { inheritEnv })).rejects.toMatchObject({
      message: expect.stringContaining("inheritEnv"),
    });
  });
});

describe("session creation fails with a specific code and message for", () => {
  it("a missing CLI", async () => {
    await expect(openSession({ env: ENV_WITHOUT_CLI })).rejects.toMatchObject(
      createErrorMatcher("CLI_NOT_FOUND", "Install it"),
    );
    const missingPathOptions = { cliPath: "/no/cortex", env: { CORTEX_CODE_CLI_PATH: createScriptedCli().path } };
    await expect(openSession(missingPathOptions)).rejects.toMatchObject(
      createErrorMatcher("CLI_NOT_FOUND", "/no/cortex"),
    );
  });

  it("a CLI that cannot be executed", async () => {
    const cliPath = join(createTempDirectory(), "cortex");
    writeFileSync(cliPath, "#!/no/interpreter\n", { mode: 0o755 });
    await expect(openSession({ cliPath })).rejects.toMatchObject(createErrorMatcher("SPAWN_FAILED", "interpreter"));
  });

  it("a missing cwd", async () => {
    await expect(openSession({ cliPath: createScriptedCli().path, cwd: "/no/directory" })).rejects.toMatchObject(
      createErrorMatcher("CWD_NOT_FOUND", "/no/directory"),
    );
  });

  it("a CLI that exits immediately", async () => {
    const error = await openSession(createFaultyCliOptions("exitImmediately")).catch((error) => error);
    expect(error).toMatchObject(createErrorMatcher("CLI_EXITED_EARLY", "No connection is configured", { exitCode: 2 }));
    expect(error.stderr).toContain("\u001b");
    expect(error.message).not.toContain("\u001b");
  });

  it("a handshake that times out", async () => {
    const sessionPromise = openSession(
      createFaultyCliOptions("ignoreHandshake", { CORTEX_CODE_INITIALIZE_TIMEOUT_MS: "300" }),
    );
    await expect(sessionPromise).rejects.toMatchObject(
      createErrorMatcher("INITIALIZE_TIMEOUT", "CORTEX_CODE_INITIALIZE_TIMEOUT_MS"),
    );
  });

  it("a handshake that the CLI rejects", async () => {
    await expect(startScriptedSession([], {}, { refuses: ["initialize"] })).rejects.toMatchObject(
      createErrorMatcher("CONTROL_FAILED", "initialize"),
    );
  });
});

describe("a CLI that", () => {
  it("crashes has its events delivered first, and every later call rejects with CLI_EXITED", async () => {
    const { session } = await startScriptedSession([["one", "two", { stderr: "the cause" }, { exit: 7 }]]);
    await session.send("go");
    await expect.poll(() => isRunning(session.pid)).toBe(false);
    const exitError = createErrorMatcher("CLI_EXITED", "the cause", { exitCode: 7, stderr: "the cause" });
    const texts = [];
    const readStream = async () => {
      for await (const event of session.stream()) if (event.type === "assistant") texts.push(event.content[0].text);
    };
    await expect(readStream()).rejects.toMatchObject(exitError);
    expect(texts).toEqual(["one", "two"]);
    await expect(session.send("again")).rejects.toMatchObject(exitError);
    await expect(session.interrupt()).rejects.toMatchObject(exitError);
  });

  it("exits with code 0 during a turn causes CLI_EXITED", async () => {
    const { runTurn } = await startScriptedSession([[{ exit: 0 }]]);
    await expect(runTurn()).rejects.toMatchObject({ code: "CLI_EXITED", exitCode: 0 });
  });

  it("exits while its child process holds stdout open still ends the stream", async () => {
    const session = await openSession(createFaultyCliOptions("exitWithInheritedStdout"));
    await session.send("go");
    const { pid } = (await session.stream().next()).value;
    onTestFinished(() => process.kill(pid));
    await expect(collectItems(session.stream())).rejects.toMatchObject({ code: "CLI_EXITED", exitCode: 4 });
  });

  it("has started a daemon leaves it running after close()", async () => {
    const session = await openSession(createFaultyCliOptions("startDaemon"));
    await session.send("go");
    const [daemonPid] = (await readUntilResult(session)).at(-1).report;
    onTestFinished(() => process.kill(daemonPid));
    await session.close();
    expect(isRunning(daemonPid)).toBe(true);
  });
});

// Each test waits for a shutdown grace period, so they run concurrently.
describe.concurrent("a CLI is terminated if it", () => {
  it.for([
    ["closes stdin", "closeStdin"],
    ["closes stdout", "closeStdout"],
  ])("%s", async ([, fault], { expect }) => {
    const session = await createCortexCodeSession(createFaultyCliOptions(fault));
    await expect(session.send("go").then(() => readUntilResult(session))).rejects.toMatchObject({
      code: "CLI_DISCONNECTED",
    });
    await session.close();
    expect(isRunning(session.pid)).toBe(false);
  });

  it("ignores EOF and SIGTERM", async ({ expect }) => {
    const session = await createCortexCodeSession(createFaultyCliOptions("ignoreEofAndSigterm"));
    await session.close();
    expect(isRunning(session.pid)).toBe(false);
  });
});

describe.concurrent("neither the CLI nor a descendant keeps running", () => {
  it.for([
    ["after close(), and the host exits without process.exit()", "closeSession", undefined, [0, null]],
    ["after process.exit()", "exitProcess", undefined, [0, null]],
    ["after process.exit() during close()", "exitWhileClosing", undefined, [0, null]],
    ["after an uncaught exception", "throwUncaughtError", undefined, [1, null]],
    ["after SIGINT", "waitForSignal", "SIGINT", [null, "SIGINT"]],
    ["after SIGTERM", "waitForSignal", "SIGTERM", [null, "SIGTERM"]],
    ["after SIGKILL", "waitForSignal", "SIGKILL", [null, "SIGKILL"]],
    ["after worker.terminate()", "terminateWorker", undefined, [0, null]],
  ])("%s", async ([, scenario, signal, expectedExit], { expect }) => {
    const host = spawn(process.execPath, [getFixturePath("hosts/scenario-host.cjs"), scenario], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    const exited = once(host, "exit");
    const pids = JSON.parse((await once(createInterface({ input: host.stdout }), "line"))[0]);
    expect(pids).toHaveLength(5);
    if (signal) {
      expect(pids.filter(isRunning)).toEqual(pids);
      host.kill(signal);
    }
    await expect.poll(() => pids.filter(isRunning), { interval: 200 }).toEqual([]);
    host.stdin.destroy();
    expect(await exited).toEqual(expectedExit);
  });
});

describe("the host", () => {
  const runScenario = async (scenario) =>
    JSON.parse(await runNode(getFixturePath("hosts/scenario-host.cjs"), scenario));

  it("keeps running when callbacks of every kind throw, reject or hang", async () => {
    expect(await runScenario("failCallbacks")).toEqual([false, false, false, false]);
  });

  it("keeps running when workers are terminated while streaming", async () => {
    expect(await runScenario("terminateBusyWorkers")).toBe("survived");
  });

  it("interrupts the turn if it exits during one", async () => {
    const cli = createScriptedCli([[createBashCall("a"), createReadCall("a")]]);
    await runNode(getFixturePath("hosts/scenario-host.cjs"), "exitDuringTurn", cli.path);
    await expect.poll(() => isRunning(cli.launches()[0].pid)).toBe(false);
    expect(cli.launches()[0].frames.at(-1).request).toEqual({ subtype: "interrupt" });
    expect(cli.calls()).toMatchObject([{ ran: false }]);
  });

  it("can still use child_process, and has no added signal handlers", async () => {
    expect(await runScenario("useChildProcess")).toEqual({ outputs: Array(4).fill("hi\n"), signalHandlers: [] });
  });
});
