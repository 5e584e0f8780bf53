// Styled lines of text, and their wrapping into terminal rows.

import { styleText } from "node:util";
import getStringWidth from "fast-string-width";
import { wrapAnsi } from "fast-wrap-ansi";

export type Style = Parameters<typeof styleText>[0];

export interface Line {
  /** Must already be escaped by a function of `escape.ts`. */
  text: string;
  /** Default: `GUTTER`. */
  firstRowPrefix?: string;
  /** The prefix of each wrapped row. Default: `GUTTER`, padded to the width of `firstRowPrefix`. */
  continuationPrefix?: string;
  /** If true, wrapped rows are not trimmed. */
  preservesWhitespace?: boolean;
}

/** Marks the cursor position in a line. It is the SGR code for "blink off", so it has no width and no effect. */
export const CURSOR_MARKER = "\x1b[25m";
export const GUTTER = `${applyStyle("dim", "│")} `;
export const BLANK_LINE: Line = { text: "" };

/**
 * `wrapAnsi` is quadratic in the length of a non-ASCII word, so long lines are split into chunks between SGR codes.
 */
const WRAP_CHUNK = /(?:\p{Cc}\[\d+m|.){1,5000}/gsu;

/** Always emits SGR codes. `Screen` strips them if the terminal has no colour support. */
export function applyStyle(style: Style, text: string): string {
  return styleText(style, text, { validateStream: false });
}

/** Wrapped rows start with `↪`, so that they cannot be mistaken for separate lines of code. */
export function createCodeLine(text: string, marker = ""): Line {
  const continuationPrefix = `${GUTTER}${" ".repeat(getStringWidth(marker))}${applyStyle("dim", "↪")} `;
  return { text, firstRowPrefix: GUTTER + marker, continuationPrefix, preservesWhitespace: true };
}

/** Wraps `lines` to `columns`, at word boundaries where possible, and prefixes every row. */
export function wrapLines(lines: Line[], columns: number): string[] {
  return lines.flatMap(
    ({
      text,
      firstRowPrefix = GUTTER,
      continuationPrefix = GUTTER + " ".repeat(getStringWidth(firstRowPrefix) - 2),
      preservesWhitespace,
    }) => {
      const expandedText = text.replaceAll("\t", "    ");
      // The last column is left empty, because terminals differ in the cursor position after it is written.
      if (getStringWidth(firstRowPrefix + expandedText) < columns) return firstRowPrefix + expandedText;
      const availableWidth = Math.max(columns - 1 - getStringWidth(continuationPrefix), 2);
      const chunks = expandedText.match(WRAP_CHUNK) ?? [""];
      const rows = chunks.flatMap((chunk) =>
        wrapAnsi(chunk, availableWidth, { hard: true, trim: !preservesWhitespace }).split("\n"),
      );
      return rows.map((row, index) => (index === 0 ? firstRowPrefix : continuationPrefix) + row);
    },
  );
}

/** Truncates `text` to a display width of `columns`, and appends an ellipsis if it was truncated. */
export function truncateToWidth(text: string, columns: number): string {
  const prefix = text.slice(0, columns * 16).replaceAll("\t", " ");
  if (prefix.length === text.length && getStringWidth(prefix) <= columns) return prefix;
  return `${wrapAnsi(prefix, Math.max(columns - 1, 2), { hard: true, wordWrap: false }).split("\n")[0]}…`;
}
