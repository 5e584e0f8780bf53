// Detects dead replicas. A false positive cannot run a call twice, because every transition is a compare-and-set.
// At worst it pauses a request early, ends it with the outcome `gone`, or lets a session lose its conversation lease.

import type { SharedStore } from "../store/interface.js";

/** How long a replica may lack either its connection or its lease before it is considered dead. */
const GRACE_PERIOD_MS = 2000;
/** A suspicion that no check has confirmed for this long is discarded: the replica may have recovered in between. */
const SUSPICION_TTL_MS = 60_000;

export class FailureDetector {
  readonly #store: SharedStore;
  readonly #suspicions = new Map<string, { firstFailedAt: number; lastFailedAt: number }>();

  constructor(store: SharedStore) {
    this.#store = store;
  }

  /** Whether the replica lacked its connection or its lease at the last check. */
  isSuspected(replicaId: string): boolean {
    return this.#suspicions.has(replicaId);
  }

  async findDeadReplicas(replicaIds: string[]): Promise<Set<string>> {
    const liveness = await this.#store.getLiveness(replicaIds);
    const now = Date.now();
    for (const [id, { lastFailedAt }] of this.#suspicions) {
      if (now - lastFailedAt > SUSPICION_TTL_MS) this.#suspicions.delete(id);
    }
    const deadIds = new Set<string>();
    for (const [index, id] of replicaIds.entries()) {
      const { isConnected, hasLease } = liveness[index] ?? {};
      if (isConnected && hasLease) {
        this.#suspicions.delete(id);
        continue;
      }
      const firstFailedAt = this.#suspicions.get(id)?.firstFailedAt ?? now;
      this.#suspicions.set(id, { firstFailedAt, lastFailedAt: now });
      if ((!isConnected && !hasLease) || now - firstFailedAt >= GRACE_PERIOD_MS) deadIds.add(id);
    }
    return deadIds;
  }
}
