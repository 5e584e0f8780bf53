import type * as Api from "../../index.js";
import { assertOptionsObject } from "./arguments.js";
import { Connection } from "./connection.js";
import { createSessionControls } from "./controls.js";
import { createInvalidArgumentError, describeValue } from "./errors.js";
import { EventStream } from "./events.js";
import { flattenInstance } from "./options.js";
import type { ReopenedSession, ResumedCall, SessionLease } from "./pausing.js";
import { PromptSender } from "./prompts.js";

export const createCortexCodeSession: typeof Api.createCortexCodeSession = async (options) =>
  createSessionObject(new Connection("session", options));

/** Starts the CLI on a paused call's conversation, and sends no prompt. The session releases `lease` on ending. */
export async function reopenSession(
  options: Api.CortexCodeSessionOptions,
  lease: SessionLease,
  resumedCall: ResumedCall,
): Promise<ReopenedSession> {
  const resumeOptions = { ...flattenInstance(options), $resumed: resumedCall };
  const connection = new Connection("session", resumeOptions, lease);
  const prompts = new PromptSender(connection);
  return {
    session: await createSessionObject(connection, prompts),
    restoreMode: () => connection.restoreResumedMode(),
    deliverAnswer: () => prompts.expectResult(connection.sendResumePrompt()),
  };
}

async function createSessionObject(
  connection: Connection,
  prompts = new PromptSender(connection),
): Promise<Api.CortexCodeSession> {
  const { pid } = await connection.ready;
  return {
    ...createSessionControls(
      () => connection.ready,
      (request) => connection.sendControl(request),
    ),
    pid,
    send: (message) => prompts.sendPrompt(message),
    turn: (message) => prompts.startTurn(message),
    stream: () => new EventStream(connection.events),
    grants: () => connection.listGrants(),
    revoke(rule) {
      if (typeof rule !== "string")
        throw createInvalidArgumentError(`revoke: rule must be a string, got ${describeValue(rule)}.`);
      return connection.revokeGrant(rule);
    },
    close: () => connection.close(),
    [Symbol.asyncDispose]: () => connection.close(),
  };
}

export const forkSession: typeof Api.forkSession = async (sessionId, forkOptions = {}) => {
  if (typeof sessionId !== "string" || sessionId === "") {
    throw createInvalidArgumentError(
      `forkSession: sessionId must be a non-empty string, got ${describeValue(sessionId)}.`,
    );
  }
  assertOptionsObject("forkSession", forkOptions);
  const { upToMessageId, ...options } = flattenInstance(forkOptions);
  const connection = new Connection("fork", {
    ...options,
    resume: sessionId,
    continue: false,
    forkSession: true,
    resumeSessionAt: upToMessageId,
  });
  const { sessionId: forkedSessionId } = await connection.ready;
  await connection.close();
  return { sessionId: forkedSessionId as string };
};
