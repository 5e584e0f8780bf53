// A multi-line text editor. Node's readline edits one line only, and would print control characters unescaped.

import { escapeCommand } from "./escape.js";
import type { Key } from "./keyboard.js";
import { applyStyle, CURSOR_MARKER, createCodeLine } from "./layout.js";
import { createHintLine, type PromptIo } from "./menu.js";

interface EditorOptions {
  label: string;
  /** The description of the Escape key in the hint line. */
  escapeHint: string;
  initialText?: string;
  isRequired?: boolean;
}

/** Returns the new cursor offset in `text`. */
type CursorMotion = (text: string, cursor: number) => number;

const graphemeSegmenter = new Intl.Segmenter();
const findPreviousGrapheme: CursorMotion = (text, cursor) =>
  graphemeSegmenter.segment(text).containing(cursor - 1)?.index ?? 0;
const findNextGrapheme: CursorMotion = (text, cursor) =>
  cursor + (graphemeSegmenter.segment(text).containing(cursor)?.segment.length ?? 0);
const findLineStart: CursorMotion = (text, cursor) => text.slice(0, cursor).lastIndexOf("\n") + 1;
const findLineEnd: CursorMotion = (text, cursor) => `${text}\n`.indexOf("\n", cursor);
const findPreviousWordStart: CursorMotion = (text, cursor) =>
  text
    .slice(0, cursor)
    .trimEnd()
    .search(/(?<!\S)\S*$/);
const findNextWordEnd: CursorMotion = (text, cursor) => cursor + (/^\s*\S*/.exec(text.slice(cursor))?.[0].length ?? 0);
const findOffsetAbove: CursorMotion = (text, cursor) =>
  findLineStart(text, cursor) > 0 ? findOffsetInSameColumn(text, cursor, findLineStart(text, cursor) - 1) : 0;
const findOffsetBelow: CursorMotion = (text, cursor) =>
  findOffsetInSameColumn(text, cursor, findLineEnd(text, cursor) + 1);

const CURSOR_MOTIONS: Record<string, CursorMotion> = {
  left: findPreviousGrapheme,
  right: findNextGrapheme,
  up: findOffsetAbove,
  down: findOffsetBelow,
  home: findLineStart,
  end: findLineEnd,
  "ctrl+a": findLineStart,
  "ctrl+e": findLineEnd,
  "ctrl+left": findPreviousWordStart,
  "ctrl+right": findNextWordEnd,
  "alt+b": findPreviousWordStart,
  "alt+f": findNextWordEnd,
};
/** Each of these keys deletes the text between the cursor and the offset that its motion returns. */
const DELETIONS: Record<string, CursorMotion> = {
  backspace: findPreviousGrapheme,
  delete: findNextGrapheme,
  "ctrl+u": findLineStart,
  "ctrl+k": findLineEnd,
  "ctrl+w": findPreviousWordStart,
  "alt+backspace": findPreviousWordStart,
};
/** Node reports Ctrl-J as `enter`, and the Enter key as `return`. */
const INSERTIONS: Record<string, string> = { enter: "\n", "alt+return": "\n", return: "\n", tab: "\t" };

/** Resolves to the trimmed text, or to `undefined` on Escape. */
export async function editText({ keyboard, screen }: PromptIo, options: EditorOptions): Promise<string | undefined> {
  let text = options.initialText ?? "";
  let cursor = text.length;
  let hint = applyStyle("dim", `Enter confirms · Ctrl-J adds a line · Esc ${options.escapeHint}`);
  for (;;) {
    if (!keyboard.hasBufferedKeys) {
      const markedText = escapeCommand(text.slice(0, cursor)) + CURSOR_MARKER + escapeCommand(text.slice(cursor));
      const lines = markedText.split("\n");
      const rows = lines.map((line, index) => createCodeLine(line, index === 0 ? `${applyStyle("cyan", "❯")} ` : "  "));
      screen.drawControls([{ text: applyStyle("bold", options.label) }, ...rows, createHintLine(hint)]);
    }
    const key = await keyboard.readKey();
    if (key.name === "escape") return undefined;
    // An Enter that is followed by buffered keys is a newline in pasted text.
    if (key.name !== "return" || keyboard.hasBufferedKeys) [text, cursor] = applyKey(key, text, cursor);
    else if (text.trim() || !options.isRequired) return text.trim();
    else hint = applyStyle("yellow", "Type an answer.");
  }
}

function applyKey(key: Key, text: string, cursor: number): [text: string, cursor: number] {
  const motion = CURSOR_MOTIONS[key.name];
  if (motion) return [text, motion(text, cursor)];
  const deletionEnd = DELETIONS[key.name]?.(text, cursor) ?? cursor;
  const textBeforeCursor = text.slice(0, Math.min(cursor, deletionEnd)) + (INSERTIONS[key.name] ?? key.text);
  return [textBeforeCursor + text.slice(Math.max(cursor, deletionEnd)), textBeforeCursor.length];
}

/** The offset that has the same column as `cursor`, on the line that contains `targetLineOffset`. */
function findOffsetInSameColumn(text: string, cursor: number, targetLineOffset: number): number {
  if (targetLineOffset > text.length) return text.length;
  const offset = Math.min(
    findLineStart(text, targetLineOffset) + cursor - findLineStart(text, cursor),
    findLineEnd(text, targetLineOffset),
  );
  return graphemeSegmenter.segment(text).containing(offset)?.index ?? offset;
}
