import { join } from "node:path";
import { beforeAll, describe, expect, inject, test } from "vitest";
import { runProgram } from "./support/commands.ts";
import { expectCleanupAfterKill, expectCommandRunsSession, startHost } from "./support/hosts.ts";
import { createTarballProject, getBinPath, TOOLS } from "./support/project.ts";

let project: string;

beforeAll(async () => {
  project = await createTarballProject(TOOLS.bun);
  // `--ignore-scripts` skipped Bun's install script, which installs its executable.
  await runProgram([process.execPath, "install.js"], join(project, "node_modules", "bun"));
});

describe.each([
  ...Object.entries(inject("nodes")).map(([version, node]) => [`Node ${version}`, () => node]),
  ["Bun", () => getBinPath(project, "bun")],
])("%s", (_name, getRuntimePath) => {
  test("runs a session through import", () => expectCommandRunsSession([getRuntimePath(), "host.mjs"], project));

  test("runs a session in a worker thread", () => expectCommandRunsSession([getRuntimePath(), "worker.mjs"], project));

  test("runs a query and the scripted CLI through require, with no warning", async () => {
    expect(await runProgram([getRuntimePath(), "commonjs-host.cjs"], project)).toEqual({
      stdout: "Hello.\n",
      stderr: "",
    });
  });

  test("gets the same values from import and require at every entry point", async () => {
    const report = JSON.parse((await runProgram([getRuntimePath(), "entry-points.cjs"], project)).stdout);
    expect(Object.keys(report)).toEqual([".", "./testing", "./terminal", "./redis", "./postgres"]);
    for (const { required, imported } of Object.values(report)) {
      expect(required).not.toEqual([]);
      expect(imported).toEqual(required);
    }
  });

  test("leaks no process when it is killed", () =>
    expectCleanupAfterKill((env) => startHost([getRuntimePath(), "host.mjs"], project, env)));
});
