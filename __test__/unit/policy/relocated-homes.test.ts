// Protected paths inside the directories that SNOWFLAKE_HOME and CORTEX_HOME name.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createPolicy } from "cortex-code-agent-sdk";
import { afterEach, describe, expect, it, vi } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { runScriptedTurn } from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

const BROAD_RULES = ["Read", "Write", "Grep", "Bash(cat:*)", "Bash(grep:*)", "Bash(rm:*)"];

afterEach(() => vi.unstubAllEnvs());

/** Returns a directory that contains the project `app`, a Snowflake home in `opt/sf` and a Cortex home in `opt/coco`. */
function createDirectoryTree() {
  const root = createTempDirectory();
  for (const file of ["app/a", "opt/sf/config.toml", "opt/sf/cortex/mcp_oauth/a", "opt/coco/mcp_oauth/a"]) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), "");
  }
  return root;
}

function createEvaluator(options) {
  const policy = createPolicy({ allowedTools: BROAD_RULES, ...options });
  return ({ tool, input }) => policy.check(tool, input).decision;
}

const createGrepCall = (path) => ({ tool: "Grep", input: { pattern: "password", path } });

const PROTECTED_CALLS = [
  createReadCall("../opt/sf/config.toml"),
  createReadCall("../opt/sf/keys/a"),
  createReadCall("../opt/sf/prod.pem"),
  createReadCall("../opt/sf/cortex/mcp_oauth/a"),
  createReadCall("../opt/coco/mcp_oauth/a"),
  createReadCall("../opt/coco/secrets/a"),
  createReadCall("../opt/coco/mcp.json"),
  createReadCall("../opt/sf/cortex/mcp.json"),
  createReadCall("../opt/coco/cache/credential_cache/a"),
  createBashCall("cat ../opt/sf/*.toml"),
  createWriteCall("../opt/sf/config.toml"),
  createWriteCall("../opt/sf/cortex/hooks.json"),
  createWriteCall("../opt/coco/settings.json"),
  createWriteCall("../opt/coco/plugins/a/b"),
  createWriteCall("../opt/coco/plans/../hooks.json"),
  createGrepCall("../opt/sf"),
  createGrepCall("../opt/sf/cortex"),
  createBashCall("grep -r password ../opt/coco"),
  createBashCall("grep -r password ../opt"),
  createBashCall("rm -rf ../opt"),
];

const UNPROTECTED_CALLS = [
  createReadCall("../opt/coco/settings.json"),
  createReadCall("../opt/coco/cache/tool_outputs/a"),
  createReadCall("../opt/sf/cortex/skills/credentials.md"),
  createReadCall("../opt/sf2/config.toml"),
  createWriteCall("../opt/coco/plans/a.md"),
  createWriteCall("../opt/sf/cortex/plans/a.md"),
  createGrepCall("../opt/coco/skills"),
  createGrepCall("."),
];

describe.each(["host", "env", "host, overridden by env", "relative", "tilde", "symlink"])(
  "values from: %s",
  (source) => {
    function createOptions() {
      const root = createDirectoryTree();
      symlinkSync(join(root, "opt"), join(root, "link"));
      const parent = { relative: "../opt", tilde: "~/opt", symlink: join(root, "link") }[source] ?? join(root, "opt");
      const variables = { SNOWFLAKE_HOME: `${parent}/sf`, CORTEX_HOME: `${parent}/coco/` };
      if (!source.startsWith("host")) return { cwd: join(root, "app"), env: { HOME: root, ...variables } };
      for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
      return { cwd: join(root, "app"), env: source === "host" ? {} : { SNOWFLAKE_HOME: "/a", CORTEX_HOME: "/b" } };
    }

    it("a broad allow rule covers neither credentials nor configuration", () => {
      const getDecision = createEvaluator(createOptions());
      expect(PROTECTED_CALLS.filter((call) => getDecision(call) !== "ask")).toEqual([]);
    });

    it("settings, skills and tool output stay readable, and plans stay writable", () => {
      const getDecision = createEvaluator(createOptions());
      expect(UNPROTECTED_CALLS.filter((call) => getDecision(call) !== "allow")).toEqual([]);
    });
  },
);

it("without the variables, the same paths are not protected", () => {
  const env = { SNOWFLAKE_HOME: "", CORTEX_HOME: " " };
  const getDecision = createEvaluator({ cwd: join(createDirectoryTree(), "app"), env });
  expect(PROTECTED_CALLS.filter((call) => getDecision(call) !== "allow")).toEqual([]);
});

