// The effect of a paused request's answer in the resumed session. `contracts/pausing.ts` tests the stored state.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createApprovalInbox, createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { ALLOW, createDenyHandler, createHookReturning, createHooksOption } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { createAllowAnswer, OWNER_SCOPE } from "../../support/inbox/helpers.js";
import { createPausedRequest, DEPLOY_CALL, resumeTurn, startPendingCall } from "../../support/inbox/paused-requests.js";
import { DATABASE_QUESTION } from "../../support/requests.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  createScriptedCli,
  readUntilResult,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const DROP_CALL = createSqlCall("drop table prod.sales.orders");
const createDropCall = (connection) => ({ tool: "SQL", input: { ...DROP_CALL.input, connection } });

/** Runs `steps` in the resumed session, whose `canUseTool` denies every call. */
async function runResumedTurn(inbox, id, steps, options = {}) {
  const cli = createScriptedCli([steps]);
  const canUseTool = createDenyHandler();
  const records = [];
  const auditLog = (record) => records.push(record);
  expect(await resumeTurn(inbox, id, { cliPath: cli.path, canUseTool, auditLog, ...options })).toBe(true);
  const prompt = cli.launches()[0].frames.find(({ type }) => type === "user").message.content[0].text;
  return { ran: cli.calls().map(({ ran }) => ran), askCount: canUseTool.mock.calls.length, prompt, records };
}

/** Pauses on `step`, responds with `answer`, and runs `resumedSteps` in the resumed session. */
async function pauseAndResume({
  step,
  initialOptions = {},
  answer = ALLOW,
  resumedSteps = [step],
  resumeOptions = initialOptions,
}) {
  const inbox = createApprovalInbox();
  const { id } = await createPausedRequest(inbox, {}, step, initialOptions);
  expect(await inbox.respond(id, answer, OWNER_SCOPE)).toBe("accepted");
  return { id, ...(await runResumedTurn(inbox, id, resumedSteps, resumeOptions)) };
}

/** Like {@link pauseAndResume}, after the handler has allowed `earlierStep` with `earlierAnswer`. */
async function resumeAfterEarlierCall({
  earlierStep,
  earlierAnswer = ALLOW,
  initialOptions = {},
  step,
  resumedSteps = [step],
  resumeOptions = {},
}) {
  const inbox = createApprovalInbox();
  const canUseTool = vi.fn(inbox.handler({ ...OWNER_SCOPE, pauseAfterMs: 0 })).mockResolvedValueOnce(earlierAnswer);
  const { runTurn, session, getRanFlags } = await startScriptedSession([[earlierStep, step]], {
    canUseTool,
    ...initialOptions,
  });
  await runTurn();
  await session.close();
  expect(getRanFlags()).toEqual([true, false]);
  const [{ id }] = await inbox.list(OWNER_SCOPE);
  await inbox.respond(id, ALLOW, OWNER_SCOPE);
  return runResumedTurn(inbox, id, resumedSteps, resumeOptions);
}

test.each([
  ["a command", DEPLOY_CALL, createBashCall("make  deploy now")],
  ["a statement", DROP_CALL, createSqlCall("drop table prod.sales.orders cascade")],
  ["a statement's connection", createDropCall("dev"), createDropCall("prod")],
  ["an explicit or default connection", DROP_CALL, createDropCall("prod")],
  ["a file's contents", createWriteCall("/srv/a.txt", "one"), createWriteCall("/srv/a.txt", "two")],
  ["a file's path", createWriteCall("/srv/a.txt"), createWriteCall("/srv/b.txt")],
  ["an additional argument", DEPLOY_CALL, { tool: "Bash", input: { ...DEPLOY_CALL.input, run_in_background: true } }],
])("the approval matches %s exactly, and is consumed once", async (_, step, other) => {
  expect(await pauseAndResume({ step, resumedSteps: [other, step, step] })).toMatchObject({
    ran: [false, true, false],
    askCount: 2,
  });
});

test("an in-process tool runs once, with the arguments that were approved", async () => {
  const refund = vi.fn(() => ({ content: [] }));
  const shop = createSdkMcpServer({
    name: "shop",
    tools: [tool("refund", "Refunds", { dollars: z.number() }, refund)],
  });
  const [step, largerRefund] = [20, 900].map((dollars) => ({ tool: "mcp__shop__refund", input: { dollars } }));
  await pauseAndResume({ step, initialOptions: { mcpServers: { shop } }, resumedSteps: [largerRefund, step, step] });
  expect(refund.mock.calls.map(([input]) => input)).toEqual([{ dollars: 20 }]);
});

