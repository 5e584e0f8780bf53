// Each decision step in docs/permissions.md, in each permission mode where it applies.

import { describe, expect, it, vi } from "vitest";
import { createDeferred, waitForever } from "../../support/async.js";
import {
  createAllowHandler,
  createDenyHandler,
  createHookReturning,
  createHooksOption,
} from "../../support/callbacks.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const MODES = {
  default: {},
  autoAcceptPlans: { permissionMode: "autoAcceptPlans" },
  plan: { permissionMode: "plan" },
  bypassPermissions: BYPASS_OPTIONS,
};
const selectModes = (...names) => names.map((name) => [name, MODES[name]]);
const QUESTION_STEP = { questions: [{ question: "Which?", options: [{ label: "A" }] }] };

describe.each(Object.entries(MODES))("in %s mode", (_, mode) => {
  it("a deny rule denies the original or rewritten call, and no handler is called", async () => {
    const canUseTool = createAllowHandler();
    const rewriteCommand = async ({ tool_input }) =>
      createHookReturning({
        permissionDecision: "allow",
        ...(tool_input.command === "ls" && { updatedInput: { command: "ls && rm x" } }),
      })();
    const { ran, calls } = await runScriptedTurn([createBashCall("echo a && rm x"), createBashCall("ls")], {
      ...mode,
      disallowedTools: ["Bash(rm:*)"],
      hooks: createHooksOption("PreToolUse", rewriteCommand),
      canUseTool,
    });
    expect(ran).toEqual([false, false]);
    for (const { told } of calls) expect(told).toContain("Bash(rm:*)");
    expect(canUseTool).not.toHaveBeenCalled();
  });

  it("a hook that blocks, fails or times out denies", async () => {
    captureWarnings();
    const canUseTool = createAllowHandler();
    const hooksByPath = {
      blockCall: async () => ({ decision: "block", reason: "not today" }),
      denyCall: createHookReturning({ permissionDecision: "deny" }),
      throwError: async () => Promise.reject(new Error("secret")),
      waitForever,
    };
    const { ran, calls } = await runScriptedTurn(
      Object.keys(hooksByPath).map((name) => createReadCall(name)),
      {
        ...mode,
        hooks: { PreToolUse: [{ timeout: 0.2, hooks: [({ tool_input }) => hooksByPath[tool_input.file_path]()] }] },
        canUseTool,
      },
    );
    expect(ran).toEqual([false, false, false, false]);
    expect(calls.map(({ told }) => told)).toEqual([
      "not today",
      expect.stringContaining("blocked"),
      "A PreToolUse hook failed: it threw or returned malformed output.",
      expect.stringContaining("timed out"),
    ]);
    expect(canUseTool).not.toHaveBeenCalled();
  });

  it("no rule or hook answers a question", async () => {
    captureWarnings();
    const canUseTool = createDenyHandler();
    const { ran } = await runScriptedTurn([QUESTION_STEP], {
      ...mode,
      allowedTools: ["AskUserQuestion"],
      hooks: {
        ...createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" })),
        ...createHooksOption("PermissionRequest", createHookReturning({ decision: { behavior: "allow" } })),
      },
      canUseTool,
    });
    expect(ran).toEqual([false]);
    expect(canUseTool).toHaveBeenCalledOnce();
  });

  it.each([true, false])(
    "a hook's ask calls the handler once (hookAllowSkipsAsking: %s)",
    async (hookAllowSkipsAsking) => {
      const canUseTool = vi.fn(async (_name, input) => ({ behavior: input.resource === "ls" ? "allow" : "deny" }));
      const askingHook = createHookReturning({ permissionDecision: "ask", permissionDecisionReason: "check this" });
      const { ran, getReplies } = await runScriptedTurn(
        [createBashCall("ls", { safe: true }), createBashCall("pwd", { safe: true })],
        { ...mode, hooks: createHooksOption("PreToolUse", askingHook), canUseTool },
        { hookAllowSkipsAsking },
      );
      expect(ran).toEqual([true, false]);
      expect(canUseTool.mock.calls.map(([name, input, context]) => [name, input, context.decisionReason])).toEqual([
        ["Bash", { action: "execute_command", resource: "ls" }, "check this"],
        ["Bash", { action: "execute_command", resource: "pwd" }, "check this"],
      ]);
      expect(JSON.stringify(getReplies())).not.toContain('"ask"');
    },
  );

  it("an askTools match and a possible deny rule match are routed to the handler", async () => {
    const canUseTool = createDenyHandler();
    const { ran } = await runScriptedTurn([createBashCall("git push"), createBashCall("$TOOL x")], {
      ...mode,
      askTools: ["Bash(git push:*)"],
      disallowedTools: ["Bash(rm:*)"],
      hooks: createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" })),
      canUseTool,
    });
    expect(ran).toEqual([false, false]);
    expect(canUseTool).toHaveBeenCalledTimes(2);
  });

  it("an ask rule with no handler denies, even a call that the CLI classifies as safe", async () => {
    const { calls } = await runScriptedTurn([createReadCall("a")], { ...mode, askTools: ["Read"] });
    expect(calls).toMatchObject([{ ran: false, told: expect.stringContaining("canUseTool") }]);
  });

  it("a hook's allow permits read-only calls without calling the handler", async () => {
    const canUseTool = createDenyHandler();
    const options = {
      ...mode,
      hooks: createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" })),
      canUseTool,
    };
    const { ran } = await runScriptedTurn([createReadCall("a"), createSqlCall("select 1")], options, {
      hookAllowSkipsAsking: false,
    });
    expect(ran).toEqual([true, true]);
    expect(canUseTool).not.toHaveBeenCalled();
  });
});

