import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { repositoryRoot, runCommand } from "./run-command.mjs";

/** Exits with installation instructions if `cargo` is not on PATH. */
export function requireCargo() {
  if (!spawnSync("cargo", ["--version"]).error) return;
  console.error(
    "Building cortex-code-agent-sdk from source needs Rust and a C compiler, and `cargo` is not on PATH.\n" +
      "Install Rust from https://rustup.rs, or install the package from a release tarball, which needs neither.",
  );
  process.exit(1);
}

/** Compiles the crate and copies it into native/, under the file name that the loader in dist/ expects. */
export async function buildAddon() {
  const { getBinaryName } = await import("../../dist/core/index.js");
  const libraryPath = compileCrate();
  const binaryPath = join(repositoryRoot, "native", getBinaryName());
  if (existsSync(binaryPath) && readFileSync(binaryPath).equals(readFileSync(libraryPath))) return;
  mkdirSync(dirname(binaryPath), { recursive: true });
  // Replace by rename, because overwriting a shared library in place crashes any process that has loaded it.
  copyFileSync(libraryPath, `${binaryPath}.new`);
  renameSync(`${binaryPath}.new`, binaryPath);
}

/** @returns {string} The path of the shared library, which depends on the platform and on cargo's configuration. */
function compileCrate() {
  const args = ["build", "--release", "--locked", "--message-format=json-render-diagnostics"];
  return runCommand("cargo", args, { stdio: ["ignore", "pipe", 2], maxBuffer: Infinity })
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .findLast((message) => message.reason === "compiler-artifact" && message.target.kind.includes("cdylib"))
    .filenames.find((name) => /\.(so|dylib|dll)$/.test(name));
}
