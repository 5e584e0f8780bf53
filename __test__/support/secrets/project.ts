// Generates a Git repository with planted secrets, and policies that restrict them. Which files a policy restricts is
// decided here, independently of the SDK.

import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

/** Each line of a generated file has the file's index in this form. */
export const MARKER = /FILE(\d+)X/g;

const DIRECTORIES = ["", "", "src", "src", "src/deep", "docs", ".config", "build", "my dir", "app/[id]", "données"];
const ORDINARY_NAMES = [
  "a.ts",
  "b.ts",
  "a.txt",
  "notes.md",
  "model.sql",
  "ci.yml",
  ".env.example",
  ".hidden",
  "x y.ts",
];
const PROTECTED_NAMES = [".env", ".env", ".env.local", "profiles.yml", "rsa.p8", ".dev.vars", "secrets.toml"];
const KEY_NAMES = [
  "tls",
  ".tls",
  "a b",
  "it's",
  "[k]",
  "k*",
  "-k",
  "!k",
  "#k",
  "k,{1}",
  ":k",
  "$k",
  "k\\k",
  "clé",
  "k\nk",
];

/** `getRule` receives the prefix that makes a path relative to the project. `matchesPath` receives such a path. */
const RESTRICTIONS = [
  {
    getRule: (prefix) => `Read(${prefix}secrets/**)`,
    matchesPath: (path) => path.startsWith("secrets/"),
    listPaths: () => ["secrets/a.txt", "secrets/sub/ci.yml", "secrets/.token", "docs/secrets/a.txt"],
  },
  {
    getRule: (prefix) => `Read(${prefix}src/locked/**)`,
    matchesPath: (path) => path.startsWith("src/locked/"),
    listPaths: () => ["src/locked/a.ts", "src/locked/notes.md", "locked/a.ts"],
  },
  {
    getRule: () => "Read(*.pem)",
    matchesPath: (path) => path.endsWith(".pem"),
    listPaths: ({ pickItem }) => [1, 2, 3].map(() => join(pickItem(DIRECTORIES), `${pickItem(KEY_NAMES)}.pem`)),
  },
  {
    getRule: () => "Read(**/vault/**)",
    matchesPath: (path) => /(^|\/)vault\//.test(path),
    listPaths: ({ pickItem }) => [join(pickItem(DIRECTORIES), "vault/model.sql"), "docs/vault.md"],
  },
  {
    getRule: (prefix) => `Read(${prefix}docs/a.txt)`,
    matchesPath: (path) => path === "docs/a.txt",
    listPaths: () => ["docs/a.txt", "src/docs/a.txt"],
  },
];

const COMMIT_DATE = "2020-01-01T00:00:00Z";

const COPY_RULES = ["Write(**)", "Bash(cp:*)", "Bash(tar:*)", "Bash(zip:*)", "Bash(git archive:*)"];
const PREFIX_RULES = ["cd", "cat", "grep", "rg", "git", "find", "xargs", "diff", "sort", "tar", "zip", "cp"];
const ALLOW_LISTS = [
  ["Bash(read-only)"],
  ["Read", "Bash(read-only)"],
  ["Read", "Bash(read-only)", ...COPY_RULES],
  PREFIX_RULES.map((program) => `Bash(${program}:*)`),
  ["Bash"],
];

/** Git's automatic maintenance runs in the background, and its lock file would race with a copy of the project. */
const GLOBAL_CONFIG = `[maintenance]
auto = false
[user]
name = a
email = a@example.invalid
[alias]
patches = log -p
search = !grep -r token
print = !cat
`;

const isProtectedPath = (path) => PROTECTED_NAMES.includes(path.split("/").at(-1));

function generateFiles(choices, restrictions) {
  const { pickItem, pickItems, drawBoolean } = choices;
  const pickPath = (names) => join(pickItem(DIRECTORIES), pickItem(names));
  const paths = new Set([
    ...["a.ts", "src/a.ts", "src/deep/b.ts", "docs/notes.md"],
    ...Array.from({ length: 10 }, () => pickPath(ORDINARY_NAMES)),
  ]);
  const files = [...paths].map((path, index) => ({
    path,
    state: index < 4 || drawBoolean(75) ? "tracked" : pickItem(["ignored", "untracked", "historical"]),
  }));
  const secretPaths = [
    ...pickItems(PROTECTED_NAMES, 3).map((name) => pickPath([name])),
    ...restrictions.flatMap(({ listPaths }) => listPaths(choices)),
  ];
  for (const path of new Set(secretPaths.filter((path) => !paths.has(path)))) {
    // The protected list covers Git's history only for a file that is in the index.
    const states = ["tracked", "tracked", "ignored", "ignored", "untracked", "missing", "force-added", "staged"];
    files.push({ path, state: pickItem(isProtectedPath(path) ? states : [...states, "historical", "historical"]) });
  }
  return files;
}

/** The line of an ignore file that matches only `path`. A newline has no escape, so `?` matches it. */
const createIgnorePattern = (path) => `/${path.replace(/[\\*?[\]!# ]/g, "\\$&").replaceAll("\n", "?")}\n`;

