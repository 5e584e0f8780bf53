// Restrictions are enforced on a CLI that skips hooks or permission requests.

import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import {
  createAllowHandler,
  createDenyHandler,
  createHookReturning,
  createHooksOption,
} from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { createDeferredHandler, startManualSession } from "../../support/manual-session.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createReadCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const NO_HOOK_QUIRKS = { hooksInSubagents: false, hooksUnderBypass: false };
const wrapInSubagent = (...steps) => [{ subagent: "s", steps }];
const markAsSafe = (step) => ({ ...step, safe: true });
const NOTEBOOK_CALL = { tool: "notebook_actions", input: { action: "edit_cell", notebook_path: "a.ipynb" } };

describe("bypass mode", () => {
  it.each([
    ["a deny rule", () => ({ disallowedTools: ["Read(x)"] })],
    ["an ask rule", () => ({ askTools: ["Read(x)"] })],
    ["a PreToolUse hook", () => ({ hooks: { PreToolUse: [{ matcher: "SQL", hooks: [vi.fn()] }] } })],
    ["canUseTool", () => ({ canUseTool: createDenyHandler() })],
    ["onPlan", () => ({ onPlan: vi.fn() })],
    ["an audit log", () => ({ auditLog: join(createTempDirectory(), "audit") })],
  ])(
    "is emulated, not passed to the CLI, when combined with %s, and runs unrestricted calls",
    async (_, createRestriction) => {
      const steps = [createBashCall("make"), { tool: "brand_new" }, ...wrapInSubagent(createWriteCall("a"))];
      const { session, cli, runTurn, getRanFlags, getRequests } = await startScriptedSession(
        [steps],
        { ...BYPASS_OPTIONS, ...createRestriction() },
        NO_HOOK_QUIRKS,
      );
      await session.setPermissionMode("bypassPermissions");
      await runTurn();
      expect(cli.launches()[0].args.join(" ")).not.toMatch(/dangerously|bypass/);
      expect(getRequests("initialize")[0].sdkManagedPermissions).toBe(true);
      expect(getRequests("set_permission_mode")).toMatchObject([{ mode: "default" }]);
      expect(getRanFlags()).toEqual([true, true, true]);
    },
  );

  it.each([true, false])(
    "enforces rules and records decisions where hooks do not fire (at launch: %s)",
    async (atLaunch) => {
      const records = [];
      const options = {
        ...BYPASS_OPTIONS,
        permissionMode: atLaunch ? "bypassPermissions" : "default",
        disallowedTools: ["Bash(rm:*)", "Read(**/.env)"],
        onDecision: (record) => records.push(record.decision),
      };
      const { session, runTurn, getRanFlags } = await startScriptedSession(
        [wrapInSubagent(createBashCall("ls && rm x"), createReadCall(".env"), createBashCall("make"))],
        options,
        NO_HOOK_QUIRKS,
      );
      if (!atLaunch) await session.setPermissionMode("bypassPermissions");
      await runTurn();
      expect(getRanFlags()).toEqual([false, false, true]);
      expect(records).toEqual(["deny", "deny", "allow"]);
    },
  );

  it("that is permitted but not enabled still allows the CLI's default reads", async () => {
    const options = { allowDangerouslySkipPermissions: true, disallowedTools: ["Bash(rm:*)"] };
    const [HOME, additionalDirectory] = [createTempDirectory(), createTempDirectory()];
    const plan = `${HOME}/.snowflake/cortex/plans/a.md`;
    const allowed = [
      createReadCall("a"),
      createReadCall(join(additionalDirectory, "a")),
      createWriteCall(plan),
      createReadCall(plan),
      { tool: "system_todo_write" },
    ];
    const denied = [
      createWriteCall("a"),
      createBashCall("make"),
      createSqlCall("select 1"),
      createReadCall(join(HOME, "a")),
    ];
    const { ran } = await runScriptedTurn([...allowed, ...denied], {
      ...options,
      env: { HOME },
      additionalDirectories: [additionalDirectory],
    });
    expect(ran).toEqual([...allowed.map(() => true), ...denied.map(() => false)]);
  });

  it("denies calls outside allowedTools, even if a hook or the handler would allow them", async () => {
    captureWarnings();
    const hooks = createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" }));
    const canUseTool = createAllowHandler();
    const steps = [
      createBashCall("make"),
      createBashCall("git push"),
      createWriteCall("a"),
      ...wrapInSubagent(createBashCall("rm a")),
    ];
    const rules = { allowedTools: ["Bash(make)", "Bash(git:*)"], askTools: ["Bash(git push:*)", "Write"] };
    const { ran } = await runScriptedTurn(steps, { ...BYPASS_OPTIONS, ...rules, hooks, canUseTool }, NO_HOOK_QUIRKS);
    expect(ran).toEqual([true, true, false, false]);
    expect(canUseTool).toHaveBeenCalledOnce();
  });
});