test("the main agent can repeat a subagent's paused call", async () => {
  const step = { subagent: "helper", steps: [DEPLOY_CALL] };
  expect(await pauseAndResume({ step, resumedSteps: [DEPLOY_CALL, DEPLOY_CALL] })).toMatchObject({
    ran: [true, false],
  });
});

test("a new subagent can repeat a subagent's paused call once, but not the main agent's", async () => {
  const createSubagentStep = (subagent) => ({ subagent, steps: [DEPLOY_CALL, DEPLOY_CALL] });
  for (const [step, expectedFlags] of [
    [createSubagentStep("first"), [true, false]],
    [DEPLOY_CALL, [false, false]],
  ]) {
    expect((await pauseAndResume({ step, resumedSteps: [createSubagentStep("second")] })).ran).toEqual(expectedFlags);
  }
});

test("the prompt has the arguments from before a hook's rewrite, and their retry runs as approved", async () => {
  const addTimeout = ({ tool_input }) => ({
    hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: { command: `timeout 60 ${tool_input.command}` } },
  });
  const initialOptions = { hooks: createHooksOption("PreToolUse", addTimeout) };
  const { ran, askCount, prompt, records } = await pauseAndResume({ step: DEPLOY_CALL, initialOptions });
  expect(prompt).toContain(JSON.stringify(DEPLOY_CALL.input));
  expect({ ran, askCount }).toEqual({ ran: [true], askCount: 0 });
  expect(records.map(({ subject }) => subject)).toEqual(Array(2).fill("timeout 60 make deploy"));
});

test.each([
  ["repeats the call", DEPLOY_CALL, [DEPLOY_CALL], ["allow", "ran"]],
  ["does not repeat the call", DEPLOY_CALL, ["Never mind."], ["allow"]],
  ["needs a new approval", createSqlCall("drop table orders"), [], ["deny"]],
])("a consumed answer has one record with its approvers if the agent %s", async (_, step, resumedSteps, expected) => {
  const inbox = createApprovalInbox();
  const { id } = await createPausedRequest(inbox, { approvals: 2 }, step);
  const approvers = ["admin-1", "admin-2"];
  for (const by of approvers) await inbox.respond(id, createAllowAnswer(by), OWNER_SCOPE);
  const { records } = await runResumedTurn(inbox, id, resumedSteps);
  expect(records.map(({ decision, outcome }) => decision ?? outcome)).toEqual(expected);
  expect(records[0]).toMatchObject({ requestId: id, approvers, callId: records.at(-1).callId });
});

test("the denial of a waiting call that plan mode overrides after its approval names the approver", async () => {
  const inbox = createApprovalInbox();
  const records = [];
  const auditLog = (record) => records.push(record);
  const { id, session, finished } = await startPendingCall(inbox, {}, createWriteCall("/srv/a.txt"), { auditLog });
  await session.setPermissionMode("plan");
  await inbox.respond(id, createAllowAnswer("admin-1"), OWNER_SCOPE);
  await finished;
  expect(records).toMatchObject([{ decision: "deny", source: "mode", requestId: id, approvers: ["admin-1"] }]);
});

describe.each([
  ["waiting", 60_000],
  ["paused", 0],
])("the record of a %s", (_, pauseAfterMs) => {
  const answers = { "Which database?": "The old copy" };
  test.each([
    ["plan has its text", { plan: "Deploy." }, undefined, { content: "Deploy." }],
    ["edited plan has the edit", { plan: "Deploy." }, { plan: "Test." }, { content: "Test." }],
    ["long plan is truncated", { plan: "€".repeat(6000) }, undefined, { content: "€".repeat(5461), truncated: true }],
    ["question has its answers", { questions: [DATABASE_QUESTION] }, { answers }, { content: JSON.stringify(answers) }],
  ])("%s", async (_, step, updatedInput, expectedFields) => {
    const inbox = createApprovalInbox();
    const records = [];
    const sessionOptions = { permissionMode: "plan", auditLog: (record) => records.push(record) };
    const { id, session, finished } = await startPendingCall(inbox, { pauseAfterMs }, step, sessionOptions);
    await inbox.respond(id, { ...ALLOW, updatedInput }, OWNER_SCOPE);
    await finished;
    await session.close();
    await resumeTurn(inbox, id, { ...sessionOptions, cliPath: createScriptedCli([["Done."]]).path });
    const allows = records.filter(({ decision, requestId }) => decision === "allow" && requestId === id);
    expect(allows).toMatchObject([{ planning: true, ...expectedFields }]);
  });
});

