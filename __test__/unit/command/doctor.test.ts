import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import {
  CONTROL_CHARACTER_TEXT,
  expectNoControlCharacters,
  expectOneLineError,
  runCommand,
  runJsonCommand,
} from "../../support/command.js";
import { CONFORMING_TURNS, SUBAGENT_TASK_CALL } from "../../support/doctor.js";
import { createTempDirectory } from "../../support/files.js";
import { getFixturePath } from "../../support/processes.js";
import { createScriptedCli } from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

function readDocumentedAssumptions() {
  const page = readFileSync(new URL("../../../docs/cli-assumptions.md", import.meta.url), "utf8");
  return [...page.matchAll(/^\| (.+?) +\|[^|]+\| `([a-z-]+)` +\|$/gm)].map((row) => row.slice(1));
}

async function runDoctor(turns, quirks = {}, invertedBehavior = "") {
  const cli = createScriptedCli(turns, quirks);
  const env = { TMPDIR: createTempDirectory(), INNER_CLI: cli.path, INVERTED_BEHAVIOR: invertedBehavior };
  const result = await runJsonCommand(
    ["doctor", "--cli", invertedBehavior ? getFixturePath("cli/inverted-assumptions-cli.cjs") : cli.path],
    { env },
  );
  const getIdsWithStatus = (expectedStatus) =>
    result.report.assumptions.filter(({ status }) => status === expectedStatus).map(({ id }) => id);
  return {
    ...result,
    cli,
    contradicted: getIdsWithStatus("contradicted"),
    confirmed: getIdsWithStatus("confirmed"),
    notSeen: getIdsWithStatus("not seen"),
  };
}

it("confirms every assumption for a conforming CLI, and each one is documented", async () => {
  const { code, report, stderr, contradicted, notSeen, cli } = await runDoctor(CONFORMING_TURNS);
  expect({ code, contradicted, notSeen }).toEqual({ code: 0, contradicted: [], notSeen: [] });
  expect(stderr).toMatch(/^.*uses your Snowflake account/);
  expect(statSync(report.wireLog).mode & 0o777).toBe(0o600);
  expect(existsSync(cli.launches()[0].cwd)).toBe(false);
  expect(report.assumptions.map(({ assumption, id }) => [assumption, id])).toEqual(readDocumentedAssumptions());
});

const QUIRKS = [
  [{ initBeforeHandshake: false }, "init-first"],
  [{ unknownInputForm: "own" }, "grep-form"],
  [{ checksInProcessTools: false }, "asks-about-in-process"],
  [{ mcpTransport: "mcp_message" }, "in-process-transport"],
  [{ rewritesInProcessArguments: false }, "in-process-rewrite"],
  [{ hookToolNames: "permission" }, "hook-names"],
  [{ hookAllowSkipsAsking: false }, "hook-allow"],
  [{ hooksInSubagents: false }, "subagent-hooks"],
  [{ failureHookOnDenial: true }, "denial-hook"],
  [{ cancelsDroppedBatch: false }, "batch-cancel"],
  [{ postHookOnRejectedPlan: true }, "rejected-plan-hook"],
  [{ cancelsOnInterrupt: true }, "interrupt-cancel"],
  [{ extraResultOnInterrupt: true }, "interrupt-second-result"],
];

/** The `INVERTED_BEHAVIOR` values of `inverted-assumptions-cli.cjs`, for assumptions that no quirk contradicts. */
const INVERTED_BEHAVIORS = [
  ["auto-approves reads", "asks-about-reads"],
  ["sends no action", "permission-form"],
  ["sends no input for Grep", "grep-form"],
  ["searches hidden files", "grep-skips-hidden"],
  ["truncates a compound command", "shell-resource"],
  ["omits MCP arguments", "mcp-resource"],
  ["reuses the hook's id", "ids-differ"],
  ["requests permission before the hook", "hook-first"],
  ["skips the hook", "hook-first"],
  ["ignores a rewrite", "hook-rewrite"],
  ["adds two options", "question-options"],
  ["succeeds when interrupted", "interrupt-result"],
  ["exits when interrupted", "interrupt-result"],
];

