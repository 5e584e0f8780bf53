// Runs the user's callbacks on behalf of Rust, which validates and interprets their return values.

import type { AsyncResource } from "node:async_hooks";
import type * as Api from "../../index.js";
import { serializeAnswer, serializeToolResult } from "./answers.js";
import type { Notification, PermissionCallbackArguments, WarningContext } from "./generated.js";
import type { AnyCallback } from "./options.js";
import { ATTACH, type Attachment, type CreateLease, OUTLIVES_CALL } from "./pausing.js";
import { emitCallbackErrorWarning, WARNING_CONTEXT } from "./warnings.js";

/** The key of the session's working directory in a handler's context object. */
export const CWD: unique symbol = Symbol.for("cortex-code-agent-sdk.cwd");

/** The key of the session's `isReadRestricted` function in a handler's context object. */
export const IS_READ_RESTRICTED: unique symbol = Symbol.for("cortex-code-agent-sdk.isReadRestricted");

/** The response that makes Rust decide a call again after `offerGrant`. */
const GRANT_ACCEPTED = '"$grantAccepted"';

const CANCELLATION = Symbol.for("cortex-code-agent-sdk.cancellation");

/** Creates its `AbortController` lazily, because that costs more than the rest of an invocation. */
class Cancellation {
  #controller: AbortController | undefined;
  grantListener: GrantListener | undefined;

  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  /** Defines the lazy `signal` property on `context`. */
  attachSignal<Context extends object>(context: Context): Context & Api.HookContext {
    (context as WithCancellation)[CANCELLATION] = this;
    return Object.defineProperty(context, "signal", SIGNAL_DESCRIPTOR) as Context & Api.HookContext;
  }
}

interface WithCancellation {
  [CANCELLATION]?: Cancellation;
}

/** A grant that allows a call whose handler has not returned. */
export interface GrantOffer {
  rule: string;
  /** The `by` of the answer that added the grant. */
  by: string | undefined;
  /** Aborts the handler's signal and discards its answer. The session then decides the call by its rules. */
  accept(): void;
}

type GrantListener = (offer: GrantOffer) => void;

/**
 * Makes `listener` decide whether to accept a `GrantOffer`, which is otherwise accepted at once. If several listeners
 * are registered for one call, no offer is accepted, because any of their approvers may have denied the call.
 */
export function interceptGrantOffer(context: Api.ToolPermissionContext, listener: GrantListener): void {
  const cancellation = (context as WithCancellation)[CANCELLATION];
  if (cancellation) cancellation.grantListener = cancellation.grantListener ? () => {} : listener;
}

/** Shared by all context objects, so that V8 gives them the same hidden class. */
const SIGNAL_DESCRIPTOR: PropertyDescriptor = {
  get(this: WithCancellation) {
    return this[CANCELLATION]?.controller.signal;
  },
  set(value) {
    Object.defineProperty(this, "signal", { value, writable: true });
  },
  enumerable: true,
  configurable: true,
};

type Handlers = Pick<
  Api.CortexCodeSessionOptions,
  "canUseTool" | "onQuestion" | "onPlan" | "onDecision" | "auditLog" | "stderr"
>;

type Invocation = Extract<Notification, { kind: "invoke" }>;

/** The native session methods that an invocation calls. */
interface InvocationPort {
  sendResponse(invocationId: number, answerJson: string | undefined): void;
  attachRequest(invocationId: number, requestId: string, createLease: CreateLease | undefined): Attachment;
  isInvocationPending(invocationId: number): boolean;
  isReadRestricted(path: string): boolean;
  confirmLease(): Promise<number> | undefined;
}

/** Copies the handlers, so that a later mutation of `options` cannot replace those of a running session. */
function captureHandlers(options: Handlers): Handlers {
  const bindHandler = <Handler>(handler: Handler): Handler =>
    typeof handler === "function" ? handler.bind(options) : handler;
  return {
    canUseTool: bindHandler(options.canUseTool),
    onQuestion: bindHandler(options.onQuestion),
    onPlan: bindHandler(options.onPlan),
    onDecision: bindHandler(options.onDecision),
    auditLog: bindHandler(options.auditLog),
    stderr: bindHandler(options.stderr),
  };
}

export class CallbackRunner {
  readonly #handlers: Handlers;
  /** Hooks and in-process tools, by their `$callback` index in the serialized options. */
  readonly #indexedCallbacks: AnyCallback[];
  readonly #port: InvocationPort;
  readonly #activeInvocations = new Map<number, Cancellation>();
  /** The session's working directory. `undefined` until the handshake completes. */
  cwd: string | undefined;

  constructor(options: Handlers, indexedCallbacks: AnyCallback[], port: InvocationPort) {
    this.#handlers = captureHandlers(options);
    this.#indexedCallbacks = indexedCallbacks;
    this.#port = port;
  }

