// `inbox.subscribe`. A subscription compares each request that is read with the last event that it emitted for that
// request, so a duplicate or stale read emits no event.

import type { InboxEvent } from "../../../index.js";
import { createInvalidArgumentError, describeValue, emitCallbackErrorWarning } from "../../core/index.js";
import { Multimap } from "../cluster/multimap.js";
import { PollMonitor } from "../cluster/poll-monitor.js";
import type { Replica, Subscriber } from "../cluster/replica.js";
import {
  type AnsweredState,
  getOutcome,
  isUnanswered,
  type OpenState,
  type Outcome,
  type RequestBody,
  type StoredWarningContext,
  toPublicRequest,
} from "../model/state.js";
import type { PageQuery, Scope } from "../store/interface.js";
import { toLeaseId } from "../store/lease-rows.js";
import type { StoredRequest } from "../store/rows.js";
import { getConversationId } from "./resume.js";

/** A listener may fail before it calls `resume`, so `resumable` is repeated after this delay, which then doubles. */
const INITIAL_REMINDER_INTERVAL_MS = 30_000;
/** How long an ended request stays tracked, so that stale reads of it are ignored. */
const ENDED_TRACKING_MS = 60_000;
/** A longer body is not retained while its change is buffered, and is read again afterwards. */
const MAX_BUFFERED_BODY_LENGTH = 65_536;

type InboxListener = (event: InboxEvent) => unknown;

interface TrackedRequest {
  version: number;
  /** The value of `#pollCount` when the request was last read. */
  lastSeenPoll: number;
  /** The stage and approval count of the last `pending` event. Cleared by a `settled` event. */
  pendingSummary?: string | undefined;
  /** The outcome of the last `settled` event. */
  outcome?: Outcome | undefined;
  reminder?: { version: number; dueAt: number; intervalMs: number };
  /** Removes the request from `#resumableIdsByLeaseId`. Set from a `resumable` event until the request ends. */
  stopWatchingLease?: (() => void) | undefined;
  /** Copied from the body, which the store deletes when the request ends. */
  warningContext?: StoredWarningContext | undefined;
  isMissing?: boolean;
  endedAt?: number | undefined;
}

/** Returns a function that unsubscribes `listener`. */
export function subscribeListener(replica: Replica, scope: Scope, listener: InboxListener): () => void {
  if (typeof listener !== "function")
    throw createInvalidArgumentError(`listener must be a function, got ${describeValue(listener)}.`);
  const subscription = new Subscription(replica, scope, listener);
  return () => subscription.removeListener();
}

class Subscription implements Subscriber {
  readonly scope: Scope;
  readonly needsBody = true;
  readonly #replica: Replica;
  readonly #removeFromReplica: () => void;
  readonly #trackedRequests = new Map<string, TrackedRequest>();
  readonly #resumableIdsByLeaseId = new Multimap<string, string>();
  /** The keys of `#resumableIdsByLeaseId` that were held at their last read. */
  readonly #heldLeaseIds = new Set<string>();
  readonly #pollMonitor: PollMonitor;
  #listener: InboxListener | undefined;
  /** Set while a poll reads states. It collects the requests whose events need a body. */
  #idsWithoutBody: string[] | undefined;
  /** Buffers changes until the first poll has replayed the open requests. */
  #backlog: StoredRequest[] | undefined = [];
  #pollCount = 0;

  constructor(replica: Replica, scope: Scope, listener: InboxListener) {
    this.#replica = replica;
    this.scope = scope;
    this.#listener = listener;
    this.#pollMonitor = new PollMonitor(replica.store, "An inbox subscriber", () => this.#readOpenRequests());
    this.#removeFromReplica = replica.addSubscriber(this);
    // If the first poll fails, the replica's periodic poll replays the open requests.
    this.pollRequests().catch(() => {});
  }

