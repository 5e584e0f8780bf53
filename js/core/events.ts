// The queue behind `stream()` and `query()`. It implements the iterator protocol directly, because
// `async function*` triples the cost per event.

import type { CortexCodeEvent } from "../../index.js";
import { BatchReader } from "./batch.js";
import { describeError } from "./errors.js";
import type { Batch } from "./native.js";

export type EventResult = IteratorResult<CortexCodeEvent, void>;

interface PendingRead {
  stream: EventStream;
  resolve(result: EventResult): void;
  reject(error: unknown): void;
}

/** After this many consecutive batches, the queue yields to the event loop so that timers and I/O can run. */
const MAX_BATCHES_PER_TICK = 8;
/** Captured at import, so that fake timers installed by a test cannot stall a stream. */
const scheduleImmediate = setImmediate;

export class EventQueue {
  readResultCount = 0;
  readonly #reader = new BatchReader<CortexCodeEvent>();
  #takeBatch: () => Batch | null;
  #pendingReads: PendingRead[] = [];
  /** The number of batches that may be taken before the next `onReadable` call. */
  #batchBudget = MAX_BATCHES_PER_TICK;
  #end: { error: unknown } | undefined;
  #isDrained = false;

  /** After `takeBatch` has returned `null`, the owner must call `onReadable` when more batches are available. */
  constructor(takeBatch: () => Batch | null) {
    this.#takeBatch = () => {
      try {
        return takeBatch();
      } catch (error) {
        // `takeBatch` throws only for a line that exceeds V8's maximum string length.
        return JSON.stringify([
          { type: "parse_error", raw: "", error: `A line of the CLI's stdout was skipped: ${describeError(error)}` },
        ]);
      }
    };
  }

  readEvent(stream: EventStream): Promise<EventResult> {
    const value = this.#pendingReads.length === 0 ? this.#pollEvent() : undefined;
    if (value !== undefined) return Promise.resolve({ value, done: false });
    return new Promise((resolve, reject) => {
      this.#pendingReads.push({ stream, resolve, reject });
      if (this.#isDrained) this.#settlePendingReads();
    });
  }

  readonly onReadable = (): void => {
    this.#batchBudget = MAX_BATCHES_PER_TICK;
    this.#settlePendingReads();
  };

  /** Buffers all unread batches and ends the queue. A stream throws `error`, if defined, after the last event. */
  endQueue(error: unknown): void {
    const unreadBatches: Batch[] = [];
    for (let batch = this.#takeBatch(); batch !== null; batch = this.#takeBatch()) unreadBatches.push(batch);
    unreadBatches.reverse();
    this.#takeBatch = () => unreadBatches.pop() ?? null;
    this.#end = { error };
    this.onReadable();
  }

  /** Resolves the pending reads of `stream` as done, so that no event is delivered to a loop that has exited. */
  cancelReads(stream: EventStream): void {
    for (const read of this.#pendingReads) if (read.stream === stream) read.resolve({ value: undefined, done: true });
    this.#pendingReads = this.#pendingReads.filter((read) => read.stream !== stream);
  }

  #pollEvent(): CortexCodeEvent | undefined {
    const event = this.#reader.readItem();
    if (event !== undefined || this.#batchBudget === 0) return this.#prepareEvent(event);
    const batch = this.#takeBatch();
    if (batch === null) {
      this.#batchBudget = 0;
      this.#isDrained = this.#end !== undefined;
      return undefined;
    }
    if (--this.#batchBudget === 0) scheduleImmediate(this.onReadable);
    this.#reader.loadBatch(batch);
    return this.#prepareEvent(this.#reader.readItem());
  }

  /** Normalizes `event.content` to the shape in the vendor's API, and counts `result` events. */
  #prepareEvent(event: CortexCodeEvent | undefined): CortexCodeEvent | undefined {
    switch (event?.type) {
      case "assistant":
        event.content ??= event.message?.content ?? [];
        break;
      case "user": {
        const text: unknown = event.message?.content;
        if (typeof text === "string") event.message.content = [{ type: "text", text }];
        break;
      }
      case "result":
        this.readResultCount++;
    }
    return event;
  }

  #settlePendingReads(): void {
    while (this.#pendingReads.length > 0) {
      const value = this.#pollEvent();
      if (value === undefined && !this.#isDrained) return;
      const { stream, resolve, reject } = this.#pendingReads.shift() as PendingRead;
      if (value !== undefined) resolve({ value, done: false });
      else if (stream.markFinished() && this.#end?.error !== undefined) reject(this.#end.error);
      else resolve({ value: undefined, done: true });
    }
  }
}

/** An iterator over an `EventQueue`, with the semantics of an async generator. */
export class EventStream implements AsyncGenerator<CortexCodeEvent, void> {
  readonly #queue: EventQueue;
  #isFinished = false;

  constructor(queue: EventQueue) {
    this.#queue = queue;
  }

  next(): Promise<EventResult> {
    return this.#isFinished ? Promise.resolve({ value: undefined, done: true }) : this.#queue.readEvent(this);
  }

  async return(value?: void | PromiseLike<void>): Promise<EventResult> {
    this.markFinished();
    this.#queue.cancelReads(this);
    return { value: await value, done: true };
  }

  async throw(error: unknown): Promise<EventResult> {
    await this.return();
    throw error;
  }

  /** Returns whether the stream was open before this call. */
  markFinished(): boolean {
    const wasOpen = !this.#isFinished;
    this.#isFinished = true;
    return wasOpen;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }
}

// Inherit the runtime's async iterator helpers from `AsyncGenerator.prototype`.
Object.setPrototypeOf(EventStream.prototype, Object.getPrototypeOf(async function* () {}).prototype);
