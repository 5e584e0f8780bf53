// Escapes untrusted text for the terminal: characters that can hide, move or reorder text are printed as `<U+202E>`.

/** Control characters, bidi overrides and other invisible characters, except line feed and tab. */
const HIDDEN_CHARACTER = String.raw`[[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]--[\n\t]]`;
/**
 * Emoji sequences may contain joiners, variation selectors and tags. The lookahead skips the slow `RGI_Emoji` match for
 * other text.
 */
const EMOJI = String.raw`(?=\p{Extended_Pictographic}|.\uFE0F)\p{RGI_Emoji}|\p{Extended_Pictographic}[\uFE0E\uFE0F]`;
/** The scripts whose orthography requires a zero-width joiner or non-joiner, such as Arabic script for Persian. */
const JOINING_SCRIPTS = "Arab Syrc Mong Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Mymr Khmr".split(" ");
const JOINING_LETTER = String.raw`[[${JOINING_SCRIPTS.map((script) => String.raw`\p{scx=${script}}`).join("")}]&&[\p{L}\p{M}]]`;
const JOINER_IN_WORD = String.raw`(?<=${JOINING_LETTER})[\u200C\u200D](?![\p{L}--${JOINING_LETTER}])`;
const ALLOWED_SEQUENCE_OR_HIDDEN = new RegExp(
  String.raw`(?=[^ -~]|.\uFE0F)(?:(${EMOJI}|${JOINER_IN_WORD})|${HIDDEN_CHARACTER})`,
  "gv",
);

/** Escapes the hidden characters in `value`. A value that is not a string is first serialized as JSON. */
export function escapeHiddenCharacters(value: unknown): string {
  const text = typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
  return text.replace(
    ALLOWED_SEQUENCE_OR_HIDDEN,
    (match, allowedSequence) => allowedSequence ?? formatCodePoint(match),
  );
}

/** Splits at LF or CRLF. */
export function escapeToLines(value: unknown): string[] {
  return escapeHiddenCharacters(typeof value === "string" ? value.replaceAll("\r\n", "\n") : value).split("\n");
}

/** For titles and menu labels, where a second line could be mistaken for another entry. */
export function escapeToSingleLine(value: unknown): string {
  return escapeToLines(value)
    .map((line, index) => (index > 0 ? line.trimStart() : line))
    .join(" ↵ ");
}

/**
 * Also escapes carriage returns and non-ASCII spaces, which render as whitespace but are word characters to a shell.
 */
export function escapeCommand(command: string): string {
  return escapeHiddenCharacters(command).replace(/(?! )\p{Zs}/gu, formatCodePoint);
}

function formatCodePoint(character: string): string {
  return `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`;
}
