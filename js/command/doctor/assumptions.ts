// The assumptions in docs/cli-assumptions.md that `doctor` can observe, each with its check.

import { PLAN_CALL, PROBES, type ProbeCall, QUESTION_CALL, QUESTION_OPTIONS } from "./probes.js";
import { containsMarker, type Frame, type WireTrace } from "./trace.js";

export interface Assumption {
  /** The stable identifier in `--json` output. */
  id: string;
  /** Identical to the text in docs/cli-assumptions.md. */
  text: string;
  /** Returns whether the assumption holds, or `undefined` if `trace` is inconclusive. */
  checkAssumption(trace: WireTrace): boolean | undefined;
}

/** `true` if `request` exists. Its absence gives `false` only if the call has run, and is otherwise inconclusive. */
function wasRequestSent(request: Frame | undefined, hasRun: unknown): boolean | undefined {
  return request ? true : hasRun ? false : undefined;
}

const negateResult = (result: boolean | undefined): boolean | undefined => (result === undefined ? undefined : !result);

/** Matches any call of the same tool, for requests that may omit the call's arguments. */
const removeMarker = (call: ProbeCall): ProbeCall => ({ ...call, marker: "" });

function hasPermissionForm(permissionRequest: Frame | undefined): boolean | undefined {
  return (
    permissionRequest &&
    Object.keys(permissionRequest.request.input ?? {})
      .sort()
      .join() === "action,resource"
  );
}

/** Whether the turn of a denied `call` ended without a hook request for `event`. */
function wasDeniedWithoutHook(event: string, call: ProbeCall, trace: WireTrace): boolean | undefined {
  const response = trace.findResponse(trace.findPermissionRequest(call));
  if (response?.response.response?.behavior !== "deny") return undefined;
  return negateResult(wasRequestSent(trace.findHookRequest(event, call), trace.getResultsAfter(response).length > 0));
}

/** The permission request that was pending when `doctor` sent its interrupt, and the results after the interrupt. */
function findInterruption(trace: WireTrace): { permissionRequest: Frame; results: Frame[] } | undefined {
  const [permissionRequest, interrupt] = [
    trace.findPermissionRequest(PROBES.interrupted),
    trace.findLastSentRequest("interrupt"),
  ];
  if (!permissionRequest || !interrupt || !trace.isBefore(permissionRequest, interrupt)) return undefined;
  const results = trace.getResultsAfter(interrupt);
  return results.length > 0 ? { permissionRequest, results } : undefined;
}

