// The state of one conversation, which any number of pages can subscribe to. It persists across CLI crashes.

import { createApprovalInbox, createCortexCodeSession } from "cortex-code-agent-sdk";
import { describeRequest } from "./describe.mjs";
import { Transcript } from "./transcript.mjs";

/** @typedef {import("./transcript.mjs").Update} Update */
/** @typedef {import("cortex-code-agent-sdk").CortexCodeSessionOptions} Options */
/** @typedef {{ behavior: "allow" | "deny", message?: string, answers?: object, remember?: string }} Choice */

export class Conversation {
  /** @type {"idle" | "working" | "ended"} */
  state = "idle";
  /** @type {Options} */
  #options;
  /** @type {{ owner: string }} */
  #scope;
  /** @type {import("cortex-code-agent-sdk").CortexCodeSession | undefined} */
  #session;
  /** @type {string | undefined} The `resume` option of the next session. */
  #sessionId;
  #inbox = createApprovalInbox();
  /** @type {Map<string, ReturnType<typeof describeRequest>>} */
  #requests = new Map();
  #transcript = new Transcript((update) => this.#publishUpdate(update));
  /** @type {Set<(update: Update) => void>} */
  #listeners = new Set();

  /** @param {string} owner @param {Options} options */
  constructor(owner, options) {
    this.#options = options;
    this.#scope = { owner };
    this.#inbox.subscribe((event) => {
      if (event.type === "pending") this.#requests.set(event.request.id, describeRequest(event.request));
      else this.#requests.delete(event.id);
      this.#publishUpdate(this.#buildStatus());
    }, this.#scope);
  }

  /** Does nothing if a session is already open. */
  async startSession() {
    if (this.#session) return;
    const inboxHandler = this.#inbox.handler(this.#scope);
    const resumedSessionId = this.#sessionId;
    // Cleared first, so that a failed resume is not retried on every later start.
    this.#sessionId = undefined;
    this.#session = await createCortexCodeSession({
      ...this.#options,
      resume: resumedSessionId,
      includePartialMessages: true,
      canUseTool: async (...handlerArguments) => {
        const result = await inboxHandler(...handlerArguments);
        if (result.updatedInput?.answers) this.#transcript.recordAnswers(result.updatedInput.answers);
        if (result.updatedInput?.message) this.#transcript.recordPlanNote(result.updatedInput.message);
        return result;
      },
      onDecision: (record) => {
        if (record.decision) this.#transcript.recordDecision(record);
        // The decision may have added a grant.
        this.#publishUpdate(this.#buildStatus());
      },
    });
    void this.#consumeEvents(this.#session);
  }

  /**
   * Sends `listener` the current entries and status, then every later update.
   * @param {(update: Update) => void} listener @returns {() => void}
   */
  addListener(listener) {
    for (const entry of this.#transcript.entries.values()) listener(entry);
    listener(this.#buildStatus());
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** @param {string} text @param {{ planFirst: boolean }} options */
  async sendMessage(text, { planFirst }) {
    this.#setState("working");
    try {
      await this.startSession();
      await this.#session.setPermissionMode(planFirst ? "plan" : "default");
      this.#transcript.addMessage("user", text);
      await this.#session.send(text);
    } catch (error) {
      this.#setState(this.#session ? "idle" : "ended");
      throw error;
    }
  }

  /**
   * The server sets `by`, and accepts `remember` only if it is a rule that the request suggested.
   * @param {string} id @param {Choice} choice
   */
  answerRequest(id, { behavior, message, answers, remember }) {
    const request = this.#requests.get(id);
    const rules = [request?.suggestedRule, request?.widerRule].filter((rule) => rule && rule === remember);
    // The agent receives the note on an approved plan from `updatedInput.message`.
    const hasPlanNote =
      behavior === "allow" && request?.kind === "plan" && typeof message === "string" && message.trim() !== "";
    const updatedInput = hasPlanNote ? { message } : answers && { answers };
    const result = { behavior, message, updatedInput, remember: rules, by: this.#scope.owner };
    return this.#inbox.respond(id, result, this.#scope);
  }

  async interruptTurn() {
    await this.#session?.interrupt();
  }

  /** @param {string} rule */
  revokeGrant(rule) {
    this.#session?.revoke(rule);
    this.#publishUpdate(this.#buildStatus());
  }

  /** @param {import("cortex-code-agent-sdk").CortexCodeSession} session */
  async #consumeEvents(session) {
    try {
      for await (const event of session.stream()) {
        this.#sessionId = event.session_id ?? this.#sessionId;
        this.#transcript.applyEvent(event);
        if (event.type !== "result") continue;
        if (event.is_error) this.#transcript.addMessage("error", event.errors?.join("\n") || "The turn failed.");
        this.#setState("idle");
      }
    } catch (error) {
      this.#transcript.addMessage("error", `${error.message}\nSend a message to start the agent again.`);
    }
    await session.close();
    this.#transcript.endTurn();
    this.#session = undefined;
    this.#setState("ended");
  }

  /** @param {Conversation["state"]} state */
  #setState(state) {
    this.state = state;
    this.#publishUpdate(this.#buildStatus());
  }

  /** @returns {Update} */
  #buildStatus() {
    const grants = this.#session?.grants() ?? [];
    return { type: "status", state: this.state, grants, requests: [...this.#requests.values()] };
  }

  /** @param {Update} update */
  #publishUpdate(update) {
    for (const listener of this.#listeners) listener(update);
  }
}
