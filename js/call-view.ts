// Converts the arguments of `canUseTool` to the fields that an approval prompt or an inbox request displays.

import type { ApprovalRequest, Question, QuestionOption, ToolInput, ToolPermissionContext } from "../index.js";

export type CallView = Pick<
  ApprovalRequest,
  | "kind"
  | "toolName"
  | "input"
  | "call"
  | "questions"
  | "reason"
  | "suggestedRule"
  | "widerRule"
  | "blockedPath"
  | "agentID"
>;

export function buildCallView(toolName: string, input: ToolInput, context: ToolPermissionContext): CallView {
  const { call, decisionReason: reason, suggestedRule, widerRule, blockedPath, agentID } = context;
  const kind = call.tool === "AskUserQuestion" ? "question" : call.tool === "ExitPlanMode" ? "plan" : "tool";
  return {
    kind,
    toolName,
    input,
    call,
    ...(kind === "question" && { questions: parseQuestions(input) }),
    ...(reason && { reason }),
    ...(suggestedRule && { suggestedRule }),
    ...(widerRule && { widerRule }),
    ...(blockedPath && { blockedPath }),
    ...(agentID && { agentID }),
  };
}

/** `input.questions` is model output, so entries without a string `question` or `label` are dropped. */
function parseQuestions(input: ToolInput): Question[] {
  return filterByStringField<Question>(input.questions, "question").map((question) => ({
    ...question,
    options: removeCliOptions(filterByStringField<QuestionOption>(question.options, "label")),
  }));
}

function filterByStringField<Item>(items: unknown, field: keyof Item): Item[] {
  return Array.isArray(items) ? items.filter((item) => typeof item?.[field] === "string") : [];
}

/** Removes the free-text, chat and "Next" options that the CLI appends as controls for its own UI. */
function removeCliOptions(options: QuestionOption[]): QuestionOption[] {
  const hasCliOptions = options.at(-1)?.label === "Next" && options.slice(-3).some((option) => option.freeForm);
  return (hasCliOptions ? options.slice(0, -3) : options).filter((option) => !option.freeForm && !option.isCancel);
}
