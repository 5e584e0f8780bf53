import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { describe, expect, it } from "vitest";
import { createRecordLine, recordAuditFile } from "../../support/audit-files.js";
import {
  CONTROL_CHARACTER_TEXT,
  createSettingsArgs,
  expectNoControlCharacters,
  expectOneLineError,
  runCommand,
  runJsonCommand,
} from "../../support/command.js";
import { createTempDirectory, createTempFile } from "../../support/files.js";
import { getFixturePath } from "../../support/processes.js";
import { BYPASS_OPTIONS } from "../../support/session.js";
import {
  createBashCall,
  createPatchCall,
  createReadCall,
  createSqlCall,
  createWriteCall,
} from "../../support/tool-calls.js";

const runReplay = (permissions, file, ...extraArgs) =>
  runJsonCommand(["replay", ...createSettingsArgs(permissions), file, ...extraArgs]);
const summarizeChanges = ({ changes }) =>
  changes.map((change) => `${change.tool} ${change.subject}: ${change.before} to ${change.after}`);

describe("an audit file from version 0.1.0", () => {
  const file = getFixturePath("stored-formats/audit-0.1.0.jsonl");
  const originalPermissions = {
    allow: ["Bash(npm test:*)", "Read", "Edit(models/**)", "SQL(read-only)"],
    deny: ["Bash(rm:*)", "Read(.env)"],
  };

  it("has no changes under its original policy", async () => {
    const { code, report } = await runReplay(originalPermissions, file, "--cwd", "/srv");
    const totals = { records: 24, calls: 15, changed: 0, promptsSaved: 0, promptsAdded: 0, unreadableLines: 0 };
    expect([code, report]).toEqual([0, { changes: [], ...totals, unreadable: [] }]);
  });

  it("reports the changed verdicts and the prompt counts under another policy", async () => {
    const changedPermissions = {
      allow: ["Bash(npm test)", "Bash(curl:*)", "Bash(make deploy)", "Read", "Edit(models/**)", "SQL(read-only)"],
      ask: ["Bash(git push:*)"],
      deny: ["Read(.env)", "Edit(models/b.sql)", "Bash(ls)", "mcp__shop"],
    };
    const { code, report } = await runReplay(changedPermissions, file, "--cwd", "/srv");
    expect(summarizeChanges(report)).toEqual([
      "Bash npm test -- --watch: allow to ask",
      "Bash rm -rf build: deny to ask",
      "Bash git push origin docs: allow to ask",
      "Bash curl https://example.com: ask to allow",
      "apply_patch /srv/models/a.sql, /srv/models/b.sql: allow to deny",
      "mcp__shop__stock : ask to deny",
      "Bash ls: allow to deny",
      "Bash make deploy: deny to allow",
    ]);
    expect([code, report.changed, report.promptsSaved, report.promptsAdded]).toEqual([1, 8, 2, 3]);

    const { stdout } = await runCommand(["replay", ...createSettingsArgs(changedPermissions), file, "--cwd", "/srv"]);
    expect(stdout).toContain(
      "line 10: ask -> allow (was refused; now rule Bash(curl:*)) Bash curl https://example.com\n",
    );
    expect(stdout).toContain("8 of 15 calls would be treated differently.\nThe policy saves 2 prompts and adds 3.\n");
  });

  it.each([
    ["CRLF and blank lines", (text) => `\r\n${text.replaceAll("\n", "\r\n\r\n")}`],
    ["a byte order mark and no trailing newline", (text) => `\ufeff${text.trimEnd()}`],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ])("gives the same totals with %s", async (_encoding, encodeText) => {
    const { report } = await runReplay(
      originalPermissions,
      createTempFile(encodeText(readFileSync(file, "utf8"))),
      "--cwd",
      "/srv",
    );
    expect(report).toMatchObject({ records: 24, changed: 0, unreadableLines: 0 });
  });
});

