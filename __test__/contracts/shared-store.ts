// The contract for a store that multiple processes share, including failures of that store.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import {
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  UNAVAILABLE_ERROR,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import { startProxy } from "../support/inbox/proxy.js";
import { startReplica } from "../support/inbox/replica.js";
import { connectInbox, startDedicatedServer } from "../support/inbox/stores.js";
import { createRequest } from "../support/requests.js";
import { captureWarnings } from "../support/session.js";
import { defineInboxContract } from "./inbox.js";
import { defineLeaseFaultsContract } from "./lease-faults.js";
import { definePausingFaultsContract } from "./pausing-faults.js";
import { defineStoredDataContract } from "./stored-data.js";

/**
 * `driver` has the store-specific operations `startServer`, `deleteAllRows`, `insertRow`, `replaceField`,
 * `restoreDump` and `disableNotifications`. Returns a getter for the server that the tests share.
 */
export function defineSharedStoreContract(driver) {
  let server: Awaited<ReturnType<typeof driver.startServer>>;
  beforeAll(async () => {
    server = await driver.startServer();
  });
  afterAll(() => server?.stopServer());

  defineInboxContract(async (options) => (await connectInbox(server.url, options)).inbox);
  describe("across processes", () => defineCrossProcessTests(() => server));
  describe("when the store fails", () => defineStoreFailureTests(driver, () => server));
  describe("paused requests under faults", () => definePausingFaultsContract(driver, () => server));
  describe("conversation leases under faults", () => defineLeaseFaultsContract(driver, () => server));
  describe("stored data", () => defineStoredDataContract(driver, () => server));
  return () => server;
}

function defineCrossProcessTests(getServer) {
  async function createRequestInReplica() {
    const { inbox, name } = await connectInbox(getServer().url);
    const replica = startReplica({ url: getServer().url, name });
    const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    return { inbox, name, replica, request, id: request.id };
  }

  test("a request created in one process is answered from another, and the first process then exits", async () => {
    const { inbox, replica, request, id } = await createRequestInReplica();
    expect(request.call.subject).toBe("make deploy");
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await replica.exited).toBe(0);
    expect(replica.cli.calls()).toMatchObject([{ ran: true }]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("already_answered");
  });

  test("of 100 concurrent answers from ten clients, exactly one is accepted", async () => {
    const { name, replica, id } = await createRequestInReplica();
    const otherClients = await Promise.all(
      Array.from({ length: 10 }, () => connectInbox(getServer().url, { name, clientOptions: { max: 3 } })),
    );
    const statuses = await Promise.all(
      Array.from({ length: 100 }, (_, index) =>
        otherClients[index % 10].inbox.respond(id, { ...ALLOW, by: `${index}` }, OWNER_SCOPE),
      ),
    );
    expect(statuses.filter((status) => status === "already_answered")).toHaveLength(99);
    expect((await replica.result).by).toBe(`${statuses.indexOf("accepted")}`);
  });

  test("an answer to a killed process's request resolves to gone", async () => {
    const { inbox, replica, id } = await createRequestInReplica();
    replica.sendSignal("SIGKILL");
    await replica.exited;
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("gone");
    expect(await inbox.list(OWNER_SCOPE)).toEqual([]);
  });

  test("subscribers receive the outcome gone for a killed process's request, without a respond call", async () => {
    const { inbox, replica } = await createRequestInReplica();
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    replica.sendSignal("SIGKILL");
    await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "gone"]);
  });

  test("an answer to a suspended process is not reported as accepted", async () => {
    const { inbox, replica, id } = await createRequestInReplica();
    replica.sendSignal("SIGSTOP");
    await expect(inbox.respond(id, { behavior: "deny" }, OWNER_SCOPE)).rejects.toMatchObject(UNAVAILABLE_ERROR);
    replica.sendSignal("SIGCONT");
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("already_answered");
    expect(await replica.result).toEqual({ behavior: "deny" });
  });

  test("after LEASE_MS, a suspended holder ignores an allow reported as gone, and a live call still waits", async () => {
    const { inbox, name, replica, id } = await createRequestInReplica();
    createRequest((await connectInbox(getServer().url, { name })).inbox.handler({ owner: "living" }));
    const [events, liveEvents] = [recordEvents(inbox, OWNER_SCOPE), recordEvents(inbox, { owner: "living" })];
    await expect.poll(() => events.length + liveEvents.length).toBe(2);
    replica.sendSignal("SIGSTOP");
    await expect(inbox.respond(id, ALLOW, OWNER_SCOPE)).rejects.toMatchObject(UNAVAILABLE_ERROR);
    await expect.poll(() => summarizeEvents(events), { timeout: 30_000 }).toEqual(["pending", "gone"]);
    replica.sendSignal("SIGCONT");
    expect(await replica.result).toMatchObject({ behavior: "deny" });
    expect(summarizeEvents(liveEvents)).toEqual(["pending"]);
  });

  test("inboxes with different names are isolated", async () => {
    const [first, other] = await Promise.all([connectInbox(getServer().url), connectInbox(getServer().url)]);
    await expectIsolated(first.inbox, other.inbox);
  });
}

