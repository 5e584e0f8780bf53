// Connects a native session to its `SessionLease`. Rust decides when a call needs a confirmation of the lease.

import type * as Api from "../../index.js";
import type { Port } from "./native.js";
import {
  type Attachment,
  CREATE_LEASE,
  type CreateLease,
  type Restrictions,
  restrictSavedCall,
  type SavedCall,
  type SessionLease,
} from "./pausing.js";

/** Returns a lease if `canUseTool` is a pausing inbox handler. A wrapped handler provides one at its first call. */
export function createHandlerLease({ canUseTool }: Api.CortexCodeSessionOptions): SessionLease | undefined {
  return (canUseTool as { [CREATE_LEASE]?: CreateLease } | undefined)?.[CREATE_LEASE]?.();
}

/** Returns the conversation that the CLI will write to, if `options` name it. */
export function getNamedConversation(options: Api.CortexCodeSessionOptions): string | undefined {
  const sessionId: unknown = options.sessionId ?? (options.forkSession ? undefined : options.resume);
  return typeof sessionId === "string" && sessionId !== "" ? sessionId : undefined;
}

/** The errors that show that the CLI did not load a conversation. After a timeout or an exit, it may have. */
const NOT_LOADED_CODES: unknown[] = ["INVALID_ARGUMENT", "CONTROL_FAILED", "CONTROL_UNSUPPORTED"];

export class LeaseController {
  readonly lease: SessionLease;
  readonly #port: Port;
  readonly #id: number;
  readonly #restrictions: Restrictions[] = [];
  #pendingWrites: Promise<unknown> = Promise.resolve();
  /** The `CONVERSATION_BUSY` error of a conversation that the CLI reported. */
  busyError: unknown;

  /** `id` is the native session's. */
  constructor(lease: SessionLease, port: Port, id: number) {
    this.lease = lease;
    this.#port = port;
    this.#id = id;
    lease.onLost = () => port.reportLostLease(id);
  }

  /** An unavailable store is not an error here: the acquisition is retried, and calls are denied until it succeeds. */
  acquireReportedConversation(sessionId: string): void {
    const acquisition = this.lease.acquireConversation(sessionId).catch((error: Api.CortexCodeError) => {
      if (error.code !== "CONVERSATION_BUSY") return;
      this.busyError = error;
      this.#port.reportLostLease(this.#id);
    });
    this.#trackWrite(acquisition);
  }

  /** Calls `sendRequest` with the lease on `sessionId`, which is retained unless the CLI cannot have loaded it. */
  async loadConversation<T>(sessionId: string, sendRequest: () => Promise<T>): Promise<T> {
    let isAcquired = false;
    try {
      await this.lease.acquireConversation(sessionId);
      isAcquired = true;
      return await sendRequest();
    } catch (error) {
      const isNotLoaded = !isAcquired || NOT_LOADED_CODES.includes((error as Api.CortexCodeError).code);
      if (isNotLoaded) await this.lease.cancelAcquisition(sessionId);
      throw error;
    }
  }

  restrictRequests(restrictions: Restrictions): void {
    this.#restrictions.push(restrictions);
    this.#trackWrite(this.lease.restrictRequests(restrictions));
  }

  /** Resolves when the acquisitions and restrictions so far have been stored or have failed. */
  waitForWrites(): Promise<unknown> {
    return this.#pendingWrites;
  }

  createAttachment(invocationId: number, sessionId: string, savedCall: SavedCall): Attachment {
    const restrictionCount = this.#restrictions.length;
    this.acquireReportedConversation(sessionId);
    const pausing = {
      lease: this.lease,
      getSavedCall: () => this.#restrictions.slice(restrictionCount).reduce(restrictSavedCall, savedCall),
      claimPause: () => this.#port.claimPause(this.#id, invocationId),
    };
    return { sessionId, pausing };
  }

  #trackWrite(write: Promise<unknown>): void {
    this.#pendingWrites = this.#pendingWrites.then(() => write);
  }
}
