// The parts of a recursive read's verdict that the case files cannot express: real output, limits, modes and reasons.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, linkSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { ORDINARY_TEXT, SECRET, SECRET_TEXT, writeFiles } from "../../support/projects.js";
import { BYPASS_OPTIONS, runScriptedTurn } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const READ_ONLY_TOOLS = ["Read", "Grep", "Bash(read-only)"];
const isInstalled = (program) => spawnSync("sh", ["-c", `command -v ${program}`]).status === 0;
const SHELLS = ["bash", "zsh"].filter(isInstalled);

function createProject(secretPaths = [".env"], options = {}) {
  const root = createTempDirectory();
  const [cwd, home] = [join(root, "project"), join(root, "home")];
  mkdirSync(home);
  writeFiles(cwd, [".env.example", "README.md", "src/a.ts", "src/deep/b.yml", ".git/HEAD"], ORDINARY_TEXT);
  writeFiles(cwd, secretPaths, SECRET_TEXT);
  const allOptions = { cwd, allowedTools: READ_ONLY_TOOLS, ...options, env: { HOME: home, ...options.env } };
  const policy = createPolicy(allOptions);
  const env = { PATH: process.env.PATH, ...allOptions.env };
  return {
    cwd,
    home,
    policy,
    options: allOptions,
    checkCommand: (command) => policy.check("Bash", { command }),
    runCommand: (shell, command) =>
      spawnSync(shell, ["-c", command], { cwd, env, encoding: "latin1", stdio: ["ignore", "pipe", "pipe"] }).stdout,
  };
}

/** Asserts that the suggestion for `command` prints the lines of the original, less those with the secret. */
function expectExactSuggestion({ checkCommand, runCommand }, command) {
  const { decision, suggestedCommand, reason } = checkCommand(command);
  expect(decision, reason).toBe("deny");
  const listLines = (output) => output.split("\n").filter((line) => line.includes("password"));
  for (const shell of SHELLS) {
    const originalLines = listLines(runCommand(shell, command));
    expect(originalLines.join("\n")).toContain(SECRET);
    const expected = originalLines.filter((line) => !line.includes(SECRET));
    expect(listLines(runCommand(shell, suggestedCommand)).sort(), suggestedCommand).toEqual(expected.sort());
  }
}

describe.for([
  ["grep", "grep -r password ."],
  ["rg", "rg -uu password"],
  ["rg", 'rg -uu password "$PWD"'],
  ["rg", "cd src && rg -uu password .."],
  ["find", "find . -type f -exec cat {} +"],
  ["diff", "mkdir -p ../empty && diff -rN ../empty ."],
  ["tar", "tar cf - . | tar xOf -"],
  ["zip", "zip -qr ../a.zip . && unzip -p ../a.zip; rm -f ../a.zip"],
  ["rsync", "rm -rf ../copy && rsync -a . ../copy && sh ../print.sh"],
])("the suggestion for %s in `%s`", ([program, command]) => {
  const options = { allowedTools: ["Bash"], disallowedTools: ["Read(./secrets/**)", "Read(*.key)"] };
  const createProjectWithSecrets = (secretPaths) => {
    const project = createProject(secretPaths, options);
    writeFileSync(join(project.cwd, "../print.sh"), "find ../copy -type f -exec cat {} +");
    return project;
  };

  it.skipIf(!isInstalled(program))("omits exactly the restricted files", () => {
    const project = createProjectWithSecrets(["secrets/token", "secrets/deep/other", "src/a.key"]);
    writeFiles(project.cwd, ["src/secrets/notes"], ORDINARY_TEXT);
    expectExactSuggestion(project, command);
  });

  it.skipIf(!isInstalled(program))("quotes file names that are shell or glob syntax", () => {
    const names = ["-rf", "it's", 'a "b"', "$(touch made)", "`touch made`", "a;b", "{a,b}", "!", "~", "=ls", "é"];
    const globNames = program === "rsync" ? [] : ["[r]", "*", "a\\b"];
    for (const name of [...names, ...globNames]) {
      const project = createProjectWithSecrets([`${name}.key`]);
      expectExactSuggestion(project, command);
      expect(readdirSync(project.cwd)).not.toContain("made");
    }
  });
});

