// Renders a plan's Markdown. Only markup characters are removed: a full renderer would hide comments and link targets.

import { escapeToLines } from "./escape.js";
import { applyStyle, createCodeLine, GUTTER, type Line } from "./layout.js";

export function renderPlan(plan: unknown): Line[] {
  let isInCodeBlock = false;
  return escapeToLines(plan).flatMap((line) => {
    if (/^\s*```\w{0,16}$/.test(line)) {
      isInCodeBlock = !isInCodeBlock;
      return [];
    }
    if (isInCodeBlock) return createCodeLine(applyStyle("cyan", line), "  ");
    const heading = /^#{1,6} +(.*)/.exec(line)?.[1];
    if (heading) return { text: applyStyle(["bold", "underline"], renderInlineMarkup(heading)) };
    const [prefix = "", indent, marker = ""] = /^( {0,12})([-*+] |\d{1,3}[.)] )?/.exec(line) ?? [];
    return {
      firstRowPrefix: `${GUTTER}${indent}${marker.replace(/[-*+]/, "•")}`,
      text: renderInlineMarkup(line.slice(prefix.length)),
    };
  });
}

/** `**` is emphasis only around words, so a glob such as `src/**` is preserved. */
function renderInlineMarkup(text: string): string {
  return text.replace(/`([^`]+)`|(?<!\S)\*\*(?=[\p{L}\p{N}])([^*]+)\*\*(?![\w/])/gu, (_, codeSpan, boldText) =>
    codeSpan ? applyStyle("cyan", codeSpan) : applyStyle("bold", boldText),
  );
}
