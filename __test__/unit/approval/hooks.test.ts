import { describe, expect, it, vi } from "vitest";
import { waitForever } from "../../support/async.js";
import {
  createAllowHandler,
  createDenyHandler,
  createHookReturning,
  createHooksOption,
} from "../../support/callbacks.js";
import { captureWarnings, createScriptedCli, openSession, runScriptedTurn } from "../../support/session.js";
import { createBashCall, createReadCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const HOOK_EVENTS = [
  "UserPromptSubmit",
  "PreToolUse",
  "PermissionRequest",
  "PostToolUse",
  "PostToolUseFailure",
  "SubagentStart",
  "SubagentStop",
  "Notification",
  "PreCompact",
  "Stop",
];
const createNotificationStep = (notification_type) => ({
  hook: "Notification",
  input: { notification_type, message: "m" },
});
const createCompactionStep = (trigger) => ({ hook: "PreCompact", input: { trigger, custom_instructions: null } });

it("all ten events reach their hooks, with the CLI's input, the call's id and a signal", async () => {
  const hook = vi.fn();
  const steps = [
    createBashCall("ls"),
    createBashCall("bad", { error: "boom" }),
    { subagent: "s1", steps: [] },
    createNotificationStep("idle"),
    createCompactionStep("auto"),
  ];
  const hooks = Object.fromEntries(HOOK_EVENTS.map((event) => [event, [{ hooks: [hook] }]]));
  const { getRequests } = await runScriptedTurn(steps, { hooks, canUseTool: createAllowHandler() });

  const findFirstHookCall = (event) => hook.mock.calls.find(([input]) => input.hook_event_name === event);
  expect([...new Set(hook.mock.calls.map(([input]) => input.hook_event_name))]).toEqual(HOOK_EVENTS);
  const [input, toolUseId, context] = findFirstHookCall("PreToolUse");
  expect(input).toMatchObject({
    tool_name: "bash",
    tool_input: { command: "ls" },
    tool_use_id: toolUseId,
    cwd: process.cwd(),
  });
  expect(context.signal).toBeInstanceOf(AbortSignal);
  expect(findFirstHookCall("PermissionRequest")[0]).toMatchObject({
    session_id: input.session_id,
    tool_name: "Bash",
    tool_input: { resource: "ls" },
  });
  expect(findFirstHookCall("PostToolUseFailure")[0].error).toBe("boom");
  expect(findFirstHookCall("UserPromptSubmit").slice(0, 2)).toEqual([expect.objectContaining({ prompt: "go" }), null]);
  expect(getRequests("initialize")[0].hooks.Stop).toEqual([
    { matcher: null, hookCallbackIds: ["Stop"], timeout: 25 * 3600 },
  ]);
});

describe("a matcher", () => {
  const steps = [createBashCall("ls"), createSqlCall("select 1"), createReadCall("a"), { tool: "mcp__shop__stock" }];

  it.each([
    ["Bash", ["bash"]],
    ["BASH|sql", ["bash", "sql_execute"]],
    [" Read | snowflake_sql_execute ", ["sql_execute", "read"]],
    ["Bas", []],
    ["mcp__shop__.*", ["mcp__shop__stock"]],
    ["(?=r)\\w{4}", ["read"]],
    ["*", ["bash", "sql_execute", "read", "mcp__shop__stock"]],
    ["", ["bash", "sql_execute", "read", "mcp__shop__stock"]],
  ])("%j is matched in full, case-insensitively, against each alias of a tool", async (matcher, expected) => {
    const hook = vi.fn();
    await runScriptedTurn(steps, { hooks: { PreToolUse: [{ matcher, hooks: [hook] }] } });
    expect(hook.mock.calls.map(([input]) => input.tool_name)).toEqual(expected);
  });

  it("is matched against notification_type and a compaction's trigger", async () => {
    const hook = vi.fn();
    const hooks = {
      Notification: [{ matcher: "idle", hooks: [hook] }],
      PreCompact: [{ matcher: "manual", hooks: [hook] }],
    };
    await runScriptedTurn(
      [
        createNotificationStep("idle"),
        createNotificationStep("auth"),
        createCompactionStep("auto"),
        createCompactionStep("manual"),
      ],
      {
        hooks,
      },
    );
    expect(hook.mock.calls.map(([input]) => input.notification_type ?? input.trigger)).toEqual(["idle", "manual"]);
  });

  it.each(["(", "a)|(b", "*Bash", ",", "^$", " | "])("%j is rejected at session creation", async (matcher) => {
    const sessionPromise = openSession({
      cliPath: createScriptedCli().path,
      hooks: { PreToolUse: [{ matcher, hooks: [vi.fn()] }] },
    });
    await expect(sessionPromise).rejects.toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringContaining(matcher.trim()),
    });
  });
});