describe("an audit file from the current version", () => {
  it("has no changes under its original policy, from any working directory", async () => {
    const cwd = createTempDirectory();
    mkdirSync(join(cwd, "models"));
    writeFileSync(join(cwd, ".env"), "");
    symlinkSync("../.env", join(cwd, "models", "link"));
    const permissions = {
      allow: ["Bash(npm test:*)", "Read(./**)", "Grep", "Glob", "Edit(./**)", "SQL(read-only)", "Task(explore)"],
      ask: ["Bash(git push:*)"],
      deny: [
        "Bash(rm:*)",
        "Read(.env)",
        "Edit(secrets/**)",
        "Skill(deploy)",
        "WebFetch(domain:example.com)",
        "mcp__shop",
      ],
    };
    const steps = [
      ...["npm test", "cd models && rm a", "git push", "cat models/link", "$(which x)", ""].map((text) =>
        createBashCall(text),
      ),
      { tool: "Bash", input: { command: "npm test", resource: "rm a" } },
      { tool: "monitor", input: { command: "rm a" } },
      ...["models/a.sql", "models/link", "../outside"].map(createReadCall),
      ...["models/a.sql", "secrets/key", "audit.jsonl"].map((path) => createWriteCall(path)),
      { tool: "Grep", input: { pattern: "x", path: "src", glob: "../.env" } },
      { tool: "Glob", input: { pattern: "*.sql", path: "src" } },
      { tool: "Glob", input: { pattern: "{..,a}/*", path: "src" } },
      ...[createPatchCall("Add", "a, b", "c"), createPatchCall("Add", "a", "secrets/b"), createPatchCall("Add")],
      ...["select 1", "drop table t"].map(createSqlCall),
      ...["explore", "other"].map((subagent_type) => ({ tool: "Task", input: { subagent_type } })),
      { tool: "skill", input: { command: "deploy" } },
      { tool: "WebFetch", input: { url: "https://example.com/a" } },
      { tool: "notebook_execute", input: { notebook_path: "a.ipynb", output_path: "secrets/out" } },
      { tool: "memory", input: {} },
      { tool: "brand_new", input: { options: { path: ".env" } } },
      { tool: "mcp__shop__refund", input: { id: 1 } },
      { tool: "EnterPlanMode" },
      createBashCall("npm test"),
    ];
    const file = await recordAuditFile(permissions, steps, { cwd, auditLog: join(cwd, "audit.jsonl") });
    expect(readFileSync(file, "utf8").match(/"source":"rule"/g).length).toBeGreaterThan(18);
    const { code, report } = await runReplay(permissions, file);
    expect(summarizeChanges(report)).toEqual([]);
    expect([code, report.calls]).toEqual([0, steps.length]);
  });

  it("keeps calls that bypass mode allowed, unless a deny or ask rule matches", async () => {
    const file = await recordAuditFile(
      {},
      [createBashCall("ls"), createBashCall("rm a"), createBashCall("git push")],
      BYPASS_OPTIONS,
    );
    const { report } = await runReplay({ deny: ["Bash(rm:*)"], ask: ["Bash(git push)"] }, file);
    expect(summarizeChanges(report)).toEqual(["Bash rm a: allow to deny", "Bash git push: allow to ask"]);
  });
});

describe("invalid input", () => {
  it("reports malformed lines by number and parses the rest, including a record appended to a truncated one", async () => {
    const lines = [
      createRecordLine("a"),
      createRecordLine("b").slice(0, 30),
      "[]",
      createRecordLine("c", { v: 2 }),
      `{"v":1,"ti${createRecordLine("d")}`,
      createRecordLine("e"),
    ];
    const file = createTempFile(Buffer.concat([Buffer.from(`${lines.join("\n")}\n`), Buffer.from([0xff, 0])]));
    const { report, stderr } = await runReplay({ allow: ["Bash"] }, file);
    expect(report.changes.map(({ line, subject }) => `${line} ${subject}`)).toEqual(["1 a", "5 d", "6 e"]);
    expect(report.unreadable.map(({ line }) => line)).toEqual([2, 3, 4, 5, 7]);
    expect(stderr).toContain(`line 4 of ${file}: it is in format 2`);
  });

  it("fails with a one-line error for a missing file, a directory, or a file in another format", async () => {
    for (const file of [
      join(createTempDirectory(), "missing.jsonl"),
      createTempDirectory(),
      createTempFile("a,b\n1,2\n"),
    ]) {
      expectOneLineError(await runCommand(["replay", ...createSettingsArgs({}), "--json", file]), file);
    }
  });

  it("accepts an empty file", async () => {
    expect(await runReplay({}, createTempFile(""))).toMatchObject({ code: 0, report: { records: 0 } });
  });

  it.each([[[]], [["--json"]]])("escapes control characters with flags %j", async (flags) => {
    const file = createTempFile(
      createRecordLine(CONTROL_CHARACTER_TEXT, {
        tool: CONTROL_CHARACTER_TEXT,
        source: "rule",
        rule: CONTROL_CHARACTER_TEXT,
        time: CONTROL_CHARACTER_TEXT,
      }),
    );
    const { stdout } = await runCommand(["replay", ...createSettingsArgs({}), ...flags, file]);
    expect(stdout).toContain("forged");
    expectNoControlCharacters(stdout);
  });
});