describe("when the CLI auto-approves calls", () => {
  const agentCalls = ["task", "spawn_teammate", "cron_create"].map((tool) => markAsSafe({ tool }));

  it.each([
    ["a deny rule", { disallowedTools: ["Read(keys/**)"] }],
    ["an ask rule", { askTools: ["Read(keys/**)"] }],
    ["a hook", { hooks: createHooksOption("PreToolUse", () => ({})) }],
    ["plan mode", { permissionMode: "plan" }],
    ["the protected paths", {}],
    ["the protected paths, beside a deny rule on another tool", { disallowedTools: ["Bash"] }],
    ["the protected paths, with a prompt tool", { permissionPromptToolName: "mcp__review__ask" }],
  ])("denies starting an agent, whose calls could bypass %s", async (_, restriction) => {
    expect((await runScriptedTurn([...agentCalls, createReadCall("a")], restriction)).ran).toEqual([
      false,
      false,
      false,
      true,
    ]);
  });

  it.each([
    ["bypass is on", BYPASS_OPTIONS],
    ["allowedTools lists it", { allowedTools: ["task", "spawn_teammate", "cron_create"] }],
    [
      "a hook allows it",
      { hooks: createHooksOption("PreToolUse", createHookReturning({ permissionDecision: "allow" })) },
    ],
  ])("allows starting an agent if %s", async (_, options) => {
    expect((await runScriptedTurn(agentCalls, options)).ran).toEqual([true, true, true]);
  });

  it("a restriction does not change the outcome of unrelated calls", async () => {
    const steps = [markAsSafe(createWriteCall("a")), createBashCall("ls"), createSqlCall("select * from a.b.c")];
    expect((await runScriptedTurn(steps, { disallowedTools: ["Bash(rm:*)"] })).ran).toEqual([true, false, false]);
  });
});

describe("when PreToolUse did not fire", () => {
  it("PreToolUse hooks run on the permission request for a shell or SQL call, and their messages are emitted", async () => {
    const hook = vi.fn(({ tool_input }) =>
      /rm|drop/.test(tool_input.command ?? tool_input.sql) ? { decision: "block", systemMessage: "stopped" } : {},
    );
    const steps = [
      createBashCall("ls"),
      ...wrapInSubagent(createBashCall("ls"), createBashCall("rm a"), createSqlCall("drop table t")),
    ];
    const { ran, events } = await runScriptedTurn(
      steps,
      { ...BYPASS_OPTIONS, hooks: createHooksOption("PreToolUse", hook) },
      NO_HOOK_QUIRKS,
    );
    expect(ran).toEqual([true, true, false, false]);
    expect(hook.mock.calls.map(([input]) => input.agent_id)).toEqual([undefined, "s", "s", "s"]);
    expect(events).toContainEqual({ type: "system_message", content: "stopped" });
  });

  it("a changed updatedInput denies, and an unchanged one does not", async () => {
    const replaceApplyWithPlan = ({ tool_input }) =>
      createHookReturning({ updatedInput: { command: tool_input.command.replace("apply", "plan") } })();
    const steps = wrapInSubagent(createBashCall("terraform apply"), createBashCall("terraform plan"));
    expect(
      (
        await runScriptedTurn(
          steps,
          { ...BYPASS_OPTIONS, hooks: createHooksOption("PreToolUse", replaceApplyWithPlan) },
          NO_HOOK_QUIRKS,
        )
      ).ran,
    ).toEqual([false, true]);
  });

  it("any other tool that a hook matches is routed to the handler, even if a rule allows it", async () => {
    const canUseTool = createDenyHandler();
    const hooks = { PreToolUse: [{ matcher: "Write", hooks: [vi.fn()] }] };
    const steps = [createWriteCall("a"), ...wrapInSubagent(createWriteCall("a"), NOTEBOOK_CALL, createReadCall("a"))];
    const { ran } = await runScriptedTurn(
      steps,
      { allowedTools: ["Write", "Read", "NotebookEdit"], hooks, canUseTool },
      NO_HOOK_QUIRKS,
    );
    expect(ran).toEqual([true, false, false, true]);
    expect(canUseTool.mock.calls[0][2].decisionReason).toContain("PreToolUse");
  });

  it("an open call of the same tool is not correlated with a different command, nor after a hook has blocked it", async () => {
    const blockMatchingInput = ({ tool_input }) =>
      /rm|keys/.test(JSON.stringify(tool_input)) ? { decision: "block" } : {};
    const { cli } = await startManualSession({
      ...BYPASS_OPTIONS,
      hooks: createHooksOption("PreToolUse", blockMatchingInput),
    });
    await cli.sendPreToolUse("a", "monitor", { command: "tail -f log" });
    await cli.sendPreToolUse("b", "grep", { pattern: "keys" });
    expect([
      await cli.requestPermission("monitor", "rm -rf x"),
      await cli.requestPermission("Grep", "/elsewhere"),
    ]).toEqual(["deny", "deny"]);
  });

  it("one PreToolUse event is correlated with one permission request only", async () => {
    const { cli } = await startManualSession({
      allowedTools: ["Write"],
      hooks: createHooksOption("PreToolUse", vi.fn()),
    });
    await cli.sendPreToolUse("t", "write", { file_path: "/x/../a" });
    expect([await cli.requestPermission("Write", "/a"), await cli.requestPermission("Write", "/a")]).toEqual([
      "allow",
      "deny",
    ]);
  });
});

