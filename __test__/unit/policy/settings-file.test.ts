import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createPolicy, loadPermissions } from "cortex-code-agent-sdk";
import { expect, it } from "vitest";
import { createSettingsArgs, expectOneLineError, runCommand } from "../../support/command.js";
import { createTempDirectory, createTempFile } from "../../support/files.js";

const createSettingsFile = (content) => createTempFile(content, "settings.json");
const loadFromPermissions = (permissions) => loadPermissions(createSettingsFile(JSON.stringify({ permissions })));

function getDecisions(permissions, calls) {
  const policy = createPolicy({ cwd: createTempDirectory(), ...loadFromPermissions(permissions).rules });
  return calls.map(([tool, input]) => policy.check(tool, input).decision);
}

const SETTINGS_JSON = '{\n"permissions": {\n"allow": ["Read"],\n"deny": ["Bash(curl https://a.test)"]\n}\n}';

it.each([
  ["a byte order mark and CRLF", `\uFEFF${SETTINGS_JSON.replaceAll("\n", "\r\n")}`],
  ["comments and a trailing comma", `// Team settings\n${SETTINGS_JSON.replace('"Read"', '"Read", /* more */')}`],
  ["UTF-16", Buffer.from(`\uFEFF${SETTINGS_JSON}`, "utf16le")],
  ["capitalized keys", SETTINGS_JSON.replace("permissions", "Permissions").replace("deny", "Deny")],
])("a file with %s loads", (_, content) => {
  expect(loadPermissions(pathToFileURL(createSettingsFile(content)))).toEqual({
    rules: { allowedTools: ["Read"], askTools: [], disallowedTools: ["Bash(curl https://a.test)"] },
    skipped: [],
  });
});

it.each(["{}", '{"permissions": null}', '{"permissions": {"allow": null}}', '{"task": "a", "sandbox": false}'])(
  "%j yields no rules and no allowedTools list",
  (content) => {
    expect(loadPermissions(createSettingsFile(content))).toEqual({
      rules: { askTools: [], disallowedTools: [] },
      skipped: [],
    });
  },
);

it("the lists of a duplicate key are concatenated", () => {
  const { rules } = loadPermissions(createSettingsFile('{"permissions": {"deny": ["Write"], "deny": ["Bash"]}}'));
  expect(rules.disallowedTools).toEqual(["Write", "Bash"]);
});

it("rules under nonstandard keys are loaded", () => {
  const settings = {
    deny: ["Write"],
    permissions: { disallowedTools: ["Bash"], denied: ["SQL"], allowedTools: ["Read"] },
  };
  expect(loadPermissions(createSettingsFile(JSON.stringify(settings)))).toEqual({
    rules: { allowedTools: ["Read"], askTools: [], disallowedTools: ["Write", "Bash", "SQL"] },
    skipped: [],
  });
});

it("a top-level option key accepts a string and comma-separated rules, as the option does", () => {
  const settings = { allowedTools: ["Read,Glob"], askTools: "SQL", disallowedTools: "Bash(cut -d,:*), Write" };
  expect(loadPermissions(createSettingsFile(JSON.stringify(settings))).rules).toEqual({
    allowedTools: ["Read", "Glob"],
    askTools: ["SQL"],
    disallowedTools: ["Bash(cut -d,:*)", "Write"],
  });
});

it("a list under an unknown key of permissions is reported as skipped", () => {
  expect(loadFromPermissions({ forbidden: ["Bash"] }).skipped).toEqual([
    { rule: "Bash", reason: expect.stringContaining("`permissions.forbidden`") },
  ]);
});

it.each([
  ['{"permissions": {', /not valid JSON.*line 1/],
  ["", /is empty/],
  ["\uFEFF \r\n", /is empty/],
  ["// No rules yet\n", /only comments/],
  ["[]", /JSON object/],
  ['{"deny": {"Bash": true}}', /`deny` is `{"Bash": true}`, not a list/],
  ['{"disalowedTools": ["Bash"]}', /"disallowedTools" was probably meant/],
  ['{"permissions": {"defaultMode": "denny"}}', /`permissions.defaultMode` is `"denny"`/],
  ['{"permissions": {"blocked": ["Bash"]}}', /`permissions.blocked`/],
  ['{"sandbox": {"filesystem": {"denyReed": ["a"]}}}', /"denyRead" was probably meant/],
  ['{"sandbox": {"network": {"deniedPorts": [22]}}}', /`\[22\]` under `sandbox.network.deniedPorts`/],
  ['{"sandbox": {"credentials": {"envVars": [{"name": "A"}]}}}', /`sandbox.credentials.envVars`/],
  ["[".repeat(100_000), /not valid JSON/],
  ['{"permissions": []}', /not an object/],
  ['{"permissions": {"deny": 1}}', /permissions\.deny/],
  ['{"permissions": {"denny": ["Bash"]}}', /"deny" was probably meant/],
  [Buffer.from([0x7b, 0xff, 0x7d]), /not UTF-8/],
])("invalid file %# is rejected with its path and the cause", (content, cause) => {
  const file = createSettingsFile(content);
  expect(() => loadPermissions(file)).toThrow(file);
  expect(() => loadPermissions(file)).toThrow(cause);
});

