// One session's exclusive lease on one conversation. It depends on no clock synchronization: the lease lasts until it
// is released or its replica is found dead, and each process measures `LEASE_CONFIRMATION_MS` on its own clock.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { CortexCodeError, describeValue } from "../../core/index.js";
import { LEASE_CONFIRMATION_MS } from "../model/limits.js";
import { type StoredLease, toLeaseId } from "../store/lease-rows.js";
import type { LeaseHolder, Replica } from "./replica.js";
import { WATCH_POLL_INTERVAL_MS } from "./request-watcher.js";

export const isBusyError = (error: unknown): boolean =>
  error instanceof CortexCodeError && error.code === "CONVERSATION_BUSY";

export class ConversationLease implements LeaseHolder {
  readonly id: string;
  readonly token: string = randomUUID();
  readonly #replica: Replica;
  readonly #sessionId: string;
  readonly #onLost: () => void;
  readonly #removeFromReplica: () => void;
  /** The row's version when this session last held it. `undefined` until the lease is first acquired. */
  #heldVersion: number | undefined;
  /** The version that an acquiring write expected, while that write may still be applied. */
  #unconfirmedWrite: { expectedVersion: number | undefined } | undefined;
  /** The previous holder was presumed dead, and `LEASE_CONFIRMATION_MS` has not elapsed since the acquisition. */
  #mustWaitForPreviousHolder = false;
  #isReleasing = false;
  #lastOperation: Promise<unknown> = Promise.resolve();
  #operationCount = 0;

  /** `onLost` is called when a poll finds that another session has acquired the lease. */
  constructor(replica: Replica, sessionId: string, onLost: () => void) {
    this.id = toLeaseId(sessionId);
    this.#replica = replica;
    this.#sessionId = sessionId;
    this.#onLost = onLost;
    this.#removeFromReplica = replica.addLeaseHolder(this);
  }

  /** Acquires the lease, or verifies with a new read that it is still held. Rejects with `CONVERSATION_BUSY`. */
  confirmLease(): Promise<void> {
    return this.#enqueueOperation(() => this.#acquireOrVerify());
  }

  /** Never rejects. If the store is unavailable, each poll retries. */
  releaseLease(): Promise<void> {
    this.#isReleasing = true;
    return this.#enqueueOperation(() => this.#writeRelease()).then(this.#removeFromReplica, () => {
      if (this.#replica.store.shared?.isClosed()) this.#removeFromReplica();
    });
  }

  onPoll(stored: StoredLease | undefined): void {
    if (this.#operationCount > 0) return;
    if (this.#isReleasing) void this.releaseLease();
    else if (!this.#isOwnLease(stored)) this.confirmLease().catch((error) => isBusyError(error) && this.#onLost());
  }

  #enqueueOperation(runOperation: () => Promise<void>): Promise<void> {
    this.#operationCount++;
    const operation = this.#lastOperation.then(runOperation).finally(() => this.#operationCount--);
    this.#lastOperation = operation.catch(() => {});
    return operation;
  }

  async #acquireOrVerify(): Promise<void> {
    const { leases } = this.#replica;
    await this.#replica.ensureLease();
    let stored = await leases.readLease(this.id);
    while (!this.#isOwnLease(stored)) {
      if (this.#isReleasing || this.#wasAcquiredByAnotherSession(stored)) throw this.#createBusyError();
      if (stored?.holderId === undefined) {
        stored = (await this.#writeAcquisition(stored)) ?? (await leases.readLease(this.id));
      } else if (leases.isHolderSuspected(stored)) {
        // Poll until the failure detector either clears the holder or declares it dead.
        await sleep(WATCH_POLL_INTERVAL_MS);
        stored = await leases.readLease(this.id);
      } else throw this.#createBusyError();
    }
    this.#heldVersion = stored?.version;
    this.#unconfirmedWrite = undefined;
    if (this.#mustWaitForPreviousHolder) await sleep(LEASE_CONFIRMATION_MS);
    this.#mustWaitForPreviousHolder = false;
  }

  async #writeAcquisition(released: StoredLease | undefined): Promise<StoredLease | undefined> {
    const { leases, id: holderId } = this.#replica;
    this.#mustWaitForPreviousHolder ||= released?.isHolderPresumedDead === true && released.token !== this.token;
    this.#unconfirmedWrite = { expectedVersion: released?.version };
    const written = await leases.writeLease(this.id, released?.version, { token: this.token, holderId });
    this.#unconfirmedWrite = undefined;
    if (written) this.#heldVersion = written.version;
    return written;
  }

  async #writeRelease(): Promise<void> {
    if (this.#heldVersion === undefined && !this.#unconfirmedWrite) return;
    const { leases } = this.#replica;
    const state = { token: this.token, isHolderPresumedDead: this.#mustWaitForPreviousHolder || undefined };
    for (;;) {
      const stored = await leases.readLease(this.id);
      // Writing a new version makes the compare-and-set of an acquisition that is still in flight fail.
      const isWriteInFlight = this.#unconfirmedWrite && this.#unconfirmedWrite.expectedVersion === stored?.version;
      if (!this.#isOwnLease(stored) && !isWriteInFlight) return;
      if (await leases.writeLease(this.id, stored?.version, state)) return;
    }
  }

  #isOwnLease(stored: StoredLease | undefined): boolean {
    return stored?.token === this.token && stored.holderId !== undefined;
  }

  /** A missing row or an older version means that the store has lost data, and the lease is then stored again. */
  #wasAcquiredByAnotherSession(stored: StoredLease | undefined): boolean {
    if (this.#heldVersion === undefined || !stored) return false;
    return stored.token !== this.token && stored.version > this.#heldVersion;
  }

  #createBusyError(): CortexCodeError {
    return new CortexCodeError(
      "CONVERSATION_BUSY",
      `Another session holds the lease on the conversation ${describeValue(this.#sessionId)}. ` +
        "Retry after that session has closed.",
    );
  }
}
