// `cortex-approvals suggest`: prints the allow rules that `src/replay/suggest` proposes.

import { callNative, loadAddon } from "../core/index.js";
import { AUDIT_ARGUMENTS_HELP, buildReaderArguments, ReadProgress } from "./audit-file.js";
import {
  type Command,
  ExitCode,
  formatCount,
  parseArguments,
  printLines,
  printTrustedText,
  serializeJson,
  writeStdout,
} from "./io.js";
import { SETTINGS_OPTIONS } from "./settings.js";

const HELP = `Usage: cortex-approvals suggest --settings FILE [--cwd DIR] [--json] AUDIT

Proposes the allow rules that would have saved the most prompts in an audit file, best first. No rule allows a call that
an approver denied, a shell, an interpreter or a protected path. Nothing is run, and no file is changed. A malformed
line is reported and skipped.

${AUDIT_ARGUMENTS_HELP}

Exits with 0, or with 2 on an error.

Example:
  cortex-approvals suggest --settings .cortex/settings.json audit.jsonl`;

interface SuggestionReport {
  suggestions: { rule: string; promptsSaved: number; examples: string[]; requires?: string[] }[];
  prompts: number;
  promptsSaved: number;
}

export const runSuggest: Command = async (args) => {
  const { values, positionals } = parseArguments(args, SETTINGS_OPTIONS);
  if (values.help) return printTrustedText(HELP);
  const readerArguments = buildReaderArguments("suggest", values, positionals);
  const suggester = callNative(() => new (loadAddon().addon.NativeSuggester)(...readerArguments));
  const progress = new ReadProgress();
  const readNextChunk = () => callNative(() => suggester.readNextChunk());
  let report: SuggestionReport;
  try {
    for (let chunk = readNextChunk(); chunk; chunk = readNextChunk()) progress.addChunk(JSON.parse(chunk));
    report = JSON.parse(callNative(() => suggester.buildReport()));
  } finally {
    progress.clearLine();
  }

  progress.reportMalformedLines(readerArguments[0]);
  if (values.json) {
    const { records, unreadableLines } = progress.totals;
    const fields = { ...report, records, unreadableLines, unreadable: progress.malformedLines };
    await writeStdout(`${serializeJson(fields)}\n`);
  } else await printLines([...formatSuggestions(report), formatSummary(report), ...progress.formatMalformedCount()]);
  return ExitCode.Success;
};

/** Examples are indented further than any other line, so that their text cannot be mistaken for a rule. */
function formatSuggestions({ suggestions }: SuggestionReport): string[] {
  if (!suggestions[0]) return [];
  const countWidth = suggestions[0].promptsSaved.toLocaleString("en-US").length;
  const indent = " ".repeat(countWidth + 2);
  const lines = suggestions.flatMap(({ rule, promptsSaved, examples, requires }) => [
    `${promptsSaved.toLocaleString("en-US").padStart(countWidth)}  ${rule}`,
    ...(requires ? [`${indent}with ${requires.join(", ")}`] : []),
    ...examples.map((example) => `${indent}  ${example}`),
  ]);
  return [...lines, ""];
}

function formatSummary({ suggestions, prompts, promptsSaved }: SuggestionReport): string {
  if (prompts === 0) return "No rule to suggest: the policy leaves no prompt in this audit file.";
  if (suggestions.length === 0) return `No rule to suggest for ${formatCount(prompts, "prompt")}.`;
  const [subject, pronoun] =
    suggestions.length === 1 ? ["This rule", "it"] : [`These ${suggestions.length} rules`, "them"];
  const saving = `${promptsSaved.toLocaleString("en-US")} of ${formatCount(prompts, "prompt")}`;
  const advice = `Review ${pronoun}, and add ${pronoun} to "allow" in the settings file.`;
  return `${subject} would have saved ${saving}. ${advice}`;
}
