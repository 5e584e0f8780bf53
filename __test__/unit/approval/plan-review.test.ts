import { createApprovalInbox } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { waitForever } from "../../support/async.js";
import { ALLOW, createAllowHandler } from "../../support/callbacks.js";
import { OWNER_SCOPE } from "../../support/inbox/helpers.js";
import { createPausedRequest, resumeTurn } from "../../support/inbox/paused-requests.js";
import { createDeferredHandler, startManualSession } from "../../support/manual-session.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  createScriptedCli,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const DROP_CALL = createSqlCall("drop table db.s.t");
const PLAN_STEP = { plan: "1. Drop staging\n2. Rebuild" };
const EDITED_PLAN = "1. Rebuild only";
const rejectPlan = () => ({ approve: false, message: "Keep planning." });

/** Pauses on `PLAN_STEP` outside plan mode, responds with `answer`, and runs `DROP_CALL` in the resumed session. */
async function resumePausedPlan(answer) {
  const inbox = createApprovalInbox();
  const { id } = await createPausedRequest(inbox, {}, PLAN_STEP);
  await inbox.respond(id, answer, OWNER_SCOPE);
  const cli = createScriptedCli([[DROP_CALL]]);
  await resumeTurn(inbox, id, { cliPath: cli.path, allowedTools: ["SQL"] });
  const prompt = cli.launches()[0].frames.find(({ type }) => type === "user").message.content[0].text;
  return { prompt, hasDropped: cli.calls()[0].ran };
}

describe("a plan that is rejected outside plan mode", () => {
  it.each([true, false])(
    "suspends grants until a plan is approved (PostToolUse on rejection: %s)",
    async (postHookOnRejectedPlan) => {
      const onPlan = vi.fn(() => ({ approve: true })).mockImplementationOnce(rejectPlan);
      const canUseTool = vi.fn(() => ({ ...ALLOW, remember: ["SQL"] }));
      const turns = [
        [DROP_CALL, PLAN_STEP, DROP_CALL],
        [DROP_CALL, PLAN_STEP, DROP_CALL],
      ];
      const options = { canUseTool, onPlan, onDecision: vi.fn() };
      const { runTurn, getRanFlags } = await startScriptedSession(turns, options, { postHookOnRejectedPlan });
      await runTurn();
      await runTurn();
      expect(getRanFlags()).toEqual([true, false, false, false, true, true]);
      expect(canUseTool).toHaveBeenCalledOnce();
    },
  );

  it.each([
    ["onPlan in bypass", { ...BYPASS_OPTIONS, onPlan: rejectPlan }],
    ["a timeout", { onPlan: waitForever, approvalTimeoutMs: 20 }],
    ["a handler that throws", { onPlan: () => Promise.reject(new Error("offline")) }],
    ["a hook", { hooks: { PreToolUse: [{ matcher: "ExitPlanMode", hooks: [() => ({ decision: "block" })] }] } }],
    ["permissionPromptToolName", { permissionPromptToolName: "mcp__review__ask" }],
  ])("starts planning when the rejection comes from %s", async (_, options) => {
    captureWarnings();
    const { calls } = await runScriptedTurn([DROP_CALL, PLAN_STEP, DROP_CALL], { allowedTools: ["SQL"], ...options });
    expect(calls).toMatchObject([
      { ran: true },
      { ran: false },
      { ran: false, told: expect.stringContaining("plan mode") },
    ]);
  });

  it.each([
    ["no handler", {}],
    ["a deny rule on ExitPlanMode", { disallowedTools: ["ExitPlanMode"], canUseTool: createAllowHandler() }],
  ])("does not start planning in a session with %s, which could never end it", async (_, options) => {
    const { ran } = await runScriptedTurn([PLAN_STEP, DROP_CALL], { allowedTools: ["SQL"], ...options });
    expect(ran).toEqual([false, true]);
  });

  it("starts planning when the CLI cancels the review", async () => {
    const onPlan = createDeferredHandler();
    const { cli } = await startManualSession({ allowedTools: ["SQL"], onPlan });
    const request = { subtype: "can_use_tool", tool_name: "ExitPlanMode", input: PLAN_STEP };
    cli.emitFrame({ type: "control_request", request_id: "plan", request });
    await onPlan.waitForCall(0);
    cli.emitFrame({ type: "control_cancel_request", request_id: "plan" });
    expect(await cli.requestPermission("SQL", DROP_CALL.input.sql)).toBe("deny");
  });

  it("stops planning when setPermissionMode is called for a later turn", async () => {
    const options = { allowedTools: ["SQL"], onPlan: rejectPlan };
    const { session, runTurn, getRanFlags } = await startScriptedSession([[PLAN_STEP], [DROP_CALL]], options);
    await runTurn();
    await session.setPermissionMode("default");
    await runTurn();
    expect(getRanFlags()).toEqual([false, true]);
  });

  it("starts planning in the session that resumes it after a pause", async () => {
    expect(await resumePausedPlan({ behavior: "deny" })).toMatchObject({ hasDropped: false });
  });
});

describe("an approval with an edited plan", () => {
  it.each([
    ["canUseTool", { canUseTool: () => ({ ...ALLOW, updatedInput: { plan: EDITED_PLAN, message: "Be careful." } }) }],
    ["onPlan", { onPlan: () => ({ approve: true, plan: EDITED_PLAN, message: "Be careful." }) }],
  ])("from %s sends the agent the edit and the message", async (_, handler) => {
    const options = { permissionMode: "plan", allowedTools: ["Write"], ...handler };
    const { calls } = await runScriptedTurn([PLAN_STEP, createWriteCall("a")], options);
    expect(calls.map(({ ran }) => ran)).toEqual([true, true]);
    expect(calls[0].told).toMatch(/^Be careful\.\n.*approved with edits.*\n1\. Rebuild only$/s);
  });

  it("sends the edit where the CLI accepts the plan without asking", async () => {
    const onPlan = () => ({ approve: true, plan: EDITED_PLAN });
    const hooks = { UserPromptSubmit: [{ hooks: [() => session.setPermissionMode("autoAcceptPlans")] }] };
    const { session, cli, runTurn } = await startScriptedSession([[PLAN_STEP]], { onPlan, hooks });
    await runTurn();
    expect(cli.calls()).toMatchObject([{ ran: true, told: expect.stringContaining(EDITED_PLAN) }]);
  });

  it("sends the edit after a pause", async () => {
    const resumed = await resumePausedPlan({ ...ALLOW, updatedInput: { plan: EDITED_PLAN } });
    expect(resumed).toEqual({ hasDropped: true, prompt: expect.stringContaining(EDITED_PLAN) });
  });

  it("is not reported when only the surrounding whitespace differs", async () => {
    const onPlan = ({ plan }) => ({ approve: true, plan: `${plan}\n` });
    const { calls } = await runScriptedTurn([PLAN_STEP], { permissionMode: "plan", onPlan });
    expect(calls).toMatchObject([{ ran: true, told: "The plan was approved." }]);
  });

  it.each([[" "], [["Rebuild"]]])("is malformed when the plan is %j", async (plan) => {
    const warnings = captureWarnings();
    const options = { permissionMode: "plan", allowedTools: ["SQL"], onPlan: () => ({ approve: true, plan }) };
    expect((await runScriptedTurn([PLAN_STEP, DROP_CALL], options)).ran).toEqual([false, false]);
    expect(warnings).toEqual([expect.stringContaining("plan must be a non-empty string")]);
  });
});
