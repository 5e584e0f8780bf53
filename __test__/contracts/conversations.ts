// The contract for the conversation lease, and for the state in which a conversation pauses.

import { createCortexCodeSession, query } from "cortex-code-agent-sdk";
import { expect, test } from "vitest";
import { ALLOW, createDenyHandler } from "../support/callbacks.js";
import {
  BUSY_ERROR,
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import { createResumableRequest, DEPLOY_CALL, resumeTurn, startPendingCall } from "../support/inbox/paused-requests.js";
import {
  BYPASS_OPTIONS,
  createScriptedCli,
  openSession,
  readUntilResult,
  startScriptedSession,
} from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const BATCH = { parallel: ["a", "b", "c"].map((name) => createBashCall(`deploy ${name}`)) };

export function defineConversationsContract(createInbox) {
  const createPausingHandler = (inbox, pauseAfterMs = 60_000) => inbox.handler({ ...OWNER_SCOPE, pauseAfterMs });

  test("resume returns null while a later turn has the conversation, which announces the request on closing", async () => {
    const inbox = await createInbox({});
    const { id, request, options, getRanFlags } = await createResumableRequest(inbox);
    const laterSession = await openSession({ ...options, resume: request.sessionId });
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    expect(await inbox.resume(id, options, OWNER_SCOPE)).toBeNull();
    await laterSession.close();
    await expect.poll(() => summarizeEvents(events)).toEqual(["resumable", "resumable"]);
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("a second session or query on a held conversation is CONVERSATION_BUSY, and starts no CLI", async () => {
    const inbox = await createInbox({});
    const { session, request, options, cli } = await startPendingCall(inbox, { pauseAfterMs: 60_000 });
    const resumeOptions = { ...options, resume: request.sessionId };
    const expectedError = { ...BUSY_ERROR, message: expect.stringContaining(request.sessionId) };
    await expect(createCortexCodeSession(resumeOptions)).rejects.toMatchObject(expectedError);
    await expect(createCortexCodeSession({ ...options, sessionId: request.sessionId })).rejects.toMatchObject(
      BUSY_ERROR,
    );
    await expect(query({ prompt: "go", options: resumeOptions }).next()).rejects.toMatchObject(BUSY_ERROR);
    expect(cli.launches()).toHaveLength(1);

    const fork = await openSession({ ...resumeOptions, forkSession: true });
    await expect(fork.loadSession(request.sessionId)).rejects.toMatchObject(BUSY_ERROR);
    await session.close();
    await fork.loadSession(request.sessionId);
    await expect(createCortexCodeSession(resumeOptions)).rejects.toMatchObject(BUSY_ERROR);
  });

  test("a failed loadSession releases its target's lease, unless the session already held it", async () => {
    const options = { cliPath: createScriptedCli().path, canUseTool: createPausingHandler(await createInbox({})) };
    const session = await openSession({ ...options, resume: "own" });
    for (const sessionId of ["own", "other"]) {
      await expect(session.loadSession(sessionId, { resumeSessionAt: 5 })).rejects.toMatchObject({
        code: "INVALID_ARGUMENT",
      });
    }
    await expect(openSession({ ...options, resume: "own" })).rejects.toMatchObject(BUSY_ERROR);
    await (await openSession({ ...options, resume: "other" })).close();
    await session.loadSession("other");
    await expect(openSession({ ...options, resume: "other" })).rejects.toMatchObject(BUSY_ERROR);
  });

  test("of 10 concurrent sessions on one conversation, one starts", async () => {
    const cli = createScriptedCli();
    const options = {
      cliPath: cli.path,
      resume: "conversation-1",
      canUseTool: createPausingHandler(await createInbox({})),
    };
    const results = await Promise.allSettled(Array.from({ length: 10 }, () => openSession(options)));
    expect(results.filter(({ reason }) => reason?.code === "CONVERSATION_BUSY")).toHaveLength(9);
    expect(cli.launches()).toHaveLength(1);
  });

  test("a failed start, an abort during the acquisition and a finished query each release the lease", async () => {
    const cliPath = createScriptedCli([["Done."]]).path;
    const options = { cliPath, resume: "conversation-1", canUseTool: createPausingHandler(await createInbox({})) };
    await expect(openSession({ ...options, cliPath: "/no/such/cli" })).rejects.toMatchObject({ code: "CLI_NOT_FOUND" });
    await expect(openSession({ ...options, model: 7 })).rejects.toMatchObject({ code: "INVALID_OPTION" });
    const abortController = new AbortController();
    const abortedSession = openSession({ ...options, abortController });
    abortController.abort();
    await expect(abortedSession).rejects.toMatchObject({ code: "ABORTED" });
    for await (const _ of query({ prompt: "go", options }));
    await openSession(options);
  });

  test("a resumed session holds the lease, even if its canUseTool is not an inbox handler", async () => {
    const inbox = await createInbox({});
    const { id, request, options } = await createResumableRequest(inbox);
    const session = await inbox.resume(id, { ...options, canUseTool: createDenyHandler() }, OWNER_SCOPE);
    await expect(openSession({ ...options, resume: request.sessionId })).rejects.toMatchObject(BUSY_ERROR);
    await session.close();
    await openSession({ ...options, resume: request.sessionId });
  });

  test("a wrapped handler acquires the lease at its first call, and allows nothing if it is held", async () => {
    const inbox = await createInbox({});
    const handler = createPausingHandler(inbox);
    const options = { resume: "conversation-1", allowedTools: ["Bash(make test)"] };
    await startScriptedSession([], { ...options, canUseTool: handler });
    const { session, runTurn, getRanFlags } = await startScriptedSession([[DEPLOY_CALL, createBashCall("make test")]], {
      ...options,
      canUseTool: (...call) => handler(...call),
    });
    await runTurn();
    expect(getRanFlags()).not.toContain(true);
    await expect(session.send("Continue.")).rejects.toMatchObject(BUSY_ERROR);
  });

  test.each([
    ["pauseAfterMs is 0", 0, {}],
    ["pauseAfterMs elapses", 300, {}],
    ["approvalTimeoutMs elapses", 60_000, { approvalTimeoutMs: 500 }],
  ])(
    "when %s, one call of a batch pauses, and the result has its pausedRequestId",
    async (_, pauseAfterMs, options) => {
      const inbox = await createInbox({});
      const canUseTool = createPausingHandler(inbox, pauseAfterMs);
      const { runTurn } = await startScriptedSession([[BATCH], ["Done."]], { canUseTool, ...options });
      const { type, pausedRequestId } = (await runTurn()).at(-1);
      expect(type).toBe("result");
      await expect.poll(() => inbox.list(OWNER_SCOPE)).toMatchObject([{ id: pausedRequestId, status: "paused" }]);
      expect((await runTurn()).at(-1)).not.toHaveProperty("pausedRequestId");
    },
  );

  test("an answer that immediately follows close() is kept for resume", async () => {
    const inbox = await createInbox({});
    const { id, session, options, getRanFlags } = await startPendingCall(inbox, { pauseAfterMs: 60_000 });
    const [, status] = await Promise.all([session.close(), inbox.respond(id, ALLOW, OWNER_SCOPE)]);
    expect([status, await resumeTurn(inbox, id, options)]).toEqual(["accepted", true]);
    expect(getRanFlags().filter(Boolean)).toHaveLength(1);
  });

  test("when the session closes, one call of a batch pauses", async () => {
    const inbox = await createInbox({});
    const { session } = await startScriptedSession([[BATCH]], { canUseTool: createPausingHandler(inbox) });
    await session.send("go");
    await waitForPendingRequests(inbox, OWNER_SCOPE, 3);
    await session.close();
    await expect.poll(() => inbox.list(OWNER_SCOPE)).toMatchObject([{ status: "paused" }]);
  });

  test.each([
    ["while its call waits", 60_000],
    ["after it has paused", 0],
  ])("bypass that is switched off %s stays off in the resumed session", async (_, pauseAfterMs) => {
    const inbox = await createInbox({});
    const sessionOptions = { ...BYPASS_OPTIONS, askTools: ["Bash(make deploy)"] };
    const { id, session } = await startPendingCall(inbox, { pauseAfterMs }, DEPLOY_CALL, sessionOptions);
    await session.setPermissionMode("default");
    await session.close();
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const cli = createScriptedCli([[DEPLOY_CALL, createBashCall("rm -rf data")]]);
    await resumeTurn(inbox, id, { ...sessionOptions, cliPath: cli.path, canUseTool: createDenyHandler() });
    expect(cli.calls()).toMatchObject([{ ran: true }, { ran: false }]);
  });

  test("a deny rule that another answer adds while a call waits applies in the resumed session", async () => {
    const inbox = await createInbox({});
    const steps = [{ parallel: [createBashCall("make test"), DEPLOY_CALL] }];
    const { session, getRanFlags } = await startScriptedSession([steps], { canUseTool: createPausingHandler(inbox) });
    await session.send("go");
    const requests = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
    const findId = (subject) => requests.find(({ call }) => call.subject === subject).id;
    const rules = [{ toolName: "Bash", ruleContent: "make deploy" }];
    const updatedPermissions = [{ type: "addRules", behavior: "deny", destination: "session", rules }];
    await inbox.respond(findId("make test"), { ...ALLOW, updatedPermissions }, OWNER_SCOPE);
    await expect.poll(getRanFlags).toEqual([true]);
    await session.close();
    await inbox.respond(findId("make deploy"), ALLOW, OWNER_SCOPE);
    const cli = createScriptedCli([[DEPLOY_CALL]]);
    await resumeTurn(inbox, findId("make deploy"), { cliPath: cli.path });
    expect(cli.calls()).toMatchObject([{ ran: false }]);
  });

  test("an answer is not consumed if the CLI refuses the mode of an approved plan, or auditLog fails", async () => {
    const inbox = await createInbox({});
    const { id } = await createResumableRequest(inbox, { plan: "Deploy." }, { permissionMode: "plan" });
    const refusingCli = createScriptedCli([["Done."]], { refuses: ["set_permission_mode"] });
    await expect(inbox.resume(id, { cliPath: refusingCli.path }, OWNER_SCOPE)).rejects.toMatchObject({
      code: "CONTROL_FAILED",
    });
    const cli = createScriptedCli([["Done."]]);
    const failingOptions = { cliPath: cli.path, auditLog: () => new Promise(() => {}), approvalTimeoutMs: 200 };
    await expect(inbox.resume(id, failingOptions, OWNER_SCOPE)).rejects.toMatchObject({
      code: "AUDIT_LOG_UNAVAILABLE",
    });
    expect(cli.launches()[0].frames.map(({ type }) => type)).not.toContain("user");
    const session = await inbox.resume(id, { cliPath: cli.path }, OWNER_SCOPE);
    expect((await readUntilResult(session)).at(-1).result).toBe("Done.");
    await session.close();
  });
}