it("a missing file is rejected with its path", () => {
  const file = join(createTempDirectory(), "none.json");
  expect(() => loadPermissions(file)).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
  expect(() => loadPermissions(file)).toThrow(file);
});

it("path, Edit, Task and Skill rules keep the semantics of the settings format", () => {
  const permissions = {
    allow: ["Edit(/src/**)", "Read(//etc/hostname)", "Task(Explore)", "Skill(review:*)", 'Bash(cat "a \\(1\\)")'],
    deny: ["Read(/var/**)", "Task(Deploy)"],
  };
  const patch = "*** Begin Patch\n*** Add File: src/a\n+x\n*** End Patch";
  const expected = [
    ["Edit", { file_path: "src/a" }, "allow"],
    ["Write", { file_path: "src/a" }, "allow"],
    ["apply_patch", { input: patch }, "allow"],
    ["Write", { file_path: "/src/a" }, "ask"],
    ["Read", { file_path: "/etc/hostname" }, "allow"],
    ["Read", { file_path: "var/a" }, "deny"],
    ["Read", { file_path: "/var/a" }, "ask"],
    ["Task", { subagent_type: "explore" }, "allow"],
    ["Task", { subagent_type: "Plan" }, "ask"],
    ["Agent", { subagent_type: "Deploy" }, "deny"],
    ["skill", { command: "review 12" }, "allow"],
    ["skill", { command: "reviewer" }, "ask"],
    ["Bash", { command: "cat 'a (1)'" }, "allow"],
  ];
  expect(getDecisions(permissions, expected)).toEqual(expected.map((entry) => entry[2]));
});

it("invalid allow rules and negated deny patterns are skipped with a reason", () => {
  const { rules, skipped } = loadFromPermissions({
    allow: ["Read", "Bash(a | b)", 7],
    deny: ["Read(*key*)", "Read(!monkey)"],
  });
  expect(rules).toEqual({ allowedTools: ["Read"], askTools: [], disallowedTools: ["Read(*key*)"] });
  expect(skipped).toEqual([
    { rule: "Bash(a | b)", reason: expect.stringContaining("2 commands") },
    { rule: "7", reason: expect.stringContaining("not a string") },
    { rule: "Read(!monkey)", reason: expect.stringContaining("no exceptions") },
  ]);
});

it.each([
  ["Bash(git push:main)", "Bash", { command: "git push origin main" }],
  ["Bash(git add:.:*)", "Bash", { command: "git add ." }],
  ["Bash(command:rm *)", "Bash", { command: "rm a" }],
  ["Bash(rm:*", "Bash", { command: "rm a" }],
  ["Bash(python -c ' *)", "Bash", { command: "python -c 'x'" }],
  ["Bash(:(){ :|:& };:)", "Bash", { command: ":(){ :|: & }; :" }],
  ["Read(file_path=$HOME/notes/**)", "Read", { file_path: "~/notes/a" }],
  ["Shell(rm:*)", "Bash", { command: "rm a" }],
  ["Update(a)", "Edit", { file_path: "a" }],
  ["Read(*.key, *.pem)", "Read", { file_path: "a.pem" }],
  ["rm -rf", "Bash", { command: "rm -rf a" }],
  ["Bash:rm", "Bash", { command: "rm a" }],
  [".env", "Read", { file_path: ".env" }],
  ["*.pem", "Read", { file_path: "keys/a.pem" }],
  ["curl", "Bash", { command: "curl a.test" }],
  ["LS", "Glob", { pattern: "*" }],
  ["TodoWrite", "system_todo_write", {}],
  ["execute_sql", "SQL", { sql: "select 1" }],
  ["mcp(https://*.a.test/*)", "mcp__shop__refund", {}],
  ["mcp__shop__refund:*", "mcp__shop__refund", {}],
  ["Read($CLAUDE_PROJECT_DIR/keys/**)", "Read", { file_path: "keys/a" }],
  ["WebFetch(domain:paste.*)", "WebFetch", { url: "https://paste.example/a" }],
  ["MultiEdit(/a)", "Write", { file_path: "a" }],
  ["Edit", "Write", { file_path: "a" }],
  ["WebFetch(https://paste.example/*)", "WebFetch", { url: "https://paste.example/a" }],
  ["mcp__shop__refund(amount:*)", "mcp__shop__refund", {}],
])("the nonstandard deny rule %s is normalized to a rule that matches", (rule, tool, input) => {
  expect(getDecisions({ deny: [rule] }, [[tool, input]])).toEqual(["deny"]);
});

