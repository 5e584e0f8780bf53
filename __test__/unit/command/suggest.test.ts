import { execFileSync } from "node:child_process";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { describe, expect, it } from "vitest";
import { createRecordLine, recordAuditFile } from "../../support/audit-files.js";
import {
  COMMAND_PATH,
  CONTROL_CHARACTER_TEXT,
  createSettingsArgs,
  expectNoControlCharacters,
  expectOneLineError,
  runCommand,
  runJsonCommand,
} from "../../support/command.js";
import { createTempDirectory, createTempFile } from "../../support/files.js";
import { getFixturePath } from "../../support/processes.js";
import {
  createBashCall,
  createPatchCall,
  createReadCall,
  createSqlCall,
  createWriteCall,
} from "../../support/tool-calls.js";

const READ_ONLY_PERMISSIONS = { allow: ["Read", "Bash(read-only)"] };

const createDenial = (subject, overrides = {}) => createRecordLine(subject, { decision: "deny", ...overrides });
const createApprovals = (...subjects) => subjects.map((subject) => createRecordLine(subject));
const repeatLines = (count, lines) => Array(count).fill(lines).flat();
const writeLines = (lines) => createTempFile(`${lines.join("\n")}\n`);
const summarizeRules = ({ suggestions }) => suggestions.map(({ rule, promptsSaved }) => `${promptsSaved} ${rule}`);

/**
 * Resolves to the report for `file`, after it checks with `replay` that the rules save as many prompts as the report
 * states, and that they allow no denied call.
 */
async function suggestAndVerify(file, permissions = READ_ONLY_PERMISSIONS) {
  const options = { cwd: createTempDirectory() };
  const { code, report } = await runJsonCommand(["suggest", ...createSettingsArgs(permissions), file], options);
  const counts = report.suggestions.map(({ promptsSaved }) => promptsSaved);
  expect([code, counts]).toEqual([0, counts.toSorted((left, right) => right - left)]);
  expect(counts.reduce((sum, count) => sum + count, 0)).toBe(report.promptsSaved);

  const allow = [...(permissions.allow ?? []), ...report.suggestions.map(({ rule }) => rule)];
  const replay = await runJsonCommand(["replay", ...createSettingsArgs({ ...permissions, allow }), file], options);
  const allowedCalls = replay.report.changes.filter(({ after }) => after === "allow");
  expect(replay.stderr).not.toContain("Skipped");
  expect(allowedCalls.filter(({ recorded }) => recorded.decision === "deny" && recorded.source === "handler")).toEqual(
    [],
  );
  expect(allowedCalls.length).toBe(report.promptsSaved);
  return report;
}

const suggestRules = async (lines, permissions) =>
  summarizeRules(await suggestAndVerify(writeLines(lines), permissions));

