// The contract for data that is already in a shared store: a dump from the released version, and a large backlog.

import { expect, onTestFinished, test, vi } from "vitest";
import { ALLOW, createDenyHandler } from "../support/callbacks.js";
import { createAllowAnswer, OWNER_SCOPE, recordEvents, waitForPendingRequests } from "../support/inbox/helpers.js";
import { startWorker } from "../support/inbox/paused-requests.js";
import { startProxy } from "../support/inbox/proxy.js";
import { connectInbox, startDedicatedServer } from "../support/inbox/stores.js";
import { createRequest } from "../support/requests.js";
import { captureWarnings, createScriptedCli, readUntilResult } from "../support/session.js";

/** A time at which none of the dumps' requests has expired. */
const DUMP_TIME = Date.parse("2027-01-09T00:00:00Z");

export function defineStoredDataContract(driver, getServer) {
  /** Creates a request for each of `sizes`, whose body has at least that many bytes. */
  async function createLargeRequests(sizes) {
    const { inbox, name } = await connectInbox(getServer().url);
    for (const size of sizes)
      createRequest(inbox.handler(OWNER_SCOPE), "make", { metadata: { text: "x".repeat(size) } });
    return { name, requests: await waitForPendingRequests(inbox, OWNER_SCOPE, sizes.length) };
  }

  test("the requests in a dump from version 0.1.0 are listed, answered and resumed", async () => {
    const server = await startDedicatedServer(driver, { durable: true });
    const { inbox, client } = await connectInbox(server.url, { name: "cortex_inbox" });
    await driver.restoreDump(client, server);
    vi.useFakeTimers({ toFake: ["Date"], now: DUMP_TIME, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());

    // The first request was still pending when its process was killed.
    await expect.poll(() => inbox.list({ ...OWNER_SCOPE, status: "paused" })).toHaveLength(4);
    const [, drop, , question] = await inbox.list(OWNER_SCOPE);
    expect(drop).toMatchObject({ approvers: ["admin-1"], approvalsNeeded: 2 });
    expect(await inbox.list({ ...OWNER_SCOPE, sessionId: drop.sessionId })).toEqual([drop]);
    expect(await inbox.admin.list({ status: "resumable" })).toMatchObject([{ call: { subject: "make release" } }]);
    for (const { id } of await inbox.list(OWNER_SCOPE)) {
      const answers = id === question.id && { updatedInput: { answers: { "Which database?": "prod" } } };
      expect(await inbox.respond(id, createAllowAnswer("admin-2", answers), OWNER_SCOPE)).toBe("accepted");
    }

    const records = [];
    let finishedCount = 0;
    function getOptions({ kind, call }) {
      const cli = createScriptedCli([kind === "tool" ? [{ tool: call.tool, input: call.input }] : ["Done."]]);
      return {
        cliPath: cli.path,
        cwd: "/",
        canUseTool: createDenyHandler(),
        auditLog: (record) => records.push(record),
      };
    }
    startWorker(inbox, { getOptions, runSession: (session) => readUntilResult(session).then(() => finishedCount++) });
    await expect.poll(() => finishedCount).toBe(5);
    expect(records.flatMap(({ decision }) => decision ?? [])).toEqual(Array(5).fill("allow"));
    expect(records.flatMap(({ outcome, subject }) => (outcome === "ran" ? subject : [])).toSorted()).toEqual([
      "drop table prod.sales.orders",
      "make deploy",
      "make release",
    ]);
  });

  test("each read is bounded in bytes, and lists and replays are complete", async () => {
    const { name, requests } = await createLargeRequests([400_000, 400_000, 400_000, 2_500_000, 10, 400_000]);
    const { inbox, store } = await connectInbox(getServer().url, { name });
    const readPage = vi.spyOn(store, "readPage");
    expect(await inbox.list({ ...OWNER_SCOPE, limit: 5 })).toEqual(requests.slice(0, 5));
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => events.length).toBe(6);
    expect(events.map(({ request }) => request)).toEqual(requests);
    for (const { value: rows = [] } of readPage.mock.settledResults) {
      const bodies = rows.flatMap(({ body }) => body ?? []);
      expect(bodies.slice(0, -1).join("").length).toBeLessThan(1_000_000);
    }
  });

  test("a reply that takes longer than the timeout to transfer is read", async () => {
    const { name, requests } = await createLargeRequests([1_500_000]);
    const proxy = await startProxy(getServer());
    const { inbox } = await connectInbox(proxy.url, { name });
    proxy.limitReplyThroughput(250_000);
    expect(await inbox.get(requests[0].id, OWNER_SCOPE)).toEqual(requests[0]);
    expect(await inbox.respond(requests[0].id, ALLOW, OWNER_SCOPE)).toBe("accepted");
  });

  test("a subscriber that cannot replay the open requests warns once, and catches up later", async () => {
    const warnings = captureWarnings();
    const { name } = await createLargeRequests([10]);
    const { inbox, store } = await connectInbox(getServer().url, { name });
    const readPage = vi.spyOn(store, "readPage").mockRejectedValue(new Error("No reply."));
    const events = recordEvents(inbox, OWNER_SCOPE);
    await expect.poll(() => readPage.mock.calls.length).toBeGreaterThan(1);
    readPage.mockRestore();
    await expect.poll(() => events.length).toBe(1);
    expect(warnings).toEqual([expect.stringMatching(/^An inbox subscriber cannot catch up.*No reply/)]);
  });
}
