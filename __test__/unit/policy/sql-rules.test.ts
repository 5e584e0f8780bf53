import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import sqlCases from "../../fixtures/cases/sql-cases.json";
import { createDenyHandler } from "../../support/callbacks.js";
import { defineCaseTests } from "../../support/cases.js";
import { runScriptedTurn } from "../../support/session.js";
import { createSqlCall } from "../../support/tool-calls.js";

const VERDICTS = ["allow", "ask", "deny", "not-allow"];

describe.each(sqlCases.groups)(
  "the cases of group %#, $kind,",
  ({ allowedTools, askTools, disallowedTools, ...group }) => {
    const cases = VERDICTS.flatMap((expected) =>
      (group[expected] ?? []).map((text) => ({ ...createSqlCall(text), expected })),
    );
    defineCaseTests(() => ({ options: { allowedTools, askTools, disallowedTools }, cases }));
  },
);

const TEAM_RULES = {
  allowedTools: ["SQL(read-only on ANALYTICS.*)", "SQL(write on SANDBOX.U1.*)"],
  disallowedTools: ["SQL(any on PROD.PII.*)"],
};
const checkSql = (text, rules = TEAM_RULES) => createPolicy(rules).check("SQL", { sql: text });

describe("effects", () => {
  it.each([
    ["drop table prod.sales.orders", ["drop PROD.SALES.ORDERS"]],
    ['select * from a.b."c d", a.b."c d" join t', ['select A.B."c d"', "select T"]],
    ["with x as (select * from a.b.c) select * from x", ["select A.B.C"]],
    ["create table a.b.c clone a..d", ["create A.B.C", "select A.PUBLIC.D"]],
    ["create or replace table a.b.c (x int)", ["create A.B.C", "drop A.B.C"]],
    ["alter table a.b.c drop column x", ["alter A.B.C"]],
    ["insert overwrite into a.b.c select 1", ["insert A.B.C", "delete A.B.C"]],
    ["merge into a.b.c using a.b.d on x = y when matched then update set x = 1", ["select A.B.D", "update A.B.C"]],
    ["truncate a.b.c", ["delete A.B.C"]],
    ["copy into 's3://bucket/x' from a.b.c", ["insert s3://bucket/x", "select A.B.C"]],
    ["grant select on table a.b.c to role r", ["other A.B.C"]],
    ["drop warehouse w", ["drop WAREHOUSE W"]],
    ["show users", ["select show users"]],
    ["select system$abort_session(1)", ["other select system$abort_session(1)"]],
    ["create or replace role r", ["create ROLE R", "drop ROLE R"]],
    ["delete from identifier($t)", ["delete a computed name", "unknown an object name is computed at run time"]],
  ])("of %s", (text, expected) => {
    expect(checkSql(text).effects.map(({ action, target }) => `${action} ${target}`)).toEqual(expected);
  });

  it("include one unknown effect for several statements with the same cause", () => {
    const { effects } = checkSql("frob a; twiddle b");
    expect(effects.filter(({ action }) => action === "unknown")).toEqual([
      { action: "unknown", target: "a statement starts with an unknown keyword" },
    ]);
  });

  it("end with an unknown effect when the object list may be incomplete", () => {
    for (const text of ["execute immediate $x", "create procedure a.b.p() as 'x'", "select * from {{ t }}"]) {
      expect(checkSql(text).effects.at(-1).action).toBe("unknown");
    }
  });
});

