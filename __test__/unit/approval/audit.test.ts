import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { waitForever } from "../../support/async.js";
import { createAllowHandler, createHooksOption, createPendingHandler } from "../../support/callbacks.js";
import { createTempPath, readJsonLines } from "../../support/files.js";
import { getFixturePath, runNode } from "../../support/processes.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

const summarizeRecord = ({ subject, decision, source, outcome }) =>
  `${subject}: ${outcome ?? `${decision} by ${source}`}`;

it("the audit log and onDecision receive the same records, in format 1", async () => {
  const [auditLog, observed] = [createTempPath("audit.jsonl"), []];
  const canUseTool = () => ({ behavior: "allow", by: "user-1" });
  const options = {
    auditLog,
    onDecision: (record) => observed.push(record),
    disallowedTools: ["bash(rm:*)"],
    canUseTool,
  };
  const { events } = await runScriptedTurn(
    [createWriteCall("/a", "private contents"), createBashCall("rm a")],
    options,
    {
      failureHookOnDenial: true,
    },
  );

  const commonFields = {
    v: 1,
    time: expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z$/),
    sessionId: events[0].session_id,
    callId: expect.any(String),
    cwd: process.cwd(),
  };
  const waitedMs = expect.any(Number);
  expect(readJsonLines(auditLog)).toEqual([
    {
      ...commonFields,
      tool: "Write",
      subject: "/a",
      paths: ["/a"],
      decision: "allow",
      source: "handler",
      by: "user-1",
      waitedMs,
    },
    { ...commonFields, tool: "Write", subject: "/a", paths: ["/a"], outcome: "ran" },
    {
      ...commonFields,
      tool: "Bash",
      subject: "rm a",
      decision: "deny",
      source: "rule",
      rule: "bash(rm:*)",
      reason: expect.any(String),
      waitedMs,
    },
  ]);
  expect(observed).toEqual(readJsonLines(auditLog));
  expect(statSync(auditLog).mode & 0o777).toBe(0o600);
});

it("each decision has one record, which names its source", async () => {
  captureWarnings();
  const auditLog = createTempPath("audit.jsonl");
  const answers = { remember: { behavior: "allow", remember: ["Bash(granted)"] }, slow: waitForever(), broken: null };
  const blockHookedCommand = ({ tool_input }) => (tool_input.command === "hooked" ? { decision: "block" } : {});
  const steps = [
    createBashCall("listed", { error: "boom" }),
    ...["remember", "granted", "hooked", "slow", "broken"].map((name) => createBashCall(name)),
  ];
  const canUseTool = (_name, { resource }) => answers[resource];
  await runScriptedTurn(steps, {
    auditLog,
    allowedTools: ["Bash(listed)"],
    approvalTimeoutMs: 300,
    hooks: createHooksOption("PreToolUse", blockHookedCommand),
    canUseTool,
  });
  await runScriptedTurn([createBashCall("bypassed")], { ...BYPASS_OPTIONS, auditLog });
  await runScriptedTurn([createReadCall("/by-the-cli"), createBashCall("unasked")], { auditLog });
  await runScriptedTurn([createBashCall("closed-list")], { auditLog, allowedTools: ["Bash"] });
  await runScriptedTurn(
    [createBashCall("asked")],
    { auditLog, askTools: ["Bash"], canUseTool: createAllowHandler() },
    { hookAllowSkipsAsking: false },
  );
  const pendingHandler = createPendingHandler();
  const { session } = await startScriptedSession([[createBashCall("pending")]], {
    auditLog,
    canUseTool: pendingHandler.canUseTool,
  });
  await session.send("go");
  await pendingHandler.asked;
  await session.close();

  expect(readJsonLines(auditLog).map(summarizeRecord)).toEqual([
    "listed: allow by rule",
    "listed: failed",
    "remember: allow by handler",
    "remember: ran",
    "granted: allow by grant",
    "granted: ran",
    "hooked: deny by hook",
    "slow: deny by timeout",
    "broken: deny by error",
    "bypassed: allow by mode",
    "bypassed: ran",
    "/by-the-cli: ran",
    "unasked: deny by no_handler",
    "closed-list: allow by rule",
    "closed-list: ran",
    "asked: allow by handler",
    "asked: ran",
    "pending: deny by cancelled",
  ]);
  expect(readJsonLines(auditLog).find(({ subject }) => subject === "slow").waitedMs).toBeGreaterThanOrEqual(300);
});

it("session creation rejects if auditLog cannot be opened", async () => {
  const expectedError = {
    code: "AUDIT_LOG_UNAVAILABLE",
    message: expect.stringContaining("/no/directory/audit.jsonl"),
  };
  await expect(startScriptedSession([], { auditLog: "/no/directory/audit.jsonl" })).rejects.toMatchObject(
    expectedError,
  );
});

it("a call whose audit record cannot be written is denied and adds no grant", async () => {
  const [warnings, auditLog, observed] = [captureWarnings(), createTempPath("audit.jsonl"), []];
  const options = {
    auditLog,
    onDecision: (record) => observed.push(summarizeRecord(record)),
    canUseTool: () => ({ behavior: "allow", remember: ["Bash"] }),
  };
  const { session, runTurn, getRanFlags } = await startScriptedSession([[createBashCall("ls")]], options);
  rmSync(auditLog);
  mkdirSync(auditLog);
  await runTurn();
  expect(getRanFlags()).toEqual([false]);
  expect(session.grants()).toEqual([]);
  expect(observed).toEqual(["ls: deny by error"]);
  expect(warnings[0]).toContain("audit log");
});

it("the audit log is appended to, is reopened after rotation, and escapes control characters", async () => {
  const auditLog = createTempPath("audit.jsonl");
  writeFileSync(auditLog, '{"earlier":true}\n');
  const command = "echo \u001b[2J\u009b\u202e\u2028\n{}";
  const { runTurn } = await startScriptedSession([[createBashCall(command)], [createBashCall("later")]], { auditLog });
  await runTurn();
  renameSync(auditLog, `${auditLog}.1`);
  await runTurn();
  expect(readJsonLines(`${auditLog}.1`)).toMatchObject([{ earlier: true }, { subject: command }]);
  expect(readFileSync(`${auditLog}.1`, "utf8")).toMatch(/^[ -~\n]*$/);
  expect(readJsonLines(auditLog)).toMatchObject([{ subject: "later" }]);
});

it("eight sessions in two processes write one file with no interleaved or missing line", async () => {
  const auditLog = createTempPath("audit.jsonl");
  await Promise.all([1, 2].map(() => runNode(getFixturePath("hosts/scenario-host.cjs"), "writeAuditLog", auditLog)));
  const recordCounts = new Map();
  for (const { sessionId } of readJsonLines(auditLog))
    recordCounts.set(sessionId, (recordCounts.get(sessionId) ?? 0) + 1);
  expect([...recordCounts.values()]).toEqual(Array(8).fill(200));
});
