// `cortex-approvals check`: prints a policy's verdict for one tool call.

import { loadAddon } from "../core/index.js";
import { createPolicy } from "../policy.js";
import {
  type Command,
  ExitCode,
  parseArguments,
  printLines,
  printTrustedText,
  serializeJson,
  UsageError,
  writeStdout,
} from "./io.js";
import { loadSettings, SETTINGS_OPTIONS } from "./settings.js";

const HELP = `Usage: cortex-approvals check --settings FILE [--cwd DIR] [--json] TOOL [SUBJECT]

Prints the policy's verdict for one call, the deciding rule, any suggested command, and the call's effects.
Nothing is run.

  TOOL              Bash, SQL, Read, Edit, WebFetch, mcp__server__tool, ...
  SUBJECT           The command, SQL, path or URL, or the name of an agent or a skill.
                    Quote it, and put -- before one that starts with a dash.
  --settings FILE   A settings file with "permissions". Repeat it to merge several.
  --cwd DIR         The agent's working directory. Default: the current directory.

Exits with 0 if the call is allowed, 1 if it is denied or needs approval, and 2 on an error.

Example:
  cortex-approvals check --settings .cortex/settings.json Bash "git push origin main"`;

export const runCheck: Command = async (args) => {
  const { values, positionals } = parseArguments(args, SETTINGS_OPTIONS);
  if (values.help) return printTrustedText(HELP);
  const [tool = "", subject, ...extraArguments] = positionals;
  if (tool.trim() === "") throw new UsageError("check needs a tool name, such as Bash, as its TOOL argument.");
  if (extraArguments.length > 0) {
    throw new UsageError(
      `check takes one TOOL and one SUBJECT, but received ${JSON.stringify(positionals)}. Put the subject in quotes.`,
    );
  }

  const policy = createPolicy({ ...loadSettings(values.settings), cwd: values.cwd });
  const input = subject === undefined ? {} : JSON.parse(loadAddon().addon.buildInputWithSubject(tool.trim(), subject));
  const verdict = policy.check(tool.trim(), input);
  if (values.json) await writeStdout(`${serializeJson(verdict)}\n`);
  else {
    await printLines([
      `verdict  ${verdict.decision}`,
      `rule     ${verdict.rule ?? "none"}`,
      `reason   ${verdict.reason}`,
      ...(verdict.suggestedCommand === undefined ? [] : [`suggest  ${verdict.suggestedCommand}`]),
      ...verdict.effects.map(({ action, target }) => `effect   ${action} ${target}`),
    ]);
  }
  return verdict.decision === "allow" ? ExitCode.Success : ExitCode.NegativeResult;
};
