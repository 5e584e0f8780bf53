// Simulates the CLI's permission check, which follows a call's PreToolUse hooks.

import { randomUUID } from "node:crypto";
import type { ToolInput } from "../../../index.js";
import type { Frame } from "./channel.js";
import { type Actor, fireHooks } from "./hooks.js";
import type { ToolNames } from "./names.js";
import type { CliState } from "./state.js";

export type Permission =
  /** `answer` is the `updatedInput`, which the CLI uses only for questions and plans. */
  { allowed: true; answer?: ToolInput } | { allowed: false; told: string; isDeniedByCli?: true; interrupt?: boolean };

export interface PermissionCheck {
  tool: ToolNames;
  input: ToolInput;
  safe: boolean;
  isAllowedByHook: boolean;
}

export async function checkPermission(
  state: CliState,
  actor: Actor,
  { tool, input, safe, isAllowedByHook }: PermissionCheck,
): Promise<Permission> {
  const isListedIn = (entries: string[], name: string): boolean =>
    entries.some((entry) => matchesFlagEntry(state, entry, name, input));
  const disallowed = state.getFlagValues("disallowed-tools").flatMap((value) => value.split(","));
  if (isListedIn(disallowed, tool.id))
    return { allowed: false, told: `${tool.id} is disallowed.`, isDeniedByCli: true };

  if (tool.hasUnknownPermissionCheck && !state.quirks.checksOtherTools) return { allowed: true };
  if (state.findLocalServer(tool.id) && !state.quirks.checksInProcessTools) return { allowed: true };
  const isPlan = tool.id === "exit_plan_mode";
  if (isPlan && state.acceptsPlans) return { allowed: true };
  if (!isPlan && tool.id !== "ask_user_question") {
    const closedList = state.getFlagValues("allowed-tools");
    if (closedList.length > 0) {
      const isListed = isListedIn(closedList, tool.name === "MCP" ? tool.id : tool.name);
      return isListed
        ? { allowed: true }
        : { allowed: false, told: `${tool.id} is not in --allowed-tools.`, isDeniedByCli: true };
    }
    const isAutoApproved = safe && !state.handshake.sdkManagedPermissions;
    if (isAutoApproved || state.skipsPermissions || (isAllowedByHook && state.quirks.hookAllowSkipsAsking))
      return { allowed: true };
  }
  return parsePermissionAnswer(
    await requestPermission(state, actor, tool.name, tool.buildPermissionInput(input, state.quirks.unknownInputForm)),
  );
}

function matchesFlagEntry(state: CliState, entry: string, name: string, input: ToolInput): boolean {
  const pattern = /^Bash\((.*?)(?:[: ]\*)?\)$/s.exec(entry)?.[1];
  if (pattern === undefined || name.toLowerCase() !== "bash") return entry === name;
  const command = String(input.command);
  const parts = state.quirks.flagMatching === "anywhere" ? command.split(/&&|\|\||[;|\n]/) : [command];
  return parts.some((part) => `${part.trim()} `.startsWith(`${pattern} `));
}

async function requestPermission(state: CliState, actor: Actor, name: string, input: ToolInput): Promise<Frame> {
  const hookResult = fireHooks(state, actor, "PermissionRequest", { tool_name: name, tool_input: input });
  const [promptTool = "stdio"] = state.getFlagValues("permission-prompt-tool");
  if (promptTool !== "stdio")
    return (await hookResult).specific.decision ?? { message: `${promptTool} did not approve.` };
  // This `tool_use_id` intentionally differs from the `tool_use` block's id.
  const request = { subtype: "can_use_tool", tool_name: name, input, tool_use_id: randomUUID(), agent_id: actor.agent };
  const permissionAnswer = state.channel.sendRequest(request, actor.signal).then((reply): Frame => {
    if ("answer" in reply) return reply.answer;
    return { message: "error" in reply ? reply.error : "The request was cancelled." };
  });
  return Promise.race([permissionAnswer, hookResult.then(({ specific }) => specific.decision ?? permissionAnswer)]);
}

function parsePermissionAnswer(answer: Frame): Permission {
  if (answer.behavior === "allow") return { allowed: true, answer: answer.updatedInput };
  return { allowed: false, told: answer.message ?? "Denied.", interrupt: answer.interrupt };
}