export async function expectIsolated(inbox, other) {
  const events = recordEvents(other.admin);
  createRequest(other.handler(OWNER_SCOPE), "first");
  await expect.poll(() => events.length).toBe(1);
  createRequest(inbox.handler(OWNER_SCOPE), "foreign");
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  expect(await other.admin.get(id)).toBeNull();
  expect(await other.admin.respond(id, ALLOW)).toBe("gone");
  createRequest(other.handler(OWNER_SCOPE), "last");
  await expect.poll(() => events.map(({ request }) => request.call.subject)).toEqual(["first", "last"]);
  expect(await other.admin.list()).toHaveLength(2);
}

function defineStoreFailureTests(driver, getSharedServer) {
  /** Creates a request in `holder`, and subscribes to it from `inbox`, which has a separate client. */
  async function createPendingRequest(url, { holderUrl = url, ...options } = {}) {
    const holder = await connectInbox(holderUrl, options);
    const other = await connectInbox(url, { name: holder.name });
    const waitingCall = createRequest(holder.inbox.handler(OWNER_SCOPE));
    const [{ id }] = await waitForPendingRequests(other.inbox, OWNER_SCOPE);
    const events = recordEvents(other.inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(1);
    return { ...other, holder: holder.inbox, id, events, ...waitingCall };
  }

  test.each(["disconnectClients", "pauseTraffic"])(
    "after proxy.%s(), calls are denied and methods reject with INBOX_UNAVAILABLE",
    async (faultMethod) => {
      const warnings = captureWarnings();
      const proxy = await startProxy(getSharedServer());
      const { holder, id, result } = await createPendingRequest(proxy.url, { expiresInMs: 14_000 });
      proxy[faultMethod]();
      await Promise.all([
        expect(holder.list(OWNER_SCOPE)).rejects.toMatchObject(UNAVAILABLE_ERROR),
        expect(holder.respond(id, ALLOW, OWNER_SCOPE)).rejects.toMatchObject(UNAVAILABLE_ERROR),
        expect(createRequest(holder.handler(OWNER_SCOPE)).result).resolves.toMatchObject({ behavior: "deny" }),
        expect(result).resolves.toMatchObject({ behavior: "deny", expired: true }),
      ]);
      expect(warnings).toEqual([expect.stringContaining("could not store")]);
      proxy.restoreNetwork();
      await waitForPendingRequests(holder, OWNER_SCOPE, 0);
    },
  );

  test("a closed client denies calls and names the cause", async () => {
    const warnings = captureWarnings();
    const { inbox, closeClient } = await connectInbox(getSharedServer().url);
    closeClient();
    await expect(inbox.list(OWNER_SCOPE)).rejects.toMatchObject({
      ...UNAVAILABLE_ERROR,
      message: expect.stringMatching(/closed/),
    });
    expect(await createRequest(inbox.handler(OWNER_SCOPE)).result).toMatchObject({ behavior: "deny" });
    expect(warnings).toEqual([expect.stringContaining("closed")]);
  });

  test("a waiting call's request is restored after an eviction, and no gone event is emitted", async () => {
    const { inbox, client, name, id, events, result } = await createPendingRequest(getSharedServer().url);
    await driver.deleteAllRows(client, name);
    expect(await waitForPendingRequests(inbox, OWNER_SCOPE)).toEqual([events[0].request]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await result).toEqual(ALLOW);
    await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "allowed"]);
  });

  test("without notifications, polling delivers the answer and the events", async () => {
    const { name } = await connectInbox(getSharedServer().url);
    const connectWithoutNotifications = async () => {
      const { inbox, client } = await connectInbox(getSharedServer().url, { name });
      driver.disableNotifications(client);
      return inbox;
    };
    const [holder, inbox, observer] = await Promise.all([
      connectWithoutNotifications(),
      connectWithoutNotifications(),
      connectWithoutNotifications(),
    ]);
    const events = recordEvents(observer, OWNER_SCOPE);
    const { result } = createRequest(holder.handler(OWNER_SCOPE));
    await expect.poll(() => events.length).toBe(1);
    expect(await inbox.respond(events[0].request.id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await result).toEqual(ALLOW);
    await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "allowed"]);
  });

  test("after a partition, a request that was presumed gone is restored, and a withdrawn one is not", async () => {
    const proxy = await startProxy(getSharedServer());
    const { inbox, holder, id, events, result } = await createPendingRequest(getSharedServer().url, {
      holderUrl: proxy.url,
    });
    const withdrawnCall = createRequest(holder.handler(OWNER_SCOPE), "withdrawn");
    await expect.poll(() => events.length).toBe(2);
    proxy.disconnectClients();
    withdrawnCall.withdrawRequest();
    await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "pending", "gone", "gone"]);
    proxy.restoreNetwork();
    expect(await waitForPendingRequests(inbox, OWNER_SCOPE)).toMatchObject([{ id }]);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await result).toEqual(ALLOW);
    await expect.poll(() => summarizeEvents(events.slice(4))).toEqual(["pending", "allowed"]);
  });

  test("a call receives its answer if the consumption was stored but the reply was lost", async () => {
    const proxy = await startProxy(getSharedServer());
    const { inbox, id, result } = await createPendingRequest(getSharedServer().url, { holderUrl: proxy.url });
    const disconnected = proxy.disconnectAfterCommand('"taking"');
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    await disconnected;
    proxy.restoreNetwork();
    expect(await result).toEqual(ALLOW);
  });

  test("if a call is withdrawn while the reply to its consumption is lost, the last outcome is gone", async () => {
    const proxy = await startProxy(getSharedServer());
    const { inbox, id, events, result, withdrawRequest } = await createPendingRequest(getSharedServer().url, {
      holderUrl: proxy.url,
    });
    await Promise.all([proxy.disconnectAfterCommand('"taking"'), inbox.respond(id, ALLOW, OWNER_SCOPE)]);
    withdrawRequest();
    expect(await result).toMatchObject({ behavior: "deny" });
    proxy.restoreNetwork();
    await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "allowed", "gone"]);
  });

  test("after a restart from a snapshot, list returns exactly the calls that still wait", async () => {
    const server = await startDedicatedServer(driver);
    const { inbox, holder, name, id, events } = await createPendingRequest(server.url);
    await server.saveSnapshot();
    const laterCall = createRequest(holder.handler(OWNER_SCOPE), "later");
    const [, pendingRequest] = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await server.crashProcess();
    await server.startProcess();
    const { inbox: newInbox } = await connectInbox(server.url, { name });
    await expect.poll(() => newInbox.list(OWNER_SCOPE)).toEqual([pendingRequest]);
    await expect.poll(() => newInbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("already_answered");
    expect(await newInbox.respond(pendingRequest.id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await laterCall.result).toEqual(ALLOW);
    const getLastOutcome = (requestId) =>
      events.findLast((event) => (event.id ?? event.request.id) === requestId).outcome;
    await expect.poll(() => [id, pendingRequest.id].map(getLastOutcome)).toEqual(["allowed", "allowed"]);
  });

  test.each([
    ['{"v":2,"stage":"escalated"}', /format 2, and this version of the SDK reads format 1/],
    ["{", /malformed in the store: its state/],
    ['{"v":1,"stage":"paused","terms":{}}', /malformed in the store: its state/],
  ])(
    "a request with the state %s causes an error with its id, is retained, and affects no other request",
    async (state, messagePattern) => {
      const warnings = captureWarnings();
      const { inbox, holder, client, name, id, events } = await createPendingRequest(getSharedServer().url);
      createRequest(holder.handler(OWNER_SCOPE), "readable");
      const [, validRequest] = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
      const originalState = await driver.replaceField(client, name, id, "state", state);
      const expectedError = { ...UNAVAILABLE_ERROR, message: expect.stringMatching(messagePattern) };
      await expect(inbox.get(id, OWNER_SCOPE)).rejects.toMatchObject(expectedError);
      await expect(inbox.respond(id, ALLOW, OWNER_SCOPE)).rejects.toMatchObject(expectedError);
      await expect(inbox.resume(id, {}, OWNER_SCOPE)).rejects.toMatchObject(expectedError);
      expect(await inbox.get(id)).toBeNull();
      expect(await inbox.list(OWNER_SCOPE)).toEqual([validRequest]);
      expect(warnings[0]).toContain(id);
      expect(await driver.replaceField(client, name, id, "state", originalState)).toBe(state);
      expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
      await expect.poll(() => summarizeEvents(events)).toEqual(["pending", "pending", "allowed"]);
    },
  );

  test("a malformed body causes an error with the request's id, and is omitted from lists and events", async () => {
    const warnings = captureWarnings();
    const { inbox, holder, client, name, id } = await createPendingRequest(getSharedServer().url);
    createRequest(holder.handler(OWNER_SCOPE), "readable");
    const [, validRequest] = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
    await driver.replaceField(client, name, id, "body", "{");
    await expect(inbox.get(id, OWNER_SCOPE)).rejects.toThrow(`${id} is malformed in the store: its body`);
    expect(await inbox.list({ ...OWNER_SCOPE, limit: 1 })).toEqual([validRequest]);
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events).toEqual([{ type: "pending", request: validRequest }]);
    expect(warnings).toEqual([expect.stringContaining(id)]);
  });
}