describe.each([true, false])("the CLI's other tools (checksOtherTools: %s)", (checksOtherTools) => {
  const quirks = { checksOtherTools };

  it.each([
    ["Bash", [NOTEBOOK_CALL, { tool: "notebook_execute", input: { notebook_path: "a.ipynb" } }]],
    ["Write", [NOTEBOOK_CALL, { tool: "skill_manage" }, { tool: "curator" }, { tool: "memory" }]],
    [
      "Edit(*.ipynb)",
      [NOTEBOOK_CALL, { tool: "notebook_execute", input: { notebook_path: "a", output_path: "b.ipynb" } }],
    ],
    ["SQL", [NOTEBOOK_CALL, { tool: "data_diff" }]],
    ["Task", [{ tool: "agent" }, { tool: "spawn_teammate" }, { tool: "team_create" }, { tool: "cron_create" }]],
    [
      "Read(keys/**)",
      [
        { tool: "tgrep", input: { directory: "keys" } },
        { tool: "snowflake_create_artifact", input: { local_file_path: "keys/a" } },
        { tool: "brand_new", input: { inputFile: "keys" } },
        { tool: "brand_new", input: { uri: `file://${process.cwd()}/keys/a` } },
        { tool: "brand_new", input: { target: "keys/my key.pem" } },
        { tool: "brand_new", input: { contents: { "keys/a": "x" } } },
        { tool: "brand_new", input: { jobs: [{ from: "keys/a" }] } },
      ],
    ],
    ["Write(keys/**)", [{ tool: "brand_new", input: { paths: ["a", "keys/a"] } }]],
  ])("are denied by a deny rule on %s", async (rule, steps) => {
    const { ran } = await runScriptedTurn(
      [...steps, { tool: "brand_new", input: { path: "src/a" } }],
      { ...BYPASS_OPTIONS, disallowedTools: [rule] },
      quirks,
    );
    expect(ran).toEqual([...steps.map(() => false), true]);
  });

  it("are denied in plan mode unless they are read-only", async () => {
    const steps = [NOTEBOOK_CALL, { tool: "memory" }, { tool: "tgrep" }];
    expect(
      (await runScriptedTurn(steps, { permissionMode: "plan", canUseTool: createAllowHandler() }, quirks)).ran,
    ).toEqual([false, false, true]);
  });

  it("reach the handler once", async () => {
    const canUseTool = vi.fn((name) => ({ behavior: name === "tgrep" ? "allow" : "deny" }));
    const steps = [{ tool: "brand_new" }, { tool: "cron_create" }, { tool: "tgrep" }];
    expect((await runScriptedTurn(steps, { canUseTool }, { ...quirks, hookAllowSkipsAsking: false })).ran).toEqual([
      false,
      false,
      true,
    ]);
    expect(canUseTool).toHaveBeenCalledTimes(3);
  });

  it("include notebooks, monitor and patches, which require the handler's approval", async () => {
    const steps = [
      NOTEBOOK_CALL,
      { tool: "monitor", input: { command: "make" } },
      { tool: "apply_patch", input: { input: "" } },
    ];
    expect((await runScriptedTurn(steps, { canUseTool: createDenyHandler() }, quirks)).ran).toEqual([
      false,
      false,
      false,
    ]);
  });

  it("are not auto-approved if they are missing from the tool registry", async () => {
    const steps = ["brand_new", "system_todo_write", "task_list"].map((name) => ({ tool: name, safe: true }));
    expect((await runScriptedTurn(steps, {}, quirks)).ran).toEqual([false, true, true]);
  });
});

