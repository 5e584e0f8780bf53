// `inbox.admin.startResumeWorker`. The store is the queue: the worker retains only ids, and claims a request only when
// it has a free slot, so a backlog uses little memory and stays available to other replicas.

import type { ApprovalRequest, CortexCodeSession, ResumeWorker, ResumeWorkerOptions } from "../../../index.js";
import {
  assertOptionsObject,
  createInvalidOptionError,
  describeValue,
  emitCallbackErrorWarning,
  validateOptionNames,
} from "../../core/index.js";
import { PollMonitor } from "../cluster/poll-monitor.js";
import type { Replica, Subscriber } from "../cluster/replica.js";
import { type AnsweredState, type RequestBody, type RequestState, toPublicRequest } from "../model/state.js";
import { ALL_OWNERS, type PageQuery, type Scope } from "../store/interface.js";
import { toLeaseId } from "../store/lease-rows.js";
import type { StoredRequest } from "../store/rows.js";
import { attemptResume, getConversationId, type ResumeResult } from "./resume.js";
import { isPositiveInteger } from "./validate-arguments.js";

const DEFAULT_CONCURRENCY = 4;
const ANSWERED_QUERY: PageQuery = { queue: "answered", scope: ALL_OWNERS, after: "", limit: Number.POSITIVE_INFINITY };

/** A conversation that a session is using. */
interface BusyConversation {
  /** The requests that wait for the conversation, oldest first. */
  waitingIds: Set<string>;
  /** Whether that session is one of this worker's. */
  isLocal: boolean;
}

export function startResumeWorker(replica: Replica, options: ResumeWorkerOptions): ResumeWorker {
  validateOptionNames("startResumeWorker", options, ["concurrency", "getOptions", "runSession"]);
  const { concurrency = DEFAULT_CONCURRENCY, getOptions, runSession } = options;
  if (!isPositiveInteger(concurrency)) {
    throw createInvalidOptionError("concurrency", "a positive integer", describeValue(concurrency));
  }
  for (const [name, callback] of Object.entries({ getOptions, runSession })) {
    if (typeof callback !== "function") throw createInvalidOptionError(name, "a function", describeValue(callback));
  }
  const worker = new Worker(replica, concurrency, {
    getOptions: getOptions.bind(options),
    runSession: runSession.bind(options),
  });
  const stopWorker = () => worker.stopWorker();
  return { stop: stopWorker, [Symbol.asyncDispose]: stopWorker };
}

/** Whether the request is resumable, and the backoff after its last failed start has elapsed. */
function isDue(state: RequestState): state is AnsweredState {
  return state.stage === "resumable" && Date.now() >= (state.announceAt ?? 0);
}

class Worker implements Subscriber {
  readonly scope: Scope = ALL_OWNERS;
  readonly needsBody = false;
  readonly #replica: Replica;
  readonly #concurrency: number;
  readonly #callbacks: ResumeWorkerOptions;
  readonly #pollMonitor: PollMonitor;
  readonly #removeFromReplica: () => void;
  /** The requests to attempt, in order. */
  readonly #queuedIds = new Set<string>();
  /** The lease id of each request that found its conversation busy, until its next attempt. */
  readonly #leaseIdsByWaitingId = new Map<string, string>();
  readonly #busyConversations = new Map<string, BusyConversation>();
  readonly #tasksByRequestId = new Map<string, Promise<void>>();
  #isStopped = false;

  constructor(replica: Replica, concurrency: number, callbacks: ResumeWorkerOptions) {
    this.#replica = replica;
    this.#concurrency = concurrency;
    this.#callbacks = callbacks;
    this.#pollMonitor = new PollMonitor(replica.store, "A resume worker", () => this.#readResumableRequests());
    this.#removeFromReplica = replica.addSubscriber(this);
    // If the first poll fails, the replica's periodic poll repeats it.
    this.pollRequests().catch(() => {});
  }

