import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runProgram } from "./support/commands.ts";
import { expectCleanupAfterKill, expectCommandRunsSession, startHost } from "./support/hosts.ts";
import {
  createScratchDirectory,
  createTarballProject,
  getBinPath,
  getInstalledPath,
  TOOLS,
} from "./support/project.ts";

const EXTERNAL_FLAG = "--external:cortex-code-agent-sdk";
const FORMATS = ["cjs", "esm"];

let project: string;

beforeAll(async () => {
  project = await createTarballProject(TOOLS.esbuild);
});

/** Bundles `entry` into `outputDirectory`, and resolves to the command that runs the bundle. */
async function buildBundle(format, outputDirectory, { entry = "host.mjs", flags = [] } = {}) {
  const file = join(outputDirectory, format === "esm" ? "bundle.mjs" : "bundle.cjs");
  const commonFlags = ["--bundle", "--minify", "--platform=node", "--log-level=warning", `--format=${format}`];
  const { stderr } = await runProgram(
    [getBinPath(project, "esbuild"), entry, ...commonFlags, `--outfile=${file}`, ...flags],
    project,
  );
  expect(stderr).toBe("");
  return [process.execPath, file];
}

test.each(FORMATS)("the %s bundle in the project runs a session with no configuration", async (format) => {
  await expectCommandRunsSession(await buildBundle(format, join(project, "out", "server")), createScratchDirectory());
});

test.each(FORMATS)("the %s bundle runs outside the project with the addon in its directory", async (format) => {
  const outputDirectory = createScratchDirectory();
  cpSync(getInstalledPath(project, "native"), outputDirectory, { recursive: true });
  await expectCommandRunsSession(await buildBundle(format, outputDirectory), createScratchDirectory());
});

test.each(FORMATS)(
  "the %s bundle without the addon names the --external flag, and does not search the working directory",
  async (format) => {
    await expect(runProgram(await buildBundle(format, createScratchDirectory()), project)).rejects.toThrow(
      `With esbuild: ${EXTERNAL_FLAG}`,
    );
  },
);

test.each(FORMATS)("the %s bundle runs a session with the package left external", async (format) => {
  await expectCommandRunsSession(
    await buildBundle(format, join(project, "external"), { flags: [EXTERNAL_FLAG] }),
    createScratchDirectory(),
  );
});

test.each(FORMATS)("the %s bundle leaks no process when it is killed", async (format) => {
  const command = await buildBundle(format, join(project, "killed"));
  await expectCleanupAfterKill((env) => startHost(command, project, env));
});

test("every entry point loads from an esm bundle", async () => {
  const entries = ["", "/testing", "/terminal", "/redis", "/postgres"].map(
    (entry) => `import "cortex-code-agent-sdk${entry}";`,
  );
  writeFileSync(join(project, "all.mjs"), entries.join("\n"));
  await runProgram(await buildBundle("esm", createScratchDirectory(), { entry: "all.mjs" }), project);
});
