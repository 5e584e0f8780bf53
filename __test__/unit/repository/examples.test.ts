import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { runNode } from "../../support/processes.js";

async function runExample(fileName) {
  const output = await runNode(fileURLToPath(new URL(`../../../examples/${fileName}`, import.meta.url)));
  return output
    .trim()
    .split("\n")
    .map((line) => line.trim());
}

it("tour.mjs reports scripted mode, and completes without a TTY", async () => {
  const lines = await runExample("tour.mjs");
  expect(lines[0]).toContain("SCRIPTED");
  expect(lines.filter((line) => /^(allow|deny) /.test(line))).toEqual([
    "allow (handler): AskUserQuestion",
    "deny (handler): ExitPlanMode",
    "allow (handler): ExitPlanMode",
    "allow (Bash(npm test:*)): Bash npm test",
    expect.stringContaining("allow (handler): SQL create view"),
    "deny (handler): Bash npm test && rm -rf build",
  ]);
});

it("read-only-query.mjs allows a SELECT and denies a DROP", async () => {
  expect(await runExample("read-only-query.mjs")).toEqual([
    'allow "select count(*) from orders"',
    'deny "select 1 ->> drop table orders"',
    expect.stringContaining("1204"),
  ]);
});

it("in-process-tools.mjs allows a $20 refund and denies a $900 refund", async () => {
  expect(await runExample("in-process-tools.mjs")).toEqual([
    '"12 of mug"',
    '"Refunded $20"',
    '"Only refunds of up to $50 are allowed."',
  ]);
});

it("persistent-grants.mjs applies a grant to later sessions of the same user only", async () => {
  expect(await runExample("persistent-grants.mjs")).toEqual([
    "analyst-1: dbt test was allowed by admin-1",
    "analyst-1: dbt test was allowed by Bash(dbt test)",
    "analyst-2: dbt test was allowed by admin-1",
  ]);
});

it("spans.mjs creates one span per call, with its decision and outcome", async () => {
  expect(await runExample("spans.mjs")).toEqual([
    "execute_tool SQL: allow (rule)",
    "execute_tool Bash: allow (handler), failed",
    "execute_tool Bash: deny (rule)",
  ]);
});
