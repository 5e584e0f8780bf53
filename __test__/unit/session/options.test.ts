import { describe, expect, it } from "vitest";
import { createAllowHandler } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import {
  BYPASS_OPTIONS,
  captureWarnings,
  createScriptedCli,
  openSession,
  readUntilResult,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

const PROTOCOL_ARGS = ["--output-format", "stream-json", "--input-format", "stream-json"];
const agents = { reviewer: { description: "Reviews", prompt: "Be strict", tools: ["Read"] } };

describe("command-line arguments", () => {
  it.each([
    [{}, []],
    [{ model: "m", connection: "c", profile: "p" }, ["--model", "m", "--connection", "c", "--profile", "p"]],
    [{ model: "", resume: undefined, profile: null, continue: false, mode: "cli", autoUpdate: true }, []],
    [{ permissionMode: "default", allowDangerouslySkipPermissions: true }, []],
    [{ permissionMode: "plan" }, ["--plan"]],
    [{ permissionMode: "autoAcceptPlans" }, ["--auto-accept-plans"]],
    [BYPASS_OPTIONS, ["--dangerously-allow-all-tool-calls"]],
    [{ canUseTool: createAllowHandler() }, ["--permission-prompt-tool", "stdio"]],
    [{ allowedTools: ["Read"] }, ["--permission-prompt-tool", "stdio"]],
    [
      { permissionPromptToolName: "t", allowedTools: ["Read", "SQL"] },
      ["--permission-prompt-tool", "t", "--allowed-tools", "Read", "--allowed-tools", "SQL"],
    ],
    [
      { disallowedTools: ["WebFetch", "Bash(rm:*)", "Bash(a,b)", "Read(.env)"] },
      ["--disallowed-tools", "web_fetch", "--disallowed-tools", "Bash(rm:*)"],
    ],
    [
      { resume: "r", resumeSessionAt: "m", forkSession: true },
      ["--resume", "r", "--resume-session-at", "m", "--fork-session"],
    ],
    [{ sessionId: "s", continue: true }, ["--session-id", "s", "--continue"]],
    [
      { includePartialMessages: true, maxTurns: 3, effort: "xhigh" },
      ["--include-partial-messages", "--max-turns", "3", "--effort", "xhigh"],
    ],
    [{ additionalDirectories: ["/a", "/b c"] }, ["--add-dir", "/a", "--add-dir", "/b c"]],
    [{ plugins: ["/a", { type: "local", path: "/b" }] }, ["--plugin-dir", "/a", "--plugin-dir", "/b"]],
    [{ settingSources: ["user", "project"] }, ["--setting-sources", "user,project"]],
    [{ settingSources: [] }, ["--setting-sources", ""]],
    [{ noMcp: true, autoUpdate: false }, ["--no-mcp", "--no-auto-update"]],
    [{ mcpServers: { a: { command: "x" } } }, ["--mcp-config", '{"mcpServers":{"a":{"command":"x"}}}']],
    [
      { onlyExplicitMcpServers: true, onlyExplicitPlugins: true, onlyExplicitSkills: true },
      ["--only-explicit-mcp-servers", "--only-explicit-plugins", "--only-explicit-skills"],
    ],
    [{ outputFormat: { type: "json_schema", schema: { type: "object" } } }, ["--json-schema", '{"type":"object"}']],
    [{ extraArgs: { debug: null, tag: "$(a); 'b'" } }, ["--debug", "--tag", "$(a); 'b'"]],
  ])("%j", async (options, flags) => {
    captureWarnings();
    const { cli } = await startScriptedSession([], options);
    expect(cli.launches()[0].args).toEqual([...PROTOCOL_ARGS, "--workdir", process.cwd(), ...flags]);
  });
});

describe("handshake fields", () => {
  it.each([
    [{}, {}],
    [{ canUseTool: createAllowHandler() }, { sdkManagedPermissions: true }],
    [{ allowedTools: ["Read"] }, { sdkManagedPermissions: true }],
    [{ systemPrompt: "Be brief" }, { systemPrompt: "Be brief" }],
    [{ systemPrompt: { type: "preset" } }, {}],
    [{ systemPrompt: { type: "preset", append: "a" }, appendSystemPrompt: "b" }, { appendSystemPrompt: "a\nb" }],
    [
      { agents, settingSources: ["local"] },
      { agents, settingSources: ["local"] },
    ],
  ])("%j", async (options, fields) => {
    const { getRequests } = await startScriptedSession([], options);
    expect(getRequests("initialize")).toEqual([{ subtype: "initialize", hooks: expect.any(Object), ...fields }]);
  });

  it("a system prompt of 1 MB", async () => {
    const systemPrompt = "é ".repeat(500_000);
    const { getRequests } = await startScriptedSession([], { systemPrompt });
    expect(getRequests("initialize")[0].systemPrompt === systemPrompt).toBe(true);
  });
});

it("cwd and env are passed to the CLI process, with env merged over process.env", async () => {
  const cwd = createTempDirectory();
  const { cli } = await startScriptedSession([], { cwd, env: { ADDED: "yes", HOME: undefined } });
  const [launch] = cli.launches();
  expect(launch.cwd).toBe(cwd);
  expect(launch.env).toMatchObject({
    ADDED: "yes",
    PWD: cwd,
    PATH: process.env.PATH,
    CORTEX_CODE_ENTRYPOINT: "sdk-ts",
  });
  expect(launch.env).not.toHaveProperty("HOME");
});

it("a class instance's methods and getters are read as options", async () => {
  class Hooks {
    get PreToolUse() {
      return [{ matcher: "monitor", hooks: [() => ({ decision: "block" })] }];
    }
  }
  class Options {
    cliPath = cli.path;
    hooks = new Hooks();
    get disallowedTools() {
      return ["Bash(rm:*)"];
    }
    canUseTool() {
      return { behavior: this.cliPath ? "allow" : "deny" };
    }
  }
  const cli = createScriptedCli([
    [createBashCall("ls"), createBashCall("rm a"), { tool: "monitor", input: { command: "ls" } }],
  ]);
  const session = await openSession(new Options());
  await session.send("go");
  await readUntilResult(session);
  expect(cli.calls().map(({ ran }) => ran)).toEqual([true, false, false]);
});

describe("an invalid option is rejected by name before the CLI is spawned", () => {
  it.each([
    [{ disalowedTools: ["Bash"] }, "disallowedTools"],
    [{ can_use_tool: createAllowHandler() }, "canUseTool"],
    [{ disallowedTools: "Bash" }, "disallowedTools"],
    [{ disallowedTools: new Set(["Bash"]) }, "disallowedTools"],
    [{ canUseTool: true }, "canUseTool"],
    [{ canUseTool: createAllowHandler(), permissionPromptToolName: "t" }, "permissionPromptToolName"],
    [{ permissionMode: "acceptEdits" }, "permissionMode"],
    [{ allowDangerouslySkipPermissions: "false" }, "allowDangerouslySkipPermissions"],
    [{ hooks: { PreTooluse: [] } }, "PreToolUse"],
    [{ hooks: new Map() }, "hooks"],
    [{ hooks: { Stop: [() => {}] } }, "hooks.Stop"],
    [{ hooks: { Stop: [{ hooks: [undefined] }] } }, "hooks.Stop"],
    [{ hooks: { Stop: [{ matcher: /a/, hooks: [] }] } }, "hooks.Stop"],
    [{ hooks: { Stop: [{ timeout: 0, hooks: [] }] } }, "timeout"],
    [{ approvalTimeoutMs: Number.NaN }, "approvalTimeoutMs"],
    [{ approvalTimeoutMs: -1 }, "approvalTimeoutMs"],
    [{ maxTurns: 1.5 }, "maxTurns"],
    [{ effort: "huge" }, "effort"],
    [{ mode: "api" }, "mode"],
    [{ model: "--bypass" }, "model"],
    [{ resume: "a\0b" }, "resume"],
    [{ additionalDirectories: ["-x"] }, "additionalDirectories"],
    [{ plugins: [{ type: "git", path: "a" }] }, "plugins"],
    [{ settingSources: ["user,--bypass"] }, "settingSources"],
    [{ systemPrompt: { append: "a" } }, "systemPrompt"],
    [{ agents: { a: { prompt: "p" } } }, "agents"],
    [{ outputFormat: { type: "text" } }, "outputFormat"],
    [{ mcpServers: "servers.json" }, "mcpServers"],
    [{ mcpServers: { a: { type: "sdk", name: "a" } } }, "mcpServers"],
    [{ env: { "A=B": "c" } }, "env"],
    [{ env: { CORTEX_CODE_INITIALIZE_TIMEOUT_MS: "soon" } }, "CORTEX_CODE_INITIALIZE_TIMEOUT_MS"],
    [{ abortController: AbortSignal.abort() }, "abortController"],
    [{ extraArgs: { tag: "--bypass" } }, "extraArgs"],
    [{ extraArgs: { "tag=a": null } }, "extraArgs"],
    [{ extraArgs: { p: "hi" } }, "extraArgs"],
    [{ extraArgs: { bypass: null } }, "allowDangerouslySkipPermissions"],
    [{ extraArgs: { "--dangerously-allow-all-tool-calls": null } }, "allowDangerouslySkipPermissions"],
    [{ extraArgs: { allowedTools: "Bash" } }, "use allowedTools"],
    [{ extraArgs: { "permission-prompt-tool": "t" } }, "permissionPromptToolName"],
  ])("%j", async (options, expectedText) => {
    const cli = createScriptedCli();
    const expectedError = {
      name: "CortexCodeError",
      code: "INVALID_OPTION",
      message: expect.stringContaining(expectedText),
    };
    await expect(openSession({ cliPath: cli.path, ...options })).rejects.toMatchObject(expectedError);
    expect(cli.launches()).toEqual([]);
  });
});

it.each([
  [{ maxTurns: 1.5 }, "maxTurns: expected an integer above 0, got 1.5."],
  [{ disallowedTools: ["Bash", 7] }, 'disallowedTools: expected an array of strings, got ["Bash",7].'],
  [{ model() {} }, "model: expected a string, got a function."],
  [{ mode: "api" }, 'mode: only "cli" is supported, got "api".'],
  [{ env: "TOKEN=s3cret" }, "env: expected an object of strings, got a string."],
  [{ env: { TOKEN: ["s3cret"] } }, 'env: expected a well-formed string for "TOKEN", got an array.'],
  [{ mcpServers: { docs: "https://s3cret@host" } }, 'mcpServers: server "docs" must be an object, got a string.'],
])("the error for %j names the value, or only its type if it may be a secret", async (options, expectedText) => {
  await expect(openSession(options)).rejects.toMatchObject({ message: `Invalid option ${expectedText}` });
});

it("an unknown option with no similar name emits a warning, whatever its value", async () => {
  const warnings = captureWarnings();
  await startScriptedSession([], { telemetryClient: process });
  expect(warnings).toEqual([expect.stringContaining("telemetryClient")]);
});
