// The CLI must not start in a project whose own hooks or plugins the user has not trusted.

import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createApprovalInbox, forkSession, query } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { collectItems } from "../../support/async.js";
import { ALLOW, createAllowHandler, createHooksOption } from "../../support/callbacks.js";
import { runCommand } from "../../support/command.js";
import { createTempDirectory } from "../../support/files.js";
import { OWNER_SCOPE } from "../../support/inbox/helpers.js";
import { createPausedRequest, resumeTurn } from "../../support/inbox/paused-requests.js";
import { PACKAGE_ROOT } from "../../support/remote-controlled-host.js";
import { BYPASS_OPTIONS, captureWarnings, createScriptedCli, openSession } from "../../support/session.js";

const HOOKS = { SessionStart: [{ hooks: [{ type: "command", command: "true" }] }] };
const HOOKS_JSON = JSON.stringify({ hooks: HOOKS });
const SETTINGS = ".cortex/settings.json";
const LOCAL_SETTINGS = ".cortex/settings.local.json";
const PLUGIN_FILE = ".cortex/plugins/lint/plugin.json";
const UNTRUSTED_ERROR = { code: "UNTRUSTED_PROJECT" };

/** Writes `files` under `root`. A function as content receives the path and creates the entry itself. */
function createProject(files, root = createTempDirectory()) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "function") content(path);
    else writeFileSync(path, content);
  }
  return root;
}

const createSymlinkTo = (target) => (path) => symlinkSync(target, path);

/** Expects creation to reject before any launch, and returns the error's message. */
async function expectRejection(cwd, options = {}) {
  captureWarnings();
  const cli = createScriptedCli();
  const error = await openSession({ cliPath: cli.path, cwd, ...options }).catch((thrown) => thrown);
  expect(error).toMatchObject(UNTRUSTED_ERROR);
  expect(cli.launches()).toEqual([]);
  return error.message;
}

async function expectLaunch(cwd, options = {}) {
  const cli = createScriptedCli();
  await openSession({ cliPath: cli.path, cwd, ...options });
  expect(cli.launches()).toHaveLength(1);
}

