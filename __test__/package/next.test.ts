import { once } from "node:events";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { runProgram } from "./support/commands.ts";
import { expectCleanupAfterKill, expectSuccessfulSession, listenOnLoopback, startHost } from "./support/hosts.ts";
import { createScratchDirectory, createTarballProject, getBinPath, TOOLS } from "./support/project.ts";

const EXTERNAL_SETTING = 'serverExternalPackages: ["cortex-code-agent-sdk"]';

let project: string;

beforeAll(async () => {
  project = await createTarballProject(TOOLS.next);
  // Next.js would install TypeScript if tsconfig.json existed.
  rmSync(join(project, "tsconfig.json"));
});

/**
 * Builds with `bundler`, moves the standalone output outside the project so that it cannot resolve the project's
 * node_modules, and resolves to its path.
 */
async function buildStandalone(bundler, setting = "") {
  writeFileSync(join(project, "next.config.mjs"), `export default { output: "standalone", ${setting} };`);
  await runProgram([getBinPath(project, "next"), "build", `--${bundler}`], project);
  const deploymentDirectory = join(createScratchDirectory(), "deployed");
  renameSync(join(project, ".next", "standalone"), deploymentDirectory);
  return deploymentDirectory;
}

async function startServer(deploymentDirectory, env = {}) {
  const { server, port } = await listenOnLoopback();
  await once(server.close(), "close");
  const host = startHost([process.execPath, "server.js"], deploymentDirectory, {
    ...env,
    HOSTNAME: "127.0.0.1",
    PORT: port,
  });
  const origin = `http://127.0.0.1:${port}`;
  await expect.poll(() => fetch(origin)).toBeDefined();
  return { host, runSession: async () => (await fetch(`${origin}/session`, { method: "POST" })).text() };
}

describe.each([
  ["turbopack", "no configuration", ""],
  ["turbopack", "the package left external", EXTERNAL_SETTING],
  ["webpack", "the package left external", EXTERNAL_SETTING],
])("a standalone build by %s with %s", (bundler, _description, setting) => {
  let deploymentDirectory: string;
  beforeAll(async () => {
    deploymentDirectory = await buildStandalone(bundler, setting);
  });

  test("runs a session in a route", () =>
    expectSuccessfulSession(async (env) => (await startServer(deploymentDirectory, env)).runSession()));

  test("leaks no process when it is killed", () =>
    expectCleanupAfterKill(async (env) => {
      const { host, runSession } = await startServer(deploymentDirectory, env);
      // The request rejects when the server is killed.
      runSession().catch(() => {});
      return host;
    }));
});

test("a standalone build by webpack with no configuration names the setting that it needs", async () => {
  const { runSession } = await startServer(await buildStandalone("webpack"));
  expect(await runSession()).toContain(EXTERNAL_SETTING);
});
