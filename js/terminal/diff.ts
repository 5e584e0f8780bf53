// Renders a line diff of a file change.

import { diffArrays } from "diff";
import { escapeHiddenCharacters } from "./escape.js";
import { applyStyle, createCodeLine, type Line } from "./layout.js";

/** The number of unchanged lines displayed before and after each change. */
const CONTEXT_LINE_COUNT = 3;
/** Computing a minimal diff takes quadratic time. After this timeout, every line is rendered as replaced. */
const DIFF_TIMEOUT_MS = 250;

/** The limits of `abbreviatesOldText`: the removed lines in the entire diff, and the length of each old line. */
const MAX_REMOVED_LINE_COUNT = 200;
const MAX_OLD_LINE_LENGTH = 400;

/** `abbreviatesOldText` is for an `oldText` that is not part of the call. Added lines are always rendered in full. */
export function renderDiff(oldText: string, newText: string, { abbreviatesOldText = false } = {}): Line[] {
  // If any line ends in a bare LF, carriage returns stay in the lines, because they may be the change.
  const lineEnding = [oldText, newText].some((text) => /(?<!\r)\n/.test(text)) ? "\n" : "\r\n";
  const [oldLines, newLines] = [oldText, newText].map((text) => (text ? text.split(lineEnding) : [])) as [
    string[],
    string[],
  ];
  // Drop the empty element after a trailing newline, unless only one side has it.
  if (!oldLines.at(-1) && !newLines.at(-1)) for (const lines of [oldLines, newLines]) lines.pop();

  const abbreviateLine = (line: string): string =>
    abbreviatesOldText && line.length > MAX_OLD_LINE_LENGTH
      ? `${line.slice(0, MAX_OLD_LINE_LENGTH).replace(/\p{Cs}$/u, "")}…`
      : line;
  let remainingLineCount = abbreviatesOldText ? MAX_REMOVED_LINE_COUNT : Number.POSITIVE_INFINITY;
  const renderRemovedLines = (lines: string[]): Line[] => {
    const renderedLines = lines.slice(0, remainingLineCount).map(abbreviateLine).map(renderRemovedLine);
    remainingLineCount -= renderedLines.length;
    const skippedCount = lines.length - renderedLines.length;
    const text = applyStyle("red", `⋮ ${skippedCount} more removed ${skippedCount === 1 ? "line" : "lines"}`);
    return skippedCount > 0 ? [...renderedLines, { text }] : renderedLines;
  };
  const renderUnchangedLine = (line: string): Line =>
    createCodeLine(escapeHiddenCharacters(abbreviateLine(line)), "  ");

  const hunks =
    oldLines.length > 0 && newLines.length > 0 && diffArrays(oldLines, newLines, { timeout: DIFF_TIMEOUT_MS });
  if (!hunks) return [...renderRemovedLines(oldLines), ...newLines.map(renderAddedLine)];
  return hunks.flatMap((hunk, index) => {
    if (hunk.added) return hunk.value.map(renderAddedLine);
    if (hunk.removed) return renderRemovedLines(hunk.value);
    const leadingCount = index > 0 ? CONTEXT_LINE_COUNT : 0;
    const trailingCount = index < hunks.length - 1 ? CONTEXT_LINE_COUNT : 0;
    const skippedCount = hunk.count - leadingCount - trailingCount;
    if (skippedCount <= 1) return hunk.value.map(renderUnchangedLine);
    return [
      ...hunk.value.slice(0, leadingCount).map(renderUnchangedLine),
      { text: applyStyle("dim", `⋮ ${skippedCount} unchanged lines`) },
      ...hunk.value.slice(leadingCount + skippedCount).map(renderUnchangedLine),
    ];
  });
}

const renderRemovedLine = (line: string): Line =>
  createCodeLine(applyStyle("red", escapeHiddenCharacters(line)), applyStyle("red", "- "));
const renderAddedLine = (line: string): Line =>
  createCodeLine(applyStyle("green", escapeHiddenCharacters(line)), applyStyle("green", "+ "));
