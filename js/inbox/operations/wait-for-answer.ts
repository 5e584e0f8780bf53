// A call that waits in this process. It keeps its request's row consistent with the call: it consumes the answer,
// pauses or ends the request, and inserts the row again if the store loses it.

import { randomUUID } from "node:crypto";
import {
  describeError,
  emitWarning,
  type GrantOffer,
  type InboxAnswer,
  outlivesCall,
  type PausableCall,
} from "../../core/index.js";
import { isBusyError } from "../cluster/conversation-lease.js";
import type { Replica } from "../cluster/replica.js";
import { MAX_CALL_WAIT_MS } from "../model/limits.js";
import { canSettleByGrant } from "../model/quorum.js";
import {
  type AnsweredState,
  type EndedState,
  type FinalAnswer,
  getRetentionDeadline,
  hasAcceptedAnswer,
  isUnanswered,
  type OpenState,
  type RequestConstraints,
  type RequestState,
  type StoredWarningContext,
  type UnansweredState,
} from "../model/state.js";
import {
  consumeAnswer,
  endRequest,
  isSettledByGrant,
  markResumable,
  releaseRequest,
  rollBackConsumption,
  settleByGrant,
} from "../model/transitions.js";
import { ALL_OWNERS } from "../store/interface.js";
import type { StoredRequest, WriteTarget } from "../store/rows.js";

/** How often a call repeats its claim to pause while another call of its batch has that claim. */
const PAUSE_RETRY_INTERVAL_MS = 100;

/** The reasons for which a call stops waiting without an answer. */
type StopReason = "expired" | "withdrawn" | "storeFailed" | "paused";

export interface WaitOptions {
  /** The new row: it has a `body` and no `version`. */
  target: WriteTarget;
  constraints: RequestConstraints;
  tool: string;
  warningContext: StoredWarningContext | undefined;
  signal: AbortSignal;
  pauseAfterMs: number | undefined;
  /** Present if the request is pausable. */
  pausing: PausableCall | undefined;
  isAbortPending: (() => boolean) | undefined;
  setGrantListener(listener: (offer: GrantOffer) => void): void;
  /** Called once, when the row is first stored. It must not reject. */
  onStored(state: OpenState): Promise<void>;
  onCallEnded: ((mayBeOpen: boolean) => void) | undefined;
}

/** Resolves to the answer, or to a denial if the call stops waiting. Only an answer in the store can allow the call. */
export function waitForAnswer(replica: Replica, options: WaitOptions): Promise<InboxAnswer> {
  const { signal, constraints } = options;
  if (signal.aborted && !(constraints.isPausable && outlivesCall(signal))) {
    options.onCallEnded?.(false);
    return Promise.resolve(createDenial("withdrawn", constraints));
  }
  return new Promise((resolve) => void new WaitingCall(replica, options, resolve).startWaiting());
}

function createDenial(reason: StopReason, { createdAt, expiresAt }: RequestConstraints): InboxAnswer {
  const prefix = "The call was denied because its approval request";
  switch (reason) {
    case "expired":
      return {
        behavior: "deny",
        message: `${prefix} expired unanswered after ${expiresAt - createdAt} ms.`,
        expired: true,
      };
    case "withdrawn":
      return { behavior: "deny", message: `${prefix} was withdrawn.` };
    case "storeFailed":
      return { behavior: "deny", message: `${prefix} could not be written to the inbox's store.` };
    case "paused": {
      const message =
        "The call has not run: its approval request is paused. End this turn. A later prompt will contain the answer.";
      return { behavior: "deny", message, interrupt: true, paused: true };
    }
  }
}

