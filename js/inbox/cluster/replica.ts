// One process's membership of an inbox: the requests and leases that it holds, the requests that it watches, and its
// subscribers. Notifications only reduce latency. Polling the store also detects every change.

import { randomUUID } from "node:crypto";
import { ENDED_RETENTION_MS } from "../model/limits.js";
import { isRequestId } from "../model/request-id.js";
import { getIrreversibleState } from "../model/transitions.js";
import { ALL_OWNERS, type Scope, type Store } from "../store/interface.js";
import { isLeaseId, type StoredLease } from "../store/lease-rows.js";
import type { StoredRequest } from "../store/rows.js";
import { FailureDetector } from "./failure-detector.js";
import { LeaseRepository, type LeaseRepositoryOwner, RELEASED_MARKER } from "./lease-repository.js";
import { Multimap } from "./multimap.js";
import { type ConnectionDemand, type ConnectionOwner, NotificationConnection } from "./notification-connection.js";
import { PeriodicTask } from "./periodic-task.js";
import { type RepositoryOwner, RequestRepository } from "./repository.js";

const HELD_POLL_INTERVAL_MS = 1000;
const SUBSCRIBER_POLL_INTERVAL_MS = 2000;
/** Each request and each subscriber lengthens the poll intervals, so that polling uses a bounded share of the time. */
const POLL_DELAY_PER_REQUEST_MS = 0.1;
const POLL_DELAY_PER_SUBSCRIBER_MS = 10;

/** Called on each change to one request, and on each poll of it. `stored` is `undefined` if the row is missing. */
export type RequestListener = (stored: StoredRequest | undefined) => void;

export interface Subscriber {
  readonly scope: Scope;
  /** Whether `onChange` needs the request's body. */
  readonly needsBody: boolean;
  onChange(stored: StoredRequest): void;
  /** Called when a read finds that a session holds the conversation lease `leaseId`. */
  onLeaseHeld?(leaseId: string): void;
  onLeaseReleased(leaseId: string): void;
  /** Reads all open requests in `scope`, and resolves to the number of requests that the subscriber tracks. */
  pollRequests(): Promise<number>;
}

export interface LeaseHolder {
  readonly id: string;
  readonly token: string;
  /** Called on each poll of the lease. `stored` is `undefined` if the row is missing. */
  onPoll(stored: StoredLease | undefined): void;
}

export class Replica implements RepositoryOwner, LeaseRepositoryOwner, ConnectionOwner {
  /** Random, so that a restarted process has a different id from its predecessor. */
  readonly id: string = randomUUID();
  readonly store: Store;
  readonly repository: RequestRepository;
  readonly leases: LeaseRepository;
  readonly #leaseHoldersByToken = new Map<string, LeaseHolder>();
  readonly #connection: NotificationConnection | undefined;
  readonly #holders = new Multimap<string, RequestListener>();
  readonly #watchers = new Multimap<string, RequestListener>();
  readonly #subscribers = new Multimap<Scope, Subscriber>();
  readonly #changedIds = new Set<string>();
  /** The number of subscribers with `needsBody`. */
  #bodyReaderCount = 0;
  #mustRestoreStates = false;
  readonly #readChangesTask = new PeriodicTask(() => this.#readChangedRequests(), HELD_POLL_INTERVAL_MS);
  readonly #pollHeldTask = new PeriodicTask(() => this.#pollHeldRequests(), HELD_POLL_INTERVAL_MS);
  readonly #pollSubscribersTask = new PeriodicTask(() => this.#pollSubscribers(), SUBSCRIBER_POLL_INTERVAL_MS);

  constructor(store: Store) {
    this.store = store;
    const failureDetector = store.shared && new FailureDetector(store.shared);
    this.repository = new RequestRepository(store, this, failureDetector);
    this.leases = new LeaseRepository(store, this, failureDetector);
    this.#connection = store.shared && new NotificationConnection(store.shared, this);
  }