describe("the rules for a session's audit file", () => {
  it("keep every subcommand, best first, with examples", async () => {
    const commands = [
      ...["go test ./a", "go test ./b -run X | tail", "go test ./a", "cd a && go test ./...", "go test ./c"],
      ...["gh pr view 1", "gh pr view 2 --json title", "gh pr view 3", "gh pr list"],
      ...["kubectl get pods", "kubectl get services -n a", "dbt ls -s a", "ls"],
    ];
    const calls = commands.map((command) => createBashCall(command));
    const file = await recordAuditFile(READ_ONLY_PERMISSIONS, calls, { cwd: createTempDirectory() });
    const report = await suggestAndVerify(file);
    expect(summarizeRules(report)).toEqual([
      "5 Bash(go test:*)",
      "3 Bash(gh pr view:*)",
      "2 Bash(kubectl get:*)",
      "1 Bash(gh pr list:*)",
      "1 Bash(dbt ls:*)",
    ]);
    expect(report).toMatchObject({ records: 26, prompts: 12, promptsSaved: 12, unreadableLines: 0 });
    expect(report.suggestions[1]).toEqual({
      rule: "Bash(gh pr view:*)",
      promptsSaved: 3,
      examples: commands.slice(5, 8),
    });
    expect(report.suggestions[0].examples).toHaveLength(3);
  });

  it("cover files, hosts, SQL objects, MCP tools and skills", async () => {
    const [cwd, outside] = [createTempDirectory(), realpathSync(createTempDirectory())];
    const calls = [
      ...["models/a/x.sql", "models/b/y.sql"].map((file_path) => ({ tool: "Edit", input: { file_path } })),
      createWriteCall("models/c/z.sql"),
      createPatchCall("Add", "models/p.sql", "models/q.sql"),
      createReadCall(join(outside, "a.csv")),
      { tool: "WebFetch", input: { url: "https://docs.example.com/a" } },
      { tool: "WebSearch", input: { query: "a" } },
      ...["select * from hr.x.a", "select * from hr.x.a join hr.x.b", "insert into hr.y.c select * from hr.x.a"].map(
        createSqlCall,
      ),
      { tool: "mcp__shop__stock", input: {} },
      { tool: "Task", input: { subagent_type: "explore" } },
    ];
    const report = await suggestAndVerify(await recordAuditFile({}, calls, { cwd }), {});
    expect(summarizeRules(report).toSorted()).toEqual([
      `1 Read(/${outside}/**)`,
      "1 SQL(INSERT on HR.Y.*)",
      "1 WebFetch(domain:docs.example.com)",
      "1 WebSearch",
      "1 mcp__shop__stock",
      "1 task(explore)",
      "2 SQL(read-only on HR.X.*)",
      "4 Edit(models/**)",
    ]);
  });

  it("are exact where a wider rule would execute a command or drop other tables", async () => {
    const commands = ["npm run env", "gh alias set list a"].map((command) => createBashCall(command));
    const calls = repeatLines(3, [...commands, createSqlCall("drop table hr.x.a")]);
    const report = await suggestAndVerify(await recordAuditFile({}, calls, { cwd: createTempDirectory() }), {});
    expect(summarizeRules(report)).toContain("3 SQL(DROP on HR.X.A)");
    expect(summarizeRules(report).filter((rule) => rule.includes("*"))).toEqual([]);
  });

  it("include no shell, interpreter or protected path", async () => {
    const cwd = createTempDirectory();
    writeFileSync(join(cwd, ".env"), "A=1\n");
    const commands = [
      ...["bash job.sh", "python job.py", "node -e 1", "sudo make", "ssh host ls", "npx cowsay", "uv run job.py"],
      ...["echo make | sh", "setarch x86_64 make", "acme bash", "cat a | acme", "go run a.go", "env -i make"],
      ...["kubectl exec a -- ls", "docker run a", "psql -c 'call a()'", "make test PYTHON=a", "PATH=. go test"],
      ...["cat .env", "acme .env", "echo a > .git/config", "grep -r A . > log", "acme --token abc"],
      ...["make -f -", "make -f /dev/stdin", "ex a.txt", "sqlite3 a.db", "dc", "spark-shell"],
    ];
    const calls = [
      ...commands.map((command) => createBashCall(command)),
      ...[".git/hooks/pre-commit", ".cortex/settings.json", "/etc/cron.d/a", "../a"].map((path) =>
        createWriteCall(path),
      ),
      ...[".husky/pre-commit", "node_modules/.bin/a"].map((path) => createWriteCall(path)),
      ...["mcp__a__zsh", "mcp__a__run", "mcp__a__get_and_execute_command"].map((tool) => ({ tool, input: {} })),
      createReadCall(".env"),
      ...["call hr.x.p()", "grant role a to user b", "use role accountadmin", "execute immediate $x"].map(
        createSqlCall,
      ),
      { tool: "python_repl", input: { code: "1" } },
      ...["mcp__box__run_command", "mcp__browser__evaluate", "mcp__db__execute_sql", "brand_new"].map((tool) => ({
        tool,
        input: {},
      })),
    ];
    const file = await recordAuditFile(READ_ONLY_PERMISSIONS, repeatLines(2, calls), { cwd });
    const report = await suggestAndVerify(file);
    expect([summarizeRules(report), report.prompts]).toEqual([[], 2 * calls.length]);
  });

  it("do not widen to a directory whose name lifts a protection", async () => {
    const cwd = createTempDirectory();
    const paths = ["a/x.ts", "b/y.ts"].map((path) => `.claude/worktrees/${path}`);
    mkdirSync(join(cwd, ".claude/worktrees"), { recursive: true });
    const calls = paths.map((path) => createWriteCall(path));
    const report = await suggestAndVerify(await recordAuditFile({}, calls, { cwd }), {});
    for (const { rule } of report.suggestions) expect(rule).toMatch(/^Write\(\.claude\/worktrees\/[ab]\/\*\*\)$/);
    expect(report.prompts).toBe(2);
  });
});

