// Reads and writes the conversation leases in a store. A read first releases any lease whose holder is dead.

import { ENDED_RETENTION_MS } from "../model/limits.js";
import type { Store } from "../store/interface.js";
import { decodeLeaseRow, encodeLeaseRow, type LeaseState, type StoredLease } from "../store/lease-rows.js";
import type { FailureDetector } from "./failure-detector.js";
import { readBatches } from "./read-batches.js";

/** The last word of the notification for a write that releases a lease. */
export const RELEASED_MARKER = "released";

export interface LeaseRepositoryOwner {
  readonly id: string;
  /** Whether a session in this replica uses the lease `token`. */
  holdsLease(token: string): boolean;
  onLeaseHeld(leaseId: string): void;
  onLeaseReleased(leaseId: string): void;
}

export class LeaseRepository {
  readonly #store: Store;
  readonly #replica: LeaseRepositoryOwner;
  readonly #failureDetector: FailureDetector | undefined;
  /** The time of each release by this replica in the last `ENDED_RETENTION_MS`, by lease id, oldest first. */
  readonly #releaseTimes = new Map<string, number>();

  constructor(store: Store, replica: LeaseRepositoryOwner, failureDetector: FailureDetector | undefined) {
    this.#store = store;
    this.#replica = replica;
    this.#failureDetector = failureDetector;
  }

  async readLease(id: string): Promise<StoredLease | undefined> {
    return (await this.readLeases([id])).get(id);
  }

  /** Resolves to the leases that have a row, by id. */
  async readLeases(ids: string[]): Promise<Map<string, StoredLease>> {
    const leases = new Map<string, StoredLease>();
    for await (const { rows } of readBatches(this.#store, ids, "state")) {
      const batch = rows.map(decodeLeaseRow);
      const holderIds = new Set(batch.flatMap(({ holderId }) => holderId ?? []));
      holderIds.delete(this.#replica.id);
      const deadIds = holderIds.size > 0 ? await this.#failureDetector?.findDeadReplicas([...holderIds]) : undefined;
      for (const lease of batch) {
        const repaired = this.#isAbandoned(lease, deadIds) ? await this.#releaseAbandonedLease(lease) : lease;
        if (repaired) leases.set(lease.id, repaired);
        if (repaired?.holderId) this.#replica.onLeaseHeld(lease.id);
      }
    }
    return leases;
  }

  /** Compare-and-set. Resolves to `undefined` if the stored version is not `expectedVersion`. */
  async writeLease(
    id: string,
    expectedVersion: number | undefined,
    state: LeaseState,
  ): Promise<StoredLease | undefined> {
    const row = encodeLeaseRow(id, expectedVersion, state);
    const isRelease = state.holderId === undefined;
    const notification = `${id} ${this.#replica.id}${isRelease ? ` ${RELEASED_MARKER}` : ""}`;
    if (!(await this.#store.writeRow(row, expectedVersion, notification))) return undefined;
    if (isRelease) this.#recordRelease(id);
    return { ...state, id, version: row.version };
  }

  /** Repeats the releases that a store restart has reverted. No other replica does so while this one is alive. */
  async restoreReleases(): Promise<void> {
    await this.readLeases([...this.#releaseTimes.keys()]);
  }

  /** Whether the holder failed its last liveness check. It may still recover within the grace period. */
  isHolderSuspected({ holderId }: StoredLease): boolean {
    return holderId !== undefined && this.#failureDetector?.isSuspected(holderId) === true;
  }

  #isAbandoned({ holderId, token }: StoredLease, deadIds: Set<string> | undefined): boolean {
    if (holderId === undefined) return false;
    return holderId === this.#replica.id ? !this.#replica.holdsLease(token) : deadIds?.has(holderId) === true;
  }

  async #releaseAbandonedLease({ id, version, token }: StoredLease): Promise<StoredLease | undefined> {
    return (await this.writeLease(id, version, { token, isHolderPresumedDead: true })) ?? this.readLease(id);
  }

  #recordRelease(id: string): void {
    this.#replica.onLeaseReleased(id);
    if (!this.#store.shared) return;
    const now = Date.now();
    for (const [releasedId, releasedAt] of this.#releaseTimes) {
      if (now - releasedAt < ENDED_RETENTION_MS) break;
      this.#releaseTimes.delete(releasedId);
    }
    this.#releaseTimes.delete(id);
    this.#releaseTimes.set(id, now);
  }
}
