import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, inject, test } from "vitest";
import { CONFORMING_TURNS } from "../support/doctor.ts";
import { getFixturePath } from "../support/processes.ts";
import { createScriptedCli } from "../support/session.ts";
import { createEnvForNode, createEnvWithoutCompilers, runProgram } from "./support/commands.ts";
import {
  createScratchDirectory,
  createTarballProject,
  getBinPath,
  getInstalledPath,
  runVitest,
  TOOLS,
} from "./support/project.ts";

const tarball = inject("tarball");
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

describe("installed with no compilers and no scripts", () => {
  let project: string;
  beforeAll(async () => {
    project = await createTarballProject(TOOLS.typescript, await createEnvWithoutCompilers(inject("scratch")));
  });

  test("it installs none of its optional peer dependencies", () => {
    expect(["zod", "redis", "pg"].filter((name) => existsSync(join(project, "node_modules", name)))).toEqual([]);
  });

  test("it has no install script", () => {
    const { packages } = readJson(join(project, "package-lock.json"));
    expect(packages["node_modules/cortex-code-agent-sdk"]).not.toHaveProperty("hasInstallScript");
  });

  test("it is private, which makes npm refuse to publish it", () => {
    expect(readJson(getInstalledPath(project, "package.json")).private).toBe(true);
  });

  test("its command runs the check, replay and doctor subcommands", async () => {
    writeFileSync(join(project, "settings.json"), JSON.stringify({ permissions: { allow: ["Bash(curl:*)"] } }));
    const runCommand = (...args) =>
      runProgram([getBinPath(project, "cortex-approvals"), ...args], project, { TMPDIR: createScratchDirectory() });
    expect((await runCommand("check", "--settings", "settings.json", "Bash", "curl a")).stdout).toMatch(
      /^verdict +allow/,
    );
    await expect(
      runCommand("replay", "--settings", "settings.json", getFixturePath("stored-formats/audit-0.1.0.jsonl")),
    ).rejects.toThrow("saves 1 prompt");
    expect((await runCommand("doctor", "--cli", createScriptedCli(CONFORMING_TURNS).path)).stdout).toContain(
      "0 contradicted, 0 not seen",
    );
  });

  test.each([
    ["nodenext", "nodenext"],
    ["preserve", "bundler"],
  ])("a strict project type-checks with module %s", async (module, resolution) => {
    await runProgram([getBinPath(project, "tsc"), "--module", module, "--moduleResolution", resolution], project);
  });

  describe.each(Object.entries(inject("nodes")))("on Node %s", (_version, node) => {
    test.each(["forks", "threads"])("the approval flow passes in vitest's %s pool", async (pool) => {
      const report = await runVitest(project, [`--pool=${pool}`], createEnvForNode(node));
      expect(report).toMatchObject({ success: true, numPassedTests: 1 });
    });
  });
});

test("a default install does not warn about install scripts", async () => {
  const project = createScratchDirectory();
  writeFileSync(join(project, "package.json"), "{}");
  const { stderr } = await runProgram(["npm", "install", "--prefer-offline", "--no-audit", tarball.path], project);
  expect(stderr).not.toMatch(/install.scripts/);
  // Older versions of npm never warn, so this also checks for the scripts that npm 11.19 reports.
  const { scripts } = readJson(getInstalledPath(project, "package.json"));
  expect(["preinstall", "install", "postinstall", "prepare"].filter((name) => name in scripts)).toEqual([]);
});

describe.each(["typescript@5.4.5", "typescript@5.9.3"])("with %s", (typescript) => {
  test("programs written for the vendor's API compile", async () => {
    const project = await createTarballProject([typescript, ...TOOLS.types]);
    cpSync(new URL("../fixtures/types", import.meta.url), project, { recursive: true });
    const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--skipLibCheck"];
    await runProgram(
      [getBinPath(project, "tsc"), ...flags, ...readdirSync(new URL("../fixtures/types", import.meta.url))],
      project,
    );
  });
});

describe("as a package", () => {
  let project: string;
  beforeAll(async () => {
    project = await createTarballProject(TOOLS.linters);
  });

  test("it contains only the distributable files", () => {
    const expectedPathPattern =
      /^(dist\/.+\.(js|d\.ts)|native\/.+\.node|docs\/.+|index\.d\.ts|package\.json|LICENSE|[A-Z]+\.md)$/;
    expect(tarball.files.filter((file) => !expectedPathPattern.test(file))).toEqual([]);
    expect(tarball.files).toContain("LICENSE");
  });

  test("publint has no errors and no warnings", async () => {
    await runProgram([getBinPath(project, "publint"), "run", tarball.path, "--strict"], project);
  });

  test("attw resolves the types under every module resolution mode", async () => {
    await runProgram([getBinPath(project, "attw"), tarball.path, "--no-definitely-typed"], project);
  });
});
