// `cortex-approvals doctor`: tests the SDK's assumptions about the CLI against the installed CLI.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describeError } from "../../core/index.js";
import {
  type Command,
  ExitCode,
  parseArguments,
  printError,
  printLines,
  printTrustedText,
  serializeJson,
  UsageError,
  writeStdout,
} from "../io.js";
import { ASSUMPTIONS } from "./assumptions.js";
import { PROBE_FILE, PROBES, PROMPTS, TREE_FILES } from "./probes.js";
import { SandboxCheck } from "./sandbox.js";
import { openSession, runPrompts } from "./session.js";
import { WireTrace } from "./trace.js";

const HELP = `Usage: cortex-approvals doctor [--cli PATH] [--connection NAME] [--model NAME] [--sandbox] [--json]

Sends ${PROMPTS.length} test prompts to your cortex CLI, in a temporary directory, and reports each assumption that
the SDK makes of it as confirmed, contradicted or not seen. This uses your Snowflake account and its credits.
It approves only its own calls: echo commands, a read and a search of its own file, its own tool, one subagent.

  --cli PATH          Default: CORTEX_CODE_CLI_PATH, then cortex on PATH, then ~/.local/bin/cortex.
  --connection NAME   The Snowflake connection. Default: the CLI's.
  --model NAME        Default: the CLI's.
  --sandbox           Runs the CLI inside the sandbox, and also checks that it works there.

Exits with 0 if nothing was contradicted, 1 if something was, and 2 if the prompts could not be run.`;

const OPTIONS = {
  cli: { type: "string" },
  connection: { type: "string" },
  model: { type: "string" },
  sandbox: { type: "boolean" },
} as const;
const STATUSES = ["confirmed", "contradicted", "not seen"] as const;

interface Report {
  assumptions: { id: string; assumption: string; status: (typeof STATUSES)[number] }[];
  wireLog: string;
  /** The reason that the run ended early or made no probe call. */
  error: string | undefined;
}

export const runDoctor: Command = async (args) => {
  const { values, positionals } = parseArguments(args, OPTIONS);
  if (values.help) return printTrustedText(HELP);
  if (positionals.length > 0) {
    throw new UsageError(
      `doctor takes no positional arguments, but received ${JSON.stringify(positionals)}. Pass a CLI path with --cli PATH.`,
    );
  }

  const report = await probeCli(
    { cliPath: values.cli, connection: values.connection, model: values.model },
    values.sandbox ? new SandboxCheck() : undefined,
  );
  if (values.json) await writeStdout(`${serializeJson(report)}\n`);
  else await printLines(formatReport(report));
  if (report.error === undefined) {
    return report.assumptions.some(({ status }) => status === "contradicted")
      ? ExitCode.NegativeResult
      : ExitCode.Success;
  }
  printError(report.error);
  return ExitCode.Error;
};

async function probeCli(
  launchOptions: Record<"cliPath" | "connection" | "model", string | undefined>,
  sandboxCheck: SandboxCheck | undefined,
): Promise<Report> {
  const temporaryDirectory = realpathSync(mkdtempSync(join(tmpdir(), "cortex-doctor-")));
  const [cwd, wireLog] = [join(temporaryDirectory, "scratch"), join(temporaryDirectory, "wire.jsonl")];
  for (const [path, text] of Object.entries({ [PROBE_FILE.name]: PROBE_FILE.text, ...TREE_FILES })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const sessionOptions = { ...launchOptions, ...sandboxCheck?.sessionOptions, cwd, wireLog };
  const session = await openSession(sessionOptions).catch((error) => {
    // Keep the wire log if the CLI started before it failed.
    const hasLog = statSync(wireLog, { throwIfNoEntry: false })?.size && error.code !== "CLI_NOT_FOUND";
    rmSync(hasLog ? cwd : temporaryDirectory, { recursive: true, force: true });
    throw hasLog ? new Error(`${describeError(error)} The wire log is ${wireLog}`) : error;
  });

  process.stderr.write(
    `Sending ${PROMPTS.length} test prompts in a temporary directory. This uses your Snowflake account and its credits.\n`,
  );
  let error: string | undefined;
  let turnErrors: string[] = [];
  try {
    turnErrors = await runPrompts(session, (prompt) => {
      process.stderr.write(`  ${PROMPTS.indexOf(prompt) + 1}/${PROMPTS.length} ${prompt.title}\n`);
    });
  } catch (promptError) {
    error = describeError(promptError);
    sandboxCheck?.recordError(promptError);
  }
  await session.close();
  await sandboxCheck?.stopObserving();
  rmSync(cwd, { recursive: true, force: true });

  const trace = new WireTrace(wireLog);
  const hasProbeCall = Object.values(PROBES).some(
    (call) =>
      trace.findHookRequest("PreToolUse", call) ?? trace.findPermissionRequest(call) ?? trace.hasSuccessfulResult(call),
  );
  if (!hasProbeCall) {
    error ??= `The agent made none of the calls in the test prompts. ${turnErrors[0] ?? ""}`.trim();
  }
  const assumptions = [...ASSUMPTIONS, ...(sandboxCheck?.assumptions ?? [])].map(({ id, text, checkAssumption }) => {
    const isConfirmed = checkAssumption(trace);
    return {
      id,
      assumption: text,
      status: isConfirmed === undefined ? "not seen" : isConfirmed ? "confirmed" : "contradicted",
    } as const;
  });
  return { assumptions, wireLog, error };
}

function formatReport({ assumptions, wireLog }: Report): string[] {
  const statusCounts = STATUSES.map(
    (countedStatus) => `${assumptions.filter(({ status }) => status === countedStatus).length} ${countedStatus}`,
  );
  return [
    ...assumptions.map(({ status, assumption }) => `${status.padEnd(14)}${assumption}`),
    "",
    `${statusCounts.join(", ")}. docs/cli-assumptions.md in this package describes what depends on each.`,
    `Wire log: ${wireLog}`,
  ];
}
