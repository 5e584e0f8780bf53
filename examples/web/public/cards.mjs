// Renders a card for each kind of request. Enter in a card submits its answers or denies its call, and never allows a
// call.

import {
  clearCardNotice,
  createButton,
  createElement,
  postJson,
  renderCodeSpans,
  showInfoNotice,
  showNotice,
  suspendClicks,
} from "./dom.mjs";
import { renderCallDetails } from "./entries.mjs";

/** @typedef {ReturnType<typeof import("../describe.mjs").describeRequest>} Request */
/** @typedef {(choice: import("../conversation.mjs").Choice) => Promise<void>} SubmitChoice */

const MAX_TARGETS = 5;
const LATE_ANSWER_NOTICES = {
  already_answered: "That request had already been answered, so your answer did not count.",
  expired: "That request had expired, and was denied.",
  gone: "The agent no longer waits for that request.",
};

/** @param {Request} request */
export function createCard(request) {
  /** @type {SubmitChoice} */
  const submitChoice = async (choice) => {
    // Move the focus to the card first, because a disabled button loses it.
    element.focus({ preventScroll: true });
    controls.disabled = true;
    if (choice.behavior === "allow") element.dataset.allowSent = "true";
    const reply = await postJson("/answer", { id: request.id, ...choice }, element);
    if (!reply) controls.disabled = false;
    else if (reply.status !== "accepted") showInfoNotice(LATE_ANSWER_NOTICES[reply.status]);
  };
  const { title, body, actions } = CONTENT_BUILDERS[request.kind](request, submitChoice);
  const countdown = createElement("time", { dateTime: request.expiresAt });
  updateCountdown(countdown);
  const subagentBadge = request.agentID && createElement("span.badge", {}, "From a subagent");
  const header = createElement(
    "header",
    {},
    createElement("span.tag", {}, request.label),
    subagentBadge,
    countdown,
    createElement("h3", {}, title),
  );
  const controls = createElement(
    "fieldset",
    {},
    createElement("div.card-body", {}, body),
    createElement("footer", {}, actions),
  );
  const element = createElement(
    "form.card",
    { tabIndex: -1, oninput: () => clearCardNotice(element) },
    header,
    controls,
  );
  suspendClicks(element);
  return element;
}

