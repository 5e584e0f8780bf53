// Adapts one native session to promises, an event queue and callbacks.

import { AsyncResource } from "node:async_hooks";
import type * as Api from "../../index.js";
import { loadAddon } from "./addon.js";
import { assertOptionsObject, serializeArgument } from "./arguments.js";
import { BatchReader, decodeBatch } from "./batch.js";
import { CallbackRunner } from "./callbacks.js";
import { Deferred } from "./deferred.js";
import { CortexCodeError, callNative, createErrorFromFailure } from "./errors.js";
import { EventQueue } from "./events.js";
import type { Control, Notification, SessionKind } from "./generated.js";
import { readTypedInvocation } from "./invocations.js";
import { createHandlerLease, getNamedConversation, LeaseController } from "./lease.js";
import type { Dispatch, LargeInput, Port } from "./native.js";
import { type AnyCallback, serializeHost, serializeOptions } from "./options.js";
import type { Attachment, CreateLease, SavedCall, SessionLease } from "./pausing.js";
import { emitCallbackErrorWarning, emitWarning } from "./warnings.js";

export type ReadyNotification = Extract<Notification, { kind: "ready" }>;

/** The public function that opens a connection for each sessionKind, for error messages. */
const CALLER_BY_PURPOSE: Record<SessionKind, string> = {
  session: "createCortexCodeSession",
  query: "query",
  fork: "forkSession",
};

const connections = new Map<number, Connection>();
let lastId = 0;
let sharedPort: Port | undefined;

function getSharedPort(): Port {
  const { addon, path } = loadAddon();
  sharedPort ??= new addon.Port(getWatchdogRuntime(), path);
  return sharedPort;
}

/** The executable that the watchdog runs after this process exits. A single-executable application cannot be used. */
function getWatchdogRuntime(): string {
  return process.getBuiltinModule("node:sea")?.isSea() ? "node" : process.execPath;
}

/** Called by the threadsafe function. It must not throw: that would be an uncaught exception. */
const dispatchDelivery: Dispatch = (readableIds, notifications, largeInput) => {
  for (const id of readableIds ?? []) {
    try {
      connections.get(id)?.events.onReadable();
    } catch (thrown) {
      emitCallbackErrorWarning(thrown);
    }
  }
  if (notifications === null) return;
  const items = decodeBatch(notifications);
  for (let position = 0; position < items.length; position += 2 + (items[position + 1] as number)) {
    try {
      connections.get(items[position] as number)?.receiveNotification(items, position + 2, largeInput);
    } catch (thrown) {
      emitCallbackErrorWarning(thrown);
    }
  }
};

export class Connection {
  readonly events: EventQueue;
  readonly #id = ++lastId;
  readonly #port: Port;
  readonly #signal: AbortSignal | undefined;
  readonly #callbacks: CallbackRunner;
  readonly #ready = new Deferred<ReadyNotification>();
  readonly #ended = new Deferred<void>();
  readonly #pendingControls = new Map<number, Deferred<unknown>>();
  /** The async context in which the session was created. `#turnScopes` has that of each open turn's `send()`. */
  readonly #creationScope: AsyncResource;
  readonly #turnScopes = new Map<number, AsyncResource>();
  #writable: Deferred<void> | undefined;
  readonly #notificationReader = new BatchReader<Notification>();
  #receivedNotificationCount = 0;
  #sessionId: string | null = null;
  /** Warnings are buffered until the handshake completes, so that they can include the session id. */
  #earlyWarnings: string[] | undefined = [];
  readonly #isQuery: boolean;
  /** Whether an abort interrupts the turn. While no turn can exist yet, an abort closes the session. */
  #shouldInterruptOnAbort = false;
  /** The JavaScript error that caused the close. It takes precedence over the failure that Rust reports. */
  #closeCause: unknown;
  #isCloseRequested = false;
  /** The error that `sendPrompt` and `sendControl` throw after the session has ended. */
  #endedError: unknown;
  #leaseController: LeaseController | undefined;
  /** Set while the native session is not yet open, because its conversation lease is being acquired. */
  #deferredOpen: Promise<void> | undefined;

