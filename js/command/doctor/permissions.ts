// The PreToolUse hook and the `canUseTool` handler of the `doctor` session. They deny every call that is not a probe
// call.

import { setTimeout as delay } from "node:timers/promises";
import type * as Api from "../../../index.js";
import { findProbeCall, matchesToolName, PLAN_CALL, PROBES, type ProbeCall, QUESTION_CALL } from "./probes.js";

/** The maximum time for which a response is delayed, to record the frames that the CLI sends while it is pending. */
const MAX_RESPONSE_DELAY_MS = 5000;
const UNEXPECTED_CALL_MESSAGE = "This call is not part of the test. Do not try it again.";
const EXPECTED_DENIAL: Api.PermissionResult = {
  behavior: "deny",
  message: "Denied, as the test intends. Do not try it again.",
};
/**
 * These tools only look up or wrap other calls, each of which triggers the hook itself. The hook returns no decision
 * for them.
 */
const WRAPPER_TOOLS = ["tool_search", "direct_tool_calling"];

const REWRITES = new Map<ProbeCall | undefined, ProbeCall>([
  [PROBES.beforeRewrite, PROBES.afterRewrite],
  [PROBES.toolBeforeRewrite, PROBES.toolAfterRewrite],
]);

export class ProbePermissions {
  readonly #cwd: string;
  readonly #interruptTurn: () => Promise<void>;
  readonly #siblingRequested = new AbortController();

  constructor(cwd: string, interruptTurn: () => Promise<void>) {
    this.#cwd = cwd;
    this.#interruptTurn = interruptTurn;
  }

  readonly onPreToolUse: Api.HookCallback = ({ tool_name: name = "", tool_input: input = {} }) => {
    if (matchesToolName(QUESTION_CALL, name) || matchesToolName(PLAN_CALL, name) || WRAPPER_TOOLS.includes(name)) {
      return {};
    }
    const call = findProbeCall(name, input, this.#cwd);
    if (!call) return { decision: "block", reason: UNEXPECTED_CALL_MESSAGE };
    const rewrittenCall = REWRITES.get(call);
    if (rewrittenCall) {
      return { hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: rewrittenCall.input } };
    }
    if (call !== PROBES.allowedByHook) return {};
    return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "allow" } };
  };

  readonly canUseTool: Api.CanUseTool = async (name, _input, { call: requestedCall, signal }) => {
    if (matchesToolName(QUESTION_CALL, name) || matchesToolName(PLAN_CALL, name)) return EXPECTED_DENIAL;
    // Without a hook request only `subject` is available, which fully specifies a `Bash` or `Read` call.
    const input = requestedCall.input ?? {
      [requestedCall.tool === "Bash" ? "command" : "file_path"]: requestedCall.subject,
    };
    switch (findProbeCall(requestedCall.tool, input, this.#cwd)) {
      case undefined:
        return { behavior: "deny", message: UNEXPECTED_CALL_MESSAGE };
      case PROBES.denied:
        await waitForAbortOrTimeout(this.#siblingRequested.signal);
        return EXPECTED_DENIAL;
      case PROBES.batchedWithDenied:
        this.#siblingRequested.abort();
        await waitForAbortOrTimeout(signal);
        return EXPECTED_DENIAL;
      case PROBES.interrupted:
        await this.#interruptTurn();
        return EXPECTED_DENIAL;
      default:
        return { behavior: "allow" };
    }
  };
}

function waitForAbortOrTimeout(signal: AbortSignal): Promise<void> {
  return delay(MAX_RESPONSE_DELAY_MS, undefined, { signal, ref: false }).catch(() => {});
}
