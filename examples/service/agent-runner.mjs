// Runs one turn for each prompt and for each answered paused request. Each session closes after its turn.

import { createCortexCodeSession } from "cortex-code-agent-sdk";

/** @typedef {{ id: string, tenant: string }} User */
/** @typedef {import("cortex-code-agent-sdk").CortexCodeSession} Session */
/** @typedef {import("cortex-code-agent-sdk").CortexCodeSessionOptions} Options */

const PAUSE_AFTER_MS = 120_000;

/** @param {import("cortex-code-agent-sdk").ApprovalInbox} inbox @param {Options} commonOptions */
export function startAgentRunner(inbox, commonOptions) {
  /** @type {Set<Session>} */
  const sessions = new Set();

  /** @param {User} user @returns {Options} */
  const buildSessionOptions = (user) => ({
    ...commonOptions,
    // Exclude DATABASE_URL, with which the agent's shell could approve its own requests.
    inheritEnv: ["SNOWFLAKE_HOME"],
    metadata: { user: user.id },
    allowedTools: ["SQL(read-only)"],
    canUseTool: inbox.handler({
      owner: user.tenant,
      requestedBy: user.id,
      approvals: ({ call }) => (call.effects.some(({ action }) => ["drop", "unknown"].includes(action)) ? 2 : 1),
      pauseAfterMs: PAUSE_AFTER_MS,
    }),
  });

  const worker = inbox.admin.startResumeWorker({
    getOptions: ({ owner, requestedBy }) => buildSessionOptions({ id: requestedBy, tenant: owner }),
    runSession: relayEvents,
  });

  return {
    /** @param {User} user @param {string} prompt */
    async startTurn(user, prompt) {
      const session = await createCortexCodeSession(buildSessionOptions(user));
      const closeSession = () => session.close().then(() => sessions.delete(session));
      sessions.add(session);
      void relayEvents(session).catch(console.error).then(closeSession);
      await session.send(prompt).catch((error) => closeSession().then(() => Promise.reject(error)));
    },

    /** Waits for resumed turns, whose answers are already consumed. Closing a session pauses its pending request. */
    shutDown: () => Promise.all([worker.stop(), ...Array.from(sessions, (session) => session.close())]),
  };
}

/** Logs the turn's result. A production service would forward the events to the user. @param {Session} session */
async function relayEvents(session) {
  for await (const event of session.stream()) {
    if (event.type === "result") return console.log(`Turn result: ${JSON.stringify(event.result ?? event.subtype)}`);
  }
}