  /** `resumeLease` is the lease that `inbox.resume` has acquired. */
  constructor(sessionKind: SessionKind, options: Api.CortexCodeSessionOptions = {}, resumeLease?: SessionLease) {
    const id = this.#id;
    const port = getSharedPort();
    this.#port = port;
    this.#isQuery = sessionKind === "query";
    assertOptionsObject(CALLER_BY_PURPOSE[sessionKind], options);
    const indexedCallbacks: AnyCallback[] = [];
    const json = serializeOptions(options, indexedCallbacks);
    this.#callbacks = new CallbackRunner(options, indexedCallbacks, {
      sendResponse: (invocationId, answerJson) => port.submitAnswer(id, invocationId, answerJson),
      attachRequest: (invocationId, requestId, createLease) =>
        this.#attachRequest(invocationId, requestId, createLease),
      isInvocationPending: (invocationId) => port.isInvocationPending(id, invocationId),
      isReadRestricted: (path) => port.isReadRestricted(id, path),
      confirmLease: () => this.#leaseController?.lease.confirmConversations(),
    });
    this.events = new EventQueue(() =>
      this.#deferredOpen ? null : port.takeEvents(id, this.#receivedNotificationCount),
    );
    const signal = options.abortController?.signal;
    this.#signal = signal;
    if (signal?.aborted) throw createAbortedError(signal);
    const hostJson = serializeHost();
    const lease = resumeLease ?? (sessionKind === "fork" ? undefined : createHandlerLease(options));
    this.#leaseController = lease && new LeaseController(lease, port, id);
    const openSession = (): void => {
      try {
        callNative(() => port.openSession(dispatchDelivery, id, json, hostJson, JSON.stringify(sessionKind)));
      } catch (error) {
        port.releaseSession(id);
        throw error;
      }
      if (lease) port.requireLease(id);
    };
    const conversationId = lease && !resumeLease ? getNamedConversation(options) : undefined;
    if (lease && conversationId) this.#deferredOpen = this.#openAfterAcquiring(lease, conversationId, openSession);
    else openSession();
    this.#creationScope = new AsyncResource("CortexCodeSession");
    connections.set(id, this);
    signal?.addEventListener("abort", this.#onAbort);
    // Prevent an unhandled rejection: a query reports the error through its stream and may never await `ready`.
    this.#ready.promise.catch(() => {});
  }

  get ready(): Promise<ReadyNotification> {
    return this.#ready.promise;
  }

  async sendPrompt(message: unknown): Promise<void> {
    if (this.#writePrompt(message)) {
      this.#writable ??= new Deferred();
      await this.#writable.promise;
    }
  }

  async sendControl<T>(control: Control): Promise<T> {
    if (this.#deferredOpen) await this.#deferredOpen;
    this.#assertOpen();
    const sendRequest = (): Promise<T> =>
      this.#awaitResponse<T>((id) => this.#port.sendControlRequest(this.#id, id, serializeArgument(control)));
    const leaseController = this.#leaseController;
    if (
      leaseController &&
      control.subtype === "load_session" &&
      !control.fork &&
      typeof control.session_id === "string"
    ) {
      return leaseController.loadConversation(control.session_id, sendRequest);
    }
    const value = await sendRequest();
    if (control.subtype === "set_permission_mode") await this.#leaseController?.waitForWrites();
    return value;
  }

  /** Sets the mode that the answer in the `$resumed` option requires. */
  async restoreResumedMode(): Promise<void> {
    const mode = this.#port.selectResumeMode(this.#id);
    if (mode) await this.sendControl({ subtype: "set_permission_mode", mode });
  }

  /** Sends the prompt with the answer in the `$resumed` option. It does not wait for stdin to drain, which can fail. */
  async sendResumePrompt(): Promise<void> {
    this.#writePrompt(await this.#awaitResponse<string>((id) => this.#port.resumePausedCall(this.#id, id)));
  }

  setInputEnded(isEnded: boolean): void {
    this.#port.setInputEnded(this.#id, isEnded);
  }

  hasOpenTurn(): boolean {
    return this.#port.hasOpenTurn(this.#id);
  }

  listGrants(): string[] {
    return this.#port.listGrants(this.#id);
  }

  revokeGrant(rule: string): boolean {
    return this.#port.revokeGrant(this.#id, rule);
  }

  /** If `cause` is defined, the stream throws it after its last event. */
  close(cause?: unknown): Promise<void> {
    this.#closeCause ??= cause;
    this.#isCloseRequested = true;
    this.#port.closeSession(this.#id);
    return this.#ended.promise;
  }

  receiveNotification(items: unknown[], position: number, largeInput: LargeInput | null): void {
    this.#receivedNotificationCount++;
    const notification =
      readTypedInvocation(items, position) ?? this.#notificationReader.readSingleItem(items, position);
    if (largeInput && notification.kind === "invoke" && "context" in notification.callback) {
      const port = this.#port;
      defineLazyProperty(notification.callback.context.call, "input", () =>
        new BatchReader().readSingleItem(decodeBatch(port.readInput(largeInput) ?? "[]"), 0),
      );
    }
    this.#handleNotification(notification);
    // Rust withholds events that follow a notification until the notification is received, so more may be readable.
    this.events.onReadable();
  }

  /** Returns whether the caller should wait for the stdin buffer to drain. */
  #writePrompt(message: unknown): boolean {
    this.#assertOpen();
    const isText = typeof message === "string";
    const prompt = isText ? message : serializeArgument(message);
    const [turn, oldestOpenTurn, mustWait] = callNative(() => this.#port.sendPrompt(this.#id, prompt, isText));
    this.#shouldInterruptOnAbort = true;
    this.#turnScopes.set(turn, new AsyncResource("CortexCodeTurn"));
    this.#releaseScopesBefore(oldestOpenTurn);
    return mustWait;
  }

  /** Calls `sendRequest` with a new id, and settles with the `resolve` or `reject` notification that has that id. */
  #awaitResponse<T>(sendRequest: (id: number) => void): Promise<T> {
    this.#assertOpen();
    const id = ++lastId;
    callNative(() => sendRequest(id));
    const response = new Deferred<unknown>();
    this.#pendingControls.set(id, response);
    return response.promise as Promise<T>;
  }

  /** The CLI saves its conversation when it exits, so it must not even start while another session holds the lease. */
  async #openAfterAcquiring(lease: SessionLease, conversationId: string, openSession: () => void): Promise<void> {
    try {
      await lease.acquireConversation(conversationId);
      if (!this.#isCloseRequested) {
        openSession();
        this.#deferredOpen = undefined;
        return;
      }
    } catch (error) {
      this.#closeCause ??= error;
    }
    await lease.releaseConversations();
    this.#handleEnded({ failure: null, closedError: { code: "SESSION_CLOSED", message: "The session is closed." } });
  }

  #attachRequest(invocationId: number, requestId: string, createLease: CreateLease | undefined): Attachment {
    const json = this.#port.attachInboxRequest(this.#id, invocationId, requestId, createLease !== undefined);
    const { sessionId = null, saved }: { sessionId?: string | null; saved?: SavedCall } = JSON.parse(json ?? "{}");
    if (!createLease || sessionId === null || saved === undefined) return { sessionId };
    this.#leaseController ??= new LeaseController(createLease(), this.#port, this.#id);
    this.#port.requireLease(this.#id);
    return this.#leaseController.createAttachment(invocationId, sessionId, saved);
  }

  /** With `continue`, only the CLI knows the conversation, so the lease can be found busy only after the start. */
  async #resolveReadyWithLease(notification: ReadyNotification, leaseController: LeaseController): Promise<void> {
    await leaseController.waitForWrites();
    if (leaseController.busyError) void this.close(leaseController.busyError);
    else if (this.#closeCause === undefined) this.#ready.resolve(notification);
  }

  #handleNotification(notification: Notification): void {
    switch (notification.kind) {
      case "ready":
        this.#shouldInterruptOnAbort = !this.#isQuery;
        this.#callbacks.cwd = notification.cwd;
        this.#sessionId = notification.sessionId;
        this.#flushEarlyWarnings();
        if (this.#leaseController) void this.#resolveReadyWithLease(notification, this.#leaseController);
        else if (this.#closeCause === undefined) this.#ready.resolve(notification);
        break;
      case "acquireLease":
        this.#leaseController?.acquireReportedConversation(notification.sessionId);
        break;
      case "restrict":
        this.#leaseController?.restrictRequests(notification.restrictions);
        break;
      case "invoke":
        void this.#callbacks.runInvocation(notification, this.#getTurnScope(notification.turn));
        break;
      case "abort":
        this.#callbacks.abortInvocation(notification.id, notification.reason, notification.outlivesCall);
        break;
      case "offerGrant":
        this.#callbacks.offerGrant(notification.id, notification.rule, notification.by ?? undefined);
        break;
      case "resolve":
        this.#takePendingControl(notification.id)?.resolve(notification.value ?? undefined);
        break;
      case "reject":
        this.#takePendingControl(notification.id)?.reject(createErrorFromFailure(notification.failure));
        break;
      case "record":
        this.#callbacks.emitAuditRecord(
          notification.record,
          notification.needsStoring,
          this.#getTurnScope(notification.turn),
        );
        break;
      case "stderr":
        this.#callbacks.emitStderr(
          this.#port.takeStderr(this.#id),
          { sessionId: this.#sessionId },
          this.#creationScope,
        );
        break;
      case "warning":
        if (this.#earlyWarnings) this.#earlyWarnings.push(notification.message);
        else emitWarning(notification.message, notification.warningContext);
        break;
      case "tooLarge":
        emitWarning("A call or its record was too large to pass to a callback: its JSON exceeds 400 MiB.", {
          sessionId: this.#sessionId,
        });
        if (notification.id !== null) this.#port.submitAnswer(this.#id, notification.id, undefined);
        break;
      case "writable":
        this.#writable?.resolve();
        this.#writable = undefined;
        break;
      case "ended":
        // Release first, so that the conversation can be resumed as soon as `close()` resolves or the stream ends.
        if (this.#leaseController)
          void this.#leaseController.lease.releaseConversations().then(() => this.#handleEnded(notification));
        else this.#handleEnded(notification);
        break;
    }
  }

  #handleEnded({ failure, closedError }: Omit<Extract<Notification, { kind: "ended" }>, "kind">): void {
    this.#flushEarlyWarnings();
    this.#endedError = this.#closeCause ?? createErrorFromFailure(closedError);
    this.events.endQueue(this.#closeCause ?? (failure ? this.#endedError : undefined));
    this.#port.releaseSession(this.#id);
    connections.delete(this.#id);
    this.#signal?.removeEventListener("abort", this.#onAbort);
    // Reject the promises created between the end of the native session and the arrival of this notification.
    for (const deferred of [...this.#pendingControls.values(), this.#writable, this.#ready])
      deferred?.reject(this.#endedError);
    this.#releaseScopesBefore(Infinity);
    this.#creationScope.emitDestroy();
    this.#ended.resolve();
  }

  readonly #onAbort = (event: Event): void => {
    if (this.#shouldInterruptOnAbort) this.#port.abortTurn(this.#id);
    else void this.close(createAbortedError(event.target as AbortSignal));
  };

  #flushEarlyWarnings(): void {
    for (const message of this.#earlyWarnings ?? []) emitWarning(message, { sessionId: this.#sessionId });
    this.#earlyWarnings = undefined;
  }

  #getTurnScope(turn: number | null): AsyncResource {
    return this.#turnScopes.get(turn ?? 0) ?? this.#creationScope;
  }

  /** Without `emitDestroy()`, tools such as Jest report a scope as an open handle until it is garbage-collected. */
  #releaseScopesBefore(turn: number): void {
    for (const [scopeTurn, scope] of this.#turnScopes) {
      if (scopeTurn >= turn) break;
      scope.emitDestroy();
      this.#turnScopes.delete(scopeTurn);
    }
  }

  #takePendingControl(id: number): Deferred<unknown> | undefined {
    const response = this.#pendingControls.get(id);
    this.#pendingControls.delete(id);
    return response;
  }

  #assertOpen(): void {
    if (this.#endedError !== undefined) throw this.#endedError;
  }
}

/** Defines `object[name]` as a writable property whose initial value `createValue` computes on first read. */
function defineLazyProperty(object: object, name: string, createValue: () => unknown): void {
  let cache: { value: unknown } | undefined;
  const setValue = (value: unknown): void => {
    cache = { value };
  };
  const getValue = (): unknown => {
    cache ??= { value: createValue() };
    return cache.value;
  };
  Object.defineProperty(object, name, { get: getValue, set: setValue, enumerable: true, configurable: true });
}

function createAbortedError(signal: AbortSignal): CortexCodeError {
  return new CortexCodeError("ABORTED", "options.abortController was aborted before the first turn started.", {
    cause: signal.reason,
  });
}
