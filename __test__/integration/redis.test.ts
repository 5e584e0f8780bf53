import { readFileSync } from "node:fs";
import { RESP_TYPES } from "redis";
import { describe, expect, test, vi } from "vitest";
import { defineSharedStoreContract, expectIsolated } from "../contracts/shared-store.js";
import { ALLOW, createDenyHandler } from "../support/callbacks.js";
import { OWNER_SCOPE, UNAVAILABLE_ERROR, waitForPendingRequests } from "../support/inbox/helpers.js";
import { createPausedRequest, resumeTurn, startPendingCall } from "../support/inbox/paused-requests.js";
import { startProxy } from "../support/inbox/proxy.js";
import { connectInbox, startDedicatedServer } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { createRequest } from "../support/requests.js";
import { findFreePort, startRedis } from "../support/servers.mjs";
import { captureWarnings } from "../support/session.js";

const redisDriver = {
  startServer: startRedis,
  deleteAllRows: async (client, name) => client.del(await client.keys(`${name}:*`)),
  async insertRow(client, name, { id, ...fields }) {
    await client.hSet(`${name}:row:${id}`, fields);
    await client.zAdd(`${name}:${fields.queue}:${fields.owner}`, { score: 0, value: id });
  },
  async replaceField(client, name, id, field, value) {
    const previousValue = await client.hGet(`${name}:row:${id}`, field);
    await client.hSet(`${name}:row:${id}`, field, value);
    return previousValue;
  },
  async restoreDump(client) {
    const payloads = JSON.parse(readFileSync(getFixturePath("stored-formats/redis-0.1.0.json"), "utf8"));
    for (const [key, payload] of Object.entries(payloads)) await client.restore(key, 0, Buffer.from(payload, "base64"));
  },
  disableNotifications(client) {
    const duplicate = client.duplicate.bind(client);
    client.duplicate = (options) => {
      const listener = duplicate(options);
      const subscribe = listener.subscribe.bind(listener);
      listener.subscribe = (channels) => subscribe(channels, () => {});
      return listener;
    };
  },
};

const getServer = defineSharedStoreContract(redisDriver);

test("clients with different keyPrefix values or databases are isolated", async () => {
  const connectWithPrefix = (keyPrefix, url = getServer().url) =>
    connectInbox(url, { name: "same", clientOptions: { keyPrefix } });
  const [prod, staging] = await Promise.all([connectWithPrefix("prod:"), connectWithPrefix("staging:")]);
  await expectIsolated(staging.inbox, prod.inbox);
  expect(await prod.client.sendCommand(["KEYS", "same:*"])).toEqual([]);
  await waitForPendingRequests((await connectWithPrefix("prod:")).inbox, OWNER_SCOPE, 2);
  await expectIsolated(
    (await connectWithPrefix("test:")).inbox,
    (await connectWithPrefix("test:", `${getServer().url}/1`)).inbox,
  );
});

test("a waiting call's request is restored after the eviction of any one key", async () => {
  const { inbox: holder, client, name } = await connectInbox(getServer().url);
  const { inbox } = await connectInbox(getServer().url, { name });
  const { result } = createRequest(holder.handler(OWNER_SCOPE));
  const requests = await waitForPendingRequests(inbox, OWNER_SCOPE);
  const keys = await client.keys(`${name}:*`);
  expect(keys).toHaveLength(4);
  for (const key of keys) {
    await client.del(key);
    await expect.poll(() => client.exists(keys)).toBe(4);
    expect([await inbox.list(OWNER_SCOPE), await inbox.admin.list()]).toEqual([requests, requests]);
  }
  expect(await inbox.respond(requests[0].id, ALLOW, OWNER_SCOPE)).toBe("accepted");
  expect(await result).toEqual(ALLOW);
});

test("at maxmemory, new calls are denied and existing requests are still listed", async () => {
  const warnings = captureWarnings();
  const { inbox, client } = await connectInbox((await startDedicatedServer(redisDriver)).url);
  createRequest(inbox.handler(OWNER_SCOPE));
  const requests = await waitForPendingRequests(inbox, OWNER_SCOPE);
  await client.configSet("maxmemory", "1");
  expect(await createRequest(inbox.handler(OWNER_SCOPE)).result).toMatchObject({ behavior: "deny" });
  expect(warnings).toEqual([expect.stringContaining("OOM")]);
  expect(await inbox.list(OWNER_SCOPE)).toEqual(requests);
});