class WaitingCall {
  readonly #replica: Replica;
  readonly #options: WaitOptions;
  readonly #resolve: (answer: InboxAnswer) => void;
  readonly #releaseHold: () => void;
  #expiryTimer: NodeJS.Timeout | undefined;
  /** The state to restore if the store loses the row. An answer is never restored, because it may have been used. */
  #lastUnansweredState: UnansweredState;
  /** The row as last read or written. */
  #stored: StoredRequest | undefined;
  /** This call's attempt to consume an answer, with the state that it replaced. */
  #consumption: { id: string; previousState: AnsweredState } | undefined;
  /** The reason for which the call's promise was resolved. The row may not reflect it yet. */
  #endReason: StopReason | "answered" | undefined;
  /** Accepted only after the row has ended, so that a stored answer, withdrawal or pause takes precedence. */
  #grantOffer: GrantOffer | undefined;
  #pauseTimer: NodeJS.Timeout | undefined;
  #isPauseDue: boolean;
  #hasAttemptedWrite = false;
  #hasCompletedWrite = false;
  #isSyncing = false;
  #isFinished = false;

  constructor(replica: Replica, options: WaitOptions, resolve: (answer: InboxAnswer) => void) {
    const { constraints, pauseAfterMs, pausing, target } = options;
    this.#replica = replica;
    this.#options = options;
    this.#resolve = resolve;
    this.#lastUnansweredState = { stage: "pending", constraints, approvals: [], holderId: replica.id };
    this.#isPauseDue = pauseAfterMs === 0 && pausing?.claimPause() === true;
    this.#releaseHold = replica.acquireHold(target.id, (stored) => this.#onRead(stored));
  }

  startWaiting(): void {
    const { constraints, signal } = this.#options;
    const lifetimeMs = constraints.expiresAt - constraints.createdAt;
    // A request with a longer lifetime pauses before it expires, so it needs no expiry timer.
    if (lifetimeMs <= MAX_CALL_WAIT_MS) this.#expiryTimer = setTimeout(() => this.#stopWaiting("expired"), lifetimeMs);
    if (signal.aborted) this.#onAbort();
    else signal.addEventListener("abort", this.#onAbort);
    this.#options.setGrantListener((offer) => {
      if (this.#endReason || !canSettleByGrant(constraints, offer.by)) return;
      this.#grantOffer = offer;
      void this.#syncRow();
    });
    void this.#syncRow();
  }

