// The CLI's program is protected from writes at each path from which a session can start it.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { afterEach, expect, it, vi } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { createBashCall, createWriteCall } from "../../support/tool-calls.js";

afterEach(() => vi.unstubAllEnvs());

/** Returns a project in which `bin/cortex` is a symlink to `lib/main`. */
function createProject() {
  const cwd = createTempDirectory();
  for (const directory of ["bin", "lib", "tools"]) mkdirSync(join(cwd, directory));
  writeFileSync(join(cwd, "lib/main"), "");
  symlinkSync("../lib/main", join(cwd, "bin/cortex"));
  return cwd;
}

function getDecisions(options, calls) {
  const policy = createPolicy({ allowedTools: ["Write", "Bash(rm:*)"], ...options });
  return calls.map(({ tool, input }) => policy.check(tool, input).decision);
}

const CALLS = [
  createWriteCall("bin/cortex"),
  createWriteCall("lib/main"),
  createBashCall("rm -r lib"),
  createWriteCall("bin/other"),
  createBashCall("rm -r tools"),
];

it.each([
  ["cliPath", (cwd) => ({ cliPath: join(cwd, "bin/cortex") })],
  ["CORTEX_CODE_CLI_PATH in env", (cwd) => ({ env: { CORTEX_CODE_CLI_PATH: join(cwd, "bin/cortex") } })],
  ["the host's CORTEX_CODE_CLI_PATH", (cwd) => void vi.stubEnv("CORTEX_CODE_CLI_PATH", join(cwd, "bin/cortex"))],
  ["PATH", (cwd) => ({ env: { PATH: `${cwd}/tools:${cwd}/bin` } })],
])("the program from %s and its symlink target are protected", (_, createOptions) => {
  const cwd = createProject();
  expect(getDecisions({ cwd, ...createOptions(cwd) }, CALLS)).toEqual(["ask", "ask", "ask", "allow", "allow"]);
});

it("a file that would shadow the program on PATH is protected", () => {
  const cwd = createProject();
  expect(getDecisions({ cwd, env: { PATH: `${cwd}/tools` } }, [createWriteCall("tools/cortex")])).toEqual(["ask"]);
});

it("a rule that names the program allows writing it", () => {
  const cwd = createProject();
  const options = { cwd, cliPath: join(cwd, "lib/main"), allowedTools: ["Write(lib/main)"] };
  expect(getDecisions(options, [createWriteCall("lib/main")])).toEqual(["allow"]);
});

it("a program that no session would start is not protected", () => {
  expect(getDecisions({ cwd: createProject() }, CALLS)).toEqual(CALLS.map(() => "allow"));
});