  removeListener(): void {
    if (this.#listener) this.#removeFromReplica();
    this.#pollMonitor.stopPolling();
    this.#listener = undefined;
  }

  onChange(stored: StoredRequest): void {
    const isLarge = (stored.body?.length ?? 0) > MAX_BUFFERED_BODY_LENGTH;
    if (this.#backlog) this.#backlog.push(isLarge ? { ...stored, body: undefined } : stored);
    else if (stored.version >= (this.#trackedRequests.get(stored.id)?.version ?? 0)) this.#emitChanges(stored);
  }

  onLeaseHeld(leaseId: string): void {
    if (this.#resumableIdsByLeaseId.has(leaseId)) this.#heldLeaseIds.add(leaseId);
  }

  /** `resume` returned `null` while the lease was held, so the conversation's answers are announced again. */
  onLeaseReleased(leaseId: string): void {
    this.#heldLeaseIds.delete(leaseId);
    for (const id of this.#resumableIdsByLeaseId.get(leaseId)) {
      const reminder = this.#trackedRequests.get(id)?.reminder;
      if (reminder) reminder.version = 0;
      this.#replica.scheduleRead(id);
    }
  }

  pollRequests(): Promise<number> {
    return this.#pollMonitor.enqueuePoll();
  }

  async #readOpenRequests(): Promise<number> {
    const { repository } = this.#replica;
    const pollNumber = ++this.#pollCount;
    const onRequestFound = (stored: StoredRequest): void => {
      const tracked = this.#trackedRequests.get(stored.id);
      // An older version is stale if a change arrived during this poll. Otherwise it means that the store has reverted.
      if (!tracked || tracked.lastSeenPoll < pollNumber || stored.version >= tracked.version) this.#emitChanges(stored);
    };
    const idsWithoutBody: string[] = [];
    try {
      for (const queue of ["unanswered", "answered"] as const) {
        const query: PageQuery = { queue, scope: this.scope, after: "", limit: Number.POSITIVE_INFINITY };
        await repository.scanQueue(query, this.#backlog ? "full" : "state", (stored) => {
          this.#idsWithoutBody = idsWithoutBody;
          onRequestFound(stored);
          this.#idsWithoutBody = undefined;
          return true;
        });
      }
    } finally {
      const backlog = this.#backlog ?? [];
      this.#backlog = undefined;
      for (const stored of backlog) this.onChange(stored);
    }

    await repository.visitRequests(idsWithoutBody, "full", (_, stored) => stored?.body && onRequestFound(stored));
    await this.#pollLeases();

    const unlistedIds: string[] = [];
    const now = Date.now();
    for (const [id, { endedAt, lastSeenPoll }] of this.#trackedRequests) {
      if (endedAt === undefined && lastSeenPoll < pollNumber) unlistedIds.push(id);
      else if (now - (endedAt ?? now) > ENDED_TRACKING_MS) this.#trackedRequests.delete(id);
    }
    await repository.visitRequests(unlistedIds, "state", (id, stored) =>
      stored ? onRequestFound(stored) : this.#onRequestMissing(id, pollNumber),
    );
    return this.#trackedRequests.size;
  }

  /** Detects a dead holder, and a release whose notification was lost. */
  async #pollLeases(): Promise<void> {
    const previouslyHeldIds = [...this.#heldLeaseIds];
    const leases = await this.#replica.leases.readLeases([...this.#resumableIdsByLeaseId.keys()]);
    for (const id of previouslyHeldIds) {
      if (this.#heldLeaseIds.has(id) && leases.get(id)?.holderId === undefined) this.onLeaseReleased(id);
    }
  }

  /** A waiting call inserts its row again after an eviction, so `gone` is emitted only on the second miss. */
  #onRequestMissing(id: string, pollNumber: number): void {
    const tracked = this.#trackedRequests.get(id);
    if (!tracked || tracked.lastSeenPoll === pollNumber) return;
    if (tracked.isMissing) {
      if (tracked.pendingSummary) this.#emitSettled(id, tracked, "gone", undefined);
      tracked.stopWatchingLease?.();
      tracked.stopWatchingLease = undefined;
      tracked.endedAt = Date.now();
    }
    tracked.isMissing = true;
  }

  #emitChanges(stored: StoredRequest): void {
    const { id, version, state } = stored;
    const tracked = this.#trackedRequests.get(id) ?? { version, lastSeenPoll: 0 };
    this.#trackedRequests.set(id, tracked);
    tracked.version = version;
    tracked.lastSeenPoll = this.#pollCount;
    tracked.isMissing = false;
    tracked.endedAt = state.stage === "ended" ? Date.now() : undefined;

    if (state.stage === "ended") {
      // A subscriber that received only `resumable` must learn that the answer will not be consumed.
      if (tracked.stopWatchingLease && state.consumptionId === undefined) tracked.pendingSummary ??= "resumable";
      tracked.stopWatchingLease?.();
      tracked.stopWatchingLease = undefined;
      this.#emitSettled(id, tracked, state.outcome, state.by);
    } else if (isUnanswered(state)) {
      this.#emitPending(stored, state, tracked, `${state.stage} ${state.approvals.length}`);
    } else if (state.stage === "offered") {
      if (!tracked.pendingSummary && !tracked.outcome) this.#emitPending(stored, state, tracked, state.stage);
    } else {
      this.#emitSettled(id, tracked, getOutcome(state.answer), state.answer.result.by);
      if (state.stage === "resumable" && Date.now() >= (state.announceAt ?? 0)) {
        this.#emitResumable(stored, state, tracked);
      }
    }
  }

  #emitPending(stored: StoredRequest, state: OpenState, tracked: TrackedRequest, summary: string): void {
    const body = tracked.pendingSummary === summary ? undefined : this.#getBodyOrScheduleRead(stored);
    if (!body) return;
    tracked.pendingSummary = summary;
    tracked.outcome = undefined;
    tracked.warningContext = body.warningContext;
    void this.#callListener({ type: "pending", request: toPublicRequest(body, state) }, body.warningContext);
  }

  /** Emits after a `pending` event, and again if `outcome` differs from that of the last `settled` event. */
  #emitSettled(id: string, tracked: TrackedRequest, outcome: Outcome, by: string | undefined): void {
    if (!tracked.pendingSummary && (tracked.outcome === undefined || tracked.outcome === outcome)) return;
    tracked.pendingSummary = undefined;
    tracked.outcome = outcome;
    void this.#callListener({ type: "settled", id, outcome, ...(by !== undefined && { by }) }, tracked.warningContext);
  }

