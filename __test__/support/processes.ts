import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const getFixturePath = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

/** Returns session options that run `faulty-cli.cjs` with `$FAULT` set to `fault`. */
export const createFaultyCliOptions = (fault, env = {}) => ({
  cliPath: getFixturePath("cli/faulty-cli.cjs"),
  env: { FAULT: fault, ...env },
});

/** Returns the running processes among `pids`. A zombie or dead process counts as exited. */
export function filterRunningPids(pids) {
  if (pids.length === 0 || !pids.every(Number.isInteger))
    throw new TypeError(`pids must be a non-empty array of integers, got [${pids}]`);
  const { stdout, error } = spawnSync("ps", ["-o", "pid=", "-o", "stat=", "-p", pids.join()], { encoding: "utf8" });
  if (error) throw error;
  return [...stdout.matchAll(/(\d+) +[^XZ\s]/g)].map(([, pid]) => Number(pid));
}

export const isRunning = (pid) => filterRunningPids([pid]).length > 0;

/** Runs Node with `args` until it exits, and resolves to its stdout. */
export async function runNode(...args) {
  return (await promisify(execFile)(process.execPath, args, { timeout: 50_000 })).stdout;
}
