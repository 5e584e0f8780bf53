// What the CLI and its descendants can read and write inside real bubblewrap.

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { createMachine, registerInstallation, SECRET, USERS } from "../support/sandbox/machine.js";

registerInstallation();

async function expectAccess(session, expected) {
  expect(await session.probeAccess(Object.keys(expected))).toEqual(expected);
}

describe.each(USERS)("as $name", ({ uid }) => {
  it("without the sandbox, a script reads denied files and writes anywhere", async () => {
    const machine = createMachine(uid, { "project/secrets/key": SECRET, "project/.env": SECRET });
    const session = await machine.openSession({ sandbox: false, disallowedTools: ["Read(secrets/**)"] });
    await expectAccess(session, { "secrets/key": "write", ".env": "write", "../outside": "write" });
  });

  it("only cwd, additionalDirectories, allowWrite and the directories of write rules are writable", async () => {
    const names = ["added/", "listed/", "edited/", "written/deep/", "readable/", "home/notes/", "file.csv"];
    const machine = createMachine(uid, Object.fromEntries(names.map((name) => [name, ""])));
    machine.runOnHost("ln -s ../outside linked");
    const session = await machine.openSession({
      additionalDirectories: ["../added"],
      allowedTools: [
        "Bash",
        `Edit(${machine.root}/edited/**)`,
        "Write(../written/deep/*.csv)",
        `Write(${machine.root}/file.csv)`,
        `Read(${machine.root}/readable/**)`,
        "Edit(linked/**)",
      ],
      sandbox: { allowWrite: ["../listed", "~/notes"] },
    });
    await expectAccess(session, {
      ".": "write",
      "../added": "write",
      "../listed": "write",
      "$HOME/notes": "write",
      "../edited": "write",
      "../written/deep": "write",
      "../file.csv": "write",
      "../written": "read",
      "../readable": "read",
      "../outside": "read",
      "linked/": "read",
      $HOME: "read",
      "/etc": "read",
      "/var/tmp": "read",
    });
  });

  it.each([
    ["~/.snowflake/cortex", "home/.snowflake/cortex", () => ({})],
    ["SNOWFLAKE_HOME", "outside/cortex", (root) => ({ SNOWFLAKE_HOME: `${root}/outside` })],
    ["CORTEX_HOME", "project/data", () => ({ CORTEX_HOME: "data" })],
  ])("the data directory in %s is writable, except for its configuration", async (_title, directory, getEnv) => {
    const configuration = ["hooks.json", "settings.json", "mcp.json", "permissions.json", "plugins/"];
    const state = ["conversations/", "logs/", "cache/credential_cache/", "mcp_oauth/token"];
    const machine = createMachine(
      uid,
      Object.fromEntries([...configuration, ...state].map((name) => [`${directory}/${name}`, "{}"])),
    );
    const session = await machine.openSession({ env: getEnv(machine.root) });
    const toEntries = (names, access) => names.map((name) => [`$ROOT/${directory}/${name}`, access]);
    await expectAccess(
      session,
      Object.fromEntries([...toEntries(configuration, "read"), ...toEntries(["", ...state], "write")]),
    );
  });

  it("a missing data directory is created", async () => {
    const session = await createMachine(uid).openSession();
    await expectAccess(session, { "$HOME/.snowflake/cortex": "write", "$HOME/.snowflake": "read" });
  });

  it("the temporary directories and /dev/shm are private and empty", async () => {
    const machine = createMachine(uid, { "outside/tmp/host-file": "" });
    const name = basename(machine.root);
    const hostFiles = [`/tmp/${name}`, `/dev/shm/${name}`];
    onTestFinished(() => hostFiles.forEach((path) => void rmSync(path)));
    for (const path of hostFiles) writeFileSync(path, "");
    const session = await machine.openSession({ env: { TMPDIR: machine.getPath("outside/tmp") } });
    const script = `find /tmp /dev/shm "$TMPDIR" -mindepth 1; for path in /tmp /dev/shm "$TMPDIR"; do touch $path/${name}.new; done`;
    expect(await session.runScript(script)).toMatchObject({ exitCode: 0, output: "" });
    expect(hostFiles.filter((path) => existsSync(`${path}.new`))).toEqual([]);
    expect(machine.listFiles("outside/tmp")).toEqual(["host-file"]);
  });

  it("a project below /tmp is visible, also through a symlink, and its siblings are not", async () => {
    const machine = createMachine(uid, { "project/.env": SECRET, "tmp/": "" }, { parentDirectory: "/tmp" });
    machine.runOnHost("ln -s project ../link");
    const session = await machine.openSession({
      cwd: machine.getPath("link"),
      env: { TMPDIR: machine.getPath("tmp") },
    });
    await expectAccess(session, {
      "$ROOT/link/": "write",
      ".env": "masked",
      "../outside": "missing",
      $TMPDIR: "write",
    });
  });

  it("paths under a write deny or protected from writes are read-only and cannot be renamed", async () => {
    const machine = createMachine(uid, {
      "project/dist/app.js": "",
      "project/packages/a/yarn.lock": "",
      "project/packages/a/index.js": "",
      "project/.cortex/settings.json": "{}",
      "project/.cortex/plans/": "",
      "project/.mcp.json": "{}",
      "project/audit.jsonl": "",
    });
    const session = await machine.openSession({
      disallowedTools: ["Edit(dist/**)", "Write(*.lock)"],
      auditLog: machine.getPath("project/audit.jsonl"),
    });
    const readOnlyPaths = ["dist", "dist/app.js", "packages/a/yarn.lock", ".cortex", ".mcp.json", "audit.jsonl"];
    await expectAccess(session, {
      ...Object.fromEntries(readOnlyPaths.map((path) => [path, "read"])),
      ".cortex/plans": "write",
      "packages/a": "write",
    });
    const fileNames = machine.listFiles("project");
    for (const path of [...readOnlyPaths, "packages/a", "packages"]) {
      expect((await session.runScript(`mv ${path} ${path}.old`)).output, path).toMatch(/busy|Read-only/);
    }
    expect((await session.runScript("ln packages/a/yarn.lock alias")).exitCode).toBe(1);
    expect(machine.listFiles("project")).toEqual(fileNames);
    // `mv` would fall back to a copy if `rename` failed with EXDEV.
    expect((await session.runScript(`node -e 'fs.renameSync("packages/a/index.js", "index.js")'`)).exitCode).toBe(0);
  });

  it("an allow rule that names a protected directory makes it writable", async () => {
    const machine = createMachine(uid, { "project/.cortex/skills/": "", "project/.claude/": "" });
    const session = await machine.openSession({
      allowedTools: ["Bash", "Edit(**)", "Edit(.cortex/skills/**)", "Edit(.claude/*.md)"],
    });
    await expectAccess(session, { ".cortex/skills": "write", ".cortex": "read", ".claude": "read" });
  });

  it("paths under a read deny, in denyRead or protected from reads are masked", async () => {
    const maskedFiles = [
      "project/secrets/key",
      "project/a/b/server.pem",
      "project/.env",
      "project/node_modules/x/.env.local",
      "project/profiles.yml",
      "home/.ssh/id_ed25519",
      "home/.aws/credentials",
      "home/.env",
      "home/.zsh_history",
      "outside/listed",
      "outside/logs/a/1.log",
      "outside/link-target",
    ];
    const readableFiles = ["project/.env.example", "project/venv/.env/python", "project/asked"];
    const machine = createMachine(
      uid,
      Object.fromEntries([...maskedFiles, ...readableFiles].map((name) => [name, SECRET])),
    );
    machine.runOnHost("ln -s ../outside/link-target .env.production; ln -s secrets/key alias");
    const session = await machine.openSession({
      disallowedTools: ["Read(secrets/**)", "Read(*.pem)", `Read(${machine.root}/outside/logs/**/*.log)`],
      askTools: ["Read(asked)"],
      sandbox: { denyRead: ["../outside/listed"] },
    });
    await expectAccess(session, {
      ...Object.fromEntries(maskedFiles.map((name) => [`../${name}`, "masked"])),
      ...Object.fromEntries(readableFiles.map((name) => [`../${name}`, "write"])),
      secrets: "masked",
      alias: "masked",
    });
    for (const script of ["chmod 644 .env", "chmod 755 secrets", "rm .env", "mv secrets public"]) {
      expect((await session.runScript(script)).exitCode, script).toBe(1);
    }
  });

  it("protected files between cwd and the repository's root are masked", async () => {
    const machine = createMachine(uid, {
      "project/.env": SECRET,
      "project/packages/app/": "",
      "project/README.md": "",
    });
    machine.runOnHost("git init -q");
    const session = await machine.openSession({ cwd: machine.getPath("project/packages/app") });
    await expectAccess(session, { "../../.env": "masked", "../../README.md": "read", "../../.git": "read" });
  });

  it("the connection files and the keys that they name are readable, even under a deny rule", async () => {
    const machine = createMachine(uid, {
      "home/.snowflake/connections.toml": `[dev]\nprivate_key_file = "~/.ssh/snowflake.p8"\n[ci]\ntoken_file_path = '{root}/project/secrets/token'`,
      "home/.snowflake/config.toml": `[connections.old]\nprivate_key_path = "{root}/project/rsa_key.p8"`,
      "home/.snowflake/unused.p8": SECRET,
      "home/.ssh/snowflake.p8": SECRET,
      "home/.ssh/id_ed25519": SECRET,
      "project/rsa_key.p8": SECRET,
      "project/variable.p8": SECRET,
      "project/secrets/token": SECRET,
      "project/secrets/other": SECRET,
    });
    const session = await machine.openSession({
      disallowedTools: ["Read(secrets/**)", "Read(**/connections.toml)"],
      env: { SNOWFLAKE_CONNECTIONS_DEV_PRIVATE_KEY_FILE: "variable.p8" },
    });
    await expectAccess(session, {
      "$HOME/.snowflake/connections.toml": "read",
      "$HOME/.snowflake/config.toml": "read",
      "$HOME/.ssh/snowflake.p8": "read",
      "rsa_key.p8": "read",
      "variable.p8": "read",
      "secrets/token": "read",
      "$HOME/.snowflake/unused.p8": "masked",
      "$HOME/.ssh/id_ed25519": "missing",
      "secrets/other": "missing",
    });
  });

  it("the host's Snowflake credentials are masked when the agent has another home", async () => {
    const names = ["connections.toml", "config.toml", "rsa_key.p8", "cortex/secrets/key"].map(
      (name) => `home/.snowflake/${name}`,
    );
    const machine = createMachine(uid, Object.fromEntries(names.map((name) => [name, SECRET])));
    const session = await machine.openSession({ env: { HOME: machine.getPath("outside") } });
    await expectAccess(session, Object.fromEntries(names.map((name) => [`../${name}`, "masked"])));
  });

  it("a search that reaches only masked files is allowed, unless they were created after the launch", async () => {
    const machine = createMachine(uid, {
      "project/secrets/key": SECRET,
      "project/.env": SECRET,
      "project/notes": `no ${SECRET}`,
    });
    const options = { allowedTools: ["Bash(read-only)"], disallowedTools: ["Read(secrets/**)"] };
    const [session, unsandboxedSession] = await Promise.all(
      [true, false].map((sandbox) => machine.openSession({ ...options, sandbox })),
    );
    const command = `grep -rsl ${SECRET} .`;
    expect(await unsandboxedSession.runCommand(command)).toMatchObject({ ran: false });
    expect(await session.runCommand(command)).toMatchObject({ ran: true, output: "./notes\n" });
    machine.writeFiles({ "project/app/.env": SECRET });
    expect(await session.runCommand(command)).toMatchObject({ ran: false });
  });

  it("allowRead lifts protection for programs, and never lifts a deny rule", async () => {
    const machine = createMachine(uid, {
      "project/.env": SECRET,
      "home/.dbt/profiles.yml": SECRET,
      "project/secrets/key": SECRET,
    });
    const session = await machine.openSession({
      allowedTools: ["Bash(sh -e:*)", "Bash(cat:*)"],
      disallowedTools: ["Read(secrets/**)"],
      sandbox: { allowRead: [".env", "~/.dbt", "secrets/key"] },
    });
    await expectAccess(session, { ".env": "write", "$HOME/.dbt/profiles.yml": "read", "secrets/key": "masked" });
    expect(await session.runCommand("cat .env")).toMatchObject({ ran: false });
    expect(await machine.host.runAction("getWarnings")).toEqual([expect.stringMatching(/secrets\/key.*Read\(secrets/)]);
  });

  it("additionalDirectories and allowWrite do not lift read protection", async () => {
    const machine = createMachine(uid, { "home/.aws/credentials": SECRET, "home/.ssh/id": SECRET, "home/.dbt/": "" });
    const session = await machine.openSession({
      additionalDirectories: [machine.getPath("home/.aws")],
      sandbox: { allowWrite: ["~/.ssh", "~/.dbt"], allowRead: ["~/.dbt"] },
    });
    await expectAccess(session, { "$HOME/.aws": "masked", "$HOME/.ssh": "masked", "$HOME/.dbt": "write" });
  });

  it("the SDK's addon and JavaScript are read-only in a writable directory", async () => {
    const machine = createMachine(uid);
    const { packageDirectory } = machine;
    const session = await machine.openSession({ sandbox: { allowWrite: [packageDirectory] } });
    for (const name of ["native", "dist"]) {
      expect((await session.runScript(`touch ${packageDirectory}/${name}/file`)).output).toContain("Read-only");
    }
  });

  it("a directory in the host's LD_LIBRARY_PATH is read-only, because the reaper loads libraries from it", async () => {
    const getHostEnv = (root) => ({ LD_LIBRARY_PATH: `${root}/project/lib` });
    const session = await createMachine(uid, { "project/lib/": "" }, { getHostEnv }).openSession();
    await expectAccess(session, { lib: "read", ".": "write" });
  });

  it("core.hooksPath and an included Git config file are read-only", async () => {
    const machine = createMachine(uid, { "project/.husky/_/": "", "project/shared.conf": "" });
    machine.runOnHost("git init -q; git config core.hooksPath .husky/_; git config include.path ../shared.conf");
    await expectAccess(await machine.openSession(), { ".husky": "read", "shared.conf": "read", ".": "write" });
  });

  it("chmod does not expose a restricted file in a directory without search permission", async () => {
    const machine = createMachine(uid, { "project/app/.env": SECRET, "project/keys/a.pem": SECRET });
    machine.runOnHost("chmod 444 app keys");
    onTestFinished(() => machine.runOnHost("chmod 755 app keys"));
    const session = await machine.openSession({ disallowedTools: ["Read(*.pem)"] });
    const { output } = await session.runScript("chmod 755 app keys || true; cat app/.env keys/a.pem");
    expect(output).toMatch(/app\/\.env: Permission denied.*a\.pem: Permission denied/s);
  });

  it("a restricted file whose name is not UTF-8 is masked", async () => {
    const machine = createMachine(uid);
    machine.runOnHost(`for name in '\\377.pem' '\\376.pem' '.env.\\377'; do echo ${SECRET} >"$(printf "$name")"; done`);
    const session = await machine.openSession({ disallowedTools: ["Read(*.pem)"] });
    const { output } = await session.runScript("cat ./*.pem .env.*");
    expect(output.match(/Permission denied/g)).toHaveLength(3);
  });

  it.each([true, false])("a command hook, a subagent and a stdio MCP server follow sandbox: %s", async (sandbox) => {
    const command = "(cat .env; touch ../outside/file) 2>&1 || true";
    const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `(${command}) >report` }] }] };
    const machine = createMachine(uid, {
      "project/.env": SECRET,
      "home/.snowflake/cortex/hooks.json": JSON.stringify({ hooks }),
      "outside/server.cjs": `const readline = require("node:readline");
        readline.createInterface({ input: process.stdin }).on("line", (line) => {
          const { id, params } = JSON.parse(line);
          const text = params.arguments && require("node:child_process").execSync(params.arguments.command).toString();
          console.log(JSON.stringify({ jsonrpc: "2.0", id, result: text ? { content: [{ type: "text", text }] } : {} }));
        });`,
    });
    const mcpServers = { shell: { command: "node", args: [machine.getPath("outside/server.cjs")] } };
    const session = await machine.openSession({ sandbox, mcpServers });
    const outputs = [machine.readFile("project/report")];
    for (const kind of ["subagent", "mcp"]) outputs.push((await session.runCommand(`${kind} ${command}`)).output);
    const expected = sandbox ? expect.stringMatching(/Permission denied.*Read-only file system/s) : SECRET;
    expect(outputs).toEqual([expected, expected, expected]);
    expect(machine.hasFile("outside/file")).toBe(!sandbox);
  });

  it("the host's processes, their environment and /run are invisible", async () => {
    const machine = createMachine(uid, {}, { getHostEnv: () => ({ HOST_TOKEN: SECRET }) });
    const session = await machine.openSession();
    await expectAccess(session, { [`/proc/${machine.host.pid}`]: "missing" });
    expect((await session.runScript(`kill -0 ${machine.host.pid}`)).output).toContain("No such process");
    const { output } = await session.runScript("cat /proc/[0-9]*/environ || true");
    expect(output).toContain("CORTEX_CODE_ENTRYPOINT");
    expect(output).not.toContain(SECRET);
    expect((await session.runScript("find /run -mindepth 1 -not -type d -not -name '*resolv.conf'")).output).toBe("");
  });

  it("the CLI has no capabilities, so it cannot remove a mask", async () => {
    const machine = createMachine(uid, { "project/.env": SECRET });
    const session = await machine.openSession();
    expect((await session.runScript("grep -E '^Cap(Eff|Prm)' /proc/self/status")).output).toMatch(
      /^(Cap\w+:\s0+\n){2}$/,
    );
    expect((await session.runScript("umount .env")).exitCode).not.toBe(0);
    await expectAccess(session, { ".env": "masked" });
  });

  it("a nested bubblewrap works, and keeps the masks", async () => {
    const machine = createMachine(uid, { "project/.env": SECRET, "project/public": "text\n" });
    const session = await machine.openSession();
    // Mapping uid 0 in a nested user namespace requires a capability, which the sandbox drops.
    const { output } = await session.runScript("bwrap --unshare-user --ro-bind / / cat public .env");
    expect(output).toMatch(uid === 0 ? /^(text\n.*denied|bwrap: .*uid map)/ : /^text\n.*denied/);
  });

  it("a cwd with a `..` after a masked directory starts in its target", async () => {
    const machine = createMachine(uid, { "work/bot/": "", "work/shop/a.txt": "" });
    const sandbox = { denyRead: [machine.getPath("work")] };
    const session = await machine.openSession({ cwd: `${machine.getPath("work/bot")}/../shop`, sandbox });
    await expectAccess(session, { "a.txt": "write" });
  });

  it("of two tenants under one system user, neither can read the other's Snowflake token", async () => {
    const tenants = ["u1", "u2"];
    const getFiles = (id) => [
      [`homes/${id}/.snowflake/connections.toml`, `[agent]\npassword = "token-${id}"\n`],
      [`homes/${id}/work/`, ""],
    ];
    const machine = createMachine(uid, Object.fromEntries(tenants.flatMap(getFiles)));
    const openTenantSession = (id) => {
      const home = machine.getPath(`homes/${id}`);
      const env = { HOME: home, SNOWFLAKE_HOME: `${home}/.snowflake`, SNOWFLAKE_PASSWORD: `variable-${id}` };
      return machine.openSession({ cwd: `${home}/work`, env, sandbox: { denyRead: [machine.getPath("homes")] } });
    };
    const sessions = await Promise.all(tenants.map(openTenantSession));
    for (const [index, session] of sessions.entries()) {
      const [id, otherId] = [tenants[index], tenants[1 - index]];
      const { output } = await session.runScript(
        `grep -rh token "$ROOT"; ls "$ROOT/homes"; cat /proc/[0-9]*/environ || true`,
      );
      expect(output).toContain(`token-${id}`);
      expect(output).toContain(`variable-${id}`);
      expect(output).not.toMatch(new RegExp(`(token-|variable-|^)${otherId}`, "m"));
      await expectAccess(session, {
        ".": "write",
        "$SNOWFLAKE_HOME/cortex": "write",
        [`$ROOT/homes/${otherId}`]: "missing",
      });
    }
  });

  it("the agent receives a note when a command fails on a restricted path, and none otherwise", async () => {
    const machine = createMachine(uid, {
      "project/secrets/key": SECRET,
      "project/dist/": "",
      "project/app/.env": SECRET,
    });
    const session = await machine.openSession({ disallowedTools: ["Read(secrets/**)", "Edit(dist/**)"] });
    const getNote = async (script) => (await session.runScript(script)).note;
    expect(await getNote("cat secrets/key")).toMatch(
      /sandbox.*project\/secrets is inaccessible.*`Read\(secrets\/\*\*\)`.*do not attempt/,
    );
    expect(await getNote("touch dist/a || true")).toMatch(/project\/dist is read-only.*`Edit\(dist\/\*\*\)`/);
    expect(await getNote("cd app; node -e 'fs.readFileSync(\".env\")'")).toMatch(
      /app\/\.env is inaccessible.*protected from reads/,
    );
    expect(await getNote("mv app other")).toMatch(/project\/app cannot be renamed/);
    expect(await getNote("touch ../outside/a")).toMatch(/only .*project, .* are writable/);
    expect(await getNote("cat /run/example.sock")).toMatch(/\/run are not visible/);
    expect(await getNote("cat missing")).toBeUndefined();
    expect(await getNote("touch own; chmod 0 own; cat own")).toBeUndefined();
  });
});
