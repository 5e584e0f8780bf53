// `inbox.resume`: delivers the answer to a paused request in five steps. A replica may crash between any two.
//
//   1. Claim the request.    Other callers get `null`. If this replica crashes, another releases the claim.
//   2. Acquire the lease.    If another session has the conversation, the claim is rolled back.
//   3. Start the CLI.        Its mode is set too. No call can run yet. If that fails, the claim is rolled back.
//   4. Consume the answer.   A compare-and-set, which fails if the request was withdrawn or consumed meanwhile.
//   5. Send the prompt.      If it cannot be written, the consumption is rolled back.
//
// A crash after step 4 may leave the call unexecuted, but cannot execute it twice.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { CortexCodeSession, CortexCodeSessionOptions } from "../../../index.js";
import { describeError, type ReopenedSession, reopenSession, type SavedCall } from "../../core/index.js";
import { isBusyError } from "../cluster/conversation-lease.js";
import type { Replica } from "../cluster/replica.js";
import { WATCH_POLL_INTERVAL_MS } from "../cluster/request-watcher.js";
import { type AnsweredState, isAnswered, type RequestBody, type RequestState } from "../model/state.js";
import {
  claimRequest,
  consumeAnswer,
  markResumable,
  recordFailedStart,
  rollBackConsumption,
} from "../model/transitions.js";
import { ALL_OWNERS, type Scope } from "../store/interface.js";
import { toLeaseId } from "../store/lease-rows.js";
import { parseBody, type StoredRequest } from "../store/rows.js";
import { createUnavailableError } from "../store/timeouts.js";
import { InboxSessionLease } from "./session-lease.js";

/** The time after a store restart in which running replicas restore the irreversible states that it reverted. */
const RESTART_RECOVERY_MS = 4000;

export interface ResumeCallbacks {
  /** Called only after this replica has claimed the request and acquired its conversation. */
  getOptions(): CortexCodeSessionOptions | Promise<CortexCodeSessionOptions>;
  /** If this returns `true` before the answer is consumed, the request is left to another replica. */
  shouldStop?(): boolean;
}

/**
 * - `conflict`: the row changed before the claim.
 * - `busy`: another session holds the conversation lease.
 * - `abandoned`: the request was withdrawn or consumed during the start, or `shouldStop` returned `true`.
 */
export type ResumeResult = CortexCodeSession | "conflict" | "busy" | "abandoned";

export async function resumeRequest(
  replica: Replica,
  id: string,
  scope: Scope,
  options: CortexCodeSessionOptions,
): Promise<CortexCodeSession | null> {
  for (;;) {
    const stored = await replica.repository.readRequest(id, scope, "full");
    if (stored?.state.stage === "resumable") {
      const result = await attemptResume(replica, stored, stored.state, parseBody(stored), {
        getOptions: () => options,
      });
      if (result !== "conflict") return typeof result === "string" ? null : result;
    } else if (stored && isAnswered(stored.state) && replica.repository.isHolderSuspected(stored)) {
      // Poll until the failure detector either clears the holder or declares it dead.
      await sleep(WATCH_POLL_INTERVAL_MS);
    } else return null;
  }
}

/** A pausable request always has a session id. */
export const getConversationId = ({ request }: RequestBody): string => request.sessionId ?? request.id;

/** `stored` must be `resumable`, and must have been read with the `full` projection. */
export async function attemptResume(
  replica: Replica,
  stored: StoredRequest,
  state: AnsweredState,
  body: RequestBody,
  callbacks: ResumeCallbacks,
): Promise<ResumeResult> {
  // Check before the claim, whose rollback would announce the request again, and so cause another attempt.
  const lease = await replica.leases.readLease(toLeaseId(getConversationId(body)));
  if (lease?.holderId !== undefined && !replica.leases.isHolderSuspected(lease)) return "busy";
  return new ResumeAttempt(replica, stored, state).startSession(body, callbacks);
}

class ResumeAttempt {
  readonly #replica: Replica;
  /** The row as it was read before the claim. */
  readonly #unclaimed: StoredRequest;
  readonly #claimState: AnsweredState;
  readonly #consumptionId = randomUUID();
  readonly #lease: InboxSessionLease;
  readonly #releaseHold: () => void;
  #reopened: ReopenedSession | undefined;
  /** The `lastResumeError` of the rollback. Without one, the rollback causes no backoff. */
  #errorMessage: string | undefined;
  #mustRetryRollback = false;