it("only a rule that mentions the directory allows a protected path", () => {
  const root = createDirectoryTree();
  symlinkSync(join(root, "opt/sf"), join(root, "t"));
  const options = { cwd: join(root, "app"), env: { SNOWFLAKE_HOME: join(root, "t") } };
  const getDecision = (pattern, path) =>
    createEvaluator({ ...options, allowedTools: [`Read(${root}/${pattern})`] })(createReadCall(join(root, path)));
  expect(getDecision("opt/sf/config.toml", "opt/sf/config.toml")).toBe("allow");
  expect(getDecision("t/**", "t/config.toml")).toBe("allow");
  expect(getDecision("opt/**", "opt/sf/config.toml")).toBe("ask");
  expect(getDecision("opt/**", "t/config.toml")).toBe("ask");
});

it("if the directory is the project, only the CLI's own entries are protected", () => {
  const options = { cwd: join(createDirectoryTree(), "opt/sf"), env: { SNOWFLAKE_HOME: "." } };
  const getDecision = createEvaluator(options);
  const protectedCalls = [createReadCall("config.toml"), createWriteCall("cortex/hooks.json"), createGrepCall(".")];
  expect(protectedCalls.map(getDecision)).toEqual(["ask", "ask", "ask"]);
  const projectCalls = [createWriteCall("src/a.py"), createReadCall("src/credentials.py"), createGrepCall("src")];
  expect(projectCalls.map(getDecision)).toEqual(["allow", "allow", "allow"]);
  expect(createEvaluator({ ...options, allowedTools: ["Read(config.toml)"] })(protectedCalls[0])).toBe("allow");
});

it("plans stay writable in a CORTEX_HOME inside .snowflake", () => {
  const getDecision = createEvaluator({ cwd: createTempDirectory(), env: { CORTEX_HOME: "~/.snowflake/dev" } });
  const calls = ["plans/a.md", "plans/.git/config", "hooks.json"].map((path) =>
    createWriteCall(`~/.snowflake/dev/${path}`),
  );
  expect(calls.map(getDecision)).toEqual(["allow", "ask", "ask"]);
});

it("the default data directory protects the same credentials", () => {
  const getDecision = createEvaluator({ cwd: createTempDirectory() });
  const paths = ["~/.snowflake/cortex/secrets/a", "~/.snowflake/cortex/cache/credential_cache/a"];
  expect(paths.map((path) => getDecision(createReadCall(path)))).toEqual(["ask", "ask"]);
});

it("a session does not run a read of a relocated credential", async () => {
  const root = createDirectoryTree();
  const options = { cwd: join(root, "app"), env: { SNOWFLAKE_HOME: join(root, "opt/sf") }, allowedTools: ["Read"] };
  const { ran } = await runScriptedTurn([createReadCall("../opt/sf/config.toml"), createReadCall("a")], options);
  expect(ran).toEqual([false, true]);
});

it("a rule on the data directory does not name the credentials inside it", () => {
  const root = createDirectoryTree();
  const getDecision = createEvaluator({
    cwd: join(root, "app"),
    env: { CORTEX_HOME: join(root, "opt/coco") },
    allowedTools: [`Read(${root}/opt/coco/**)`, `Read(${root}/opt/coco/mcp.json)`],
  });
  const calls = ["mcp.json", "secrets/a", "mcp_oauth/a"].map((path) => createReadCall(`../opt/coco/${path}`));
  expect(calls.map(getDecision)).toEqual(["allow", "ask", "ask"]);
});

describe.each([
  ["CORTEX_HOME", "opt/coco", "../opt/coco"],
  ["SNOWFLAKE_HOME", "opt/sf", "../opt/sf/cortex"],
])("with %s", (variable, value, dataDirectory) => {
  function createOptions() {
    const root = createDirectoryTree();
    return { cwd: join(root, "app"), env: { [variable]: join(root, value) } };
  }

  it("plan mode allows writing only the Markdown files of a plan", async () => {
    const calls = ["plans/a.md", "plans/a.sh", "a.md"].map((path) => createWriteCall(`${dataDirectory}/${path}`));
    const { ran } = await runScriptedTurn(calls, {
      ...createOptions(),
      permissionMode: "plan",
      allowedTools: ["Write"],
    });
    expect(ran).toEqual([true, false, false]);
  });

  it("the rules that emulate the CLI's defaults cover plans and skills", async () => {
    const calls = [
      ...["skills/a/SKILL.md", "plans/a.md", "logs/a"].map((path) => createReadCall(`${dataDirectory}/${path}`)),
      ...["plans/a.md", "skills/a/SKILL.md"].map((path) => createWriteCall(`${dataDirectory}/${path}`)),
    ];
    const options = { ...createOptions(), allowDangerouslySkipPermissions: true, disallowedTools: ["WebSearch"] };
    expect((await runScriptedTurn(calls, options)).ran).toEqual([true, true, false, true, false]);
  });
});
