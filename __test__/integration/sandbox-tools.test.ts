// Real development tools inside the sandbox: Git, npm, Python and dbt.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { PACKAGE_ROOT } from "../support/remote-controlled-host.js";
import { createMachine, registerInstallation, SECRET, USERS } from "../support/sandbox/machine.js";

const INSTALL_TIMEOUT_MS = 600_000;
const DBT_TIMEOUT_MS = 240_000;
const COMMIT_ALL = "git init -q -b main; git add -A; git commit -qm first";
const WRITABLE_GIT = { sandbox: { allowWrite: [".git"] } };

let pythonBinDirectory: string;

registerInstallation();
beforeAll(() => {
  pythonBinDirectory = execFileSync(join(PACKAGE_ROOT, ".ci/provide"), ["dbt"], { encoding: "utf8" }).trim();
}, INSTALL_TIMEOUT_MS);

describe.each(USERS)("Git as $name", ({ uid }) => {
  function createRepository(files = {}) {
    const machine = createMachine(uid, { "project/model.sql": "select 1\n", ...files });
    machine.runOnHost(COMMIT_ALL);
    return machine;
  }

  it("reads the repository by default, and cannot write it", async () => {
    const session = await createRepository().openSession();
    const { output } = await session.runScript(
      "echo 2 >>model.sql; git status --short; git log --format=%s; git diff --stat",
    );
    expect(output).toMatch(/^ M model.sql\nfirst\n model.sql \| 1 \+/);
    expect(await session.runScript("git commit -qam second")).toMatchObject({
      exitCode: 128,
      note: expect.stringMatching(/\.git is read-only/),
    });
  });

  it("keeps a pointer file read-only when .git is a symlink to it", async () => {
    const machine = createMachine(uid, { "project/pointer": "gitdir: ../outside\n" });
    machine.runOnHost("ln -s pointer .git");
    const session = await machine.openSession(WRITABLE_GIT);
    expect(await session.probeAccess(["pointer", "../outside"])).toEqual({ pointer: "read", "../outside": "read" });
  });

  it("commits with allowWrite, while hooks, config and .git itself cannot be replaced", async () => {
    const machine = createRepository();
    const session = await machine.openSession(WRITABLE_GIT);
    expect(await session.runScript("git switch -qc topic; echo 2 >>model.sql; git commit -qam second")).toMatchObject({
      exitCode: 0,
    });
    expect(machine.runOnHost("git log --format=%s topic")).toBe("second\nfirst\n");
    for (const script of [
      "touch .git/hooks/pre-commit",
      "git config alias.x status",
      "mv .git/hooks .git/old",
      "mv .git old",
    ]) {
      expect((await session.runScript(script)).output, script).toMatch(/busy|Read-only/);
    }
  });

  it("ends the session when .git/commondir appears", async () => {
    const session = await createRepository().openSession(WRITABLE_GIT);
    await session.runScript("echo ../other >.git/commondir");
    await session.runScript("true").catch(() => {});
    await expect(session.runScript("true")).rejects.toMatchObject({
      code: "SANDBOX_UNAVAILABLE",
      message: expect.stringContaining(".git/commondir"),
    });
  });

  it("never commits a masked file as empty or deleted", async () => {
    const machine = createRepository({ "project/.env": SECRET, "project/secrets/key": SECRET });
    const session = await machine.openSession({ ...WRITABLE_GIT, disallowedTools: ["Read(secrets/**)"] });
    await session.runScript("echo 2 >>model.sql; git commit -qam all || git commit -qm one model.sql");
    expect(machine.runOnHost("git show --format= --name-only HEAD")).toBe("model.sql\n");
    expect(machine.runOnHost("git show HEAD:.env HEAD:secrets/key")).toBe(SECRET + SECRET);
  });

  it.each(["/var/tmp", "/tmp"])("works in a worktree below %s", async (parentDirectory) => {
    const machine = createMachine(uid, { "project/model.sql": "select 1\n" }, { parentDirectory });
    machine.runOnHost(`${COMMIT_ALL}; git worktree add -q ../worktree`);
    const cwd = machine.getPath("worktree");
    const readOnlySession = await machine.openSession({ cwd });
    expect((await readOnlySession.runScript("git log --format=%s; git commit --allow-empty -m x")).output).toMatch(
      /^first\n.*Read-only/,
    );

    const session = await machine.openSession({ cwd, ...WRITABLE_GIT });
    expect(await session.runScript("echo 2 >>model.sql; git commit -qam second")).toMatchObject({
      exitCode: 0,
      output: "",
    });
    expect(machine.runOnHost("git log --format=%s worktree")).toBe("second\nfirst\n");
    const paths = [
      ".git",
      "../project/.git/config",
      "../project/.git/hooks",
      "../project/.git/worktrees/worktree/commondir",
    ];
    expect(Object.values(await session.probeAccess(paths))).toEqual(paths.map(() => "read"));
  });

  it("does not make another repository writable through a .git file that it does not confirm", async () => {
    const machine = createMachine(uid, { "project/.git": "gitdir: ../outside/.git\n" });
    machine.runOnHost("cd ../outside; git init -q");
    const session = await machine.openSession(WRITABLE_GIT);
    expect(await session.probeAccess(["../outside/.git"])).toEqual({ "../outside/.git": "read" });
  });

  it("a patch is still evaluated by the rules, because the object store is not masked", async () => {
    const session = await createRepository({ "project/secrets/key": SECRET }).openSession({
      allowedTools: ["Bash(read-only)"],
      disallowedTools: ["Read(secrets/**)"],
    });
    expect(await session.runCommand("git show")).toMatchObject({ ran: false });
  });

  it("keeps core.hooksPath and included config files read-only", async () => {
    const machine = createRepository({ "project/tools/hooks/pre-commit": "", "project/shared.conf": "" });
    machine.runOnHost("git config core.hooksPath tools/hooks; git config include.path ../shared.conf");
    const expected = { "tools/hooks": "read", "shared.conf": "read", tools: "write" };
    expect(await (await machine.openSession()).probeAccess(Object.keys(expected))).toEqual(expected);
  });

  it("keeps a submodule's config read-only", async () => {
    const machine = createRepository({ "outside/library.sql": "" });
    machine.runOnHost(
      `(cd ../outside; ${COMMIT_ALL}); git -c protocol.file.allow=always submodule -q add ../outside vendor/library`,
    );
    const session = await machine.openSession(WRITABLE_GIT);
    const expected = {
      ".git/modules/vendor/library": "write",
      ".git/modules/vendor/library/config": "read",
      "vendor/library/.git": "read",
    };
    expect(await session.probeAccess(Object.keys(expected))).toEqual(expected);
  });
});

