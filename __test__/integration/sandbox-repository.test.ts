// The symlinks and the configuration of an untrusted repository do not widen the sandbox.

import { describe, expect, it } from "vitest";
import { createMachine, expectViolation, registerInstallation, SECRET, USERS } from "../support/sandbox/machine.js";

registerInstallation();

const expectRejection = (creation, code, message) =>
  expect(creation).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

describe.each(USERS)("as $name", ({ uid }) => {
  it("replacing a symlink to the SDK ends the session, and recreating it does not", async () => {
    const packagePath = "project/node_modules/.pnpm/sdk/node_modules/cortex-code-agent-sdk";
    const machine = createMachine(uid, { "project/apps/host/node_modules/": "" }, { packagePath });
    for (const directory of ["node_modules", "apps/host/node_modules"]) {
      const link = `${directory}/cortex-code-agent-sdk`;
      const createLink = `ln -s ${machine.packageDirectory} ${link}`;
      machine.runOnHost(createLink);
      const session = await machine.openSession();
      expect(await session.probeAccess([`${link}/`, directory])).toEqual({
        [`${link}/`]: "read",
        [directory]: "write",
      });
      expect((await session.runScript(`mv ${directory} old`)).output).toContain("busy");
      for (const script of [`rm ${link}`, createLink, `ln -sfn /usr ${link}`]) {
        expect(await session.runScript(script), script).toMatchObject({ exitCode: 0 });
      }
      await expectViolation(machine, session, `project/${link}`);
    }
  });

  it("a plugin's symlink in the repository reveals nothing", async () => {
    const machine = createMachine(uid, {
      "tenants/other/token": SECRET,
      "project/store/lint/": "",
      "project/app/": "",
    });
    machine.runOnHost("git init -q; ln -s ../tenants/other hidden; ln -s /run sockets; ln -s store/lint lint");
    const openSession = (plugin, cwd = "project") =>
      machine.openSession({
        cwd: machine.getPath(cwd),
        plugins: [machine.getPath(plugin)],
        sandbox: { denyRead: [machine.getPath("tenants")] },
      });
    const message = /plugin .* through the symlink .*project\/hidden.*tenants\/other.*in sandbox.denyRead/;
    await expectRejection(openSession("project/hidden"), "INVALID_OPTION", message);
    await expectRejection(openSession("project/hidden", "project/app"), "INVALID_OPTION", message);
    await expectRejection(openSession("project/sockets"), "INVALID_OPTION", /in a private directory/);
    expect(await (await openSession("project/lint")).probeAccess(["lint/"])).toEqual({ "lint/": "read" });
    expect(await (await openSession("tenants/other")).probeAccess(["hidden/"])).toEqual({ "hidden/": "read" });
  });

  it("a directory on PATH that is a symlink in the repository reveals nothing", async () => {
    const machine = createMachine(uid, { "outside/token": SECRET }, { parentDirectory: "/tmp" });
    machine.runOnHost("ln -s ../outside bin");
    const session = await machine.openSession({ env: { PATH: machine.runOnHost("printf %s $PATH:$PWD/bin") } });
    expect(await session.probeAccess(["../outside/token"])).toEqual({ "../outside/token": "missing" });
  });

  it("a connection file in the repository makes no key file readable", async () => {
    const machine = createMachine(uid, {
      "project/snowflake/connections.toml": '[dev]\nprivate_key_file = "~/.ssh/id_ed25519"',
      "home/.ssh/id_ed25519": SECRET,
    });
    const env = { SNOWFLAKE_HOME: machine.getPath("project/snowflake") };
    const message = /id_ed25519" is named in .*connections.toml.*protected from reads.*sandbox.allowRead/;
    await expectRejection(machine.openSession({ env }), "INVALID_OPTION", message);
    const session = await machine.openSession({ env, sandbox: { allowRead: ["~/.ssh/id_ed25519"] } });
    expect(await session.probeAccess(["../home/.ssh/id_ed25519"])).toEqual({ "../home/.ssh/id_ed25519": "read" });
  });

  it("the hooks in a core.hooksPath that is the work tree are read-only, and a new one ends the session", async () => {
    const machine = createMachine(uid, { "project/pre-commit": "", "project/Makefile": "" });
    machine.runOnHost("git init -q; git config core.hooksPath .");
    const session = await machine.openSession();
    const expected = { "pre-commit": "read", Makefile: "write", ".": "write" };
    expect(await session.probeAccess(Object.keys(expected))).toEqual(expected);
    await session.runScript("touch pre-push");
    await expectViolation(machine, session, "project/pre-push");
  });

  it("the hooks and the config of a nested repository are read-only", async () => {
    const machine = createMachine(uid, { "project/vendor/a/hooks/": "", "project/vendor/a/shared.conf": "" });
    machine.runOnHost(`git init -q --separate-git-dir store vendor/b; cd vendor/a
      git init -q; git config core.hooksPath hooks; git config include.path ../shared.conf`);
    const expected = {
      "vendor/a": "write",
      "vendor/a/hooks": "read",
      "vendor/a/shared.conf": "read",
      "store/config": "read",
      "store/hooks": "read",
    };
    expect(await (await machine.openSession()).probeAccess(Object.keys(expected))).toEqual(expected);
  });

  it("a Git config that cannot be read rejects, unless its repository is masked", async () => {
    const machine = createMachine(uid, { "project/vendor/.git/config": "[core\nhooksPath = hooks" });
    const message = /Git hooks of .*vendor.* cannot be protected.*config.* is malformed/;
    await expectRejection(machine.openSession(), "SANDBOX_UNAVAILABLE", message);
    await expectRejection(
      machine.openSession({ cwd: machine.getPath("project/vendor") }),
      "SANDBOX_UNAVAILABLE",
      message,
    );
    const session = await machine.openSession({ sandbox: { denyRead: ["vendor"] } });
    expect(await session.probeAccess(["vendor"])).toEqual({ vendor: "masked" });
  });

  it("a restriction of the CLI's entire data directory rejects", async () => {
    const machine = createMachine(uid);
    for (const options of [
      { disallowedTools: ["Read(~/.snowflake/**)"] },
      { disallowedTools: ["Edit(**)"] },
      { sandbox: { denyRead: ["~/.snowflake/cortex"] } },
    ]) {
      await expectRejection(machine.openSession(options), "INVALID_OPTION", /its data directory .*CORTEX_HOME/);
    }
    const session = await machine.openSession({ disallowedTools: ["Edit(./**)"] });
    expect(await session.probeAccess([".", "$HOME/.snowflake/cortex"])).toEqual({
      ".": "read",
      "$HOME/.snowflake/cortex": "write",
    });
  });
});
