// Scenarios that together make an inbox write every stage and every field of stored format 1.

import { createApprovalInbox } from "cortex-code-agent-sdk";
import { expect, onTestFinished, vi } from "vitest";
import { ALLOW } from "../callbacks.js";
import { createRequest, DATABASE_QUESTION } from "../requests.js";
import { startScriptedSession } from "../session.js";
import { createBashCall } from "../tool-calls.js";
import { OWNER_SCOPE } from "./helpers.js";

/** The value of `Date.now()` at the start of every scenario. */
export const START_TIME = Date.parse("2027-01-08T10:00:00.000Z");

export function setCurrentTime(time) {
  const spy = vi.spyOn(Date, "now").mockReturnValue(time);
  onTestFinished(() => spy.mockRestore());
}

/** Creates a shared store on `rows`, a map by id. It appends the stored text of each request write to `writes`. */
export function createRecordingStore({ rows = new Map(), areReplicasAlive = true } = {}) {
  const writes = [];
  return {
    name: "recording",
    rows,
    writes,
    readRows: async (ids) => ids.flatMap((id) => rows.get(id) ?? []),
    readPage: async ({ queue }) => [...rows.values()].filter((row) => row.queue === queue),
    async writeRow(row, expectedVersion) {
      const { id, owner, state, body, queue, retentionMs } = row;
      if (rows.get(id)?.version !== expectedVersion) return false;
      rows.set(id, { ...row, body: queue && (body ?? rows.get(id)?.body) });
      if (!id.startsWith("conversation-")) writes.push({ id, owner, state, body, queue, retentionMs });
      return true;
    },
    shared: {
      isClosed: () => false,
      openListener: async () => ({ sendPing: async () => {}, renewLease: async () => {}, closeConnection() {} }),
      getLiveness: async (ids) => ids.map(() => ({ isConnected: areReplicasAlive, hasLease: areReplicasAlive })),
      getUptimeMs: async () => Number.POSITIVE_INFINITY,
      getVolatileRunId: async () => "run-1",
    },
  };
}

/** Waits until the store's latest write has `stage`, and returns the id of that request. */
async function waitForStage(store, stage) {
  await expect.poll(() => JSON.parse(store.writes.at(-1)?.state ?? "{}").stage).toBe(stage);
  return store.writes.at(-1).id;
}

/** Starts a turn whose one `step` waits in `inbox`. It sets the optional text fields of the context to constants. */
async function startSessionWithRequest(inbox, step, handlerOptions, sessionOptions = {}) {
  const handler = inbox.handler({ ...OWNER_SCOPE, ...handlerOptions });
  const fixedFields = { decisionReason: "The reason.", blockedPath: "/srv/a.txt", agentID: "agent-1" };
  // Version 0.2.0 offered this rule for the scenario's command.
  if (step.tool === "Bash") Object.assign(fixedFields, { widerRule: "Bash(make deploy:*)" });
  const canUseTool = (name, input, context) => handler(name, input, Object.assign(context, fixedFields));
  const options = { cwd: "/", canUseTool, ...sessionOptions };
  const { cli, session, runTurn } = await startScriptedSession([[step]], options);
  return { session, finished: runTurn(), options: { ...options, cliPath: cli.path } };
}

