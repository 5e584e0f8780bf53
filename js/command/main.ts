#!/usr/bin/env node
// The `cortex-approvals` command. The library never imports it.

import { describeError } from "../core/index.js";
import { type Command, ExitCode, printError, printTrustedText, UsageError } from "./io.js";

const HELP = `Usage: cortex-approvals COMMAND [OPTIONS]

Commands:
  check --settings FILE TOOL [SUBJECT]   Print a policy's verdict for one call
  replay --settings FILE AUDIT           List the past calls that a policy would treat differently
  suggest --settings FILE AUDIT          Propose the allow rules that would have saved the most prompts
  doctor                                 Test the SDK's assumptions on your cortex CLI (uses your account)

Options:
  --json      Print one JSON object
  --help      Print this, or a command's own help
  --version   Print the version

Exit codes:
  0   The call is allowed, nothing would change, suggest completed, or nothing was contradicted
  1   The call is not allowed, a verdict would change, or an assumption was contradicted
  2   An error occurred`;

/** Each command's module is loaded lazily. */
const COMMANDS = new Map<string, () => Command>([
  ["check", () => require("./check.js").runCheck],
  ["replay", () => require("./replay.js").runReplay],
  ["suggest", () => require("./suggest.js").runSuggest],
  ["doctor", () => require("./doctor/index.js").runDoctor],
]);
const COMMAND_NAMES = "check, replay, suggest or doctor";

async function main(args: string[]): Promise<ExitCode> {
  const commandIndex = args.findIndex((arg) => arg !== "--json");
  const name = args[commandIndex];
  if (name === "--help" || name === "-h" || name === "help") return printTrustedText(HELP);
  if (name === "--version") return printTrustedText(require("../../package.json").version);
  if (name === undefined) throw new UsageError(`Missing COMMAND argument: expected ${COMMAND_NAMES}.`);
  const loadCommand = COMMANDS.get(name.toLowerCase());
  if (!loadCommand) throw new UsageError(`Unknown command ${JSON.stringify(name)}: expected ${COMMAND_NAMES}.`);
  return loadCommand()(args.toSpliced(commandIndex, 1));
}

function reportError(error: unknown): ExitCode {
  const isUsageError = error instanceof UsageError;
  printError(isUsageError ? `${error.message} See --help.` : describeError(error));
  return ExitCode.Error;
}

// A reader such as `head` closed the pipe. The report is incomplete, so its result is unknown.
process.stdout.on("error", () => process.exit(ExitCode.Error));

main(process.argv.slice(2))
  .catch(reportError)
  .then((exitCode) => {
    process.exitCode = exitCode;
  });