it("excludes many restricted files by their rule's glob, or by their common name", () => {
  const indexes = Array.from({ length: 40 }, (_, index) => index);
  const paths = indexes.flatMap((index) => [`apps/${index}/.env`, `keys/${index}.key`]);
  const project = createProject(paths, { disallowedTools: ["Read(*.key)"] });
  expect(project.checkCommand("grep -r password .").suggestedCommand).toBe(
    "grep -r password . --exclude='*.key' --exclude=.env",
  );
  expectExactSuggestion(project, "grep -r password .");
});

it("keeps a newline in a file name out of the suggestion", () => {
  const project = createProject(["a\nrm b.env"]);
  expect(project.checkCommand("grep -rh password .").suggestedCommand).toBe(
    "grep -rh password . --exclude='a*rm b.env'",
  );
  expectExactSuggestion(project, "grep -rh password .");
});

it("does not allow a list in which a name splits into a protected path", () => {
  const { cwd, checkCommand } = createProject();
  const names = Array.from({ length: 5100 }, (_, index) => `data/${index}`);
  writeFiles(cwd, names, "");
  expect(checkCommand("find data -type f | xargs cat").decision).toBe("allow");
  writeFiles(cwd, ["data/a .e'n'v"], "");
  expect(checkCommand("find data -type f | xargs cat").decision).toBe("ask");
}, 60_000);

it("finds a file that was created after the previous call", () => {
  const { cwd, checkCommand } = createProject([]);
  expect(checkCommand("rg password").decision).toBe("allow");
  writeFiles(cwd, ["src/deep/profiles.yml"], SECRET_TEXT);
  expect(checkCommand("rg password").suggestedCommand).toBe("rg password -g '!/src/deep/profiles.yml'");
});

describe("ripgrep's configuration outside the project", () => {
  it("applies the arguments in RIPGREP_CONFIG_PATH", () => {
    const { cwd, checkCommand } = createProject([".env"], { env: { RIPGREP_CONFIG_PATH: "../rgrc" } });
    const checkWithConfig = (text) => {
      writeFileSync(join(cwd, "../rgrc"), text);
      return checkCommand("rg password").decision;
    };
    expect(["--smart-case\n", "# note\n--hidden\n", "--unknown\n"].map(checkWithConfig)).toEqual([
      "allow",
      "deny",
      "deny",
    ]);
    expect(checkCommand("rg --no-config password").decision).toBe("allow");
  });

  it.each([
    ["the default global ignore file", "home/.config/git/ignore"],
    ["the file that core.excludesFile names", "home/excludes"],
    ["the repository's info/exclude", "project/.git/info/exclude"],
    ["an .ignore file in an ancestor", ".ignore"],
  ])("applies %s", (_title, path) => {
    const { cwd, home, checkCommand } = createProject([".env", "profiles.yml"]);
    if (path === "home/excludes") writeFiles(home, [".gitconfig"], "[core]\n\texcludesFile = ~/excludes\n");
    writeFiles(join(cwd, ".."), [path], "profiles.yml\n");
    expect(checkCommand("rg password").decision).toBe("allow");
    writeFiles(join(cwd, ".."), [path], "profiles.yml\n!.env\n");
    expect(checkCommand("rg password").suggestedCommand).toBe("rg password -g '!/.env'");
  });

  it("does not apply .gitignore outside a repository", () => {
    const { cwd, checkCommand } = createProject(["profiles.yml"]);
    writeFiles(cwd, [".gitignore"], "profiles.yml\n");
    rmSync(join(cwd, ".git"), { recursive: true });
    expect(checkCommand("rg password").decision).toBe("deny");
    expect(checkCommand("rg --no-require-git password").decision).toBe("allow");
  });
});

