import { createApprovalInbox } from "cortex-code-agent-sdk";
import { postgresStore } from "cortex-code-agent-sdk/postgres";
import { redisStore } from "cortex-code-agent-sdk/redis";
import pg from "pg";
import { createClient, createClientPool, createCluster, createSentinel } from "redis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineInboxContract } from "../../contracts/inbox.js";
import { ALLOW } from "../../support/callbacks.js";
import { OWNER_SCOPE, waitForPendingRequests } from "../../support/inbox/helpers.js";
import { startReplica } from "../../support/inbox/replica.js";
import { createRequest } from "../../support/requests.js";
import { captureWarnings, runScriptedTurn } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

describe("in memory", () => defineInboxContract(createApprovalInbox));

function installFakeTimers() {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
}

test("an ended request is retained for one hour, then deleted", async () => {
  installFakeTimers();
  const inbox = createApprovalInbox();
  createRequest(inbox.handler());
  const [{ id }] = await inbox.list();
  await inbox.respond(id, ALLOW);
  vi.advanceTimersByTime(59 * 60_000);
  expect(await inbox.respond(id, ALLOW)).toBe("already_answered");
  vi.advanceTimersByTime(2 * 60_000);
  expect(await inbox.respond(id, ALLOW)).toBe("gone");
});

test("an answer after expiresAt is expired, even if the expiry timer has not fired", async () => {
  installFakeTimers();
  const inbox = createApprovalInbox({ expiresInMs: 1000 });
  const { result } = createRequest(inbox.handler());
  const [{ id }] = await inbox.list();
  vi.setSystemTime(Date.now() + 1001);
  expect(await inbox.respond(id, ALLOW)).toBe("expired");
  expect(await result).toMatchObject({ behavior: "deny" });
});

test.each([
  ["approvals function failed", () => createApprovalInbox().handler({ approvals: () => 0 })],
  ["could not store", () => createApprovalInbox({ store: redisStore(createClient()) }).handler()],
])("the warning that contains %j has the session and call ids", async (expectedText, createHandler) => {
  const warnings = captureWarnings();
  const records = [];
  await runScriptedTurn([createBashCall("make")], {
    canUseTool: createHandler(),
    auditLog: (record) => records.push(record),
  });
  const [{ sessionId, callId }] = records;
  expect(warnings).toEqual([expect.stringMatching(`${expectedText}.*\\(session ${sessionId}, Bash call ${callId}`)]);
});

test("the process exits without process.exit() after its request is answered", async () => {
  const replica = startReplica({ shouldAutoAllow: true });
  expect(await replica.result).toEqual(ALLOW);
  expect(await replica.exited).toBe(0);
});