  async stopWorker(): Promise<void> {
    if (!this.#isStopped) this.#removeFromReplica();
    this.#isStopped = true;
    this.#pollMonitor.stopPolling();
    await Promise.all(this.#tasksByRequestId.values());
  }

  onChange({ id, state }: StoredRequest): void {
    if (this.#leaseIdsByWaitingId.has(id) || this.#tasksByRequestId.has(id)) return;
    if (!isDue(state)) this.#queuedIds.delete(id);
    else {
      this.#queuedIds.add(id);
      this.#startQueuedRequests();
    }
  }

  onLeaseReleased(leaseId: string): void {
    if (this.#busyConversations.get(leaseId)?.isLocal === false) this.#enqueueNextWaitingRequest(leaseId);
  }

  pollRequests(): Promise<number> {
    return this.#pollMonitor.enqueuePoll();
  }

  async #readResumableRequests(): Promise<number> {
    const { repository, leases } = this.#replica;
    await repository.scanQueue(ANSWERED_QUERY, "state", (stored) => {
      this.onChange(stored);
      return true;
    });
    const leaseIds = [...this.#busyConversations.keys()];
    const storedLeases = await leases.readLeases(leaseIds);
    for (const id of leaseIds) if (storedLeases.get(id)?.holderId === undefined) this.onLeaseReleased(id);
    return this.#queuedIds.size + this.#leaseIdsByWaitingId.size;
  }

  #startQueuedRequests(): void {
    for (const id of this.#queuedIds) {
      if (this.#isStopped || this.#tasksByRequestId.size >= this.#concurrency) return;
      if (this.#tasksByRequestId.has(id)) continue;
      this.#queuedIds.delete(id);
      const task = this.#processRequest(id).finally(() => {
        this.#tasksByRequestId.delete(id);
        this.#startQueuedRequests();
      });
      this.#tasksByRequestId.set(id, task);
    }
  }

  /** Never rejects. The next poll enqueues a request again if it is still resumable. */
  async #processRequest(id: string): Promise<void> {
    const { repository } = this.#replica;
    const previousLeaseId = this.#leaseIdsByWaitingId.get(id);
    this.#leaseIdsByWaitingId.delete(id);
    // `#pollMonitor` reports an unavailable store.
    const stored = await repository.readRequest(id, ALL_OWNERS, "full").catch(() => undefined);
    const body = stored && isDue(stored.state) && !this.#isStopped ? repository.tryParseBody(stored) : undefined;
    if (!stored || !body) {
      if (previousLeaseId) this.onLeaseReleased(previousLeaseId);
      return;
    }

    const leaseId = toLeaseId(getConversationId(body));
    const conversation = this.#busyConversations.get(leaseId) ?? { waitingIds: new Set(), isLocal: false };
    this.#busyConversations.set(leaseId, conversation);
    let isBusy = conversation.isLocal;
    if (!isBusy) {
      conversation.isLocal = true;
      isBusy = (await this.#resumeAndRun(stored, body)) === "busy";
      conversation.isLocal = false;
    }
    if (!isBusy) return this.#enqueueNextWaitingRequest(leaseId);
    conversation.waitingIds.add(id);
    this.#leaseIdsByWaitingId.set(id, leaseId);
  }

  async #resumeAndRun(stored: StoredRequest, body: RequestBody): Promise<ResumeResult | undefined> {
    const { getOptions, runSession } = this.#callbacks;
    const state = stored.state as AnsweredState;
    // Each callback receives its own copy, so that neither can change the call that is resumed.
    const copyRequest = (): ApprovalRequest => toPublicRequest(structuredClone(body), state);
    let session: CortexCodeSession | undefined;
    try {
      const result = await attemptResume(this.#replica, stored, state, body, {
        async getOptions() {
          const options = await getOptions(copyRequest());
          assertOptionsObject("getOptions", options);
          return options;
        },
        shouldStop: () => this.#isStopped,
      });
      if (typeof result === "string") return result;
      session = result;
      await runSession(session, copyRequest());
    } catch (thrown) {
      emitCallbackErrorWarning(thrown, body.warningContext);
    }
    await session?.close();
    return undefined;
  }

  /** Enqueues only one request, because the others would find the conversation busy again. */
  #enqueueNextWaitingRequest(leaseId: string): void {
    const { waitingIds } = this.#busyConversations.get(leaseId) as BusyConversation;
    const [nextId] = waitingIds;
    if (nextId === undefined) return void this.#busyConversations.delete(leaseId);
    waitingIds.delete(nextId);
    this.#queuedIds.add(nextId);
    this.#startQueuedRequests();
  }
}