  /** Must be called before this replica's id is stored as the `holderId`. Returns a function that releases the hold. */
  acquireHold(id: string, listener: RequestListener): () => void {
    if (this.#connection) this.#pollHeldTask.ensureScheduled();
    return this.#holders.add(id, listener);
  }

  holdsRequest(id: string): boolean {
    return this.#holders.has(id);
  }

  /** Must be called before `holder.token` is stored. Returns a function that removes `holder`. */
  addLeaseHolder(holder: LeaseHolder): () => void {
    if (this.#connection) this.#pollHeldTask.ensureScheduled();
    this.#leaseHoldersByToken.set(holder.token, holder);
    return () => void this.#leaseHoldersByToken.delete(holder.token);
  }

  holdsLease(token: string): boolean {
    return this.#leaseHoldersByToken.has(token);
  }

  onLeaseHeld(leaseId: string): void {
    for (const subscriber of this.#subscribers.values()) subscriber.onLeaseHeld?.(leaseId);
  }

  onLeaseReleased(leaseId: string): void {
    for (const subscriber of this.#subscribers.values()) subscriber.onLeaseReleased(leaseId);
  }

  /** Resolves when this replica's lease is stored. Returns `undefined` for a single-process store. */
  ensureLease(): Promise<unknown> | undefined {
    return this.#connection?.ensureLease();
  }

  /** Watches one request without holding it. Returns a function that removes `listener`. */
  watchRequest(id: string, listener: RequestListener): () => void {
    this.#connection?.keepConnectionOpen();
    return this.#watchers.add(id, listener);
  }

  /** Returns a function that removes `subscriber`. It must be called at most once. */
  addSubscriber(subscriber: Subscriber): () => void {
    this.#connection?.keepConnectionOpen();
    this.#pollSubscribersTask.ensureScheduled();
    const removeSubscriber = this.#subscribers.add(subscriber.scope, subscriber);
    this.#bodyReaderCount += Number(subscriber.needsBody);
    return () => {
      removeSubscriber();
      this.#bodyReaderCount -= Number(subscriber.needsBody);
    };
  }

  /** Adds `id` to the next batched read, whose result goes to all holders, watchers and subscribers. */
  scheduleRead(id: string): void {
    if (this.#changedIds.size === 0) queueMicrotask(() => this.#readChangesTask.triggerIteration());
    this.#changedIds.add(id);
  }

  onWritten(stored: StoredRequest): void {
    // Stay connected, to detect a store restart that reverts a consumed or denied request.
    const { state } = stored;
    if (state.constraints.isPausable && getIrreversibleState(state))
      this.#connection?.keepConnectionOpen(ENDED_RETENTION_MS);
    this.#notifyListeners(stored.id, stored);
  }

  getConnectionDemand(): ConnectionDemand {
    if (this.#countHolds() > 0) return "lease";
    return this.#subscribers.size + this.#watchers.size > 0 ? "notifications" : "none";
  }

  /** `payload` contains only ids and `RELEASED_MARKER`, so a forged one can cause only a read. */
  onNotification(payload: string): void {
    const [id = "", writerId, marker] = payload.split(" ");
    if (writerId === this.id || this.getConnectionDemand() === "none") return;
    if (isRequestId(id)) this.scheduleRead(id);
    else if (marker === RELEASED_MARKER && isLeaseId(id)) this.onLeaseReleased(id);
  }

  onConnected(): void {
    this.#mustRestoreStates = true;
    this.#pollHeldTask.triggerIteration();
    this.#pollSubscribersTask.triggerIteration();
    for (const id of this.#watchers.keys()) this.scheduleRead(id);
  }

  #countHolds(): number {
    return this.#holders.size + this.#leaseHoldersByToken.size;
  }

  #notifyListeners(id: string, stored: StoredRequest | undefined): void {
    if (stored) {
      for (const subscriber of this.#subscribers.get(stored.owner)) subscriber.onChange(stored);
      for (const subscriber of this.#subscribers.get(ALL_OWNERS)) subscriber.onChange(stored);
    }
    for (const listener of this.#holders.get(id)) listener(stored);
    for (const listener of this.#watchers.get(id)) listener(stored);
  }

  /** A failed read is not repeated: `#pollHeldRequests` and `#pollSubscribers` detect the same changes. */
  async #readChangedRequests(): Promise<undefined> {
    const ids = [...this.#changedIds];
    this.#changedIds.clear();
    const projection = this.#bodyReaderCount > 0 ? "full" : "state";
    await this.repository.visitRequests(ids, projection, (id, stored) => this.#notifyListeners(id, stored));
  }

  async #pollHeldRequests(): Promise<number | undefined> {
    if (this.#mustRestoreStates) {
      this.#mustRestoreStates = false;
      await Promise.all([this.repository.restoreIrreversibleStates(), this.leases.restoreReleases()]).catch(() => {
        this.#mustRestoreStates = !this.store.shared?.isClosed();
      });
    }
    const leaseHolders = [...this.#leaseHoldersByToken.values()];
    const leases = await this.leases.readLeases(leaseHolders.map(({ id }) => id));
    for (const holder of leaseHolders) if (this.holdsLease(holder.token)) holder.onPoll(leases.get(holder.id));
    await this.repository.visitRequests([...this.#holders.keys()], "state", (id, stored) => {
      for (const listener of this.#holders.get(id)) listener(stored);
    });
    if (this.#countHolds() === 0 && !this.#mustRestoreStates) return undefined;
    return HELD_POLL_INTERVAL_MS + this.#countHolds() * POLL_DELAY_PER_REQUEST_MS;
  }

  async #pollSubscribers(): Promise<number | undefined> {
    let delayMs = SUBSCRIBER_POLL_INTERVAL_MS;
    for (const subscriber of this.#subscribers.values()) {
      // A subscriber reports its own failures, and one that fails must not starve the others.
      const requestCount = await subscriber.pollRequests().catch(() => 0);
      delayMs += POLL_DELAY_PER_SUBSCRIBER_MS + requestCount * POLL_DELAY_PER_REQUEST_MS;
    }
    return this.#subscribers.size > 0 ? delayMs : undefined;
  }
}