describe("several hooks", () => {
  const createAppendingHook = (text) => (input) =>
    createHookReturning({ updatedInput: { command: input.tool_input.command + text } })();

  it("run in order, each on the previous hook's updatedInput, and the handler receives the result", async () => {
    const canUseTool = createAllowHandler();
    const { calls } = await runScriptedTurn([createBashCall("ls")], {
      hooks: createHooksOption("PreToolUse", createAppendingHook(" -l"), createAppendingHook(" -a")),
      canUseTool,
    });
    expect(calls).toMatchObject([{ ran: true, input: { command: "ls -l -a" } }]);
    expect(canUseTool.mock.calls[0][2].call).toMatchObject({ subject: "ls -l -a", input: { command: "ls -l -a" } });
  });

  it.each([
    [["allow", "deny", "ask"], false, 0],
    [["ask", "allow"], false, 1],
    [["allow", undefined], true, 0],
  ])("merge %j with the precedence deny, ask, allow", async (decisions, expectedRan, expectedHandlerCallCount) => {
    const canUseTool = createDenyHandler();
    const hooks = createHooksOption(
      "PreToolUse",
      ...decisions.map((permissionDecision) => createHookReturning({ permissionDecision })),
    );
    expect((await runScriptedTurn([createBashCall("ls")], { hooks, canUseTool })).ran).toEqual([expectedRan]);
    expect(canUseTool).toHaveBeenCalledTimes(expectedHandlerCallCount);
  });

  it("do not apply one hook's allow to a later hook's updatedInput", async () => {
    const hooks = createHooksOption(
      "PreToolUse",
      createHookReturning({ permissionDecision: "allow" }),
      createAppendingHook("; rm x"),
    );
    expect((await runScriptedTurn([createBashCall("ls")], { hooks, canUseTool: createDenyHandler() })).ran).toEqual([
      false,
    ]);
  });

  it("concatenate additionalContext and systemMessage, and block in both reply formats", async () => {
    const createNumberedHook = (index, extraOutput) => async () => ({
      systemMessage: `m${index}`,
      ...(await createHookReturning({ additionalContext: `c${index}`, ...extraOutput })()),
    });
    const hooks = createHooksOption(
      "PreToolUse",
      createNumberedHook(1, { permissionDecision: "deny", permissionDecisionReason: "r" }),
      createNumberedHook(2),
    );
    const { getReplies } = await runScriptedTurn([createBashCall("ls")], { hooks });
    expect(getReplies()[0].response).toEqual({
      decision: "block",
      reason: "r",
      systemMessage: "m1\nm2",
      hookSpecificOutput: {
        hookEventName: "PreToolUse",
        permissionDecision: "deny",
        permissionDecisionReason: "r",
        additionalContext: "c1\nc2",
      },
    });
  });

  it("receive and replace an MCP tool's output in sequence", async () => {
    const wrapToolOutput = (input) => createHookReturning({ updatedMCPToolOutput: `<${input.tool_response}>` })();
    const { calls } = await runScriptedTurn([{ tool: "mcp__a__b", result: "x" }], {
      hooks: createHooksOption("PostToolUse", wrapToolOutput, wrapToolOutput),
      canUseTool: createAllowHandler(),
    });
    expect(calls[0].told).toBe("<<x>>");
  });
});

describe("a hook that fails", () => {
  it.each([
    ["a misspelt decision", { hookSpecificOutput: { permissionDecision: "Deny" } }],
    ["a misspelt key", { hookSpecificOutput: { permissionDecison: "deny" } }],
    ["a top-level permissionDecision", { permissionDecision: "deny" }],
    ["a canUseTool result", { behavior: "deny" }],
    ["an unknown decision", { decision: "deny" }],
    ["a non-object updatedInput", { hookSpecificOutput: { updatedInput: "ls" } }],
    ["false", false],
    ["a string", "deny"],
    ["an error", new Error("returned, not thrown")],
    ["a BigInt", { n: 1n }],
  ])("by returning %s blocks the call with an explicit reply", async (_, output) => {
    const warnings = captureWarnings();
    const { ran, getReplies } = await runScriptedTurn([createReadCall("a")], {
      hooks: createHooksOption("PreToolUse", () => output),
    });
    expect(ran).toEqual([false]);
    expect(getReplies()).toMatchObject([{ subtype: "success", response: { decision: "block" } }]);
    expect(warnings).toHaveLength(1);
  });

  it("blocks the prompt if it is a UserPromptSubmit hook", async () => {
    captureWarnings();
    const { events, ran } = await runScriptedTurn([createReadCall("a")], {
      hooks: createHooksOption("UserPromptSubmit", () => Promise.reject(new Error("x"))),
    });
    expect(ran).toEqual([]);
    expect(events.at(-1).is_error).toBe(true);
  });

  it("only emits a warning after the call has run, and later hooks still run", async () => {
    const warnings = captureWarnings();
    const hangingHook = vi.fn(waitForever);
    const hooks = {
      PostToolUse: [
        { timeout: 0.05, hooks: [() => Promise.reject(new Error("boom")), hangingHook] },
        { hooks: [createHookReturning({ additionalContext: "more" })] },
      ],
    };
    const { calls } = await runScriptedTurn([createReadCall("a")], { hooks });
    expect(calls).toMatchObject([{ ran: true, told: "ok\nmore" }]);
    expect(warnings).toEqual(["boom", expect.stringContaining("timed out")]);
    expect(hangingHook.mock.calls[0][2].signal.aborted).toBe(true);
  });
});

it("continue: false stops the call as well as the agent", async () => {
  const { calls, getReplies } = await runScriptedTurn([createReadCall("a")], {
    hooks: createHooksOption("PreToolUse", () => ({ continue: false, stopReason: "enough" })),
  });
  expect(calls).toMatchObject([{ ran: false, told: "enough" }]);
  expect(getReplies()[0].response.continue).toBe(false);
});

it("a Stop hook's output is forwarded to the CLI unchanged", async () => {
  const output = { decision: "block", reason: "Run the tests first.", suppressOutput: true };
  const { getReplies } = await runScriptedTurn([], { hooks: createHooksOption("Stop", () => output) });
  expect(getReplies()[0].response).toEqual(output);
});

it("a PermissionRequest hook's message reaches the stream", async () => {
  const { events } = await runScriptedTurn([createWriteCall("a")], {
    hooks: createHooksOption("PermissionRequest", () => ({ systemMessage: "asked" })),
  });
  expect(events).toContainEqual({ type: "system_message", content: "asked" });
});
