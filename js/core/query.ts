import { AsyncResource } from "node:async_hooks";
import type * as Api from "../../index.js";
import { Connection, type ReadyNotification } from "./connection.js";
import { createSessionControls } from "./controls.js";
import { CortexCodeError, createInvalidArgumentError, describeType } from "./errors.js";
import { type EventResult, EventStream } from "./events.js";
import type { Control } from "./generated.js";

type PromptSource = AsyncIterable<unknown> | Iterable<unknown>;

/** A query whose CLI has been started. */
class RunningQuery {
  readonly connection: Connection;
  readonly stream: EventStream;
  /** Control requests made before the handshake. Prompts wait for them, so a new mode or model applies to the first. */
  readonly #earlyControls: Promise<unknown>[] = [];
  #isReady = false;
  /** Resolves to `undefined` when prompts can be sent, or to the error with which the session failed to start. */
  readonly #startup: Promise<CortexCodeError | undefined>;
  #openInputCount = 0;

  constructor(prompt: unknown, options: Api.CortexCodeSessionOptions | undefined) {
    const prompts =
      typeof prompt === "string" ? [prompt] : validatePromptSource(prompt, "query: prompt must be a string or");
    this.connection = new Connection("query", options);
    this.stream = new EventStream(this.connection.events);
    this.#startup = this.connection.ready.then(
      async () => {
        this.#isReady = true;
        await Promise.allSettled(this.#earlyControls);
        return undefined;
      },
      (failure) => failure,
    );
    this.sendPrompts(prompts).catch((error) =>
      this.connection.close(error ?? new Error(`The query's prompt iterable threw ${error}.`)),
    );
  }

  /** Resolves to the session's error if it ends first. Rejects if `prompts` throws or yields an invalid message. */
  async sendPrompts(prompts: PromptSource): Promise<CortexCodeError | undefined> {
    this.#openInputCount++;
    this.connection.setInputEnded(false);
    try {
      const failure = await this.#startup;
      if (failure) return failure;
      for await (const prompt of prompts) {
        const sendError = await this.#trySendPrompt(prompt);
        if (sendError) return sendError;
      }
      return undefined;
    } finally {
      this.connection.setInputEnded(--this.#openInputCount === 0);
    }
  }

  async #trySendPrompt(prompt: unknown): Promise<CortexCodeError | undefined> {
    try {
      return void (await this.connection.sendPrompt(prompt));
    } catch (error) {
      if ((error as CortexCodeError).code === "INVALID_ARGUMENT") throw error;
      return error as CortexCodeError;
    }
  }

  sendControl<T>(request: Control): Promise<T> {
    // Rust queues an interrupt that precedes the first prompt, and applies it to that prompt.
    if (this.#isReady || request.subtype === "interrupt") return this.connection.sendControl(request);
    const response = this.connection.ready.then(() => this.connection.sendControl<T>(request));
    this.#earlyControls.push(response);
    return response;
  }
}

function validatePromptSource(prompts: unknown, messagePrefix: string): PromptSource {
  if (
    typeof prompts === "object" &&
    prompts !== null &&
    (Symbol.asyncIterator in prompts || Symbol.iterator in prompts)
  ) {
    return prompts as PromptSource;
  }
  throw createInvalidArgumentError(
    `${messagePrefix} an async iterable of user messages, got ${describeType(prompts)}.`,
  );
}

export const query: typeof Api.query = (request) => {
  // Callbacks run in the async context of the `query()` caller, not of the first `next()` caller.
  const creationScope = new AsyncResource("CortexCodeQuery");
  let runningQuery: RunningQuery | undefined;
  let startError: unknown;
  let isClosed = false;

  const ensureStarted = (): RunningQuery => {
    if (runningQuery) return runningQuery;
    if (startError) throw startError;
    if (isClosed) throw new CortexCodeError("SESSION_CLOSED", "The query is closed.");
    try {
      runningQuery = creationScope.runInAsyncScope(() => new RunningQuery(request?.prompt, request?.options));
      return runningQuery;
    } catch (error) {
      startError = error;
      throw error;
    } finally {
      creationScope.emitDestroy();
    }
  };
  const closeQuery = async (): Promise<void> => {
    if (!runningQuery && !startError && !isClosed) creationScope.emitDestroy();
    isClosed = true;
    await Promise.all([runningQuery?.stream.return(), runningQuery?.connection.close()]);
  };
  const readFirstEvent = async (): Promise<EventResult> => {
    if (isClosed) return { value: undefined, done: true };
    try {
      return ensureStarted().stream.next();
    } catch (error) {
      isClosed = true;
      throw error;
    }
  };
  const waitUntilReady = async (): Promise<ReadyNotification> => ensureStarted().connection.ready;

  const generator: Api.Query = {
    ...createSessionControls(waitUntilReady, async (control) => ensureStarted().sendControl(control)),
    supportedCommands: async () => (await waitUntilReady()).initialization.commands ?? [],
    supportedModels: async () => (await waitUntilReady()).initialization.models ?? [],
    supportedAgents: async () => (await waitUntilReady()).initialization.agents ?? [],
    accountInfo: async () => (await waitUntilReady()).initialization.account ?? {},
    async streamInput(messages) {
      const prompts = validatePromptSource(messages, "streamInput: messages must be");
      const sendError = await ensureStarted().sendPrompts(prompts);
      if (sendError) throw sendError;
    },
    close: () => void closeQuery(),
    next: () => (runningQuery ? runningQuery.stream.next() : readFirstEvent()),
    async return(value) {
      await closeQuery();
      return { value: await value, done: true };
    },
    async throw(error) {
      await closeQuery();
      throw error;
    },
    [Symbol.asyncIterator]: () => generator,
    [Symbol.asyncDispose]: closeQuery,
  };
  return Object.setPrototypeOf(generator, Object.getPrototypeOf(EventStream.prototype));
};
