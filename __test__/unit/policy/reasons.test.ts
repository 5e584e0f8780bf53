import { join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { createTempDirectory } from "../../support/files.js";

const checkCommand = (command, options) => createPolicy(options).check("Bash", { command });

describe.each([[[]], [["Bash(read-only)"]]])("with Bash(go test:*) and %j", (otherRules) => {
  it.each(["APP_MODE=test go test ./...", "CI=1 APP_MODE=test go test ./...", "env APP_MODE=test go test ./..."])(
    "the reason for %s names the assignment",
    (command) => {
      const { decision, reason } = checkCommand(command, { allowedTools: [...otherRules, "Bash(go test:*)"] });
      expect(decision).toBe("ask");
      expect(reason).toBe(
        "No rule allows the command `go test ./...`: it runs with `APP_MODE=test`, and a rule must include that assignment.",
      );
    },
  );
});

it.each([
  ["sort --frob a", "`--frob`"],
  ["touch x", "`touch` is not a read-only command"],
  ["echo $TOKEN", "TOKEN"],
  ["ls && ) oops", "syntax error near `ls && ) oops`"],
  ["ls 'open", "unclosed quote, bracket or block near `ls 'open`"],
  ["a=(1 2)", "an array (near `a=(1 2)`)"],
])("the reason for %s under Bash(read-only) names the offending value", (command, expected) => {
  expect(checkCommand(command, { allowedTools: ["Bash(read-only)"] }).reason).toContain(expected);
});

describe("a word that may be a path", () => {
  it.each([
    ["secrets/a", { allowedTools: ["Bash"], disallowedTools: ["Read(secrets/**)"] }],
    [".env", { allowedTools: ["Bash(mytool:*)"] }],
  ])("is among the effects if it decides the verdict: %s", (path, rules) => {
    const cwd = createTempDirectory();
    const { decision, effects } = checkCommand(`mytool src/a ${path}`, { cwd, ...rules });
    expect(decision).toBe("ask");
    expect(effects).toEqual([
      { action: "run", target: `mytool src/a ${path}` },
      { action: "unknown", target: `it may access the path ${join(cwd, path)}` },
    ]);
  });

  it("is not among the effects of an allowed call", () => {
    const { effects } = checkCommand("mytool src/a", { allowedTools: ["Bash"], disallowedTools: ["Read(secrets/**)"] });
    expect(effects).toEqual([{ action: "run", target: "mytool src/a" }]);
  });
});