it("shell fragments that were saved as rules are normalized to their commands, and comments are skipped", () => {
  const { rules, skipped } = loadFromPermissions({
    allow: ["Bash(do echo:*)", "Bash(git commit -m ':*)"],
    deny: ["// Secrets"],
  });
  expect(rules).toMatchObject({ allowedTools: ["Bash(echo:*)", "Bash(git commit -m:*)"], disallowedTools: [] });
  expect(skipped).toEqual([{ rule: "// Secrets", reason: "it is a comment" }]);
});

it("all invalid deny and ask rules are reported in one error", () => {
  const message =
    /settings\.json:\nask: the rule `Bsah`.*\ndeny: the rule `Read\(a\), Read\(b\)`.*\ndeny: the rule `null`/;
  expect(() => loadFromPermissions({ ask: ["Bsah"], deny: ["Read(a), Read(b)", "Read(a)", null] })).toThrow(
    expect.objectContaining({ code: "INVALID_RULE", message: expect.stringMatching(message) }),
  );
});

it.each(["*", "B*", "Rea?", "*(*)", "mcp__*", "mcp__sh*", "mcp__*__stock", "MCP", "mcp(*)"])(
  "the allow rule %s is skipped, and the list stays closed",
  (rule) => {
    expect(loadFromPermissions({ allow: [rule] })).toEqual({
      rules: { allowedTools: [], askTools: [], disallowedTools: [] },
      skipped: [{ rule, reason: expect.stringContaining("wildcard") }],
    });
  },
);

it("a wildcard after an MCP server's name is loaded, and a wildcard inside a rule list is not", () => {
  const allow = ["mcp__shop__*", "mcp__jira__get_*", "Read((a)),*,Read(b)"];
  expect(loadFromPermissions({ allow }).rules.allowedTools).toEqual(["mcp__shop__*", "mcp__jira__get_*"]);
});

/** Rules that no call can match, in a settings file and in the options. */
const UNREACHABLE_RULES = [
  ["secrets.json", "not a tool name"],
  ["Xyz*", "matches no tool name"],
  ["mcp_shop*", "matches no tool name"],
  ["Bash(run_in_background:true)", "`run_in_background` argument"],
  ["Agent(model:opus)", "`model` argument"],
  ["Write(content:*password*)", "`content` argument"],
  ["Bash(rm\\s+-rf.*)", "regular expression"],
  ["Bash(git\u00a0push:*)", "U+00A0"],
  ["Bash(git push \u2014force:*)", "U+2014"],
  ["Bash(\uff52\uff4d:*)", "U+FF52"],
  ["Read(\u201csecrets\u201d)", "U+201C"],
  ["Read(https://a.test/secret)", "is a URL"],
  ["Read(~/users/$USER/keys)", "`$USER`"],
  [`Read(a/${"b".repeat(256)})`, "255 bytes"],
  ["WebFetch(domain:$HOST)", "`$HOST` is not a valid host name"],
  ["WebFetch(domain:a..test)", "`a..test` is not a valid host name"],
  ["WebFetch(domain:10.0.0.0/8)", "10.0.0.0/8"],
  ["WebFetch(domain:*admin*)", "*admin*"],
];

it.each([
  ...UNREACHABLE_RULES,
  ["Frobnicate", "no known tool is named `Frobnicate`"],
  ["Git(push:*)", "no known tool is named `Git`"],
  ["account(prod-*)", "Snowflake accounts"],
  ["plugin(*)", "plugins"],
  ["skill(remote:*)", "source `remote`"],
])("the deny or ask rule %s can never match, so the file is rejected", (rule, cause) => {
  for (const key of ["deny", "ask"]) {
    expect(() => loadFromPermissions({ [key]: [rule] })).toThrow(
      expect.objectContaining({ code: "INVALID_RULE", message: expect.stringContaining(cause) }),
    );
  }
});

it.each([...UNREACHABLE_RULES, ["rm", "is a shell command"], ["WebFetch(domain:*.10.0.0.1)", "10.0.0.1"]])(
  "the rule %s is rejected in disallowedTools and askTools",
  (rule, cause) => {
    for (const option of ["disallowedTools", "askTools"]) {
      expect(() => createPolicy({ [option]: [rule] })).toThrow(
        expect.objectContaining({ code: "INVALID_RULE", message: expect.stringContaining(cause) }),
      );
    }
  },
);

it("deny rules that can match a newer tool, an MCP tool or an unusual path are loaded", () => {
  const deny = ["request_secret", "skills_*", "*secret*", "mcp*", "Read(app/$id/**)", "Bash(grep '\\s+':*)"];
  deny.push("Bash(echo '\u2014a\u00a0b')", "Bash(cat \uff21.txt)");
  expect(loadFromPermissions({ deny }).rules.disallowedTools).toEqual(deny);
});

it("the command prints an error about several rules as one line of sentences", async () => {
  const result = await runCommand(["check", ...createSettingsArgs({ deny: ["Bsah", "Frobnicate"] }), "Bash", "ls"]);
  expectOneLineError(result, ". deny: the rule `Frobnicate`");
  expect(result.stderr).not.toContain("↵");
});
