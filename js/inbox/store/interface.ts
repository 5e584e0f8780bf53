// The operations that an inbox requires of a store: read, compare-and-set and notify. A store treats `state` and
// `body` as opaque text. The state machine is in `model/transitions.ts`.

import type { InboxStore } from "../../../index.js";
import type { Queue } from "../model/state.js";

/** An owner as JSON text, or `null` for no owner. The quotes distinguish the owner `"null"` from no owner. */
export type OwnerKey = string;

export const toOwnerKey = (owner: string | undefined): OwnerKey => JSON.stringify(owner ?? null);

export const ALL_OWNERS = Symbol("all owners");
export type Scope = OwnerKey | typeof ALL_OWNERS;

/** The columns that a read returns. Only `full` includes `body`, which can be megabytes long. */
export type Projection = "state" | "full";

export interface Row {
  /** Ids sort by creation time. */
  id: string;
  owner: OwnerKey;
  /** Changes on every write. */
  version: number;
  /** The mutable part of the request, as JSON. */
  state: string;
  /** The call that the request is about, as JSON. */
  body: string | undefined;
}

/** A read returns rows until their `state` and `body` total this size, so it always returns at least one. */
export const MAX_PAGE_BYTES = 1_000_000;

/** A row that exists, but that a read left out because of `MAX_PAGE_BYTES`. */
export interface OmittedRow {
  id: string;
  state: undefined;
}

export const isCompleteRow = (row: Row | OmittedRow): row is Row => row.state !== undefined;

/** If `body` is `undefined`, the store keeps the existing body. */
export interface RowUpdate extends Row {
  /** `undefined` for a conversation lease, and for an ended request, whose body the store deletes. */
  queue: Queue | undefined;
  /** The minimum time for which the store must retain the row. */
  retentionMs: number;
}

export interface PageQuery {
  queue: Queue;
  scope: Scope;
  /** The exclusive lower bound of the ids. */
  after: string;
  limit: number;
}

/** Every method rejects with `INBOX_UNAVAILABLE` if the store fails or times out. */
export interface Store extends InboxStore {
  /** Returns the rows that exist, in any order. */
  readRows(ids: string[], projection: Projection): Promise<(Row | OmittedRow)[]>;
  /** Returns rows in id order. A page is the last if it has fewer than `query.limit` rows and none is omitted. */
  readPage(query: PageQuery, projection: Projection): Promise<(Row | OmittedRow)[]>;
  /**
   * Writes `row` and publishes `notification` if the stored version equals `expectedVersion` (`undefined`: no row).
   * Resolves to whether it wrote. After a rejection, the write may have been applied or may still be applied.
   */
  writeRow(row: RowUpdate, expectedVersion: number | undefined, notification: string): Promise<boolean>;
  /** Absent for a single-process store. */
  readonly shared?: SharedStore;
}

/** How long a replica's lease is valid after a renewal. */
export const LEASE_MS = 20_000;

export interface SharedStore {
  /** Whether the user has permanently closed the client or pool. */
  isClosed(): boolean;
  /** Opens a dedicated connection that receives notifications. Its socket does not keep the event loop alive. */
  openListener(replicaId: string, callbacks: ListenerCallbacks): Promise<StoreListener>;
  /** Returns one result for each of `replicaIds`, in the same order. */
  getLiveness(replicaIds: string[]): Promise<Liveness[]>;
  /** Returns a lower bound of the server's uptime. */
  getUptimeMs(): Promise<number>;
  /** Returns an id that changes when the server restarts, or `undefined` if a restart cannot lose writes. */
  getVolatileRunId?(): Promise<string | undefined>;
}

export interface ListenerCallbacks {
  onNotification(payload: string): void;
  onDisconnect(): void;
}

export interface StoreListener {
  sendPing(): Promise<unknown>;
  renewLease(): Promise<unknown>;
  closeConnection(): void;
}

/** A killed process loses its connection immediately. A suspended process stays connected, but its lease expires. */
export interface Liveness {
  isConnected: boolean;
  hasLease: boolean;
}
