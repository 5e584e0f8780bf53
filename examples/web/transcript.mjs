// The conversation's messages, calls and decisions, as entries that a page renders. A modified entry is published again
// with the same id.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { describeCall, describeDecision, getToolLabel } from "./describe.mjs";

/** @typedef {{ type: string, id?: string, [field: string]: any }} Update */

export class Transcript {
  /** @type {Map<string, Update>} */
  entries = new Map();
  /** @type {(update: Update) => void} */
  #publishUpdate;
  /** @type {Update | undefined} The agent message that is still being streamed. */
  #draft;
  /** @type {Map<string, import("cortex-code-agent-sdk").ToolUseBlock>} Calls that have no result yet. */
  #pendingCalls = new Map();
  /** @type {import("cortex-code-agent-sdk").AuditDecision[]} Deny decisions that are not yet matched to a result. */
  #denials = [];

  /** @param {(update: Update) => void} publishUpdate */
  constructor(publishUpdate) {
    this.#publishUpdate = publishUpdate;
  }

  /** @param {"user" | "agent" | "error"} sender @param {string} text */
  addMessage(sender, text) {
    return this.#upsertEntry(randomUUID(), { type: "message", sender, text });
  }

  /** @param {import("cortex-code-agent-sdk").CortexCodeEvent} event */
  applyEvent(event) {
    if (event.type === "stream_event" && event.event.delta?.type === "text_delta") {
      this.#draft ??= this.addMessage("agent", "");
      this.#draft.text += event.event.delta.text;
      this.#publishUpdate({ type: "delta", id: this.#draft.id, text: event.event.delta.text });
    } else if ((event.type === "assistant" || event.type === "user") && Array.isArray(event.message.content)) {
      for (const block of event.message.content) {
        if (block.type === "text" && event.type === "assistant") this.#finishDraft(block.text);
        if (block.type === "tool_use") this.#startCall(block);
        if (block.type === "tool_result") {
          this.#finishCall(block.tool_use_id, block.is_error ? "failed" : "done", block.content);
        }
      }
    } else if (event.type === "result") {
      // The CLI denied these calls internally, so they have no audit record.
      for (const { tool_use_id: id } of event.permission_denials ?? []) {
        if (this.entries.has(id)) this.#upsertEntry(id, { state: "denied" });
      }
      this.endTurn();
    }
  }

  /** @param {import("cortex-code-agent-sdk").AuditDecision} record */
  recordDecision(record) {
    if (record.decision === "deny") this.#denials.push(record);
    this.#upsertEntry(randomUUID(), { type: "decision", ...describeDecision(record) });
  }

  /** @param {import("cortex-code-agent-sdk").Answers} answers */
  recordAnswers(answers) {
    const containsAnsweredQuestion = ({ input }) =>
      input.questions?.some?.((entry) => Object.hasOwn(answers, entry?.question));
    const call = [...this.#pendingCalls.values()].find(containsAnsweredQuestion);
    if (call) this.#upsertEntry(call.id, { answers });
  }

  /** @param {string} note */
  recordPlanNote(note) {
    const call = [...this.#pendingCalls.values()].find(({ name }) => getToolLabel(name) === "Plan");
    if (call) this.#upsertEntry(call.id, { note });
  }

  endTurn() {
    for (const id of this.#pendingCalls.keys()) this.#finishCall(id, "unknown");
    this.#draft = undefined;
    this.#denials = [];
  }

  /** @param {string} text */
  #finishDraft(text) {
    this.#upsertEntry(this.#draft?.id ?? randomUUID(), { type: "message", sender: "agent", text });
    this.#draft = undefined;
  }

  /** @param {import("cortex-code-agent-sdk").ToolUseBlock} call */
  #startCall(call) {
    this.#pendingCalls.set(call.id, call);
    this.#upsertEntry(call.id, { type: "call", state: "pending", ...describeCall(call.name, call.input) });
  }

  /** @param {string} id @param {"done" | "failed" | "unknown"} state @param {string | { text?: string }[]} [content] */
  #finishCall(id, state, content = "") {
    const call = this.#pendingCalls.get(id);
    if (!call) return;
    this.#pendingCalls.delete(id);
    const output = Array.isArray(content) ? content.map(({ text }) => text).join("\n") : content;
    // The CLI reports both denied and failed calls with `is_error`. Only the audit records distinguish them.
    const denial = state === "done" ? undefined : this.#denials.find((record) => matchesCall(record, call, output));
    this.#denials = this.#denials.filter((other) => other !== denial);
    if (!denial) this.#upsertEntry(id, { state, output });
    // The turn's error message reports the cause of a cancellation, once for all of its calls.
    else if (denial.source === "cancelled") this.#upsertEntry(id, { state: "cancelled" });
    else this.#upsertEntry(id, { state: "denied", note: denial.reason });
  }

  /** @param {string} id @param {object} fields @returns {Update} */
  #upsertEntry(id, fields) {
    const entry = { ...this.entries.get(id), ...fields, id };
    this.entries.set(id, entry);
    this.#publishUpdate(entry);
    return entry;
  }
}

/**
 * An audit record lacks the `tool_use` id of its call, so they are matched by tool, and by subject or denial reason.
 * @param {import("cortex-code-agent-sdk").AuditDecision} record
 * @param {import("cortex-code-agent-sdk").ToolUseBlock} call
 * @param {string} output The text of the call's `tool_result`.
 */
function matchesCall({ tool, subject, reason }, { name, input }, output) {
  const isSubjectArgument = (value) => typeof value === "string" && (value === subject || resolve(value) === subject);
  return (
    getToolLabel(tool) === getToolLabel(name) &&
    (!subject || reason === output || Object.values(input).some(isSubjectArgument))
  );
}
