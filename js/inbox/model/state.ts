// The data of an approval request: its body and its state. `store/codec.ts` maps these types to the
// stored format, so their fields can be renamed. Timestamps are milliseconds since the Unix epoch.

import type { ApprovalRequest, InboxEvent } from "../../../index.js";
import type { InboxAnswer, SavedCall, WarningContext } from "../../core/index.js";
import { ENDED_RETENTION_MS, MAX_REQUEST_LIFETIME_MS } from "./limits.js";

export type Outcome = Extract<InboxEvent, { type: "settled" }>["outcome"];

/** Requests in `unanswered` wait for an approver. Those in `answered` wait for a replica to consume the answer. */
export type Queue = "unanswered" | "answered";

export type StoredWarningContext = Partial<WarningContext>;

export interface RequestBody {
  request: Omit<ApprovalRequest, "status" | "approvers" | "answer" | "lastResumeError">;
  /** Present if the request is pausable. It is the only part of the body that changes. The API never returns it. */
  savedCall?: SavedCall | undefined;
  /** The session and call ids, stored so that a warning in any replica can include them. */
  warningContext?: StoredWarningContext | undefined;
}

interface Extensible {
  /** Stored fields that a newer SDK version added. The codec writes them back unchanged. */
  unknownFields?: object | undefined;
}

/** The part of the state that is fixed when the request is created. */
export interface RequestConstraints extends Extensible {
  kind: ApprovalRequest["kind"];
  createdAt: number;
  expiresAt: number;
  isPausable: boolean;
  requestedBy?: string | undefined;
  /** Defined whenever the `approvals` option is set, even if its value is 1. */
  requiredApprovalCount?: number | undefined;
  /** The session's pausable requests that were already waiting. After a crash, only the oldest of a batch pauses. */
  earlierBatchIds?: string[] | undefined;
}

export interface Approval extends Extensible {
  by: string;
  /** A plan approver's `updatedInput.message`. */
  message?: string | undefined;
}

export interface FinalAnswer extends Extensible {
  result: InboxAnswer;
  /** A random id, by which `respond` distinguishes its own answer from an equal one. */
  answerId: string;
  answeredAt: number;
  /** The store's `getVolatileRunId()` at `answeredAt`. If that changes, the record of a consumption may be lost. */
  volatileRunId?: string | undefined;
}

interface BaseState extends Extensible {
  constraints: RequestConstraints;
  /** The `consumptionId` of each consumption that was rolled back because the answer reached no session. */
  rolledBackConsumptionIds?: string[] | undefined;
}

/** `holderId` identifies the replica in which the call waits. */
export type UnansweredState = BaseState & { approvals: Approval[] } & (
    | { stage: "pending"; holderId: string }
    | { stage: "paused"; holderId?: undefined }
  );

interface BaseAnsweredState extends BaseState {
  answer: FinalAnswer;
  failedStartCount?: number | undefined;
  lastResumeError?: string | undefined;
}

/** `holderId` identifies the replica in which the call waits (`offered`), or which is starting the CLI (`resuming`). */
export type AnsweredState = BaseAnsweredState &
  (
    | { stage: "offered" | "resuming"; holderId: string }
    | { stage: "resumable"; holderId?: undefined; announceAt?: number | undefined }
  );

export interface EndedState extends BaseState {
  stage: "ended";
  holderId?: undefined;
  outcome: Outcome;
  by?: string | undefined;
  /** The `answerId` of the consumed answer. */
  answerId?: string | undefined;
  /** A random id, by which the consumer recognizes its own write if the store's reply was lost. */
  consumptionId?: string | undefined;
  /** The request ended unanswered because its holder was presumed dead. A holder that is alive restores it. */
  isHolderPresumedDead?: true | undefined;
  /** `withdraw` ended the request. Unlike the cancellation of its call, that overrides an accepted answer. */
  isWithdrawn?: true | undefined;
}

export type OpenState = UnansweredState | AnsweredState;
export type RequestState = OpenState | EndedState;

export const isUnanswered = (state: RequestState): state is UnansweredState => "approvals" in state;
export const isAnswered = (state: RequestState): state is AnsweredState => "answer" in state;

/** Whether `respond` may have reported the answer as `accepted`. An `offered` answer has not been reported yet. */
export const hasAcceptedAnswer = ({ stage }: RequestState): boolean => stage === "resumable" || stage === "resuming";

export function getQueue(state: RequestState): Queue | undefined {
  if (state.stage === "ended") return undefined;
  return isUnanswered(state) ? "unanswered" : "answered";
}

export function getOutcome({ result }: FinalAnswer): Outcome {
  return result.behavior === "allow" ? "allowed" : "denied";
}

export function getExpiryTime(state: OpenState): number {
  const { isPausable, expiresAt } = state.constraints;
  return isAnswered(state) && isPausable ? state.answer.answeredAt + MAX_REQUEST_LIFETIME_MS : expiresAt;
}

/**
 * Returns the time until which the store must retain the row. An ended pausable request is retained until `expiresAt`.
 * Otherwise a suspended holder could continue, treat the missing row as an eviction, and store the request again.
 */
export function getRetentionDeadline(state: RequestState, now: number): number {
  if (state.stage !== "ended") return Math.max(getExpiryTime(state), now) + ENDED_RETENTION_MS;
  return Math.max(now + ENDED_RETENTION_MS, state.constraints.isPausable ? state.constraints.expiresAt : 0);
}

/** Mutates and returns `body.request`, so each caller must pass its own parsed `body`. */
export function toPublicRequest({ request }: RequestBody, state: OpenState): ApprovalRequest {
  if (!isAnswered(state)) {
    return Object.assign(request, { status: state.stage, approvers: state.approvals.map(({ by }) => by) });
  }
  const { approvers = [], ...answer } = structuredClone(state.answer.result);
  if (state.stage === "offered") return Object.assign(request, { status: "pending" as const, approvers });
  const { lastResumeError } = state;
  const errorField = lastResumeError === undefined ? undefined : { lastResumeError };
  return Object.assign(request, { status: "resumable" as const, approvers, answer }, errorField);
}
