// The contract for creating, listing, answering and subscribing to requests.

import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import { OTHER_OWNER_SCOPE, OWNER_SCOPE, recordEvents, waitForPendingRequests } from "../support/inbox/helpers.js";
import { CHECKS_QUESTION, createRequest, DATABASE_QUESTION } from "../support/requests.js";
import { captureWarnings, startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

export function defineAnswersContract(createInbox) {
  async function createPendingRequest(options = {}) {
    const inbox = await createInbox(options);
    const waitingCall = createRequest(inbox.handler(OWNER_SCOPE));
    const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    return { inbox, request, id: request.id, ...waitingCall };
  }

  async function startSessionWithRequest(steps, options = {}) {
    const inbox = await createInbox({});
    const started = await startScriptedSession([steps], { canUseTool: inbox.handler(OWNER_SCOPE), ...options });
    const finished = started.runTurn();
    const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    return {
      ...started,
      inbox,
      request,
      finished,
      respond: (answer) => inbox.respond(request.id, answer, OWNER_SCOPE),
    };
  }

  test("an allowed call runs, its grant is added, and the audit record has its approver", async () => {
    const onDecision = vi.fn();
    const { request, respond, finished, getRanFlags, session } = await startSessionWithRequest(
      [createBashCall("make"), createBashCall("make")],
      {
        onDecision,
      },
    );
    expect(request).toMatchObject({
      ...OWNER_SCOPE,
      kind: "tool",
      toolName: "Bash",
      input: { resource: "make" },
      call: { tool: "Bash", subject: "make" },
      reason: expect.any(String),
    });
    expect(Date.parse(request.expiresAt) - Date.parse(request.createdAt)).toBe(600_000);
    expect(await respond({ ...ALLOW, by: "reviewer", remember: ["Bash(make)"] })).toBe("accepted");
    await finished;
    expect(getRanFlags()).toEqual([true, true]);
    expect(session.grants()).toEqual(["Bash(make)"]);
    expect(onDecision).toHaveBeenCalledWith(expect.objectContaining({ decision: "allow", by: "reviewer" }));
  });

  test("a denied call does not run, and the agent receives the denial message", async () => {
    const { respond, finished, cli } = await startSessionWithRequest([createBashCall("make")]);
    expect(await respond({ behavior: "deny", message: "Not today." })).toBe("accepted");
    await finished;
    expect(cli.calls()).toMatchObject([{ ran: false, told: "Not today." }]);
  });

  test("a question has only the agent's options, and rejects empty, unknown or malformed answers", async () => {
    const { request, respond, finished, cli } = await startSessionWithRequest([
      { questions: [DATABASE_QUESTION, CHECKS_QUESTION] },
    ]);
    expect(request).toMatchObject({ kind: "question", questions: [DATABASE_QUESTION, CHECKS_QUESTION] });
    const respondWithAnswers = (answers) => respond({ ...ALLOW, updatedInput: { answers } });
    await expect(respond(ALLOW)).rejects.toThrow(/requires updatedInput.answers/);
    await expect(respondWithAnswers({ "Which database?": " ", "Which checks?": [] })).rejects.toThrow(
      /requires updatedInput.answers/,
    );
    await expect(respondWithAnswers({ "Which table?": "orders" })).rejects.toThrow(/"Which table\?" is not one of/);
    await expect(respondWithAnswers(["Staging"])).rejects.toThrow(/updatedInput.answers must be an object/);
    await expect(respondWithAnswers({ "Which database?": 1 })).rejects.toThrow(/must be a string/);
    expect(await respondWithAnswers({ "Which database?": "Staging", "Which checks?": ["Lint", "Tests"] })).toBe(
      "accepted",
    );
    await finished;
    expect(JSON.parse(cli.calls()[0].told)).toEqual({ "Which database?": "Staging", "Which checks?": "Lint, Tests" });
  });

  test("an answer's key matches a question regardless of letter case, as in a session", async () => {
    const { respond, finished, cli } = await startSessionWithRequest([{ questions: [DATABASE_QUESTION] }]);
    expect(await respond({ ...ALLOW, updatedInput: { answers: { " WHICH database?": "Staging" } } })).toBe("accepted");
    await finished;
    expect(JSON.parse(cli.calls()[0].told)).toEqual({ "Which database?": "Staging" });
  });

  test("a plan can be approved with a message", async () => {
    const { request, respond, finished, cli } = await startSessionWithRequest([{ plan: "Do it." }], {
      permissionMode: "plan",
    });
    expect(request).toMatchObject({ kind: "plan", input: { plan: "Do it." } });
    await respond({ ...ALLOW, updatedInput: { message: "Carefully." } });
    await finished;
    expect(cli.calls()).toMatchObject([{ ran: true, told: "Carefully." }]);
  });

  test("an interrupt removes the request from the inbox", async () => {
    const { inbox, respond, finished, session, getRanFlags } = await startSessionWithRequest([createBashCall("make")]);
    await session.interrupt();
    await finished;
    await waitForPendingRequests(inbox, OWNER_SCOPE, 0);
    expect(await respond(ALLOW)).toBe("gone");
    expect(getRanFlags()).toEqual([false]);
  });

  test("of 100 concurrent answers, exactly one is accepted and delivered to the call", async () => {
    const { inbox, id, result } = await createPendingRequest();
    const answers = Array.from({ length: 100 }, (_, index) => ({
      behavior: index % 2 ? "allow" : "deny",
      by: `${index}`,
    }));
    const statuses = await Promise.all(answers.map((answer) => inbox.respond(id, answer, OWNER_SCOPE)));
    expect(statuses.filter((status) => status === "already_answered")).toHaveLength(99);
    expect(await result).toEqual(answers[statuses.indexOf("accepted")]);
  });

  test("a duplicate answer is already_answered and does not affect the next request", async () => {
    const { inbox, id } = await createPendingRequest();
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    expect(await inbox.list(OWNER_SCOPE)).toEqual([]);
    createRequest(inbox.handler(OWNER_SCOPE));
    const nextRequests = await waitForPendingRequests(inbox, OWNER_SCOPE);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("already_answered");
    expect(await inbox.list(OWNER_SCOPE)).toEqual(nextRequests);
  });

  test("an expired request denies its call, and a late answer resolves to expired", async () => {
    const { inbox, id, result } = await createPendingRequest({ expiresInMs: 1500 });
    expect(await result).toEqual({ behavior: "deny", message: expect.stringContaining("expired"), expired: true });
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("expired");
    expect(await inbox.list(OWNER_SCOPE)).toEqual([]);
  });

  test("a call that is already aborted is denied and never listed", async () => {
    const inbox = await createInbox({});
    const { result } = createRequest(inbox.handler(OWNER_SCOPE), "make", { signal: AbortSignal.abort() });
    expect(await result).toMatchObject({ behavior: "deny" });
    expect(await inbox.list(OWNER_SCOPE)).toEqual([]);
  });

  test.each([
    [undefined, "INVALID_ARGUMENT", /behavior/],
    [{ behavior: "Allow" }, "INVALID_ARGUMENT", /behavior/],
    [{ ...ALLOW, by: 7 }, "INVALID_ARGUMENT", /by must be a string, got 7/],
    [{ ...ALLOW, by: 7n }, "INVALID_ARGUMENT", /JSON/],
    [{ ...ALLOW, updatedInput: "ls" }, "INVALID_ARGUMENT", /updatedInput must be an object/],
    [{ ...ALLOW, remember: "Bash" }, "INVALID_ARGUMENT", /remember must be an array/],
    [{ ...ALLOW, remember: ["Read", "Bash(make"] }, "INVALID_RULE", /Bash\(make/],
  ])(
    "the answer %o is rejected with its cause, and the request stays pending",
    async (answer, code, messagePattern) => {
      const { inbox, id } = await createPendingRequest();
      await expect(inbox.respond(id, answer, OWNER_SCOPE)).rejects.toMatchObject({
        code,
        message: expect.stringMatching(messagePattern),
      });
      expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    },
  );

  test("another owner or an unscoped caller cannot list, subscribe to or answer a request", async () => {
    const { inbox, id } = await createPendingRequest();
    const otherScopes = [OTHER_OWNER_SCOPE, undefined, { owner: "tenant-" }, { owner: "*" }];
    const otherEvents = otherScopes.map((scope) => recordEvents(inbox, scope));
    const ownerEvents = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => ownerEvents.length).toBe(1);
    for (const scope of otherScopes) {
      expect(await inbox.list(scope)).toEqual([]);
      expect(await inbox.respond(id, ALLOW, scope)).toBe("gone");
    }
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    for (const scope of otherScopes) expect(await inbox.respond(id, ALLOW, scope)).toBe("gone");
    await expect.poll(() => ownerEvents.length).toBe(2);
    expect(otherEvents.flat()).toEqual([]);
  });

  test("requests with no owner are accessible only without a scope", async () => {
    const inbox = await createInbox({});
    createRequest(inbox.handler());
    const [{ id }] = await waitForPendingRequests(inbox, undefined);
    for (const owner of ["null", "undefined"]) expect(await inbox.respond(id, ALLOW, { owner })).toBe("gone");
    expect(await inbox.respond(id, ALLOW)).toBe("accepted");
  });

  test("requests are listed oldest first, as copies, with their text intact", async () => {
    const inbox = await createInbox({});
    const commands = [
      "\ud800 \0 日本",
      "x".repeat(1 << 20),
      ...Array.from({ length: 30 }, (_, index) => `job ${index}`),
    ];
    for (const command of commands) createRequest(inbox.handler(OWNER_SCOPE), command);
    (await waitForPendingRequests(inbox, OWNER_SCOPE, commands.length))[0].call.subject = "changed";
    expect((await inbox.list(OWNER_SCOPE)).map(({ call }) => call.subject)).toEqual(commands);
  });

  test("one owner's request is listed and answered among 10,000 of other owners", async () => {
    const { inbox, id, request, result } = await createPendingRequest();
    for (let index = 0; index < 10_000; index++) createRequest(inbox.handler({ owner: `other-${index % 10}` }));
    await waitForPendingRequests(inbox, { owner: "other-9" }, 1000);
    expect(await inbox.list(OWNER_SCOPE)).toEqual([request]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await result).toEqual(ALLOW);
  });

  test("a subscriber receives the pending requests, then each change once and in order", async () => {
    const { inbox, id, request } = await createPendingRequest();
    const events = recordEvents(inbox, OWNER_SCOPE);
    const secondCall = createRequest(inbox.handler(OWNER_SCOPE), "second");
    await expect.poll(() => events.length).toBe(2);
    await inbox.respond(id, { behavior: "deny", by: "reviewer" }, OWNER_SCOPE);
    secondCall.withdrawRequest();
    await expect.poll(() => events.length).toBe(4);
    expect(events).toEqual([
      { type: "pending", request },
      { type: "pending", request: expect.objectContaining({ call: { tool: "Bash", subject: "second" } }) },
      { type: "settled", id, outcome: "denied", by: "reviewer" },
      { type: "settled", id: events[1].request.id, outcome: "gone" },
    ]);
  });

  test("an unsubscribed listener receives no further events", async () => {
    const { inbox, id } = await createPendingRequest();
    const listener = vi.fn();
    const unsubscribe = inbox.subscribe(listener, OWNER_SCOPE);
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => listener.mock.calls.length + events.length).toBe(2);
    unsubscribe();
    unsubscribe();
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(2);
    expect(listener).toHaveBeenCalledOnce();
  });

  test("listeners that throw or reject affect neither the call nor other listeners", async () => {
    const warnings = captureWarnings();
    const { inbox, id, result } = await createPendingRequest();
    const throwError = () => {
      throw new Error("thrown");
    };
    for (const listener of [throwError, () => Promise.reject(new Error("rejected"))]) {
      onTestFinished(inbox.subscribe(listener, OWNER_SCOPE));
    }
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length + warnings.length).toBe(3);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await result).toEqual(ALLOW);
    await expect.poll(() => warnings.toSorted()).toEqual(["rejected", "rejected", "thrown", "thrown"]);
    expect(events).toHaveLength(2);
  });
}
