// Converts between a store's rows and decoded requests.

import { randomInt } from "node:crypto";
import { CortexCodeError, type SavedCall } from "../../core/index.js";
import { getQueue, getRetentionDeadline, type RequestBody, type RequestState } from "../model/state.js";
import {
  type BodyRecord,
  decodeBody,
  decodeState,
  encodeBody,
  encodeState,
  FORMAT_VERSION,
  type StateRecord,
} from "./codec.js";
import type { OwnerKey, Row, RowUpdate } from "./interface.js";

/** The row that a compare-and-set replaces. */
export interface WriteTarget {
  id: string;
  owner: OwnerKey;
  /** The expected version, or `undefined` if no row is expected. */
  version?: number | undefined;
  /** A {@link RequestBody} as JSON text, so that each consumer parses its own copy. */
  body: string | undefined;
}

export interface StoredRequest extends WriteTarget {
  version: number;
  state: RequestState;
}

/** Returns the error instead of throwing it, so that one malformed row does not fail a page. */
export function decodeRow({ id, owner, version, state: stateJson, body }: Row): StoredRequest | CortexCodeError {
  const record = parseJsonOrNull<StateRecord>(stateJson);
  if (record && record.v > FORMAT_VERSION) {
    return createDecodeError(
      id,
      `is stored in format ${record.v}, and this version of the SDK reads format ${FORMAT_VERSION}. Upgrade the SDK`,
    );
  }
  const state = record?.v === FORMAT_VERSION ? decodeState(record) : undefined;
  return state ? { id, owner, version, state, body } : createMalformedError(id, "state");
}

export function encodeRow({ id, owner, version, body }: WriteTarget, state: RequestState): RowUpdate {
  const now = Date.now();
  return {
    id,
    owner,
    version: createNextVersion(version, now),
    state: JSON.stringify(encodeState(state)),
    body,
    queue: getQueue(state),
    retentionMs: Math.ceil(getRetentionDeadline(state, now) - now),
  };
}

/** Derived from the time: after a restart from a snapshot, a counter would reuse a version for a different state. */
export function createNextVersion(version: number | undefined, now: number): number {
  return Math.max((version ?? 0) + 1, now * 1000) + randomInt(1000);
}

/** Returns `body` with `update` applied to its saved call, and every other field unchanged. */
export function updateSavedCall(body: string, update: (savedCall: SavedCall) => SavedCall): string {
  const record = parseJsonOrNull<BodyRecord>(body);
  return record?.saved === undefined ? body : JSON.stringify({ ...record, saved: update(record.saved) });
}

export function serializeBody(body: RequestBody): string {
  return JSON.stringify(encodeBody(body));
}

/** The request must be open and must have been read with the `full` projection. Throws if its body is malformed. */
export function parseBody({ id, body = "" }: WriteTarget): RequestBody {
  const record = parseJsonOrNull<BodyRecord>(body);
  if (!record?.request) throw createMalformedError(id, "body");
  return decodeBody(record);
}

function createMalformedError(id: string, column: "state" | "body"): CortexCodeError {
  return createDecodeError(id, `is malformed in the store: its ${column} is not valid in format ${FORMAT_VERSION}`);
}

function createDecodeError(id: string, reason: string): CortexCodeError {
  return new CortexCodeError("INBOX_UNAVAILABLE", `The request ${id} ${reason}.`);
}

export function parseJsonOrNull<Parsed>(json: string): Parsed | null {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}
