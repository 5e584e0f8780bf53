// The contract for `inbox.admin`, pagination, and the `requestedBy` and `approvals` options.

import { expect, test, vi } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import {
  createAllowAnswer,
  OTHER_OWNER_SCOPE,
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import { createRequest, DATABASE_QUESTION } from "../support/requests.js";
import { captureWarnings, startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

export function defineApproversContract(createInbox) {
  async function createPendingRequest(options) {
    const inbox = await createInbox({});
    const waitingCall = createRequest(inbox.handler({ ...OWNER_SCOPE, ...options }));
    const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    return {
      inbox,
      request,
      id: request.id,
      respond: (answer) => inbox.admin.respond(request.id, answer),
      ...waitingCall,
    };
  }

  async function startSessionWithRequest(step, options, sessionOptions = {}) {
    const inbox = await createInbox({});
    const started = await startScriptedSession([[step]], {
      canUseTool: inbox.handler({ ...OWNER_SCOPE, ...options }),
      ...sessionOptions,
    });
    const finished = started.runTurn();
    const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    return { ...started, request, finished, respond: (answer) => inbox.admin.respond(request.id, answer) };
  }

  test("an admin lists, gets, subscribes and responds across owners", async () => {
    const inbox = await createInbox({});
    const results = [OWNER_SCOPE, OTHER_OWNER_SCOPE, undefined].map(
      (scope) => createRequest(inbox.handler(scope)).result,
    );
    const requests = await waitForPendingRequests(inbox.admin, undefined, 3);
    expect(requests.map(({ owner }) => owner)).toEqual(["tenant-a", "tenant-b", undefined]);
    const events = recordEvents(inbox.admin);
    await expect.poll(() => events.map(({ request }) => request)).toEqual(requests);
    for (const request of requests) {
      expect(await inbox.admin.get(request.id)).toEqual(request);
      expect(await inbox.admin.respond(request.id, ALLOW)).toBe("accepted");
    }
    expect(await Promise.all(results)).toEqual([ALLOW, ALLOW, ALLOW]);
    await expect.poll(() => summarizeEvents(events.slice(3))).toEqual(["allowed", "allowed", "allowed"]);
  });

  test("get returns an owner's open request, and null for any other id or scope", async () => {
    const { inbox, request, id, respond } = await createPendingRequest({});
    expect(await inbox.get(id, OWNER_SCOPE)).toEqual(request);
    for (const scope of [OTHER_OWNER_SCOPE, undefined]) expect(await inbox.get(id, scope)).toBeNull();
    for (const unknownId of ["", "\0", "*", id.replace(/^./, "f")]) {
      expect(await inbox.get(unknownId, OWNER_SCOPE)).toBeNull();
      expect(await inbox.respond(unknownId, ALLOW, OWNER_SCOPE)).toBe("gone");
    }
    await respond(ALLOW);
    expect(await inbox.get(id, OWNER_SCOPE)).toBeNull();
  });

  test("pages return each request once and in order, even if the cursor's request is answered", async () => {
    const inbox = await createInbox({});
    for (let index = 0; index < 1300; index++)
      createRequest(inbox.handler(index % 13 ? OWNER_SCOPE : OTHER_OWNER_SCOPE), `${index}`);
    const allRequests = await waitForPendingRequests(inbox.admin, undefined, 1300);
    expect(allRequests.map(({ call }) => Number(call.subject))).toEqual([...allRequests.keys()]);
    expect(await inbox.list({ ...OTHER_OWNER_SCOPE, limit: 2, after: allRequests[1].id })).toEqual([
      allRequests[13],
      allRequests[26],
    ]);
    expect(await inbox.list({ limit: 5 })).toEqual([]);

    const pages = [];
    for (let page = await inbox.admin.list({ limit: 600 }); page.length > 0; ) {
      pages.push(page);
      await inbox.admin.respond(page.at(-1).id, ALLOW);
      page = await inbox.admin.list({ limit: 600, after: page.at(-1).id });
    }
    expect(pages.map((page) => page.length)).toEqual([600, 600, 100]);
    expect(pages.flat()).toEqual(allRequests);
  });

  test("the requester cannot allow their own call, regardless of letter case and whitespace in by", async () => {
    const { request, respond, result } = await createPendingRequest({ requestedBy: "User-1@example.com" });
    expect(request).toMatchObject({ requestedBy: "User-1@example.com", approvers: [], approvalsNeeded: 1 });
    for (const by of ["User-1@example.com", " user-1@EXAMPLE.com\n"]) {
      expect(await respond(createAllowAnswer(by))).toBe("not_permitted");
    }
    for (const by of [undefined, "", " "])
      await expect(respond(createAllowAnswer(by))).rejects.toThrow(/by must name the approver/);
    expect(await respond(createAllowAnswer("admin-1", { remember: ["Bash(make)"] }))).toBe("accepted");
    expect(await result).toEqual(createAllowAnswer("admin-1", { remember: ["Bash(make)"], approvers: ["admin-1"] }));
  });

  test("the requester may deny, and a rule sent with the denial is dropped", async () => {
    const { respond, result } = await createPendingRequest({ requestedBy: "user-1", approvals: 2 });
    expect(await respond({ behavior: "deny", by: "user-1", remember: ["Bash"] })).toBe("accepted");
    expect(await result).toEqual({ behavior: "deny", by: "user-1" });
  });

  test("the requester can answer a question, but not with a rule in remember", async () => {
    const options = { requestedBy: "user-1", approvals: 2 };
    const { request, respond, finished, cli } = await startSessionWithRequest(
      { questions: [DATABASE_QUESTION] },
      options,
    );
    expect(request.approvalsNeeded).toBe(1);
    const answer = createAllowAnswer("user-1", { updatedInput: { answers: { "Which database?": "Staging" } } });
    expect(await respond({ ...answer, remember: ["Bash"] })).toBe("not_permitted");
    await expect(respond({ ...answer, by: "admin-1", remember: ["Bash"] })).rejects.toThrow(/remember must be empty/);
    expect(await respond(answer)).toBe("accepted");
    await finished;
    expect(cli.calls()[0].told).toContain("Staging");
  });

  test("a plan requires approvals from other users, and the agent receives each approver's message", async () => {
    const options = { requestedBy: "user-1", approvals: 2 };
    const { respond, finished, cli } = await startSessionWithRequest({ plan: "Do it." }, options, {
      permissionMode: "plan",
    });
    expect(await respond(createAllowAnswer("user-1"))).toBe("not_permitted");
    await expect(respond(createAllowAnswer("admin-1", { updatedInput: { plan: "Do more." } }))).rejects.toThrow(
      /must not edit the field "plan"/,
    );
    await expect(respond(createAllowAnswer("admin-1", { updatedInput: { message: 7 } }))).rejects.toThrow(
      /updatedInput.message must be a string, got 7/,
    );
    expect(await respond(createAllowAnswer("admin-1", { updatedInput: { message: "Slowly." } }))).toBe("counted");
    expect(await respond(createAllowAnswer("admin-2", { updatedInput: { message: "Test it." } }))).toBe("accepted");
    await finished;
    expect(cli.calls()).toMatchObject([{ ran: true, told: "Slowly.\n\nTest it." }]);
  });

  test("each approver is counted once, and the last required allow resolves the call", async () => {
    const { inbox, id, respond, result } = await createPendingRequest({ approvals: 3 });
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    for (const by of ["admin-1", "admin-1", "ADMIN-1 ", "admin-2"])
      expect(await respond(createAllowAnswer(by))).toBe("counted");
    expect(await inbox.get(id, OWNER_SCOPE)).toMatchObject({ approvers: ["admin-1", "admin-2"], approvalsNeeded: 3 });
    await expect.poll(() => events.at(-1).request.approvers).toEqual(["admin-1", "admin-2"]);
    expect(await respond(createAllowAnswer("admin-3"))).toBe("accepted");
    expect(await result).toEqual(createAllowAnswer("admin-3", { approvers: ["admin-1", "admin-2", "admin-3"] }));
  });

  test("concurrent approvals are each counted exactly once", async () => {
    const { respond, result } = await createPendingRequest({ approvals: 5 });
    const statuses = await Promise.all(
      Array.from({ length: 40 }, (_, index) => respond(createAllowAnswer(`admin-${index % 4}`))),
    );
    expect(new Set(statuses)).toEqual(new Set(["counted"]));
    const finalStatuses = await Promise.all([4, 5, 6].map((index) => respond(createAllowAnswer(`admin-${index}`))));
    expect(finalStatuses.toSorted()).toEqual(["accepted", "already_answered", "already_answered"]);
    expect(new Set((await result).approvers).size).toBe(5);
  });

  test("one denial ends a request that has approvals", async () => {
    const { respond, finished, getRanFlags } = await startSessionWithRequest(createBashCall("make"), { approvals: 2 });
    expect(await respond(createAllowAnswer("admin-1"))).toBe("counted");
    expect(await respond({ behavior: "deny" })).toBe("accepted");
    expect(await respond(createAllowAnswer("admin-2"))).toBe("already_answered");
    await finished;
    expect(getRanFlags()).toEqual([false]);
  });

  test.each([
    [{ remember: ["Bash"] }, /remember must be empty .*\(approvals: 1\)/],
    [
      { updatedPermissions: [{ type: "setMode", mode: "bypassPermissions" }] },
      /updatedPermissions must be empty .*\(approvals: 1\)/,
    ],
    [{ updatedInput: { action: "execute_command", resource: "make clean" } }, /must not edit the field "resource"/],
  ])("with the approvals option, even if it is 1, %o is rejected", async (extraFields, messagePattern) => {
    const { request, respond, result } = await createPendingRequest({ approvals: () => 1 });
    await expect(respond(createAllowAnswer("admin-1", extraFields))).rejects.toThrow(messagePattern);
    expect(await respond(createAllowAnswer("admin-1", { updatedInput: request.input, remember: [] }))).toBe("accepted");
    expect(await result).toEqual(createAllowAnswer("admin-1", { approvers: ["admin-1"] }));
  });

  test.each([
    ["an empty object", () => ({})],
    ["the tool's own input", (request) => request.call.input],
  ])("with the approvals option, %s as updatedInput is not an edit, as in a session", async (_, getUpdatedInput) => {
    const { request, respond, finished, getRanFlags } = await startSessionWithRequest(createBashCall("make"), {
      approvals: 1,
    });
    expect(await respond(createAllowAnswer("admin-1", { updatedInput: getUpdatedInput(request) }))).toBe("accepted");
    await finished;
    expect(getRanFlags()).toEqual([true]);
  });

  test("an answer cannot set approvers, expired or paused", async () => {
    const { respond, result } = await createPendingRequest({});
    await respond({ ...ALLOW, approvers: ["admin-1", "admin-2"], expired: true, paused: true });
    expect(await result).toEqual(ALLOW);
  });

  test("the approvals function receives a copy of the request, and may be async", async () => {
    const approvals = vi.fn(async (request) => {
      request.call.subject = "changed";
      return 2;
    });
    const { request } = await createPendingRequest({ approvals, requestedBy: "user-1" });
    expect(approvals.mock.calls).toMatchObject([[{ id: request.id, ...OWNER_SCOPE, requestedBy: "user-1" }]]);
    expect(request).toMatchObject({ approvalsNeeded: 2, call: { subject: "make" } });
  });

  test.each([[() => 0], [() => 1.5], [() => "2"], [() => {}], [() => Promise.reject(new Error("no"))]])(
    "an approvals function that returns no positive integer denies the call: %s",
    async (approvals) => {
      const warnings = captureWarnings();
      const inbox = await createInbox({});
      expect(await createRequest(inbox.handler({ approvals })).result).toMatchObject({ behavior: "deny" });
      expect(warnings).toEqual([expect.stringContaining("approvals function failed")]);
      expect(await inbox.admin.list()).toEqual([]);
    },
  );
}