test.each([[{ owner: undefined }], [{ owner: null }], [{ owner: "" }], [{ owner: 7 }], [{}], ["tenant-a"], [null]])(
  "the scope %o is an error in every method",
  async (scope) => {
    const inbox = createApprovalInbox();
    createRequest(inbox.handler(OWNER_SCOPE));
    const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    expect(() => inbox.handler(scope)).toThrow(/owner/);
    expect(() => inbox.subscribe(() => {}, scope)).toThrow(/owner/);
    await expect(inbox.list(scope)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(inbox.get(id, scope)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(inbox.resume(id, {}, scope)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await expect(inbox.respond(id, ALLOW, scope)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  },
);

test.each([
  [{ expiresInMs: 0 }, /expiresInMs/],
  [{ expiresInMs: "600" }, /expiresInMs .* got "600"/],
  [{ expiresInMs: Number.NaN }, /expiresInMs/],
  [{ expiresInMs: 31 * 86_400_000 }, /30 days/],
  [{ expiresIn: 5 }, /no option "expiresIn"/],
  [{ store: {} }, /redisStore/],
  [null, /must be an object/],
])("the options %o are rejected with the option's name", (options, messagePattern) => {
  const error = expect.objectContaining({ code: "INVALID_OPTION", message: expect.stringMatching(messagePattern) });
  expect(() => createApprovalInbox(options)).toThrow(error);
});

test("redisStore accepts only a single-server client", () => {
  const unsupportedClients = [
    createCluster({ rootNodes: [] }),
    createSentinel({ name: "a", sentinelRootNodes: [] }),
    createClientPool(),
  ];
  for (const client of [undefined, "redis://127.0.0.1", ...unsupportedClients]) {
    expect(() => redisStore(client)).toThrow(/createClient\(\)/);
  }
  expect(() => redisStore(createClient(), { prefix: 1 })).toThrow(/prefix/);
  expect(() => createApprovalInbox({ store: createClient() })).toThrow(/redisStore/);
});

test("the error for a connection URL in place of a client or store omits the URL", () => {
  const url = "postgres://user:secret@127.0.0.1/db";
  const calls = [
    () => postgresStore(url),
    () => redisStore(url),
    () => createApprovalInbox({ store: url }),
    () => createApprovalInbox(url),
  ];
  for (const call of calls) expect(call).toThrow(/^(?!.*secret).*got a string/);
});

test("postgresStore accepts only a Pool, and a table name that needs no quoting", () => {
  for (const pool of [undefined, "postgres://127.0.0.1", new pg.Client()]) {
    expect(() => postgresStore(pool)).toThrow(/pool must be a Pool/);
  }
  for (const table of ["", "Inbox", 'a"; drop table b', "a.b.c", "a".repeat(55), 7]) {
    expect(() => postgresStore(new pg.Pool(), { table })).toThrow(/table must be/);
  }
  expect(() => postgresStore(new pg.Pool(), { prefix: "a" })).toThrow(/no option "prefix"/);
});

test.each([
  [{ requestedBy: undefined }, /requestedBy must be/],
  [{ requestedBy: " " }, /requestedBy must be/],
  [{ requestedBy: 7 }, /requestedBy must be/],
  [{ approvals: 0 }, /approvals must be/],
  [{ approvals: "2" }, /approvals must be/],
  [{ approval: 2 }, /no option "approval". Valid options: owner, requestedBy, approvals, pauseAfterMs and onRequest/],
  [{ onRequest: "notify" }, /onRequest must be a function, got "notify"/],
  [{ pauseAfterMs: -1 }, /pauseAfterMs must be/],
  [{ pauseAfterMs: Number.POSITIVE_INFINITY }, /24 hours/],
  [{ owner: undefined, approvals: 2 }, /owner/],
])("the handler options %o are rejected with the option's name", (options, messagePattern) => {
  expect(() => createApprovalInbox().handler({ ...OWNER_SCOPE, ...options })).toThrow(messagePattern);
});

test.each([
  [{ limit: 0 }, /limit must be a positive integer, got 0/],
  [{ limit: "10" }, /limit must be/],
  [{ after: "" }, /after must be the id/],
  [{ sessionId: undefined }, /sessionId must be a non-empty string/],
  [{ status: "ended" }, /status must be "pending", "paused" or "resumable", got "ended"/],
  [{ offset: 10 }, /no option "offset"/],
])("the pagination options %o are rejected with the option's name", async (page, messagePattern) => {
  const inbox = createApprovalInbox();
  await expect(inbox.list({ ...OWNER_SCOPE, ...page })).rejects.toThrow(messagePattern);
  await expect(inbox.admin.list(page)).rejects.toThrow(messagePattern);
});

test("inbox.admin rejects a scope argument", async () => {
  const inbox = createApprovalInbox();
  createRequest(inbox.handler());
  const [{ id }] = await inbox.list();
  await expect(inbox.admin.list(OWNER_SCOPE)).rejects.toThrow(/no option "owner"/);
  await expect(inbox.admin.get(id, OWNER_SCOPE)).rejects.toThrow(/takes no scope/);
  await expect(inbox.admin.respond(id, ALLOW, OWNER_SCOPE)).rejects.toThrow(/takes no scope/);
  expect(() => inbox.admin.subscribe(() => {}, OWNER_SCOPE)).toThrow(/takes no scope/);
});

test("a non-pausable request expires after 24 hours, even if expiresInMs is longer", async () => {
  installFakeTimers();
  const inbox = createApprovalInbox({ expiresInMs: 30 * 86_400_000 });
  const { result } = createRequest(inbox.handler({ pauseAfterMs: 10 }));
  vi.advanceTimersByTime(86_400_000 - 1);
  expect(await inbox.list()).toMatchObject([{ status: "pending", sessionId: null }]);
  vi.advanceTimersByTime(1);
  expect(await result).toMatchObject({ behavior: "deny", expired: true });
});

test.each([[null], [7], ["text"], [() => {}]])(
  "%o in place of an object causes a CortexCodeError",
  async (invalidValue) => {
    const inbox = createApprovalInbox();
    const calls = [
      () => createApprovalInbox(invalidValue),
      () => inbox.handler(invalidValue),
      () => inbox.handler()("Bash", {}, invalidValue),
      () => inbox.list(invalidValue),
      () => inbox.admin.list(invalidValue),
      () => inbox.get("id", invalidValue),
      () => inbox.admin.respond("id", invalidValue),
      () => inbox.resume("id", invalidValue),
      () => redisStore(invalidValue),
      () => redisStore(createClient(), invalidValue),
      () => postgresStore(invalidValue),
      () => postgresStore(new pg.Pool(), invalidValue),
    ];
    for (const call of calls) await expect(async () => call()).rejects.toHaveProperty("name", "CortexCodeError");
  },
);
