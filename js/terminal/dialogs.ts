// The dialogs for a tool call, a question and a plan. The initial selection of an approval menu is its deny entry, so
// Enter alone never approves.

import type { WriteStream } from "node:tty";
import type { PermissionResult, Question, ToolCall } from "../../index.js";
import { createPolicy } from "../policy.js";
import { buildCallPage, isSubjectArgument, type PromptRequest, renderHeading, summarizeCall } from "./call-page.js";
import { editText } from "./editor.js";
import { escapeToLines, escapeToSingleLine } from "./escape.js";
import { inspectExistingFile } from "./existing-file.js";
import { type Keyboard, PromptAbortedError } from "./keyboard.js";
import { applyStyle, BLANK_LINE, truncateToWidth } from "./layout.js";
import { type Choice, type PromptIo, selectMultipleChoices, selectOneChoice } from "./menu.js";
import { renderPlan } from "./plan.js";
import { Screen } from "./screen.js";

type Dialog = (prompt: PromptIo, request: PromptRequest) => Promise<PermissionResult>;
type CallChoice = "deny" | "once" | "edit" | { remember: string };

const FREE_TEXT_INDEX = -1;
/** The width that remains after the menu label in an 80-column terminal. */
const MAX_RULE_COLUMNS = 41;
const EDITABLE_SUBJECT_LABELS: Record<string, string> = { Bash: "command", SQL: "SQL" };

const formatSuccess = (outcome: string): string => applyStyle("green", `✓ ${outcome}`);
const formatFailure = (outcome: string): string => applyStyle("red", `✕ ${outcome}`);

/** Throws `PromptAbortedError` if the user cancels the prompt or the request's signal aborts. */
export async function runDialog(
  request: PromptRequest,
  keyboard: Keyboard,
  output: WriteStream,
): Promise<PermissionResult> {
  // The file is inspected when the prompt opens, because an earlier call in the queue may have changed it.
  if (request.call.tool === "Write") {
    // Unlike `subject`, the effect's target has `~` expanded.
    const path = request.call.effects?.find(({ action }) => action === "write")?.target ?? request.call.subject;
    request = { ...request, existingFile: inspectExistingFile(path, request.isReadRestricted) };
  }
  const screen = new Screen(output);
  try {
    return await DIALOGS[request.kind]({ keyboard, screen }, request);
  } catch (error) {
    if (error instanceof PromptAbortedError && error.reason !== "granted") {
      const description = request.kind === "tool" ? summarizeCall(request) : `the ${request.kind}`;
      const outcome = error.reason === "withdrawn" ? "Withdrawn, as the agent no longer waits:" : "Stopped:";
      screen.replaceWithSummary(`${formatFailure(outcome)} ${description}`);
    }
    throw error;
  } finally {
    screen.dispose();
  }
}

/** Prints the summary row of a call that a grant allowed while it was waiting. */
export function printGrantedCall(request: PromptRequest, output: WriteStream): void {
  const screen = new Screen(output);
  screen.replaceWithSummary(`${formatSuccess("Also approved:")} ${summarizeCall(request)}`);
  screen.dispose();
}

