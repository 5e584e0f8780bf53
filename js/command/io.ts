// Argument parsing, output and exit codes for all commands.

import { once } from "node:events";
import { type ParseArgsConfig, parseArgs } from "node:util";
import { describeError } from "../core/index.js";
import { escapeToSingleLine } from "../terminal/escape.js";

export enum ExitCode {
  /** `check`: the call is allowed. `replay`: no verdict changes. `doctor`: no assumption is contradicted. */
  Success = 0,
  NegativeResult = 1,
  Error = 2,
}

export type Command = (args: string[]) => Promise<ExitCode>;

export class UsageError extends Error {}

const COMMON_OPTIONS = { json: { type: "boolean" }, help: { type: "boolean", short: "h" } } as const;

type OptionsConfig = NonNullable<ParseArgsConfig["options"]>;
type ParsedArguments<CommandOptions extends OptionsConfig> = ReturnType<
  typeof parseArgs<{ options: CommandOptions & typeof COMMON_OPTIONS; allowPositionals: true }>
>;

export function parseArguments<const CommandOptions extends OptionsConfig>(
  args: string[],
  commandOptions: CommandOptions,
): ParsedArguments<CommandOptions> {
  try {
    return parseArgs({ args, options: { ...commandOptions, ...COMMON_OPTIONS }, allowPositionals: true });
  } catch (error) {
    throw new UsageError(describeError(error).replace(/\.?$/, "."));
  }
}

/** Waits for `drain` under backpressure, so that a long report is not buffered in memory. */
export async function writeStdout(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

/** Prints `text` unescaped, so it must not contain external input. */
export async function printTrustedText(text: string): Promise<ExitCode> {
  await writeStdout(`${text}\n`);
  return ExitCode.Success;
}

/** A fast path: this test is much cheaper than `escapeToSingleLine`. */
const PRINTABLE_ASCII = /^[ -~]*$/;

/** Prints each element as exactly one line, with control characters from a file or a CLI escaped. */
export function printLines(lines: string[]): Promise<void> {
  return writeStdout(lines.map((line) => `${PRINTABLE_ASCII.test(line) ? line : escapeToSingleLine(line)}\n`).join(""));
}

export function printError(message: string): void {
  process.stderr.write(`cortex-approvals: ${escapeToSingleLine(message)}\n`);
}

export function serializeJson(value: unknown): string {
  return escapeNonAscii(JSON.stringify(value));
}

/** `JSON.stringify` leaves C1 controls and bidi overrides unescaped, and a terminal would interpret them. */
export function escapeNonAscii(text: string): string {
  return text.replace(/[\x7f-\uffff]/g, (codeUnit) => `\\u${codeUnit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
