// Renders the transcript's entries: messages, calls and decisions.

import { createElement, formatCodePoint, formatValue, renderCodeSpans } from "./dom.mjs";

const STATE_LABELS = {
  pending: "In progress",
  done: "Ran",
  failed: "Ran and failed",
  denied: "Denied, not run",
  cancelled: "Cancelled",
  unknown: "May have run",
};
/** Overrides `STATE_LABELS` for questions and plans, which are not executed. */
const STATE_LABELS_BY_TOOL = {
  Questions: { done: "Answered", denied: "Not answered" },
  Plan: { done: "Approved", denied: "Not approved" },
};
const DIFF_TAGS = { added: "ins", removed: "del", unchanged: "span", elided: "span.elided" };

/** @type {Record<string, (entry: any) => HTMLElement>} */
export const ENTRY_RENDERERS = { message: renderMessage, call: renderCall, decision: renderDecision };

function renderMessage({ sender, text }) {
  return createElement(`p.message.${sender}`, { dir: "auto" }, sender === "error" ? renderCodeSpans(text) : text);
}

function renderCall(call) {
  const { label, subject, state, note, answers = {}, output, plan = [] } = call;
  const outcome = createElement("span.outcome", {}, STATE_LABELS_BY_TOOL[label]?.[state] ?? STATE_LABELS[state]);
  const header = [createElement("b", {}, label), createElement("code", {}, subject), outcome];
  const outputElement = output && !(label in STATE_LABELS_BY_TOOL) && createElement("pre.output", {}, output);
  const details = [
    ...plan.map((text) => createElement("p.plan", {}, text)),
    ...renderCallDetails(call),
    outputElement,
  ].filter(Boolean);
  const noteText = state === "failed" ? output.split("\n", 1)[0] : note && renderCodeSpans(note);
  return createElement(
    `div.call.${state}`,
    {},
    details.length > 0
      ? createElement(
          "details",
          {},
          createElement("summary.call-header", {}, header),
          createElement("div.code-block", {}, details),
        )
      : createElement("div.call-header", {}, header),
    Object.entries(answers).map(([question, choice]) =>
      createElement("p.call-note", {}, `${question} `, createElement("b", {}, [choice].flat().join(", "))),
    ),
    noteText && createElement("p.call-note", {}, noteText),
  );
}

function renderDecision({ decision, label, subject, verdict, rule }) {
  return createElement(
    "li",
    {},
    createElement("b", {}, label),
    " ",
    createElement("code", {}, subject),
    createElement(`small.${decision}`, {}, verdict, rule && ` ${rule}`),
  );
}

/** Renders a call's subject, diff and remaining arguments, without truncation. @returns {HTMLElement[]} */
export function renderCallDetails({ label, subject, diff, changeUnknown, fields = {} }) {
  // Carriage returns and non-ASCII spaces render as whitespace, but are word characters to a shell.
  const escapedSubject = label === "Command" ? subject?.replace(/\r|(?! )\p{Zs}/gu, formatCodePoint) : subject;
  const lines = diff?.map(({ kind, text }) => createElement(DIFF_TAGS[kind], {}, text));
  return [
    subject && createElement("pre.subject", {}, escapedSubject),
    diff && createElement("pre.diff", {}, lines),
    changeUnknown && createElement("pre.warning", {}, "The change itself is not known, so it cannot be shown."),
    ...Object.entries(fields).map(([name, value]) => createElement("pre", {}, `${name}: ${formatValue(value)}`)),
  ].filter(Boolean);
}
