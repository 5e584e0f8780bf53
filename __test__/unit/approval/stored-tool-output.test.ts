// A session reads the long tool outputs that the CLI stored for it without a rule.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn } from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

const SESSION_ID = "0b0e7c52-5f0c-4d0e-9a57-3f1f6f0c9d11";

/** Returns the session options, and the directory that has one subdirectory for each session. */
function createOutputs(variable = "HOME", dataDirectory = ".snowflake/cortex") {
  const root = createTempDirectory();
  const outputs = join(root, dataDirectory, "cache/tool_outputs");
  for (const id of [SESSION_ID, "other"]) {
    mkdirSync(join(outputs, id), { recursive: true });
    writeFileSync(join(outputs, id, "a.txt"), "");
  }
  const options = { cwd: createTempDirectory(), env: { [variable]: root }, sessionId: SESSION_ID };
  return { outputs, options: { ...options, allowedTools: ["Bash(read-only)"] } };
}

const createReads = (directory) => [
  createReadCall(`${directory}/a.txt`),
  { tool: "Grep", input: { pattern: "a", path: directory } },
  { tool: "Glob", input: { pattern: "*.txt", path: directory } },
  { tool: "tgrep", input: { directory } },
  createBashCall(`sed -n 1,200p ${directory}/a.txt`),
  createBashCall(`wc -l < ${directory}/a.txt`),
  createBashCall(`grep -rn a ${directory} && ls ${directory}`),
];

describe.each([
  ["HOME", ".snowflake/cortex"],
  ["SNOWFLAKE_HOME", "cortex"],
  ["CORTEX_HOME", "."],
])("in the data directory from %s", (variable, dataDirectory) => {
  it("each read route is allowed for this session's outputs only", async () => {
    const { outputs, options } = createOutputs(variable, dataDirectory);
    const [ownReads, otherReads] = [SESSION_ID, "other"].map((id) => createReads(join(outputs, id)));
    const { ran } = await runScriptedTurn([...ownReads, ...otherReads], options);
    expect(ran).toEqual([...ownReads.map(() => true), ...otherReads.map(() => false)]);
  });
});

it.each([
  ["an empty allowedTools", { allowedTools: [] }],
  ["plan mode", { permissionMode: "plan" }],
  ["a closed list in bypass", BYPASS_OPTIONS],
])("the output is readable with %s, also in a subagent", async (_, overrides) => {
  captureWarnings();
  const { outputs, options } = createOutputs();
  const call = createReadCall(join(outputs, SESSION_ID, "a.txt"));
  const { ran } = await runScriptedTurn([call, { subagent: "s", steps: [call] }], { ...options, ...overrides });
  expect(ran).toEqual([true, true]);
});

it("the output is readable after a cd to its directory", async () => {
  const { outputs, options } = createOutputs();
  const steps = [`cd ${join(outputs, SESSION_ID)}`, "cat a.txt"].map((command) => createBashCall(command));
  expect((await runScriptedTurn(steps, options)).ran).toEqual([true, true]);
});

it("the directory gives access to nothing else", async () => {
  const { outputs, options } = createOutputs();
  const directory = join(outputs, SESSION_ID);
  symlinkSync("../other/a.txt", join(directory, "link"));
  const steps = [
    createReadCall(`${directory}/../other/a.txt`),
    createReadCall(`${directory}/link`),
    createReadCall(`${directory}2/a.txt`),
    createBashCall(`cat ${outputs}/*/a.txt`),
    createBashCall(`grep -r a ${outputs}`),
    createWriteCall(`${directory}/a.txt`),
  ];
  expect((await runScriptedTurn(steps, options)).ran).toEqual(steps.map(() => false));
});

it("a deny rule takes precedence", async () => {
  const { outputs, options } = createOutputs();
  const steps = [createReadCall(join(outputs, SESSION_ID, "a.txt"))];
  const { ran } = await runScriptedTurn(steps, { ...options, disallowedTools: ["Read(**/tool_outputs/**)"] });
  expect(ran).toEqual([false]);
});

it.each(["*", "..", "x/../other"])("the session id %j gives no access", async (session_id) => {
  const { cli } = await startManualSession({ allowedTools: [] });
  cli.emitFrame({ type: "system", subtype: "init", session_id });
  expect(await cli.requestPermission("Read", "~/.snowflake/cortex/cache/tool_outputs/other/a.txt")).toBe("deny");
});