describe.each(selectModes("default", "plan", "bypassPermissions"))("in %s mode", (_, mode) => {
  it("no rule or hook approves a plan", async () => {
    captureWarnings();
    const canUseTool = createDenyHandler();
    const hooks = createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" }));
    const { ran } = await runScriptedTurn([{ plan: "p" }], {
      ...mode,
      allowedTools: ["ExitPlanMode"],
      hooks,
      canUseTool,
    });
    expect(ran).toEqual([false]);
    expect(canUseTool).toHaveBeenCalledOnce();
  });
});

describe.each(Object.entries(MODES))("plan mode entered from %s mode", (_, mode) => {
  it("denies file writes and mutating SQL, even if a hook or the handler would allow them", async () => {
    const canUseTool = createAllowHandler();
    const hooks = createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" }));
    const steps = [
      { tool: "enter_plan_mode" },
      createWriteCall("a"),
      createSqlCall("drop table t"),
      createSqlCall("select 1"),
    ];
    const { ran, calls } = await runScriptedTurn(steps, { ...mode, askTools: ["Write"], hooks, canUseTool });
    expect(ran).toEqual([true, false, false, true]);
    expect(calls[1].told).toMatch(/plan/i);
    expect(canUseTool.mock.calls.filter(([name]) => name !== "EnterPlanMode")).toEqual([]);
  });
});

describe.each(selectModes("default", "autoAcceptPlans"))("in %s mode", (_, mode) => {
  it("a call that matches an allow rule skips the handler, and other calls reach it", async () => {
    const canUseTool = createDenyHandler();
    const steps = [
      createBashCall("npm test -- -w"),
      createWriteCall("a"),
      createBashCall("npm test && rm x"),
      createReadCall("a"),
    ];
    const { ran, cli } = await runScriptedTurn(steps, {
      ...mode,
      allowedTools: ["Bash(npm test:*)", "write"],
      canUseTool,
    });
    expect(ran).toEqual([true, true, false, false]);
    expect(canUseTool.mock.calls.map(([name]) => name)).toEqual(["Bash", "Read"]);
    expect(cli.launches()[0].args).not.toContain("--allowed-tools");
  });

  it("with no handler, an unsafe call is denied with a message that names canUseTool, and a safe call runs", async () => {
    const { calls } = await runScriptedTurn([createBashCall("make"), createReadCall("a")], mode);
    expect(calls).toMatchObject([{ ran: false, told: expect.stringContaining("canUseTool") }, { ran: true }]);
  });

  it("with allow rules and no handler, only listed calls run", async () => {
    const { ran } = await runScriptedTurn(
      [createBashCall("npm test"), createReadCall("a"), createBashCall("ls", { safe: true })],
      {
        ...mode,
        allowedTools: ["Bash(npm test:*)"],
      },
    );
    expect(ran).toEqual([true, false, false]);
  });
});

