// Simulates one tool call, from its `tool_use` event to its result.

import { randomUUID } from "node:crypto";
import type { ToolInput } from "../../../index.js";
import type { ToolStep } from "../script.js";
import type { Frame } from "./channel.js";
import { type Actor, fireHooks } from "./hooks.js";
import { ToolNames } from "./names.js";
import { checkPermission, type Permission } from "./permission.js";
import type { CliState } from "./state.js";

interface ToolOutcome {
  told: string;
  hasFailed: boolean;
}

export interface CompletedCall {
  permission: Permission;
  /** The call as an entry of `permission_denials`. */
  call: Frame;
}

export function emitMessage(state: CliState, actor: Actor, role: "assistant" | "user", block: Frame): void {
  const message = {
    role,
    content: [block],
    ...(role === "assistant" && { id: `msg_${randomUUID()}`, model: state.model }),
  };
  state.emitEvent({ type: role, message, parent_tool_use_id: actor.agent ? `toolu_${actor.agent}` : null });
}

export async function simulateCall(state: CliState, actor: Actor, step: ToolStep): Promise<CompletedCall> {
  const tool = new ToolNames(step.tool);
  const id = `toolu_${randomUUID()}`;
  let input = step.input ?? {};
  const hookName = state.quirks.hookToolNames === "permission" && tool.name !== "MCP" ? tool.name : tool.id;
  const fireToolHooks = (event: string, extraFields?: Frame): ReturnType<typeof fireHooks> =>
    fireHooks(state, actor, event, { tool_name: hookName, tool_input: input, tool_use_id: id, ...extraFields });

  emitMessage(state, actor, "assistant", { type: "tool_use", id, name: tool.id, input });
  const preToolUse = await fireToolHooks("PreToolUse");
  input = preToolUse.specific.updatedInput ?? input;
  const blockReason =
    preToolUse.blockReason ?? (preToolUse.hasFailed && !state.quirks.runsAfterHookError ? "A hook failed." : undefined);
  const permissionCheck = {
    tool,
    input,
    safe: step.safe ?? tool.isReadOnly,
    isAllowedByHook: preToolUse.specific.permissionDecision === "allow",
  };
  let permission: Permission =
    blockReason === undefined
      ? await checkPermission(state, actor, permissionCheck)
      : { allowed: false, told: blockReason };
  if (permission.allowed && actor.signal.aborted) permission = { allowed: false, told: "The call was cancelled." };

  const outcome = permission.allowed
    ? await simulateExecution(state, actor, step, tool.id, input, permission.answer)
    : { ...permission, hasFailed: true };
  let postToolUseOutput: Frame = {};
  const reportsAsResult = tool.id === "exit_plan_mode" && state.quirks.postHookOnRejectedPlan;
  if (!outcome.hasFailed || reportsAsResult)
    postToolUseOutput = (await fireToolHooks("PostToolUse", { tool_response: outcome.told })).specific;
  else if (permission.allowed || state.quirks.failureHookOnDenial)
    postToolUseOutput = (await fireToolHooks("PostToolUseFailure", { error: outcome.told })).specific;

  const replacement =
    (state.quirks.appliesUpdatedToolOutput ? postToolUseOutput.updatedToolOutput : undefined) ??
    (tool.name === "MCP" ? postToolUseOutput.updatedMCPToolOutput : undefined);
  const output = replacement === undefined ? outcome.told : extractText(replacement);
  const told = [output, preToolUse.specific.additionalContext, postToolUseOutput.additionalContext]
    .filter(Boolean)
    .join("\n");
  state.channel.appendToJournal({ call: { tool: step.tool, input, ran: permission.allowed, told } });
  emitMessage(state, actor, "user", {
    type: "tool_result",
    tool_use_id: id,
    content: told,
    is_error: outcome.hasFailed,
  });
  return { permission, call: { tool_name: tool.id, tool_use_id: id, tool_input: input } };
}

async function simulateExecution(
  state: CliState,
  actor: Actor,
  step: ToolStep,
  id: string,
  input: ToolInput,
  answer: ToolInput = {},
): Promise<ToolOutcome> {
  if (step.error !== undefined) return { told: step.error, hasFailed: true };
  const server = state.findLocalServer(id);
  const args = state.quirks.rewritesInProcessArguments ? input : (step.input ?? {});
  if (server) return callLocalTool(state, actor, server, id.slice(`mcp__${server}__`.length), args);
  switch (id) {
    case "ask_user_question":
      return { told: JSON.stringify(answer.answers ?? {}), hasFailed: false };
    case "exit_plan_mode":
      state.leavePlanMode();
      return { told: answer.message ?? "The plan was approved.", hasFailed: false };
    case "enter_plan_mode":
      if (!state.acceptsPlans) state.setMode("plan");
      return { told: "Now in plan mode.", hasFailed: false };
    default:
      return { told: step.result ?? "ok", hasFailed: false };
  }
}

async function callLocalTool(
  state: CliState,
  actor: Actor,
  server: string,
  name: string,
  args: ToolInput,
): Promise<ToolOutcome> {
  const serverError = state.getServerError(server);
  if (serverError) return { told: serverError, hasFailed: true };
  const subtype = state.quirks.mcpTransport;
  const body =
    subtype === "mcp_tool_call"
      ? { tool_name: name, arguments: args }
      : { message: { jsonrpc: "2.0", id: randomUUID(), method: "tools/call", params: { name, arguments: args } } };
  const reply = await state.channel.sendRequest({ subtype, server_name: server, ...body }, actor.signal);
  const result = "answer" in reply ? (reply.answer.mcp_response ?? reply.answer).result : undefined;
  return result
    ? { told: extractText(result), hasFailed: result.isError === true && !state.quirks.dropsIsError }
    : { told: JSON.stringify(reply), hasFailed: true };
}

function extractText(result: Frame | string): string {
  if (typeof result === "string") return result;
  return Array.isArray(result.content)
    ? result.content.map((block: Frame) => block.text ?? "").join("\n")
    : JSON.stringify(result);
}