const runToolDialog: Dialog = async (prompt, originalRequest) => {
  const { screen, keyboard } = prompt;
  let request = originalRequest;
  screen.setPage(buildCallPage(request));
  for (;;) {
    const { value, usedShortcut } = await selectOneChoice(prompt, buildCallChoices(request));
    // A denial and an edit both reject the original call before the dialog ends.
    request.markAnswered();
    if (value === "edit") {
      const label = `Edit the ${EDITABLE_SUBJECT_LABELS[request.call.tool]}`;
      const text = await editText(prompt, { label, escapeHint: "goes back", initialText: request.call.subject });
      if (!text || text === request.call.subject.trim()) continue;
      request = replaceSubject(originalRequest, text);
      screen.setPage(buildCallPage(request));
      // Pasted input that is still arriving must not select a menu entry.
      await keyboard.discardKeysUntilIdle();
    } else if (value === "deny") {
      const reason = usedShortcut ? "" : await readText(prompt, "Tell the agent why (optional)");
      screen.replaceWithSummary(`${formatFailure("Denied:")} ${summarizeCall(request)}${formatReasonSuffix(reason)}`);
      return { behavior: "deny", message: reason || "The user denied this call." };
    } else if (value === "once") {
      screen.replaceWithSummary(
        `${formatSuccess(request === originalRequest ? "Approved:" : "Approved as edited:")} ${summarizeCall(request)}`,
      );
      return request === originalRequest ? { behavior: "allow" } : { behavior: "allow", updatedInput: request.input };
    } else {
      screen.replaceWithSummary(`${formatSuccess("Approved for this session:")} ${escapeToSingleLine(value.remember)}`);
      return { behavior: "allow", remember: [value.remember] };
    }
  }
};

function buildCallChoices({ call, input, suggestedRule, widerRule }: PromptRequest): Choice<CallChoice>[] {
  const choices: Choice<CallChoice>[] = [
    { key: "n", value: "deny", label: `Deny ${applyStyle("dim", "(Enter to say why)")}`, skipsTypingCheck: true },
    { key: "y", value: "once", label: "Allow once" },
  ];
  if (suggestedRule) {
    const label = `Allow always, in this session: ${abbreviateRule(suggestedRule, call)}`;
    choices.push({ key: "a", value: { remember: suggestedRule }, label });
  }
  if (widerRule && widerRule !== suggestedRule) {
    const label = `Allow all like it, in this session: ${escapeToSingleLine(widerRule)}`;
    choices.push({ key: "w", value: { remember: widerRule }, label });
  }
  if (
    Object.hasOwn(EDITABLE_SUBJECT_LABELS, call.tool) &&
    Object.entries(input).some(([name, value]) => isSubjectArgument(name, value, call))
  ) {
    choices.push({
      key: "e",
      value: "edit",
      label: `Edit the ${EDITABLE_SUBJECT_LABELS[call.tool]}`,
      skipsTypingCheck: true,
    });
  }
  return choices;
}

/**
 * Abbreviates a long `rule` that duplicates the call or one of its commands, so the menu does not scroll the call off
 * screen.
 */
function abbreviateRule(rule: string, { tool, subject }: ToolCall): string {
  if (rule.length <= MAX_RULE_COLUMNS) return escapeToSingleLine(rule);
  // A rule can differ from its call in whitespace, backslash escapes and a trailing semicolon.
  const normalizeText = (text: string): string => text.replace(/[\s\\]/g, "").replace(/;\)$/, ")");
  if (normalizeText(rule) === normalizeText(`${tool}(${subject})`)) {
    return `only this ${EDITABLE_SUBJECT_LABELS[tool] ?? "path"}`;
  }
  const isSubstringOfSubject = normalizeText(subject).includes(normalizeText(rule.slice(tool.length + 1, -1)));
  return isSubstringOfSubject
    ? truncateToWidth(escapeToSingleLine(rule), MAX_RULE_COLUMNS * 2)
    : escapeToSingleLine(rule);
}

/** Copies the request with a new `subject`, and without the suggested rules, which were computed for the original. */
function replaceSubject(
  { suggestedRule: _, widerRule: __, ...request }: PromptRequest,
  subject: string,
): PromptRequest {
  const { call, cwd } = request;
  const replaceSubjectArgument = (input: object): object =>
    Object.fromEntries(
      Object.entries(input).map(([name, value]) => [name, isSubjectArgument(name, value, call) ? subject : value]),
    );
  const input = replaceSubjectArgument(request.input);
  const { effects } = createPolicy({ cwd }).check(request.toolName, input);
  return {
    ...request,
    input,
    call: { ...call, subject, effects, ...(call.input && { input: replaceSubjectArgument(call.input) }) },
    reason: "You edited it. If you allow it, the agent is told to run this instead.",
  };
}