describe("a settings file", () => {
  it.each([
    [".cortex/settings.json", "project", "local"],
    [".claude/settings.json", "project", "local"],
    [".cortex/settings.local.json", "local", "project"],
    [".claude/settings.local.json", "local", "project"],
  ])("%s with hooks requires the source %s, and %s does not suffice", async (file, source, otherSource) => {
    const cwd = createProject({ [file]: HOOKS_JSON });
    expect(await expectRejection(cwd, { canUseTool: createAllowHandler() })).toBe(
      `Untrusted project: ${join(cwd, file)} defines hooks, which the CLI would run. ` +
        `To trust it, add "${source}" to settingSources. Otherwise remove its "hooks" key.`,
    );
    await expectRejection(cwd, { settingSources: [] });
    await expectRejection(cwd, { settingSources: ["user", otherSource] });
    await expectRejection(cwd, { extraArgs: { "setting-sources": source }, onlyExplicitPlugins: true });
    await expectLaunch(cwd, { settingSources: [source] });
  });

  it.each([
    ["disableAllHooks", '{"disableAllHooks":true}', "disableAllHooks"],
    ["a truthy disableAllHooks", '{"disableAllHooks":"false"}', "disableAllHooks"],
    ["a plugin list", '{"plugins":["./tools"]}', '"plugins"'],
    ["an enabled plugin", '{"enabledPlugins":{"lint@market":true}}', '"enabledPlugins"'],
    ["hooks before an empty duplicate", `{"hooks":${JSON.stringify(HOOKS)},"hooks":{}}`, "defines hooks"],
    ["hooks after an empty duplicate", `{"hooks":{},"hooks":${JSON.stringify(HOOKS)}}`, "defines hooks"],
    ["an escaped key", HOOKS_JSON.replace("hooks", "\\u0068ook\\u0073"), "defines hooks"],
    ["hooks under __proto__", `{"__proto__":${HOOKS_JSON}}`, "defines hooks"],
    ["comments and a byte order mark", `\ufeff// Team settings\r${HOOKS_JSON}`, "defines hooks"],
    ["UTF-16", Buffer.from(`\ufeff${HOOKS_JSON}`, "utf16le"), "defines hooks"],
    ["UTF-16 without a byte order mark", Buffer.from(HOOKS_JSON, "utf16le"), "not UTF-8"],
    ["truncated JSON", HOOKS_JSON.slice(0, -1), "not valid JSON"],
    ["a second top-level value", `{}${HOOKS_JSON}`, "not valid JSON"],
    ["excessive nesting", `{"a":${"[".repeat(100_000)}`, "not valid JSON"],
    ["an array as its root", `[${HOOKS_JSON}]`, "not a JSON object"],
    ["a size of 1 GiB", (path) => [writeFileSync(path, "{}"), truncateSync(path, 2 ** 30)], "larger than 4 MiB"],
    ["a FIFO in its place", (path) => execFileSync("mkfifo", [path]), "not a regular file"],
    ["a directory in its place", (path) => mkdirSync(path), "not a regular file"],
    ["a symlink to a device", createSymlinkTo("/dev/zero"), "not a regular file"],
    ["a symlink to itself", createSymlinkTo("settings.json"), "symlinks"],
  ])("with %s requires trust", async (_kind, content, cause) => {
    const cwd = createProject({ [SETTINGS]: content });
    const message = await expectRejection(cwd);
    expect(message).toContain(join(cwd, SETTINGS));
    expect(message).toContain(cause);
    await expectLaunch(cwd, { settingSources: ["project"] });
  });

  it.each([
    ["only permissions", '{"permissions":{"allow":["Bash(echo hooks)"],"deny":["Read(.env)"]},"model":"auto"}'],
    ["empty hooks", '{"hooks":{},"disableAllHooks":false,"plugins":[],"enabledPlugins":{"lint@market":false}}'],
    ["hook events without hooks", '{"hooks":{"Stop":[],"PreToolUse":[{"matcher":"Bash","hooks":[]}]}}'],
    ["hooks in a comment", `{/* "hooks": ${JSON.stringify(HOOKS)} */}`],
    ["no content", ""],
    ["a dangling symlink in its place", createSymlinkTo("missing.json")],
  ])("with %s requires no trust", (_kind, content) => expectLaunch(createProject({ [SETTINGS]: content })));

  it("that is unreadable requires trust", () => {
    const cwd = createProject({ [SETTINGS]: "{}" });
    chmodSync(cwd, 0o755);
    chmodSync(join(cwd, SETTINGS), 0);
    // Root can read any file, so the host drops its privileges after loading the addon.
    const source = `const sdk = require(process.argv[1]);
      sdk.createPolicy();
      if (process.getuid() === 0) process.setuid(65534);
      sdk.createCortexCodeSession({ cliPath: "/missing" }).catch((error) => console.log(error.code, error.message));`;
    const output = execFileSync(process.execPath, ["-e", source, PACKAGE_ROOT], { cwd, encoding: "utf8" });
    expect(output).toMatch(/^UNTRUSTED_PROJECT .*settings\.json cannot be checked.*Permission denied/);
  });

  it("is reported together with the other untrusted files", async () => {
    const cwd = createProject({ [SETTINGS]: HOOKS_JSON, [LOCAL_SETTINGS]: HOOKS_JSON, [PLUGIN_FILE]: "{}" });
    expect((await expectRejection(cwd)).split("\n")).toEqual(
      [SETTINGS, LOCAL_SETTINGS, dirname(PLUGIN_FILE)].map((name) => expect.stringContaining(join(cwd, name))),
    );
  });
});

