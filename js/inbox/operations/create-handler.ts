// `inbox.handler`: a `canUseTool` function that creates an approval request for each call.

import type { CanUseTool, InboxHandlerOptions } from "../../../index.js";
import { buildCallView } from "../../call-view.js";
import {
  attachRequest,
  CREATE_LEASE,
  createInvalidArgumentError,
  createInvalidOptionError,
  describeError,
  describeValue,
  emitCallbackErrorWarning,
  emitWarning,
  type GrantOffer,
  getWarningContext,
  interceptGrantOffer,
  validateOptionNames,
} from "../../core/index.js";
import type { Replica } from "../cluster/replica.js";
import { MAX_CALL_WAIT_MS } from "../model/limits.js";
import { createRequestId } from "../model/request-id.js";
import { type OpenState, type RequestBody, toPublicRequest } from "../model/state.js";
import { toOwnerKey } from "../store/interface.js";
import { parseBody, serializeBody } from "../store/rows.js";
import { InboxSessionLease } from "./session-lease.js";
import { isPositiveInteger, parseOwnerOption } from "./validate-arguments.js";
import { waitForAnswer } from "./wait-for-answer.js";

/** Bounds the size of a request's state in a large batch. */
const MAX_EARLIER_BATCH_IDS = 16;

type ApprovalsFunction = Exclude<InboxHandlerOptions["approvals"], number | undefined>;

export function createHandler(replica: Replica, expiresInMs: number, options?: InboxHandlerOptions): CanUseTool {
  const owner = parseOwnerOption(options);
  const { requestedBy, approvals, pauseAfterMs, onRequest } = validateHandlerOptions(options ?? {});
  const createLease = pauseAfterMs === undefined ? undefined : () => new InboxSessionLease(replica);

  const canUseTool: CanUseTool = async (toolName, input, context) => {
    if (!context?.call || !context.signal) {
      const missingField = context?.call ? "signal" : "call";
      throw createInvalidArgumentError(
        `inbox.handler: context.${missingField} is missing. Pass on the context argument of canUseTool.`,
      );
    }
    const createdAt = Date.now();
    const id = createRequestId(createdAt);
    const { sessionId, pausing, isAbortPending } = attachRequest(context, id, createLease);
    // Registered before the first `await`, so that no grant settles the call while `approvals` is running.
    let onGrantOffer: ((offer: GrantOffer) => void) | undefined;
    interceptGrantOffer(context, (offer) => onGrantOffer?.(offer));
    const isPausable = pausing !== undefined;
    const expiresAt = createdAt + (isPausable ? expiresInMs : Math.min(expiresInMs, MAX_CALL_WAIT_MS));
    const request: RequestBody["request"] = {
      id,
      ...(owner !== undefined && { owner }),
      ...buildCallView(toolName, input, context),
      sessionId,
      ...(requestedBy !== undefined && { requestedBy }),
      ...(context.metadata !== undefined && { metadata: context.metadata }),
      approvalsNeeded: 1,
      createdAt: new Date(createdAt).toISOString(),
      expiresAt: new Date(expiresAt).toISOString(),
    };
    const { kind, call } = request;
    const warningContext = getWarningContext(context);

    if (approvals !== undefined && kind !== "question") {
      try {
        request.approvalsNeeded =
          typeof approvals === "number" ? approvals : await getApprovalCount(approvals, request);
      } catch (error) {
        emitWarning(
          `A ${call.tool} call was denied because the inbox's approvals function failed: ${describeError(error)}`,
          warningContext,
        );
        return { behavior: "deny", message: "The call was denied because the inbox's approvals function failed." };
      }
    }

    const requiredApprovalCount = approvals === undefined ? undefined : request.approvalsNeeded;
    const body = serializeBody({ request, savedCall: pausing?.getSavedCall(), warningContext });
    const target = { id, owner: toOwnerKey(owner), body };
    const lease = pausing?.lease as InboxSessionLease | undefined;
    const waitingIds = lease?.listWaitingIds(replica).slice(0, MAX_EARLIER_BATCH_IDS);
    const earlierBatchIds = waitingIds?.length ? waitingIds : undefined;
    const onCallEnded = lease?.trackRequest(replica, target);
    async function onStored(state: OpenState): Promise<void> {
      try {
        await onRequest?.(toPublicRequest(parseBody(target), state));
      } catch (thrown) {
        emitCallbackErrorWarning(thrown, warningContext);
      }
    }
    return waitForAnswer(replica, {
      target,
      constraints: { kind, createdAt, expiresAt, isPausable, requestedBy, requiredApprovalCount, earlierBatchIds },
      tool: call.tool,
      warningContext,
      signal: context.signal,
      pauseAfterMs,
      pausing,
      isAbortPending,
      setGrantListener: (listener) => {
        onGrantOffer = listener;
      },
      onStored,
      onCallEnded,
    });
  };
  return createLease ? Object.assign(canUseTool, { [CREATE_LEASE]: createLease }) : canUseTool;
}

/** `approvals` receives a copy of `request`, so it cannot make the displayed call differ from the executed one. */
async function getApprovalCount(approvals: ApprovalsFunction, request: RequestBody["request"]): Promise<number> {
  const count: unknown = await approvals({ ...structuredClone(request), status: "pending", approvers: [] });
  if (isPositiveInteger(count)) return count;
  throw new TypeError(`it must return a positive integer, got ${describeValue(count)}.`);
}

function validateHandlerOptions(options: InboxHandlerOptions): InboxHandlerOptions {
  validateOptionNames("inbox.handler", options, ["owner", "requestedBy", "approvals", "pauseAfterMs", "onRequest"]);
  const { requestedBy, approvals, pauseAfterMs, onRequest } = options;
  // Reject `undefined`. Otherwise `requestedBy: user?.id` would let anonymous users approve their own calls.
  if ("requestedBy" in options && (typeof requestedBy !== "string" || requestedBy.trim() === "")) {
    throw createInvalidOptionError("requestedBy", "a non-empty string or omitted", describeValue(requestedBy));
  }
  if (approvals !== undefined && typeof approvals !== "function" && !isPositiveInteger(approvals)) {
    throw createInvalidOptionError("approvals", "a positive integer or a function", describeValue(approvals));
  }
  const isValidDelay = typeof pauseAfterMs === "number" && pauseAfterMs >= 0 && pauseAfterMs <= MAX_CALL_WAIT_MS;
  if (pauseAfterMs !== undefined && !isValidDelay) {
    const requirement = `a number from 0 to ${MAX_CALL_WAIT_MS} (24 hours)`;
    throw createInvalidOptionError("pauseAfterMs", requirement, describeValue(pauseAfterMs));
  }
  if (onRequest !== undefined && typeof onRequest !== "function") {
    throw createInvalidOptionError("onRequest", "a function", describeValue(onRequest));
  }
  return options;
}