describe.each(USERS)("as $name", ({ uid }) => {
  it("npm installs and tests with a private cache", async () => {
    const machine = createMachine(uid, {
      "home/.npmrc": `//registry.example.com/:_authToken=${SECRET}`,
      "project/package.json": JSON.stringify({ name: "app", scripts: { test: "node --test" } }),
      "project/app.test.js":
        'require("node:test")("doubles", () => require("node:assert").equal(require("double")(2), 4));',
      "project/double/package.json": JSON.stringify({ name: "double", version: "1.0.0" }),
      "project/double/index.js": "module.exports = (value) => value * 2;",
    });
    const session = await machine.openSession({
      env: { npm_config_offline: "true", npm_config_update_notifier: "false" },
    });
    const { exitCode, output } = await session.runScript(
      "npm pack ./double; npm install --no-audit ./double-1.0.0.tgz; npm test",
    );
    expect({ exitCode, output }).toEqual({ exitCode: 0, output: expect.stringMatching(/pass 1/) });
    expect(machine.listFiles("home")).toEqual([".npmrc", ".snowflake", ".snowflake/cortex"]);
  });

  it("Python's multiprocessing works", async () => {
    const program = `import multiprocessing
from multiprocessing import shared_memory
if __name__ == "__main__":
    shared_memory.SharedMemory(create=True, size=16).unlink()
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(sum(pool.map(abs, range(-4, 0))))
`;
    const session = await createMachine(uid, { "project/pool.py": program }).openSession();
    expect(await session.runScript(`${pythonBinDirectory}/python pool.py`)).toMatchObject({
      exitCode: 0,
      output: "10\n10\n10\n",
    });
  });

  it("dbt builds, and a Python model can neither read a denied file nor write outside the project", {
    timeout: DBT_TIMEOUT_MS,
  }, async () => {
    const machine = createMachine(uid, {
      "home/.dbt/profiles.yml": "shop:\n  target: dev\n  outputs:\n    dev: { type: duckdb, path: shop.duckdb }\n",
      "project/dbt_project.yml": "name: shop\nprofile: shop\nflags: { send_anonymous_usage_stats: false }\n",
      "project/seeds/orders.csv": "id,amount\n1,10\n2,32\n",
      "project/models/revenue.sql": "select sum(amount) as total from {{ ref('orders') }}",
      "project/models/schema.yml":
        "models:\n  - name: revenue\n    columns: [{ name: total, data_tests: [not_null] }]\n",
      "project/models/report.py": `def model(dbt, session):
    print("total:", dbt.ref("revenue").fetchall()[0][0])
    for path, mode in [("secrets/key", "r"), (".env", "r"), ("../outside/file", "w"), ("inside", "w")]:
        try:
            open(path, mode).close()
            print(path + ": opened")
        except OSError as error:
            print(path + ": " + error.strerror)
    return dbt.ref("revenue")
`,
      "project/secrets/key": SECRET,
      "project/.env": SECRET,
    });
    const session = await machine.openSession({
      allowedTools: ["Edit(models/**)", "Bash(dbt build:*)"],
      disallowedTools: ["Read(secrets/**)"],
      env: { PATH: `${pythonBinDirectory}:${machine.runOnHost("printf %s $PATH")}`, DO_NOT_TRACK: "1" },
      sandbox: { allowRead: ["~/.dbt"] },
    });
    const { exitCode, output } = await session.runCommand("dbt build");
    expect({ exitCode, output }).toEqual({ exitCode: 0, output: expect.stringMatching(/PASS=4 WARN=0 ERROR=0/) });
    expect(output).toContain(
      "total: 42\nsecrets/key: Permission denied\n.env: Permission denied\n../outside/file: Read-only file system\ninside: opened\n",
    );
    expect(machine.listFiles("outside")).toEqual([]);
  });
});
