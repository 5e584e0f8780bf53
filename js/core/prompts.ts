// A session's `send()` and `turn()`. `turn()` counts results to discard the unread events of earlier prompts.

import { AsyncResource } from "node:async_hooks";
import type { CortexCodeEvent } from "../../index.js";
import type { Connection } from "./connection.js";
import { Deferred } from "./deferred.js";
import { EventStream } from "./events.js";

const IDLE_CHECK_INTERVAL_MS = 1000;

export class PromptSender {
  readonly #connection: Connection;
  /** The value of `events.readResultCount` after the results of all prompts sent so far have been read. */
  #expectedResultCount = 0;
  /** Resolves when the latest `turn()` has reached its `result` event, or its consumer has stopped iterating. */
  #latestTurn: Promise<void> = Promise.resolve();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  sendPrompt(message: unknown): Promise<void> {
    return this.expectResult(this.#connection.sendPrompt(message));
  }

  /** Increments the expected result count, and reverts that if `pendingSend` rejects. */
  async expectResult(pendingSend: Promise<void>): Promise<void> {
    // The CLI can emit unsolicited results, so `readResultCount` may exceed the expected count.
    this.#expectedResultCount = Math.max(this.#expectedResultCount, this.#connection.events.readResultCount) + 1;
    try {
      await pendingSend;
    } catch (error) {
      this.#expectedResultCount--;
      throw error;
    }
  }

  startTurn(message: unknown): AsyncGenerator<CortexCodeEvent, void, undefined> {
    // Callbacks run in the async context of the `turn()` caller, not of the code that iterates the generator.
    return this.#runTurn(message, new AsyncResource("CortexCodeTurn"));
  }

  async *#runTurn(message: unknown, scope: AsyncResource): AsyncGenerator<CortexCodeEvent, void, undefined> {
    const previousTurn = this.#latestTurn;
    const { promise, resolve: unblockNextTurn } = new Deferred<void>();
    this.#latestTurn = promise;
    try {
      await previousTurn;
      await this.#discardEarlierEvents();
      await scope.runInAsyncScope(this.sendPrompt, this, message);
      for await (const event of new EventStream(this.#connection.events)) {
        // Unblock before yielding, because the consumer may start the next turn when it receives the result.
        if (event.type === "result") unblockNextTurn();
        yield event;
        if (event.type === "result") return;
      }
    } finally {
      unblockNextTurn();
      scope.emitDestroy();
    }
  }

  /** Awaiting this before sending also prevents the CLI from merging the new prompt into an earlier turn. */
  async #discardEarlierEvents(): Promise<void> {
    const { events } = this.#connection;
    if (events.readResultCount >= this.#expectedResultCount) return;
    const stream = new EventStream(events);
    // Prompts that the CLI merged produce a single result. `hasOpenTurn()` reports whether another is outstanding.
    let isIdle = false;
    const idleTimer = setInterval(() => {
      if (isIdle && !this.#connection.hasOpenTurn()) void stream.return();
      isIdle = true;
    }, IDLE_CHECK_INTERVAL_MS);
    try {
      while (events.readResultCount < this.#expectedResultCount && !(await stream.next()).done) isIdle = false;
      this.#expectedResultCount = events.readResultCount;
    } finally {
      clearInterval(idleTimer);
    }
  }
}