export const ASSUMPTIONS: Assumption[] = [
  {
    id: "init-first",
    text: "`system/init` comes before the answer to `initialize`",
    checkAssumption(trace) {
      const init = trace.receivedFrames.find(({ type, subtype }) => type === "system" && subtype === "init");
      const response = trace.findResponse(trace.findLastSentRequest("initialize"));
      return init && response && trace.isBefore(init, response);
    },
  },
  {
    id: "asks-about-reads",
    text: "With `sdkManagedPermissions`, the CLI asks about every call, even a read",
    checkAssumption(trace) {
      const wasSentPerCall = [PROBES.read, PROBES.compound].map((call) =>
        wasRequestSent(trace.findPermissionRequest(call), trace.hasSuccessfulResult(call)),
      );
      return wasSentPerCall.includes(false) ? false : wasSentPerCall[0];
    },
  },
  {
    id: "permission-form",
    text: "`can_use_tool` carries `{ action, resource }`",
    checkAssumption: (trace) =>
      hasPermissionForm(trace.findPermissionRequest(PROBES.compound) ?? trace.findPermissionRequest(PROBES.read)),
  },
  {
    id: "grep-form",
    text: "It has that form for `Grep` too",
    checkAssumption: (trace) => hasPermissionForm(trace.findPermissionRequest(removeMarker(PROBES.grep))),
  },
  {
    id: "grep-skips-hidden",
    text: "`Grep` skips a hidden file, and `node_modules`, if Git ignores them",
    checkAssumption(trace) {
      const output = JSON.stringify(trace.findSuccessfulResult(PROBES.grepTree)?.content ?? "");
      return output.includes("skipped") ? false : output.includes("visible") || undefined;
    },
  },
  {
    id: "shell-resource",
    text: "For a shell command, `resource` is the whole text",
    checkAssumption(trace) {
      // Conclusive only if the agent ran the exact command in the prompt: it may have split the command.
      const { command } = PROBES.compound.input;
      const isExactCommand =
        trace.findHookRequest("PreToolUse", PROBES.compound)?.request.input.tool_input.command === command;
      const permissionRequest = trace.findPermissionRequest(PROBES.compound);
      return isExactCommand && permissionRequest ? permissionRequest.request.input.resource === command : undefined;
    },
  },
  {
    id: "mcp-resource",
    text: "For MCP, `resource` is the tool's name and arguments",
    checkAssumption(trace) {
      const permissionRequest = trace.findPermissionRequest(removeMarker(PROBES.toolBeforeRewrite));
      return (
        permissionRequest && /^mcp__doctor__echo\s+Input:\s*\{/.test(String(permissionRequest.request.input?.resource))
      );
    },
  },
  {
    id: "ids-differ",
    text: "Its `tool_use_id` is not the hook's, so we join the two on agent, tool and subject",
    checkAssumption(trace) {
      const { hookRequest, permissionRequest } = trace.findApprovalRequests(PROBES.compound);
      return (
        hookRequest &&
        permissionRequest &&
        (hookRequest.request.tool_use_id ?? hookRequest.request.input.tool_use_id) !==
          permissionRequest.request.tool_use_id
      );
    },
  },
  {
    id: "asks-about-in-process",
    text: "In-process tools go through the permission check",
    checkAssumption: (trace) =>
      wasRequestSent(
        trace.findPermissionRequest(removeMarker(PROBES.toolBeforeRewrite)),
        trace.findInProcessToolRequest(),
      ),
  },
  {
    id: "in-process-transport",
    text: "An in-process tool is called with `mcp_tool_call`, not `mcp_message`",
    checkAssumption(trace) {
      const toolRequest = trace.findInProcessToolRequest();
      return toolRequest && toolRequest.request.subtype === "mcp_tool_call";
    },
  },
  {
    id: "in-process-rewrite",
    text: "An in-process tool gets its arguments as a hook rewrote them",
    checkAssumption(trace) {
      const rewrite = trace.findResponse(trace.findHookRequest("PreToolUse", PROBES.toolBeforeRewrite));
      const toolRequest = trace.findInProcessToolRequest();
      return toolRequest && containsMarker(rewrite, PROBES.toolAfterRewrite)
        ? containsMarker(toolRequest, PROBES.toolAfterRewrite)
        : undefined;
    },
  },
  {
    id: "hook-first",
    text: "PreToolUse fires before the permission check",
    checkAssumption(trace) {
      const { hookRequest, permissionRequest } = trace.findApprovalRequests(PROBES.compound);
      return permissionRequest && hookRequest !== undefined && trace.isBefore(hookRequest, permissionRequest);
    },
  },
  {
    id: "hook-names",
    text: "Hooks get a tool's runtime id, such as `bash`, and not `Bash`",
    checkAssumption(trace) {
      const hookRequest = trace.findHookRequest("PreToolUse", PROBES.compound);
      return hookRequest && hookRequest.request.input.tool_name === "bash";
    },
  },
  {
    id: "hook-rewrite",
    text: "`updatedInput` counts in PreToolUse",
    checkAssumption(trace) {
      const rewrite = trace.findResponse(trace.findHookRequest("PreToolUse", PROBES.beforeRewrite));
      if (!containsMarker(rewrite, PROBES.afterRewrite)) return undefined;
      const findLaterRequest = (call: ProbeCall): Frame | undefined =>
        trace.findHookRequest("PostToolUse", call) ?? trace.findPermissionRequest(call);
      return wasRequestSent(findLaterRequest(PROBES.afterRewrite), findLaterRequest(PROBES.beforeRewrite));
    },
  },
  {
    id: "hook-allow",
    text: "A hook's `allow` skips `can_use_tool`",
    checkAssumption(trace) {
      const response = trace.findResponse(trace.findHookRequest("PreToolUse", PROBES.allowedByHook));
      if (response?.response.response?.hookSpecificOutput?.permissionDecision !== "allow") return undefined;
      return negateResult(
        wasRequestSent(
          trace.findPermissionRequest(PROBES.allowedByHook),
          trace.hasSuccessfulResult(PROBES.allowedByHook),
        ),
      );
    },
  },
  {
    id: "subagent-hooks",
    text: "SDK hooks fire in subagents",
    checkAssumption(trace) {
      // Without an `agent_id`, the main agent may have run the command, which is inconclusive.
      const { hookRequest, permissionRequest } = trace.findApprovalRequests(PROBES.inSubagent);
      if (hookRequest) {
        return hookRequest.request.input.agent_id || permissionRequest?.request.agent_id ? true : undefined;
      }
      return permissionRequest || trace.hasSuccessfulResult(PROBES.inSubagent) ? false : undefined;
    },
  },
  {
    id: "denial-hook",
    text: "A denied call does not fire PostToolUseFailure",
    checkAssumption: (trace) => wasDeniedWithoutHook("PostToolUseFailure", PROBES.denied, trace),
  },
  {
    id: "batch-cancel",
    text: "The rest of a denied batch gets cancel frames",
    checkAssumption(trace) {
      const [denial, siblingRequest] = [
        trace.findResponse(trace.findPermissionRequest(PROBES.denied)),
        trace.findPermissionRequest(PROBES.batchedWithDenied),
      ];
      if (!denial || !siblingRequest || !trace.isBefore(siblingRequest, denial)) return undefined;
      const siblingResponse = trace.findResponse(siblingRequest);
      if (siblingResponse && trace.isBefore(siblingResponse, denial)) return undefined;
      return trace.isCancelled(siblingRequest) || (trace.getResultsAfter(denial).length > 0 ? false : undefined);
    },
  },
  {
    id: "rejected-plan-hook",
    text: "A plan that was not approved does not fire PostToolUse",
    checkAssumption: (trace) => wasDeniedWithoutHook("PostToolUse", PLAN_CALL, trace),
  },
  {
    id: "question-options",
    text: "The CLI adds three options to each question",
    checkAssumption(trace) {
      const options: unknown = trace.findPermissionRequest(QUESTION_CALL)?.request.input?.questions?.[0]?.options;
      if (!Array.isArray(options)) return undefined;
      const addedOptions = options.filter((option) => !QUESTION_OPTIONS.includes(option?.label));
      return options.length - addedOptions.length === QUESTION_OPTIONS.length ? addedOptions.length === 3 : undefined;
    },
  },
  {
    id: "interrupt-result",
    text: "After an interrupt the turn ends in an error result, and the process lives",
    checkAssumption(trace) {
      const result = findInterruption(trace)?.results[0];
      return (
        result && result.is_error === true && trace.findResponse(trace.findLastSentRequest("mcp_status")) !== undefined
      );
    },
  },
  {
    id: "interrupt-cancel",
    text: "An interrupt brings no cancel frames",
    checkAssumption(trace) {
      const permissionRequest = findInterruption(trace)?.permissionRequest;
      return permissionRequest && !trace.isCancelled(permissionRequest);
    },
  },
  {
    id: "interrupt-second-result",
    text: "An interrupted turn has no second result",
    checkAssumption(trace) {
      const results = findInterruption(trace)?.results;
      return results && results.length === 1;
    },
  },
];
