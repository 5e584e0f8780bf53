// Creates consumer projects outside the repository that depend on the package.

import { cpSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";
import { REPOSITORY_ROOT, runProgram } from "./commands.ts";

const { packages: lockedPackages } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, "package-lock.json"), "utf8"));
const getLockedSpecifier = (name) => `${name}@${lockedPackages[`node_modules/${name}`].version}`;

/** npm specifiers of the tools under test. They are not in `devDependencies`, which every git install downloads. */
export const TOOLS = {
  typescript: ["typescript", "vitest", "@types/node"].map(getLockedSpecifier),
  linters: ["publint@0.3.25", "@arethetypeswrong/cli@0.18.5"],
  esbuild: ["esbuild@0.28.2"],
  next: ["next@16.5.3", "react@19.3.1", "react-dom@19.3.1"],
  jest: ["jest@30.5.2"],
  types: ["@types/node", "zod"].map(getLockedSpecifier),
  bun: ["bun@1.5.0"],
};

export const createScratchDirectory = () => mkdtempSync(join(inject("scratch"), "directory-"));

export const getBinPath = (project, name) => join(project, "node_modules", ".bin", name);

export const getInstalledPath = (project, ...path) => join(project, "node_modules", "cortex-code-agent-sdk", ...path);

/** Copies ../consumer to a new directory, runs `npm install` with `installArgs`, and resolves to the directory. */
export async function createProject(installArgs, env = {}) {
  const project = createScratchDirectory();
  cpSync(new URL("../consumer", import.meta.url), project, { recursive: true });
  await runProgram(["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...installArgs], project, env);
  return project;
}

export const createTarballProject = (tools = [], env = {}) =>
  createProject(["--ignore-scripts", inject("tarball").path, ...tools], env);

/** Runs approval-flow.test.ts in `project`, and resolves to vitest's JSON report. */
export async function runVitest(project, flags = [], env = {}) {
  const { stdout } = await runProgram(
    [getBinPath(project, "vitest"), "run", "--reporter=json", ...flags],
    project,
    env,
  );
  return JSON.parse(stdout);
}
