import { onTestFinished } from "vitest";
import { ALLOW } from "../callbacks.js";
import { readUntilResult, startScriptedSession } from "../session.js";
import { createBashCall } from "../tool-calls.js";
import { OWNER_SCOPE, waitForPendingRequests } from "./helpers.js";

export const DEPLOY_CALL = createBashCall("make deploy");

/** Starts a turn with one `step`, and waits until its request is listed in `inbox`. */
export async function startPendingCall(inbox, handlerOptions, step = DEPLOY_CALL, sessionOptions = {}) {
  const options = { canUseTool: inbox.handler({ ...OWNER_SCOPE, ...handlerOptions }), ...sessionOptions };
  const started = await startScriptedSession([[step]], options);
  const finished = started.runTurn();
  finished.catch(() => {});
  const [request] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  return { ...started, finished, request, id: request.id, options: { ...options, cliPath: started.cli.path } };
}

/** Like {@link startPendingCall}, and also waits until the request has paused and its session has closed. */
export async function createPausedRequest(inbox, handlerOptions = {}, step = DEPLOY_CALL, sessionOptions = {}) {
  const pendingCall = await startPendingCall(inbox, { pauseAfterMs: 0, ...handlerOptions }, step, sessionOptions);
  await pendingCall.finished;
  await pendingCall.session.close();
  return pendingCall;
}

/** Like {@link createPausedRequest}, and also allows the request. `inbox` must have no unanswered request. */
export async function createResumableRequest(inbox, step = DEPLOY_CALL, sessionOptions = {}) {
  const pausedRequest = await createPausedRequest(inbox, {}, step, sessionOptions);
  await inbox.respond(pausedRequest.id, ALLOW, OWNER_SCOPE);
  return pausedRequest;
}

/** Starts a resume worker that is stopped when the test finishes. */
export function startWorker(inbox, options) {
  const worker = inbox.admin.startResumeWorker({ runSession: readUntilResult, ...options });
  onTestFinished(worker.stop);
  return worker;
}

/** Calls `inbox.resume` and runs the turn to its result. Resolves to whether `resume` returned a session. */
export async function resumeTurn(inbox, id, options) {
  const session = await inbox.resume(id, options, OWNER_SCOPE);
  if (!session) return false;
  onTestFinished(session.close);
  await readUntilResult(session);
  await session.close();
  return true;
}
