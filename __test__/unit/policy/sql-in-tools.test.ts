// SQL rules on the SQL that `dbt`, `snow` and MCP tools send.

import { join } from "node:path";
import { createPolicy, createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import toolCases from "../../fixtures/cases/sql-in-tools-cases.json";
import { createAllowHandler, createDenyHandler } from "../../support/callbacks.js";
import { defineCaseTests } from "../../support/cases.js";
import { createSettingsArgs, runJsonCommand } from "../../support/command.js";
import { createTempDirectory } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import { BYPASS_OPTIONS, runScriptedTurn } from "../../support/session.js";

describe.each(toolCases.groups)("the cases of $kind", ({ allowedTools, askTools, disallowedTools, ...group }) => {
  const cases = ["allow", "ask", "deny"].flatMap((expected) =>
    (group[expected] ?? []).map(([tool, input]) => ({
      tool,
      input: tool === "Bash" ? { command: input } : input,
      expected,
    })),
  );
  defineCaseTests(() => ({ options: { allowedTools, askTools, disallowedTools }, cases }));
});

describe("an MCP tool's SQL", () => {
  const RULES = { allowedTools: ["mcp__db"], askTools: ["SQL(DELETE:*)"], disallowedTools: ["SQL(any on PROD.PII.*)"] };
  const [DENIED_SQL, ASKED_SQL, ALLOWED_SQL] = [
    "select * from prod.pii.users",
    "delete from a.b.t",
    "select * from a.b.t",
  ];
  const STEPS = [DENIED_SQL, ASKED_SQL, ALLOWED_SQL].map((sql) => ({ tool: "mcp__db__run", input: { sql } }));
  const checkResource = (resource, rules = RULES) =>
    createPolicy(rules).check("MCP", { action: "execute_command", resource });

  it.each([
    [`Input: {"sql": "${DENIED_SQL}"}`, "deny"],
    [`Input: {\n  "a": [{"\\u0073ql": "select * from prod.\\u0070ii.users"}]\n}`, "deny"],
    [`Input: {"sql": "${DENIED_SQL}", "sql": "select 1"}`, "deny"],
    [`Input: {"sql": "${ALLOWED_SQL}"}`, "allow"],
    ['Input: {"note": "é \\"sql\\": \\"drop\\""}', "allow"],
    ['Input: {"sql": "select * from pro', "ask"],
    ['Input: {"note": "a", …}', "ask"],
    ["Input: {sql: 'select 1'}", "ask"],
    ["", "ask"],
  ])("in the permission form %j gets %s", (argumentsText, expected) => {
    expect(checkResource(`mcp__db__run\n${argumentsText}`).decision).toBe(expected);
  });

  it("is not needed in the permission form without a SQL restriction", () => {
    expect(checkResource("mcp__db__run", { allowedTools: ["mcp__db"] }).decision).toBe("allow");
  });

  it("is found at any depth, and is asked about past the size limit", () => {
    const policy = createPolicy(RULES);
    const nestedInput = JSON.parse(`${'{"a":['.repeat(500)}{"sql":"${DENIED_SQL}"}${"]}".repeat(500)}`);
    expect(policy.check("mcp__db__run", nestedInput).decision).toBe("deny");
    expect(policy.check("mcp__db__run", { sql: `select ${"1,".repeat(600_000)}1` }).decision).toBe("ask");
    expect(policy.check("mcp__db__run", { text: "1,".repeat(600_000) }).decision).toBe("allow");
  });

  it("is restricted in a permission request that no hook preceded", async () => {
    const canUseTool = createAllowHandler();
    const { cli } = await startManualSession({ ...RULES, canUseTool });
    const requestPermission = (sql) => cli.requestPermission("MCP", `mcp__db__run\nInput: ${JSON.stringify({ sql })}`);
    expect([await requestPermission(DENIED_SQL), await requestPermission(ASKED_SQL)]).toEqual(["deny", "allow"]);
    expect(canUseTool).toHaveBeenCalledOnce();
  });

  it.each([
    ["a closed list", RULES],
    ["no allow list", { ...RULES, allowedTools: undefined }],
    ["bypass", { ...RULES, ...BYPASS_OPTIONS }],
  ])("is restricted in a session with no handler and %s", async (_, options) => {
    const { ran } = await runScriptedTurn(
      STEPS.map((step) => ({ ...step, safe: true })),
      options,
    );
    expect(ran).toEqual([false, false, true]);
  });

  it("is restricted in an in-process tool that the CLI calls without a permission check", async () => {
    const runSql = vi.fn(() => ({ content: [] }));
    const mcpServers = { db: createSdkMcpServer({ name: "db", tools: [tool("run", "", {}, runSql)] }) };
    const { cli } = await startManualSession({ ...RULES, mcpServers, canUseTool: createDenyHandler() });
    const outcomes = [];
    for (const { input } of STEPS) outcomes.push(await cli.runTool("db", "run", input));
    expect(outcomes).toEqual(["deny", "deny", "ran"]);
    expect(runSql).toHaveBeenCalledOnce();
  });

  it("is listed in the handler's effects, unlike a search query", async () => {
    const canUseTool = createDenyHandler();
    const steps = [
      { tool: "mcp__db__run", input: { query: "drop table a.b.t" } },
      { tool: "mcp__docs__search", input: { query: "drop table syntax" } },
    ];
    await runScriptedTurn(steps, { canUseTool });
    const effectLists = canUseTool.mock.calls.map(([, , { call }]) => call.effects);
    expect(effectLists).toEqual([[{ action: "drop", target: "A.B.T" }], []]);
  });

  it("is not evaluated by replay, which keeps a recorded denial or prompt", async () => {
    const auditLog = join(createTempDirectory(), "audit.jsonl");
    const { session } = await runScriptedTurn(STEPS, { ...RULES, canUseTool: createAllowHandler(), auditLog });
    await session.close();
    const replayChanges = async (permissions) => {
      const { report } = await runJsonCommand(["replay", ...createSettingsArgs(permissions), auditLog]);
      return report.changes.map(({ before, after }) => `${before} to ${after}`);
    };
    expect(
      await replayChanges({ allow: RULES.allowedTools, ask: RULES.askTools, deny: RULES.disallowedTools }),
    ).toEqual([]);
    expect(await replayChanges({ allow: RULES.allowedTools, deny: RULES.disallowedTools })).toEqual(["ask to allow"]);
    expect(await replayChanges({ deny: ["mcp__db"] })).toEqual(["ask to deny", "allow to deny"]);
  });
});

it.each([
  [
    "select get_presigned_url(@a.b.st, 'f')",
    "`get_presigned_url` creates a credential or a link that requires no login",
  ],
  ["select * from pg_shadow", "`pg_shadow` can return passwords or password hashes"],
  ["select (1).pg_terminate_backend", "`pg_terminate_backend` is not a read-only operation"],
  ["drop database role r", "with `role`, its object type differs from the rule's"],
])("the reason for %s names its cause", (sql, cause) => {
  const policy = createPolicy({ allowedTools: ["SQL(read-only)", "SQL(DROP DATABASE:*)"] });
  expect(policy.check("SQL", { sql }).reason).toContain(cause);
});