test.each([
  [{ connection: "dev" }, { connection: "dev" }, true],
  [{ connection: "dev" }, { connection: "prod" }, false],
  [{ connection: "dev" }, {}, false],
  [{}, { connection: "prod" }, false],
  [{ profile: "dev" }, { profile: "dev" }, true],
  [{ profile: "dev" }, { profile: "prod" }, false],
])(
  "paused with %o and resumed with %o, whether the approval applies is %s",
  async (initialOptions, resumeOptions, isApproved) => {
    expect(await pauseAndResume({ step: DROP_CALL, initialOptions, resumeOptions })).toMatchObject({
      ran: [isApproved],
      askCount: isApproved ? 0 : 1,
    });
  },
);

test("the approval does not apply in a different cwd", async () => {
  const [initialDirectory, otherDirectory] = ["one", "other"].map((name) => join(createTempDirectory(), name));
  for (const directory of [initialDirectory, otherDirectory]) mkdirSync(directory);
  expect(await pauseAndResume({ step: DEPLOY_CALL, initialOptions: { cwd: initialDirectory } })).toMatchObject({
    ran: [true],
  });
  const result = await pauseAndResume({
    step: DEPLOY_CALL,
    initialOptions: { cwd: initialDirectory },
    resumeOptions: { cwd: otherDirectory },
  });
  expect(result).toMatchObject({ ran: [false], askCount: 1 });
});

test("the approval does not apply to a write to a partial name, and the prompt recommends full names", async () => {
  const { ran, askCount, prompt } = await pauseAndResume({ step: createSqlCall("drop table orders") });
  expect({ ran, askCount }).toEqual({ ran: [false], askCount: 1 });
  expect(prompt).toMatch(/requires a new approval.*fully qualified names/s);
});

test.each([
  [createBashCall("cd deploy"), DEPLOY_CALL],
  [createSqlCall("use role sysadmin"), DROP_CALL],
])("the approval does not apply if %j, which is not restored, preceded the paused call", async (earlierStep, step) => {
  expect(
    await resumeAfterEarlierCall({ earlierStep, step, initialOptions: { askTools: ["Bash", "SQL"] } }),
  ).toMatchObject({
    ran: [false],
    askCount: 1,
  });
});

test.each([
  [createBashCall("cd deploy"), DEPLOY_CALL],
  [createSqlCall("use role accountadmin"), DROP_CALL],
])("the approval does not apply after %j in the resumed session", async (contextChange, step) => {
  const canUseTool = createDenyHandler().mockResolvedValueOnce(ALLOW);
  const { ran } = await pauseAndResume({
    step,
    resumedSteps: [contextChange, step],
    resumeOptions: { canUseTool, askTools: ["Bash", "SQL"] },
  });
  expect(ran).toEqual([true, false]);
});

test.each([
  ["a deny rule", { disallowedTools: ["Bash(make:*)"] }],
  ["a hook's denial", { hooks: createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "deny" })) }],
  [
    "a hook's rewrite",
    { hooks: createHooksOption("PreToolUse", createHookReturning({ updatedInput: { command: "make clean" } })) },
  ],
])("%s overrides the approval", async (_, resumeOptions) => {
  expect(await pauseAndResume({ step: DEPLOY_CALL, resumeOptions })).toMatchObject({ ran: [false] });
});

test("an ask rule does not send the approved call to canUseTool", async () => {
  expect(await pauseAndResume({ step: DEPLOY_CALL, initialOptions: { askTools: ["Bash"] } })).toMatchObject({
    ran: [true],
    askCount: 0,
  });
});