describe("a plugin", () => {
  it.each([".cortex", ".claude"])("under %s is rejected with its path and the remedies", async (directory) => {
    const cwd = createProject({ [`${directory}/plugins/lint/plugin.json`]: "{}" });
    const message = await expectRejection(cwd);
    expect(message).toContain(join(cwd, directory, "plugins/lint"));
    expect(message).toMatch(/"project" to settingSources.*onlyExplicitPlugins: true/);
  });

  it.each([
    [{ settingSources: ["project"] }],
    [{ onlyExplicitPlugins: true }],
    [{ extraArgs: { "only-explicit-plugins": null } }],
    [{ plugins: [".cortex/plugins/lint"] }],
    [{ plugins: [{ type: "local", path: "./.cortex/plugins/" }] }],
  ])("is accepted with %j", (options) => expectLaunch(createProject({ [PLUGIN_FILE]: "{}" }), options));

  it.each([
    [{ settingSources: ["local"] }],
    [{ plugins: [".", ".cortex/plugins/other"] }],
    [{ onlyExplicitPlugins: true, extraArgs: { "no-only-explicit-plugins": null } }],
    [{ onlyExplicitPlugins: true, extraArgs: { "only-explicit-plugins": "false" } }],
  ])("is rejected with %j", (options) => expectRejection(createProject({ [PLUGIN_FILE]: "{}" }), options));

  it("in a settings file is accepted with onlyExplicitPlugins", () =>
    expectLaunch(createProject({ [SETTINGS]: '{"plugins":["./tools"]}' }), { onlyExplicitPlugins: true }));

  it("is not assumed for a placeholder file, but is for a directory of the same name", async () => {
    await expectLaunch(createProject({ ".cortex/plugins/.gitkeep": "", ".claude/skills/a/SKILL.md": "" }));
    await expectRejection(createProject({ ".cortex/plugins/.gitkeep/plugin.json": "{}" }));
  });

  it("cannot put control characters in the message", async () => {
    const message = await expectRejection(createProject({ ".cortex/plugins/a\x1b[2J\n\u202e/plugin.json": "{}" }));
    expect(message).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  });
});

describe("the project", () => {
  it.each([
    ["directory", { ".git/HEAD": "" }],
    ["file", { ".git": "gitdir: elsewhere" }],
  ])("includes the ancestors of cwd up to a .git %s", async (_kind, gitFiles) => {
    for (const directory of [".", "packages"]) {
      const root = createProject({ ...gitFiles, [join(directory, SETTINGS)]: HOOKS_JSON, "packages/app/a": "" });
      expect(await expectRejection(join(root, "packages/app"))).toContain(join(root, directory, SETTINGS));
    }
  });

  it("excludes directories above the repository root, siblings and subdirectories", async () => {
    const files = [SETTINGS, `repo/other/${SETTINGS}`, `repo/app/nested/${SETTINGS}`, "repo/.git/HEAD"];
    const root = createProject(Object.fromEntries(files.map((name) => [name, HOOKS_JSON])));
    await expectLaunch(`${root}/repo/other/../app`);
  });

  it("is only cwd outside a repository", () =>
    expectLaunch(join(createProject({ [SETTINGS]: HOOKS_JSON, "app/a": "" }), "app")));

  it("excludes the home directory of the host and of the agent", async () => {
    const home = createProject({ ".claude/settings.json": HOOKS_JSON, ".git/HEAD": "", "work/a": "" });
    await expectLaunch(home, { env: { HOME: home } });
    vi.stubEnv("HOME", home);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expectLaunch(join(home, "work"));
    await expectRejection(createProject({ [SETTINGS]: HOOKS_JSON }, join(home, "work")));
  });

  it("is found through a symlinked cwd, from both the link and its target", async () => {
    const untrusted = createProject({ ".git/HEAD": "", [SETTINGS]: HOOKS_JSON, "app/a": "" });
    const outside = createProject({ link: createSymlinkTo(join(untrusted, "app")) });
    symlinkSync(outside, join(untrusted, "link"));
    await expectRejection(join(outside, "link"));
    await expectRejection(join(untrusted, "link"));
  });

  it("includes the targets of symlinked files and directories", async () => {
    const target = createProject({ "settings.json": HOOKS_JSON });
    await expectRejection(createProject({ ".claude": createSymlinkTo(target) }));
    await expectRejection(createProject({ [SETTINGS]: createSymlinkTo(join(target, "settings.json")) }));
    await expectRejection(createProject({ ".cortex/plugins": createSymlinkTo(target) }));
  });

  it.runIf(process.platform === "linux")("is rejected if a symlink resolves differently in the CLI", async () => {
    const cwd = createProject({ "own/settings.json": HOOKS_JSON, ".cortex": createSymlinkTo("/proc/self/cwd/own") });
    expect(await expectRejection(cwd)).toContain("differs for each process");
  });
});

