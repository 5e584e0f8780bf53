import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, inject, test } from "vitest";
import { createEnvWithoutCompilers, REPOSITORY_ROOT, runProgram } from "./support/commands.ts";
import { createProject, createScratchDirectory, getBinPath, runVitest, TOOLS } from "./support/project.ts";

let url: string;

// Commits the working tree to a new repository, so that uncommitted changes are tested too.
beforeAll(async () => {
  const repository = createScratchDirectory();
  const { stdout } = await runProgram(
    ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
    REPOSITORY_ROOT,
  );
  for (const file of stdout.split("\0")) {
    if (file && existsSync(join(REPOSITORY_ROOT, file))) cpSync(join(REPOSITORY_ROOT, file), join(repository, file));
  }
  const gitConfig = ["user.name=Test", "user.email=test@example.com", "commit.gpgSign=false"];
  const runGit = (...args) =>
    runProgram(["git", ...gitConfig.flatMap((setting) => ["-c", setting]), ...args], repository);
  await runGit("init");
  await runGit("add", "--all");
  await runGit("commit", "--message=Snapshot");
  url = `git+${pathToFileURL(repository)}`;
});

test("a git install builds the package, and a strict project type-checks and runs the approval flow", async () => {
  // `CARGO_TARGET_DIR` persists between runs, so only the first run compiles the dependencies.
  const CARGO_TARGET_DIR = join(REPOSITORY_ROOT, "target", "git-install");
  const project = await createProject([url, ...TOOLS.typescript], { CARGO_TARGET_DIR });
  await runProgram([getBinPath(project, "tsc")], project);
  expect(await runVitest(project)).toMatchObject({ success: true, numPassedTests: 1 });
}, 1_800_000);

test("a git install without cargo fails with a message that names rustup and the tarball", async () => {
  const install = createProject([url], await createEnvWithoutCompilers(inject("scratch")));
  await expect(install).rejects.toThrow(/`cargo` is not on PATH.*rustup\.rs.*tarball/s);
});
