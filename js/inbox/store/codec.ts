// The field mapping between the model and stored format 1. The `*Record` types declare the stored names, which must
// never change. Decoding preserves unknown fields, because a newer SDK may add fields under the same format.

import { isObject } from "../../core/index.js";
import type { Approval, FinalAnswer, Outcome, RequestBody, RequestConstraints, RequestState } from "../model/state.js";

/** The format number of `state`, `body` and the `saved` call in the body. */
export const FORMAT_VERSION = 1;

export interface StateRecord {
  stage: "pending" | "paused" | "offered" | "resumable" | "resuming" | "ended";
  terms: ConstraintsRecord;
  undone?: string[] | undefined;
  approvals?: ApprovalRecord[] | undefined;
  answer?: AnswerRecord | undefined;
  failedStarts?: number | undefined;
  lastError?: string | undefined;
  announceAt?: number | undefined;
  outcome?: Outcome | undefined;
  by?: string | undefined;
  ticket?: string | undefined;
  taking?: string | undefined;
  presumed?: true | undefined;
  withdrawn?: true | undefined;
  holder?: string | undefined;
  v: number;
}

interface ConstraintsRecord {
  kind: "tool" | "question" | "plan";
  createdAt: number;
  expiresAt: number;
  pausable: boolean;
  requestedBy?: string | undefined;
  approvals?: number | undefined;
  batch?: string[] | undefined;
}

interface ApprovalRecord {
  by: string;
  message?: string | undefined;
}

interface AnswerRecord {
  /** A public `PermissionResult` with its `approvers`, stored under its public field names. */
  result: FinalAnswer["result"];
  ticket: string;
  givenAt: number;
  lossyRun?: string | undefined;
}

export interface BodyRecord {
  /** A public `ApprovalRequest` without its mutable fields, stored under its public field names. */
  request: RequestBody["request"];
  /** JSON text that only Rust writes and parses. */
  saved?: string | undefined;
  about?: Partial<Record<"sessionId" | "tool" | "callId" | "toolUseId", string | null | undefined>> | undefined;
}

const STATE_FIELDS = new Set<keyof StateRecord>([
  "stage",
  "terms",
  "undone",
  "approvals",
  "answer",
  "failedStarts",
  "lastError",
  "announceAt",
  "outcome",
  "by",
  "ticket",
  "taking",
  "presumed",
  "withdrawn",
  "holder",
  "v",
]);
const CONSTRAINTS_FIELDS = new Set<keyof ConstraintsRecord>([
  "kind",
  "createdAt",
  "expiresAt",
  "pausable",
  "requestedBy",
  "approvals",
  "batch",
]);
const APPROVAL_FIELDS = new Set<keyof ApprovalRecord>(["by", "message"]);
const ANSWER_FIELDS = new Set<keyof AnswerRecord>(["result", "ticket", "givenAt", "lossyRun"]);

export function encodeState(state: RequestState): StateRecord {
  return addUnknownFields(encodeKnownStateFields(state), state.unknownFields);
}

function encodeKnownStateFields(state: RequestState): StateRecord {
  const { stage, rolledBackConsumptionIds: undone, holderId: holder } = state;
  const terms = encodeConstraints(state.constraints);
  const v = FORMAT_VERSION;
  switch (stage) {
    case "pending":
    case "paused":
      return { stage, terms, undone, approvals: state.approvals.map(encodeApproval), holder, v };
    case "offered":
    case "resuming":
      return {
        stage,
        terms,
        undone,
        answer: encodeAnswer(state.answer),
        failedStarts: state.failedStartCount,
        lastError: state.lastResumeError,
        holder,
        v,
      };
    case "resumable": {
      const { failedStartCount: failedStarts, lastResumeError: lastError, announceAt } = state;
      return { stage, terms, undone, answer: encodeAnswer(state.answer), failedStarts, lastError, announceAt, v };
    }
    case "ended": {
      const { outcome, by, answerId: ticket, consumptionId: taking, isHolderPresumedDead: presumed } = state;
      return { stage, terms, undone, outcome, by, ticket, taking, presumed, withdrawn: state.isWithdrawn, v };
    }
  }
}

/** Returns `undefined` if `record.stage` is unknown or a field that the stage requires is missing. */
export function decodeState(record: StateRecord): RequestState | undefined {
  const state = isObject(record.terms) ? decodeKnownStateFields(record) : undefined;
  if (state) state.unknownFields = collectUnknownFields(record, STATE_FIELDS);
  return state;
}

