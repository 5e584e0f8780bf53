/** Runs one iteration. Resolves to the delay in milliseconds before the next, or to `undefined` to stop. */
type RunIteration = () => Promise<number | undefined>;

/** A repeating background task. Its iterations never overlap, and its timer does not keep the event loop alive. */
export class PeriodicTask {
  readonly #runIteration: RunIteration;
  readonly #defaultDelayMs: number;
  #timer: NodeJS.Timeout | undefined;
  #isRunning = false;
  /** The shortest delay that was requested during the current iteration. */
  #requestedDelayMs = Number.POSITIVE_INFINITY;

  /** `defaultDelayMs` applies to `ensureScheduled`, and after an iteration that rejects. */
  constructor(runIteration: RunIteration, defaultDelayMs: number) {
    this.#runIteration = runIteration;
    this.#defaultDelayMs = defaultDelayMs;
  }

  ensureScheduled(): void {
    if (this.#isRunning) this.#requestedDelayMs = Math.min(this.#requestedDelayMs, this.#defaultDelayMs);
    else this.#timer ??= setTimeout(() => this.triggerIteration(), this.#defaultDelayMs).unref();
  }

  /** Starts an iteration immediately, or as soon as the current one ends. */
  triggerIteration(): void {
    if (this.#isRunning) this.#requestedDelayMs = 0;
    else void this.#runIterationAndReschedule();
  }

  async #runIterationAndReschedule(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isRunning = true;
    const returnedDelayMs = await this.#runIteration().catch(() => this.#defaultDelayMs);
    const requestedDelayMs = this.#requestedDelayMs;
    this.#isRunning = false;
    this.#requestedDelayMs = Number.POSITIVE_INFINITY;
    if (requestedDelayMs === 0) return this.triggerIteration();
    const delayMs = returnedDelayMs ?? requestedDelayMs;
    if (Number.isFinite(delayMs)) this.#timer = setTimeout(() => this.triggerIteration(), delayMs).unref();
  }
}
