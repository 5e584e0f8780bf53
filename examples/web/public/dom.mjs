// DOM and HTTP utilities. All text is inserted as escaped text nodes, never as markup.

/** Control characters, bidi overrides and other invisible characters, except line feed and tab. */
const HIDDEN_CHARACTER = /[[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]--[\n\t]]/v;
/** Invisible characters are not escaped in an emoji sequence, or as joiners in Arabic or Indic scripts. */
const EMOJI = /(?=\p{Extended_Pictographic}|.\uFE0F)\p{RGI_Emoji}/v;
const JOINER = /(?<=[[\p{scx=Arab}\u0900-\u0DFF]&&[\p{L}\p{M}]])(?:\u200C|\u200D)(?!\p{sc=Latn})/v;
const ALLOWED_SEQUENCE_OR_HIDDEN = new RegExp(`(${EMOJI.source}|${JOINER.source})|${HIDDEN_CHARACTER.source}`, "gv");

/** A code span starts a word and ends one, so backticks inside a quoted shell command do not delimit it. */
const CODE_SPAN = /(?<![^\s(])`(.+?)`(?![^\s.,:;)])/s;

/** Prevents the second click of a double click from activating a button that has moved under the pointer. */
const CLICK_DELAY_MS = 500;
const POST_TIMEOUT_MS = 15_000;
const INFO_NOTICE_MS = 10_000;

/** @type {WeakMap<HTMLElement, number>} */
const enableTimers = new WeakMap();
/** @type {HTMLElement | undefined} The card that the displayed notice refers to. */
let noticeCard;
/** @type {number | undefined} */
let noticeTimer;

/** @param {string} character */
export const formatCodePoint = (character) =>
  `<U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;

/** @param {string} text */
export const escapeHiddenCharacters = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(ALLOWED_SEQUENCE_OR_HIDDEN, (match, allowedSequence) => allowedSequence ?? formatCodePoint(match));

/** @param {unknown} value */
export const formatValue = (value) => (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? ""));

/** Reads the key from the URL fragment. The server generates a new key at each start. */
export const getAccessKey = () => location.hash.slice(1);

/** @param {string} id */
export const getElement = (id) => document.getElementById(id);

/**
 * @param {string} selector A tag name and class names, such as `p.note`.
 * @param {object} properties
 * @param {...unknown} children Nodes, text, or arrays of them. Falsy values are skipped.
 */
export function createElement(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (child) element.append(child instanceof Node ? child : escapeHiddenCharacters(formatValue(child)));
  }
  return element;
}

/** Converts the SDK's backtick-quoted names to `code` elements. @param {string} text @returns {(Node | string)[]} */
export function renderCodeSpans(text) {
  return text.split(CODE_SPAN).map((part, index) => (index % 2 === 1 ? createElement("code", {}, part) : part));
}

/**
 * The button ignores clicks while an ancestor has `aria-disabled`.
 * @param {string} selector @param {string} label @param {() => unknown} onActivate
 */
export function createButton(selector, label, onActivate) {
  const onclick = (event) => {
    event.preventDefault();
    if (!event.target.closest("[aria-disabled=true]")) onActivate();
  };
  // Enter in a form field activates the form's submit button.
  return createElement(selector, { type: selector.includes(".default-action") ? "submit" : "button", onclick }, label);
}

/**
 * Sets `aria-disabled` for `CLICK_DELAY_MS`, on an element that has just been added or moved.
 * @param {HTMLElement} element
 */
export function suspendClicks(element) {
  const enableElement = () => element.removeAttribute("aria-disabled");
  element.ariaDisabled = "true";
  clearTimeout(enableTimers.get(element));
  enableTimers.set(element, setTimeout(enableElement, CLICK_DELAY_MS));
}

/**
 * Displays an error. One that refers to `card` lasts only as long as that card is displayed.
 * @param {string} text @param {HTMLElement} [card]
 */
export function showNotice(text, card) {
  if (card && !card.isConnected) return;
  noticeCard = card;
  clearTimeout(noticeTimer);
  getElement("notice").className = "";
  getElement("notice").replaceChildren(...createElement("p", {}, renderCodeSpans(text)).childNodes);
}

/** Displays a notice that needs no action, for `INFO_NOTICE_MS`. @param {string} text */
export function showInfoNotice(text) {
  showNotice(text);
  getElement("notice").className = "info";
  noticeTimer = setTimeout(showNotice, INFO_NOTICE_MS, "");
}

/** @param {HTMLElement} card */
export function clearCardNotice(card) {
  if (noticeCard === card) showNotice("");
}

/**
 * Resolves to the parsed response. On failure, displays the error and resolves to `undefined`.
 * @param {string} path @param {object} body @param {HTMLElement} [card] The card that an error refers to.
 */
export async function postJson(path, body = {}, card = undefined) {
  showNotice("");
  try {
    const signal = AbortSignal.timeout(POST_TIMEOUT_MS);
    const response = await fetch(`${path}?key=${getAccessKey()}`, {
      method: "POST",
      body: JSON.stringify(body),
      signal,
    });
    const reply = await response.json();
    if (response.ok) return reply;
    showNotice(reply.error, card);
  } catch {
    showNotice("The server did not answer, so that may not have reached it.", card);
  }
}