describe("bypass mode", () => {
  const files = { [SETTINGS]: HOOKS_JSON, [PLUGIN_FILE]: "{}" };

  it("without a guard requires no trust", () => expectLaunch(createProject(files), BYPASS_OPTIONS));

  it.each([
    ["canUseTool", { canUseTool: createAllowHandler() }],
    ["a deny rule", { disallowedTools: ["Bash(rm:*)"] }],
    ["an ask rule", { askTools: ["Bash(rm:*)"] }],
    ["allowedTools", { allowedTools: [] }],
    ["a PreToolUse hook", { hooks: createHooksOption("PreToolUse", () => {}) }],
    ["a UserPromptSubmit hook", { hooks: createHooksOption("UserPromptSubmit", () => {}) }],
    ["an audit trail", { onDecision() {} }],
    ["a prompt tool", { permissionPromptToolName: "mcp__gate__ask" }],
    ["another initial mode", { permissionMode: "default" }],
  ])("with %s requires trust", (_kind, options) =>
    expectRejection(createProject(files), { ...BYPASS_OPTIONS, ...options }),
  );
});

describe("an untrusted project is also rejected by", () => {
  it("query and forkSession", async () => {
    const cli = createScriptedCli();
    const options = { cliPath: cli.path, cwd: createProject({ [SETTINGS]: HOOKS_JSON }) };
    await expect(collectItems(query({ prompt: "go", options }))).rejects.toMatchObject(UNTRUSTED_ERROR);
    await expect(forkSession("earlier", options)).rejects.toMatchObject(UNTRUSTED_ERROR);
    expect(cli.launches()).toEqual([]);
  });

  it("inbox.resume, which leaves the request resumable", async () => {
    const [inbox, cwd] = [createApprovalInbox(), createTempDirectory()];
    const { id, options, cli } = await createPausedRequest(inbox, {}, undefined, { cwd });
    await inbox.respond(id, ALLOW, OWNER_SCOPE);
    createProject({ [SETTINGS]: HOOKS_JSON }, cwd);
    await expect(inbox.resume(id, options, OWNER_SCOPE)).rejects.toMatchObject(UNTRUSTED_ERROR);
    expect(await resumeTurn(inbox, id, { ...options, settingSources: ["project"] })).toBe(true);
    expect(cli.calls().map(({ ran }) => ran)).toEqual([false, true]);
  });

  it("doctor, only if its temporary directory is inside the project", async () => {
    const cli = createScriptedCli();
    const cwd = createProject({ ".git/HEAD": "", [SETTINGS]: HOOKS_JSON });
    const { stderr } = await runCommand(["doctor", "--cli", cli.path], { env: { TMPDIR: cwd } });
    expect(stderr).toContain(join(cwd, SETTINGS));
    expect(cli.launches()).toEqual([]);
    await runCommand(["doctor", "--cli", cli.path], { cwd, env: { TMPDIR: createTempDirectory() } });
    expect(cli.launches()).toHaveLength(1);
  });
});
