// Worst-case input, a blocked audit log or a stopped CLI causes no data loss and blocks no other session.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, createReadStream, openSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { collectItems, waitForever } from "../../support/async.js";
import { createAllowHandler } from "../../support/callbacks.js";
import { createTempPath, parseJsonLines } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import { createFaultyCliOptions, isRunning } from "../../support/processes.js";
import {
  captureWarnings,
  openSession,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

function createNamedPipe() {
  const path = createTempPath("audit");
  execFileSync("mkfifo", [path]);
  const readDescriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  onTestFinished(() => closeSync(readDescriptor));
  return path;
}

describe("the audit log", () => {
  it("starts a new line after another writer's partial record", async () => {
    const auditLog = createTempPath("audit");
    writeFileSync(auditLog, '{"v":1,"time":"20');
    await runScriptedTurn([createBashCall("make")], { auditLog, allowedTools: ["Bash"] });
    const [partialLine, nextLine] = readFileSync(auditLog, "utf8").split("\n");
    expect([partialLine, JSON.parse(nextLine).decision]).toEqual(['{"v":1,"time":"20', "allow"]);
  });

  it("is written even if another process has locked it", async () => {
    const auditLog = createTempPath("audit");
    const locker = spawn("flock", [auditLog, "sh", "-c", "echo locked; cat"]);
    onTestFinished(() => void locker.stdin.end());
    await once(locker.stdout, "data");
    expect((await runScriptedTurn([createBashCall("make")], { auditLog, allowedTools: ["Bash"] })).ran).toEqual([true]);
  });

  it("writes large records from two sessions to a pipe without interleaving", async () => {
    const auditLog = createNamedPipe();
    const writeDescriptor = openSync(auditLog, "w");
    const logged = text(createReadStream(auditLog));
    const steps = Array(3).fill(createSqlCall(`insert into t values ${"(1),".repeat(50_000)}(1)`));
    const completedTurns = await Promise.all(
      [1, 2].map(() => runScriptedTurn(steps, { auditLog, allowedTools: ["SQL"] })),
    );
    await Promise.all(completedTurns.map(({ session }) => session.close()));
    closeSync(writeDescriptor);
    expect(completedTurns.flatMap(({ ran }) => ran)).toEqual(Array(6).fill(true));
    expect(parseJsonLines(await logged).map(({ subject }) => subject.length)).toEqual(Array(12).fill(200_024));
  });

  it("that is blocked does not block another session or its own session's methods", async () => {
    captureWarnings();
    const stalled = await startManualSession({
      auditLog: createNamedPipe(),
      canUseTool: () => ({ behavior: "allow" }),
    });
    const onSettled = vi.fn();
    const requestFinished = stalled.cli.requestPermission("Bash", `make ${"a".repeat(200_000)}`).then(onSettled);
    const other = await startManualSession({ allowedTools: ["Bash"] });
    expect([await other.cli.requestPermission("Bash", "ls"), stalled.session.grants()]).toEqual(["allow", []]);
    expect(onSettled).not.toHaveBeenCalled();
    await requestFinished;
    expect(onSettled).toHaveBeenCalledWith("deny");
  });

  it("as a function is awaited before the allow, and its rejection or timeout denies the call", async () => {
    captureWarnings();
    const storedRecords = [];
    const auditSinksByCommand = {
      storeRecord: async (record) => {
        storedRecords.push([record.decision ?? record.outcome, cli.calls().length]);
        return new Map(); // A database client may also resolve to a non-JSON value.
      },
      throwError: () => Promise.reject(new Error("the database is down")),
      waitForever,
    };
    const auditLog = (record) => auditSinksByCommand[record.subject](record);
    const steps = Object.keys(auditSinksByCommand).map((name) => createBashCall(name));
    const { cli, runTurn, getRanFlags } = await startScriptedSession([steps], {
      auditLog,
      allowedTools: ["Bash"],
      approvalTimeoutMs: 2000,
    });
    await runTurn();
    expect(getRanFlags()).toEqual([true, false, false]);
    expect(storedRecords).toEqual([
      ["allow", 0],
      ["ran", expect.any(Number)],
    ]);
  });
});

it("a backtracking matcher terminates, and a hook whose matcher exceeded the backtrack limit cannot allow", async () => {
  const hook = vi.fn(() => ({ hookSpecificOutput: { permissionDecision: "allow" } }));
  const matchers = ["mcp__(\\w+_?)+__delete", "mcp__(\\w+_?(?!x))+\\1__delete"].map((matcher) => ({
    matcher,
    hooks: [hook],
  }));
  const { cli } = await startManualSession({ hooks: { PreToolUse: matchers }, allowedTools: [] });
  expect(await cli.sendPreToolUse("t", "mcp__snowflake_admin__list_warehouse_usage_history", {})).toBe("deny");
  expect(hook).toHaveBeenCalledOnce();
});

it("an abort ends the stream of a stopped CLI, and terminates the CLI", async () => {
  const abortController = new AbortController();
  const { session } = await startScriptedSession([["working", { untilInterrupted: true }]], { abortController });
  await session.send("go");
  for await (const event of session.stream()) if (event.type === "assistant") break;
  process.kill(session.pid, "SIGSTOP");
  abortController.abort();
  await expect(collectItems(session.stream())).rejects.toMatchObject({ code: "CONTROL_TIMEOUT" });
  expect(isRunning(session.pid)).toBe(false);
});

it("a CLI that sends requests and never reads stdin is terminated, and its queued replies are bounded", async () => {
  const onDecision = vi.fn();
  const session = await openSession({
    ...createFaultyCliOptions("sendRequestsWithoutReading"),
    allowedTools: ["Bash"],
    onDecision,
  });
  await expect(collectItems(session.stream())).rejects.toMatchObject({ code: "CLI_DISCONNECTED" });
  expect(onDecision.mock.calls.filter(([{ decision }]) => decision === "allow").length).toBeLessThan(35);
});

it("a large request with a lone surrogate reaches the handler", async () => {
  const command = `\ud83d${"é".repeat(9e6)}`;
  const canUseTool = (_name, _input, { call }) => ({ behavior: call.input.command === command ? "allow" : "deny" });
  const { cli } = await startManualSession({ askTools: ["Bash"], canUseTool });
  expect(await cli.sendPreToolUse("t", "bash", { command })).toBe("allow");
});

it("a line that exceeds the size limit after UTF-8 replacement does not affect other events", async () => {
  const { session, cli } = await startManualSession();
  cli.writeText(Buffer.concat([Buffer.from('{"type":"big","t":"'), Buffer.alloc(45e6, 0xff), Buffer.from('"}\n')]));
  cli.emitFrame({ type: "next" });
  cli.emitResult();
  expect((await readUntilResult(session)).map(({ type }) => type)).toEqual(["parse_error", "next", "result"]);
});

it("a large call.input is readable and serializable after its session has closed", async () => {
  const [content, canUseTool] = ["é\n".repeat(100_000), createAllowHandler()];
  await (await runScriptedTurn([createWriteCall("/a", content)], { canUseTool })).session.close();
  const { call } = canUseTool.mock.calls[0][2];
  expect(JSON.parse(JSON.stringify(call)).input).toEqual({ file_path: "/a", content });
  expect(call.input).toBe(call.input);
});
