// A parsed wire log, with the queries that the assumption checks use.

import { readFileSync } from "node:fs";
import { matchesToolName, type ProbeCall } from "./probes.js";

// biome-ignore lint/suspicious/noExplicitAny: frames from the CLI are unvalidated JSON.
export type Frame = Record<string, any>;

export class WireTrace {
  /** The frames of both directions, in log order. */
  readonly #frames: Frame[];
  readonly receivedFrames: Frame[];
  readonly #sentFrames: Frame[];

  constructor(wireLog: string) {
    const lines = readFileSync(wireLog, "utf8").split("\n").filter(Boolean);
    const entries = lines.map((line): Frame => JSON.parse(line)).filter(({ frame }) => frame);
    const filterByDirection = (expectedDirection: string): Frame[] =>
      entries.flatMap(({ direction, frame }) => (direction === expectedDirection ? frame : []));
    this.#frames = entries.map(({ frame }) => frame);
    this.receivedFrames = filterByDirection("in");
    this.#sentFrames = filterByDirection("out");
  }

  isBefore(earlier: Frame, later: Frame): boolean {
    return this.#frames.indexOf(earlier) < this.#frames.indexOf(later);
  }

  findLastSentRequest(subtype: string): Frame | undefined {
    return this.#sentFrames.findLast(({ request }) => request?.subtype === subtype);
  }

  /** The control response to `request`, which is in the opposite direction. */
  findResponse(request: Frame | undefined): Frame | undefined {
    const oppositeFrames = request && this.#sentFrames.includes(request) ? this.receivedFrames : this.#sentFrames;
    return request && oppositeFrames.find(({ response }) => response?.request_id === request.request_id);
  }

  isCancelled({ request_id }: Frame): boolean {
    return this.receivedFrames.some(
      (frame) => frame.type === "control_cancel_request" && frame.request_id === request_id,
    );
  }

  getResultsAfter(frame: Frame): Frame[] {
    return this.receivedFrames.filter((event) => event.type === "result" && this.isBefore(frame, event));
  }

  findHookRequest(event: string, call: ProbeCall): Frame | undefined {
    return this.receivedFrames.find(({ request }) => {
      const input = request?.subtype === "hook_callback" ? request.input : undefined;
      return input?.hook_event_name === event && matchesProbeCall(call, input.tool_name, input.tool_input);
    });
  }

  /** The `can_use_tool` request for a call. */
  findPermissionRequest(call: ProbeCall): Frame | undefined {
    return this.receivedFrames.find(
      ({ request }) => request?.subtype === "can_use_tool" && matchesProbeCall(call, request.tool_name, request.input),
    );
  }

  /** The PreToolUse hook request and the `can_use_tool` request for `call`. */
  findApprovalRequests(call: ProbeCall): Record<"hookRequest" | "permissionRequest", Frame | undefined> {
    return {
      hookRequest: this.findHookRequest("PreToolUse", call),
      permissionRequest: this.findPermissionRequest(call),
    };
  }

  /** The first request to run an in-process tool. */
  findInProcessToolRequest(): Frame | undefined {
    return this.receivedFrames.find(
      ({ request }) => request?.subtype === "mcp_tool_call" || request?.message?.method === "tools/call",
    );
  }

  /** Whether the log has a `tool_use` block for `call` and a matching `tool_result` without `is_error`. */
  hasSuccessfulResult(call: ProbeCall): boolean {
    return this.findSuccessfulResult(call) !== undefined;
  }

  /** The first `tool_result` block for `call` without `is_error`. */
  findSuccessfulResult(call: ProbeCall): Frame | undefined {
    const blocks: (Frame | null)[] = this.receivedFrames.flatMap(({ message }) => message?.content ?? []);
    const toolUses = blocks.filter(
      (block) => block?.type === "tool_use" && matchesProbeCall(call, block.name, block.input),
    );
    return blocks.find(
      (block): block is Frame =>
        block?.type === "tool_result" &&
        !block.is_error &&
        toolUses.some((toolUse) => toolUse?.id === block.tool_use_id),
    );
  }
}

export function containsMarker(value: unknown, { marker }: ProbeCall): boolean {
  return JSON.stringify(value ?? null).includes(marker);
}

function matchesProbeCall(call: ProbeCall, toolName: unknown, input: unknown): boolean {
  return matchesToolName(call, toolName) && containsMarker(input, call);
}