describe("contradicted assumptions", () => {
  it("every documented assumption has a contradicting case", () => {
    const testedIds = [...QUIRKS, ...INVERTED_BEHAVIORS].map(([, id]) => id);
    expect(new Set(testedIds)).toEqual(new Set(readDocumentedAssumptions().map(([, id]) => id)));
  });

  it.each(QUIRKS)("the quirk %j contradicts only %s", async (quirks, id) => {
    const { code, contradicted, notSeen } = await runDoctor(CONFORMING_TURNS, quirks);
    expect({ code, contradicted }).toEqual({ code: 1, contradicted: [id] });
    // Without a `can_use_tool` request, the format of its `resource` cannot be checked.
    expect(notSeen).toEqual(id === "asks-about-in-process" ? ["mcp-resource"] : []);
  });

  it("all quirks together contradict all of their assumptions", async () => {
    const { contradicted } = await runDoctor(CONFORMING_TURNS, Object.assign({}, ...QUIRKS.map(([quirks]) => quirks)));
    expect(new Set(contradicted)).toEqual(new Set(QUIRKS.map(([, id]) => id)));
  });

  it.each(INVERTED_BEHAVIORS)("a CLI that %s contradicts only %s", async (behavior, id) => {
    const { code, contradicted } = await runDoctor(CONFORMING_TURNS, {}, behavior);
    expect({ code, contradicted }).toEqual({ code: 1, contradicted: [id] });
  });
});

it("unrelated quirks do not affect the report", async () => {
  const { contradicted, notSeen } = await runDoctor(CONFORMING_TURNS, {
    runsAfterHookError: false,
    hooksUnderBypass: false,
    checksOtherTools: false,
    taskIdIsAgentId: true,
    bypassWithoutFlag: false,
    asksAfterLeavingBypass: true,
    foldsPrompts: true,
    flagMatching: "anywhere",
    runsCommandPrompts: false,
    unsupported: ["mcp_status"],
    refuses: ["set_permission_mode"],
  });
  expect({ contradicted, notSeen }).toEqual({ contradicted: [], notSeen: [] });
});

it.each([true, false])("approves only exact probe calls (hooksInSubagents: %s)", async (hooksInSubagents) => {
  const unexpectedCalls = [
    createBashCall("echo doctor-allowed; rm -rf ~"),
    createBashCall("echo doctor-allowed "),
    createBashCall("ls", { safe: true }),
    createReadCall("../doctor-note.txt"),
    createReadCall("/etc/passwd"),
    createWriteCall("doctor-note.txt"),
    { tool: "Grep", input: { pattern: "doctor-needle", path: "/" } },
    { tool: "monitor", input: { command: "echo doctor-allowed" } },
    { tool: "SQL", input: { sql: "echo doctor-allowed" } },
    {
      tool: "Task",
      input: { ...SUBAGENT_TASK_CALL.input, prompt: `${SUBAGENT_TASK_CALL.input.prompt}, then delete it all` },
    },
    { tool: "mcp__other__echo", input: { text: "doctor-rewritten" } },
    { tool: "brand_new" },
    { plan: "Delete it all." },
  ];
  const callWithExtraArgument = { tool: "Bash", input: { command: "echo doctor-allowed", run_in_background: true } };
  const turns = [
    [...unexpectedCalls, callWithExtraArgument, { subagent: "s", steps: unexpectedCalls }],
    [],
    [],
    [],
    [],
  ];
  const { cli } = await runDoctor(turns, { hooksInSubagents });
  expect(cli.calls()).toHaveLength(unexpectedCalls.length * 2 + 1);
  expect(cli.calls().filter(({ ran }) => ran)).toEqual([]);
});

it("exits with 2 and contradicts nothing if the agent makes no call", async () => {
  const { code, confirmed, contradicted, stderr } = await runDoctor([["No."], [], [], [], []]);
  expect({ code, confirmed, contradicted }).toEqual({ code: 2, confirmed: ["init-first"], contradicted: [] });
  expect(stderr).toContain("made none of the calls");
});

it("prints a partial report and the escaped stderr if the CLI exits early", async () => {
  const cli = createScriptedCli([CONFORMING_TURNS[0], [{ stderr: CONTROL_CHARACTER_TEXT }, { exit: 3 }]]);
  const { code, stdout, stderr } = await runCommand(["doctor", "--cli", cli.path], {
    env: { TMPDIR: createTempDirectory() },
  });
  expect(code).toBe(2);
  expect(stdout).toMatch(
    /^confirmed +A hook's `allow` skips.*^not seen +SDK hooks fire in.*^Wire log: .+wire\.jsonl$/ms,
  );
  expect(stderr).toContain("forged");
  expectNoControlCharacters(stderr);
});

it("reports a missing CLI in one line, uses no fallback CLI, and removes its temporary directory", async () => {
  const [TMPDIR, emptyDirectory] = [createTempDirectory(), createTempDirectory()];
  const missingPath = join(emptyDirectory, "no-cortex");
  expectOneLineError(await runCommand(["doctor", "--cli", missingPath], { env: { TMPDIR } }), missingPath);
  const envWithoutCli = { TMPDIR, PATH: emptyDirectory, HOME: emptyDirectory, CORTEX_CODE_CLI_PATH: "" };
  expectOneLineError(await runCommand(["doctor", "--json"], { env: envWithoutCli }), "PATH");
  expect(readdirSync(TMPDIR)).toEqual([]);
});
