import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import {
  CONTROL_CHARACTER_TEXT,
  createSettingsArgs,
  expectNoControlCharacters,
  expectOneLineError,
  runCommand,
  runJsonCommand,
} from "../../support/command.js";
import { createTempFile } from "../../support/files.js";

const POLICY = {
  allow: ["Bash(npm test:*)", "Edit(models/**)", "Skill(lint)", "mcp__shop__stock"],
  ask: ["Bash(git push:*)"],
  deny: ["Bash(rm:*)", "Read(.env)"],
};

describe("cortex-approvals", () => {
  it.each([[[]], [["check"]], [["replay"]], [["doctor"]]])(
    "%j prints --help, including the exit codes",
    async (args) => {
      const { code, stdout, stderr } = await runCommand([...args, "--help"]);
      expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
      expect(stdout).toMatch(new RegExp(`^Usage: cortex-approvals ${args.join()}.*--json.*Exit`, "s"));
    },
  );

  it.each([
    [[], "Missing COMMAND"],
    [["constructor"], '"constructor"'],
    [["check", "--setings", "a"], "--setings"],
    [["check", "Bash", "ls"], "--settings"],
    [["check", "--settings", "missing.json", "Bash", "ls"], "missing.json"],
    [["check", "--settings", "a", "Bash", "npm", "test"], '["Bash","npm","test"]. Put the subject in quotes'],
    [["check", "--settings", "a"], "needs a tool"],
    [["replay", "--settings", "missing.json", "audit.jsonl", "--json"], "missing.json"],
    [["replay", "--settings", "a"], "one audit file"],
  ])("%j fails with a one-line error", async (args, cause) => expectOneLineError(await runCommand(args), cause));

  it("is not loaded by the library entry point", () => {
    const program = 'require("cortex-code-agent-sdk"); console.log(Object.keys(require.cache).join())';
    const cwd = fileURLToPath(new URL("../../..", import.meta.url));
    const loadedModules = execFileSync(process.execPath, ["-e", program], { cwd, encoding: "utf8" });
    expect(loadedModules).toMatch(/dist.core.index/);
    expect(loadedModules).not.toMatch(/dist.(command|terminal)/);
  });
});

describe("check", () => {
  it("prints the verdict, the rule and the effects", async () => {
    const { code, stdout } = await runCommand([
      "check",
      ...createSettingsArgs(POLICY),
      "Bash",
      "npm test && rm -rf build",
    ]);
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^verdict +deny\nrule +Bash\(rm:\*\)\nreason .+\neffect +run npm test\neffect +run rm -rf build\n/,
    );
  });

  it.each([
    [["bash", "npm test"], "allow", "Bash(npm test:*)"],
    [["Bash", "git push"], "ask", "Bash(git push:*)"],
    [["Bash", "make"], "ask", undefined],
    [["Bash"], "ask", "Bash(rm:*)"],
    [["Read", ".env"], "deny", "Read(.env)"],
    [["Grep", ".env"], "deny", "Read(.env)"],
    [["Write", "models/a.sql"], "allow", "Write(models/**)"],
    [["Write", "/srv/models/a.sql", "--cwd", "/srv"], "allow", "Write(models/**)"],
    [["Write", "/srv/models/a.sql"], "ask", undefined],
    [["apply_patch", "models/a.sql"], "allow", "apply_patch(models/**)"],
    [["Skill", "lint"], "allow", "Skill(lint)"],
    [["Skill", "deploy"], "ask", undefined],
    [["mcp__shop__stock"], "allow", "mcp__shop__stock"],
  ])("%j has the decision %s, and exits with 0 only for allow", async (args, decision, rule) => {
    const { code, report } = await runJsonCommand(["check", ...createSettingsArgs(POLICY), ...args]);
    expect([report.decision, report.rule, code]).toEqual([decision, rule, decision === "allow" ? 0 : 1]);
  });

  it("merges the deny rules of all settings files, and reports a skipped rule", async () => {
    const settingsArgs = [...createSettingsArgs(POLICY), ...createSettingsArgs({ allow: ["Bash", "Bash(unclosed"] })];
    const { report, stderr } = await runJsonCommand(["check", ...settingsArgs, "Bash", "rm a"]);
    expect(report.decision).toBe("deny");
    expect(stderr).toContain("Skipped Bash(unclosed");
  });

  it("reports the path of a settings file that is not valid JSON", async () => {
    const file = createTempFile("{ permissions");
    expectOneLineError(await runCommand(["check", "--settings", file, "Bash", "ls"]), file);
  });

  it.each([[[]], [["--json"]]])("escapes control characters in the subject with flags %j", async (flags) => {
    const { stdout } = await runCommand([
      "check",
      ...createSettingsArgs(POLICY),
      ...flags,
      "Read",
      CONTROL_CHARACTER_TEXT,
    ]);
    expect(stdout).toContain("forged");
    expectNoControlCharacters(stdout);
  });
});