describe("a traversal that cannot be completed", () => {
  it("gets a suggestion by pattern past the budget, and prunes an ignored directory", () => {
    const project = createProject(["secrets/a", "node_modules/z/y/.env"], { disallowedTools: ["Read(secrets/**)"] });
    const { cwd, policy, checkCommand, runCommand } = project;
    writeFiles(cwd, [".gitignore"], "node_modules\n");
    // Hard links are faster to create than files, and 400 directories of 330 entries exceed the budget.
    for (let directoryIndex = 0; directoryIndex < 400; directoryIndex++) {
      const directory = join(cwd, `node_modules/${directoryIndex}`);
      writeFiles(directory, ["0"], "");
      for (let index = 1; index < 330; index++) linkSync(join(directory, "0"), join(directory, `${index}`));
    }
    const { decision, reason, effects, suggestedCommand } = checkCommand("grep -rs password .");
    expect(decision).toBe("deny");
    expect(reason).toContain("exceeds the traversal limit");
    expect(effects).toContainEqual({ action: "unknown", target: "its directory tree exceeds the traversal limit" });
    expect(suggestedCommand.length).toBeLessThan(400);
    expect(checkCommand(suggestedCommand).decision).toBe("allow");
    expect(runCommand("bash", suggestedCommand)).toContain("src/a.ts");
    expect(runCommand("bash", suggestedCommand)).not.toContain(SECRET);

    expect(checkCommand("rg password").suggestedCommand).toBe("rg password -g '!/secrets'");
    for (const command of ["rg -uu password", "find . -type f -exec cat {} +", "rg -u -t js password node_modules"]) {
      expect(checkCommand(checkCommand(command).suggestedCommand).decision, command).toBe("allow");
    }
    expect(checkCommand("grep -Rs password node_modules").decision).toBe("ask");
    expect(policy.check("Grep", { pattern: "password", include: "*.ts" }).decision).toBe("allow");
    expect(policy.check("Grep", { pattern: "password", path: "node_modules" }).decision).toBe("deny");
  }, 180_000);

  it("is not allowed at a symlink loop that the program follows", () => {
    const { cwd, checkCommand } = createProject([]);
    symlinkSync("..", join(cwd, "src/deep/parent"));
    symlinkSync("self", join(cwd, "self"));
    expect(checkCommand("grep -R password src")).toMatchObject({
      decision: "ask",
      reason: expect.stringContaining("ancestors"),
    });
    expect(checkCommand("rg -L --max-depth 1 password").decision).toBe("ask");
    expect(checkCommand("grep -r password .").decision).toBe("allow");
  });

  it.each([
    ["a FIFO", (path) => execFileSync("mkfifo", [path])],
    ["a symlink to a device", (path) => symlinkSync("/dev/zero", path)],
    ["too large", (path) => writeFileSync(path, "a\n".repeat(200_000))],
  ])("is not allowed if .gitignore is %s", (_title, createFile) => {
    const { cwd, checkCommand } = createProject([]);
    createFile(join(cwd, "src/.gitignore"));
    expect(checkCommand("rg password")).toMatchObject({
      decision: "deny",
      reason: expect.stringContaining("src/.gitignore"),
    });
  });

  it.skipIf(process.getuid?.() === 0)("is not allowed at a directory without read permission", () => {
    const { cwd, checkCommand } = createProject([]);
    chmodSync(join(cwd, "src/deep"), 0);
    onTestFinished(() => chmodSync(join(cwd, "src/deep"), 0o700));
    expect(checkCommand("grep -r password .")).toMatchObject({
      decision: "deny",
      reason: expect.stringContaining("cannot be read"),
    });
  });
});