describe("in plan mode", () => {
  it("rules allow only read-only calls, and a shell command is routed to the handler", async () => {
    const canUseTool = createDenyHandler();
    const allowedTools = ["Read", "Bash", "SQL", "WebFetch"];
    const steps = [
      createReadCall("a"),
      createSqlCall("show tables"),
      { tool: "WebFetch", input: { url: "https://example.com" } },
      createBashCall("ls"),
    ];
    const { ran } = await runScriptedTurn(steps, { permissionMode: "plan", allowedTools, canUseTool });
    expect(ran).toEqual([true, true, true, false]);
    expect(canUseTool).toHaveBeenCalledOnce();
  });
});

describe("in bypass mode", () => {
  it("unrestricted calls run, and no handler is called", async () => {
    const canUseTool = createDenyHandler();
    const { ran } = await runScriptedTurn([createBashCall("make"), createWriteCall("a"), { tool: "brand_new" }], {
      ...BYPASS_OPTIONS,
      canUseTool,
    });
    expect(ran).toEqual([true, true, true]);
    expect(canUseTool).not.toHaveBeenCalled();
  });

  it("treats allowedTools as a closed list, as the vendor's SDK does, and warns", async () => {
    const warnings = captureWarnings();
    const { ran } = await runScriptedTurn([createReadCall("a"), createWriteCall("a")], {
      ...BYPASS_OPTIONS,
      allowedTools: ["Read"],
    });
    expect(ran).toEqual([true, false]);
    expect(warnings).toEqual([expect.stringContaining("closed list")]);
  });
});

describe("when the CLI skips one of its checks", () => {
  it("a deny rule applies in a subagent that fires no hooks", async () => {
    const steps = [{ subagent: "a1", steps: [createBashCall("ls && rm x")] }];
    const { ran } = await runScriptedTurn(
      steps,
      { disallowedTools: ["Bash(rm:*)"], canUseTool: createAllowHandler() },
      { hooksInSubagents: false },
    );
    expect(ran).toEqual([false]);
  });

  it("a deny rule applies to a call for which the CLI sends no permission request", async () => {
    const { ran } = await runScriptedTurn([createReadCall("/x/.env")], { disallowedTools: ["Read(**/.env)"] });
    expect(ran).toEqual([false]);
  });

  it.each(["runtime", "permission"])(
    "a rule matches every alias of a tool (hookToolNames: %s)",
    async (hookToolNames) => {
      const steps = [
        { tool: "snowflake_sql_execute", input: { query: "select 1" } },
        { tool: "monitor", input: { command: "ls" } },
      ];
      const { calls } = await runScriptedTurn(
        steps,
        { ...BYPASS_OPTIONS, disallowedTools: [" sql ", "BASH"] },
        { hookToolNames },
      );
      expect(calls.map(({ ran, told }) => [ran, /sql|BASH/.test(told)])).toEqual([
        [false, true],
        [false, true],
      ]);
    },
  );

  it("the handler receives the runtime id and tool input of a tool whose permission format is unknown", async () => {
    const canUseTool = createAllowHandler();
    await runScriptedTurn([{ tool: "monitor", input: { command: "tail -f x" } }], {
      ...BYPASS_OPTIONS,
      askTools: ["Bash"],
      canUseTool,
    });
    expect(canUseTool).toHaveBeenCalledExactlyOnceWith("monitor", { command: "tail -f x" }, expect.anything());
  });

  it("a call with two conflicting subjects is denied without calling the handler", async () => {
    const [canUseTool, records] = [createAllowHandler(), []];
    const input = { command: "rm -r a", resource: "ls" };
    const steps = [
      { tool: "Bash", input },
      { tool: "monitor", input },
      { tool: "SQL", input: { sql: "DELETE FROM orders", query: "WHERE id = 1" } },
      { tool: "Write", input: { file_path: "/a", path: "/b" } },
    ];
    const options = {
      ...BYPASS_OPTIONS,
      askTools: ["Bash", "SQL"],
      canUseTool,
      onDecision: (record) => records.push(record),
    };
    const { ran, calls } = await runScriptedTurn(steps, options);
    expect(ran).toEqual([false, false, false, false]);
    expect(calls[2].told).toContain("`sql` and `query`");
    expect(records[2].subject).toBe("DELETE FROM orders");
    expect(canUseTool).not.toHaveBeenCalled();
  });

  it("a cached approval is not used while two open calls match the request", async () => {
    const requestedContents = [];
    const bothAsked = createDeferred();
    const canUseTool = async (_name, _input, { call }) => {
      if (requestedContents.push(call.input?.content) === 2) bothAsked.resolve();
      await bothAsked.promise;
      return { behavior: "allow" };
    };
    const steps = [{ parallel: [createWriteCall("/a", "one"), createWriteCall("/a", "two")] }];
    const { ran } = await runScriptedTurn(steps, { askTools: ["Write"], canUseTool }, { hookAllowSkipsAsking: false });
    expect(ran).toEqual([true, true]);
    // The handler is called once per call from PreToolUse, with `call.input`, and then again without it.
    expect(requestedContents.slice(0, 3)).toEqual(["one", "two", undefined]);
  });
});