it("prints one JSON object for a large file with many distinct cwd values", async () => {
  const records = Array.from({ length: 5000 }, (_, index) =>
    createRecordLine(`/srv/${index % 300}/a`, {
      tool: "Read",
      cwd: `/srv/${index < 2000 ? "other" : index % 300}`,
      paths: [`/srv/${index % 300}/a`],
    }),
  );
  const { report } = await runReplay({ allow: ["Read(./a)"] }, createTempFile(records.join("\n")));
  expect(report.changes.map(({ line }) => line)).toEqual(Array.from({ length: 3000 }, (_, index) => index + 2001));
  expect(report).toMatchObject({ calls: 5000, promptsSaved: 3000 });
});

it("evaluates a command in the directories that the shell may have been in", async () => {
  const cwd = createTempDirectory();
  mkdirSync(join(cwd, "sub"));
  const steps = ["cat ../secrets/a", "cd sub", "cat ../secrets/a"].map((command) => createBashCall(command));
  const file = await recordAuditFile({ allow: ["Bash"] }, steps, { cwd });
  const { report } = await runReplay({ allow: ["Bash"], deny: ["Read(secrets/**)"] }, file);
  expect(summarizeChanges(report)).toEqual(["Bash cat ../secrets/a: allow to deny"]);
});

it("allows a read of the stored tool output of the record's own session", async () => {
  const subject = "~/.snowflake/cortex/cache/tool_outputs/own/a.txt";
  const lines = ["own", "other"].map((sessionId) =>
    createRecordLine(subject, { tool: "Read", source: "rule", sessionId }),
  );
  const file = join(createTempDirectory(), "audit.jsonl");
  writeFileSync(file, lines.join("\n"));
  const { report } = await runReplay({ allow: [] }, file);
  expect(report.changes.map((change) => change.sessionId)).toEqual(["other"]);
});

describe("a cwd that no longer exists", () => {
  const permissions = { allow: ["Bash(read-only)", "Read(./**)", "Bash(make:*)"], deny: ["Read(secrets/**)"] };

  async function recordInRemovedDirectory() {
    const cwd = createTempDirectory();
    mkdirSync(join(cwd, "secrets"));
    for (const path of ["secrets/key", ".env"]) writeFileSync(join(cwd, path), "");
    symlinkSync("secrets/key", join(cwd, "link"));
    const commands = ["grep -r a .", "cat .e*", "make", "cat secrets/key", "curl https://example.com"];
    const steps = [createReadCall("link"), ...commands.map((command) => createBashCall(command))];
    const file = await recordAuditFile(permissions, steps, { cwd });
    rmSync(cwd, { recursive: true });
    return { cwd, file };
  }

  it("makes the verdicts that depend on its files unverified, which is no change", async () => {
    const { cwd, file } = await recordInRemovedDirectory();
    const { code, report } = await runReplay(permissions, file);
    expect([code, report.changes, report.unverifiedCalls]).toEqual([0, [], report.unverified.length]);
    expect(report.unverified.slice(0, 2)).toEqual([
      { line: 1, tool: "Read", subject: join(cwd, "link"), cwd },
      { line: 2, tool: "Bash", subject: "grep -r a .", cwd },
    ]);
    const { stdout } = await runCommand(["replay", ...createSettingsArgs(permissions), file]);
    expect(stdout).toContain(`line 2: unverified (cwd ${cwd} no longer exists) Bash grep -r a .\n`);
    expect(stdout).toContain("calls could not be verified: the cwd no longer exists.\n");
  });

  it("does not hide a change that follows from the rules", async () => {
    const { cwd, file } = await recordInRemovedDirectory();
    const changedPermissions = { allow: ["Bash(read-only)", "Read(./**)", "Bash(curl:*)"], deny: ["Bash(grep:*)"] };
    const { code, report } = await runReplay(changedPermissions, file);
    expect([code, ...summarizeChanges(report)]).toEqual([
      1,
      `Read ${join(cwd, "link")}: deny to allow`,
      "Bash make: allow to ask",
      "Bash cat secrets/key: deny to allow",
      "Bash curl https://example.com: ask to allow",
    ]);
  });
});

it("does not report a denial that no person gave as refused", async () => {
  const canUseTool = terminalPrompts({ input: new PassThrough(), output: new PassThrough() });
  const terminalFile = await recordAuditFile({}, [createBashCall("make a")], { canUseTool });
  const expiredLine = createRecordLine("make b", { decision: "deny", expired: true });
  const file = createTempFile(readFileSync(terminalFile, "utf8") + expiredLine);
  expect(await runReplay({}, file)).toMatchObject({ code: 0, report: { changed: 0 } });
  const { stdout } = await runCommand(["replay", ...createSettingsArgs({ allow: ["Bash(make:*)"] }), file]);
  expect(stdout).toContain("line 1: deny -> allow (was nobody to ask; now rule Bash(make:*)) Bash make a\n");
  expect(stdout).toContain("line 2: ask -> allow (was unanswered; now rule Bash(make:*)) Bash make b\n");
});