test("deny and ask rules from updatedPermissions are restored, and allow rules are not", async () => {
  const createAddRulesUpdate = (behavior, ruleContent) => ({
    type: "addRules",
    behavior,
    destination: "session",
    rules: [{ toolName: "Bash", ruleContent }],
  });
  const updatedPermissions = [
    createAddRulesUpdate("deny", "make clean"),
    createAddRulesUpdate("ask", "make test"),
    createAddRulesUpdate("allow", "dbt run"),
  ];
  captureWarnings();
  const result = await resumeAfterEarlierCall({
    earlierStep: createBashCall("make"),
    earlierAnswer: { ...ALLOW, updatedPermissions },
    step: DEPLOY_CALL,
    resumedSteps: ["make clean", "make test", "dbt run", "make lint"].map((command) => createBashCall(command)),
    resumeOptions: { allowedTools: ["Bash(make:*)"] },
  });
  expect(result).toMatchObject({ ran: [false, false, false, true], askCount: 2 });
});

test("the permission mode is restored, but bypassPermissions only if the resume options allow it", async () => {
  const initialOptions = { ...BYPASS_OPTIONS, askTools: ["Bash(make deploy)"] };
  const resumedSteps = [DEPLOY_CALL, createBashCall("dbt run")];
  const bypassOptions = { allowDangerouslySkipPermissions: true };
  expect(
    await pauseAndResume({ step: DEPLOY_CALL, initialOptions, resumedSteps, resumeOptions: bypassOptions }),
  ).toMatchObject({ ran: [true, true] });
  expect(await pauseAndResume({ step: DEPLOY_CALL, initialOptions, resumedSteps, resumeOptions: {} })).toMatchObject({
    ran: [true, false],
  });
  expect(await pauseAndResume({ step: DEPLOY_CALL, resumedSteps, resumeOptions: BYPASS_OPTIONS })).toMatchObject({
    ran: [true, false],
  });
});

test("an edit approves the edited call in place of the original", async () => {
  const answer = { ...ALLOW, updatedInput: { action: "execute_command", resource: "make stage" } };
  const { ran, prompt } = await pauseAndResume({
    step: DEPLOY_CALL,
    answer,
    resumedSteps: [DEPLOY_CALL, createBashCall("make stage"), createBashCall("make stage")],
  });
  expect(ran).toEqual([false, true, false]);
  expect(prompt).toContain("make stage");
});

test("a rule in the answer's remember applies in the resumed session", async () => {
  const answer = { ...ALLOW, remember: ["Bash(make deploy)"] };
  expect(await pauseAndResume({ step: DEPLOY_CALL, answer, resumedSteps: [DEPLOY_CALL, DEPLOY_CALL] })).toMatchObject({
    ran: [true, true],
    askCount: 0,
  });
});

test.each([
  [createAllowAnswer("admin-1", { updatedInput: { message: "Go gently." } }), /was approved.*Go gently/s],
  [{ behavior: "deny", by: "admin-1", message: "Add tests." }, /not approved.*Add tests/s],
])("a plan's answer %j is in the prompt and the audit record", async (answer, promptPattern) => {
  const plan = { step: { plan: "Deploy." }, initialOptions: { permissionMode: "plan" }, resumedSteps: [] };
  const { id, prompt, records } = await pauseAndResume({ ...plan, answer });
  expect(prompt).toMatch(promptPattern);
  expect(records).toMatchObject([{ tool: "ExitPlanMode", decision: answer.behavior, by: "admin-1", requestId: id }]);
});

test("an approved plan does not exit plan mode if the resume options deny ExitPlanMode", async () => {
  const initialOptions = { permissionMode: "plan" };
  const resumeOptions = { ...initialOptions, disallowedTools: ["ExitPlanMode"] };
  const { prompt, records } = await pauseAndResume({
    step: { plan: "Deploy." },
    initialOptions,
    resumeOptions,
    resumedSteps: [],
  });
  expect(prompt).toContain("not approved");
  expect(records).toMatchObject([{ decision: "deny", source: "rule" }]);
});

test("an unused approval is invalidated at the end of the resumed turn", async () => {
  const inbox = createApprovalInbox();
  const { id } = await createPausedRequest(inbox);
  await inbox.respond(id, ALLOW, OWNER_SCOPE);
  const cli = createScriptedCli([["Never mind."], [DEPLOY_CALL]]);
  const session = await inbox.resume(id, { cliPath: cli.path, canUseTool: createDenyHandler() }, OWNER_SCOPE);
  onTestFinished(session.close);
  await readUntilResult(session);
  await session.send("Deploy after all.");
  await readUntilResult(session);
  expect(cli.calls()).toMatchObject([{ ran: false }]);
});
