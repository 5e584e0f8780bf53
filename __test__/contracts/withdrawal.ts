// The contract for `withdraw`, `onRequest` and the filters of `list`.

import { expect, test, vi } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import {
  OTHER_OWNER_SCOPE,
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import {
  createPausedRequest,
  createResumableRequest,
  resumeTurn,
  startPendingCall,
  startWorker,
} from "../support/inbox/paused-requests.js";
import { createRequest } from "../support/requests.js";
import { captureWarnings } from "../support/session.js";

export function defineWithdrawalContract(createInbox) {
  test("withdraw denies a waiting call, once, and only within its scope", async () => {
    const inbox = await createInbox({});
    const { id, finished, cli } = await startPendingCall(inbox, { pauseAfterMs: 60_000 });
    for (const scope of [OTHER_OWNER_SCOPE, undefined]) expect(await inbox.withdraw(id, scope)).toBe(false);
    const results = await Promise.all([inbox.withdraw(id, OWNER_SCOPE), inbox.admin.withdraw(id)]);
    expect(results.toSorted()).toEqual([false, true]);
    expect((await finished).at(-1)).not.toHaveProperty("pausedRequestId");
    expect(cli.calls()).toMatchObject([{ ran: false, told: expect.stringContaining("withdrawn") }]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("gone");
    expect(await inbox.admin.withdraw("unknown")).toBe(false);
  });

  test.each([
    ["paused", createPausedRequest],
    ["resumable", createResumableRequest],
  ])("withdraw ends a %s request, and subscribers receive the outcome gone", async (status, createOpenRequest) => {
    const inbox = await createInbox({});
    const { id, options } = await createOpenRequest(inbox);
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    expect(await inbox.withdraw(id, OWNER_SCOPE)).toBe(true);
    await expect.poll(() => summarizeEvents(events)).toEqual([status, "gone"]);
    expect([await inbox.get(id, OWNER_SCOPE), await inbox.resume(id, options, OWNER_SCOPE)]).toEqual([null, null]);
  });

  test("a request that is withdrawn while its CLI starts sends no prompt", async () => {
    const inbox = await createInbox({});
    const { id, options, cli, getRanFlags } = await createResumableRequest(inbox);
    const withdrawals = [];
    const runSession = vi.fn();
    const getOptions = async () => withdrawals.push(await inbox.withdraw(id, OWNER_SCOPE)) && options;
    const worker = startWorker(inbox, { getOptions, runSession });
    await expect.poll(() => cli.launches().length).toBe(2);
    await worker.stop();
    expect([withdrawals, runSession.mock.calls, getRanFlags()]).toEqual([[true], [], [false]]);
  });

  test("withdraw resolves to false after the answer is consumed", async () => {
    const inbox = await createInbox({});
    const { id, options } = await createResumableRequest(inbox);
    await resumeTurn(inbox, id, options);
    expect(await inbox.withdraw(id, OWNER_SCOPE)).toBe(false);
  });

  test("of a concurrent allow and withdrawal, the call runs only if the withdrawal failed", async () => {
    const inbox = await createInbox({});
    for (let round = 0; round < 10; round++) {
      const { result } = createRequest(inbox.handler(OWNER_SCOPE));
      const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
      const status = inbox.respond(id, ALLOW, OWNER_SCOPE);
      for (let readCount = 0; readCount < round; readCount++) await inbox.get(id, OWNER_SCOPE);
      const isWithdrawn = await inbox.withdraw(id, OWNER_SCOPE);
      expect([await status, (await result).behavior]).toEqual(isWithdrawn ? ["gone", "deny"] : ["accepted", "allow"]);
    }
  });

  test("list filters by sessionId and status, and shows the error of a failed start", async () => {
    const inbox = await createInbox({});
    const resumable = await createResumableRequest(inbox);
    const paused = await createPausedRequest(inbox);
    createRequest(inbox.handler(OWNER_SCOPE));
    const [, pending] = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
    const listIds = async (filters) => (await inbox.list({ ...OWNER_SCOPE, ...filters })).map(({ id }) => id);
    for (const [status, { id }] of Object.entries({ resumable, paused, pending })) {
      expect(await listIds({ status, limit: 1 })).toEqual([id]);
    }
    expect(await listIds({ sessionId: paused.request.sessionId })).toEqual([paused.id]);
    expect(await listIds({ sessionId: paused.request.sessionId, status: "resumable" })).toEqual([]);
    expect(await inbox.list({ ...OTHER_OWNER_SCOPE, status: "resumable" })).toEqual([]);

    const filters = { sessionId: resumable.request.sessionId, status: "resumable" };
    expect((await inbox.admin.list(filters))[0]).not.toHaveProperty("lastResumeError");
    await expect(inbox.resume(resumable.id, { cliPath: "/no/such/cli" }, OWNER_SCOPE)).rejects.toThrow();
    expect(await inbox.admin.list(filters)).toMatchObject([
      { id: resumable.id, answer: ALLOW, lastResumeError: expect.stringContaining("/no/such/cli") },
    ]);
  });

  test("onRequest is called once for each request, when it can be answered, and its throw is a warning", async () => {
    const warnings = captureWarnings();
    const inbox = await createInbox({});
    const onRequest = vi.fn(() => Promise.reject(new Error("The mail server is down.")));
    const { id, request } = await createPausedRequest(inbox, { pauseAfterMs: 500, onRequest });
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    expect(onRequest.mock.calls).toEqual([[{ ...request, status: "pending" }]]);
    expect(warnings).toEqual(["The mail server is down."]);

    const handler = inbox.handler({ ...OWNER_SCOPE, onRequest: ({ id }) => inbox.respond(id, ALLOW, OWNER_SCOPE) });
    expect(await createRequest(handler).result).toEqual(ALLOW);
  });
}
