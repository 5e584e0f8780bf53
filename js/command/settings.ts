// The `--settings` option of `check`, `replay` and `suggest`.

import type { LoadedPermissions } from "../../index.js";
import { loadPermissions } from "../policy.js";
import { printError, UsageError } from "./io.js";

export const SETTINGS_OPTIONS = { settings: { type: "string", multiple: true }, cwd: { type: "string" } } as const;

/** Concatenates the rules of all `files`, so that a second `--settings` never drops the deny rules of the first. */
export function loadSettings(files: string[] | undefined): LoadedPermissions["rules"] {
  if (!files) throw new UsageError("Missing required option --settings FILE.");
  const rulesPerFile = files.map((file) => {
    const { rules, skipped } = loadSettingsFile(file);
    for (const { rule, reason } of skipped) printError(`Skipped ${rule} in ${file}: ${reason}`);
    return rules;
  });
  const concatRules = (optionName: keyof LoadedPermissions["rules"]): string[] =>
    rulesPerFile.flatMap((rules) => rules[optionName] ?? []);
  return {
    allowedTools: concatRules("allowedTools"),
    askTools: concatRules("askTools"),
    disallowedTools: concatRules("disallowedTools"),
    additionalDirectories: concatRules("additionalDirectories"),
  };
}

/** An `INVALID_RULE` message has one line for each rule. The command prints each error as one line. */
function loadSettingsFile(file: string): LoadedPermissions {
  try {
    return loadPermissions(file);
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replace(/(?<=[:.])\n/g, " ");
    throw error;
  }
}
