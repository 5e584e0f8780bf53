// The stored form of a conversation lease. It is a row beside the requests, so it needs no other table or privilege.
// Versions without leases never read it, because it is in no queue and its id is not a request id.

import { createHash } from "node:crypto";
import { ENDED_RETENTION_MS, MAX_REQUEST_LIFETIME_MS } from "../model/limits.js";
import { FORMAT_VERSION } from "./codec.js";
import { type Row, type RowUpdate, toOwnerKey } from "./interface.js";
import { createNextVersion, parseJsonOrNull } from "./rows.js";

const LEASE_ID_PATTERN = /^conversation-[0-9a-f]{64}$/;

export interface LeaseState {
  /** A random id of the session that holds the lease, or that held it last. */
  token: string;
  /** The replica of that session. `undefined` if the lease is released. */
  holderId?: string | undefined;
  /** Another replica released the lease, so its session may still allow calls for `LEASE_CONFIRMATION_MS`. */
  isHolderPresumedDead?: true | undefined;
}

export interface StoredLease extends LeaseState {
  id: string;
  version: number;
}

/** The stored names, which must never change. */
interface LeaseRecord {
  token: string;
  holder?: string | undefined;
  presumed?: true | undefined;
  v: number;
}

/** The CLI chooses `sessionId`, so it is hashed to a bounded length and alphabet. */
export const toLeaseId = (sessionId: string): string =>
  `conversation-${createHash("sha256").update(sessionId).digest("hex")}`;

export const isLeaseId = (text: string): boolean => LEASE_ID_PATTERN.test(text);

/** A malformed row is treated as that of a dead holder, so that it cannot block its conversation. */
export function decodeLeaseRow({ id, version, state }: Row): StoredLease {
  const record = parseJsonOrNull<LeaseRecord>(state);
  if (typeof record?.token !== "string") return { id, version, token: "", isHolderPresumedDead: true };
  return { id, version, token: record.token, holderId: record.holder, isHolderPresumedDead: record.presumed };
}

export function encodeLeaseRow(id: string, expectedVersion: number | undefined, state: LeaseState): RowUpdate {
  const { token, holderId: holder, isHolderPresumedDead: presumed } = state;
  return {
    id,
    owner: toOwnerKey(undefined),
    version: createNextVersion(expectedVersion, Date.now()),
    state: JSON.stringify({ token, holder, presumed, v: FORMAT_VERSION } satisfies LeaseRecord),
    body: undefined,
    queue: undefined,
    retentionMs: holder === undefined ? ENDED_RETENTION_MS : MAX_REQUEST_LIFETIME_MS,
  };
}
