import type { StoredRequest } from "../store/rows.js";
import type { Replica } from "./replica.js";

export const WATCH_POLL_INTERVAL_MS = 250;

/** Buffers the latest version of one request from construction on, so no change is lost between a read and a wait. */
export class RequestWatcher {
  readonly stopWatching: () => void;
  #latest: StoredRequest | undefined;
  #onUpdate: (() => void) | undefined;

  constructor(replica: Replica, id: string) {
    this.stopWatching = replica.watchRequest(id, (stored) => {
      if (!stored || stored.version <= (this.#latest?.version ?? 0)) return;
      this.#latest = stored;
      this.#onUpdate?.();
    });
  }

  /** Resolves to a newer version than `current`, or to `undefined` after `WATCH_POLL_INTERVAL_MS`. */
  async waitForUpdate(current: StoredRequest | undefined): Promise<StoredRequest | undefined> {
    if (!this.#getNewerVersion(current)) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, WATCH_POLL_INTERVAL_MS);
        this.#onUpdate = () => {
          if (!this.#getNewerVersion(current)) return;
          clearTimeout(timer);
          resolve();
        };
      });
    }
    const newer = this.#getNewerVersion(current);
    // Return each version once. If the store has reverted, `#latest` would otherwise be newer than every later read.
    this.#latest = undefined;
    return newer;
  }

  #getNewerVersion(current: StoredRequest | undefined): StoredRequest | undefined {
    return this.#latest && this.#latest.version > (current?.version ?? 0) ? this.#latest : undefined;
  }
}