  async runInvocation(invocation: Invocation, scope: AsyncResource): Promise<void> {
    const { id, callback, warningContext } = invocation;
    const cancellation = new Cancellation();
    this.#activeInvocations.set(id, cancellation);
    let json: string | undefined;
    try {
      const returnValue = await scope.runInAsyncScope(this.#callCallback, this, invocation, cancellation);
      json =
        callback.name === "auditLog"
          ? "null"
          : (callback.name === "tool" ? serializeToolResult : serializeAnswer)(returnValue);
    } catch (thrown) {
      // A rejection after an abort is the normal response to it, so it causes no warning.
      if (this.#activeInvocations.has(id)) emitCallbackErrorWarning(thrown, warningContext);
    }
    if (this.#activeInvocations.delete(id)) this.#port.sendResponse(id, json);
  }

  emitAuditRecord(record: Api.AuditRecord, isUnstored: boolean, scope: AsyncResource): void {
    if (isUnstored)
      void scope.runInAsyncScope(callObserver, null, () => this.#storeAuditRecord(structuredClone(record)), record);
    void scope.runInAsyncScope(callObserver, null, () => this.#handlers.onDecision?.(record), record);
  }

  emitStderr(data: string, warningContext: Partial<WarningContext>, scope: AsyncResource): void {
    void scope.runInAsyncScope(callObserver, null, () => this.#handlers.stderr?.(data), warningContext);
  }

  abortInvocation(id: number, reason: string, outlivesCall: boolean): void {
    const cancellation = this.#activeInvocations.get(id);
    this.#activeInvocations.delete(id);
    cancellation?.controller.abort(
      Object.assign(new DOMException(reason, "AbortError"), { [OUTLIVES_CALL]: outlivesCall }),
    );
  }

  offerGrant(id: number, rule: string, by: string | undefined): void {
    const cancellation = this.#activeInvocations.get(id);
    if (!cancellation) return;
    const accept = (): void => {
      // If Rust has cancelled the invocation, the `abort` notification follows with the actual reason.
      if (!this.#port.isInvocationPending(id) || !this.#activeInvocations.delete(id)) return;
      this.#port.sendResponse(id, GRANT_ACCEPTED);
      const reason = new DOMException(`The grant \`${rule}\` allows the call, so it needs no answer.`, "AbortError");
      cancellation.controller.abort(Object.assign(reason, { grant: rule }));
    };
    if (cancellation.grantListener) cancellation.grantListener({ rule, by, accept });
    else accept();
  }

  #storeAuditRecord(record: Api.AuditRecord): unknown {
    return (this.#handlers.auditLog as (record: Api.AuditRecord) => unknown)(record);
  }

  #callCallback({ id, callback, warningContext }: Invocation, cancellation: Cancellation): unknown {
    const handlers = this.#handlers;
    const buildContext = ({ context }: PermissionCallbackArguments): Api.ToolPermissionContext => {
      const symbolFields = context as Record<symbol, unknown>;
      symbolFields[CWD] = this.cwd;
      symbolFields[IS_READ_RESTRICTED] = this.#port.isReadRestricted;
      symbolFields[WARNING_CONTEXT] = warningContext;
      symbolFields[ATTACH] = (requestId: string, createLease: CreateLease | undefined): Attachment => ({
        ...this.#port.attachRequest(id, requestId, createLease),
        isAbortPending: () => this.#activeInvocations.has(id) && !this.#port.isInvocationPending(id),
      });
      return cancellation.attachSignal(context);
    };
    switch (callback.name) {
      case "canUseTool":
        return handlers.canUseTool?.(callback.toolName, callback.input, buildContext(callback));
      case "onQuestion":
        return handlers.onQuestion?.(callback.input.questions, buildContext(callback));
      case "onPlan":
        return handlers.onPlan?.(callback.input as { plan: string }, buildContext(callback));
      case "hook":
        return (this.#indexedCallbacks[callback.index] as Api.HookCallback)(
          callback.input,
          callback.toolUseId,
          cancellation.attachSignal({}),
        );
      case "tool":
        return (this.#indexedCallbacks[callback.index] as Api.SdkMcpTool["run"])(
          callback.input,
          cancellation.attachSignal({ [WARNING_CONTEXT]: warningContext }),
        );
      case "confirmLease":
        return this.#port.confirmLease();
      case "auditLog":
        return this.#storeAuditRecord(callback.record);
    }
  }
}

/** Calls `observer`, and converts its throw or rejection to a warning. */
async function callObserver(observer: () => unknown, warningContext: Partial<WarningContext>): Promise<void> {
  try {
    await observer();
  } catch (thrown) {
    emitCallbackErrorWarning(thrown, warningContext);
  }
}
