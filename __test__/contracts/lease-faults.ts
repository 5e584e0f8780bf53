// The contract for conversation leases and accepted answers when a process, a shared store or the network fails.

import { fork } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOW, createDenyHandler } from "../support/callbacks.js";
import { BUSY_ERROR, OWNER_SCOPE, UNAVAILABLE_ERROR, waitForPendingRequests } from "../support/inbox/helpers.js";
import { DEPLOY_CALL, resumeTurn, startPendingCall } from "../support/inbox/paused-requests.js";
import { startProxy } from "../support/inbox/proxy.js";
import { connectInbox } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { BYPASS_OPTIONS, captureWarnings, createScriptedCli, startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const CONVERSATION_ID = "conversation-1";
const TEST_CALL = createBashCall("make test");

/** Opens a session on `CONVERSATION_ID` in which a rule allows `TEST_CALL`. */
function startLeasedSession(inbox, turns = []) {
  const canUseTool = inbox.handler({ ...OWNER_SCOPE, pauseAfterMs: 60_000 });
  return startScriptedSession(turns, { canUseTool, resume: CONVERSATION_ID, allowedTools: ["Bash(make test)"] });
}

export function defineLeaseFaultsContract(driver, getServer) {
  /** Connects two inboxes to the same table or prefix: `proxied.inbox` through `proxy`, and `inbox` directly. */
  async function connectTwoInboxes() {
    const proxy = await startProxy(getServer());
    const proxied = await connectInbox(proxy.url);
    return { proxy, proxied, ...(await connectInbox(getServer().url, { name: proxied.name })) };
  }

  test("a session that loses its lease allows no call, and its waiting call's answer is kept for resume", async () => {
    const { proxy, proxied, inbox } = await connectTwoInboxes();
    const { session, runTurn, getRanFlags, cli } = await startLeasedSession(proxied.inbox, [[DEPLOY_CALL, TEST_CALL]]);
    const finished = runTurn();
    const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
    proxy.disconnectClients();
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    await (await startLeasedSession(inbox)).session.close();
    proxy.restoreNetwork();
    await finished;
    expect(getRanFlags()).not.toContain(true);
    await expect(session.send("Continue.")).rejects.toMatchObject(BUSY_ERROR);
    expect(await resumeTurn(inbox, id, { cliPath: cli.path, canUseTool: createDenyHandler() })).toBe(true);
    expect(cli.calls().filter(({ ran }) => ran)).toMatchObject([{ input: DEPLOY_CALL.input }]);
  });

  test("while the store is unreachable, a rule allows no call, and the session recovers with the store", async () => {
    captureWarnings();
    const { proxy, proxied } = await connectTwoInboxes();
    const { runTurn, getRanFlags, cli } = await startLeasedSession(proxied.inbox, [[TEST_CALL], [TEST_CALL]]);
    proxy.disconnectClients();
    await runTurn();
    expect(cli.calls()[0].told).toContain("could not confirm");
    proxy.restoreNetwork();
    await expect.poll(() => proxied.inbox.list(OWNER_SCOPE)).toEqual([]);
    await runTurn();
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("a lease is stored again after an eviction, and is unaffected by another replica's clock", async () => {
    const { proxied, inbox, client, name, store } = await connectTwoInboxes();
    const writeRow = vi.spyOn(proxied.store, "writeRow");
    await startLeasedSession(proxied.inbox);
    const leaseId = writeRow.mock.calls[0][0].id;
    await driver.deleteAllRows(client, name);
    await expect.poll(() => store.readRows([leaseId], "state")).toHaveLength(1);
    await expect
      .poll(() => store.getLiveness([JSON.parse(writeRow.mock.calls[0][0].state).holder]))
      .toMatchObject([{ hasLease: true }]);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 86_400_000, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    await expect(startLeasedSession(inbox)).rejects.toMatchObject(BUSY_ERROR);
  });

  test("an acquisition that reaches the store after its failure does not block the conversation", async () => {
    const { proxied, inbox } = await connectTwoInboxes();
    const error = Object.assign(new Error("No reply."), UNAVAILABLE_ERROR);
    const writeRow = vi.spyOn(proxied.store, "writeRow").mockRejectedValueOnce(error);
    await expect(startLeasedSession(proxied.inbox)).rejects.toBe(error);
    expect(await proxied.store.writeRow(...writeRow.mock.calls[0])).toBe(false);
    await startLeasedSession(inbox);
  });

  test("an accepted answer survives the loss of the reply to its request's insertion", async () => {
    captureWarnings();
    const { proxy, proxied, inbox } = await connectTwoInboxes();
    const canUseTool = proxied.inbox.handler({ ...OWNER_SCOPE, pauseAfterMs: 0 });
    const { session, runTurn, cli, getRanFlags } = await startScriptedSession([[DEPLOY_CALL]], { canUseTool });
    await Promise.all([proxy.disconnectAfterCommand('"stage":"paused"'), runTurn()]);
    const [{ id }] = await inbox.list(OWNER_SCOPE);
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    const readRows = vi.spyOn(proxied.store, "readRows");
    proxy.restoreNetwork();
    await expect.poll(() => readRows.mock.settledResults.some(({ value }) => value[0]?.id === id)).toBe(true);
    await session.close();
    expect(await resumeTurn(inbox, id, { cliPath: cli.path })).toBe(true);
    expect(getRanFlags()).toEqual([false, true]);
  });

  test("an accepted answer survives an interrupt in a holder that could not reach the store", async () => {
    const { proxy, proxied, inbox } = await connectTwoInboxes();
    const { id, session, finished } = await startPendingCall(proxied.inbox, { pauseAfterMs: 60_000 });
    proxy.pauseTraffic();
    expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
    await session.interrupt();
    await finished;
    proxy.restoreNetwork();
    await session.close();
    await expect.poll(() => proxied.inbox.get(id, OWNER_SCOPE)).toMatchObject({ status: "resumable" });
  });

  test("after a crash, one call of a batch pauses, in the mode that was last set", async () => {
    const { inbox, name } = await connectInbox(getServer().url);
    const { path: cliPath } = createScriptedCli([[{ parallel: [DEPLOY_CALL, TEST_CALL] }]]);
    const sessionOptions = { ...BYPASS_OPTIONS, askTools: ["Bash(make:*)"], cliPath };
    const settings = JSON.stringify({ url: getServer().url, name, scope: OWNER_SCOPE, sessionOptions });
    const child = fork(getFixturePath("hosts/crashing-replica.mjs"), [settings], { execArgv: ["--no-warnings"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const [{ id, call }] = await waitForPendingRequests(inbox, OWNER_SCOPE, 2);
    child.send({ mode: "default" });
    await once(child, "exit");
    await expect.poll(() => inbox.list(OWNER_SCOPE)).toMatchObject([{ id, status: "paused" }]);
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    const cli = createScriptedCli([[createBashCall(call.subject), createBashCall("rm -rf data")]]);
    await resumeTurn(inbox, id, { ...sessionOptions, cliPath: cli.path, canUseTool: createDenyHandler() });
    expect(cli.calls()).toMatchObject([{ ran: true }, { ran: false }]);
  });
}