describe("the verdict", () => {
  const options = { disallowedTools: ["Read(secrets/**)"] };

  it("names the files, the rule and the suggestion", () => {
    const { cwd, checkCommand } = createProject([".env", "secrets/a"], options);
    const suggestedCommand = "grep -r a . --exclude=.env --exclude-dir=secrets";
    expect(checkCommand("grep -r a .")).toEqual({
      decision: "deny",
      rule: "Read(secrets/**)",
      reason: `The call reads restricted files: \`.env\` (protected), \`secrets\` (denied by \`Read(secrets/**)\`). Run this command instead, which excludes only those files: ${suggestedCommand}`,
      effects: [
        { action: "run", target: "grep -r a ." },
        ...["", ".env", "secrets/a"].map((path) => ({ action: "read", target: join(cwd, path) })),
      ],
      suggestedCommand,
    });
  });

  it("tells Grep which path or include to use", () => {
    const { policy } = createProject(["profiles.yml", "secrets/a"], options);
    expect(policy.check("Grep", { pattern: "a" }).reason).toMatch(
      /Search again with a narrower `path`, such as `src`, or with a narrower `include`, such as `\*.md`, `\*.ts`\.$/,
    );
  });
});

describe("in a session", () => {
  const SEARCH = createBashCall("grep -r a .");

  it("denies without asking, tells the agent the suggestion, and runs it", async () => {
    const { options } = createProject();
    const canUseTool = () => expect.unreachable();
    const steps = [SEARCH, createBashCall("grep -r a . --exclude=.env")];
    const { calls, ran } = await runScriptedTurn(steps, { ...options, canUseTool });
    expect(ran).toEqual([false, true]);
    expect(calls[0].told).toContain("grep -r a . --exclude=.env");
  });

  it("asks about a call that no rule allows, with the restricted files among its effects", async () => {
    const { cwd, options } = createProject([".env"], { allowedTools: ["Read"] });
    const contexts = [];
    const canUseTool = (_tool, _input, context) => {
      contexts.push(context);
      return { behavior: "allow" };
    };
    expect((await runScriptedTurn([SEARCH], { ...options, canUseTool })).ran).toEqual([true]);
    expect(contexts[0].call.effects).toContainEqual({ action: "read", target: join(cwd, ".env") });
    expect(contexts[0].suggestedRule).toBeUndefined();
  });

  it("does not let a grant cover the restricted files", async () => {
    const { options } = createProject([".env"], { allowedTools: ["Read"] });
    const canUseTool = () => ({ behavior: "allow", remember: ["Bash(grep:*)"] });
    const { ran, calls } = await runScriptedTurn([createBashCall("grep -r a src"), SEARCH], { ...options, canUseTool });
    expect(ran).toEqual([true, false]);
    expect(calls[1].told).toContain("--exclude=.env");
  });

  it("lifts the protected list in bypass mode, and no deny rule", async () => {
    const { options } = createProject([".env", "secrets/a"], { disallowedTools: ["Read(secrets/**)"] });
    const steps = [SEARCH, createBashCall("grep -r a . --exclude-dir=secrets")];
    for (const allowedTools of [undefined, READ_ONLY_TOOLS]) {
      const { ran, calls } = await runScriptedTurn(steps, { ...options, allowedTools, ...BYPASS_OPTIONS });
      expect(ran).toEqual([false, true]);
      expect(calls[0].told).toMatch(/: grep -r a \. --exclude-dir=secrets$/);
    }
  });

  it("suggests the command in plan mode", async () => {
    const { options } = createProject();
    const steps = [SEARCH, createBashCall("grep -r a . --exclude=.env")];
    const { ran, calls } = await runScriptedTurn(steps, { ...options, permissionMode: "plan" });
    expect(ran).toEqual([false, true]);
    expect(calls[0].told).toContain("--exclude=.env");
  });

  it("does not leave the call to the CLI if there is no handler and no rule", async () => {
    const { options } = createProject(["profiles.yml"], { allowedTools: undefined });
    const grepCall = { tool: "Grep", input: { pattern: "a" } };
    const { ran, calls } = await runScriptedTurn([SEARCH, grepCall], options);
    expect(ran).toEqual([false, false]);
    expect(calls[0].told).toContain("grep -r a . --exclude=profiles.yml");
    expect(calls[1].told).toContain("a narrower `path`");
  });
});
