// Closed lists, `onlyAllow`, `defaultMode` and the `sandbox` section of a settings file.

import { createPolicy, loadPermissions } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { createAllowHandler } from "../../support/callbacks.js";
import { createTempDirectory, createTempFile } from "../../support/files.js";
import { runScriptedTurn } from "../../support/session.js";
import { createBashCall, createReadCall, createSqlCall, createWriteCall } from "../../support/tool-calls.js";

const loadSettings = (settings) => loadPermissions(createTempFile(JSON.stringify(settings), "settings.json"));

function getDecisions(settings, calls) {
  const policy = createPolicy({ cwd: createTempDirectory(), ...loadSettings(settings).rules });
  return calls.map(({ tool, input }) => policy.check(tool, input).decision);
}

it.each([
  { permissions: { allow: [] } },
  { permissions: { allow: ["*"] } },
  { permissions: { onlyAllow: [] } },
  { permissions: { defaultMode: "deny" } },
  { permissions: { defaultMode: "dontAsk" } },
  { allowedTools: [] },
])("under %j a session without canUseTool runs nothing", async (settings) => {
  const { rules } = loadSettings(settings);
  expect(rules.allowedTools).toEqual([]);
  const steps = [createBashCall("cat .env"), createBashCall("ls"), createReadCall("a")];
  const { ran } = await runScriptedTurn(steps, { cwd: createTempDirectory(), ...rules });
  expect(ran).toEqual([false, false, false]);
});

describe("onlyAllow", () => {
  const onlyAllow = ["read", "edit", "bash(git:*)"];
  const calls = [
    createReadCall("a"),
    createBashCall("git status"),
    createBashCall("make"),
    createWriteCall("a"),
    createSqlCall("select 1"),
    { tool: "python_repl", input: { code: "1" } },
    { tool: "mcp__shop__refund", input: {} },
  ];

  it.each([undefined, "allow", "deny"])(
    "with defaultMode %s, denies the tools that it does not name",
    (defaultMode) => {
      const expected = ["allow", "allow", "ask", "deny", "deny", "deny", "deny"];
      expect(getDecisions({ permissions: { onlyAllow, defaultMode } }, calls)).toEqual(expected);
    },
  );

  it("with defaultMode ask, at the top level, leaves the other calls to the handler", () => {
    const expected = ["allow", "allow", "ask", "ask", "ask", "ask", "ask"];
    expect(getDecisions({ onlyAllow, defaultMode: "ask" }, calls)).toEqual(expected);
  });

  it("holds against a handler that allows every call", async () => {
    const { rules } = loadSettings({ permissions: { onlyAllow: ["read"], defaultMode: "deny" } });
    const options = { cwd: createTempDirectory(), ...rules, canUseTool: createAllowHandler() };
    const { ran } = await runScriptedTurn([createReadCall("a"), createBashCall("ls")], options);
    expect(ran).toEqual([true, false]);
  });

  it("is intersected with allow", () => {
    const permissions = {
      allow: ["Bash(git log:*)", "Bash(gitk)", "Read", "Edit(src/a/**)", "Glob(//etc/**)", "SQL", "mcp__shop__stock"],
      onlyAllow: ["bash(git:*)", "read(docs/**)", "edit(src/**)", "glob(./**)", "grep", "mcp__shop"],
    };
    const { rules, skipped } = loadSettings({ permissions });
    expect(rules.allowedTools).toEqual(["Bash(git log:*)", "Edit(src/a/**)", "mcp__shop__stock", "read(docs/**)"]);
    expect(skipped.map(({ rule }) => rule)).toEqual(["Bash(gitk)", "Read", "Glob(//etc/**)", "SQL"]);
    expect(skipped[0].reason).toContain("`onlyAllow`");
  });

  it("with a wildcard, includes every allow rule and approves nothing itself", () => {
    expect(loadSettings({ permissions: { onlyAllow: ["*"] } }).rules).toMatchObject({
      allowedTools: [],
      disallowedTools: [],
    });
    expect(loadSettings({ permissions: { onlyAllow: ["*"], allow: ["Read"] } }).rules.allowedTools).toEqual(["Read"]);
  });

  it("does not deny a listed tool through a tool that subsumes it", () => {
    const calls = [{ tool: "monitor", input: { command: "ls" } }, createBashCall("ls")];
    expect(getDecisions({ permissions: { onlyAllow: ["monitor"] } }, calls)).toEqual(["allow", "ask"]);
  });

  it("rejects a restriction on accounts, and skips a pattern on skill sources", () => {
    expect(() => loadSettings({ permissions: { onlyAllow: ["read", "account(prod)"] } })).toThrow(
      /onlyAllow: the rule `account\(prod\)`/,
    );
    expect(loadSettings({ permissions: { onlyAllow: ["skill(bundled:*)"] } })).toMatchObject({
      rules: { allowedTools: [] },
      skipped: [{ rule: "skill(bundled:*)" }],
    });
  });
});

