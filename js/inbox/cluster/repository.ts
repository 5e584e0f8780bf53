// Reads and writes the requests in a store, with read repair instead of a background sweep. A read first corrects any
// request that has expired, whose holder is dead, or whose irreversible state the store has reverted.

import { describeError, emitWarning } from "../../core/index.js";
import { ENDED_RETENTION_MS } from "../model/limits.js";
import { isRequestId } from "../model/request-id.js";
import { type FinalAnswer, getExpiryTime, type RequestBody, type RequestState } from "../model/state.js";
import { abandonRequest, endRequest, getIrreversibleState, isReverted, releaseRequest } from "../model/transitions.js";
import {
  ALL_OWNERS,
  isCompleteRow,
  type PageQuery,
  type Projection,
  type Row,
  type Scope,
  type Store,
} from "../store/interface.js";
import { decodeRow, encodeRow, parseBody, type StoredRequest, type WriteTarget } from "../store/rows.js";
import type { FailureDetector } from "./failure-detector.js";
import { MAX_BATCH_SIZE, readBatches } from "./read-batches.js";

const NO_REPLICA_IDS: ReadonlySet<string> = new Set();

export interface RepositoryOwner {
  readonly id: string;
  /** Whether a waiting call or a `resume` in this replica holds the request. */
  holdsRequest(id: string): boolean;
  onWritten(stored: StoredRequest): void;
}

export class RequestRepository {
  readonly #store: Store;
  readonly #replica: RepositoryOwner;
  readonly #failureDetector: FailureDetector | undefined;
  /** The irreversible states observed in the last `ENDED_RETENTION_MS`, by request id, oldest first. */
  readonly #irreversibleStates = new Map<string, { state: RequestState; retainUntil: number }>();
  readonly #warnedRequestIds = new Set<string>();

  constructor(store: Store, replica: RepositoryOwner, failureDetector: FailureDetector | undefined) {
    this.#store = store;
    this.#replica = replica;
    this.#failureDetector = failureDetector;
  }