/** @param {HTMLTimeElement} countdown */
export function updateCountdown(countdown) {
  const seconds = Math.max(0, Math.round((Date.parse(countdown.dateTime) - Date.now()) / 1000));
  countdown.textContent = `expires in ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** @type {Record<Request["kind"], (request: Request, submitChoice: SubmitChoice) => object>} */
const CONTENT_BUILDERS = {
  tool: buildToolContent,
  plan: buildPlanContent,
  question: buildQuestionContent,
};

/** @param {Request} request @param {SubmitChoice} submitChoice */
function buildToolContent(request, submitChoice) {
  const { effects, reason, blockedPath, suggestedRule, widerRule } = request;
  const details = renderCallDetails(request);
  const [reasonInput, denyButton] = createDenyControls("Deny", "Reason, if you deny (optional)", submitChoice);
  /** An allow has no field for a message, so it would drop the typed text. @param {string} [remember] */
  const allowCall = (remember) => {
    if (!reasonInput.value.trim()) return submitChoice({ behavior: "allow", remember });
    showNotice("The agent gets your text only with Deny. Clear it to allow this call.", reasonInput.form);
  };
  /** @param {string} label @param {string | undefined} remember */
  const createGrantButton = (label, remember) =>
    remember &&
    createElement(
      "div.grant",
      {},
      createButton("button", label, () => allowCall(remember)),
      createElement("code", {}, remember),
    );
  return {
    title: effects.length > 0 ? effects.map(renderEffect) : "Allow this call?",
    body: [
      details.length > 0 && createElement("div.code-block", {}, details),
      blockedPath && createElement("p.note", {}, `Blocked path: ${blockedPath}`),
      reason && createElement("p.note", {}, renderCodeSpans(reason)),
    ],
    actions: [
      reasonInput,
      denyButton,
      createButton("button.primary", "Allow once", () => allowCall()),
      createGrantButton("Allow always", suggestedRule),
      createGrantButton("Allow all like it", widerRule),
    ],
  };
}

/** @param {Request} request @param {SubmitChoice} submitChoice */
function buildPlanContent({ plan }, submitChoice) {
  const [noteInput, denyButton] = createDenyControls("Keep planning", "What should change? (optional)", submitChoice);
  return {
    title: "Approve this plan?",
    body: plan.map((text) => createElement("p.plan", {}, text)),
    actions: [
      noteInput,
      denyButton,
      createButton("button.primary", "Approve", () => submitChoice({ behavior: "allow", message: noteInput.value })),
    ],
  };
}

/** @param {Request} request @param {SubmitChoice} submitChoice */
function buildQuestionContent({ questions }, submitChoice) {
  const fields = questions.map((question, index) => createQuestionField(question, `question-${index}`));
  const submitAnswers = () => {
    const unansweredField = fields.find(({ getSelectedValues }) => getSelectedValues().length === 0);
    if (unansweredField) {
      unansweredField.element.querySelector("input").focus();
      return showNotice("Answer each question first.", unansweredField.element.form);
    }
    const answers = fields.map(({ question, getSelectedValues }) => [question, getSelectedValues()]);
    return submitChoice({ behavior: "allow", answers: Object.fromEntries(answers) });
  };
  return {
    title: "The agent needs your input",
    body: fields.map(({ element }) => element),
    actions: [
      createButton("button", "Skip", () =>
        submitChoice({ behavior: "deny", message: "The user chose not to answer." }),
      ),
      createButton("button.primary.default-action", "Answer", submitAnswers),
    ],
  };
}

/** @param {Request["effects"][number]} effect */
function renderEffect({ action, verb, targets }) {
  const targetElements = targets.slice(0, MAX_TARGETS).map((target) => createElement("code", {}, target));
  const overflowSuffix = targets.length > MAX_TARGETS && ` and ${targets.length - MAX_TARGETS} more`;
  return createElement(
    `span.effect.effect-${action}`,
    {},
    createElement("b", {}, verb),
    " ",
    targetElements,
    overflowSuffix,
  );
}

/** @param {string} label @param {string} placeholder @param {SubmitChoice} submitChoice */
function createDenyControls(label, placeholder, submitChoice) {
  const reason = createElement("input.reason", { placeholder, ariaLabel: placeholder });
  return [
    reason,
    createButton("button.danger.default-action", label, () =>
      submitChoice({ behavior: "deny", message: reason.value }),
    ),
  ];
}

/** @param {import("cortex-code-agent-sdk").Question} question @param {string} name */
function createQuestionField({ question, options, multiSelect }, name) {
  const optionInputs = options.map(({ label }) =>
    createElement("input", { type: multiSelect ? "checkbox" : "radio", name, value: label }),
  );
  const freeTextInput = createElement("input", { placeholder: "Something else…", ariaLabel: "Something else" });
  if (!multiSelect) {
    for (const optionInput of optionInputs) {
      optionInput.addEventListener("change", () => Object.assign(freeTextInput, { value: "" }));
      freeTextInput.addEventListener("input", () => Object.assign(optionInput, { checked: false }));
    }
  }
  const labels = options.map(({ label, description }, index) =>
    createElement(
      "label.option",
      {},
      optionInputs[index],
      createElement("span", {}, label, description && createElement("small", {}, description)),
    ),
  );
  return {
    question,
    element: createElement(
      "fieldset.question",
      {},
      createElement("legend", {}, question),
      createElement("div.options", {}, labels),
      freeTextInput,
    ),
    getSelectedValues: () =>
      [...optionInputs.filter((optionInput) => optionInput.checked), freeTextInput]
        .map(({ value }) => value.trim())
        .filter(Boolean),
  };
}
