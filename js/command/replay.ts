// `cortex-approvals replay`: streams the verdict changes that `src/replay` computes to stdout.

import type { AuditDecision, PolicyVerdict } from "../../index.js";
import { callNative, loadAddon } from "../core/index.js";
import { AUDIT_ARGUMENTS_HELP, type AuditChunk, buildReaderArguments, ReadProgress } from "./audit-file.js";
import {
  type Command,
  ExitCode,
  escapeNonAscii,
  formatCount,
  parseArguments,
  printLines,
  printTrustedText,
  serializeJson,
  writeStdout,
} from "./io.js";
import { SETTINGS_OPTIONS } from "./settings.js";

const HELP = `Usage: cortex-approvals replay --settings FILE [--cwd DIR] [--json] AUDIT

Lists the calls in an audit file that the policy would treat differently, and how many prompts it saves or adds.
Nothing is run. A malformed line is reported and skipped. A verdict that depends on the files of a working
directory that no longer exists is listed as unverified, and is not a change.

${AUDIT_ARGUMENTS_HELP}

Exits with 0 if no call would be treated differently, 1 if some would, and 2 on an error.

Example:
  cortex-approvals replay --settings .cortex/settings.json audit.jsonl`;

/** Unverified calls beyond this limit are counted but not listed. */
const MAX_LISTED_UNVERIFIED_CALLS = 20;
/** Applies to text output only. `--json` prints the full subject. */
const MAX_SUBJECT_LENGTH = 300;

interface VerdictChange {
  line: number;
  tool: string;
  subject: string;
  starts?: string[];
  before: PolicyVerdict["decision"];
  after: PolicyVerdict["decision"];
  recorded?: Pick<AuditDecision, "decision" | "source" | "rule">;
  rule?: string;
}

/** A call whose verdict depends on the files in `cwd`, which no longer exists. */
interface UnverifiedCall {
  line: number;
  tool: string;
  subject: string;
  cwd: string;
}

interface ReplayChunk extends AuditChunk {
  /** Cumulative for the file. */
  changeTotals: Record<"changed" | "promptsSaved" | "promptsAdded", number>;
  unverified: UnverifiedCall[];
}

export const runReplay: Command = async (args) => {
  const { values, positionals } = parseArguments(args, SETTINGS_OPTIONS);
  if (values.help) return printTrustedText(HELP);
  const readerArguments = buildReaderArguments("replay", values, positionals);
  const nativeReplay = callNative(() => new (loadAddon().addon.NativeReplay)(...readerArguments));
  const progress = new ReadProgress();
  const unverified: UnverifiedCall[] = [];
  let unverifiedCalls = 0;
  let changeTotals = { changed: 0, promptsSaved: 0, promptsAdded: 0 };
  let changesPrefix = JSON_REPORT_PREFIX;
  const readNextChunk = () => callNative(() => nativeReplay.readNextChunk());
  try {
    for (let rawChunk = readNextChunk(); rawChunk; rawChunk = readNextChunk()) {
      const [chunkJson, changesJson] = rawChunk;
      const chunk: ReplayChunk = JSON.parse(chunkJson);
      changeTotals = chunk.changeTotals;
      unverified.push(...chunk.unverified.slice(0, MAX_LISTED_UNVERIFIED_CALLS - unverified.length));
      unverifiedCalls += chunk.unverified.length;
      if (changesJson !== "[]") {
        progress.clearLineBeforeOutput();
        if (values.json) await writeStdout(changesPrefix + escapeNonAscii(changesJson.slice(1, -1)));
        else await printLines(JSON.parse(changesJson).map(formatChange));
        changesPrefix = ",";
      }
      progress.addChunk(chunk);
    }
  } finally {
    progress.clearLine();
  }

  progress.reportMalformedLines(readerArguments[0]);
  const { records, calls, unreadableLines } = progress.totals;
  if (values.json) {
    const remainingFields = serializeJson({
      ...{ records, calls, ...changeTotals, unreadableLines, unreadable: progress.malformedLines },
      ...(unverifiedCalls > 0 && { unverifiedCalls, unverified }),
    }).slice(1);
    await writeStdout(`${changeTotals.changed > 0 ? "" : JSON_REPORT_PREFIX}],${remainingFields}\n`);
  } else {
    const summary = formatSummary(calls, changeTotals, unverifiedCalls);
    await printLines([...unverified.map(formatUnverifiedCall), ...summary, ...progress.formatMalformedCount()]);
  }
  return changeTotals.changed > 0 ? ExitCode.NegativeResult : ExitCode.Success;
};

/**
 * The JSON report is written incrementally. This prefix is deferred until the first output, so an early error leaves
 * stdout empty.
 */
const JSON_REPORT_PREFIX = '{"changes":[';

function truncateSubject(subject: string): string {
  const omittedLength = subject.length - MAX_SUBJECT_LENGTH;
  if (omittedLength <= 0) return subject;
  return `${subject.slice(0, MAX_SUBJECT_LENGTH)}… (${formatCount(omittedLength, "more character")})`;
}

function formatUnverifiedCall({ line, tool, subject, cwd }: UnverifiedCall): string {
  return `line ${line}: unverified (cwd ${cwd} no longer exists) ${tool} ${truncateSubject(subject)}`;
}

function formatChange(change: VerdictChange): string {
  const { line, tool, before, after, recorded, rule } = change;
  const displayedSubject = truncateSubject(change.starts?.join(", ") ?? change.subject);
  const oldDecision = describeRecordedDecision(recorded);
  const newRule = rule === undefined ? "no rule" : `rule ${rule}`;
  // The subject is the last field, so that its text cannot be mistaken for another field.
  return `line ${line}: ${before} -> ${after} (was ${oldDecision}; now ${newRule}) ${tool} ${displayedSubject}`.trimEnd();
}

function describeRecordedDecision(recorded: VerdictChange["recorded"]): string {
  switch (recorded?.source) {
    case undefined:
      return "approved by the CLI";
    case "handler":
      return recorded.decision === "allow" ? "approved" : "refused";
    case "timeout":
      return "unanswered";
    case "no_handler":
      return "nobody to ask";
    default:
      return `${recorded?.source} ${recorded?.rule ?? ""}`.trimEnd();
  }
}

function formatSummary(
  calls: number,
  { changed, promptsSaved, promptsAdded }: ReplayChunk["changeTotals"],
  unverifiedCalls: number,
): string[] {
  const unverifiedLine = `${formatCount(unverifiedCalls, "call")} could not be verified: the cwd no longer exists.`;
  return [
    ...(changed + unverifiedCalls > 0 ? [""] : []),
    `${changed.toLocaleString("en-US")} of ${formatCount(calls, "call")} would be treated differently.`,
    `The policy saves ${formatCount(promptsSaved, "prompt")} and adds ${promptsAdded.toLocaleString("en-US")}.`,
    ...(unverifiedCalls > 0 ? [unverifiedLine] : []),
  ];
}