  #emitResumable(stored: StoredRequest, state: AnsweredState, tracked: TrackedRequest): void {
    const now = Date.now();
    const reminder = tracked.reminder?.version === stored.version ? tracked.reminder : undefined;
    const body = reminder && now < reminder.dueAt ? undefined : this.#getBodyOrScheduleRead(stored);
    if (!body) return;
    const intervalMs = reminder ? reminder.intervalMs * 2 : INITIAL_REMINDER_INTERVAL_MS;
    tracked.reminder = { version: stored.version, dueAt: now + intervalMs, intervalMs };
    tracked.stopWatchingLease ??= this.#resumableIdsByLeaseId.add(toLeaseId(getConversationId(body)), stored.id);
    const request = toPublicRequest(body, state);
    void this.#callListener({ type: "resumable", id: stored.id, request }, body.warningContext);
  }

  /** If `stored` was read without its body, arranges a `full` read: by the current poll, or else by the replica. */
  #getBodyOrScheduleRead(stored: StoredRequest): RequestBody | undefined {
    if (stored.body !== undefined) return this.#replica.repository.tryParseBody(stored);
    if (this.#idsWithoutBody) this.#idsWithoutBody.push(stored.id);
    else this.#replica.scheduleRead(stored.id);
    return undefined;
  }

  /** Converts the listener's throw or rejection to a warning, so that it does not affect later events. */
  async #callListener(event: InboxEvent, warningContext: StoredWarningContext | undefined): Promise<void> {
    try {
      await this.#listener?.(event);
    } catch (thrown) {
      emitCallbackErrorWarning(thrown, warningContext);
    }
  }
}