test("every key has a TTL, an ended request has no body, and an idle notification connection closes", async () => {
  const { inbox, client, name } = await connectInbox((await startDedicatedServer(redisDriver)).url);
  createRequest(inbox.handler(OWNER_SCOPE));
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  for (const key of await client.keys("*")) expect(await client.pTTL(key)).toBeGreaterThan(0);
  await inbox.respond(id, ALLOW, OWNER_SCOPE);
  expect(await client.ttl(`${name}:row:${id}`)).toBeGreaterThan(3500);
  expect(JSON.stringify(await client.hGetAll(`${name}:row:${id}`))).not.toContain("make");
  await expect.poll(async () => (await client.clientList()).length).toBe(1);
});

test.each([
  ["RESP2", { RESP: 2 }],
  ["RESP3", { RESP: 3 }],
  ["Buffer replies", { commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } } }],
  ["no offline queue", { disableOfflineQueue: true }],
  ["a Buffer as keyPrefix", { keyPrefix: Buffer.from("prod:") }],
])("a client with %s works", async (_, clientOptions) => {
  const { inbox: holder, name } = await connectInbox(getServer().url, { clientOptions });
  const { inbox } = await connectInbox(getServer().url, { name, clientOptions });
  createRequest(holder.handler(OWNER_SCOPE));
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
});

test("without appendonly, an allow is not used twice after a restart, even if no replica saw its use", async () => {
  const dedicatedServer = await startDedicatedServer(redisDriver);
  const first = await connectInbox(dedicatedServer.url);
  const { id, options, cli, getRanFlags } = await createPausedRequest(first.inbox);
  await first.inbox.respond(id, ALLOW, OWNER_SCOPE);
  await dedicatedServer.saveSnapshot();
  await resumeTurn(first.inbox, id, options);
  first.closeClient();
  await dedicatedServer.crashProcess();
  await dedicatedServer.startProcess();
  const { inbox } = await connectInbox(dedicatedServer.url, { name: first.name });
  const canUseTool = createDenyHandler();
  expect(await resumeTurn(inbox, id, { cliPath: cli.path, canUseTool })).toBe(true);
  expect(JSON.stringify(cli.launches()[2].frames)).toContain("may already have been used");
  expect(canUseTool).toHaveBeenCalledOnce();
  expect(getRanFlags()).toEqual([false, true, false]);
});

describe("a partitioned replica does not reuse an allow whose consumption the store reverted", () => {
  async function connectTwoReplicas() {
    const dedicatedServer = await startDedicatedServer(redisDriver);
    const proxy = await startProxy(dedicatedServer);
    const other = await connectInbox(dedicatedServer.url);
    const partitioned = await connectInbox(proxy.url, { name: other.name });
    async function consumeAndRevertStore(id, options) {
      await dedicatedServer.saveSnapshot();
      await expect.poll(() => resumeTurn(other.inbox, id, options)).toBe(true);
      other.closeClient();
      await dedicatedServer.crashProcess();
      await dedicatedServer.startProcess();
      proxy.restoreNetwork();
      // The client's random reconnection backoff can exceed `STORE_TIMEOUT_MS`.
      await expect.poll(() => partitioned.client.isReady).toBe(true);
    }
    return { proxy, other, partitioned, consumeAndRevertStore };
  }

  test("if its call still waits", async () => {
    const { proxy, other, partitioned, consumeAndRevertStore } = await connectTwoReplicas();
    const { id, options, finished, getRanFlags } = await startPendingCall(partitioned.inbox, { pauseAfterMs: 600_000 });
    proxy.disconnectClients();
    await other.inbox.respond(id, ALLOW, OWNER_SCOPE);
    await consumeAndRevertStore(id, options);
    await finished;
    expect(getRanFlags()).toEqual([true, false]);
    await expect.poll(() => partitioned.inbox.get(id, OWNER_SCOPE)).toMatchObject({ status: "resumable" });
  });

  test("if it was starting the CLI to resume", async () => {
    const { proxy, other, partitioned, consumeAndRevertStore } = await connectTwoReplicas();
    const { id, options, getRanFlags } = await createPausedRequest(other.inbox);
    await other.inbox.respond(id, ALLOW, OWNER_SCOPE);
    // `resume` calls `getUptimeMs` between starting the CLI and consuming the answer.
    vi.spyOn(partitioned.store, "getUptimeMs").mockImplementationOnce(async () => {
      proxy.disconnectClients();
      await consumeAndRevertStore(id, options);
      return Number.POSITIVE_INFINITY;
    });
    await expect(resumeTurn(partitioned.inbox, id, options)).rejects.toMatchObject({
      ...UNAVAILABLE_ERROR,
      message: expect.stringContaining("restarted"),
    });
    expect(await resumeTurn(partitioned.inbox, id, { ...options, canUseTool: createDenyHandler() })).toBe(true);
    expect(getRanFlags()).toEqual([false, true, false]);
  });
});

