// Calls the hooks that the handshake registered.

import type { Frame } from "./channel.js";
import type { CliState } from "./state.js";

/** The agent that issues calls, and the signal that cancels them. */
export interface Actor {
  agent?: string;
  signal: AbortSignal;
  /** Ends the turn after the current step, as a hook's `continue: false` does. */
  stopTurn(): void;
}

export interface HookResult {
  /** Set if a hook blocked the event. */
  blockReason?: string;
  hasFailed: boolean;
  /** Every `hookSpecificOutput`, merged. */
  specific: Frame;
}

export async function fireHooks(state: CliState, actor: Actor, event: string, fields: Frame): Promise<HookResult> {
  const result: HookResult = { hasFailed: false, specific: {} };
  if (actor.agent && !state.quirks.hooksInSubagents) return result;
  if (state.skipsPermissions && !state.quirks.hooksUnderBypass) return result;
  const input = {
    session_id: state.sessionId,
    transcript_path: "",
    cwd: process.cwd(),
    permission_mode: state.mode,
    hook_event_name: event,
    ...(actor.agent && { agent_id: actor.agent, agent_type: "general-purpose" }),
    ...fields,
  };
  for (const id of findCallbackIds(state, event, fields.tool_name ?? fields.notification_type ?? fields.trigger)) {
    const request = { subtype: "hook_callback", callback_id: id, input, tool_use_id: fields.tool_use_id ?? null };
    const reply = await state.channel.sendRequest(request, actor.signal);
    if (!("answer" in reply)) {
      result.hasFailed = true;
      continue;
    }
    const { decision, reason, systemMessage, hookSpecificOutput: specific = {} } = reply.answer;
    Object.assign(result.specific, specific);
    if (systemMessage) state.emitEvent({ type: "system_message", content: systemMessage });
    if (reply.answer.continue === false) {
      const { stopReason } = reply.answer;
      if (stopReason) state.emitEvent({ type: "system_message", content: stopReason });
      result.blockReason = stopReason ?? "Stopped by a hook.";
      actor.stopTurn();
    }
    if (decision === "block" || specific.permissionDecision === "deny") {
      result.blockReason = specific.permissionDecisionReason ?? reason ?? "Blocked by a hook.";
    }
  }
  return result;
}

function findCallbackIds(state: CliState, event: string, value: string | undefined): string[] {
  const matchers: Frame[] = state.handshake.hooks?.[event] ?? [];
  const matchesValue = ({ matcher }: Frame): boolean =>
    !matcher || value === undefined || new RegExp(`^(${matcher})$`).test(value);
  return matchers.filter(matchesValue).flatMap(({ hookCallbackIds }) => hookCallbackIds);
}
