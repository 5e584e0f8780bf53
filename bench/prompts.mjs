// Counts the labelled commands for which `["Read", "Bash(read-only)"]` requires approval or suggests another command,
// and the rules of real settings files that load. The project is a repository with an ignored `.env`. No command in the
// input is executed.
//
//   node bench/prompts.mjs [--list] FILE.jsonl...
//
// Each line is `{ permissions }` or `{ command, readOnly, peerAsks? }`. `readOnly` is null if either verdict is
// acceptable.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createPolicy, loadPermissions } from "../dist/index.js";
import { createProject } from "./project.mjs";

/** @typedef {{ command?: string, readOnly?: boolean | null, peerAsks?: boolean, permissions?: Record<string, unknown> }} Row */

const { values, positionals } = parseArgs({ allowPositionals: true, options: { list: { type: "boolean" } } });
if (positionals.length === 0) {
  console.error("Usage: node bench/prompts.mjs [--list] FILE.jsonl...");
  process.exit(2);
}

/** @type {(count: number, total: number) => string} */
const formatRatio = (count, total) => `${count} of ${total} (${((100 * count) / Math.max(total, 1)).toFixed(1)}%)`;

/** @type {(...fields: unknown[]) => void} */
const printDetails = (...fields) => {
  if (values.list) console.log(`  ${JSON.stringify(fields)}`);
};

/** @type {(rows: Row[], cwd: string) => void} */
function measureCommands(rows, cwd) {
  const policy = createPolicy({ cwd, allowedTools: ["Read", "Bash(read-only)"] });
  const evaluatedRows = rows.map((row) => ({ ...row, ...policy.check("Bash", { command: row.command }) }));
  const [readOnlyRows, otherRows] = [true, false].map((label) => evaluatedRows.filter((row) => row.readOnly === label));
  const suggestedRows = readOnlyRows.filter((row) => row.suggestedCommand !== undefined);
  const promptedRows = readOnlyRows.filter((row) => row.decision !== "allow" && row.suggestedCommand === undefined);
  const allowedRows = otherRows.filter((row) => row.decision === "allow");
  console.log(`Read-only commands asked about: ${formatRatio(promptedRows.length, readOnlyRows.length)}`);
  for (const row of promptedRows) printDetails(row.command, row.reason);
  console.log(`Read-only commands that get a suggestion: ${formatRatio(suggestedRows.length, readOnlyRows.length)}`);
  for (const row of suggestedRows) printDetails(row.suggestedCommand);
  if (rows.some((row) => "peerAsks" in row)) {
    console.log(
      `Asked about by the peer: ${formatRatio(readOnlyRows.filter((row) => row.peerAsks).length, readOnlyRows.length)}`,
    );
  }
  console.log(`Other commands allowed: ${formatRatio(allowedRows.length, otherRows.length)}`);
  for (const row of allowedRows) printDetails(row.command);
}

/** @type {(rows: Row[], cwd: string) => void} */
function measureSettings(rows, cwd) {
  const file = join(cwd, "settings.json");
  let [loadedCount, total, skippedCount] = [0, 0, 0];
  for (const { permissions } of rows) {
    total += ["allow", "ask", "deny"].flatMap((name) => permissions?.[name] ?? []).length;
    writeFileSync(file, JSON.stringify({ permissions }));
    try {
      const result = loadPermissions(file);
      createPolicy({ cwd, ...result.rules });
      loadedCount += 1;
      skippedCount += result.skipped.length;
      for (const { rule, reason } of result.skipped) printDetails(rule, reason);
    } catch (error) {
      printDetails(String(error));
    }
  }
  console.log(`Settings files that load: ${formatRatio(loadedCount, rows.length)}`);
  console.log(`Their rules that are skipped: ${formatRatio(skippedCount, total)}`);
}

const cwd = mkdtempSync(join(tmpdir(), "prompts-"));
try {
  createProject(cwd);
  for (const path of positionals) {
    const lines = readFileSync(path, "utf8").split("\n");
    /** @type {Row[]} */
    const rows = lines.filter((line) => line.trim()).map((line) => JSON.parse(line.trim()));
    (rows.some((row) => "permissions" in row) ? measureSettings : measureCommands)(rows, cwd);
  }
} finally {
  rmSync(cwd, { recursive: true });
}