const runPlanDialog: Dialog = async (prompt, request) => {
  const { plan, question } = request.input;
  prompt.screen.setPage({
    heading: renderHeading(request, "Approve this plan?"),
    body: [BLANK_LINE, ...renderPlan(plan), ...(question ? [BLANK_LINE, ...renderPlan(question)] : [])],
  });
  const { value, usedShortcut } = await selectOneChoice(prompt, [
    {
      key: "n",
      value: "revise",
      label: `Keep planning ${applyStyle("dim", "(Enter to say why)")}`,
      skipsTypingCheck: true,
    },
    { key: "y", value: "approve", label: "Approve" },
  ]);
  if (value === "approve") {
    prompt.screen.replaceWithSummary(formatSuccess("Approved the plan"));
    return { behavior: "allow" };
  }
  const reason = usedShortcut ? "" : await readText(prompt, "What should change? (optional)");
  prompt.screen.replaceWithSummary(formatFailure("Sent the plan back") + formatReasonSuffix(reason));
  return { behavior: "deny", message: reason || "The user did not approve the plan." };
};

const runQuestionDialog: Dialog = async (prompt, request) => {
  const { questions = [] } = request;
  if (questions.length === 0) {
    return {
      behavior: "deny",
      message: "The call was denied because input.questions has no entry with a string `question` field.",
    };
  }
  const answers: [string, string][] = [];
  for (const [index, question] of questions.entries()) {
    if (index > 0) await prompt.keyboard.discardKeysUntilIdle();
    const counter = questions.length > 1 ? ` ${index + 1} of ${questions.length}` : "";
    prompt.screen.setPage({
      heading: renderHeading(request, `Question${counter}${question.header ? `: ${question.header}` : ""}`),
      body: escapeToLines(question.question).map((text) => ({ text })),
    });
    const answer = (await readAnswers(prompt, question)).join(", ");
    prompt.screen.replaceWithSummary(
      `${formatSuccess(escapeToSingleLine(question.header || question.question))} → ${escapeToSingleLine(answer)}`,
    );
    answers.push([question.question, answer]);
  }
  return { behavior: "allow", updatedInput: { ...request.input, answers: Object.fromEntries(answers) } };
};

async function readAnswers(prompt: PromptIo, { options, multiSelect }: Question): Promise<string[]> {
  const readFreeText = (): Promise<string> => readText(prompt, "Your answer", { isRequired: true });
  if (options.length === 0) return [await readFreeText()];
  const entries = options.map(({ label, description }, value) => ({
    value,
    label: escapeToSingleLine(label) + (description ? applyStyle("dim", ` (${escapeToSingleLine(description)})`) : ""),
  }));
  const menu = [...entries, { value: FREE_TEXT_INDEX, label: "Something else…", skipsTypingCheck: true }].map(
    (entry, index) => ({
      ...entry,
      key: index < 9 ? String(index + 1) : undefined,
    }),
  );
  const selectedIndexes = multiSelect
    ? await selectMultipleChoices(prompt, menu)
    : [(await selectOneChoice(prompt, menu)).value];
  const labels = options.filter((_, index) => selectedIndexes.includes(index)).map(({ label }) => label);
  return selectedIndexes.includes(FREE_TEXT_INDEX) ? [...labels, await readFreeText()] : labels;
}

async function readText(prompt: PromptIo, label: string, { isRequired = false } = {}): Promise<string> {
  const text = await editText(prompt, { label, isRequired, escapeHint: "stops the turn" });
  if (text === undefined) throw new PromptAbortedError("stopped");
  return text;
}

function formatReasonSuffix(reason: string): string {
  return reason ? ` · “${escapeToSingleLine(reason)}”` : "";
}

const DIALOGS: Record<PromptRequest["kind"], Dialog> = {
  tool: runToolDialog,
  plan: runPlanDialog,
  question: runQuestionDialog,
};