/** Each scenario receives an inbox and its recording store. */
export const FORMAT_SCENARIOS = {
  async "two approvals of a waiting call"(inbox, store) {
    const { result } = createRequest(inbox.handler({ ...OWNER_SCOPE, requestedBy: "user-1", approvals: 2 }));
    const id = await waitForStage(store, "pending");
    for (const by of ["admin-1", "admin-2"]) await inbox.respond(id, { ...ALLOW, by }, OWNER_SCOPE);
    await result;
  },

  async "an allow with every field and no owner"(inbox, store) {
    const { result } = createRequest(inbox.handler());
    await inbox.respond(await waitForStage(store, "pending"), {
      ...ALLOW,
      by: "admin-1",
      updatedInput: { action: "execute_command", resource: "make test" },
      remember: ["Bash(make test)"],
      updatedPermissions: [{ type: "setMode", mode: "plan", destination: "session" }],
    });
    await result;
  },

  async "a withdrawn call"(inbox, store) {
    const { withdrawRequest } = createRequest(inbox.handler(OWNER_SCOPE));
    await waitForStage(store, "pending");
    withdrawRequest();
    await waitForStage(store, "ended");
  },

  async "an expired request"(inbox, store) {
    createRequest(inbox.handler(OWNER_SCOPE));
    const id = await waitForStage(store, "pending");
    setCurrentTime(START_TIME + 600_000);
    await inbox.get(id, OWNER_SCOPE);
  },

  async "a holder that is presumed dead"(inbox, store) {
    createRequest(inbox.handler(OWNER_SCOPE));
    const id = await waitForStage(store, "pending");
    const otherStore = createRecordingStore({ rows: store.rows, areReplicasAlive: false });
    await createApprovalInbox({ store: otherStore }).get(id, OWNER_SCOPE);
    store.writes.push(...otherStore.writes);
  },

  async "a paused question that is denied"(inbox, store) {
    const { finished } = await startSessionWithRequest(inbox, { questions: [DATABASE_QUESTION] }, { pauseAfterMs: 0 });
    await finished;
    const denial = { behavior: "deny", by: "admin-1", message: "Not today.", interrupt: true };
    await inbox.respond(await waitForStage(store, "paused"), denial, OWNER_SCOPE);
  },

  async "a paused plan with approvers' messages"(inbox, store) {
    const handlerOptions = { pauseAfterMs: 0, approvals: 2 };
    const { finished } = await startSessionWithRequest(inbox, { plan: "Deploy." }, handlerOptions, {
      permissionMode: "plan",
    });
    await finished;
    const id = await waitForStage(store, "paused");
    await inbox.respond(id, { ...ALLOW, by: "admin-1", updatedInput: { message: "Slowly." } }, OWNER_SCOPE);
    await inbox.respond(id, { ...ALLOW, by: "admin-2", updatedInput: { message: "Test it." } }, OWNER_SCOPE);
  },

  async "a paused call that is resumed at the third attempt"(inbox, store) {
    const sessionOptions = { metadata: { user: "user-1" }, connection: "prod", profile: "ops" };
    const step = createBashCall("make deploy");
    const { session, finished, options } = await startSessionWithRequest(
      inbox,
      step,
      { pauseAfterMs: 1 },
      sessionOptions,
    );
    await finished;
    await session.close();
    const id = await waitForStage(store, "paused");
    await inbox.respond(id, { ...ALLOW, by: "admin-1" }, OWNER_SCOPE);

    await expect(inbox.resume(id, { ...options, cliPath: "/no/such/cli" }, OWNER_SCOPE)).rejects.toThrow(
      "/no/such/cli",
    );

    // The write that consumes the answer is stored but its reply is lost, so `resume` rolls it back.
    const { writeRow } = store;
    store.writeRow = async (row, ...rest) => {
      const isWritten = await writeRow(row, ...rest);
      if (JSON.parse(row.state).stage === "ended") throw new Error("No reply.");
      return isWritten;
    };
    await expect(inbox.resume(id, options, OWNER_SCOPE)).rejects.toThrow("No reply.");
    store.writeRow = writeRow;

    await (await inbox.resume(id, options, OWNER_SCOPE)).close();
  },
};

/** Runs a scenario and returns the rows that it wrote, in order. */
export async function recordScenario(name) {
  setCurrentTime(START_TIME);
  const store = createRecordingStore();
  await FORMAT_SCENARIOS[name](createApprovalInbox({ store }), store);
  // Version 0.1.0 ignores `lastError`, and did not write it.
  return store.writes.map((row) => ({ ...row, state: row.state.replace(/,"lastError":"(?:[^"\\]|\\.)*"/, "") }));
}