  constructor(replica: Replica, unclaimed: StoredRequest, state: AnsweredState) {
    this.#replica = replica;
    this.#unclaimed = unclaimed;
    this.#claimState = claimRequest(state, replica.id);
    this.#lease = new InboxSessionLease(replica);
    this.#releaseHold = replica.acquireHold(unclaimed.id, () => {
      if (this.#mustRetryRollback) void this.#rollBackClaim();
    });
  }

  async startSession(body: RequestBody, callbacks: ResumeCallbacks): Promise<ResumeResult> {
    let result: ResumeResult;
    try {
      result = await this.#runSteps(body, callbacks);
    } catch (error) {
      if (isBusyError(error)) result = "busy";
      else {
        this.#errorMessage = describeError(error);
        await this.#undoSteps();
        throw error;
      }
    }
    if (result === "busy" || result === "abandoned") await this.#undoSteps();
    else this.#releaseHold();
    return result;
  }

  async #runSteps(body: RequestBody, { getOptions, shouldStop }: ResumeCallbacks): Promise<ResumeResult> {
    const { repository } = this.#replica;
    const { answer } = this.#claimState;
    await this.#replica.ensureLease();
    const claimed = await repository.writeState(this.#unclaimed, this.#claimState);
    if (!claimed) return "conflict";
    await this.#lease.acquireConversation(getConversationId(body));
    const options = await getOptions();
    // With `mayHaveBeenUsed`, the session reports the answer to the agent but does not approve the call.
    const mayHaveBeenUsed = await repository.mayHaveBeenUsed(answer);
    if (shouldStop?.()) return "abandoned";

    const reopened = await reopenSession(options, this.#lease, {
      saved: body.savedCall as SavedCall,
      answer: { ...answer.result, ...(mayHaveBeenUsed && { mayHaveBeenUsed }) },
      requestId: claimed.id,
      isFromSubagent: body.request.agentID !== undefined,
    });
    this.#reopened = reopened;
    await reopened.restoreMode();
    await this.#waitForRestartRecovery();
    await this.#lease.confirmConversations();
    if (shouldStop?.() || !(await this.#consumeAnswer(claimed))) return "abandoned";
    if (!mayHaveBeenUsed && (await repository.mayHaveBeenUsed(answer))) {
      throw createUnavailableError(
        `The store restarted while the request ${claimed.id} was being resumed. No call has run. Call resume again.`,
      );
    }
    await reopened.deliverAnswer();
    return reopened.session;
  }

  /** The lease is released first, so that the request can be resumed when its rollback announces it. */
  async #undoSteps(): Promise<void> {
    await (this.#reopened?.session.close() ?? this.#lease.releaseConversations());
    await this.#rollBackClaim();
  }

  /** A store that restarted after `createdAt` may have lost a consumption that another replica is about to restore. */
  async #waitForRestartRecovery(): Promise<void> {
    const uptimeMs = (await this.#replica.store.shared?.getUptimeMs()) ?? Number.POSITIVE_INFINITY;
    const hasRestarted = Date.now() - this.#claimState.constraints.createdAt > uptimeMs;
    if (hasRestarted && uptimeMs < RESTART_RECOVERY_MS) await sleep(RESTART_RECOVERY_MS - uptimeMs);
  }

  /** Retries while the row has the same `answerId`, even if another replica released the claim or the store lost it. */
  async #consumeAnswer(claimed: StoredRequest): Promise<boolean> {
    const { repository } = this.#replica;
    const { answerId } = this.#claimState.answer;
    let stored: StoredRequest | undefined = claimed;
    while (stored && isAnswered(stored.state) && stored.state.answer.answerId === answerId) {
      // The previous session has stored stricter restrictions than those with which the CLI was started.
      if (stored.body !== claimed.body) return false;
      if (await repository.writeState(stored, consumeAnswer(stored.state, this.#consumptionId))) return true;
      stored = await repository.readRequest(claimed.id, ALL_OWNERS, "full");
    }
    return false;
  }

  /** Also rolls back a consumption whose prompt was not sent. If the store is unavailable, each poll retries. */
  async #rollBackClaim(): Promise<void> {
    const { repository, store } = this.#replica;
    const { id, body } = this.#unclaimed;
    this.#mustRetryRollback = false;
    try {
      for (;;) {
        const stored = await repository.readRequest(id, ALL_OWNERS, "full");
        const nextState = stored && this.#getRollbackState(stored);
        if (!nextState) break;
        // The store deletes the body of a consumed request.
        if (await repository.writeState({ ...stored, body: stored.body ?? body }, nextState, { includeBody: true }))
          break;
      }
    } catch {
      this.#mustRetryRollback = !store.shared?.isClosed();
    }
    if (!this.#mustRetryRollback) this.#releaseHold();
  }

  #getRollbackState({ state, version }: StoredRequest): RequestState | undefined {
    // The claim's write may still be in flight. Writing a new version makes its compare-and-set fail.
    if (version === this.#unclaimed.version) return this.#releaseClaim(this.#claimState);
    if (state.stage === "resuming" && state.holderId === this.#replica.id) return this.#releaseClaim(state);
    if (state.stage !== "ended" || state.consumptionId !== this.#consumptionId) return undefined;
    const previousState = { ...this.#claimState, rolledBackConsumptionIds: state.rolledBackConsumptionIds };
    return this.#releaseClaim(rollBackConsumption(previousState, this.#consumptionId));
  }

  #releaseClaim(state: AnsweredState): AnsweredState {
    return this.#errorMessage === undefined
      ? markResumable(state)
      : recordFailedStart(state, this.#errorMessage, Date.now());
  }
}