  readonly #onAbort = (): void => {
    const { constraints, signal, target } = this.#options;
    const shouldPause = constraints.isPausable && outlivesCall(signal);
    if (!shouldPause) {
      this.#replica.repository.recordIrreversibleState(target.id, endRequest(this.#lastUnansweredState, "gone"));
    }
    this.#stopWaiting(shouldPause ? "paused" : "withdrawn");
  };

  /** `pauseAfterMs` is measured from the first completed write, when approvers can list the request. */
  #onFirstWrite(): void {
    this.#hasCompletedWrite = true;
    const { pausing, pauseAfterMs, onStored } = this.#options;
    if (!this.#endReason && !this.#isPauseDue && pausing)
      this.#pauseTimer = setTimeout(this.#requestPause, pauseAfterMs);
    const state = this.#stored?.state;
    if (state && state.stage !== "ended") void onStored(state);
  }

  /** The row is paused before the call is resolved, so an answer that is already stored still reaches the call. */
  readonly #requestPause = (): void => {
    this.#isPauseDue = this.#options.pausing?.claimPause() === true;
    if (this.#isPauseDue) void this.#syncRow();
    else this.#pauseTimer = setTimeout(this.#requestPause, PAUSE_RETRY_INTERVAL_MS);
  };

  #onRead(stored: StoredRequest | undefined): void {
    // A read that overlaps a write may be stale, so accept only a newer version. The next poll detects a reversion.
    if (this.#isSyncing) this.#updateRowIfNewer(stored);
    else {
      this.#stored = stored;
      void this.#syncRow();
    }
  }

  #updateRowIfNewer(stored: StoredRequest | undefined): void {
    if (stored && stored.version > (this.#stored?.version ?? 0)) this.#stored = stored;
  }

  #stopWaiting(reason: StopReason): void {
    if (this.#endReason) return;
    this.#resolveCall(reason, createDenial(reason, this.#options.constraints));
    void this.#syncRow();
  }

  #resolveCall(reason: StopReason | "answered", answer: InboxAnswer): void {
    this.#endReason = reason;
    clearTimeout(this.#expiryTimer);
    clearTimeout(this.#pauseTimer);
    this.#options.onCallEnded?.(reason !== "answered");
    this.#options.signal.removeEventListener("abort", this.#onAbort);
    this.#resolve(answer);
  }

  /** Writes until the row is consistent with the call. After a failure, the replica's next poll calls this again. */
  async #syncRow(): Promise<void> {
    if (this.#isSyncing || this.#isFinished) return;
    this.#isSyncing = true;
    const { pausing, isAbortPending } = this.#options;
    try {
      const lease = this.#hasAttemptedWrite ? undefined : this.#replica.ensureLease();
      if (lease) await lease;
      while (this.#endReason !== "answered") {
        const nextState = this.#getNextState();
        const consumedAnswer = this.#getConsumedAnswer();
        const isConsumption = nextState?.stage === "ended" && this.#isOwnConsumption(nextState);
        // The session would discard the answer. `#onAbort` continues when the abort arrives.
        if ((isConsumption || consumedAnswer) && isAbortPending?.()) return;
        if (isConsumption && pausing) await this.#writeConsumption(nextState, pausing);
        else if (nextState) await this.#writeState(nextState);
        else if (consumedAnswer) await this.#deliverAnswer(consumedAnswer);
        else break;
      }
      this.#applyStoredState();
    } catch (error) {
      this.#onStoreError(error);
    } finally {
      this.#isSyncing = false;
    }
  }

  /** A session that has lost its conversation lease allows no call, so it leaves the answer to `resume`. */
  async #writeConsumption(consumedState: EndedState, { lease }: PausableCall): Promise<void> {
    const stored = this.#stored;
    await lease.confirmConversations().catch((error) => {
      if (!isBusyError(error)) throw error;
      this.#stopWaiting("paused");
    });
    if (!this.#endReason && this.#stored === stored) await this.#writeState(consumedState);
  }

  async #writeState(nextState: RequestState): Promise<void> {
    const { repository } = this.#replica;
    const { target } = this.#options;
    const stored = this.#stored;
    const hasStoredBody = stored !== undefined && stored.state.stage !== "ended";
    this.#hasAttemptedWrite = true;
    const includeBody = !hasStoredBody && nextState.stage !== "ended";
    const written = await repository.writeState({ ...target, version: stored?.version }, nextState, { includeBody });
    if (written) this.#updateRowIfNewer(written);
    else this.#stored = await repository.readRequest(target.id, ALL_OWNERS, "state");
    if (!this.#hasCompletedWrite) this.#onFirstWrite();
  }

  /** Returns the answer if the row records this call's consumption and the call is still waiting. */
  #getConsumedAnswer(): FinalAnswer | undefined {
    const state = this.#stored?.state;
    const isConsumed = !this.#endReason && state?.stage === "ended" && this.#isOwnConsumption(state);
    return isConsumed ? this.#consumption?.previousState.answer : undefined;
  }

  /** Pauses instead if the allow may have been used. `resume` then reports that to the agent, and approves nothing. */
  async #deliverAnswer(answer: FinalAnswer): Promise<void> {
    if (await this.#replica.repository.mayHaveBeenUsed(answer)) this.#stopWaiting("paused");
    else if (!this.#endReason && !this.#options.isAbortPending?.()) this.#resolveCall("answered", answer.result);
  }

  /** Returns the state to write, or `undefined` if the row is already consistent with the call. */
  #getNextState(): RequestState | undefined {
    const storedState = this.#stored?.state;
    // On a busy event loop, an answer can be processed before an overdue expiry timer.
    if (Date.now() >= this.#options.constraints.expiresAt) this.#stopWaiting("expired");
    if (this.#endReason && this.#endReason !== "paused" && !this.#hasAttemptedWrite) return undefined;

    let state: OpenState;
    if (!storedState || (storedState.stage === "ended" && storedState.isHolderPresumedDead)) {
      state = this.#lastUnansweredState;
    } else if (storedState.stage !== "ended") {
      state = storedState;
    } else if (this.#endReason && this.#consumption && this.#isOwnConsumption(storedState)) {
      state = rollBackConsumption(this.#consumption.previousState, this.#consumption.id);
      // `respond` has reported the consumed answer as accepted.
      if (state.constraints.isPausable) state = markResumable(state);
    } else return undefined;

    const nextState = this.#applyTransition(state);
    return nextState === storedState ? undefined : nextState;
  }

  #applyTransition(state: OpenState): RequestState {
    const endReason = this.#endReason;
    if (endReason === "withdrawn" || endReason === "storeFailed") {
      return hasAcceptedAnswer(state) ? state : endRequest(state, "gone");
    }
    if (endReason === "expired" && (isUnanswered(state) || !state.constraints.isPausable)) {
      return endRequest(state, "expired");
    }
    if (isUnanswered(state)) {
      this.#lastUnansweredState = state;
      if (endReason || this.#isPauseDue) return state.stage === "paused" ? state : releaseRequest(state);
      if (this.#grantOffer && !this.#options.isAbortPending?.()) return settleByGrant(state, this.#grantOffer.by);
      // The stage is `paused` here only if another replica wrongly presumed this one dead.
      return state.stage === "pending" ? state : { ...state, stage: "pending", holderId: this.#replica.id };
    }
    if (state.stage === "resuming") return state;
    if (endReason) return state.stage === "offered" ? releaseRequest(state) : state;
    this.#consumption = { id: this.#consumption?.id ?? randomUUID(), previousState: state };
    return consumeAnswer(state, this.#consumption.id);
  }

  #isOwnConsumption({ consumptionId }: EndedState): boolean {
    return consumptionId !== undefined && consumptionId === this.#consumption?.id;
  }

  /** Called when the row needs no more writes. Unless its stage is `pending`, ends the call to match the row. */
  #applyStoredState(): void {
    const state = this.#stored?.state;
    if (state?.stage === "pending") return;
    if (state && !this.#endReason && this.#grantOffer && isSettledByGrant(state)) {
      // The session discards this result. It is a denial, because no approver has allowed the call.
      this.#resolveCall("answered", { behavior: "deny", message: "A grant has settled the approval request." });
      this.#grantOffer.accept();
    } else if (state && !this.#endReason) {
      if (state.stage !== "ended" || state.consumptionId !== undefined) this.#stopWaiting("paused");
      else this.#stopWaiting(state.outcome === "expired" ? "expired" : "withdrawn");
    }
    this.#stopSyncing();
  }

  #onStoreError(error: unknown): void {
    if (!this.#hasCompletedWrite && !this.#endReason) {
      const { tool, warningContext } = this.#options;
      emitWarning(
        `A ${tool} call was denied because the inbox could not store it: ${describeError(error)}`,
        warningContext,
      );
      this.#stopWaiting("storeFailed");
    } else if (this.#isPauseDue) this.#stopWaiting("paused");
    const isUnrecoverable =
      this.#replica.store.shared?.isClosed() || Date.now() > getRetentionDeadline(this.#lastUnansweredState, 0);
    const needsNoRow = !this.#hasAttemptedWrite && this.#endReason !== "paused";
    if (this.#endReason && (isUnrecoverable || needsNoRow)) this.#stopSyncing();
  }

  #stopSyncing(): void {
    this.#isFinished = true;
    this.#releaseHold();
  }
}
