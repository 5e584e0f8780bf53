import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import caseTree from "../../fixtures/cases/case-tree.json";
import ruleCases from "../../fixtures/cases/rule-cases.json";
import shellCases from "../../fixtures/cases/shell-cases.json";
import { defineCaseTests } from "../../support/cases.js";
import { createTempDirectory } from "../../support/files.js";
import { createScriptedCli, openSession } from "../../support/session.js";

const SUBJECT_KEYS = {
  Bash: "command",
  monitor: "command",
  SQL: "sql",
  Read: "file_path",
  Write: "file_path",
  Edit: "file_path",
  Grep: "path",
  Glob: "path",
  WebFetch: "url",
  WebSearch: "query",
  apply_patch: "input",
  python_repl: "code",
};

/**
 * Creates the directory tree of case-tree.json, and returns a group's `options` and `cases` with `{cwd}` and
 * `{outside}` substituted.
 */
function prepareGroup({ cases, kind: _kind, ...rules }) {
  const root = createTempDirectory();
  for (const file of caseTree.files) {
    mkdirSync(join(root, file.slice(0, file.lastIndexOf("/"))), { recursive: true });
    if (!file.endsWith("/")) writeFileSync(join(root, file), "");
  }
  for (const [link, target] of Object.entries(caseTree.links)) symlinkSync(join(root, target), join(root, link));
  const cwd = join(root, "tokenizer");
  const substitutePlaceholders = (value) =>
    JSON.parse(JSON.stringify(value).replaceAll("{cwd}", cwd).replaceAll("{outside}", join(root, "outside")));
  const createToolInput = (tool, subject) => {
    if (typeof subject !== "string") return subject;
    return SUBJECT_KEYS[tool] ? { [SUBJECT_KEYS[tool]]: subject } : {};
  };
  return {
    options: { cwd, env: { HOME: join(root, "home") }, ...substitutePlaceholders(rules) },
    cases: substitutePlaceholders(cases).map(([tool, subject, expected]) => ({
      tool,
      input: createToolInput(tool, subject),
      expected,
    })),
  };
}

describe.each([...ruleCases.groups, ...shellCases.groups])("the cases of group %#, $kind,", (group) => {
  defineCaseTests(() => prepareGroup(group));
});

it.each([
  ["Edit(file_path=**/local.json)", "cannot start with the argument name"],
  ["Read(path=secrets/**)", "cannot start with the argument name"],
  ["sql_exectue", "the closest name is sql_execute"],
  ["Read(^secrets/.*)", "not a regular expression"],
  ["Read(.*\\.ts$)", "not a regular expression"],
])("the deny rule %s, which can never match, is rejected", (rule, cause) => {
  const expectedError = expect.objectContaining({ code: "INVALID_RULE", message: expect.stringContaining(cause) });
  expect(() => createPolicy({ disallowedTools: [rule] })).toThrow(expectedError);
});

describe("check()", () => {
  const policy = createPolicy({ allowedTools: ["Bash(npm test:*)"], disallowedTools: ["Bash(rm:*)"] });

  it("accepts tool input and permission input, and reports the matching rule and command", () => {
    const verdict = policy.check("bash", { command: "npm test && rm -rf ~" });
    expect(verdict).toMatchObject({ decision: "deny", rule: "Bash(rm:*)", reason: expect.stringContaining("rm -rf") });
    expect(policy.check("Bash", { action: "execute_command", resource: "npm test && rm -rf ~" })).toEqual(verdict);
  });

  it.each([
    ["too large", `npm test ${"a ".repeat(600_000)}`],
    ["too deep", `${"$(".repeat(50_000)}ls${")".repeat(50_000)}`],
    ["not a string", 42],
  ])("returns ask for a command that is %s", (_, command) => {
    expect(policy.check("Bash", { command }).decision).toBe("ask");
  });

  it("rejects arguments of the wrong type", () => {
    expect(() => policy.check("Bash", "ls")).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
    expect(() => policy.check()).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
  });
});

it.each(["allowedTools", "askTools", "disallowedTools"])(
  "a malformed rule in %s is rejected, and the error quotes it",
  async (option) => {
    const error = expect.objectContaining({
      code: "INVALID_RULE",
      message: expect.stringMatching(`${option}.*Bash\\(npm test`),
    });
    expect(() => createPolicy({ [option]: ["Bash(npm test"] })).toThrow(error);
    await expect(openSession({ cliPath: createScriptedCli().path, [option]: ["Bash(npm test"] })).rejects.toEqual(
      error,
    );
  },
);
