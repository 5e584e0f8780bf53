// Converts calls, requests and decisions to the view models that the page renders.

import { sep } from "node:path";
import { diffArrays } from "diff";

/** @typedef {import("cortex-code-agent-sdk").ToolInput} ToolInput */

/** In display order, which is descending severity. */
const EFFECT_VERBS = {
  drop: "Drops",
  delete: "Deletes from",
  unknown: "May do more:",
  alter: "Alters",
  update: "Updates",
  insert: "Inserts into",
  create: "Creates",
  write: "Writes",
  other: "Executes",
  fetch: "Connects to",
  run: "Runs",
  select: "Selects from",
  read: "Reads",
};
const TOOL_LABELS = new Map([
  ["bash", "Command"],
  ["sql", "SQL"],
  ["sql execute", "SQL"],
  ["snowflake sql execute", "SQL"],
  ["ask user question", "Questions"],
  ["exit plan mode", "Plan"],
]);
/** Keyed by the `source` of an audit record. */
const SOURCE_DESCRIPTIONS = {
  handler: "by you",
  rule: "by the rule",
  grant: "by your earlier answer",
  mode: "by the permission mode",
  hook: "by a hook",
  timeout: "because nobody answered",
  cancelled: "because the request was withdrawn",
};
const SUBJECT_ARGUMENT_NAMES = ["command", "sql", "query", "file_path", "path", "url", "resource"];
/** The number of unchanged lines displayed before and after each change. */
const CONTEXT_LINE_COUNT = 3;

/** Maps both `web_fetch` (in events) and `WebFetch` (in requests) to "Web fetch". @param {string} tool */
export function getToolLabel(tool) {
  if (tool.startsWith("mcp__")) return tool.slice("mcp__".length).replace("__", ": ");
  const words = tool.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return TOOL_LABELS.get(words) ?? words.replace(/^./, (firstLetter) => firstLetter.toUpperCase());
}

/** Splits `input` into a subject, a diff and the remaining fields. @param {string} tool @param {ToolInput} input */
export function describeCall(tool, input) {
  const label = getToolLabel(tool);
  if (label === "Questions") return { label };
  if (label === "Plan") return { label, plan: [input.plan, input.question].filter(Boolean) };
  const fields = { ...input };
  /** @param {string | undefined} name */
  const extractStringField = (name) => {
    const value = fields[name];
    if (typeof value !== "string") return undefined;
    delete fields[name];
    return value;
  };
  const subject = extractStringField(SUBJECT_ARGUMENT_NAMES.find((name) => name in fields));
  const isFileChange = label === "Edit" || label === "Write";
  const newText = isFileChange ? extractStringField(label === "Edit" ? "new_string" : "content") : undefined;
  const diff =
    newText === undefined
      ? undefined
      : computeDiff((label === "Edit" && extractStringField("old_string")) || "", newText);
  const isCode = label === "Command" || label === "SQL";
  return {
    label,
    subject: isCode ? subject : toRelativePath(subject),
    diff,
    changeUnknown: isFileChange && !diff,
    fields,
  };
}

/** @param {import("cortex-code-agent-sdk").ApprovalRequest} request */
export function describeRequest({ call, input, ...request }) {
  // In the `{ action, resource }` form, `action` duplicates the tool name.
  const { action: _, ...inputWithoutAction } = input;
  const effects = Object.entries(EFFECT_VERBS).flatMap(([action, verb]) => {
    const targets = call.effects.filter((effect) => effect.action === action).map(({ target }) => target);
    const isPath = action === "read" || action === "write";
    return targets.length > 0 ? { action, verb, targets: isPath ? targets.map(toRelativePath) : targets } : [];
  });
  return {
    ...request,
    ...describeCall(call.tool, call.input ?? ("resource" in input ? inputWithoutAction : input)),
    effects,
  };
}

/** @param {import("cortex-code-agent-sdk").AuditDecision} record */
export function describeDecision({ decision, tool, subject, source, rule, expired }) {
  const sourceDescription = SOURCE_DESCRIPTIONS[expired ? "timeout" : source] ?? "because of an error";
  const verdict = `${decision === "allow" ? "Allowed" : "Denied"} ${sourceDescription}`;
  return { decision, label: getToolLabel(tool), subject: toRelativePath(subject), verdict, rule };
}

/**
 * Strips the working directory prefix from `path`, unless the result is empty, starts with `~` or a separator, or
 * contains `..`.
 * @param {string} [path]
 */
function toRelativePath(path) {
  const cwdPrefix = process.cwd() + sep;
  const relativePath = path?.startsWith(cwdPrefix) ? path.slice(cwdPrefix.length) : "";
  return /^$|^[~/\\]|\.\./.test(relativePath) ? path : relativePath;
}

/** @param {string} oldText @param {string} newText @returns {{ kind: string, text: string }[]} */
function computeDiff(oldText, newText) {
  // If any line ends in a bare LF, carriage returns stay in the lines, because they may be the change.
  const lineEnding = [oldText, newText].some((text) => /(?<!\r)\n/.test(text)) ? "\n" : "\r\n";
  const [oldLines, newLines] = [oldText, newText].map((text) => (text ? text.split(lineEnding) : []));
  // Computing a minimal diff takes quadratic time. After the timeout, every line is reported as replaced.
  const hunks = diffArrays(oldLines, newLines, { timeout: 250 }) ?? [
    { removed: true, value: oldLines },
    { added: true, value: newLines },
  ];
  return hunks.flatMap(({ added, removed, value }) => {
    const lines = value.map((text) => ({ kind: added ? "added" : removed ? "removed" : "unchanged", text }));
    const skippedCount = added || removed ? 0 : lines.length - 2 * CONTEXT_LINE_COUNT;
    return skippedCount > 1
      ? lines.toSpliced(CONTEXT_LINE_COUNT, skippedCount, { kind: "elided", text: `${skippedCount} unchanged lines` })
      : lines;
  });
}
