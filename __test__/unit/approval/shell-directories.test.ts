// A session evaluates a shell command in each directory that an earlier `cd` can have left the shell in.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { createAllowHandler, createDenyHandler, createHooksOption } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { createDeferredHandler, startManualSession } from "../../support/manual-session.js";
import { BYPASS_OPTIONS, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall } from "../../support/tool-calls.js";

const PACKAGES = Array.from({ length: 14 }, (_, index) => `package${index}`);
/** In `cwd` this reads an unrestricted path outside the project. In `sub` it reads a denied file. */
const READ_SECRET = "cat ../secrets/a";

function createOptions(overrides = {}) {
  const cwd = join(createTempDirectory(), "app");
  for (const directory of ["sub", "other/deep", "secrets", ...PACKAGES]) {
    mkdirSync(join(cwd, directory), { recursive: true });
  }
  const allowedTools = ["Read", "Bash(read-only)", "Bash(make:*)", "Bash(mkdir:*)", "task"];
  return { cwd, allowedTools, disallowedTools: ["Read(secrets/**)"], ...overrides };
}

const runCommands = (commands, options, quirks = {}) =>
  runScriptedTurn(
    commands.map((command) => createBashCall(command)),
    options,
    quirks,
  );

const emitToolResult = (cli, tool_use_id, is_error = false) =>
  cli.emitFrame({ type: "user", message: { content: [{ type: "tool_result", tool_use_id, is_error }] } });

/** Sends both requests of a Bash call, and resolves to the final decision. */
async function requestCall(cli, id, command, extraArguments = {}) {
  const decision = await cli.sendPreToolUse(id, "bash", { command, ...extraArguments });
  return decision === "undecided" ? cli.requestPermission("Bash", command) : decision;
}

describe("a later command is denied after a cd that was allowed by", () => {
  const allowInHook = () => ({ hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "allow" } });
  it.each([
    ["a rule", {}],
    ["a mode", { ...BYPASS_OPTIONS, allowedTools: undefined }],
    ["a hook", { allowedTools: [], hooks: createHooksOption("PreToolUse", allowInHook) }],
    ["a handler", { allowedTools: [], canUseTool: createAllowHandler() }],
    ["the CLI", { allowedTools: undefined }],
  ])("%s", async (_, overrides) => {
    const steps = [READ_SECRET, "cd sub", READ_SECRET].map((command) => createBashCall(command, { safe: true }));
    const { ran, calls } = await runScriptedTurn(steps, createOptions(overrides));
    expect(ran).toEqual([true, true, false]);
    expect(calls[2].told).toMatch(/denied by `Read\(secrets\/\*\*\)`.*may be in `.*sub`.*absolute path/);
  });
});

it.each([true, false])("a cd in a subagent counts (hooksInSubagents: %s)", async (hooksInSubagents) => {
  const steps = [{ subagent: "s", steps: [createBashCall("cd sub")] }, createBashCall(READ_SECRET)];
  expect((await runScriptedTurn(steps, createOptions(), { hooksInSubagents })).ran).toEqual([true, false]);
});

it("a cd counts in later turns, and for monitor", async () => {
  const options = createOptions({ allowedTools: ["Bash", "monitor"] });
  const turns = [[createBashCall("cd sub")], [{ tool: "monitor", input: { command: READ_SECRET } }]];
  const { runTurn, getRanFlags } = await startScriptedSession(turns, options);
  await runTurn();
  await runTurn();
  expect(getRanFlags()).toEqual([true, false]);
});

it.each([
  [["cd other", "cd deep", "cat ../../secrets/a"]],
  [["cd sub && make && cd ..", READ_SECRET]],
  [["mkdir new && cd new", READ_SECRET]],
  [["if true; then cd sub; fi", READ_SECRET]],
  [["builtin cd sub", READ_SECRET]],
  [["pushd sub", READ_SECRET]],
  [["eval 'pushd sub'", READ_SECRET]],
  [["cd sub", "cd -", READ_SECRET]],
  [["popd", READ_SECRET]],
  [["pushd sub; popd; cat secrets/a"]],
  [["cd sub", "cat secrets/a"]],
])("the last command of %j does not run", async (commands) => {
  const { ran } = await runCommands(commands, createOptions({ allowedTools: ["Bash"] }));
  expect(ran).toEqual(commands.map((_, index) => index < commands.length - 1));
});

it.each(["(cd sub && make)", "echo $(cd sub && pwd)", "bash -c 'cd sub'", "git -C sub status", "cd missing && make"])(
  "%s does not change the directory",
  async (command) => {
    const { ran } = await runCommands([command, READ_SECRET], createOptions({ allowedTools: ["Bash"] }));
    expect(ran).toEqual([true, true]);
  },
);

it("a `cd -` within one line leaves the directory known", async () => {
  const commands = ["cd sub && make && cd -", "cat a", "cd missing; cd -", "cat a"];
  expect((await runCommands(commands, createOptions({ allowedTools: ["Bash"] }))).ran).toEqual([
    true,
    true,
    true,
    false,
  ]);
});

it("a cd that the handler denies does not count", async () => {
  const options = createOptions({ canUseTool: createDenyHandler() });
  expect((await runCommands(["cd sub && touch a", READ_SECRET], options)).ran).toEqual([false, true]);
});

it("a call is not evaluated in the directory that it enters itself", async () => {
  const options = createOptions({ allowedTools: ["Bash(read-only)", "Write(sub/out)"] });
  expect((await runCommands(["cd sub && echo a > out"], options)).ran).toEqual([true]);
});

