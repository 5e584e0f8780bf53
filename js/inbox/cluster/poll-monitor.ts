import { describeError, emitWarning } from "../../core/index.js";
import type { Store } from "../store/interface.js";

/** The time without a complete poll after which a subscriber is reported as behind. */
const MAX_LAG_MS = 30_000;

/** Runs a subscriber's polls one at a time. Warns once if the first fails, or if none completes for `MAX_LAG_MS`. */
export class PollMonitor {
  readonly #store: Store;
  readonly #subscriberName: string;
  readonly #readRequests: () => Promise<number>;
  #lastPoll: Promise<unknown> = Promise.resolve();
  #lagTimer: NodeJS.Timeout | undefined;
  #lastError: unknown;
  #hasCaughtUp = false;
  #hasWarned = false;
  #isStopped = false;

  /** `subscriberName` starts the warning. */
  constructor(store: Store, subscriberName: string, readRequests: () => Promise<number>) {
    this.#store = store;
    this.#subscriberName = subscriberName;
    this.#readRequests = readRequests;
  }

  enqueuePoll(): Promise<number> {
    const poll = this.#lastPoll.then(() => this.#runPoll());
    this.#lastPoll = poll.catch(() => {});
    return poll;
  }

  stopPolling(): void {
    this.#isStopped = true;
    clearTimeout(this.#lagTimer);
  }

  async #runPoll(): Promise<number> {
    if (this.#isStopped) return 0;
    if (this.#store.shared) this.#lagTimer ??= setTimeout(() => this.#reportLag(), MAX_LAG_MS).unref();
    try {
      const requestCount = await this.#readRequests();
      clearTimeout(this.#lagTimer);
      this.#lagTimer = this.#lastError = undefined;
      this.#hasCaughtUp = true;
      this.#hasWarned = false;
      return requestCount;
    } catch (error) {
      this.#lastError = error;
      if (!this.#hasCaughtUp) this.#reportLag();
      throw error;
    }
  }

  #reportLag(): void {
    if (this.#hasWarned || this.#isStopped || this.#store.shared?.isClosed()) return;
    this.#hasWarned = true;
    const cause = this.#lastError ? describeError(this.#lastError) : `The read has taken more than ${MAX_LAG_MS} ms.`;
    emitWarning(`${this.#subscriberName} cannot catch up with the store's open requests, and keeps trying: ${cause}`);
  }
}
