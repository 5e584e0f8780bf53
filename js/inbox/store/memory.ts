// The default store, for one process.

import type { Queue } from "../model/state.js";
import {
  ALL_OWNERS,
  type PageQuery,
  type Projection,
  type Row,
  type RowUpdate,
  type Scope,
  type Store,
} from "./interface.js";
import { SortedIds } from "./sorted-ids.js";

const CLEANUP_INTERVAL_MS = 60_000;

interface RetainedRow extends Row {
  queue: Queue | undefined;
  retainUntil: number;
}

export class MemoryStore implements Store {
  readonly name = "memory";
  readonly #rows = new Map<string, RetainedRow>();
  readonly #queues: Record<Queue, Map<Scope, SortedIds>> = { unanswered: new Map(), answered: new Map() };

  /** Ignores the projection, because returning a reference to the body has no cost. */
  async readRows(ids: string[], _projection: Projection): Promise<Row[]> {
    return this.#getRows(ids);
  }

  async readPage({ queue, scope, after, limit }: PageQuery, _projection: Projection): Promise<Row[]> {
    return this.#getRows(this.#queues[queue].get(scope)?.listAfter(after, limit) ?? []);
  }

  async writeRow(
    { id, owner, version, state, body, queue, retentionMs }: RowUpdate,
    expectedVersion?: number,
  ): Promise<boolean> {
    const previousRow = this.#rows.get(id);
    if (previousRow?.version !== expectedVersion) return false;
    if (this.#rows.size === 0) this.#scheduleCleanup();
    const row = {
      id,
      owner,
      version,
      state,
      body: queue && (body ?? previousRow?.body),
      queue,
      retainUntil: Date.now() + retentionMs,
    };
    this.#rows.set(id, row);
    if (previousRow?.queue !== queue) {
      if (previousRow) this.#dequeueRow(previousRow);
      this.#enqueueRow(row);
    }
    return true;
  }

  #getRows(ids: string[]): Row[] {
    return ids.map((id) => this.#rows.get(id)).filter((row) => row !== undefined);
  }

  #enqueueRow({ id, owner, queue }: RetainedRow): void {
    if (!queue) return;
    for (const scope of [owner, ALL_OWNERS] as const) {
      const ids = this.#queues[queue].get(scope) ?? new SortedIds();
      ids.add(id);
      this.#queues[queue].set(scope, ids);
    }
  }

  #dequeueRow({ id, owner, queue }: RetainedRow): void {
    if (!queue) return;
    for (const scope of [owner, ALL_OWNERS] as const) {
      const ids = this.#queues[queue].get(scope);
      ids?.delete(id);
      if (ids?.isEmpty) this.#queues[queue].delete(scope);
    }
  }

  #scheduleCleanup(): void {
    setTimeout(() => {
      const now = Date.now();
      for (const row of this.#rows.values()) {
        if (row.retainUntil > now) continue;
        this.#rows.delete(row.id);
        this.#dequeueRow(row);
      }
      if (this.#rows.size > 0) this.#scheduleCleanup();
    }, CLEANUP_INTERVAL_MS).unref();
  }
}