describe("suggestions", () => {
  it.each([
    ["select * from hr.x.y join analytics.m.t", "read-only on HR.X.Y", "read-only on HR.X.*"],
    ['select * from hr.x."a b"', 'read-only on HR.X."a b"', "read-only on HR.X.*"],
    ["select * from hr.x.y, hr.z.y", "select * from hr.x.y, hr.z.y", "read-only on HR.*"],
    ["select * from public.orders", "select * from public.orders", undefined],
    ["drop table hr.x.y", "DROP on HR.X.Y", "DROP on HR.X.*"],
    ["delete from hr.x.y where a = 1", "DELETE on HR.X.Y", "DELETE on HR.X.*"],
    ["insert into hr.x.y select * from hr.x.y", "insert into hr.x.y select * from hr.x.y", undefined],
    ["insert overwrite into hr.x.y select 1", "insert overwrite into hr.x.y select 1", undefined],
    ["drop user identifier($u)", undefined, undefined],
    ["grant role identifier($r) to user b", undefined, undefined],
    ["insert into hr.x.y select * from analytics.m.t", "INSERT on HR.X.Y", "INSERT on HR.X.*"],
    ["create or replace table hr.x.y (a int)", "write on HR.X.Y", "write on HR.X.*"],
    ["drop stage hr.x.s", "DROP on HR.X.S", "DROP on HR.X.*"],
    ["grant role a to user b", "grant role a to user b", undefined],
    ["delete from public.orders", undefined, undefined],
    ["insert into hr.x.y select 1; drop table identifier($t)", undefined, undefined],
  ])("for %s", async (text, suggestedPattern, widerPattern) => {
    const canUseTool = createDenyHandler();
    await runScriptedTurn([createSqlCall(text)], { ...TEAM_RULES, canUseTool });
    const { suggestedRule, widerRule } = canUseTool.mock.calls[0][2];
    const rules = [suggestedPattern, widerPattern].map((pattern) => pattern && `SQL(${pattern})`);
    expect([suggestedRule, widerRule]).toEqual(rules);
    for (const rule of rules.filter(Boolean)) {
      expect(checkSql(text, { allowedTools: [...TEAM_RULES.allowedTools, rule] }).decision).toBe("allow");
    }
  });

  it("widen to unscoped read-only when no scope limits reads", async () => {
    const canUseTool = createDenyHandler();
    await runScriptedTurn([createSqlCall("select * from orders")], { allowedTools: ["SQL(COMMIT)"], canUseTool });
    expect(canUseTool.mock.calls[0][2].widerRule).toBe("SQL(read-only)");
  });

  it("reach a handler with the effects", async () => {
    const canUseTool = createDenyHandler();
    await runScriptedTurn([createSqlCall("drop table prod.sales.orders")], { ...TEAM_RULES, canUseTool });
    expect(canUseTool.mock.calls[0][2].call.effects).toEqual([{ action: "drop", target: "PROD.SALES.ORDERS" }]);
  });
});

describe("reasons", () => {
  it("request a fully qualified name for a partially qualified one", () => {
    for (const rules of [TEAM_RULES, { allowedTools: TEAM_RULES.allowedTools }]) {
      expect(checkSql("select * from orders", rules).reason).toMatch(/`ORDERS`.*Write the full name/);
    }
  });

  it("request WITH RECURSIVE for an implicitly recursive CTE", () => {
    expect(checkSql("with r as (select 1 union all select 1 from r) select * from r").reason).toMatch(/WITH RECURSIVE/);
  });

  it("name stored code as the cause", () => {
    const rules = { allowedTools: ["SQL"], disallowedTools: ["SQL(GRANT:*)"] };
    expect(checkSql("create task k as grant role a to user b", rules).reason).toMatch(
      /stores code that may match `SQL\(GRANT:\*\)`: the code contains `GRANT`/,
    );
  });

  it("name the object that no rule allows", () => {
    expect(checkSql("insert into sandbox.u1.t select * from hr.x.y").reason).toMatch(/to read `HR\.X\.Y`\.$/);
  });

  it.each([
    ["select 'a", "the quote at `'a` is unterminated"],
    ["select 1 /* a", "the comment at `/* a` is unterminated"],
    ["select\u200b1", "the invisible character U+200B"],
    ["select $q$a$q$", "the dollar quote in `$q$` differently"],
    ["select 1 /* /* */", "the nested comment `/* /* */` differently"],
    ["select 1 // 2; select 3", "ends a statement at `; select 3`"],
    ["select (1", "an unmatched `(`"],
    ["with a b select 1", "not a list of named queries at `b`"],
    ["select * from table(to_query('x'))", "`to_query` starts dynamic SQL"],
    ["frob a", "`frob` is not a known statement keyword"],
    ["create shiny table t (a int)", "`shiny` is not a known object type"],
    ["create table sandbox.u1.t (a int) inherits (u)", "the SQL syntax at `inherits` is not supported"],
    ["create procedure a.b.p() as 'x'", "the `PROCEDURE` definition stores code"],
    ["select system$explain_plan_json('x')", "the function `system$explain_plan_json` takes text"],
    ["show users", "to read account-level or unspecified objects with `show`"],
    ["select 1, system$abort_session(1)", "unspecified objects with `system$abort_session`"],
    ["set a = 1", "to change session state with `set`"],
    ["drop user identifier($u)", "to drop an object with a computed or missing name (near `identifier`)"],
  ])("name the cause and the offending value in %j", (text, expected) => {
    expect(checkSql(text, { allowedTools: TEAM_RULES.allowedTools }).reason).toContain(expected);
  });

  it.each([
    ["read-only", "select a into u from t", "`into` is not a read-only operation"],
    ["SELECT:*", "select nextval('s')", "`nextval` is not a read-only operation"],
    ["INSERT:*", "insert overwrite into t select 1", "to delete from `T`"],
    ["ALTER TABLE scratch:*", "alter table scratch swap with orders", "to alter `ORDERS`"],
  ])("name what SQL(%s) does not cover in %j", (pattern, text, expected) => {
    expect(checkSql(text, { allowedTools: [`SQL(${pattern})`] }).reason).toContain(expected);
  });
});

