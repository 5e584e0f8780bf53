// Terminal prompts for tool calls, questions and plans. See `docs/terminal.md`.

import { inspect } from "node:util";
import type { CanUseTool, PermissionResult } from "../../index.js";
import { buildCallView } from "../call-view.js";
import {
  CortexCodeError,
  CWD,
  createInvalidArgumentError,
  emitWarning,
  getWarningContext,
  IS_READ_RESTRICTED,
  interceptGrantOffer,
  validateOptionNames,
} from "../core/index.js";
import type { PromptRequest } from "./call-page.js";
import { INPUT_IDLE_MS, Keyboard, PromptAbortedError } from "./keyboard.js";
import { openTerminal, type Streams, type Terminal } from "./streams.js";

/** Longer than `INPUT_IDLE_MS`, because the user may still be typing an answer to the withdrawn prompt. */
const INPUT_IDLE_AFTER_WITHDRAWAL_MS = 1500;

const WITHDRAWN_RESULT: PermissionResult = { behavior: "deny", message: "The request was withdrawn." };
const STOPPED_RESULT: PermissionResult = { behavior: "deny", message: "The user stopped the turn.", interrupt: true };
const NO_TTY_DENIAL = "The call was denied because there is no terminal (TTY) in which to ask for approval.";
const NO_TTY_WARNING = "terminalPrompts() denies every call, because its input or output is not a terminal (TTY).";

/** The fields that a session adds to a handler's context. */
interface SessionFields {
  [CWD]?: string;
  [IS_READ_RESTRICTED]?: (path: string) => boolean;
}

/** One queue per input stream, shared by all handlers and sessions that use the stream. */
const queuesByInput = new WeakMap<object, PromptQueue>();

/** Creates a `canUseTool` that prompts in the terminal, one request at a time. Without a TTY it denies every call. */
export function terminalPrompts(
  options: {
    /** Default: `process.stdin`, or the controlling terminal if that is redirected. */
    input?: NodeJS.ReadableStream | undefined;
    /** Default: `process.stdout`, or the controlling terminal if that is redirected. */
    output?: NodeJS.WritableStream | undefined;
  } = {},
): CanUseTool {
  validateOptionNames("terminalPrompts", options, ["input", "output"]);
  const { input = process.stdin, output = process.stdout } = options;
  if (typeof input?.read !== "function") throw createStreamOptionError("input", "readable", input);
  if (typeof output?.write !== "function") throw createStreamOptionError("output", "writable", output);
  const streams = { input, output } as Streams;
  const queue = queuesByInput.get(input) ?? new PromptQueue();
  queuesByInput.set(input, queue);
  let hasWarned = false;

  return async (toolName, toolInput, context) => {
    const denyWithoutTerminal = (): PermissionResult => {
      if (!hasWarned) emitWarning(NO_TTY_WARNING, context && getWarningContext(context));
      hasWarned = true;
      return { behavior: "deny", message: NO_TTY_DENIAL };
    };
    if (!hasTerminal(streams)) return denyWithoutTerminal();
    if (!toolInput) throw createMissingArgumentError("input");
    if (!context?.call) throw createMissingArgumentError("context.call");
    if (!context.signal) throw createMissingArgumentError("context.signal");
    // Without a session there are no rules to consult, so no file is displayed.
    const { [CWD]: cwd = process.cwd(), [IS_READ_RESTRICTED]: isReadRestricted = () => true } =
      context as SessionFields;
    // A grant must not replace the user's denial while its reason is typed, or while a wrapper delays its return.
    let isAnswered = false;
    const markAnswered = (): void => {
      isAnswered = true;
    };
    interceptGrantOffer(context, (offer) => {
      if (!isAnswered) offer.accept();
    });
    const request = { ...buildCallView(toolName, toolInput, context), cwd, isReadRestricted, markAnswered };
    const result = await queue.enqueuePrompt(streams, request, context.signal).finally(markAnswered);
    return result ?? denyWithoutTerminal();
  };
}

function hasTerminal(streams: Streams): boolean {
  const terminal = openTerminal(streams);
  terminal?.close();
  return terminal !== undefined;
}

function createStreamOptionError(optionName: string, streamKind: string, value: unknown): CortexCodeError {
  const actual = inspect(value, { depth: -1, maxStringLength: 80 });
  return new CortexCodeError("INVALID_OPTION", `${optionName} must be a ${streamKind} stream, not ${actual}.`);
}

function createMissingArgumentError(argumentName: string): Error {
  return createInvalidArgumentError(
    `The terminalPrompts() handler was called without ${argumentName}, which a session provides.`,
  );
}

class PromptQueue {
  #queueTail: Promise<unknown> = Promise.resolve();
  #idleMs = INPUT_IDLE_MS;

  /** Resolves to `undefined` if the terminal has closed while the request was queued. */
  enqueuePrompt(streams: Streams, request: PromptRequest, signal: AbortSignal): Promise<PermissionResult | undefined> {
    if (signal.aborted) return Promise.resolve(WITHDRAWN_RESULT);
    return new Promise((resolve, reject) => {
      // If `signal` aborts while the request is queued, resolve without waiting for earlier prompts.
      const onAbort = (): void => resolve(WITHDRAWN_RESULT);
      signal.addEventListener("abort", onAbort);
      this.#queueTail = this.#queueTail.then(async () => {
        signal.removeEventListener("abort", onAbort);
        const terminal = openTerminal(streams);
        if (!terminal) return resolve(undefined);
        try {
          if (!signal.aborted) resolve(await this.#runPrompt(terminal, request, signal));
          if (signal.reason?.grant) (await import("./dialogs.js")).printGrantedCall(request, terminal.output);
        } catch (error) {
          reject(error);
        } finally {
          terminal.close();
        }
      });
    });
  }

  async #runPrompt(
    { input, output }: Terminal,
    request: PromptRequest,
    signal: AbortSignal,
  ): Promise<PermissionResult> {
    const keyboard = new Keyboard(input, signal);
    try {
      // The rendering modules are loaded lazily, on the first prompt.
      const [{ runDialog }] = await Promise.all([import("./dialogs.js"), keyboard.discardKeysUntilIdle(this.#idleMs)]);
      this.#idleMs = INPUT_IDLE_MS;
      return await runDialog(request, keyboard, output).finally(() => {
        if (signal.aborted) this.#idleMs = INPUT_IDLE_AFTER_WITHDRAWAL_MS;
      });
    } catch (error) {
      if (error instanceof PromptAbortedError) return error.reason === "stopped" ? STOPPED_RESULT : WITHDRAWN_RESULT;
      throw error;
    } finally {
      keyboard.dispose();
    }
  }
}
