// The contract for requests that outlive their calls. The scripted CLI restarts its script on each launch, so a
// resumed session repeats the call, as the resume prompt instructs a real agent to do.

import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import {
  createAllowAnswer,
  OTHER_OWNER_SCOPE,
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import { createPausedRequest, DEPLOY_CALL, resumeTurn, startPendingCall } from "../support/inbox/paused-requests.js";
import { isRunning } from "../support/processes.js";
import { DATABASE_QUESTION } from "../support/requests.js";
import { captureWarnings, createScriptedCli, startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const getFirstPrompt = (launch) => JSON.stringify(launch.frames.find((frame) => frame.type === "user"));

export function definePausingContract(createInbox) {
  const getStatus = async (inbox, id) => (await inbox.get(id, OWNER_SCOPE))?.status;

  test("a paused request needs no process, and its approval runs the call once and is audited", async () => {
    const inbox = await createInbox({ expiresInMs: 30 * 86_400_000 });
    const events = recordEvents(inbox, OWNER_SCOPE);
    const records = [];
    const sessionOptions = { metadata: { user: "user-1" }, auditLog: (record) => records.push(record) };
    const handlerOptions = { pauseAfterMs: 300, requestedBy: "user-1", approvals: 2 };
    const { id, session, cli, getRanFlags, options } = await createPausedRequest(
      inbox,
      handlerOptions,
      DEPLOY_CALL,
      sessionOptions,
    );
    expect(isRunning(session.pid)).toBe(false);
    const [request] = await inbox.list(OWNER_SCOPE);
    expect(request).toMatchObject({
      id,
      status: "paused",
      metadata: { user: "user-1" },
      sessionId: expect.any(String),
    });
    expect(request).not.toHaveProperty("saved");
    expect(request).not.toHaveProperty("savedCall");

    expect(await inbox.resume(id, options, OWNER_SCOPE)).toBeNull();
    expect(await inbox.respond(id, createAllowAnswer("user-1"), OWNER_SCOPE)).toBe("not_permitted");
    expect(await inbox.respond(id, createAllowAnswer("admin-1"), OWNER_SCOPE)).toBe("counted");
    expect(await inbox.resume(id, options, OWNER_SCOPE)).toBeNull();
    expect(await inbox.respond(id, createAllowAnswer("admin-2"), OWNER_SCOPE)).toBe("accepted");
    expect(await inbox.respond(id, { behavior: "deny" }, OWNER_SCOPE)).toBe("already_answered");
    expect(await inbox.list(OWNER_SCOPE)).toEqual([]);
    const approvers = ["admin-1", "admin-2"];
    const resumable = { ...request, status: "resumable", approvers, answer: createAllowAnswer("admin-2") };
    expect(await inbox.get(id, OWNER_SCOPE)).toEqual(resumable);
    await expect.poll(() => events.at(-1)).toEqual({ type: "resumable", id, request: resumable });
    expect(summarizeEvents(events)).toEqual(["pending", "paused", "paused", "allowed", "resumable"]);

    for (const scope of [OTHER_OWNER_SCOPE, undefined]) expect(await inbox.resume(id, options, scope)).toBeNull();
    expect(cli.launches()).toHaveLength(1);
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    expect(cli.launches()[1].args).toContain(request.sessionId);
    expect(await resumeTurn(inbox, id, options)).toBe(false);
    expect(getRanFlags()).toEqual([false, true]);
    expect(records).toMatchObject([
      { decision: "deny", requestId: id },
      { decision: "allow", requestId: id, approvers, metadata: { user: "user-1" } },
      { outcome: "ran" },
    ]);
    expect(await inbox.respond(id, createAllowAnswer("admin-3"), OWNER_SCOPE)).toBe("already_answered");
  });

  test("an answer before the pause is delivered to the waiting call, and resume returns null", async () => {
    const inbox = await createInbox({});
    const { id, finished, getRanFlags, options } = await startPendingCall(inbox, { pauseAfterMs: 60_000 });
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    await finished;
    expect(await inbox.resume(id, options, OWNER_SCOPE)).toBeNull();
    expect(getRanFlags()).toEqual([true]);
  });

  test.each([
    ["its session closes", (session) => session.close(), {}],
    ["its CLI is killed", (session) => process.kill(session.pid, "SIGKILL"), {}],
    ["approvalTimeoutMs elapses", () => {}, { approvalTimeoutMs: 500 }],
  ])("a request pauses when %s", async (_, endCall, sessionOptions) => {
    const inbox = await createInbox({});
    const { id, session, options, getRanFlags } = await startPendingCall(
      inbox,
      { pauseAfterMs: 60_000 },
      DEPLOY_CALL,
      sessionOptions,
    );
    await endCall(session);
    await expect.poll(() => getStatus(inbox, id)).toBe("paused");
    await session.close();
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await resumeTurn(inbox, id, options);
    expect(getRanFlags().filter(Boolean)).toHaveLength(1);
  });

  test("a pause withdraws the other calls of its batch that still wait", async () => {
    const inbox = await createInbox({});
    const [waitingHandler, pausingHandler] = [60_000, 0].map((pauseAfterMs) =>
      inbox.handler({ ...OWNER_SCOPE, pauseAfterMs }),
    );
    async function canUseTool(name, input, context) {
      if (context.call.subject === "make test") return waitingHandler(name, input, context);
      await waitForPendingRequests(inbox, OWNER_SCOPE);
      return pausingHandler(name, input, context);
    }
    await (
      await startScriptedSession([[{ parallel: [createBashCall("make test"), DEPLOY_CALL] }]], { canUseTool })
    ).runTurn();
    await expect
      .poll(() => inbox.list(OWNER_SCOPE))
      .toMatchObject([{ status: "paused", call: { subject: "make deploy" } }]);
  });

  test("the warning for a listener's error has the session and call ids, for each event type", async () => {
    const warnings = captureWarnings();
    const inbox = await createInbox({});
    const records = [];
    const { id, request } = await createPausedRequest(inbox, {}, DEPLOY_CALL, {
      auditLog: (record) => records.push(record),
    });
    onTestFinished(inbox.admin.subscribe(({ type }) => Promise.reject(type)));
    await expect.poll(() => warnings).toHaveLength(1);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const warningSuffix = `(session ${request.sessionId}, Bash call ${records[0].callId}`;
    const types = ["pending", "settled", "resumable"];
    await expect.poll(() => warnings).toEqual(types.map((type) => expect.stringContaining(`${type} ${warningSuffix}`)));
  });

  test("an interrupt withdraws a pausable request", async () => {
    const inbox = await createInbox({});
    const { id, session, finished } = await startPendingCall(inbox, { pauseAfterMs: 60_000 });
    await session.interrupt();
    await finished;
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("gone");
  });

  test("without pauseAfterMs, closing the session withdraws its request", async () => {
    const inbox = await createInbox({});
    const { id, session } = await startPendingCall(inbox, {});
    await session.close();
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("gone");
  });

  test("a call whose tool input is unknown never pauses", async () => {
    const inbox = await createInbox({});
    const canUseTool = inbox.handler({ ...OWNER_SCOPE, pauseAfterMs: 0 });
    const step = { subagent: "helper", steps: [{ tool: "Write", input: { file_path: "/srv/a", content: "x" } }] };
    const { runTurn, session } = await startScriptedSession([[step]], { canUseTool }, { hooksInSubagents: false });
    runTurn().catch(() => {});
    const [{ id, status }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    expect(status).toBe("pending");
    await session.close();
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("gone");
  });

  test("a paused request expires", async () => {
    const inbox = await createInbox({ expiresInMs: 2500 });
    const events = recordEvents(inbox, OWNER_SCOPE);
    const { id, options } = await createPausedRequest(inbox);
    await expect.poll(() => summarizeEvents(events)).toEqual(["paused", "expired"]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("expired");
    expect(await inbox.resume(id, options, OWNER_SCOPE)).toBeNull();
  });

  test("an answer stored before expiresAt stays resumable after it, and is replayed until it is consumed", async () => {
    const inbox = await createInbox({ expiresInMs: 3000 });
    const { id, request, options, getRanFlags } = await createPausedRequest(inbox);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(request.expiresAt));
    for (const events of [recordEvents(inbox, OWNER_SCOPE), recordEvents(inbox.admin)]) {
      await expect.poll(() => events).toMatchObject([{ type: "resumable", id }]);
    }
    await resumeTurn(inbox, id, options);
    expect(getRanFlags()).toEqual([false, true]);
    const laterEvents = recordEvents(inbox, OWNER_SCOPE);
    await createPausedRequest(inbox);
    await expect.poll(() => summarizeEvents(laterEvents)).toEqual(["paused"]);
  });

  test("of 20 concurrent resume calls, one returns a session, and only one CLI starts", async () => {
    const inbox = await createInbox({});
    const { id, options, cli, getRanFlags } = await createPausedRequest(inbox);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const wasResumed = await Promise.all(Array.from({ length: 20 }, () => resumeTurn(inbox, id, options)));
    expect(wasResumed.filter(Boolean)).toHaveLength(1);
    expect(cli.launches()).toHaveLength(2);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("if the CLI fails to start, resumable is emitted again after a backoff, and resume can be retried", async () => {
    const inbox = await createInbox({});
    const { id, options, getRanFlags } = await createPausedRequest(inbox);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    await expect(inbox.resume(id, { ...options, cliPath: "/no/such/cli" }, OWNER_SCOPE)).rejects.toThrow(
      /no\/such\/cli/,
    );
    expect(events).toHaveLength(1);
    await expect.poll(() => summarizeEvents(events)).toEqual(["resumable", "resumable"]);
    await expect(inbox.resume(id, { ...options, model: 7 }, OWNER_SCOPE)).rejects.toMatchObject({
      code: "INVALID_OPTION",
    });
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("the approval allows the paused call once, and other calls go to canUseTool", async () => {
    const inbox = await createInbox({});
    const { id } = await createPausedRequest(inbox);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const cli = createScriptedCli([[createBashCall("make deploy --force"), DEPLOY_CALL, DEPLOY_CALL]]);
    const canUseTool = vi.fn(() => ({ behavior: "deny" }));
    await resumeTurn(inbox, id, { cliPath: cli.path, canUseTool });
    expect(cli.calls().map(({ ran }) => ran)).toEqual([false, true, false]);
    expect(canUseTool).toHaveBeenCalledTimes(2);
  });

  test("a resumed denial sends its message to the agent and approves nothing", async () => {
    const inbox = await createInbox({});
    const { id, options, cli, getRanFlags } = await createPausedRequest(inbox);
    expect(await inbox.respond(id, { behavior: "deny", message: "Not on a Friday." }, OWNER_SCOPE)).toBe("accepted");
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    expect(getFirstPrompt(cli.launches()[1])).toContain("Not on a Friday.");
    expect(getRanFlags()).toEqual([false, false]);
  });

  test("a question's answers are included in the resume prompt", async () => {
    const inbox = await createInbox({});
    const { id, options, cli } = await createPausedRequest(inbox, {}, { questions: [DATABASE_QUESTION] });
    await expect(inbox.respond(id, ALLOW, OWNER_SCOPE)).rejects.toThrow(/requires updatedInput.answers/);
    await inbox.respond(
      id,
      { ...ALLOW, updatedInput: { answers: { "Which database?": "The old copy" } } },
      OWNER_SCOPE,
    );
    await resumeTurn(inbox, id, options);
    expect(getFirstPrompt(cli.launches()[1])).toContain("The old copy");
  });

  test.each([
    ["allow", true],
    ["deny", false],
  ])("after the answer %s to a paused plan, whether a mutating call runs is %s", async (behavior, shouldRun) => {
    const inbox = await createInbox({});
    const { id } = await createPausedRequest(inbox, {}, { plan: "Deploy." }, { permissionMode: "plan" });
    await inbox.respond(id, { behavior }, OWNER_SCOPE);
    const cli = createScriptedCli([[DEPLOY_CALL]]);
    await resumeTurn(inbox, id, { cliPath: cli.path, allowedTools: ["Bash(make deploy)"] });
    expect(cli.calls()).toMatchObject([{ ran: shouldRun }]);
  });
}
