// Timeouts and retries for store operations. Elapsed time is counted in timer ticks instead of by `Date.now()`, so a
// blocked event loop in this process does not cause a timeout.

import { setTimeout as sleep } from "node:timers/promises";
import { CortexCodeError, describeError } from "../../core/index.js";

const TICK_MS = 100;
export const STORE_TIMEOUT_MS = 5000;
/** The lowest throughput at which a transfer whose progress cannot be observed does not time out: 100 kB/s. */
const MIN_BYTES_PER_MS = 100;

/** Returns `cause` itself if it is already a `CortexCodeError`. */
export function createUnavailableError(message: string, cause?: unknown): CortexCodeError {
  if (cause instanceof CortexCodeError) return cause;
  const suffix = cause === undefined ? "" : `: ${describeError(cause)}`;
  return new CortexCodeError("INBOX_UNAVAILABLE", `${message}${suffix}`, { cause });
}

/** Retries `operation` while `isTransient` accepts its error, until `STORE_TIMEOUT_MS` after the first failure. */
export async function retryTransientErrors<Result>(
  operation: () => Promise<Result>,
  isTransient: (error: unknown) => boolean,
): Promise<Result> {
  let hasTimedOut = false;
  let timer: NodeJS.Timeout | undefined;
  try {
    for (;;) {
      try {
        return await operation();
      } catch (error) {
        if (hasTimedOut || !isTransient(error)) throw error;
      }
      timer ??= setTimeout(() => {
        hasTimedOut = true;
      }, STORE_TIMEOUT_MS);
      await sleep(TICK_MS);
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Rejects all pending operations after `STORE_TIMEOUT_MS` in which none has settled and no data has arrived. */
export class InactivityTimeout {
  readonly #serverName: string;
  readonly #getReceivedByteCount: (() => number | undefined) | undefined;
  /** The `reject` function of each pending operation, with its `transferBytes`. */
  readonly #pendingOperations = new Map<(error: Error) => void, number>();
  #timer: NodeJS.Timeout | undefined;
  #inactiveMs = 0;
  #receivedByteCount: number | undefined;

  constructor(serverName: string, getReceivedByteCount?: () => number | undefined) {
    this.#serverName = serverName;
    this.#getReceivedByteCount = getReceivedByteCount;
    this.#receivedByteCount = getReceivedByteCount?.();
  }

  /**
   * Settles as `operation` does, with any error converted to `INBOX_UNAVAILABLE`. `transferBytes` is the size of the
   * data whose progress cannot be observed. It extends the timeout by the transfer's duration at `MIN_BYTES_PER_MS`.
   */
  trackOperation<Result>(operation: Promise<Result>, transferBytes = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#pendingOperations.size === 0) this.#timer = setInterval(() => this.#onTick(), TICK_MS);
      this.#pendingOperations.set(reject, transferBytes);
      operation.then(
        (result) => {
          this.#untrackOperation(reject);
          resolve(result);
        },
        (cause: unknown) => {
          this.#untrackOperation(reject);
          reject(createUnavailableError(`The inbox's ${this.#serverName} operation failed`, cause));
        },
      );
    });
  }

  rejectPendingOperations(): void {
    for (const reject of this.#pendingOperations.keys()) {
      this.#untrackOperation(reject);
      reject(createUnavailableError(`${this.#serverName} timed out: no response for ${STORE_TIMEOUT_MS} ms.`));
    }
  }

  #untrackOperation(reject: (error: Error) => void): void {
    this.#inactiveMs = 0;
    if (this.#pendingOperations.delete(reject) && this.#pendingOperations.size === 0) clearInterval(this.#timer);
  }

  #onTick(): void {
    const receivedByteCount = this.#getReceivedByteCount?.();
    this.#inactiveMs = receivedByteCount === this.#receivedByteCount ? this.#inactiveMs + TICK_MS : 0;
    this.#receivedByteCount = receivedByteCount;
    // Replies arrive in order, so only the oldest operation can be transferring its reply.
    const [transferBytes = 0] = this.#pendingOperations.values();
    if (this.#inactiveMs >= STORE_TIMEOUT_MS + transferBytes / MIN_BYTES_PER_MS) this.rejectPendingOperations();
  }
}
