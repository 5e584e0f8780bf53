// Finds and loads the native binary, on first use.

import { closeSync, existsSync, openSync, readSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { CortexCodeError, describeError } from "./errors.js";
import type { Addon } from "./native.js";

const PACKAGE_NAME = "cortex-code-agent-sdk";
const SUPPORTED_PLATFORMS = ["linux", "darwin", "win32"];
const RELEASE_TARGETS = "Linux (glibc and musl) and macOS on x64 and arm64, and Windows on x64";

let cachedAddon: { addon: Addon; path: string } | undefined;

export function loadAddon(): { addon: Addon; path: string } {
  if (cachedAddon) return cachedAddon;
  const path = findBinary();
  const module = { exports: {} };
  try {
    process.dlopen(module, path);
  } catch (cause) {
    const advice = `Reinstall ${PACKAGE_NAME}, or install it from its git URL to build it from source (needs Rust).`;
    throw createUnavailableError(`${path} could not be loaded (${describeError(cause)}). ${advice}`, cause);
  }
  cachedAddon = { addon: module.exports as Addon, path };
  cachedAddon.addon.keepAddonOpen(path);
  return cachedAddon;
}

/** The name includes the package version, so a bundle never loads the binary of another release. */
export function getBinaryName(): string {
  return `${getTargetName()}-${require("../../package.json").version}.node`;
}

function getTargetName(): string {
  const libc = process.platform !== "linux" ? "" : usesMusl() ? "-musl" : "-gnu";
  return `${process.platform}-${process.arch}${libc}`;
}

/** Searches the first 4 KiB of `process.execPath` for musl's dynamic linker. `process.report` is much slower. */
function usesMusl(): boolean {
  const header = Buffer.alloc(4096);
  try {
    const descriptor = openSync(process.execPath, "r");
    readSync(descriptor, header);
    closeSync(descriptor);
  } catch {
    // The executable was replaced or is not readable. Assume glibc, the more common libc.
  }
  return header.includes("/ld-musl-");
}

function findBinary(): string {
  if (!SUPPORTED_PLATFORMS.includes(process.platform)) {
    throw createUnavailableError(
      `The platform "${process.platform}" is not supported. Supported platforms: ${RELEASE_TARGETS}.`,
    );
  }
  const name = getBinaryName();
  const packagedPath = getPackagedBinaryPath(name);
  if (packagedPath && existsSync(packagedPath)) return packagedPath;
  if (!isBundled()) {
    throw createUnavailableError(
      `${packagedPath} is missing. A release tarball has binaries for ${RELEASE_TARGETS}. ` +
        "A tarball from `npm pack` has only the binary for the platform on which it was packed. " +
        "Install a release, or install from the git URL to build it from source (needs Rust).",
    );
  }
  const nearbyPath = listPathsNearBundle(name).find(existsSync);
  if (nearbyPath) return nearbyPath;
  throw createUnavailableError(
    `The package has been bundled, and its native/${name} is neither beside the bundle nor in a node_modules above ` +
      `it. Keep the package out of the bundle and install it where the program runs. In next.config: ` +
      `serverExternalPackages: ["${PACKAGE_NAME}"]. With esbuild: --external:${PACKAGE_NAME}.`,
  );
}

/** Next.js statically analyses this `require` and `join` to trace files for a standalone build. Keep their syntax. */
function getPackagedBinaryPath(name: string): string | undefined {
  // An ES module bundle has neither `__dirname` nor `require`.
  if (typeof __dirname !== "string") return undefined;
  return require("node:path").join(__dirname, "..", "..", "native", name);
}

function isBundled(): boolean {
  return typeof __filename !== "string" || module.filename !== __filename;
}

/** The candidates never derive from the working directory, where the agent could write a malicious binary. */
function listPathsNearBundle(name: string): string[] {
  // Some bundlers replace `__filename` with a nonexistent path. Fall back to the main script, `process.argv[1]`.
  const scripts = [typeof __filename === "string" ? __filename : "", process.argv[1] ?? ""];
  const script = scripts.find((path) => isAbsolute(path) && existsSync(path));
  if (!script) return [];
  let directory = dirname(realpathSync(script));
  const paths = [join(directory, name)];
  for (let child = ""; directory !== child; child = directory, directory = dirname(directory)) {
    paths.push(join(directory, "node_modules", PACKAGE_NAME, "native", name));
  }
  return paths;
}

function createUnavailableError(reason: string, cause?: unknown): CortexCodeError {
  return new CortexCodeError("ADDON_UNAVAILABLE", `${PACKAGE_NAME} cannot run on ${getTargetName()}. ${reason}`, {
    cause,
  });
}
