import { describe, expect, it } from "vitest";
import { ALLOW, createDenyHandler, createHooksOption } from "../../support/callbacks.js";
import { createDeferredHandler, startManualSession } from "../../support/manual-session.js";
import { captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall } from "../../support/tool-calls.js";

const createSqlCallOnConnection = (connection, sql = "select 1") => ({ tool: "SQL", input: { sql, connection } });

describe("updatedInput", () => {
  const step = { tool: "Bash", input: { command: "make", run_in_background: true } };
  const runWithEdit = async (edit) => {
    captureWarnings();
    const canUseTool = (_name, input, { call }) => ({ ...ALLOW, by: undefined, updatedInput: edit(input, call.input) });
    return (await runScriptedTurn([step], { canUseTool })).ran[0];
  };

  it.each([
    ["drops one of the tool's arguments", (_, { command }) => ({ command })],
    ["sets a tool argument to undefined", (_, toolInput) => ({ ...toolInput, run_in_background: undefined })],
    ["contains only one tool argument, set to undefined", () => ({ run_in_background: undefined })],
    ["sets the resource to undefined", (input) => ({ ...input, resource: undefined })],
  ])("that %s is an edit", async (_, edit) => expect(await runWithEdit(edit)).toBe(false));

  it.each([
    ["the permission input and the tool input merged", (input, toolInput) => ({ ...input, ...toolInput })],
    ["the tool's arguments", (_, toolInput) => toolInput],
    ["undefined for an absent key", (_, toolInput) => ({ ...toolInput, timeout: undefined })],
    ["undefined", () => undefined],
  ])("with %s is not an edit", async (_, edit) => expect(await runWithEdit(edit)).toBe(true));

  it("that edits a command and drops an argument reports both in the denial message", async () => {
    const createRetryCall = (extraInput) => ({ tool: "Bash", input: { command: "ls", ...extraInput } });
    const canUseTool = createDenyHandler().mockResolvedValueOnce({ ...ALLOW, updatedInput: { command: "ls" } });
    const { calls, ran } = await runScriptedTurn(
      [step, createRetryCall({ run_in_background: true }), createRetryCall({ description: "Lists" })],
      {
        canUseTool,
      },
    );
    expect(calls[0].told).toMatch(/only these arguments: \{\}.*\nls$/);
    expect(ran).toEqual([false, false, true]);
  });

  it("that edits a statement approves it on the same connection only", async () => {
    const edit = { ...ALLOW, updatedInput: { sql: "select 2" } };
    const steps = [
      createSqlCallOnConnection("dev"),
      createSqlCallOnConnection("prod", "select 2"),
      createSqlCallOnConnection("dev", "select 2"),
    ];
    expect((await runScriptedTurn(steps, { canUseTool: createDenyHandler().mockResolvedValueOnce(edit) })).ran).toEqual(
      [false, false, true],
    );
  });
});

describe("a non-JSON value", () => {
  const values = [Promise.resolve({}), new Map([["a", 1]]), new Set(), () => ({}), Number.NaN, /a/, new Error("x")];

  it.each(values.map((value) => [value]))("denies the call at any depth of an answer: %s", async (value) => {
    const warnings = captureWarnings();
    const answers = [{ updatedInput: value }, { updatedPermissions: [{ rules: [{ toolName: value }] }] }];
    const canUseTool = () => ({ ...ALLOW, ...answers.shift() });
    const hooks = { PreToolUse: [{ matcher: "Read", hooks: [() => ({ hookSpecificOutput: value })] }] };
    const { ran } = await runScriptedTurn([createBashCall("a"), createBashCall("b"), createReadCall("c")], {
      canUseTool,
      hooks,
      allowedTools: ["Read"],
    });
    expect(ran).toEqual([false, false, false]);
    expect(warnings).toEqual(Array(3).fill(expect.stringContaining("JSON")));
  });

  it("does not include a class instance, whose getters are serialized at any depth", async () => {
    class Decision {
      get permissionDecision() {
        return "allow";
      }
      describe() {}
    }
    const hooks = createHooksOption("PreToolUse", () => ({ hookSpecificOutput: new Decision() }));
    expect((await runScriptedTurn([createBashCall("make")], { hooks })).ran).toEqual([true]);
  });
});