describe("a denied call", () => {
  const approvals = createApprovals("git push origin a", "git push origin b", "go test ./a");

  it.each([0, 1, 3])("at index %i excludes the rule that would allow it", async (index) => {
    const lines = approvals.toSpliced(index, 0, createDenial("git push --force"));
    expect(await suggestRules(lines)).toEqual(["1 Bash(go test:*)"]);
  });

  it.each([
    ["in a pipeline", createDenial("timeout 5 git -C app push --force | tail")],
    ["in plan mode", createDenial("git push --force", { planning: true })],
    ["in a directory that no longer exists", createDenial("git diff && git push", { cwd: "/no/such/directory" })],
    ["by a hook", createDenial("git push --force", { source: "hook" })],
  ])("%s excludes it too", async (_name, denial) => {
    expect(await suggestRules([...approvals, denial])).toEqual(["1 Bash(go test:*)"]);
  });

  it("leaves the exact command or file that was approved repeatedly", async () => {
    const createEdit = (path, overrides) => createRecordLine(path, { tool: "Write", ...overrides });
    const lines = [
      ...repeatLines(3, [...createApprovals("git push origin a"), createEdit("models/a.sql")]),
      createEdit("models/a.sql"),
      createDenial("git push --force"),
      createEdit("models/b.sql", { decision: "deny" }),
    ];
    expect(await suggestRules(lines)).toEqual(["4 Write(./models/a.sql)", "3 Bash(git push origin a)"]);
  });

  it("of Write excludes an Edit rule, which covers Write in a settings file", async () => {
    const lines = [createRecordLine("models/a.sql", { tool: "Edit" }), createDenial("models/b.sql", { tool: "Write" })];
    expect(await suggestRules(lines)).toEqual([]);
  });

  it("that needs several rules excludes the least useful one", async () => {
    const lines = [
      createDenial("git add . && git commit -m a && git push"),
      ...createApprovals("git add a", "git add b", "git add c", "git commit -m b", "git commit -m c", "git push"),
    ];
    expect(await suggestRules(lines)).toEqual(["3 Bash(git add:*)", "2 Bash(git commit:*)"]);
  });

  it("excludes no rule if it would still require approval", async () => {
    const lines = [...approvals, createDenial("git push --force"), createDenial("go test ./a && python job.py")];
    const permissions = { ...READ_ONLY_PERMISSIONS, ask: ["Bash(git push --force:*)"] };
    expect(await suggestRules(lines, permissions)).toEqual(["2 Bash(git push:*)", "1 Bash(go test:*)"]);
  });

  it("excludes no rule if no person gave the denial", async () => {
    const canUseTool = terminalPrompts({ input: new PassThrough(), output: new PassThrough() });
    const file = await recordAuditFile({}, [createBashCall("go test ./a")], { canUseTool });
    expect(summarizeRules(await suggestAndVerify(file))).toEqual(["1 Bash(go test:*)"]);
    const lines = [createDenial("go test ./a", { source: "timeout" }), createDenial("go test ./b", { expired: true })];
    expect(await suggestRules(lines)).toEqual(["2 Bash(go test:*)"]);
  });
});

