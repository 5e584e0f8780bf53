// Renders the server's updates. Each connection replays all entries and only changed ones are re-rendered, so a
// reconnect preserves typed text and expanded details.

import { createCard, updateCountdown } from "./cards.mjs";
import {
  clearCardNotice,
  createButton,
  createElement,
  escapeHiddenCharacters,
  getAccessKey,
  getElement,
  postJson,
  showNotice,
  suspendClicks,
} from "./dom.mjs";
import { ENTRY_RENDERERS } from "./entries.mjs";

const STATE_LABELS = {
  idle: "Ready",
  working: "Working",
  waiting: "Waiting for you",
  ended: "Ended",
  offline: "Offline",
};
const TITLE = document.title;
const RECONNECT_DELAY_MS = 1000;
const INVALID_KEY_CLOSE_CODE = 4401;
const UNREACHABLE_NOTICE = "The server cannot be reached, so nothing can be answered or sent. This page keeps trying.";
const INVALID_KEY_NOTICE = "To go on, open the link that the server printed when it last started.";

const [scroller, requestList, promptInput] = ["scroller", "requests", "prompt"].map(getElement);
/** @type {Map<string, { entry: any, element: HTMLElement }>} */
const renderedEntries = new Map();
/** @type {Map<string, { request: any, element: HTMLElement }>} */
const cards = new Map();
let state = "offline";
/** The access key of the server whose conversation is rendered. */
let acceptedKey;
let renderedGrantsJson = "[]";
let isSending = false;

const UPDATE_HANDLERS = {
  hello: onHello,
  status: onStatus,
  delta: onDelta,
};

function onHello({ isScripted, suggestion }) {
  if (!acceptedKey) promptInput.value ||= suggestion;
  else if (acceptedKey !== getAccessKey()) handleServerRestart();
  acceptedKey = getAccessKey();
  getElement("cli").textContent = isScripted ? "Scripted CLI" : "Real CLI";
  getElement("cli-note").textContent = isScripted ? "No model, and nothing is executed" : "What you allow runs";
  getElement("offline").hidden = true;
  showNotice("");
}

function onStatus(status) {
  state = status.state;
  renderCards(status.requests);
  if (JSON.stringify(status.grants) !== renderedGrantsJson) renderGrants(status.grants);
}

function onDelta({ id, text }) {
  renderedEntries.get(id).element.append(escapeHiddenCharacters(text));
}

/** @param {{ type: string, id: string }} entry */
function renderEntry(entry) {
  const previous = renderedEntries.get(entry.id);
  if (JSON.stringify(previous?.entry) === JSON.stringify(entry)) return;
  const element = ENTRY_RENDERERS[entry.type](entry);
  renderedEntries.set(entry.id, { entry, element });
  if (previous) previous.element.replaceWith(element);
  else if (entry.type === "decision") getElement("decisions").prepend(element);
  else getElement("transcript").append(element);
}

/** @param {import("./cards.mjs").Request[]} pendingRequests */
function renderCards(pendingRequests) {
  for (const [id, { element }] of cards) {
    if (pendingRequests.some((request) => request.id === id)) continue;
    if (element.contains(document.activeElement)) (element.nextSibling ?? scroller).focus({ preventScroll: true });
    element.remove();
    clearCardNotice(element);
    cards.delete(id);
    for (const remainingCard of requestList.children) suspendClicks(remainingCard);
  }
  for (const request of pendingRequests.filter(({ id }) => !cards.has(id))) {
    const element = requestList.appendChild(createCard(request));
    cards.set(request.id, { request, element });
    // Only the first card scrolls into view and takes focus, so later cards do not interrupt the user.
    if (cards.size > 1) continue;
    element.scrollIntoView();
    if (!document.activeElement.matches("input")) element.focus({ preventScroll: true });
  }
}

/** @param {string[]} grants */
function renderGrants(grants) {
  renderedGrantsJson = JSON.stringify(grants);
  const createGrantRow = (rule) =>
    createElement(
      "li",
      {},
      createElement("code", {}, rule),
      createButton("button", "Revoke", () => postJson("/revoke", { rule })),
    );
  getElement("grants").replaceChildren(...grants.map(createGrantRow));
  suspendClicks(getElement("grants"));
}