describe("a call is re-evaluated after a callback settles", () => {
  const denyRmUpdates = [{ type: "addRules", behavior: "deny", rules: [{ toolName: "Bash", ruleContent: "rm:*" }] }];

  it.each([
    ["a PreToolUse hook", "PreToolUse", { hookSpecificOutput: { permissionDecision: "allow" } }],
    ["a PermissionRequest hook", "PermissionRequest", { hookSpecificOutput: { decision: ALLOW } }],
    ["canUseTool", undefined, ALLOW],
  ])("applies a deny rule that was added while %s was pending", async (_, event, answer) => {
    const deferredHandler = createDeferredHandler();
    const canUseTool = (name, ...rest) =>
      name === "Bash" ? deferredHandler(name, ...rest) : { ...ALLOW, updatedPermissions: denyRmUpdates };
    const { cli } = await startManualSession({
      canUseTool,
      hooks: event && { [event]: [{ matcher: "Bash", hooks: [deferredHandler] }] },
    });
    const decision =
      event === "PreToolUse"
        ? cli.sendPreToolUse("t", "bash", { command: "rm a" })
        : cli.requestPermission("Bash", "rm a");
    await deferredHandler.waitForCall(0);
    await cli.requestPermission("Read", "/a");
    deferredHandler.calls[0].resolveAnswer(answer);
    expect(await decision).toBe("deny");
  });

  it("ignores a grant that was revoked during a hook", async () => {
    const canUseTool = createDenyHandler().mockResolvedValueOnce({ ...ALLOW, remember: ["Bash(make)"] });
    const hooks = { PreToolUse: [{ matcher: "Bash", hooks: [() => void session.revoke("Bash(make)")] }] };
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createReadCall("a"), createBashCall("make")]],
      { canUseTool, hooks },
    );
    await runTurn();
    expect(getRanFlags()).toEqual([true, false]);
  });
});

describe("a grant for SQL", () => {
  const createGrantingHandler = () =>
    createDenyHandler().mockResolvedValueOnce({ ...ALLOW, remember: ["SQL(read-only)"] });

  it("applies only to the connection that it was granted on", async () => {
    const steps = [
      createSqlCallOnConnection("dev"),
      createSqlCallOnConnection("prod"),
      createSqlCallOnConnection(undefined),
      createSqlCallOnConnection("dev"),
    ];
    expect((await runScriptedTurn(steps, { canUseTool: createGrantingHandler() })).ran).toEqual([
      true,
      false,
      false,
      true,
    ]);
  });

  it("matches the session's connection by name until the agent switches connection", async () => {
    const steps = [
      createSqlCallOnConnection(undefined),
      createSqlCallOnConnection("dev"),
      { tool: "snowflake_connections_set_active" },
      createSqlCallOnConnection(undefined),
    ];
    const options = {
      connection: "dev",
      allowedTools: ["snowflake_connections_set_active"],
      canUseTool: createGrantingHandler(),
    };
    expect((await runScriptedTurn(steps, options)).ran).toEqual([true, true, true, false]);
  });

  it("granted for an unknown connection applies only to calls with an unknown connection", async () => {
    const steps = [
      { subagent: "s", steps: [createSqlCallOnConnection("dev"), createSqlCallOnConnection("dev")] },
      createSqlCallOnConnection(undefined),
    ];
    const options = { connection: "prod", canUseTool: createGrantingHandler() };
    expect((await runScriptedTurn(steps, options, { hooksInSubagents: false })).ran).toEqual([true, true, false]);
  });

  it("does not apply to a call whose connection is unknown", async () => {
    const steps = [createSqlCallOnConnection(undefined), { subagent: "s", steps: [createSqlCallOnConnection("prod")] }];
    expect(
      (await runScriptedTurn(steps, { canUseTool: createGrantingHandler() }, { hooksInSubagents: false })).ran,
    ).toEqual([true, false]);
  });
});