test("a Redis user without channel rights gets an error that names them, and writes nothing", async () => {
  const warnings = captureWarnings();
  const { inbox: holder, client, name } = await connectInbox(getServer().url);
  await client.sendCommand(["ACL", "SETUSER", "no-channels", "on", "nopass", "~*", "resetchannels", "+@all"]);
  const clientOptions = { username: "no-channels", password: "any" };
  const { inbox } = await connectInbox(getServer().url, { name, clientOptions });
  createRequest(holder.handler(OWNER_SCOPE));
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  const row = await client.hGetAll(`${name}:row:${id}`);
  const message = expect.stringContaining(`&${name}:*`);
  await expect(inbox.respond(id, ALLOW, OWNER_SCOPE)).rejects.toMatchObject({ ...UNAVAILABLE_ERROR, message });
  expect(await createRequest(inbox.handler(OWNER_SCOPE)).result).toMatchObject({ behavior: "deny" });
  expect(warnings).toEqual([message]);
  expect(await client.keys(`${name}:row:*`)).toHaveLength(1);
  expect(await client.hGetAll(`${name}:row:${id}`)).toEqual(row);
});

test("a server in cluster mode is refused by name, before and after it has slots", async () => {
  const warnings = captureWarnings();
  const extraArgs = ["--cluster-enabled", "yes", "--cluster-port", `${await findFreePort()}`];
  const { inbox, client } = await connectInbox((await startDedicatedServer(redisDriver, { extraArgs })).url);
  const message = expect.stringContaining("cluster mode");
  await expect(inbox.list(OWNER_SCOPE)).rejects.toMatchObject({ ...UNAVAILABLE_ERROR, message });
  await client.sendCommand(["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
  await expect.poll(() => client.sendCommand(["CLUSTER", "INFO"])).toContain("cluster_state:ok");
  expect(await createRequest(inbox.handler(OWNER_SCOPE)).result).toMatchObject({ behavior: "deny" });
  expect(warnings).toEqual([message]);
  expect(await client.dbSize()).toBe(0);
});

test("a Redis user without INFO can allow a non-pausable request, but a pausable one only with +info", async () => {
  const { client } = await connectInbox(getServer().url);
  await client.sendCommand(["ACL", "SETUSER", "app", "on", "nopass", "~*", "&*", "+@all", "-@dangerous"]);
  const { inbox } = await connectInbox(getServer().url, { clientOptions: { username: "app", password: "any" } });
  createRequest(inbox.handler(OWNER_SCOPE));
  const [pendingRequest] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  expect(await inbox.respond(pendingRequest.id, ALLOW, OWNER_SCOPE)).toBe("accepted");

  const { id, options, getRanFlags } = await createPausedRequest(inbox);
  const expectedError = { ...UNAVAILABLE_ERROR, message: expect.stringContaining("+info") };
  await expect(inbox.respond(id, ALLOW, OWNER_SCOPE)).rejects.toMatchObject(expectedError);
  await client.sendCommand(["ACL", "SETUSER", "app", "+info"]);
  expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
  await resumeTurn(inbox, id, options);
  expect(getRanFlags()).toEqual([false, true]);
});
