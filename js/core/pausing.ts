// The private interface between a session and the inbox, which lets an approval request outlive its call.

import type * as Api from "../../index.js";
import { loadAddon } from "./addon.js";
import { callNative } from "./errors.js";

/** The key of the session's `AttachRequest` function in a handler's context object. */
export const ATTACH: unique symbol = Symbol.for("cortex-code-agent-sdk.attach");

/** The key of the `CreateLease` function on a pausing inbox handler. */
export const CREATE_LEASE: unique symbol = Symbol.for("cortex-code-agent-sdk.createLease");

/** The key of the flag that `outlivesCall` reads from an `AbortSignal`'s `reason`. */
export const OUTLIVES_CALL: unique symbol = Symbol.for("cortex-code-agent-sdk.outlivesCall");

/** The JSON text from which another process can resume a call. Only Rust parses it. */
export type SavedCall = string;

/** A `PermissionResult` with the fields that the inbox adds for the audit record. */
export type InboxAnswer = Api.PermissionResult & { approvers?: string[]; expired?: true; paused?: true };

/** The JSON text of a session's modes, ask rules and deny rules. Only Rust parses it. */
export type Restrictions = string;

export function restrictSavedCall(savedCall: SavedCall, restrictions: Restrictions): SavedCall {
  return callNative(() => loadAddon().addon.restrictSavedCall(savedCall, restrictions));
}

/** One session's conversation leases and pausable requests in an inbox's store. */
export interface SessionLease {
  /** Called when another session has acquired one of the conversations. */
  onLost: (() => void) | undefined;
  /** Rejects with `CONVERSATION_BUSY` or `INBOX_UNAVAILABLE`. */
  acquireConversation(sessionId: string): Promise<void>;
  /** Undoes one `acquireConversation` call, and releases the lease if no other call needs it. Never rejects. */
  cancelAcquisition(sessionId: string): Promise<void>;
  /** Reads the leases from the store. Resolves to the milliseconds for which the session may allow calls. */
  confirmConversations(): Promise<number>;
  /** Adds `restrictions` to the saved calls of the session's open requests. Never rejects. */
  restrictRequests(restrictions: Restrictions): Promise<void>;
  /** Never rejects. */
  releaseConversations(): Promise<void>;
}

export type CreateLease = () => SessionLease;

export interface PausableCall {
  readonly lease: SessionLease;
  /** Includes the restrictions that the session has gained since the request was attached. */
  getSavedCall(): SavedCall;
  /** Returns whether the call may pause. Only one call of a batch may. */
  claimPause(): boolean;
}

export interface Attachment {
  sessionId: string | null;
  /** Absent without `createLease`, or if the call's tool input is unknown. */
  pausing?: PausableCall;
  /** Whether the session has cancelled the call, although its `signal` is not aborted yet. */
  isAbortPending?(): boolean;
}

type AttachRequest = (requestId: string, createLease: CreateLease | undefined) => Attachment;

/** Associates the inbox request `requestId` with the session's call that `context` describes. */
export function attachRequest(
  context: Api.ToolPermissionContext,
  requestId: string,
  createLease: CreateLease | undefined,
): Attachment {
  return (context as { [ATTACH]?: AttachRequest })[ATTACH]?.(requestId, createLease) ?? { sessionId: null };
}

/** Whether the aborted call pauses: its session ended or it timed out, and no other call of its batch pauses. */
export function outlivesCall(signal: AbortSignal): boolean {
  return signal.reason?.[OUTLIVES_CALL] === true;
}

/** The private `$resumed` option. */
export interface ResumedCall {
  saved: SavedCall;
  answer: InboxAnswer;
  requestId: string;
  isFromSubagent: boolean;
}

export interface ReopenedSession {
  session: Api.CortexCodeSession;
  /** Sets the mode that follows an approved plan. */
  restoreMode(): Promise<void>;
  /**
   * Stores the answer's audit record, then sends the prompt. No tool call can run before this is called. It rejects
   * only if the prompt was not sent.
   */
  deliverAnswer(): Promise<void>;
}