describe("PermissionRequest hooks", () => {
  const createPermissionRequestHooks = (decision) =>
    createHooksOption("PermissionRequest", createHookReturning({ hookEventName: "PermissionRequest", decision }));

  it("decide a call unless it matches an ask rule", async () => {
    const canUseTool = createDenyHandler();
    const options = { hooks: createPermissionRequestHooks({ behavior: "allow" }), askTools: ["Write"], canUseTool };
    const { ran, getRequests } = await runScriptedTurn([createBashCall("ls"), createWriteCall("a")], options);
    expect(ran).toEqual([true, false]);
    expect(canUseTool).toHaveBeenCalledOnce();
    expect(getRequests("initialize")[0].hooks).not.toHaveProperty("PermissionRequest");
  });

  it.each([[{ behavior: "deny", message: "no" }], [{ behavior: "Allow" }], ["allow"]])(
    "deny on %j",
    async (decision) => {
      captureWarnings();
      const canUseTool = createAllowHandler();
      const { ran } = await runScriptedTurn([createBashCall("ls")], {
        hooks: createPermissionRequestHooks(decision),
        canUseTool,
      });
      expect(ran).toEqual([false]);
      expect(canUseTool).not.toHaveBeenCalled();
    },
  );

  it("do not run the original of a call that they edit", async () => {
    const { ran } = await runScriptedTurn([createBashCall("rm -r a")], {
      hooks: createPermissionRequestHooks({ behavior: "allow", updatedInput: { command: "ls" } }),
    });
    expect(ran).toEqual([false]);
  });

  it("cannot bypass an ask rule with updatedInput", async () => {
    const hooks = createPermissionRequestHooks({ behavior: "allow", updatedInput: { resource: "git push" } });
    const { ran } = await runScriptedTurn([createBashCall("git psuh"), createBashCall("git push")], {
      hooks,
      askTools: ["Bash(git push:*)"],
    });
    expect(ran).toEqual([false, false]);
  });

  it("are not run for a call that a rule decides", async () => {
    const hook = vi.fn();
    await runScriptedTurn([createReadCall("a")], {
      allowedTools: ["Read"],
      hooks: createHooksOption("PermissionRequest", hook),
    });
    expect(hook).not.toHaveBeenCalled();
  });

  it("are invoked by the CLI when permissionPromptToolName is set, and still respect plan mode", async () => {
    const options = {
      permissionPromptToolName: "mcp__gate__ask",
      hooks: createPermissionRequestHooks({ behavior: "allow" }),
    };
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createWriteCall("a")], [createWriteCall("a")]],
      options,
    );
    await runTurn();
    await session.setPermissionMode("plan");
    await runTurn();
    expect(getRanFlags()).toEqual([true, false]);
  });
});