function decodeKnownStateFields(record: StateRecord): RequestState | undefined {
  const { stage, undone: rolledBackConsumptionIds, failedStarts: failedStartCount } = record;
  const constraints = decodeConstraints(record.terms);
  const holderId = record.holder as string;
  switch (stage) {
    case "pending":
    case "paused": {
      if (!Array.isArray(record.approvals) || !record.approvals.every(isObject)) return undefined;
      const approvals = record.approvals.map(decodeApproval);
      if (stage === "paused") return { stage, constraints, rolledBackConsumptionIds, approvals };
      return { stage, constraints, rolledBackConsumptionIds, approvals, holderId };
    }
    case "offered":
    case "resuming":
    case "resumable": {
      if (!isObject(record.answer)) return undefined;
      const answer = decodeAnswer(record.answer);
      const { lastError: lastResumeError, announceAt } = record;
      return stage === "resumable"
        ? { stage, constraints, rolledBackConsumptionIds, answer, failedStartCount, lastResumeError, announceAt }
        : { stage, constraints, rolledBackConsumptionIds, answer, failedStartCount, lastResumeError, holderId };
    }
    case "ended": {
      const { outcome, by, ticket: answerId, taking: consumptionId, presumed: isHolderPresumedDead } = record;
      if (outcome === undefined) return undefined;
      return {
        stage,
        constraints,
        rolledBackConsumptionIds,
        outcome,
        by,
        answerId,
        consumptionId,
        isHolderPresumedDead,
        isWithdrawn: record.withdrawn,
      };
    }
    default:
      return undefined;
  }
}

function encodeConstraints(constraints: RequestConstraints): ConstraintsRecord {
  const {
    kind,
    createdAt,
    expiresAt,
    isPausable: pausable,
    requestedBy,
    requiredApprovalCount: approvals,
    earlierBatchIds: batch,
    unknownFields,
  } = constraints;
  return addUnknownFields({ kind, createdAt, expiresAt, pausable, requestedBy, approvals, batch }, unknownFields);
}

function decodeConstraints(record: ConstraintsRecord): RequestConstraints {
  const { kind, createdAt, expiresAt, pausable: isPausable, requestedBy, approvals: requiredApprovalCount } = record;
  const unknownFields = collectUnknownFields(record, CONSTRAINTS_FIELDS);
  const earlierBatchIds = Array.isArray(record.batch) ? record.batch : undefined;
  return { kind, createdAt, expiresAt, isPausable, requestedBy, requiredApprovalCount, earlierBatchIds, unknownFields };
}

function encodeApproval({ by, message, unknownFields }: Approval): ApprovalRecord {
  return addUnknownFields({ by, message }, unknownFields);
}

function decodeApproval(record: ApprovalRecord): Approval {
  return { by: record.by, message: record.message, unknownFields: collectUnknownFields(record, APPROVAL_FIELDS) };
}

function encodeAnswer({ result, answerId, answeredAt, volatileRunId, unknownFields }: FinalAnswer): AnswerRecord {
  return addUnknownFields({ result, ticket: answerId, givenAt: answeredAt, lossyRun: volatileRunId }, unknownFields);
}

function decodeAnswer(record: AnswerRecord): FinalAnswer {
  const { result, ticket: answerId, givenAt: answeredAt, lossyRun: volatileRunId } = record;
  return { result, answerId, answeredAt, volatileRunId, unknownFields: collectUnknownFields(record, ANSWER_FIELDS) };
}

/** Returns `undefined` if `record` has only `knownNames`. Rest destructuring would add about 3 µs to each row. */
function collectUnknownFields(record: object, knownNames: ReadonlySet<string>): object | undefined {
  if (Object.keys(record).every((name) => knownNames.has(name))) return undefined;
  return Object.fromEntries(Object.entries(record).filter(([name]) => !knownNames.has(name)));
}

function addUnknownFields<Fields>(record: Fields, unknownFields: object | undefined): Fields {
  return unknownFields ? { ...record, ...unknownFields } : record;
}

/** A decoded body is never encoded again, so `RequestBody` needs no `unknownFields`. See `updateSavedCall`. */
export function encodeBody({ request, savedCall, warningContext }: RequestBody): BodyRecord {
  const { sessionId, tool, callId, toolUseId } = warningContext ?? {};
  return { request, saved: savedCall, about: warningContext && { sessionId, tool, callId, toolUseId } };
}

export function decodeBody({ request, saved, about }: BodyRecord): RequestBody {
  const { sessionId = null, tool = null, callId = null, toolUseId = null } = about ?? {};
  return { request, savedCall: saved, warningContext: about && { sessionId, tool, callId, toolUseId } };
}
