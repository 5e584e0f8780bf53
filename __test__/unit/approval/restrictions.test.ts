// Rules, matchers and options either restrict what they appear to restrict or are rejected.

import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { createAllowHandler, createDenyHandler, createHookReturning } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  createScriptedCli,
  openSession,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createPatchCall, createReadCall } from "../../support/tool-calls.js";

describe("a restriction that could be ineffective", () => {
  it.each([[{}], [BYPASS_OPTIONS]])("an empty allowedTools with no handler allows nothing (%j)", async (mode) => {
    captureWarnings();
    const { ran } = await runScriptedTurn([createReadCall("a"), createBashCall("ls", { safe: true })], {
      ...mode,
      allowedTools: [],
    });
    expect(ran).toEqual([false, false]);
  });

  it("~ matches both the CLI's HOME and the host's home directory", async () => {
    const HOME = createTempDirectory();
    const steps = [join(HOME, "notes/a"), join(homedir(), "notes/a"), "/notes/a"].map(createReadCall);
    const { ran } = await runScriptedTurn(steps, {
      env: { HOME },
      allowedTools: ["Read"],
      disallowedTools: ["Read(~/notes/**)"],
    });
    expect(ran).toEqual([false, false, true]);
  });

  it.each([
    ["mcp__shop__*", ["mcp__shop__stock"]],
    ["mcp__shop", ["mcp__shop__stock"]],
    ["^mcp__", ["mcp__shop__stock", "mcp__shopping__list"]],
    ["mcp__*__list", ["mcp__shopping__list"]],
    ["list$", ["mcp__shopping__list"]],
    ["Edit,Write", ["edit", "write"]],
    ["Edit Write, Bash", ["edit", "write", "bash"]],
    ["(Edit | Write)", ["edit", "write"]],
    ["(Edit, Write)", ["edit", "write"]],
    ["{Edit,Write}", ["edit", "write"]],
    ["mcp__(shop|bank)__*", ["mcp__shop__stock"]],
    ["mcp__shop__{stock,refund}", ["mcp__shop__stock"]],
    ["^Edit|list$", ["edit"]],
    ["(?:Edit|[w]rite)", ["edit", "write"]],
    ["Bash(Output)?", ["bash"]],
    ["\\w{4,5}", ["edit", "write", "bash"]],
  ])("the matcher %j matches the intended tools", async (matcher, expected) => {
    const hook = vi.fn();
    const names = ["edit", "write", "bash", "mcp__shop__stock", "mcp__shopping__list"];
    const { cli } = await startManualSession({ hooks: { PostToolUse: [{ matcher, hooks: [hook] }] } });
    for (const name of names) await cli.sendPostToolUse(name, name, {});
    expect(hook.mock.calls.map(([input]) => input.tool_name)).toEqual(expected);
  });

  it.each([
    "SQL(DROP:*)",
    "Bash(rm)",
    "Read|Bash (git push)",
    "Read(**/.env)",
    "/Bash/",
    "Edit;Write",
    "Bash:rm",
    "[Edit, Write]",
    "mcp__shop__refund(amount)",
    '["Edit","Write"]',
  ])("the matcher %j is rejected", async (matcher) => {
    const sessionPromise = openSession({
      cliPath: createScriptedCli().path,
      hooks: { PreToolUse: [{ matcher, hooks: [vi.fn()] }] },
    });
    await expect(sessionPromise).rejects.toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringContaining("matcher"),
    });
  });

  it("a Write or Edit hook receives each file of a patch or notebook, and a Bash hook receives monitor calls", async () => {
    const hookSubjects = [];
    const recordAndBlockCall = ({ tool_input: { file_path, command } }) => {
      hookSubjects.push(file_path ?? command);
      return /locked|rm/.test(hookSubjects.at(-1)) ? { decision: "block" } : {};
    };
    const steps = [
      createPatchCall("Delete", "/a", "/b"),
      createPatchCall("Delete", "/c", "/locked", "/d"),
      { tool: "notebook_actions", input: { notebook_path: "/locked.ipynb" } },
      { tool: "monitor", input: { command: "rm a" } },
      { tool: "apply_patch", input: { input: "diff --git a/locked b/locked" } },
    ];
    const { ran } = await runScriptedTurn(steps, {
      ...BYPASS_OPTIONS,
      hooks: { PreToolUse: [{ matcher: "Write|Edit|Bash", hooks: [recordAndBlockCall] }] },
    });
    expect(hookSubjects).toEqual(["/a", "/b", "/c", "/locked", "/locked.ipynb", "rm a"]);
    expect(ran).toEqual([true, false, false, false, false]);
  });

  it.each([
    [{ permissionDecision: "allow" }, [], createDenyHandler, false],
    [{ permissionDecision: "ask" }, ["monitor"], createDenyHandler, false],
    [{ updatedInput: { command: "ls" } }, ["monitor"], createAllowHandler, false],
    [{}, ["monitor"], createDenyHandler, true],
  ])(
    "output %j of a hook matched through an equivalent tool can only restrict the call",
    async (output, allowedTools, createHandler, expectedRan) => {
      const hooks = { PreToolUse: [{ matcher: "Bash", hooks: [createHookReturning(output)] }] };
      const steps = [{ tool: "monitor", input: { command: "make" } }];
      expect((await runScriptedTurn(steps, { hooks, allowedTools, canUseTool: createHandler() })).ran).toEqual([
        expectedRan,
      ]);
    },
  );

  it.each([[{ oauth: { client_secret: "s3cret" } }], [{ brandNew: "s3cret" }]])(
    "an MCP server with %j is not passed on the command line",
    async (field) => {
      const { cli, getRequests } = await startScriptedSession([], {
        mcpServers: { a: { url: "http://127.0.0.1:1", ...field } },
      });
      expect(cli.launches()[0].args.join(" ")).not.toContain("s3cret");
      expect(getRequests("mcp_set_servers")).toHaveLength(1);
    },
  );

  it.each([
    [{ extraArgs: { cloud: null }, disallowedTools: ["Read(.env)"] }, "extraArgs"],
    [{ extraArgs: { "--snowflake-sandbox": null }, allowedTools: ["Edit(src/**)"] }, "extraArgs"],
    [{ askTools: ["Bash"], permissionPromptToolName: "t" }, "askTools"],
  ])("rejects the options %j", async (options, optionName) => {
    const expectedError = { code: "INVALID_OPTION", message: expect.stringContaining(optionName) };
    await expect(openSession({ cliPath: createScriptedCli().path, ...options })).rejects.toMatchObject(expectedError);
  });

  it("remote tool execution is accepted when no rule has a path pattern", async () => {
    const { cli } = await startScriptedSession([], { extraArgs: { cloud: null }, disallowedTools: ["Bash(rm:*)"] });
    expect(cli.launches()[0].args).toContain("--cloud");
  });
});
