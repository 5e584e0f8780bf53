import { cpSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { runProgram } from "./support/commands.ts";
import { createScratchDirectory, createTarballProject, getInstalledPath } from "./support/project.ts";

let templateProject: string;
let project: string;
let addonPath: string;

beforeAll(async () => {
  templateProject = await createTarballProject();
});

beforeEach(() => {
  project = createScratchDirectory();
  cpSync(templateProject, project, { recursive: true });
  addonPath = getInstalledPath(project, "native", readdirSync(getInstalledPath(project, "native"))[0]);
});

async function evaluateScript(code) {
  return JSON.parse((await runProgram([process.execPath, "--input-type=commonjs", "--eval", code], project)).stdout);
}

/** Overrides `properties` on `process` in a new Node process, and resolves to its `ADDON_UNAVAILABLE` message. */
async function getLoadErrorMessage(properties = {}) {
  const { code, message } = await evaluateScript(`
    const { createCortexCodeSession } = require("cortex-code-agent-sdk");
    for (const [name, value] of Object.entries(${JSON.stringify(properties)})) {
      Object.defineProperty(process, name, { value });
    }
    createCortexCodeSession({ cliPath: "./no-such-cli" })
      .catch(({ code, message }) => console.log(JSON.stringify({ code, message })));
  `);
  expect(code).toBe("ADDON_UNAVAILABLE");
  return message;
}

/** Writes a fake ELF executable whose interpreter is `linker`, and returns its path. */
function createFakeExecutable(linker) {
  const path = join(project, "node");
  writeFileSync(path, `\x7fELF${"\0".repeat(700)}${linker}\0`);
  return path;
}

test("the addon is loaded once, on first use", async () => {
  const loads = await evaluateScript(`
    let loads = 0;
    const { dlopen } = process;
    process.dlopen = (...args) => (loads++, dlopen(...args));
    const { createPolicy } = require("cortex-code-agent-sdk");
    const afterImport = loads;
    createPolicy();
    createPolicy();
    console.log(JSON.stringify({ afterImport, afterUse: loads }));
  `);
  expect(loads).toEqual({ afterImport: 0, afterUse: 1 });
});

test.each([
  ["linux-x64-gnu", "/lib64/ld-linux-x86-64.so.2"],
  ["linux-arm64-gnu", "/lib/ld-linux-aarch64.so.1"],
  ["linux-x64-musl", "/lib/ld-musl-x86_64.so.1"],
  ["linux-arm64-musl", "/lib/ld-musl-aarch64.so.1"],
  ["darwin-x64", ""],
  ["darwin-arm64", ""],
  ["win32-x64", ""],
])("the error for a missing %s addon names the file and the installation methods", async (name, linker) => {
  rmSync(addonPath);
  const [platform, arch] = name.split("-");
  const message = await getLoadErrorMessage({ platform, arch, execPath: createFakeExecutable(linker) });
  expect(message).toMatch(new RegExp(`native/${name}-\\d.*\\.node is missing.*Install a release.*git URL`));
});

test("glibc is assumed when the runtime's executable cannot be read", async () => {
  const message = await getLoadErrorMessage({ platform: "linux", arch: "s390x", execPath: join(project, "replaced") });
  expect(message).toContain("linux-s390x-gnu");
});

test("the error for an unsupported platform lists the supported platforms", async () => {
  expect(await getLoadErrorMessage({ platform: "aix", arch: "ppc64" })).toMatch(
    /aix-ppc64.*not supported.*Linux.*macOS.*Windows/,
  );
});

test("an addon of another version is not loaded", async () => {
  renameSync(addonPath, addonPath.replace(/-\d[^/]*$/, "-0.0.0.node"));
  expect(await getLoadErrorMessage()).toContain(`${addonPath} is missing`);
});

test("the error for a corrupt addon includes the loader's message and advises reinstalling", async () => {
  writeFileSync(addonPath, "not a library");
  expect(await getLoadErrorMessage()).toMatch(/could not be loaded \(.+\)\. Reinstall/s);
});
