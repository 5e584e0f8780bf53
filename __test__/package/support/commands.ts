import { execFile } from "node:child_process";
import { mkdtempSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY_ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** `process.env` without the variables that vitest sets, and with telemetry disabled. */
export const USER_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VITEST|NODE_ENV$|NODE_PATH$)/.test(name))),
  NEXT_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
};

/** Runs `program` in `cwd`, and resolves to `{ stdout, stderr }`. On failure, the error message includes both. */
export function runProgram([program, ...args], cwd, env = {}) {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env: { ...USER_ENV, ...env }, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve({ stdout, stderr });
    });
  });
}

/** Installs Node `version` unless it is cached, and resolves to the path of its executable. */
export async function installNodeVersion(version) {
  const { stdout } = await runProgram([join(REPOSITORY_ROOT, ".ci", "provide"), `node-${version}`], REPOSITORY_ROOT);
  return join(stdout.trim(), "node");
}

/** Returns an environment whose `PATH` starts with the directory of the executable `node`. */
export const createEnvForNode = (node) => ({ PATH: dirname(node) + delimiter + process.env.PATH });

/** Resolves to an environment whose `PATH` has npm and git, but neither Rust nor a C compiler. */
export async function createEnvWithoutCompilers(scratchDirectory) {
  const PATH = mkdtempSync(join(scratchDirectory, "bin-"));
  // git's shell scripts need `basename`, `sed` and `uname`.
  for (const program of ["node", "npm", "git", "sh", "basename", "sed", "uname"]) {
    const { stdout } = await runProgram(["sh", "-c", `command -v ${program}`], scratchDirectory);
    symlinkSync(stdout.trim(), join(PATH, program));
  }
  return { PATH };
}
