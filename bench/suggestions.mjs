// Measures `cortex-approvals suggest` on held-out commands. It writes an audit file in which every prompt that
// `["Read", "Bash(read-only)"]` leaves in the first half of FILE is approved, and counts the prompts in the second half
// that the top ten suggestions save. No command in the input is executed.
//
//   node bench/suggestions.mjs FILE.jsonl
//
// Each line is `{ command }`.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createPolicy, loadPermissions } from "../dist/index.js";
import { createProject } from "./project.mjs";

const BASE_RULES = ["Read", "Bash(read-only)"];
const SUGGESTION_COUNT = 10;

const [inputPath, ...extraArguments] = process.argv.slice(2);
if (!inputPath || extraArguments.length > 0) {
  console.error("Usage: node bench/suggestions.mjs FILE.jsonl");
  process.exit(2);
}

const lines = readFileSync(inputPath, "utf8").split("\n");
/** @type {string[]} */
const commands = lines.filter((line) => line.trim()).map((line) => JSON.parse(line.trim()).command);
const firstHalfLength = Math.floor(commands.length / 2);
const commandPath = fileURLToPath(new URL("../dist/command/main.js", import.meta.url));
const directory = mkdtempSync(join(tmpdir(), "suggestions-"));
const [cwd, settingsPath, auditPath] = ["project", "settings.json", "audit.jsonl"].map((name) => join(directory, name));

/**
 * Writes `allow` to the settings file, and returns the `candidates` that require approval under it.
 * @type {(candidates: string[], allow: string[]) => string[]}
 */
function listPrompts(candidates, allow) {
  writeFileSync(settingsPath, JSON.stringify({ permissions: { allow } }));
  const policy = createPolicy({ cwd, ...loadPermissions(settingsPath).rules });
  return candidates.filter((command) => policy.check("Bash", { command }).decision === "ask");
}

try {
  mkdirSync(cwd);
  createProject(cwd);
  const commonFields = {
    v: 1,
    time: new Date().toISOString(),
    tool: "Bash",
    decision: "allow",
    source: "handler",
    cwd,
  };
  const approvedCommands = listPrompts(commands.slice(0, firstHalfLength), BASE_RULES);
  const records = approvedCommands.map((subject) => `${JSON.stringify({ ...commonFields, subject })}\n`);
  writeFileSync(auditPath, records.join(""));
  const args = [commandPath, "suggest", "--json", "--settings", settingsPath, auditPath];
  /** @type {{ rule: string, promptsSaved: number }[]} */
  const suggestions = JSON.parse(String(execFileSync(process.execPath, args))).suggestions.slice(0, SUGGESTION_COUNT);

  console.log(`First half: ${approvedCommands.length} prompts in ${firstHalfLength} commands`);
  for (const { rule, promptsSaved } of suggestions) console.log(`${String(promptsSaved).padStart(6)}  ${rule}`);
  const prompts = listPrompts(commands.slice(firstHalfLength), BASE_RULES);
  const savedCount =
    prompts.length - listPrompts(prompts, [...BASE_RULES, ...suggestions.map(({ rule }) => rule)]).length;
  const percent = ((100 * savedCount) / Math.max(prompts.length, 1)).toFixed(1);
  console.log(`Second half: ${savedCount} of ${prompts.length} prompts saved (${percent}%)`);
} finally {
  rmSync(directory, { recursive: true });
}
