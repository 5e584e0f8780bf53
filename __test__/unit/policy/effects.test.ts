import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const DENY = { behavior: "deny", message: "no" };

/** Runs `calls`, and resolves to the `context` that `canUseTool` received for each. */
async function collectHandlerContexts(calls, options = {}) {
  const handlerContexts = [];
  const canUseTool = (_tool, _input, context) => handlerContexts.push(context) && DENY;
  await runScriptedTurn(calls, { cwd: createTempDirectory(), ...options, canUseTool });
  expect(handlerContexts).toHaveLength(calls.length);
  return handlerContexts;
}

describe("effects", () => {
  const cwd = "/no-such-root/app";
  const getEffects = (command) =>
    createPolicy({ cwd })
      .check("Bash", { command })
      .effects.map(({ action, target }) => `${action} ${target.replace(`${cwd}/`, "")}`);

  it.each([
    ["git commit -m 'Read .env'", ["run git commit -m Read .env"]],
    ["cd app && sort -o out a", ["run cd app", "run sort -o out a", "read app", "read app/a", "write app/out"]],
    ["sudo rm a a", ["run sudo rm a a", "run rm a a", "write a"]],
    ["curl -sd @a https://example.test > b", ["read a", "write b", "fetch example.test"]],
    ["snow sql -q 'drop table prod.sales.orders'", ["drop PROD.SALES.ORDERS"]],
    ['cat "$X"', ["unknown the path $… is computed at run time"]],
    ["psql -f job.sql", ["read job.sql", "unknown its SQL comes from the file `job.sql`"]],
    ["cat job | sh", ["run sh", "unknown `sh` runs a shell that reads its program from stdin"]],
  ])("of %s", (command, expected) => {
    const effects = getEffects(command);
    expect(effects).toEqual(expect.arrayContaining(expected));
    expect(effects.filter((effect) => !expected.includes(effect) && !/^(run|read job$)/.test(effect))).toEqual([]);
  });

  it("are the same in a handler as in check()", async () => {
    const [cwd, call] = [createTempDirectory(), createBashCall("wc -l a > b")];
    const [context] = await collectHandlerContexts([call], { cwd });
    expect(context.call.effects).toEqual(createPolicy({ cwd }).check(call.tool, call.input).effects);
    expect(context.call.effects).toContainEqual({ action: "write", target: join(cwd, "b") });
  });
});

it("widerRule is one level more general, and never allows a shell or an interpreter", async () => {
  const expected = [
    [createBashCall("cd app && dbt test -s orders | tail"), "Bash(dbt test:*)"],
    [createBashCall("timeout 60 npm run build -- --prod"), "Bash(npm run build:*)"],
    [createBashCall("git push origin main"), "Bash(git push:*)"],
    [createBashCall("gh pr view 12"), "Bash(gh pr view:*)"],
    [createBashCall("mkdir -p a/b"), "Bash(mkdir:*)"],
    [{ tool: "Edit", input: { file_path: "models/orders.sql" } }, "Edit(models/**)"],
    ...["python job.py", "bash job.sh", "node -e 1", "npx cowsay", "uv run job.py", "sudo make", "ssh host ls"].map(
      (command) => [createBashCall(command), undefined],
    ),
    [createBashCall("git submodule update --init"), "Bash(git submodule update:*)"],
    [createBashCall("git bisect good"), "Bash(git bisect good:*)"],
    [createBashCall("docker container prune"), "Bash(docker container prune:*)"],
    [createBashCall("dbt run -s a"), "Bash(dbt run:*)"],
    ...["git submodule", "nix run a", "go run a.go", "heroku run a", "fly ssh console", "swift a", "acme exec a"].map(
      (command) => [createBashCall(command), undefined],
    ),
    [{ tool: "Write", input: { file_path: "/etc/cron.d/a" } }, undefined],
    [createBashCall("kubectl -n prod get pods"), undefined],
    [createBashCall("find . -delete"), undefined],
    [{ tool: "Write", input: { file_path: ".git/config" } }, undefined],
  ];
  const calls = expected.map(([call]) => call);
  const handlerContexts = await collectHandlerContexts(calls, { allowedTools: ["Bash(read-only)"] });
  expect(handlerContexts.map((context) => context.widerRule)).toEqual(expected.map(([, rule]) => rule));
  expect(handlerContexts[0].suggestedRule).toBe("Bash(dbt test -s orders)");
});