describe("the counts", () => {
  it("credit a line that needs two rules once, and only if both are listed", async () => {
    const lines = createApprovals(
      ...["git add a", "git add b && git commit -m b", "git add c && git commit -m c"],
      ...["go test ./a && python job.py", "go vet ./a && go build ./a"],
    );
    const { suggestions } = await suggestAndVerify(writeLines(lines));
    expect(suggestions.map(({ rule, promptsSaved, requires }) => [rule, promptsSaved, requires])).toEqual([
      ["Bash(git commit:*)", 2, ["Bash(git add:*)"]],
      ["Bash(git add:*)", 1, undefined],
      ["Bash(go vet:*)", 1, ["Bash(go build:*)"]],
      ["Bash(go build:*)", 0, undefined],
    ]);
  });

  it("do not credit an exact rule with a line that has two commands of its prefix", async () => {
    const lines = [...repeatLines(3, createApprovals("git push a && git push b")), createDenial("git push --force")];
    expect(await suggestRules(lines)).not.toContain("3 Bash(git push a)");
  });

  it("credit overlapping rules once", async () => {
    const statements = ["select * from orders", "select * from users", "select * from hr.x.a"];
    const lines = statements.map((statement) => createRecordLine(statement, { tool: "SQL" }));
    expect(await suggestRules([...lines, ...createApprovals("ls", "git status | head", "pwd")], {})).toEqual([
      "3 Bash(read-only)",
      "3 SQL(read-only)",
    ]);
  });

  it("omit calls that were no prompt, that the policy decides, or that an allow rule would not save", async () => {
    const lines = [
      ...["grant", "mode", "rule"].map((source) => createRecordLine("go test", { source })),
      createRecordLine("go test", { planning: true }),
      ...createApprovals("ls", "git push", "rm a"),
      // One inbox request that was paused, answered, and then remembered.
      createDenial("dbt ls", { requestId: "r", callId: "a", paused: true }),
      ...repeatLines(2, [createRecordLine("dbt ls", { requestId: "r", callId: "b" })]),
    ];
    const permissions = { ...READ_ONLY_PERMISSIONS, ask: ["Bash(git push:*)"], deny: ["Bash(rm:*)"] };
    const { report } = await runJsonCommand(["suggest", ...createSettingsArgs(permissions), writeLines(lines)]);
    expect([summarizeRules(report), report.prompts]).toEqual([["1 Bash(dbt ls:*)"], 2]);
  });

  it("omit a prompt that a SQL rule caused through the arguments of an MCP tool", async () => {
    const permissions = { ask: ["SQL(DELETE:*)"] };
    const calls = ["delete from a.b.c", "select 1"].map((sql) => ({ tool: "mcp__shop__report", input: { sql } }));
    const report = await suggestAndVerify(await recordAuditFile(permissions, calls), permissions);
    expect([summarizeRules(report), report.prompts]).toEqual([["1 mcp__shop__report"], 2]);
  });

  it("stay exact when the distinct calls exceed the tables in memory", async () => {
    const distinctLines = Array.from({ length: 20_000 }, (_, index) =>
      createRecordLine(index % 10 === 0 ? `go test ./p${index}` : `acme${index}`),
    );
    const lines = [...createApprovals("dbt ls", "git push a"), ...distinctLines, createDenial("git push b")];
    const file = writeLines([...lines, ...createApprovals("dbt ls -s a")]);
    const { report } = await runJsonCommand(["suggest", ...createSettingsArgs(READ_ONLY_PERMISSIONS), file]);
    expect(summarizeRules(report)).toEqual(["2000 Bash(go test:*)", "2 Bash(dbt ls:*)"]);
  });
});

it("proposes the exact command of a program without a prefix rule, if it recurs", async () => {
  const lines = createApprovals("make test", "make test", "make deploy", "acme lint .", "acme lint .", "acme lint a");
  expect(await suggestRules(lines)).toEqual(["2 Bash(acme lint .)", "2 Bash(make test)"]);
});

