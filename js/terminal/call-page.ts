// Builds the page for a tool call: its effects, then every argument.

import type { ToolCall, ToolInput } from "../../index.js";
import type { CallView } from "../call-view.js";
import { renderDiff } from "./diff.js";
import { describeEffects, MAX_COMMAND_COLUMNS, toRelativePath } from "./effects.js";
import { escapeCommand, escapeToLines, escapeToSingleLine } from "./escape.js";
import type { ExistingFile } from "./existing-file.js";
import { applyStyle, BLANK_LINE, createCodeLine, GUTTER, type Line } from "./layout.js";
import type { Page } from "./screen.js";

export interface PromptRequest extends CallView {
  cwd: string;
  isReadRestricted(path: string): boolean;
  /** Prevents a grant from settling the request. */
  markAnswered(): void;
  /** The file that a `Write` call would overwrite. */
  existingFile?: ExistingFile | undefined;
}

const SUBJECT_ARGUMENT_NAMES = new Set(["resource", "command", "sql", "query", "file_path", "path", "url"]);

/** Whether the argument `name` holds `call.subject`: the command, statement, path or URL. */
export function isSubjectArgument(name: string, value: unknown, call: ToolCall): boolean {
  return value === call.subject && SUBJECT_ARGUMENT_NAMES.has(name);
}

export function buildCallPage(request: PromptRequest): Page {
  const { call, input, reason, blockedPath, cwd, existingFile } = request;
  // In the `{ action, resource }` form, `action` duplicates the tool name. In any other input it is a real argument.
  const { action: _, ...inputWithoutAction } = input;
  const { diffLines, remainingInput } = extractFileChange(
    call.tool,
    call.input ?? ("resource" in input ? inputWithoutAction : input),
    existingFile,
  );
  const otherArguments = Object.entries(remainingInput).filter(
    ([name, value]) => !isSubjectArgument(name, value, call),
  );
  const argumentLines = [
    ...renderSubject(call, cwd),
    ...otherArguments.flatMap(([name, value]) => renderArgument(name, value)),
    ...renderOverwriteWarning(existingFile),
    ...diffLines,
  ];
  return {
    heading: renderHeading(request, call.tool, describeCallEffects(request)),
    body: [
      ...(argumentLines.length > 0 ? [BLANK_LINE, ...argumentLines, BLANK_LINE] : []),
      ...renderNote("Blocked path", blockedPath && toRelativePath(blockedPath, cwd)),
      ...renderNote(
        "Why you are asked",
        reason?.replace(call.subject, () => formatSubject(call, cwd)),
      ),
    ],
  };
}

/** The one-line description of the call that remains on screen after the prompt closes. */
export function summarizeCall(request: PromptRequest): string {
  const { call, cwd } = request;
  const effects = describeCallEffects(request).join("; ");
  return `${escapeToSingleLine(call.tool)} ${effects || escapeToSingleLine(formatSubject(call, cwd))}`;
}

/** Renders `title` with a single effect on the same line, or with multiple effects on one line each. */
export function renderHeading(
  { agentID }: PromptRequest,
  title: string,
  [firstEffect = "", ...otherEffects]: string[] = [],
): Line[] {
  const name = applyStyle("bold", escapeToSingleLine(agentID ? `${title} (from subagent ${agentID})` : title));
  const firstRowPrefix = `${applyStyle("cyan", "◆")} `;
  if (!firstEffect) return [{ firstRowPrefix, text: name }];
  if (otherEffects.length === 0) return [{ firstRowPrefix, text: `${name} ${firstEffect}` }];
  return [
    { firstRowPrefix, text: name },
    ...[firstEffect, ...otherEffects].map((text) => ({ text, continuationPrefix: `${GUTTER}  ` })),
  ];
}

function describeCallEffects({ call, cwd, existingFile }: PromptRequest): string[] {
  return describeEffects(call.effects ?? [], cwd, existingFile && { write: "overwrites" });
}

function renderOverwriteWarning(existingFile: ExistingFile | undefined): Line[] {
  if (!existingFile) return [];
  const detail = "hiddenReason" in existingFile ? ` Its content is not shown: ${existingFile.hiddenReason}.` : "";
  return [{ text: applyStyle("yellow", `This replaces an existing file.${detail}`) }];
}

function formatSubject({ tool, subject }: ToolCall, cwd: string): string {
  return tool === "Bash" || tool === "SQL" ? subject : toRelativePath(subject, cwd);
}

/** Returns no lines if the heading already contains the exact subject. */
function renderSubject(call: ToolCall, cwd: string): Line[] {
  const subject = formatSubject(call, cwd);
  const isShortAscii = subject.length <= MAX_COMMAND_COLUMNS && /^[ -~]*$/.test(subject);
  const [firstEffect, ...otherEffects] = call.effects ?? [];
  const isOnlyEffectTarget = firstEffect?.target === call.subject && otherEffects.length === 0 && call.tool !== "SQL";
  if (!subject || (isShortAscii && isOnlyEffectTarget)) return [];
  const lines = call.tool === "Bash" ? escapeCommand(subject).split("\n") : escapeToLines(subject);
  return lines.map((line) => createCodeLine(applyStyle("bold", line)));
}

function extractFileChange(
  tool: string,
  input: ToolInput,
  existingFile: ExistingFile | undefined,
): { diffLines: Line[]; remainingInput: ToolInput } {
  if (tool === "Edit" && typeof input.old_string === "string" && typeof input.new_string === "string") {
    const { old_string, new_string, ...remainingInput } = input;
    return { diffLines: renderDiff(old_string, new_string), remainingInput };
  }
  if (tool === "Write" && typeof input.content === "string") {
    const { content, ...remainingInput } = input;
    const oldContent = existingFile && "content" in existingFile ? existingFile.content : "";
    if (content && content === oldContent)
      return { diffLines: [{ text: "The content would not change." }], remainingInput };
    const diffLines = renderDiff(oldContent, content, { abbreviatesOldText: true });
    return { diffLines: content ? diffLines : [...diffLines, { text: "The file would be empty." }], remainingInput };
  }
  const unknownChangeWarning = { text: applyStyle("yellow", "The change itself is not known, so it cannot be shown.") };
  return { diffLines: tool === "Edit" || tool === "Write" ? [unknownChangeWarning] : [], remainingInput: input };
}

function renderArgument(name: string, value: unknown): Line[] {
  const label = applyStyle("dim", `${escapeToSingleLine(name)}:`);
  const lines = escapeToLines(value);
  return lines.length === 1
    ? [createCodeLine(`${label} ${lines[0]}`)]
    : [createCodeLine(label), ...lines.map((line) => createCodeLine(line, "  "))];
}

function renderNote(label: string, text: string | undefined): Line[] {
  return text ? [{ text: applyStyle("dim", `${label}: ${escapeToSingleLine(text)}`) }] : [];
}
