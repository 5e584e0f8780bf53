import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repositoryRoot, runCommand } from "./run-command.mjs";

/** Runs `npm ci`, unless node_modules already matches the versions in the lockfile. */
export function installDependencies() {
  const installedPackages = readLockfilePackages("node_modules/.package-lock.json");
  const isUpToDate = Object.entries(readLockfilePackages("package-lock.json")).every(
    ([path, { version, optional }]) => path === "" || optional || installedPackages[path]?.version === version,
  );
  if (isUpToDate) return;
  // The explicit flags override those inherited from the parent npm process. `--ignore-scripts` prevents a recursive
  // build.
  runCommand("npm ci --ignore-scripts --include=dev --no-dry-run --no-global --no-audit --no-fund", [], {
    shell: true,
  });
}

/**
 * @param {string} lockfile
 * @returns {Record<string, { version: string, optional?: boolean }>}
 */
function readLockfilePackages(lockfile) {
  const path = join(repositoryRoot, lockfile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}