/** Finalizes the pending calls of the previous server process, which the new process has no record of. */
function handleServerRestart() {
  const unapprovedCards = [...cards.values()].filter(({ element }) => !element.dataset.allowSent);
  for (const { entry } of renderedEntries.values()) {
    if (entry.state !== "pending") continue;
    const wasWaiting = unapprovedCards.some(
      ({ request }) => request.label === entry.label && request.subject === entry.subject,
    );
    const note = wasWaiting
      ? "The server stopped while this was waiting. Unless another page answered it, nothing came of it."
      : "The server stopped before it reported a result.";
    renderEntry({ ...entry, state: wasWaiting ? "cancelled" : "unknown", note });
  }
  const text = "The server was restarted. Your next message begins a new conversation.";
  renderEntry({ type: "message", id: acceptedKey, sender: "error", text });
  renderCards([]);
  renderGrants([]);
}

function renderState() {
  const displayedState = state === "working" && cards.size > 0 ? "waiting" : state;
  Object.assign(getElement("status"), { className: displayedState, textContent: STATE_LABELS[displayedState] });
  document.title = cards.size > 0 ? `(${cards.size}) ${TITLE}` : TITLE;
  requestList.disabled = state === "offline";
  for (const revokeButton of getElement("grants").querySelectorAll("button"))
    revokeButton.disabled = state === "offline";
  getElement("send").disabled = isSending || state === "working" || state === "offline";
  getElement("stop").hidden = state !== "working";
  // On a touch screen, focusing the input would open the virtual keyboard over the response.
  // If the input has a draft, a repeated Enter that was intended for a card would send it.
  const canFocusPrompt = promptInput.value === "" && matchMedia("(hover)").matches;
  if (state === "idle" && document.activeElement === scroller && canFocusPrompt) promptInput.focus();
  getElement("scroll-to-request").hidden = !findCardBelowViewport();
}

function findCardBelowViewport() {
  const { bottom } = scroller.getBoundingClientRect();
  return [...requestList.children].find((element) => element.firstChild.getBoundingClientRect().bottom > bottom);
}

function connectWebSocket() {
  const attemptedKey = getAccessKey();
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/updates?key=${attemptedKey}`);
  socket.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    const cardCount = cards.size;
    (UPDATE_HANDLERS[update.type] ?? renderEntry)(update);
    // Do not auto-scroll when a card was added, so that its top stays visible.
    if (wasAtEnd && cards.size <= cardCount) scroller.scrollTop = scroller.scrollHeight;
    renderState();
  };
  socket.onclose = ({ code }) => {
    state = "offline";
    if (code === INVALID_KEY_CLOSE_CODE && attemptedKey === acceptedKey) handleServerRestart();
    const notice = code === INVALID_KEY_CLOSE_CODE ? INVALID_KEY_NOTICE : UNREACHABLE_NOTICE;
    // Assign only on change: otherwise a screen reader announces the text at every reconnect attempt.
    if (getElement("offline").textContent !== notice) getElement("offline").textContent = notice;
    getElement("offline").hidden = false;
    renderState();
    setTimeout(connectWebSocket, RECONNECT_DELAY_MS);
  };
}

getElement("composer").onsubmit = async (event) => {
  event.preventDefault();
  const text = promptInput.value;
  promptInput.focus();
  isSending = true;
  renderState();
  scroller.scrollTop = scroller.scrollHeight;
  const reply = await postJson("/send", { text, planFirst: getElement("plan-first").checked });
  if (reply && promptInput.value.startsWith(text)) promptInput.value = promptInput.value.slice(text.length);
  isSending = false;
  renderState();
};
getElement("stop").onclick = () => {
  scroller.focus();
  void postJson("/interrupt");
};
getElement("scroll-to-request").onclick = () => {
  const element = findCardBelowViewport();
  element.scrollIntoView();
  element.focus({ preventScroll: true });
  suspendClicks(element);
};
scroller.onscroll = renderState;
window.onresize = renderState;
setInterval(() => requestList.querySelectorAll("time").forEach(updateCountdown), 1000);
connectWebSocket();
