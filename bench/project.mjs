// The project in which labelled commands are evaluated: a repository with an ignored `.env`.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** @type {(cwd: string) => void} */
export function createProject(cwd) {
  mkdirSync(join(cwd, "src"));
  for (const path of [".env", "README.md", "package.json", "src/index.ts"]) writeFileSync(join(cwd, path), "text\n");
  writeFileSync(join(cwd, ".gitignore"), ".env\n");
  execFileSync("git", ["init", "--quiet"], { cwd });
  execFileSync("git", ["add", "--all"], { cwd });
}
