// Everything that one session has in the store: its conversation leases, and the restrictions in its saved calls.

import {
  describeError,
  emitWarning,
  type Restrictions,
  restrictSavedCall,
  type SessionLease,
} from "../../core/index.js";
import { ConversationLease, isBusyError } from "../cluster/conversation-lease.js";
import { PeriodicTask } from "../cluster/periodic-task.js";
import type { Replica } from "../cluster/replica.js";
import { LEASE_CONFIRMATION_MS, MAX_REQUEST_LIFETIME_MS } from "../model/limits.js";
import { ALL_OWNERS } from "../store/interface.js";
import { updateSavedCall, type WriteTarget } from "../store/rows.js";
import { retryTransientErrors } from "../store/timeouts.js";

const RESTRICTION_RETRY_INTERVAL_MS = 1000;

/** A pausable request of the session that may not have ended. */
interface OpenRequest {
  /** The replica of the handler that created the request. A session can use handlers of several inboxes. */
  replica: Replica;
  /** The row that the call inserts if it is missing. `undefined` after the call has stopped waiting. */
  target: WriteTarget | undefined;
  unstoredRestrictions: Restrictions[];
}

export class InboxSessionLease implements SessionLease {
  onLost: (() => void) | undefined;
  readonly #replica: Replica;
  readonly #leasesBySessionId = new Map<string, ConversationLease>();
  /** The `acquireConversation` calls for each lease, less its `cancelAcquisition` calls. */
  readonly #acquisitionCounts = new Map<string, number>();
  readonly #cancelledLeases = new WeakSet<ConversationLease>();
  readonly #openRequests = new Map<string, OpenRequest>();
  readonly #retryTask = new PeriodicTask(() => this.#retryRestrictions(), RESTRICTION_RETRY_INTERVAL_MS);
  #isReleasing = false;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  async acquireConversation(sessionId: string): Promise<void> {
    this.#acquisitionCounts.set(sessionId, (this.#acquisitionCounts.get(sessionId) ?? 0) + 1);
    if (this.#isReleasing || this.#leasesBySessionId.has(sessionId)) return;
    const lease = new ConversationLease(this.#replica, sessionId, () => {
      if (!this.#cancelledLeases.has(lease)) this.onLost?.();
    });
    this.#leasesBySessionId.set(sessionId, lease);
    try {
      await lease.confirmLease();
    } catch (error) {
      // After a store failure the lease is retained, so that polls and `confirmConversations` retry the acquisition.
      if (isBusyError(error)) {
        this.#leasesBySessionId.delete(sessionId);
        void lease.releaseLease();
      }
      throw error;
    }
  }

  async cancelAcquisition(sessionId: string): Promise<void> {
    const remainingCount = (this.#acquisitionCounts.get(sessionId) ?? 0) - 1;
    if (remainingCount > 0) return void this.#acquisitionCounts.set(sessionId, remainingCount);
    const lease = this.#leasesBySessionId.get(sessionId);
    this.#acquisitionCounts.delete(sessionId);
    this.#leasesBySessionId.delete(sessionId);
    if (lease) this.#cancelledLeases.add(lease);
    await lease?.releaseLease();
  }

  async confirmConversations(): Promise<number> {
    const leases = [...this.#leasesBySessionId.values()];
    try {
      // Retry, because a failure denies a call whose answer may already be consumed.
      await retryTransientErrors(
        () => Promise.all(leases.map((lease) => this.#confirmLease(lease))),
        (error) => !isBusyError(error) && !this.#replica.store.shared?.isClosed(),
      );
    } catch (error) {
      if (isBusyError(error)) this.onLost?.();
      throw error;
    }
    // No other process can take a lease from a single-process store.
    return this.#replica.store.shared ? LEASE_CONFIRMATION_MS : MAX_REQUEST_LIFETIME_MS;
  }

  /** The ids of the requests in `replica` whose calls are waiting, oldest first. */
  listWaitingIds(replica: Replica): string[] {
    return [...this.#openRequests].flatMap(([id, request]) =>
      request.target && request.replica === replica ? id : [],
    );
  }

  /** Returns a function to call when the call stops waiting, with whether its request may still be open. */
  trackRequest(replica: Replica, target: WriteTarget): (mayBeOpen: boolean) => void {
    const request: OpenRequest = { replica, target, unstoredRestrictions: [] };
    this.#openRequests.set(target.id, request);
    return (mayBeOpen) => {
      request.target = undefined;
      if (!mayBeOpen) this.#openRequests.delete(target.id);
    };
  }

  async restrictRequests(restrictions: Restrictions): Promise<void> {
    for (const { target, unstoredRestrictions } of this.#openRequests.values()) {
      unstoredRestrictions.push(restrictions);
      if (target?.body) target.body = applyRestrictions(target.body, [restrictions]);
    }
    await this.#storeAllRestrictions().catch((error) => {
      emitWarning(
        `The session's stricter mode or rules are not yet stored with its pausable requests: ${describeError(error)}`,
      );
    });
    if (this.#hasUnstoredRestrictions()) this.#retryTask.ensureScheduled();
  }

  /** The leases are retained until all restrictions are stored, so that no request is resumed without them. */
  async releaseConversations(): Promise<void> {
    this.#isReleasing = true;
    if ((await this.#retryRestrictions()) !== undefined) this.#retryTask.ensureScheduled();
  }

  /** A lease that `cancelAcquisition` releases during its confirmation is not lost. */
  async #confirmLease(lease: ConversationLease): Promise<void> {
    await lease.confirmLease().catch((error) => {
      if (!this.#cancelledLeases.has(lease)) throw error;
    });
  }

  async #retryRestrictions(): Promise<number | undefined> {
    await this.#storeAllRestrictions().catch(() => {});
    if (this.#hasUnstoredRestrictions()) return RESTRICTION_RETRY_INTERVAL_MS;
    if (!this.#isReleasing) return undefined;
    const leases = [...this.#leasesBySessionId.values()];
    this.#leasesBySessionId.clear();
    await Promise.all(leases.map((lease) => lease.releaseLease()));
    return undefined;
  }

  #hasUnstoredRestrictions(): boolean {
    return [...this.#openRequests.values()].some(
      ({ replica, unstoredRestrictions }) => unstoredRestrictions.length > 0 && !replica.store.shared?.isClosed(),
    );
  }

  async #storeAllRestrictions(): Promise<void> {
    for (const [id, request] of this.#openRequests) await this.#storeRestrictions(id, request);
  }

  /** Rewrites the saved call itself, so that a replica of any SDK version resumes with the restrictions. */
  async #storeRestrictions(id: string, request: OpenRequest): Promise<void> {
    const { repository } = request.replica;
    while (request.unstoredRestrictions.length > 0) {
      const restrictions = [...request.unstoredRestrictions];
      const stored = await repository.readRequest(id, ALL_OWNERS, "full");
      if (stored?.body === undefined) {
        // The call may be inserting the row with an earlier body.
        if (request.replica.holdsRequest(id)) return;
        this.#openRequests.delete(id);
        return;
      }
      const body = applyRestrictions(stored.body, restrictions);
      if (
        body === stored.body ||
        (await repository.writeState({ ...stored, body }, stored.state, { includeBody: true }))
      ) {
        request.unstoredRestrictions = request.unstoredRestrictions.filter((entry) => !restrictions.includes(entry));
      }
    }
  }
}

function applyRestrictions(body: string, restrictions: Restrictions[]): string {
  return updateSavedCall(body, (savedCall) => restrictions.reduce(restrictSavedCall, savedCall));
}