describe("an invalid pattern", () => {
  it.each([
    ["allowedTools", "DORP:*", "`DORP:*` does not start with a statement keyword"],
    ["allowedTools", "SELECT", "`SELECT` is not a complete statement"],
    ["allowedTools", "read-only on PROD", "the scope `PROD` is not"],
    ["allowedTools", "GRANT on PROD.*", "`GRANT on PROD.*` does not start with a permission"],
    ["disallowedTools", "DROP; DELETE", "the terminator `;`"],
    ["disallowedTools", "DROP, DELETE", "`,` cannot separate keywords"],
    ["disallowedTools", "DROP*", "the trailing `*` in `DROP*`"],
    ["disallowedTools", "DROP * CASCADE", "the `*` in `DROP * CASCADE` is not at the end"],
  ])("in %s, SQL(%s), is rejected with its cause", (option, pattern, expected) => {
    expect(() => createPolicy({ [option]: [`SQL(${pattern})`] })).toThrow(expected);
  });
});

describe("a scope", () => {
  it.each([
    "read-only on",
    "read-only on PROD",
    "read-only on PROD.PII",
    "read-only on PROD.",
    "write on PROD.*.*",
    "write on *.PII.*",
    "write on PROD..*",
    "any on PROD.PII.USER*",
    "any on PROD.PII.USERS.*",
    "any on PROD.PII.USERS.SSN",
    'any on PROD.PII."*"',
    'any on "PROD.*',
    "DROP on PROD.*:*",
    "DROP on PROD.*, DEV.*",
    "DROP on MY--DB.*",
    "SELECT on PROD.*",
    "GRANT on PROD.*",
    "read on PROD.*",
    "write PROD.*",
    "DROP, DELETE on PROD.*",
  ])("such as %s is rejected with an example of the valid syntax", (pattern) => {
    for (const option of ["allowedTools", "askTools", "disallowedTools"]) {
      expect(() => createPolicy({ [option]: [`SQL(${pattern})`] })).toThrow("SQL(read-only on ANALYTICS.*)");
    }
  });

  it.each(["Read-Only ON analytics.*", "read-only  on\tANALYTICS . m . *", 'WRITE on "ANALYTICS".m.t'])(
    "may be written as %s",
    (pattern) => {
      expect(checkSql("select * from analytics.m.t", { allowedTools: [`SQL(${pattern})`] }).decision).toBe("allow");
    },
  );
});
