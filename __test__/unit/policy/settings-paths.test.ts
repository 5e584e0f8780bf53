// The directory that the paths in a settings file are relative to.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createPolicy, loadPermissions } from "cortex-code-agent-sdk";
import { afterEach, expect, it, vi } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { runScriptedTurn } from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

afterEach(() => vi.unstubAllEnvs());

function writeSettings(file, settings) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(settings));
  return file;
}

/** Creates a project with a settings file. Its policy's `cwd` is the package `packages/api`. */
function createMonorepo(settings, { projectName = "repo", settingsDirectory = ".cortex" } = {}) {
  const root = join(createTempDirectory(), projectName);
  const cwd = join(root, "packages/api");
  mkdirSync(cwd, { recursive: true });
  const file = writeSettings(join(root, settingsDirectory, "settings.json"), settings);
  const getDecision = (tool, path) =>
    createPolicy({ cwd, ...loadPermissions(file).rules }).check(tool, { file_path: join(root, path) }).decision;
  return { root, cwd, file, getDecision };
}

it("a project's denials hold in a session that starts in one of its packages", async () => {
  const permissions = { allow: ["Read", "Edit", "Bash(cat:*)"], deny: ["Read(/secrets/**)", "Edit(/generated/**)"] };
  const { root, cwd, file } = createMonorepo({ permissions });
  const steps = [
    createReadCall(join(root, "secrets/key")),
    createBashCall("cat ../../secrets/key"),
    createWriteCall(join(root, "generated/a.ts")),
    createReadCall(join(root, "README.md")),
  ];
  const { ran } = await runScriptedTurn(steps, { cwd, ...loadPermissions(file).rules });
  expect(ran).toEqual([false, false, false, true]);
});

it.each([".cortex", ".claude", ".snowflake/cortex"])("/x in %s is relative to the project", (settingsDirectory) => {
  const { getDecision } = createMonorepo({ permissions: { allow: ["Edit(/src/**)"] } }, { settingsDirectory });
  expect([getDecision("Write", "src/a"), getDecision("Write", "packages/api/src/a")]).toEqual(["allow", "ask"]);
});

it.each([
  { permissions: { deny: ["Read(/secrets/**)"] } },
  { permissions: { deny: ["Read(./secrets/**)"] } },
  { permissions: { deny: ["Read(secrets/**)"] } },
  { permissions: { deny: ["Read($CLAUDE_PROJECT_DIR/secrets/**)"] } },
  { sandbox: { filesystem: { denyRead: ["secrets"] } } },
])("%j applies in the project and in cwd", (settings) => {
  const { getDecision } = createMonorepo(settings);
  const paths = ["secrets/a", "packages/api/secrets/a", "public/a"];
  expect(paths.map((path) => getDecision("Read", path))).toEqual(["deny", "deny", "ask"]);
});

it.each(["app[1]", "a*b?", "{a,b}", "a, b;c|d", "a (copy)", "a)b(", "$HOME", "back\\slash"])(
  "the project directory %s is matched literally",
  (projectName) => {
    const permissions = { allow: ["Read(/**)", "Read(/../a/**)"], deny: ["Read(/secrets/**)"] };
    const { getDecision } = createMonorepo({ permissions }, { projectName });
    const paths = ["src/a", "secrets/a", "../a/secrets/a", "../app1/a", "../b/a", "../axbx/a"];
    expect(paths.map((path) => getDecision("Read", path))).toEqual(["allow", "deny", "allow", "ask", "ask", "ask"]);
  },
);

it("a project below .claude/worktrees does not make an allow rule mention .claude", () => {
  const { root, file } = createMonorepo(
    { permissions: { allow: ["Edit(/**)"] } },
    { projectName: ".claude/worktrees/a" },
  );
  const policy = createPolicy({ cwd: join(root, "packages/api"), ...loadPermissions(file).rules });
  const decisions = ["a.ts", ".claude/settings.json"].map((file_path) => policy.check("Write", { file_path }).decision);
  expect(decisions).toEqual(["allow", "ask"]);
});

it.each(["Edit(/out/**)", "Edit(/{out,src}/**)"])("%s does not follow a symlink inside the project", (rule) => {
  const { root, file, getDecision } = createMonorepo({ permissions: { allow: [rule] } });
  symlinkSync(createTempDirectory(), join(root, "out"));
  expect(getDecision("Write", "out/a")).toBe("ask");
  expect(loadPermissions(file).skipped).toEqual([{ rule, reason: expect.stringContaining(join(root, "out")) }]);
});

it("the project is found through a symlink to it or to its settings file", () => {
  const { root, cwd, file } = createMonorepo({ permissions: { allow: ["Read(/**)"], deny: ["Read(/secrets/**)"] } });
  const directory = createTempDirectory();
  symlinkSync(root, join(directory, "project"));
  symlinkSync(file, join(directory, "settings.json"));
  for (const path of ["project/.cortex/settings.json", "settings.json"]) {
    const policy = createPolicy({ cwd, ...loadPermissions(join(directory, path)).rules });
    const decisions = ["../../a", "../../secrets/a"].map((file_path) => policy.check("Read", { file_path }).decision);
    expect(decisions).toEqual(["allow", "deny"]);
  }
});

it("relative additionalDirectories are relative to the project", () => {
  const { root, file } = createMonorepo({
    permissions: { additionalDirectories: ["../docs", "lib/", "/data", "~/a"] },
  });
  const expected = [join(root, "../docs"), join(root, "lib"), "/data", "~/a"];
  expect(loadPermissions(file).rules.additionalDirectories).toEqual(expected);
});

it.each([
  ["HOME", ".claude"],
  ["HOME", ".snowflake/cortex"],
  ["CORTEX_HOME", "."],
])("in a user-level file in $%s/%s, /x is relative to the file, and a denial also to cwd", (variable, path) => {
  const [home, cwd] = [createTempDirectory(), createTempDirectory()];
  vi.stubEnv(variable, home);
  const directory = join(home, path);
  const permissions = {
    allow: ["Read(/notes/**)"],
    deny: ["Read(/private-notes/**)"],
    additionalDirectories: ["../a"],
  };
  const { rules } = loadPermissions(writeSettings(join(directory, "settings.json"), { permissions }));
  const policy = createPolicy({ cwd, ...rules });
  const paths = [`${directory}/notes/a`, "notes/a", `${directory}/private-notes/a`, "private-notes/a"];
  const decisions = paths.map((file_path) => policy.check("Read", { file_path }).decision);
  expect(decisions).toEqual(["allow", "ask", "deny", "deny"]);
  expect(rules.additionalDirectories).toEqual(["../a"]);
});

it("in a file outside a settings directory, /x is relative to cwd, and a denial also to the file", () => {
  const directory = createTempDirectory();
  const permissions = { allow: ["Read(/src/**)"], deny: ["Read(/secrets/**)"] };
  const { rules } = loadPermissions(writeSettings(join(directory, "policy.json"), { permissions }));
  const policy = createPolicy({ cwd: createTempDirectory(), ...rules });
  const paths = ["src/a", `${directory}/src/a`, "secrets/a", `${directory}/secrets/a`];
  expect(paths.map((file_path) => policy.check("Read", { file_path }).decision)).toEqual([
    "allow",
    "ask",
    "deny",
    "deny",
  ]);
});
