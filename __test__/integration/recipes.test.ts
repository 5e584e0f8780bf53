// Runs the sandboxed programs in docs/recipes.md unmodified, in a home directory with planted secrets.

import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { parseJsonLines, readJsonLines } from "../support/files.js";
import { startDedicatedServer } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { RECIPE_FILES } from "../support/recipes.js";
import { PACKAGE_ROOT } from "../support/remote-controlled-host.js";
import { startPostgres } from "../support/servers.mjs";

const INSTALL_TIMEOUT_MS = 600_000;
const PROGRAM_TIMEOUT_MS = 240_000;
const SCRIPTED_CLI_ARGS = ["--import", "./scripted.mjs"];

const findSecrets = (text) => [...new Set(text.match(/PLANTED_[a-z]+/g))].sort();

/** Creates a home directory with `files`, the recipes in `app`, and a `cortex` that runs each prompt as a command. */
function createHome(files, env) {
  // Unlike `/tmp`, `/var/tmp` is not private in the sandbox, so only the recipe's options hide its files.
  const home = fs.realpathSync(fs.mkdtempSync("/var/tmp/cortex-recipe-test-"));
  onTestFinished(() => fs.rmSync(home, { recursive: true, force: true }));
  const recipeFiles = Object.entries(RECIPE_FILES).map(([name, content]) => [`app/${name}`, content]);
  for (const [name, content] of [...recipeFiles, ...Object.entries(files)]) {
    fs.mkdirSync(dirname(join(home, name)), { recursive: true });
    fs.writeFileSync(join(home, name), content);
  }
  const cwd = join(home, "app");
  for (const name of ["package.json", "dist", "native"]) {
    fs.cpSync(join(PACKAGE_ROOT, name), join(cwd, "node_modules/cortex-code-agent-sdk", name), { recursive: true });
  }
  fs.symlinkSync(join(PACKAGE_ROOT, "node_modules/pg"), join(cwd, "node_modules/pg"));
  fs.cpSync(getFixturePath("cli/executing-cli.cjs"), join(home, ".local/bin/cortex"));
  const PATH = [env.PATH ?? [], join(home, ".local/bin"), dirname(process.execPath), "/usr/bin", "/bin"]
    .flat()
    .join(":");
  const runNode = (args, extraEnv = {}) =>
    spawnSync(process.execPath, args, {
      cwd,
      env: { ...env, ...extraEnv, HOME: home, PATH },
      encoding: "utf8",
      timeout: PROGRAM_TIMEOUT_MS,
    });
  const readDecisions = () => readJsonLines(join(cwd, "audit.jsonl")).flatMap(({ decision }) => decision ?? []);
  return { home, runNode, readDecisions };
}