it("defaultMode deny denies the tools that neither allow nor ask names", () => {
  const permissions = { allow: ["Read"], ask: ["Bash(git push:*)"], defaultMode: "deny" };
  const calls = [createReadCall("a"), createBashCall("git push"), createSqlCall("select 1")];
  expect(getDecisions({ permissions }, calls)).toEqual(["allow", "ask", "deny"]);
});

it.each(["default", "acceptEdits", "plan", "bypassPermissions", "allow"])(
  "defaultMode %s adds no rule",
  (defaultMode) => {
    expect(loadSettings({ permissions: { defaultMode } }).rules).toEqual({ askTools: [], disallowedTools: [] });
  },
);

describe("sandbox", () => {
  const permissions = { allow: ["Bash", "Read", "Edit", "WebFetch"] };

  it.each([
    [{ permissions: { deny: ["Bash(rm:*)"] } }, createBashCall("rm a")],
    [{ filesystem: { denyRead: ["/opt/keys"] } }, createBashCall("cat /opt/keys/a")],
    [{ filesystem: { denyRead: ["//opt/keys/"] } }, createReadCall("/opt/keys/a")],
    [{ filesystem: { denyRead: ["~/notes"] } }, createReadCall("~/notes/a")],
    [{ filesystem: { denyRead: ["$HOME/notes"] } }, createReadCall("~/notes/a")],
    [{ filesystem: { denyRead: ["**/*.pem"] } }, createReadCall("a/b.pem")],
    [{ filesystem: { denyWrite: ["./build"] } }, createBashCall("touch build/a")],
    [{ filesystem: { denyWrite: ["."] } }, createWriteCall("a")],
    [{ credentials: { files: [{ path: "~/token", mode: "deny" }] } }, createReadCall("~/token")],
    [{ network: { deniedDomains: ["*.a.test"] } }, createBashCall("curl https://b.a.test")],
    [{ network: { deniedDomains: ["a.test:443"] } }, { tool: "WebFetch", input: { url: "https://a.test" } }],
  ])("the denial %j applies, although the sandbox is disabled", (sandbox, call) => {
    expect(getDecisions({ permissions }, [call])).toEqual(["allow"]);
    expect(getDecisions({ permissions, sandbox: { enabled: false, ...sandbox } }, [call])).toEqual(["deny"]);
  });

  it("an allowance approves nothing, and is reported as skipped", () => {
    const sandbox = {
      permissions: { allow: ["Bash"] },
      filesystem: { allowRead: ["."], allowWrite: ["/tmp"] },
      network: { allowedDomains: ["a.test"], allowLocalBinding: true, allowUnixSockets: ["/run/a"] },
    };
    const { rules, skipped } = loadSettings({ sandbox });
    expect(rules).toEqual({ askTools: [], disallowedTools: [] });
    expect(skipped.map(({ rule }) => rule)).toEqual(["Bash", ".", "/tmp", "a.test"]);
    expect(skipped[2].reason).toContain("`sandbox.filesystem.allowWrite`");
  });

  it.each([
    [true, "`sandbox`"],
    [{ enabled: true }, "`sandbox.enabled`"],
    [{ Enabled: "yes" }, "`sandbox.Enabled`"],
  ])("the value %j is reported as skipped, with the option that enables the sandbox", (sandbox, key) => {
    const { skipped } = loadSettings({ sandbox });
    expect(skipped.map(({ reason }) => reason)).toEqual([
      `${key} does not enable this SDK's sandbox; pass the session option \`sandbox: true\``,
    ]);
    expect(loadSettings({ sandbox: { enabled: false } }).skipped).toEqual([]);
  });

  it("an invalid denial is reported with its key", () => {
    expect(() => loadSettings({ sandbox: { network: { deniedDomains: ["a.*.test"] } } })).toThrow(
      /sandbox\.network\.deniedDomains: the rule `a\.\*\.test`/,
    );
  });
});