describe("plan mode", () => {
  it("denies a write that the CLI classifies as safe, except Markdown in a plans directory", async () => {
    const [cwd, HOME] = [createTempDirectory(), createTempDirectory()];
    mkdirSync(join(cwd, ".cortex/plans"), { recursive: true });
    symlinkSync(join(cwd, "README.md"), join(cwd, ".cortex/plans/link.md"));
    const plans = [".cortex/plans/a.md", `${HOME}/.snowflake/cortex/plans/a.md`, `${HOME}/.claude/plans/a.md`];
    const others = ["a.md", "plans/a.md", ".cortex/plans/a.sh", ".cortex/plans/../a.md", ".cortex/plans/link.md"];
    const steps = [...[...plans, ...others].map((path) => createWriteCall(path)), createSqlCall("drop table t")].map(
      markAsSafe,
    );
    const { ran } = await runScriptedTurn(steps, { cwd, env: { HOME }, permissionMode: "plan" });
    expect(ran).toEqual([true, true, true, false, false, false, false, false, false]);
  });

  it("lets the CLI auto-approve only read-only commands", async () => {
    const steps = [
      createBashCall("ls -l"),
      createBashCall("git commit -am x"),
      createBashCall("echo x > a"),
      { tool: "python_repl", input: { code: "1" } },
    ];
    expect((await runScriptedTurn(steps.map(markAsSafe), { permissionMode: "plan" })).ran).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });

  it.each([true, false])(
    "persists after a rejected plan (postHookOnRejectedPlan: %s)",
    async (postHookOnRejectedPlan) => {
      const options = {
        permissionMode: "plan",
        canUseTool: createAllowHandler(),
        onPlan: () => ({ approve: false }),
        onDecision() {},
      };
      expect(
        (await runScriptedTurn([{ plan: "p" }, createWriteCall("a")], options, { postHookOnRejectedPlan })).ran,
      ).toEqual([false, false]);
    },
  );

  it("persists after the CLI abandons a plan request, and after an approval in a later turn", async () => {
    const onPlan = createDeferredHandler();
    const { session, cli } = await startManualSession({ permissionMode: "plan", allowedTools: ["Write"], onPlan });
    cli.emitTaskEvent("task_started", "t");
    const asked = cli.requestPermissionWithInput("ExitPlanMode", { plan: "p" }, { agent_id: "a" });
    const { resolveAnswer } = await onPlan.waitForCall(0);
    await cli.sendPostToolUse("t1", "exit_plan_mode", { plan: "p" });
    expect(await cli.requestPermission("Write", "/a")).toBe("deny");
    cli.emitResult();
    await readUntilResult(session);
    await session.send("next");
    resolveAnswer({ approve: true });
    expect([await asked, await cli.requestPermission("Write", "/a")]).toEqual(["allow", "deny"]);
  });

  it("entered by the model ends under autoAcceptPlans, where the CLI sends no plan request", async () => {
    const steps = [{ tool: "enter_plan_mode" }, createWriteCall("a"), { plan: "p" }, createWriteCall("a")];
    const { ran } = await runScriptedTurn(steps, { permissionMode: "autoAcceptPlans", allowedTools: ["Write"] });
    expect(ran).toEqual([true, false, true, true]);
  });

  it("is not entered if enter_plan_mode is denied", async () => {
    const { ran } = await runScriptedTurn([{ tool: "enter_plan_mode" }, createWriteCall("a")], {
      allowedTools: ["Write"],
      canUseTool: createDenyHandler(),
    });
    expect(ran).toEqual([false, true]);
  });
});
