// The contract for requests that are waiting when another answer adds a grant.

import { expect, test } from "vitest";
import { createDeferred } from "../support/async.js";
import { ALLOW } from "../support/callbacks.js";
import { createAllowAnswer, recordEvents, waitForPendingRequests } from "../support/inbox/helpers.js";
import { startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const RULE = "Bash(make:*)";
const DENY = { behavior: "deny", by: "carol" };

/** Starts `commands` in parallel. `selectHandler` returns the handler for a command. */
async function startParallelCalls(inbox, commands, selectHandler) {
  const records = [];
  const { runTurn, cli } = await startScriptedSession([[{ parallel: commands.map((text) => createBashCall(text)) }]], {
    canUseTool: (name, input, context) => selectHandler(context.call.subject)(name, input, context),
    onDecision: (record) => record.decision && records.push(record),
  });
  const finished = runTurn();
  const requests = await waitForPendingRequests(inbox, undefined, commands.length);
  const findRecord = (command) => records.find(({ subject }) => subject === command);
  return {
    ids: commands.map((command) => requests.find(({ call }) => call.subject === command).id),
    findRecord,
    /** The scripted CLI cancels the rest of a batch after a denial, so a test denies only after this resolves. */
    waitForRunCount: (count) => expect.poll(() => cli.calls().filter(({ ran }) => ran).length).toBe(count),
    async listRanCommands() {
      await finished;
      return commands.filter((command) => cli.calls().some(({ input, ran }) => ran && input.command === command));
    },
  };
}

export function defineGrantsContract(createInbox) {
  test.each([undefined, { pauseAfterMs: 60_000 }, { requestedBy: "alice" }])(
    "a grant settles the requests that it covers, with the handler options %j",
    async (options) => {
      const inbox = await createInbox({});
      const events = recordEvents(inbox);
      const handler = inbox.handler(options);
      const { ids, findRecord, waitForRunCount, listRanCommands } = await startParallelCalls(
        inbox,
        ["make a", "make b", "touch c"],
        () => handler,
      );
      await expect.poll(() => events.length).toBe(3);
      expect(await inbox.respond(ids[0], createAllowAnswer("bob", { remember: [RULE] }))).toBe("accepted");
      await expect.poll(() => events).toContainEqual({ type: "settled", id: ids[1], outcome: "allowed", by: "bob" });
      expect(await inbox.respond(ids[1], DENY)).toBe("already_answered");
      expect(await inbox.list()).toMatchObject([{ id: ids[2] }]);
      await waitForRunCount(2);
      await inbox.respond(ids[2], DENY);
      expect(await listRanCommands()).toEqual(["make a", "make b"]);
      expect(findRecord("make b")).toMatchObject({ source: "grant", rule: RULE, grantedBy: "bob", requestId: ids[1] });
      expect(await inbox.list({ status: "resumable" })).toEqual([]);
    },
  );

  test.each([{ approvals: 2 }, { approvals: () => 1 }, { requestedBy: "Bob" }])(
    "a grant from bob does not settle a request with the handler options %o",
    async (options) => {
      const inbox = await createInbox({});
      const { ids, waitForRunCount, listRanCommands } = await startParallelCalls(
        inbox,
        ["make a", "make restricted", "make c"],
        (command) => inbox.handler(command === "make restricted" ? options : undefined),
      );
      await inbox.respond(ids[0], createAllowAnswer("bob", { remember: [RULE] }));
      await waitForRunCount(2);
      expect(await inbox.respond(ids[1], DENY)).toBe("accepted");
      expect(await listRanCommands()).toEqual(["make a", "make c"]);
    },
  );

  test("a grant does not settle another session's request", async () => {
    const inbox = await createInbox({});
    const otherSession = await startScriptedSession([[createBashCall("make b")]], {
      canUseTool: inbox.handler({ owner: "other" }),
    });
    const otherTurn = otherSession.runTurn();
    const [otherRequest] = await waitForPendingRequests(inbox, { owner: "other" });
    const { ids, listRanCommands } = await startParallelCalls(inbox, ["make a", "make b"], () => inbox.handler());
    await inbox.respond(ids[0], { ...ALLOW, remember: [RULE] });
    expect(await listRanCommands()).toEqual(["make a", "make b"]);
    expect(await inbox.admin.respond(otherRequest.id, DENY)).toBe("accepted");
    await otherTurn;
    expect(otherSession.getRanFlags()).toEqual([false]);
  });

  test("a grant does not replace an accepted denial that a wrapper has not yet returned", async () => {
    const inbox = await createInbox({});
    const wrapperDelay = createDeferred();
    const delayedHandler = (...args) =>
      inbox
        .handler()(...args)
        .finally(() => wrapperDelay.promise);
    const { ids, waitForRunCount, listRanCommands } = await startParallelCalls(
      inbox,
      ["make a", "make b", "make c"],
      (command) => (command === "make b" ? delayedHandler : inbox.handler()),
    );
    expect(await inbox.respond(ids[1], DENY)).toBe("accepted");
    await inbox.respond(ids[0], { ...ALLOW, remember: [RULE] });
    await waitForRunCount(2);
    wrapperDelay.resolve();
    expect(await listRanCommands()).toEqual(["make a", "make c"]);
  });

  test.each([0, 2, 8])(
    "a denial %i reads after a grant is accepted only if its call does not run",
    async (readCount) => {
      const inbox = await createInbox({});
      const { ids, listRanCommands } = await startParallelCalls(inbox, ["make a", "make b"], () => inbox.handler());
      await inbox.respond(ids[0], { ...ALLOW, remember: [RULE] });
      for (let count = 0; count < readCount; count++) await Promise.all([inbox.list(), new Promise(setImmediate)]);
      const status = await inbox.respond(ids[1], DENY);
      expect(status).toBe((await listRanCommands()).includes("make b") ? "already_answered" : "accepted");
    },
  );
}
