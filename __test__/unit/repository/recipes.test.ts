// Compiles the programs in docs/recipes.md, and runs the policy recipe. The others need the sandbox, so
// __test__/integration/recipes.test.ts runs them.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { readJsonLines } from "../../support/files.js";
import { RECIPE_COMMANDS, RECIPE_FILES } from "../../support/recipes.js";

const root = join(__dirname, "../../..");
const COMMAND_PATH = join(root, "dist/command/main.js");

/** Saves the recipes in a directory inside the package, so that self-referencing imports resolve. */
function createRecipeDirectory() {
  mkdirSync(join(root, "target"), { recursive: true });
  const cwd = mkdtempSync(join(root, "target", "recipe-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [name, content] of Object.entries(RECIPE_FILES)) writeFileSync(join(cwd, name), content);
  // No standard stream is a terminal, so `terminalPrompts` denies each call.
  const runNode = (...args) => spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
  return { cwd, runNode };
}

it("every program compiles", () => {
  const { cwd, runNode } = createRecipeDirectory();
  const files = Object.keys(RECIPE_FILES).filter((name) => name.endsWith(".mjs"));
  expect(files).toEqual(["scripted.mjs", "bot.mjs", "service.mjs", "demo.mjs", "agent.mjs"]);
  const compilerOptions = {
    strict: true,
    noImplicitAny: false,
    allowJs: true,
    checkJs: true,
    noEmit: true,
    module: "nodenext",
    target: "es2022",
    types: ["node"],
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  expect(runNode(join(root, "node_modules/typescript/bin/tsc"))).toMatchObject({ stdout: "", status: 0 });
});

it("the policy recipe checks a call, records a trail, and replays it under the suggested rules", () => {
  const { cwd, runNode } = createRecipeDirectory();
  expect(runNode(COMMAND_PATH, ...RECIPE_COMMANDS.check).stdout).toMatch(/^verdict +deny/);

  expect(runNode("--import", "./scripted.mjs", "agent.mjs", "Build the models.").status).toBe(0);
  const decisions = readJsonLines(join(cwd, "audit.jsonl")).flatMap(({ decision }) => decision ?? []);
  expect(decisions).toEqual(["deny", "deny", "deny"]);
  expect(runNode(COMMAND_PATH, ...RECIPE_COMMANDS.replay).status).toBe(0);

  const { suggestions } = JSON.parse(runNode(COMMAND_PATH, ...RECIPE_COMMANDS.suggest, "--json").stdout);
  const rules = suggestions.map(({ rule }) => rule);
  expect(rules).toContain("Bash(dbt build:*)");
  const policy = JSON.parse(RECIPE_FILES["policy.json"]);
  policy.permissions.allow.push(...rules);
  writeFileSync(join(cwd, "policy.json"), JSON.stringify(policy));
  expect(runNode(COMMAND_PATH, ...RECIPE_COMMANDS.replay)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/deny -> allow \(was nobody to ask.*dbt build/),
  });
});
