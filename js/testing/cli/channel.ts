// The scripted CLI's stdio transport and journal file.

import { randomUUID } from "node:crypto";
import { appendFileSync, openSync } from "node:fs";
import { join } from "node:path";
import type { JournalEntry, LaunchReport } from "../script.js";

export type Frame = LaunchReport["frames"][number];
export type Reply = { answer: Frame } | { error: string } | { abandoned: true };

type WithoutIds<Entry> = Entry extends unknown ? Omit<Entry, "pid" | "launchId"> : never;

export class Channel {
  readonly #journalDescriptor: number;
  /** Every sandboxed launch has the same pid. */
  readonly #launchId = randomUUID();
  readonly #pending = new Map<string, (reply: Reply) => void>();
  #requestCount = 0;
  #hasInputEnded = false;

  constructor(directory: string) {
    this.#journalDescriptor = openSync(join(directory, "journal.jsonl"), "a");
  }

  appendToJournal(entry: WithoutIds<JournalEntry>): void {
    appendFileSync(
      this.#journalDescriptor,
      `${JSON.stringify({ pid: process.pid, launchId: this.#launchId, ...entry })}\n`,
    );
  }

  writeFrame(frame: Frame): void {
    process.stdout.write(`${JSON.stringify(frame)}\n`);
  }

  /** Sends a control request. Aborting `signal` abandons it, with a cancel frame if the reason is `"cancel"`. */
  sendRequest(request: Frame, signal: AbortSignal): Promise<Reply> {
    if (this.#hasInputEnded || signal.aborted) return Promise.resolve({ abandoned: true });
    const id = `cli_${++this.#requestCount}`;
    return new Promise((resolve) => {
      const resolveRequest = (reply: Reply): void => {
        this.#pending.delete(id);
        signal.removeEventListener("abort", abandonRequest);
        resolve(reply);
      };
      const abandonRequest = (): void => {
        if (signal.reason === "cancel") this.writeFrame({ type: "control_cancel_request", request_id: id });
        resolveRequest({ abandoned: true });
      };
      signal.addEventListener("abort", abandonRequest);
      this.#pending.set(id, resolveRequest);
      this.writeFrame({ type: "control_request", request_id: id, request });
    });
  }

  receiveResponse(response: Frame): void {
    const reply =
      response.subtype === "success" ? { answer: response.response ?? {} } : { error: String(response.error) };
    this.#pending.get(response.request_id)?.(reply);
  }

  endInput(): void {
    this.#hasInputEnded = true;
    for (const resolveRequest of [...this.#pending.values()]) resolveRequest({ abandoned: true });
  }
}
