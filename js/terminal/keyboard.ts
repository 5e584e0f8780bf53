// Takes exclusive control of the input stream for one request, and restores the stream's state afterwards.

import { EventEmitter } from "node:events";
import { emitKeypressEvents, type Interface, type Key as NodeKey } from "node:readline";
import type { ReadStream } from "node:tty";
import { overrideMethods } from "./override.js";

/** The time without input after which a prompt starts to accept keys. */
export const INPUT_IDLE_MS = 400;
/** The time after an ESC byte with no further escape sequence bytes, after which it counts as the Escape key. */
const ESCAPE_SEQUENCE_TIMEOUT_MS = 100;

export interface Key {
  /** Such as `up`, `return`, `y` or `ctrl+u`. */
  name: string;
  /** The printable text of the key, or "". */
  text: string;
}

/** Thrown when a prompt ends without an answer: the user stopped it, or its request was withdrawn or granted. */
export class PromptAbortedError extends Error {
  constructor(readonly reason: "stopped" | "withdrawn" | "granted") {
    super(`The prompt was ${reason} before it was answered.`);
  }
}

export class Keyboard {
  readonly #keys: Key[] = [];
  #readIndex = 0;
  #abortError: PromptAbortedError | undefined;
  #wakeReader = (): void => {};
  readonly dispose: () => void;

  constructor(input: ReadStream, signal: AbortSignal) {
    const decoder = new EventEmitter().on("keypress", (text, key) => this.#onKeypress(text, key));
    emitKeypressEvents(
      decoder as ReadStream,
      { escapeCodeTimeout: ESCAPE_SEQUENCE_TIMEOUT_MS } as unknown as Interface,
    );
    const restoreInput = captureInput(input, (data) => decoder.emit("data", data));
    const onAbort = (): void => this.#abortPrompt(signal.reason?.grant ? "granted" : "withdrawn");
    const onInputClose = (): void => this.#abortPrompt("stopped");
    signal.addEventListener("abort", onAbort);
    input.on("end", onInputClose).on("close", onInputClose);
    this.dispose = () => {
      signal.removeEventListener("abort", onAbort);
      input.off("end", onInputClose).off("close", onInputClose);
      restoreInput();
    };
  }

  /** Whether keys have been received and not yet read, as during a paste. */
  get hasBufferedKeys(): boolean {
    return this.#readIndex < this.#keys.length;
  }

  /** Resolves to the next key, or to `undefined` if `timeoutMs` elapses first. */
  readKey(): Promise<Key>;
  readKey(timeoutMs: number): Promise<Key | undefined>;
  async readKey(timeoutMs?: number): Promise<Key | undefined> {
    if (!this.hasBufferedKeys && !this.#abortError) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
        // An expired timer fires before pending I/O is polled, so `setImmediate` lets pending keys be read first.
        if (timeoutMs !== undefined) timer = setTimeout(() => setImmediate(resolve), timeoutMs);
      });
      clearTimeout(timer);
    }
    if (this.#abortError) throw this.#abortError;
    return this.hasBufferedKeys ? this.#keys[this.#readIndex++] : undefined;
  }

  /** Discards keys until none arrives for `idleMs`, because they were typed before the prompt was visible. */
  async discardKeysUntilIdle(idleMs = INPUT_IDLE_MS): Promise<void> {
    while (await this.readKey(idleMs));
  }

  #onKeypress(sequence: string | undefined, { name = getAsciiKeyName(sequence), ctrl, meta }: NodeKey): void {
    const prefix = ctrl ? "ctrl+" : meta && name !== "escape" ? "alt+" : "";
    this.#keys.push({ name: prefix + name, text: sequence && !prefix && !/\p{Cc}/u.test(sequence) ? sequence : "" });
    if (ctrl && (name === "c" || name === "d")) this.#abortPrompt("stopped");
    this.#wakeReader();
  }

  #abortPrompt(reason: PromptAbortedError["reason"]): void {
    this.#abortError ??= new PromptAbortedError(reason);
    this.#wakeReader();
  }
}

/** Returns the name of the key for which an input method or keyboard layout sent `character`, or "". */
function getAsciiKeyName(character = ""): string {
  if (character === "\u3000") return "space";
  // NFKC is limited to the full-width letters, because it also maps the separate key `ª` to `a`.
  if (/^[Ａ-Ｚａ-ｚ]$/.test(character)) return character.normalize("NFKC").toLowerCase();
  if (!/^\p{Nd}$/u.test(character)) return "";
  // Unicode encodes each script's digits contiguously from 0 to 9, and two such ranges can be adjacent.
  const codePoint = character.codePointAt(0) as number;
  let offset = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(codePoint - offset - 1))) offset++;
  return String(offset % 10);
}

/** Routes all data from `input` to `onData` only. Returns a function that restores `input`. */
function captureInput(input: ReadStream, onData: (data: unknown) => void): () => void {
  const hostState = { isRaw: input.isRaw, readableFlowing: input.readableFlowing };
  // In canonical mode, the TTY buffers an incomplete line.
  input.setRawMode(true);
  input.resume();
  const emitOriginal = input.emit.bind(input) as (event: string, ...args: unknown[]) => boolean;
  const deferStateChange = (change: Partial<typeof hostState>): ReadStream => {
    Object.assign(hostState, change);
    return input;
  };
  const restoreMethods = overrideMethods(input, {
    emit(event: string, ...args: unknown[]) {
      if (event === "data") onData(args[0]);
      // A stream with a `readable` listener is not in flowing mode. Each `read()` re-enters this method as `data`.
      else if (event === "readable") while (input.read() !== null);
      else return emitOriginal(event, ...args);
      return true;
    },
    // If the host program opens or closes a reader during the prompt, the state change is deferred until restore.
    setRawMode: (isRaw: boolean) => deferStateChange({ isRaw }),
    pause: () => deferStateChange({ readableFlowing: false }),
    resume: () => deferStateChange({ readableFlowing: true }),
  });
  return () => {
    restoreMethods();
    if (!input.destroyed) input.setRawMode(hostState.isRaw);
    if (hostState.readableFlowing) return;
    input.pause();
    // Unlike a paused stream, an unread one (`readableFlowing === null`) starts flowing when it gains a `data`
    // listener.
    Object.assign(input, { readableFlowing: hostState.readableFlowing });
  };
}
