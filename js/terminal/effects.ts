// Formats a call's effects as text, such as "drops PROD.SALES.ORDERS".

import { sep } from "node:path";
import type { Effect } from "../../index.js";
import { escapeToSingleLine } from "./escape.js";
import { applyStyle, type Style, truncateToWidth } from "./layout.js";

/** In display order, which is descending severity. */
const ACTION_FORMATS: Record<Effect["action"], [verb: string, style: Style]> = {
  drop: ["drops", "red"],
  delete: ["deletes from", "red"],
  unknown: ["may do more:", "yellow"],
  alter: ["alters", "yellow"],
  update: ["updates", "yellow"],
  insert: ["inserts into", "yellow"],
  create: ["creates", "yellow"],
  write: ["writes", "yellow"],
  other: ["executes", "yellow"],
  fetch: ["connects to", "cyan"],
  run: ["runs", "cyan"],
  select: ["selects from", "cyan"],
  read: ["reads", "cyan"],
};

const MAX_TARGETS = 5;
/** Commands are truncated to this width, because the page prints the full call below its effects. */
export const MAX_COMMAND_COLUMNS = 60;
const MAX_TARGET_COLUMNS = 160;

/** Returns one phrase for each distinct `action` in `effects`. `verbs` overrides those of `ACTION_FORMATS`. */
export function describeEffects(effects: Effect[], cwd: string, verbs: Record<string, string> = {}): string[] {
  return Object.entries(ACTION_FORMATS).flatMap(([action, [verb, style]]) => {
    const targets = [...new Set(effects.filter((effect) => effect.action === action).map(({ target }) => target))];
    if (targets.length === 0) return [];
    const displayedTargets = targets.slice(0, MAX_TARGETS).map((target) => {
      const name = action === "read" || action === "write" ? toRelativePath(target, cwd) : target;
      return truncateToWidth(escapeToSingleLine(name), action === "run" ? MAX_COMMAND_COLUMNS : MAX_TARGET_COLUMNS);
    });
    const overflowSuffix = targets.length > MAX_TARGETS ? ` and ${targets.length - MAX_TARGETS} more` : "";
    return `${applyStyle(style, verbs[action] ?? verb)} ${displayedTargets.join(", ")}${overflowSuffix}`;
  });
}

/** Strips the `cwd` prefix from `path`. `path.relative` is unsuitable: it collapses a `..` that follows a symlink. */
export function toRelativePath(path: string, cwd: string): string {
  const relativePath = path.startsWith(cwd + sep) ? path.slice(cwd.length + 1) : "";
  const isAmbiguous = /^[~/\\]|(^|[/\\])\.\.([/\\]|$)/.test(relativePath);
  return relativePath && !isAmbiguous ? relativePath : path;
}
