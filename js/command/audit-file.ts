// What `replay` and `suggest` share: their arguments, the progress indicator, and the report of malformed lines.

import { serializeHost, serializeOptions } from "../core/index.js";
import { formatCount, printError, UsageError } from "./io.js";
import { loadSettings } from "./settings.js";

/** Malformed lines beyond this limit are counted but not listed. */
const MAX_LISTED_MALFORMED_LINES = 20;
const PROGRESS_INTERVAL_MS = 100;

export const AUDIT_ARGUMENTS_HELP = `  AUDIT             A file that the auditLog option wrote, or /dev/stdin.
  --settings FILE   A settings file with "permissions". Repeat it to merge several.
  --cwd DIR         The agent's working directory, for records without a cwd. Default: the current directory.`;

/** The summary of a range of lines, from `src/replay/stream.rs`. */
export interface AuditChunk {
  unreadable: { line: number; problem: string }[];
  /** Cumulative for the file. */
  totals: Record<"records" | "calls" | "unreadableLines", number>;
  fractionRead: number | null;
}

/** Validates the arguments of `commandName`, and returns those of the addon's reader. */
export function buildReaderArguments(
  commandName: string,
  { settings, cwd }: { settings?: string[] | undefined; cwd?: string | undefined },
  positionals: string[],
): [file: string, optionsJson: string, hostJson: string] {
  const [file, ...extraArguments] = positionals;
  if (!file || extraArguments.length > 0) {
    throw new UsageError(`${commandName} takes one audit file, but received ${JSON.stringify(positionals)}.`);
  }
  return [file, serializeOptions({ ...loadSettings(settings), cwd }), serializeHost()];
}

/** Accumulates the chunks of one file. It displays a line of progress on stderr, if that is a TTY. */
export class ReadProgress {
  totals: AuditChunk["totals"] = { records: 0, calls: 0, unreadableLines: 0 };
  readonly malformedLines: AuditChunk["unreadable"] = [];
  #isVisible = false;
  #nextUpdateTime = performance.now() + PROGRESS_INTERVAL_MS;

  addChunk({ totals, unreadable, fractionRead }: AuditChunk): void {
    this.totals = totals;
    this.malformedLines.push(...unreadable.slice(0, MAX_LISTED_MALFORMED_LINES - this.malformedLines.length));
    if (!process.stderr.isTTY || performance.now() < this.#nextUpdateTime) return;
    const percent = fractionRead === null ? "" : ` (${Math.floor(fractionRead * 100)}%)`;
    process.stderr.write(`\r\x1b[KRead ${formatCount(totals.records, "record")}${percent}`);
    this.#isVisible = true;
    this.#nextUpdateTime = performance.now() + PROGRESS_INTERVAL_MS;
  }

  clearLineBeforeOutput(): void {
    if (process.stdout.isTTY) this.clearLine();
  }

  clearLine(): void {
    if (this.#isVisible) process.stderr.write("\r\x1b[K");
    this.#isVisible = false;
  }

  /** Names the malformed lines on stderr. Throws if `file` has such lines and no record. */
  reportMalformedLines(file: string): void {
    const [firstLine] = this.malformedLines;
    if (this.totals.records === 0 && firstLine) {
      throw new Error(`${file} has no audit record. Line ${firstLine.line}: ${firstLine.problem}.`);
    }
    for (const { line, problem } of this.malformedLines) {
      printError(`Could not read line ${line} of ${file}: ${problem}.`);
    }
  }

  /** The last line of a text report, if the file has malformed lines. */
  formatMalformedCount(): string[] {
    const { unreadableLines } = this.totals;
    return unreadableLines > 0 ? [`${formatCount(unreadableLines, "line")} could not be read.`] : [];
  }
}
