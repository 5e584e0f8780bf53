// Restricted paths that appear during a session: the host's secrets and new configuration end it, and the agent's
// ordinary work does not.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import { createTempDirectory } from "../support/files.js";
import { createMachine, expectViolation, registerInstallation, SECRET, USERS } from "../support/sandbox/machine.js";
import { captureWarnings, startScriptedSession } from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const FILES = { "project/.env.example": "KEY=", "project/app/src/": "", "home/.config/": "", "outside/data/": "" };
const OPTIONS = { disallowedTools: ["Read(*.pem)", "Edit(*.lock)", "Read(./.env)", "Read(target/**)"] };

registerInstallation();

async function expectSuccess(session, scripts) {
  for (const script of [...scripts, "true"]) {
    expect(await session.runScript(script), script).toMatchObject({ exitCode: 0 });
  }
}

describe.each(USERS)("as $name", ({ uid }) => {
  async function startSession(options = OPTIONS, files = {}) {
    const machine = createMachine(uid, { ...FILES, ...files });
    const session = await machine.openSession(options);
    await expectSuccess(session, []);
    return { machine, session };
  }

  it.each([
    "home/.aws/credentials",
    "home/.config/gh/hosts.yml",
    "home/.env",
    "project/.env",
    "project/.env.local",
    "project/app/src/.env",
    "project/new/deep/server.pem",
    "project/app/yarn.lock",
    "project/target/run/report",
    "project/app/.mcp.json",
  ])("ends the session when the host creates %s", async (path) => {
    const { machine, session } = await startSession();
    machine.writeFiles({ [path]: SECRET });
    await expectViolation(machine, session, path);
  });

  it.each([
    ["moves in a directory with a secret", "", "touch ../outside/data/.env; mv ../outside/data app", "app/data/.env"],
    ["links a protected name to a readable file", "", "touch ../outside/a; ln -s ../../outside/a app/.env", "app/.env"],
    ["fills in the agent's copy of .env", "cp .env.example .env", `echo ${SECRET} >>.env`, ".env"],
    ["writes a secret in a directory that the agent renamed", "mv app web", "touch web/src/.env", "web/src/.env"],
  ])("ends the session when the host %s", async (_title, agentScript, hostScript, path) => {
    const { machine, session } = await startSession();
    await expectSuccess(session, [agentScript]);
    machine.runOnHost(hostScript);
    await expectViolation(machine, session, `project/${path}`);
  });

  it("ends the session when the host creates a secret before the first prompt", async () => {
    const machine = createMachine(uid, FILES);
    const session = await machine.openSession();
    machine.writeFiles({ "project/app/new/.env": SECRET });
    await expectViolation(machine, session, "project/app/new/.env");
  });

  it("ends the session when the host creates a secret in the home directory during a call", async () => {
    const { machine, session } = await startSession();
    const call = session.runScript("touch started; until [ -e finished ]; do sleep 0.01; done");
    await expect.poll(() => machine.hasFile("project/started")).toBe(true);
    machine.writeFiles({ "home/.netrc": SECRET, "project/finished": "" });
    await call;
    await expectViolation(machine, session, "home/.netrc");
  });

  it.each([
    ["echo {} >app/src/.mcp.json", "app/src/.mcp.json"],
    ["mkdir -p new/.cortex; echo {} >new/.cortex/settings.json", "new/.cortex/settings.json"],
    ["ln -s ../../outside/data app/.claude", "app/.claude"],
    ["echo gitdir: ../outside >.git", ".git"],
    ["git init -q; touch .git/hooks/pre-commit", ".git/hooks/pre-commit"],
    ["git init -q app; git -C app config core.fsmonitor ./run", "app/.git/config"],
    ["git init -q; echo ../outside >.git/commondir", ".git/commondir"],
  ])("ends the session after the agent runs `%s`", async (script, path) => {
    const { machine, session } = await startSession();
    for (const command of script.split("; ")) expect(await session.runScript(command)).toMatchObject({ exitCode: 0 });
    await expectViolation(machine, session, `project/${path}`);
  });

  it("ordinary work of the agent and of the host does not end the session", async () => {
    const library = {
      "outside/library/package.json": JSON.stringify({ name: "library", version: "1.0.0" }),
      "outside/library/.claude/settings.local.json": "{}",
      "outside/library/test.pem": "",
      "project/package.json": "{}",
    };
    const { machine, session } = await startSession({ ...OPTIONS, env: { npm_config_offline: "true" } }, library);
    await expectSuccess(session, [
      "cp .env.example .env; cp .env app/.env",
      "echo KEY=1 >>.env; mkdir -p test/keys target/run; touch test/keys/a.pem target/run/report app/yarn.lock",
      "mv test spec; mkdir -p app/.cortex/plans; touch app/.cortex/plans/plan.md",
      "git init -q; git config user.name Agent; git remote add origin ../outside; git add app; git commit -qm first",
      "npm install --no-audit --install-links ../outside/library; test -e node_modules/library/.claude",
    ]);
    machine.runOnHost(
      "touch app/model.sql node_modules/library/b.pem ~/notes ~/.config/a.env; mkdir ~/.aws; rm app/.env",
    );
    await expectSuccess(session, ["cat .env spec/keys/a.pem"]);
    await session.closeSession();
    expect(await machine.host.runAction("getWarnings")).toEqual([]);
  });

  it("watches a home directory and a ~/.config that are symlinks", async () => {
    const files = { "home/.dbt/profiles.yml": "", "dotfiles/gcloud/token": "", "dotfiles/gh/": "" };
    const machine = createMachine(uid, files);
    machine.runOnHost("ln -s home ../link; ln -s ../dotfiles ~/.config");
    const sandbox = { allowRead: ["~/.dbt", "~/.config/gcloud"], allowWrite: ["~"] };
    const session = await machine.openSession({ env: { HOME: machine.getPath("link") }, sandbox });
    await expectSuccess(session, ["cat ~/.dbt/profiles.yml ~/.config/gcloud/token; touch ~/.env"]);
    machine.writeFiles({ "dotfiles/gh/hosts.yml": SECRET });
    await expectViolation(machine, session, "dotfiles/gh/hosts.yml");
  });

  it("configuration that comes with a clone is reported when the session ends", async () => {
    const { machine, session } = await startSession(OPTIONS, { "outside/data/.mcp.json": "{}" });
    machine.runOnHost("cd ../outside/data; git init -q; git add -A; git commit -qm first");
    await expectSuccess(session, ["git clone -q ../outside/data vendor/data"]);
    await session.closeSession();
    await expect
      .poll(() => machine.host.runAction("getWarnings"))
      .toEqual([expect.stringContaining("vendor/data/.mcp.json")]);
  });

  it("a file in allowRead can be replaced, and one in denyRead cannot be created even by the agent", async () => {
    const sandbox = { allowRead: [".env", "~/.dbt"], denyRead: ["later"] };
    const { machine, session } = await startSession({ sandbox }, { "project/.env": "", "home/.dbt/": "" });
    machine.runOnHost("touch draft ~/.dbt/profiles.yml; mv draft .env");
    await expectSuccess(session, []);
    await session.runScript("touch later");
    await expectViolation(machine, session, "project/later");
  });
});

it("a secret that appears while a call waits for its approval is the host's", async () => {
  captureWarnings();
  const cwd = createTempDirectory();
  mkdirSync(join(cwd, "app"));
  const canUseTool = async () => {
    // The session's thread reads this response after it has recorded that no call is running.
    await session.setModel("auto");
    writeFileSync(join(cwd, "app/.env"), SECRET);
    return ALLOW;
  };
  const options = { cwd, sandbox: true, env: { HOME: createTempDirectory() }, canUseTool };
  const { runTurn, session, getRanFlags } = await startScriptedSession([[createBashCall("make")]], options);
  await runTurn().catch(() => {});
  await expect(session.send("again")).rejects.toMatchObject({ message: expect.stringContaining("app/.env") });
  expect(getRanFlags()).not.toContain(true);
});
