// `inbox.respond`: stores an answer, and waits until its status is known.

import { randomUUID } from "node:crypto";
import type { PermissionResult, RespondStatus } from "../../../index.js";
import type { Replica } from "../cluster/replica.js";
import { RequestWatcher, WATCH_POLL_INTERVAL_MS } from "../cluster/request-watcher.js";
import { evaluateQuorum } from "../model/quorum.js";
import { type AnsweredState, type EndedState, isUnanswered, type UnansweredState } from "../model/state.js";
import { answerRequest, markResumable } from "../model/transitions.js";
import type { Scope } from "../store/interface.js";
import { parseBody, type StoredRequest } from "../store/rows.js";
import { createUnavailableError, STORE_TIMEOUT_MS } from "../store/timeouts.js";
import { type CallInput, createInvalidAnswerError, validateUpdatedInput } from "./validate-answer.js";

/** An allow without `updatedInput` answers no question, so it is classified against this instead of the body. */
const EMPTY_QUESTION_CALL: CallInput = { input: {}, call: { tool: "AskUserQuestion" } };

export async function respondToRequest(
  replica: Replica,
  id: string,
  scope: Scope,
  answer: PermissionResult,
): Promise<RespondStatus> {
  // The body is needed only to validate an `updatedInput`.
  const projection = answer.behavior === "allow" && answer.updatedInput ? "full" : "state";
  const readRequest = () => replica.repository.readRequest(id, scope, projection);
  const answerId = randomUUID();
  const watcher = new RequestWatcher(replica, id);
  try {
    let stored = await readRequest();
    if (!stored) return "gone";
    for (let waitedMs = 0; ; ) {
      if (stored && isUnanswered(stored.state)) {
        const result: WriteResult = await writeAnswer(replica, stored, stored.state, answer, answerId);
        if (typeof result === "string") return result;
        stored = result ?? (await readRequest());
        continue;
      }
      const hasTimedOut = waitedMs >= STORE_TIMEOUT_MS;
      // The holder has not consumed the answer. Once it is `resumable`, a cancellation of the call cannot discard it.
      if (hasTimedOut && stored?.state.stage === "offered" && stored.state.constraints.isPausable) {
        stored = (await replica.repository.writeState(stored, markResumable(stored.state))) ?? (await readRequest());
        continue;
      }
      const status = stored && getStatus(stored.state as AnsweredState | EndedState, answerId);
      if (status) return status;
      if (hasTimedOut) {
        throw createUnavailableError(
          `The process that holds the request ${id} did not confirm the answer within ${STORE_TIMEOUT_MS} ms. ` +
            "Call respond again to get its status.",
        );
      }
      // Wait for the holder to consume the answer or, if the row was evicted, to insert it again.
      const update = await watcher.waitForUpdate(stored);
      if (!update) waitedMs += WATCH_POLL_INTERVAL_MS;
      stored = update && !isUnanswered(update.state) ? update : await readRequest();
    }
  } finally {
    watcher.stopWatching();
  }
}

/** A final status, the answered request, or `undefined` if the compare-and-set failed. */
type WriteResult = RespondStatus | StoredRequest | undefined;

async function writeAnswer(
  { repository, store }: Replica,
  stored: StoredRequest,
  state: UnansweredState,
  answer: PermissionResult,
  answerId: string,
): Promise<WriteResult> {
  const quorum = evaluateQuorum(state, answer, validateAnswerForRequest(stored, answer));
  switch (quorum.type) {
    case "invalid":
      throw createInvalidAnswerError(quorum.reason);
    case "not_permitted":
      return "not_permitted";
    case "counted":
      if (quorum.approvals === state.approvals) return "counted";
      return (await repository.writeState(stored, { ...state, approvals: quorum.approvals })) && "counted";
    case "final": {
      const { result } = quorum;
      const isResumableAllow = state.constraints.isPausable && result.behavior === "allow";
      const volatileRunId = isResumableAllow ? await store.shared?.getVolatileRunId?.() : undefined;
      const finalAnswer = { result, answerId, answeredAt: Date.now(), volatileRunId };
      return repository.writeState(stored, answerRequest(state, finalAnswer));
    }
  }
}

/** Returns the name of the input field that `answer` edits, if any. */
function validateAnswerForRequest(stored: StoredRequest, answer: PermissionResult): string | undefined {
  if (answer.behavior === "deny") return undefined;
  if (answer.updatedInput) return validateUpdatedInput(parseBody(stored).request, answer);
  return stored.state.constraints.kind === "question" ? validateUpdatedInput(EMPTY_QUESTION_CALL, answer) : undefined;
}

/** Returns `undefined` while the holder has not consumed an `offered` answer. */
function getStatus(state: AnsweredState | EndedState, answerId: string): RespondStatus | undefined {
  if (state.stage === "ended") {
    if (state.outcome === "expired" || state.outcome === "gone") return state.outcome;
    return state.answerId === answerId ? "accepted" : "already_answered";
  }
  if (state.stage === "offered") return undefined;
  return state.answer.answerId === answerId ? "accepted" : "already_answered";
}
