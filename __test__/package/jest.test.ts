import { beforeAll, expect, test } from "vitest";
import { runProgram } from "./support/commands.ts";
import { createTarballProject, getBinPath, TOOLS } from "./support/project.ts";

let project: string;

beforeAll(async () => {
  project = await createTarballProject(TOOLS.jest);
});

async function detectOpenHandles(env = {}) {
  const flags = ["--testMatch=**/*.jest.cjs", "--detectOpenHandles", "--forceExit", "--json"];
  const report = JSON.parse((await runProgram([getBinPath(project, "jest"), ...flags], project, env)).stdout);
  expect(report.numPassedTests).toBe(1);
  return report.openHandles.map(({ message }) => message);
}

test("Jest finds no open handle after close()", async () => {
  expect(await detectOpenHandles()).toEqual([]);
});

test("Jest reports a session that was left open", async () => {
  expect(await detectOpenHandles({ LEAVE_OPEN: "1" })).toContain("CortexCodeSession");
});