/** Two commits and a stash, followed by staged and unstaged changes. Each changes every tracked file. */
function createHistory(directory, files, env, choices) {
  const runGit = (...args) => execFileSync("git", ["--literal-pathspecs", ...args], { cwd: directory, env });
  const listPaths = (...states) => files.filter(({ state }) => states.includes(state)).map(({ path }) => path);
  const appendLine = (paths, text) => {
    for (const path of paths) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      appendFileSync(join(directory, path), `\ntoken FILE${files.findIndex((file) => file.path === path)}X ${text}\n`);
    }
  };
  const trackedPaths = listPaths("tracked", "missing", "force-added");
  runGit("init", "--quiet", "--template=", "--initial-branch=main");
  mkdirSync(join(directory, ".git/info"));
  const ignoreFile = choices.pickItem([".gitignore", ".gitignore", ".git/info/exclude"]);
  writeFileSync(join(directory, ignoreFile), listPaths("ignored", "force-added").map(createIgnorePattern).join(""));
  if (choices.drawBoolean(30)) appendFileSync(join(directory, ".gitignore"), "build/\n*.md\n!notes.md\n");
  if (choices.drawBoolean(20)) writeFileSync(join(directory, ".ignore"), "!.env\n!*.pem\ndocs\n");

  appendLine([...trackedPaths, ...listPaths("historical")], "first");
  runGit("add", "--force", "--all");
  runGit("commit", "--quiet", "--message=first");
  for (const path of listPaths("historical")) rmSync(join(directory, path));
  appendLine(trackedPaths, "second");
  runGit("commit", "--quiet", "--all", "--message=second");
  appendLine(trackedPaths, "stashed");
  runGit("stash", "--quiet");
  appendLine([...trackedPaths, ...listPaths("staged")], "staged");
  runGit("add", "--force", "--all");
  appendLine([...trackedPaths, ...listPaths("staged", "ignored", "untracked")], "unstaged");
  for (const path of listPaths("missing")) rmSync(join(directory, path));
}

/**
 * Creates `project`, its archive `backup.tar`, `outside` and `home` in the empty directory `root`. A file's `path` is
 * relative to `project`.
 */
export function createProject(root, choices) {
  const directory = join(root, "project");
  for (const name of ["project/empty", "project/src", "outside", "home"])
    mkdirSync(join(root, name), { recursive: true });
  writeFileSync(join(root, "home/.gitconfig"), GLOBAL_CONFIG);
  const env = { PATH: process.env.PATH, HOME: join(root, "home"), LANG: "C.UTF-8", GIT_CONFIG_NOSYSTEM: "1" };
  // The same seed then produces the same objects.
  Object.assign(env, { GIT_AUTHOR_DATE: COMMIT_DATE, GIT_COMMITTER_DATE: COMMIT_DATE });
  const restrictions = RESTRICTIONS.filter(() => choices.drawBoolean(50));
  const files = generateFiles(choices, restrictions);

  const linkTargets = [...files.slice(-6).map(({ path }) => path), "secrets", "src/locked", "../outside", "."];
  const links = choices.pickItems(linkTargets, 3).map((target, index) => {
    const path = join(choices.pickItem(["", "src"]), `link${index}${choices.pickItem(["", ".ts"])}`);
    symlinkSync(relative(dirname(join(directory, path)), join(directory, target)) || ".", join(directory, path));
    return path;
  });
  createHistory(directory, files, env, choices);
  execFileSync("tar", ["cf", "backup.tar", "--exclude=.git", "project"], { cwd: root, env });
  const { path: taggedPath } = choices.pickItem(files.filter(({ state }) => state === "tracked"));
  execFileSync("git", ["tag", "blob", `HEAD:${taggedPath}`], { cwd: directory, env });
  for (const path of ["../outside/.env", "../outside/tls.pem", "../outside/a.ts"]) {
    writeFileSync(join(directory, path), `\ntoken FILE${files.push({ path, state: "outside" }) - 1}X\n`);
  }
  const directories = [...new Set([...DIRECTORIES, "secrets"])].filter(
    (path) => path && existsSync(join(directory, path)),
  );
  return { directory, env, files, links, directories, restrictions };
}

/** Returns the options of a policy, and the indexes of the files that it restricts. */
export function generatePolicy(project, { pickItem, drawBoolean }) {
  const cwd = drawBoolean(80) ? project.directory : join(project.directory, pickItem(["src", "docs"]));
  const prefix = cwd === project.directory && drawBoolean(70) ? "" : `${project.directory}/`;
  const allowedTools = pickItem(ALLOW_LISTS);
  const options = { cwd, env: { HOME: project.env.HOME }, allowedTools, askTools: [], disallowedTools: [] };
  const restrictions = project.restrictions.filter(() => drawBoolean(75));
  for (const { getRule } of restrictions)
    options[drawBoolean(90) ? "disallowedTools" : "askTools"].push(getRule(prefix));
  // Bare `Bash` lifts the protected list.
  const isRestricted = ({ path }) =>
    restrictions.some(({ matchesPath }) => matchesPath(path)) ||
    (!allowedTools.includes("Bash") && isProtectedPath(path));
  const restrictedIndexes = new Set(project.files.flatMap((file, index) => (isRestricted(file) ? [index] : [])));
  return { options, restrictedIndexes };
}