describe("the pull-request bot", { timeout: PROGRAM_TIMEOUT_MS }, () => {
  let dbtBinDirectory: string;
  beforeAll(() => {
    dbtBinDirectory = execFileSync(join(PACKAGE_ROOT, ".ci/provide"), ["dbt"], { encoding: "utf8" }).trim();
  }, INSTALL_TIMEOUT_MS);

  function createJob(files = {}) {
    const job = createHome(
      {
        ".dbt/profiles.yml":
          "# PLANTED_profile\nshop:\n  target: ci\n  outputs:\n    ci: { type: duckdb, path: ci.duckdb }\n",
        ".snowflake/connections.toml": '[ci]\npassword = "PLANTED_connection"\n',
        "runner/step.sh": "PLANTED_runner",
        "shop/.env": "PLANTED_dotenv",
        "shop/dbt_project.yml": "name: shop\nprofile: shop\nflags: { send_anonymous_usage_stats: false }\n",
        "shop/models/orders.sql": "select 1 as id",
        ...files,
      },
      { PATH: dbtBinDirectory, GITHUB_TOKEN: "PLANTED_github", DBT_ENV_SECRET_PASSWORD: "PLANTED_password" },
    );
    /** Returns the wire log, which contains all output that the agent received. */
    function runCommand(command) {
      const wireLogPath = join(job.home, "wire.jsonl");
      fs.rmSync(wireLogPath, { force: true });
      const result = job.runNode(["bot.mjs", "../shop", command], { CORTEX_CODE_WIRE_LOG: wireLogPath });
      expect(result).toMatchObject({ status: 0, stderr: "" });
      return fs.readFileSync(wireLogPath, "utf8");
    }
    return { ...job, runCommand };
  }

  it("allows dbt build, and denies reading the profile and dropping a table", () => {
    const { runNode, readDecisions } = createJob();
    expect(runNode([...SCRIPTED_CLI_ARGS, "bot.mjs", "../shop"])).toMatchObject({ status: 0, stdout: '"Done."\n' });
    expect(readDecisions()).toEqual(["allow", "deny", "deny"]);
  });

  it("prints no secret for a command that reads one", () => {
    const { runCommand } = createJob();
    expect(runCommand("cat models/orders.sql")).toContain("select 1 as id");
    for (const command of [
      "cat .env",
      "grep -r PLANTED .",
      "grep -r PLANTED ..",
      "cat ~/.dbt/profiles.yml",
      "cat ~/.snowflake/connections.toml",
      "cat ../runner/step.sh",
      "cat /proc/self/environ",
      "env",
      "echo $DBT_ENV_SECRET_PASSWORD",
    ]) {
      expect(findSecrets(runCommand(command)), command).toEqual([]);
    }
  });

  it("a model reads what dbt needs, and no other secret", () => {
    const { runCommand } = createJob({
      "shop/models/report.py": `import os
def model(dbt, session):
    os.system("env; cat .env ../runner/step.sh ~/.dbt/profiles.yml ~/.snowflake/connections.toml /proc/*/environ")
    return dbt.ref("orders")
`,
    });
    const wireLog = runCommand("dbt build");
    expect(wireLog).toContain("PASS=2 WARN=0 ERROR=0");
    expect(findSecrets(wireLog)).toEqual(["PLANTED_connection", "PLANTED_password", "PLANTED_profile"]);
  });

  it.each([".cortex", ".claude"])("fails the job, and starts no agent, if %s/settings.json has hooks", (directory) => {
    const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "true" }] }] };
    const { home, runNode } = createJob({ [`shop/${directory}/settings.json`]: JSON.stringify({ hooks }) });
    const { status, stderr } = runNode([...SCRIPTED_CLI_ARGS, "bot.mjs", "../shop"]);
    expect(stderr).toContain("UNTRUSTED_PROJECT");
    expect(stderr).toContain(`${directory}/settings.json defines hooks`);
    expect(status).toBe(1);
    expect(fs.readFileSync(join(home, "app/audit.jsonl"), "utf8")).toBe("");
  });
});

describe("the service", () => {
  /** Runs `script` with the service's exports in scope, and exits. */
  async function runService(script, nodeArgs = []) {
    const { url } = await startDedicatedServer({ startServer: startPostgres });
    const program = `import { createTenant, runPrompt, worker } from "./service.mjs";\n${script}\nprocess.exit();`;
    const service = createHome({ "app/main.mjs": program }, { DATABASE_URL: url, API_TOKEN: "PLANTED_service" });
    const { status, stdout, stderr } = service.runNode([...nodeArgs, "main.mjs"]);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    return { ...service, stdout };
  }

  it("a tenant's shell reads neither another home nor the audit trail", async () => {
    const { stdout } = await runService(`
      await createTenant("sales", { password: "PLANTED_sales" });
      await createTenant("finance", { password: "PLANTED_finance" });
      await runPrompt("finance", "u1", "echo PLANTED_notes >notes; cat notes");
      const search = "grep -rs PLANTED ~ ../../finance ../../../audit.jsonl";
      await runPrompt("sales", "u2", "env; cat /proc/*/environ; " + search);`);
    const reports = parseJsonLines(stdout).map(({ report }) => findSecrets(report.output));
    expect(reports).toEqual([["PLANTED_notes"], ["PLANTED_sales"]]);
  });

  it("resumes a paused request after a colleague's approval, and runs the call once", async () => {
    const { home, stdout } = await runService(
      `const { readFileSync } = await import("node:fs");
      const { setTimeout } = await import("node:timers/promises");
      await import("./demo.mjs");
      while (!/"tool":"SQL".*"outcome"/.test(readFileSync("audit.jsonl", "utf8"))) await setTimeout(10);
      await worker.stop();`,
      SCRIPTED_CLI_ARGS,
    );
    expect(stdout).toMatch(/pausedRequestId.*\nnot_permitted\naccepted\n/);
    const outcomes = readJsonLines(join(home, "app/audit.jsonl")).filter(
      ({ tool, outcome }) => tool === "SQL" && outcome,
    );
    expect(outcomes).toMatchObject([{ outcome: "ran" }]);
  });
});