describe("Bash(read-only)", () => {
  it("also applies in plan mode, where other allow rules do not", async () => {
    const allowedTools = ["Bash(read-only)", "Bash(dbt test:*)", "Write"];
    const options = { cwd: createTempDirectory(), permissionMode: "plan", allowedTools, canUseTool: () => DENY };
    const { calls } = await runScriptedTurn(["ls | wc -l", "dbt test", "ls > out"].map(createBashCall), options);
    expect(calls.map(({ ran }) => ran)).toEqual([true, false, false]);
  });

  it("allows reads in additionalDirectories, but no assignment to a variable in the CLI's environment", () => {
    const [cwd, sharedDirectory] = [createTempDirectory(), createTempDirectory()];
    const options = {
      cwd,
      allowedTools: ["Bash(read-only)"],
      additionalDirectories: [sharedDirectory],
      env: { proxy: "a" },
    };
    const getDecision = (command) => createPolicy(options).check("Bash", { command }).decision;
    const commands = [`cat ${sharedDirectory}/a`, `cat ${sharedDirectory}/../a`, "other=b; ls", "proxy=b; ls"];
    expect(commands.map(getDecision)).toEqual(["allow", "ask", "allow", "ask"]);
  });
});

describe("protected paths", () => {
  it("include the session's own logs", () => {
    const cwd = createTempDirectory();
    const options = { cwd, allowedTools: ["Write", "Bash(rm:*)"], auditLog: join(cwd, "logs/audit.jsonl") };
    const policy = createPolicy({ ...options, env: { CORTEX_CODE_WIRE_LOG: join(cwd, "wire.jsonl") } });
    const getWriteDecision = (file_path) => policy.check("Write", { file_path }).decision;
    expect(["logs/audit.jsonl", "wire.jsonl", "logs/other"].map(getWriteDecision)).toEqual(["ask", "ask", "allow"]);
    expect(policy.check("Bash", { command: "rm -r logs" }).decision).toBe("ask");
  });

  it("do not include a project that is located under a protected directory", () => {
    const cwd = join(createTempDirectory(), ".claude/worktrees/a");
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, "a.ts"), "");
    const getWriteDecision = (file_path) =>
      createPolicy({ cwd, allowedTools: ["Write"] }).check("Write", { file_path }).decision;
    expect(["a.ts", ".claude/settings.json", "../../settings.json"].map(getWriteDecision)).toEqual([
      "allow",
      "ask",
      "ask",
    ]);
  });

  it("are not protected in bypass mode", async () => {
    const call = { tool: "Read", input: { file_path: ".env" } };
    const { calls } = await runScriptedTurn([call], {
      cwd: createTempDirectory(),
      allowedTools: ["Read"],
      ...BYPASS_OPTIONS,
    });
    expect(calls[0].ran).toBe(true);
  });
});

it("createPolicy validates option names as a session does", () => {
  const warnings = captureWarnings();
  createPolicy({ model: "auto", metadata: { a: 1 }, canUseTool: () => DENY, abortController: new AbortController() });
  expect(warnings).toEqual([]);
  createPolicy({ colour: "red" });
  expect(warnings).toEqual([expect.stringContaining('"colour"')]);
  for (const name of ["disallowTools", "aditionalDirectories", "permision_mode", "deny", "blockedTools", "rules"]) {
    expect(() => createPolicy({ [name]: [] })).toThrow(expect.objectContaining({ code: "INVALID_OPTION" }));
  }
});