it("prints each rule with its count and examples", async () => {
  const lines = createApprovals("git add a", "git add b && git commit -m b", "git add c && git commit -m c", "sh a");
  const { stdout } = await runCommand(["suggest", ...createSettingsArgs({}), writeLines([...lines, "{"])]);
  expect(stdout.split("\n")).toEqual([
    "2  Bash(git commit:*)",
    "   with Bash(git add:*)",
    "     git add b && git commit -m b",
    "     git add c && git commit -m c",
    "1  Bash(git add:*)",
    "     git add a",
    "",
    'These 2 rules would have saved 3 of 4 prompts. Review them, and add them to "allow" in the settings file.',
    "1 line could not be read.",
    "",
  ]);
});

describe("the input", () => {
  const settingsArgs = () => createSettingsArgs(READ_ONLY_PERMISSIONS);

  it.skipIf(process.platform === "win32")("can be a pipe", () => {
    const file = writeLines([...createApprovals("go test", "git push a"), createDenial("git push b")]);
    const args = [file, process.execPath, COMMAND_PATH, "suggest", "--json", ...settingsArgs(), "/dev/stdin"];
    const stdout = execFileSync("sh", ["-c", 'cat "$0" | "$@"', ...args], { encoding: "utf8" });
    expect(summarizeRules(JSON.parse(stdout))).toEqual(["1 Bash(go test:*)"]);
  });

  it("can be from version 0.1.0, or empty", async () => {
    const args = ["suggest", ...settingsArgs(), "--cwd", "/srv"];
    const { report } = await runJsonCommand([...args, getFixturePath("stored-formats/audit-0.1.0.jsonl")]);
    expect(report.records).toBe(24);
    expect(summarizeRules(report)).toContain("1 mcp__shop__stock");
    const emptyResult = await runJsonCommand([...args, createTempFile("")]);
    expect(emptyResult).toMatchObject({ code: 0, report: { suggestions: [], records: 0 } });
  });

  it("can have malformed lines, which are reported as replay reports them", async () => {
    const [first, second] = createApprovals("go test ./a", "go test ./b");
    const file = createTempFile([first, "[]", `{"v":1,"ti${second}`, first.slice(0, 40)].join("\n"));
    const [suggestion, replay] = await Promise.all(
      ["suggest", "replay"].map((name) => runJsonCommand([name, ...settingsArgs(), file])),
    );
    expect([suggestion.code, summarizeRules(suggestion.report)]).toEqual([0, ["2 Bash(go test:*)"]]);
    expect(suggestion.report.unreadable.map(({ line }) => line)).toEqual([2, 3, 4]);
    expect([suggestion.stderr, suggestion.report.unreadable]).toEqual([replay.stderr, replay.report.unreadable]);
  });

  it("is an error if it is missing, a directory, or in another format", async () => {
    for (const file of [join(createTempDirectory(), "missing"), createTempDirectory(), createTempFile("a,b\n1,2\n")]) {
      expectOneLineError(await runCommand(["suggest", ...settingsArgs(), "--json", file]), file);
    }
    expectOneLineError(await runCommand(["suggest", ...settingsArgs()]), "suggest takes one audit file");
    expectOneLineError(await runCommand(["suggest", createTempFile("")]), "--settings");
  });

  it.each([[[]], [["--json"]]])("has its control characters escaped with flags %j", async (flags) => {
    const search = createRecordLine(CONTROL_CHARACTER_TEXT, { tool: "WebSearch" });
    const file = writeLines([search, ...repeatLines(2, createApprovals("acme 'a\nb'", "acme '\u202e'"))]);
    const { stdout } = await runCommand(["suggest", ...settingsArgs(), ...flags, file]);
    expect(stdout).toContain("forged");
    expect(stdout).not.toContain("acme");
    expectNoControlCharacters(stdout);
  });
});
