// The state machine of a request, as pure functions. The caller stores each result by compare-and-set, so at most one
// transition from a given version succeeds.
//
//   pending ──answer──▶ offered ──consume (the waiting call)─────────────▶ ended
//      │                   │                                                 ▲
//      │ release           │ release                                         │ consume
//      ▼                   ▼                                                 │
//   paused ───answer──▶ resumable ◀──release─── resuming ────────────────────┘
//                          └──────────claim────────▲
//
// Releasing a request that is not pausable ends it, and so do the expiry and the withdrawal of any request.
// A grant that allows the waiting call ends a `pending` request.
// A session receives an answer only after its consumption is stored, so an answer is used at most once.

import { INITIAL_RESUME_BACKOFF_MS, MAX_RESUME_BACKOFF_MS, MAX_RESUME_ERROR_LENGTH } from "./limits.js";
import {
  type AnsweredState,
  type EndedState,
  type FinalAnswer,
  getOutcome,
  hasAcceptedAnswer,
  isAnswered,
  type OpenState,
  type Outcome,
  type RequestState,
  type UnansweredState,
} from "./state.js";

export function answerRequest({ constraints, holderId }: UnansweredState, answer: FinalAnswer): AnsweredState {
  if (holderId === undefined) return { stage: "resumable", constraints, answer };
  return { stage: "offered", constraints, answer, holderId };
}

export function claimRequest(state: AnsweredState, holderId: string): AnsweredState {
  return { ...markResumable(state), stage: "resuming", holderId };
}

export function markResumable(state: AnsweredState): AnsweredState & { stage: "resumable" } {
  const { constraints, rolledBackConsumptionIds, answer, failedStartCount, lastResumeError } = state;
  return { stage: "resumable", constraints, rolledBackConsumptionIds, answer, failedStartCount, lastResumeError };
}

/** Delays the next `resumable` event. Subscribers call `resume` on each one, so a failing CLI would busy-loop. */
export function recordFailedStart(state: AnsweredState, errorMessage: string, now: number): AnsweredState {
  const { failedStartCount = 0 } = state;
  const announceAt = now + Math.min(INITIAL_RESUME_BACKOFF_MS * 2 ** failedStartCount, MAX_RESUME_BACKOFF_MS);
  const lastResumeError = errorMessage.slice(0, MAX_RESUME_ERROR_LENGTH);
  return { ...markResumable(state), failedStartCount: failedStartCount + 1, lastResumeError, announceAt };
}

export function consumeAnswer(state: AnsweredState, consumptionId: string): EndedState {
  const { constraints, rolledBackConsumptionIds, answer } = state;
  const { result, answerId } = answer;
  const outcome = getOutcome(answer);
  return { stage: "ended", constraints, rolledBackConsumptionIds, outcome, by: result.by, answerId, consumptionId };
}

/** Only the replica that wrote `consumptionId` may store the result, and only if no session received the answer. */
export function rollBackConsumption(previousState: AnsweredState, consumptionId: string): AnsweredState {
  const { rolledBackConsumptionIds = [] } = previousState;
  return { ...previousState, rolledBackConsumptionIds: [...rolledBackConsumptionIds, consumptionId] };
}

export function endRequest({ constraints, rolledBackConsumptionIds }: RequestState, outcome: Outcome): EndedState {
  return { stage: "ended", constraints, rolledBackConsumptionIds, outcome };
}

/** Only the holder stores the result. It is the only `allowed` state without a `consumptionId`. */
export function settleByGrant(state: UnansweredState, by: string | undefined): EndedState {
  return { ...endRequest(state, "allowed"), by };
}

export function isSettledByGrant(state: RequestState): boolean {
  return state.stage === "ended" && state.outcome === "allowed" && state.consumptionId === undefined;
}

export function withdrawRequest(state: RequestState): EndedState {
  return { ...endRequest(state, "gone"), isWithdrawn: true };
}

export function abandonRequest(state: RequestState): EndedState {
  return { ...endRequest(state, "gone"), isHolderPresumedDead: true };
}

/** The transition for a request whose holder has stopped waiting or is presumed dead. */
export function releaseRequest(state: OpenState): RequestState {
  const { constraints } = state;
  if (isAnswered(state)) return constraints.isPausable ? markResumable(state) : endRequest(state, "gone");
  if (constraints.isPausable) return { stage: "paused", constraints, approvals: state.approvals };
  return abandonRequest(state);
}

/**
 * Returns the state to write again if the store reverts `state`: an ended state, or an unconsumed denial.
 * An unconsumed allow is excluded, because writing it again could cause it to be used twice.
 */
export function getIrreversibleState(state: RequestState): RequestState | undefined {
  if (state.stage === "ended") return state.isHolderPresumedDead ? undefined : state;
  return isDenied(state) && state.constraints.isPausable ? markResumable(state) : undefined;
}

/** Whether `storedState` shows that the store has lost `irreversibleState`, as after a restart from a snapshot. */
export function isReverted(storedState: RequestState, irreversibleState: RequestState): boolean {
  if (irreversibleState.stage !== "ended") return storedState.stage !== "ended" && !isDenied(storedState);
  const { consumptionId, outcome, isWithdrawn } = irreversibleState;
  // The holder records a cancellation before it is stored, and another replica may accept an answer in between.
  if (outcome === "gone" && !isWithdrawn && hasAcceptedAnswer(storedState)) return false;
  if (consumptionId !== undefined && storedState.rolledBackConsumptionIds?.includes(consumptionId)) return false;
  if (storedState.stage !== "ended" || storedState.isHolderPresumedDead) return true;
  return consumptionId !== undefined && storedState.consumptionId === undefined;
}

function isDenied(state: RequestState): state is AnsweredState {
  return isAnswered(state) && state.answer.result.behavior === "deny";
}