  /** Resolves to `undefined` if the request is missing or outside `scope`. Rejects if its state cannot be decoded. */
  async readRequest(id: string, scope: Scope, projection: Projection): Promise<StoredRequest | undefined> {
    if (!isRequestId(id)) return undefined;
    const row = (await this.#store.readRows([id], projection)).find(isCompleteRow);
    if (!row || (scope !== ALL_OWNERS && scope !== row.owner)) return undefined;
    const stored = decodeRow(row);
    if (stored instanceof Error) throw stored;
    return (await this.#repairRequests([stored], projection))[0];
  }

  /** Calls `visitor` for each of `ids`, with `undefined` for a missing row. Skips rows that cannot be decoded. */
  async visitRequests(
    ids: string[],
    projection: Projection,
    visitor: (id: string, stored: StoredRequest | undefined) => void,
  ): Promise<void> {
    for await (const { rows, missingIds } of readBatches(this.#store, ids, projection)) {
      for (const stored of await this.#repairRequests(this.#decodeRows(rows), projection)) visitor(stored.id, stored);
      for (const id of missingIds) visitor(id, undefined);
    }
  }

  /**
   * Scans a queue until `visitor` has returned `true` `query.limit` times.
   * Read repair can move a request out of the queue, so `visitor` must check its stage.
   */
  async scanQueue(
    query: PageQuery,
    projection: Projection,
    visitor: (stored: StoredRequest) => boolean,
  ): Promise<void> {
    let { after, limit: remainingCount } = query;
    while (remainingCount > 0) {
      const limit = after === query.after ? Math.min(remainingCount, MAX_BATCH_SIZE) : MAX_BATCH_SIZE;
      const page = await this.#store.readPage({ ...query, after, limit }, projection);
      const rows = page.filter(isCompleteRow);
      for (const stored of await this.#repairRequests(this.#decodeRows(rows), projection)) {
        if (visitor(stored) && --remainingCount === 0) return;
      }
      const lastRow = rows.at(-1);
      if (!lastRow || (rows.length === page.length && rows.length < limit)) return;
      after = lastRow.id;
    }
  }

  /** Warns and returns `undefined` if the body is malformed, so that lists and events can skip the request. */
  tryParseBody(stored: StoredRequest): RequestBody | undefined {
    try {
      return parseBody(stored);
    } catch (error) {
      this.#reportDecodeError(stored.id, error);
      return undefined;
    }
  }

  /** Compare-and-set. Resolves to `undefined` if the stored version is not `target.version`. */
  async writeState(
    target: WriteTarget,
    state: RequestState,
    { includeBody = false } = {},
  ): Promise<StoredRequest | undefined> {
    const row = encodeRow({ ...target, body: includeBody ? target.body : undefined }, state);
    if (!(await this.#store.writeRow(row, target.version, `${row.id} ${this.#replica.id}`))) return undefined;
    const stored = { id: row.id, owner: row.owner, version: row.version, state, body: target.body };
    this.#recordObservedState(stored);
    this.#replica.onWritten(stored);
    return stored;
  }

  /** Makes this replica's reads enforce `state` immediately, even if the store does not have it yet. */
  recordIrreversibleState(id: string, state: RequestState): void {
    const now = Date.now();
    for (const [recordedId, { retainUntil }] of this.#irreversibleStates) {
      if (retainUntil > now) break;
      this.#irreversibleStates.delete(recordedId);
    }
    const retainUntil = this.#irreversibleStates.get(id)?.retainUntil ?? now + ENDED_RETENTION_MS;
    this.#irreversibleStates.set(id, { state, retainUntil });
  }

  /** Reads each request with a recorded irreversible state, newest first, so that read repair restores it. */
  restoreIrreversibleStates(): Promise<void> {
    return this.visitRequests([...this.#irreversibleStates.keys()].reverse(), "state", () => {});
  }

  /**
   * Whether a volatile store has restarted since the answer was written, and so may have lost its consumption.
   * The result is conclusive only after the consumption is stored, because a restart can follow any earlier check.
   */
  async mayHaveBeenUsed({ volatileRunId }: FinalAnswer): Promise<boolean> {
    return volatileRunId !== undefined && volatileRunId !== (await this.#store.shared?.getVolatileRunId?.());
  }

  /** Whether the holder failed its last liveness check. It may still recover within the grace period. */
  isHolderSuspected({ state }: StoredRequest): boolean {
    return state.holderId !== undefined && this.#failureDetector?.isSuspected(state.holderId) === true;
  }

  #decodeRows(rows: Row[]): StoredRequest[] {
    const requests: StoredRequest[] = [];
    for (const row of rows) {
      const stored = decodeRow(row);
      if (stored instanceof Error) this.#reportDecodeError(row.id, stored);
      else requests.push(stored);
    }
    return requests;
  }

  #reportDecodeError(id: string, error: unknown): void {
    if (this.#warnedRequestIds.has(id)) return;
    this.#warnedRequestIds.add(id);
    emitWarning(`${describeError(error)} Its row is left unchanged, and this process omits it from lists and events.`);
  }

  async #repairRequests(requests: StoredRequest[], projection: Projection): Promise<StoredRequest[]> {
    const holderIds = new Set<string>();
    for (const { state } of requests) {
      if (state.holderId && state.holderId !== this.#replica.id) holderIds.add(state.holderId);
    }
    const detector = holderIds.size > 0 ? this.#failureDetector : undefined;
    const deadIds = detector ? await detector.findDeadReplicas([...holderIds]) : NO_REPLICA_IDS;

    const now = Date.now();
    const results: (StoredRequest | undefined)[] = requests;
    const repairs: Promise<void>[] = [];
    const writeRepair = async (index: number, stored: StoredRequest, repairedState: RequestState): Promise<void> => {
      const state = (await this.#hasEarlierOpenRequest(repairedState)) ? abandonRequest(repairedState) : repairedState;
      results[index] =
        (await this.writeState(stored, state)) ?? (await this.readRequest(stored.id, ALL_OWNERS, projection));
    };
    for (const [index, stored] of requests.entries()) {
      const repairedState = this.#getRepairedState(stored, deadIds, now);
      if (repairedState) repairs.push(writeRepair(index, stored, repairedState));
      else this.#recordObservedState(stored);
    }
    if (repairs.length === 0) return requests;
    await Promise.all(repairs);
    return results.filter((stored) => stored !== undefined);
  }

  /** Whether `state` would be a second pause in its batch. The dead holder's session can no longer select one. */
  async #hasEarlierOpenRequest({ stage, constraints }: RequestState): Promise<boolean> {
    if (stage !== "paused" || !constraints.earlierBatchIds) return false;
    const rows = await this.#store.readRows(constraints.earlierBatchIds, "state");
    return this.#decodeRows(rows.filter(isCompleteRow)).some(({ state }) => state.stage !== "ended");
  }

  /** Returns `undefined` if the stored state needs no repair. */
  #getRepairedState({ id, state }: StoredRequest, deadIds: ReadonlySet<string>, now: number): RequestState | undefined {
    const irreversibleState = this.#irreversibleStates.get(id)?.state;
    if (irreversibleState && isReverted(state, irreversibleState)) return irreversibleState;
    if (state.stage === "ended") return undefined;
    if (now >= getExpiryTime(state)) return endRequest(state, "expired");
    const { holderId } = state;
    if (holderId === undefined) return undefined;
    const isAbandoned = holderId === this.#replica.id ? !this.#replica.holdsRequest(id) : deadIds.has(holderId);
    return isAbandoned ? releaseRequest(state) : undefined;
  }

  #recordObservedState({ id, state }: StoredRequest): void {
    if (!this.#store.shared) return;
    const irreversibleState = getIrreversibleState(state);
    if (irreversibleState) this.recordIrreversibleState(id, irreversibleState);
    else if (state.rolledBackConsumptionIds) this.#irreversibleStates.delete(id);
  }
}
