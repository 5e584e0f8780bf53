// vitest `globalSetup` for the package tests: packs the tarball and installs the `NODE_VERSIONS`.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installNodeVersion, REPOSITORY_ROOT, runProgram } from "./commands.ts";

/** 20.19 and 22.12 are the minimum versions in the `engines` field of package.json. */
const NODE_VERSIONS = ["20.19", "22.12", "24"];

export async function setup({ provide }) {
  const scratchDirectory = realpathSync(mkdtempSync(join(tmpdir(), "cortex-package-")));
  const { stdout } = await runProgram(
    ["npm", "pack", "--json", "--pack-destination", scratchDirectory],
    REPOSITORY_ROOT,
  );
  const [{ filename, files }] = JSON.parse(stdout);
  const nodePaths = {};
  for (const version of NODE_VERSIONS) nodePaths[version] = await installNodeVersion(version);

  provide("scratch", scratchDirectory);
  provide("tarball", { path: join(scratchDirectory, filename), files: files.map((file) => file.path) });
  provide("nodes", nodePaths);
  return () => rmSync(scratchDirectory, { recursive: true, force: true });
}
