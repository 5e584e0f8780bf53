// Runs each file in fixtures/cases/paths. A case is `[tool, subject, expected, suggestedCommand?]`.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { defineCaseTests } from "../../support/cases.js";
import { createProjects } from "../../support/projects.js";

const CASE_DIRECTORY = join(import.meta.dirname, "../../fixtures/cases/paths");
const SUBJECT_KEYS = { Bash: "command", monitor: "command", SQL: "sql", Grep: "path", Glob: "path" };

let root: string;
beforeAll(() => {
  root = createProjects();
}, 120_000);
afterAll(() => rmSync(root, { recursive: true, force: true }), 120_000);

function prepareGroup(group) {
  const { cases, kind: _kind, env, ...options } = JSON.parse(JSON.stringify(group).replaceAll("{root}", root));
  return {
    options: { cwd: join(root, "tracked"), env: { HOME: join(root, "home"), ...env }, ...options },
    cases: cases.map(([tool, subject, expected, suggestedCommand]) => ({
      tool,
      input: typeof subject === "string" ? { [SUBJECT_KEYS[tool] ?? "file_path"]: subject } : subject,
      expected,
      suggestedCommand,
    })),
  };
}

describe.each(readdirSync(CASE_DIRECTORY))("%s", (fileName) => {
  const { groups } = JSON.parse(readFileSync(join(CASE_DIRECTORY, fileName), "utf8"));

  describe.each(groups)("the cases of group %#, $kind,", (group) => {
    defineCaseTests(() => prepareGroup(group));

    it("get the expected suggested commands, which the policy allows", () => {
      const { options, cases } = prepareGroup(group);
      const policy = createPolicy(options);
      const isValid = ({ tool, input, suggestedCommand: expected }, { suggestedCommand, reason }) => {
        if (suggestedCommand === undefined) return expected === undefined;
        const { decision } = policy.check(tool, { ...input, command: suggestedCommand });
        return (
          decision === "allow" &&
          reason.endsWith(suggestedCommand) &&
          suggestedCommand === (expected ?? suggestedCommand)
        );
      };
      const results = cases.map((entry) => ({ entry, verdict: policy.check(entry.tool, entry.input) }));
      expect(results.filter(({ entry, verdict }) => !isValid(entry, verdict))).toEqual([]);
    });
  });
});
