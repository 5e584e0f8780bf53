// The contract for paused requests when a shared store or the network fails.

import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOW, createDenyHandler } from "../support/callbacks.js";
import {
  createAllowAnswer,
  OWNER_SCOPE,
  recordEvents,
  summarizeEvents,
  UNAVAILABLE_ERROR,
  waitForPendingRequests,
} from "../support/inbox/helpers.js";
import { createPausedRequest, resumeTurn, startPendingCall } from "../support/inbox/paused-requests.js";
import { startProxy } from "../support/inbox/proxy.js";
import { startReplica } from "../support/inbox/replica.js";
import { connectInbox, startDedicatedServer } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { createScriptedCli } from "../support/session.js";
import { createSqlCall } from "../support/tool-calls.js";

export function definePausingFaultsContract(driver, getServer) {
  /** Connects two inboxes to the same table or prefix: `proxiedInbox` through `proxy`, and `inbox` directly. */
  async function connectTwoInboxes() {
    const proxy = await startProxy(getServer());
    const { inbox: proxiedInbox, name } = await connectInbox(proxy.url);
    return { proxy, proxiedInbox, inbox: (await connectInbox(getServer().url, { name })).inbox };
  }

  test("a paused request that was stored in format 1 can still be answered and resumed", async () => {
    const row = JSON.parse(readFileSync(getFixturePath("stored-formats/paused-request-format-1.json"), "utf8"));
    vi.useFakeTimers({ toFake: ["Date"], now: row.version / 1000, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const { inbox, client, name } = await connectInbox(getServer().url);
    await inbox.list(OWNER_SCOPE);
    await driver.insertRow(client, name, row);
    expect(await inbox.list(OWNER_SCOPE)).toMatchObject([{ id: row.id, status: "paused", approvers: ["admin-1"] }]);
    expect(await inbox.respond(row.id, createAllowAnswer("user-1"), OWNER_SCOPE)).toBe("not_permitted");
    expect(await inbox.respond(row.id, createAllowAnswer("admin-2"), OWNER_SCOPE)).toBe("accepted");
    const cli = createScriptedCli([[createSqlCall("drop table prod.sales.orders")]]);
    await resumeTurn(inbox, row.id, {
      cliPath: cli.path,
      cwd: "/",
      connection: "prod",
      canUseTool: createDenyHandler(),
    });
    expect(cli.calls()).toMatchObject([{ ran: true }]);
  });

  test("an answer immediately after the holder is killed is accepted, and can be resumed", async () => {
    const { inbox, name } = await connectInbox(getServer().url);
    const replica = startReplica({ url: getServer().url, name, pauseAfterMs: 60_000 });
    const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    replica.sendSignal("SIGKILL");
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await resumeTurn(inbox, id, { cliPath: replica.cli.path })).toBe(true);
    expect(replica.cli.calls().filter(({ ran }) => ran)).toHaveLength(1);
  });

  test("the process exits without process.exit() after its request pauses", async () => {
    const { inbox, name } = await connectInbox(getServer().url);
    const replica = startReplica({ url: getServer().url, name, pauseAfterMs: 50 });
    expect(await replica.exited).toBe(0);
    expect(await inbox.list(OWNER_SCOPE)).toMatchObject([{ status: "paused" }]);
  });

  test("a call that is resumed elsewhere does not also run in its holder that was presumed dead", async () => {
    const { proxy, proxiedInbox, inbox } = await connectTwoInboxes();
    const { id, options, finished, getRanFlags } = await startPendingCall(proxiedInbox, { pauseAfterMs: 60_000 });
    proxy.disconnectClients();
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    proxy.restoreNetwork();
    await finished;
    expect(getRanFlags()).toEqual([true, false]);
  });

  test("a call pauses after pauseAfterMs while the store is unreachable, and its request is retained", async () => {
    const { proxy, proxiedInbox, inbox } = await connectTwoInboxes();
    const { id, session, options, finished, getRanFlags } = await startPendingCall(proxiedInbox, {
      pauseAfterMs: 1000,
    });
    proxy.disconnectClients();
    await finished;
    proxy.restoreNetwork();
    await expect.poll(() => inbox.list(OWNER_SCOPE)).toMatchObject([{ status: "paused" }]);
    await session.close();
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await resumeTurn(inbox, id, options);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("a consumption that races with the session's close is rolled back", async () => {
    const { proxy, proxiedInbox, inbox } = await connectTwoInboxes();
    const { id, session, options, getRanFlags } = await startPendingCall(proxiedInbox, { pauseAfterMs: 60_000 });
    await Promise.all([proxy.disconnectAfterCommand('"taking"'), inbox.respond(id, ALLOW, OWNER_SCOPE)]);
    await session.close();
    proxy.restoreNetwork();
    await expect.poll(() => resumeTurn(inbox, id, options)).toBe(true);
    expect(getRanFlags().filter(Boolean)).toHaveLength(1);
  });

  test.each(['"resuming"', '"taking"'])(
    "a resume that loses the reply to the %s write runs nothing, and the request stays resumable",
    async (commandText) => {
      const { proxy, proxiedInbox, inbox } = await connectTwoInboxes();
      const { id, options, getRanFlags } = await createPausedRequest(inbox);
      await inbox.respond(id, ALLOW, OWNER_SCOPE);
      const events = recordEvents(inbox, OWNER_SCOPE);
      await expect.poll(() => events.length).toBe(1);
      void proxy.disconnectAfterCommand(commandText);
      await expect(proxiedInbox.resume(id, options, OWNER_SCOPE)).rejects.toMatchObject(UNAVAILABLE_ERROR);
      expect(getRanFlags()).toEqual([false]);
      proxy.restoreNetwork();
      await expect.poll(() => summarizeEvents(events)).toEqual(["resumable", "resumable"]);
      expect(await resumeTurn(inbox, id, options)).toBe(true);
      expect(getRanFlags()).toEqual([false, true]);
    },
  );

  test("a claim that reaches the store after its rollback does not block a later resume", async () => {
    const { inbox, name } = await connectInbox(getServer().url);
    const { id, options } = await createPausedRequest(inbox);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const { inbox: delayedInbox, store } = await connectInbox(getServer().url, { name });
    const writeRow = vi.spyOn(store, "writeRow").mockRejectedValueOnce(new Error("No reply."));
    await expect(delayedInbox.resume(id, options, OWNER_SCOPE)).rejects.toThrow("No reply.");
    await store.writeRow(...writeRow.mock.calls[0]);
    expect(await resumeTurn(inbox, id, options)).toBe(true);
  });

  test("a snapshot from before a consumption does not let a new replica consume the answer again", async () => {
    const dedicatedServer = await startDedicatedServer(driver);
    const { inbox, name } = await connectInbox(dedicatedServer.url);
    const { id, options, getRanFlags } = await createPausedRequest(inbox);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    await dedicatedServer.saveSnapshot();
    expect(await resumeTurn(inbox, id, options)).toBe(true);
    await dedicatedServer.crashProcess();
    await dedicatedServer.startProcess();
    expect(await resumeTurn((await connectInbox(dedicatedServer.url, { name })).inbox, id, options)).toBe(false);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("a snapshot from before a denial does not let another approver allow the call", async () => {
    const dedicatedServer = await startDedicatedServer(driver);
    const { inbox, name } = await connectInbox(dedicatedServer.url);
    const { id } = await createPausedRequest(inbox);
    await dedicatedServer.saveSnapshot();
    await inbox.respond(id, { behavior: "deny" }, OWNER_SCOPE);
    await dedicatedServer.crashProcess();
    await dedicatedServer.startProcess();
    const { inbox: newInbox } = await connectInbox(dedicatedServer.url, { name });
    // The denial is restored either before this allow, which is then `already_answered`, or after it.
    await newInbox.respond(id, ALLOW, OWNER_SCOPE);
    await expect.poll(async () => (await newInbox.get(id, OWNER_SCOPE)).answer).toEqual({ behavior: "deny" });
  });
}