it("ordinary commands stay allowed after many relative cd commands", async () => {
  const builds = Array(20).fill(["cd sub && make", "cd other && make && cd ../sub && make"]).flat();
  const commands = [...builds, "ls", "cat README.md", "grep -n a sub/a.c"];
  const { ran } = await runCommands(commands, createOptions({ allowedTools: ["Bash(read-only)", "Bash(make:*)"] }));
  expect(ran).toEqual(commands.map(() => true));
});

it("past the limit, relative paths are unknown until an absolute cd", async () => {
  const options = createOptions();
  const commands = [
    ...PACKAGES.map((name) => `cd ${options.cwd}/${name} &`),
    "cat a",
    `cd ${options.cwd} && cat a`,
    "cat a",
  ];
  const { ran, calls } = await runCommands(commands, options);
  expect(ran).toEqual([...PACKAGES.map(() => true), false, true, true]);
  expect(calls[PACKAGES.length].told).toContain("the shell may be in an unknown directory");
});

it("an unknown directory does not affect the file tools", async () => {
  const options = createOptions({ allowedTools: ["Bash", "Read"] });
  const steps = [createBashCall('cd "$DIRECTORY"'), createBashCall("cat a"), createReadCall("a")];
  expect((await runScriptedTurn(steps, options)).ran).toEqual([true, false, true]);
});

it("absolute cd commands never reach the limit", async () => {
  const options = createOptions();
  const commands = [...PACKAGES.map((name) => `cd ${options.cwd}/${name} && make`), "cat a"];
  expect((await runCommands(commands, options)).ran).toEqual(commands.map(() => true));
});

describe("after `cd sub`, an absolute cd", () => {
  async function startInSubdirectory() {
    const options = createOptions();
    const { cli } = await startManualSession(options);
    await requestCall(cli, "first", "cd sub");
    emitToolResult(cli, "first");
    return { cli, cwd: options.cwd };
  }

  it("makes its own line exact, and discards the directory once it has succeeded", async () => {
    const { cli, cwd } = await startInSubdirectory();
    expect(await requestCall(cli, "a", `cd ${cwd} && ${READ_SECRET}`)).toBe("allow");
    emitToolResult(cli, "a");
    expect(await requestCall(cli, "b", READ_SECRET)).toBe("allow");
  });

  it.each([
    ["has not ended", (cli, cwd) => requestCall(cli, "a", `cd ${cwd}`)],
    ["has failed", (cli, cwd) => requestCall(cli, "a", `cd ${cwd}`).then(() => emitToolResult(cli, "a", true))],
    [
      "ran in the background",
      (cli, cwd) =>
        requestCall(cli, "a", `cd ${cwd}`, { run_in_background: true }).then(() => emitToolResult(cli, "a")),
    ],
    [
      "has a missing target",
      (cli, cwd) => requestCall(cli, "a", `cd ${cwd}/missing`).then(() => emitToolResult(cli, "a")),
    ],
    [
      "ran beside another cd",
      async (cli, cwd) => {
        await requestCall(cli, "a", `cd ${cwd}`);
        await requestCall(cli, "b", `cd ${cwd}/sub`);
        for (const id of ["b", "a"]) emitToolResult(cli, id);
      },
    ],
    [
      "ran beside a subagent",
      async (cli, cwd) => {
        await cli.sendPreToolUse("task", "task", {});
        await requestCall(cli, "a", `cd ${cwd}`);
        emitToolResult(cli, "a");
      },
    ],
  ])("does not discard the directory if it %s", async (_, runCd) => {
    const { cli, cwd } = await startInSubdirectory();
    await runCd(cli, cwd);
    expect(await requestCall(cli, "last", READ_SECRET)).toBe("deny");
  });
});

describe("concurrent calls", () => {
  it("a cd counts while it waits for the handler", async () => {
    const canUseTool = createDeferredHandler();
    const { cli } = await startManualSession(createOptions({ canUseTool }));
    cli.requestPermission("Bash", "cd sub && touch a");
    await canUseTool.waitForCall(0);
    expect(await cli.requestPermission("Bash", READ_SECRET)).toBe("deny");
  });

  it("a cd counts for a request that arrives before its reply", async () => {
    const { cli } = await startManualSession(createOptions());
    const decisions = ["cd sub", READ_SECRET].map((command) => cli.requestPermission("Bash", command));
    expect(await Promise.all(decisions)).toEqual(["allow", "deny"]);
  });

  it("a call that waited for the handler is evaluated again after a cd", async () => {
    const canUseTool = createDeferredHandler();
    const { cli } = await startManualSession(createOptions({ canUseTool }));
    const decision = cli.requestPermission("Bash", `touch a && ${READ_SECRET}`);
    const { resolveAnswer } = await canUseTool.waitForCall(0);
    await cli.requestPermission("Bash", "cd sub");
    resolveAnswer({ behavior: "allow" });
    expect(await decision).toBe("deny");
  });

  it("a cd to a directory that another open call can create counts", async () => {
    const { cli } = await startManualSession(createOptions());
    await requestCall(cli, "a", "mkdir new");
    await requestCall(cli, "b", "cd new");
    for (const id of ["a", "b"]) emitToolResult(cli, id);
    expect(await requestCall(cli, "c", READ_SECRET)).toBe("deny");
  });
});

it("the audit record lists the directories", async () => {
  const records = [];
  const options = createOptions({ onDecision: (record) => void (record.decision && records.push(record)) });
  await runCommands(["cd sub", "ls"], options);
  expect(records.map((record) => record.shellDirectories)).toEqual([undefined, [join(options.cwd, "sub")]]);
});
