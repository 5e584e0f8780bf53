// The `sandbox` option's errors. These tests need neither bubblewrap nor user namespaces.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCortexCodeSession, createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { captureWarnings, createScriptedCli, openSession } from "../../support/session.js";

async function expectRejection(options, code, message) {
  const cli = createScriptedCli();
  const creation = createCortexCodeSession({
    cliPath: cli.path,
    cwd: createTempDirectory(),
    sandbox: true,
    ...options,
  });
  await expect(creation).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect(cli.launches()).toEqual([]);
}

function stubSearchPath(directories) {
  vi.stubEnv("PATH", directories);
  onTestFinished(() => void vi.unstubAllEnvs());
}

it.each([
  [{ sandbox: "true" }, /sandbox: expected true, false or .*got "true"/],
  [{ sandbox: [".git"] }, /sandbox: expected/],
  [{ sandbox: () => true }, /got a function/],
  [{ sandbox: { enabled: true } }, /unknown key "enabled"/],
  [{ sandbox: { denyRead: "secrets" } }, /sandbox.denyRead: expected an array of paths/],
  [{ sandbox: { denyRead: ["**/.env"] } }, /is a glob/],
  [{ sandbox: { denyRead: ["$HOME/keys"] } }, /starts with a variable/],
  [{ sandbox: { allowWrite: [""] } }, /sandbox.allowWrite: "" is blank/],
  [{ sandbox: undefined, sandboxed: true }, /Did you mean sandbox/],
  [{ autoUpdate: true }, /autoUpdate: it cannot be true with sandbox/],
  [{ extraArgs: { cloud: null } }, /runs tools on a server/],
])("%j is an invalid option", (options, message) => expectRejection(options, "INVALID_OPTION", message));

it("sandbox: false launches the CLI directly, and createPolicy accepts the option", async () => {
  const [cli, warnings] = [createScriptedCli(), captureWarnings()];
  const session = await openSession({ cliPath: cli.path, sandbox: false });
  createPolicy({ sandbox: true });
  expect(cli.launches()[0].pid).toBe(session.pid);
  expect(warnings).toEqual([]);
});

it.runIf(process.platform !== "linux")("rejects on a system other than Linux", () =>
  expectRejection({}, "SANDBOX_UNAVAILABLE", /requires Linux/),
);

describe.runIf(process.platform === "linux")("on Linux", () => {
  it.each([
    [{ sandbox: { allowWrite: ["missing"] } }, /sandbox.allowWrite: .*missing cannot be mounted.*does not exist/],
    [{ sandbox: { allowRead: ["missing"] } }, /sandbox.allowRead: .*does not exist/],
    [{ additionalDirectories: ["missing"] }, /additionalDirectories: .*does not exist/],
    [{ sandbox: { allowWrite: ["/"] } }, /would expose the host's \//],
    [{ sandbox: { allowRead: ["/proc"] } }, /would expose the host's \/proc/],
    [{ env: { CORTEX_HOME: "." } }, /data directory .* contains cwd/],
    [{ allowedTools: ["Write(/**)"] }, /the rule `Write\(\/\*\*\)` would make \/ writable/],
    [{ disallowedTools: ["Read(**)"] }, /cwd .* would be masked, because it is denied by `Read\(\*\*\)`/],
  ])("%j cannot be mounted", (options, message) => expectRejection(options, "INVALID_OPTION", message));

  it("rejects a listed path whose symlink leads out of cwd", async () => {
    const cwd = createTempDirectory();
    symlinkSync(createTempDirectory(), join(cwd, "target"));
    await expectRejection({ cwd, sandbox: { allowWrite: ["target"] } }, "INVALID_OPTION", /leads out of cwd/);
  });

  it("rejects more mounts than the limit, and names the rule", async () => {
    const cwd = createTempDirectory();
    for (let index = 0; index < 501; index++) writeFileSync(join(cwd, `${index}.pem`), "");
    await expectRejection(
      { cwd, disallowedTools: ["Read(*.pem)"] },
      "SANDBOX_UNAVAILABLE",
      /limit is 500.*Read\(\*.pem\)/,
    );
  });

  it("rejects without bwrap on the host's PATH, whatever the env option says", async () => {
    const env = { PATH: process.env.PATH };
    stubSearchPath(createTempDirectory());
    await expectRejection({ env }, "SANDBOX_UNAVAILABLE", /`bwrap` is not on the host's PATH. Install the bubblewrap/);
  });

  it("rejects a bwrap that the agent can write", async () => {
    const cwd = createTempDirectory();
    mkdirSync(join(cwd, "bin"));
    writeFileSync(join(cwd, "bin/bwrap"), "#!/bin/sh\n", { mode: 0o755 });
    stubSearchPath(`${cwd}/bin:bin`);
    await expectRejection({ cwd }, "SANDBOX_UNAVAILABLE", /except for .*bin\/bwrap, which the agent can write/);
  });
});
