// The scripted CLI inside the sandbox: reports, rules added later, resumed sessions and `doctor --sandbox`.

import { existsSync, readFileSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createApprovalInbox } from "cortex-code-agent-sdk";
import { describe, expect, it, onTestFinished } from "vitest";
import { ALLOW } from "../support/callbacks.js";
import { expectOneLineError, runCommand, runJsonCommand } from "../support/command.js";
import { CONFORMING_TURNS } from "../support/doctor.js";
import { createTempDirectory } from "../support/files.js";
import { OWNER_SCOPE } from "../support/inbox/helpers.js";
import { createPausedRequest, DEPLOY_CALL } from "../support/inbox/paused-requests.js";
import { startRemoteControlledHost } from "../support/remote-controlled-host.js";
import {
  captureWarnings,
  createScriptedCli,
  openSession,
  readUntilResult,
  runScriptedTurn,
  startScriptedSession,
} from "../support/session.js";
import { createBashCall } from "../support/tool-calls.js";

const getMountNamespace = (pid) => readlinkSync(`/proc/${pid}/ns/mnt`);

function createSandboxOptions(sandbox = true) {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, ".env"), "");
  return { cwd, sandbox, env: { HOME: createTempDirectory() } };
}

it("scriptedCli needs no further option, and reports each launch", async () => {
  const options = { ...createSandboxOptions(), allowedTools: ["Bash(ls:*)"] };
  const { cli, session, ran } = await runScriptedTurn([createBashCall("ls"), createBashCall("rm a")], options);
  await openSession({ ...options, cliPath: cli.path });
  expect(getMountNamespace(session.pid)).not.toBe(getMountNamespace("self"));
  expect(ran).toEqual([true, false]);
  expect(cli.launches().map(({ cwd }) => cwd)).toEqual([options.cwd, options.cwd]);
  expect(existsSync(join(options.env.HOME, ".snowflake"))).toBe(false);
});

it("a mask that is lost while the handler is pending denies the call, with an audit record", async () => {
  const [options, records] = [createSandboxOptions(), []];
  const canUseTool = () => {
    writeFileSync(join(options.cwd, "draft"), "");
    renameSync(join(options.cwd, "draft"), join(options.cwd, ".env"));
    return ALLOW;
  };
  const { runTurn, session, getRanFlags } = await startScriptedSession([[DEPLOY_CALL]], {
    ...options,
    canUseTool,
    onDecision: (record) => records.push(record),
  });
  await runTurn().catch(() => {});
  await expect(session.send("again")).rejects.toMatchObject({ code: "SANDBOX_UNAVAILABLE" });
  expect(getRanFlags()).not.toContain(true);
  expect(records).toMatchObject([{ decision: "deny", source: "error", reason: expect.stringContaining(".env") }]);
});

it("a deny rule that is added during the session applies to calls, with a warning that it has no mount", async () => {
  const warnings = captureWarnings();
  const rules = [{ toolName: "Read", ruleContent: "private/**" }, { toolName: "WebSearch" }];
  const canUseTool = () => ({
    ...ALLOW,
    updatedPermissions: [{ type: "addRules", behavior: "deny", destination: "session", rules }],
  });
  const { ran } = await runScriptedTurn([DEPLOY_CALL, createBashCall("cat private/a")], {
    ...createSandboxOptions(),
    canUseTool,
  });
  expect(ran).toEqual([true, false]);
  expect(warnings).toEqual([expect.stringContaining("The sandbox does not enforce `Read(private/**)`")]);
});

it.each([undefined, false, true])("a resumed session keeps its sandbox when the option is %s", async (sandbox) => {
  const [inbox, options] = [createApprovalInbox(), createSandboxOptions({ denyRead: ["private"] })];
  writeFileSync(join(options.cwd, "private"), "");
  const { id } = await createPausedRequest(inbox, {}, DEPLOY_CALL, options);
  await inbox.respond(id, ALLOW, OWNER_SCOPE);
  const cli = createScriptedCli([[DEPLOY_CALL]]);
  const session = await inbox.resume(
    id,
    { ...options, cliPath: cli.path, sandbox, canUseTool: inbox.handler(OWNER_SCOPE) },
    OWNER_SCOPE,
  );
  onTestFinished(session.close);
  await readUntilResult(session);
  expect(readFileSync(`/proc/${session.pid}/mountinfo`, "utf8")).toContain(join(options.cwd, "private"));
  expect(cli.calls()).toMatchObject([{ ran: true }]);
});

it("at the descriptor limit, creation fails with SPAWN_FAILED until enough descriptors are free", async () => {
  const [host, options] = [
    startRemoteControlledHost(),
    { ...createSandboxOptions(), cliPath: createScriptedCli().path },
  ];
  await host.runAction("openSession", options);
  host.setSoftLimit("nofile", 128);
  const errorCodes = [];
  for (let freeCount = 0; errorCodes.length === freeCount; freeCount++) {
    await host.runAction("exhaustDescriptors", freeCount);
    const { code } = await host.runAction("openSession", options);
    if (code) errorCodes.push(code);
  }
  expect(new Set(errorCodes)).toEqual(new Set(["SPAWN_FAILED"]));
  await host.runAction("closeSessions");
});

describe("doctor --sandbox", () => {
  /** Runs the shell command `prelude` inside the sandbox, before the scripted CLI starts. */
  async function runDoctor(prelude = "", turns = CONFORMING_TURNS) {
    const { path } = createScriptedCli(turns);
    writeFileSync(path, readFileSync(path, "utf8").replace("\nexec ", `\n${prelude}\nexec `));
    const env = { TMPDIR: createTempDirectory(), HOME: createTempDirectory() };
    const { code, report } = await runJsonCommand(["doctor", "--sandbox", "--cli", path], { env });
    const unconfirmed = report.assumptions.filter(({ status }) => status !== "confirmed");
    return {
      code,
      report,
      contradicted: unconfirmed.filter(({ status }) => status === "contradicted").map(({ id }) => id),
      unconfirmed,
    };
  }

  it("confirms every assumption for a conforming CLI, and the sandbox's are documented", async () => {
    const { code, report, unconfirmed } = await runDoctor();
    expect({ code, unconfirmed }).toEqual({ code: 0, unconfirmed: [] });
    const page = readFileSync(new URL("../../docs/sandbox.md", import.meta.url), "utf8");
    const documented = [...page.matchAll(/^\| (.+?) +\| `(sandbox-[a-z-]+)` +\|$/gm)].map((row) => row.slice(1));
    expect(report.assumptions.slice(-3).map(({ assumption, id }) => [assumption, id])).toEqual(documented);
  });

  it("reports a CLI that writes outside its directories", async () => {
    expect(await runDoctor("touch /var/tmp/cortex-doctor-test")).toMatchObject({
      code: 1,
      contradicted: ["sandbox-paths-suffice"],
    });
  });

  it("reports a CLI that gets `Permission denied` on a path", async () => {
    const { contradicted } = await runDoctor("touch /tmp/file; chmod 0 /tmp/file; cat /tmp/file");
    expect(contradicted).toEqual(["sandbox-paths-suffice"]);
  });

  it("confirms no sandbox assumption if the CLI completes no turn", async () => {
    const { report } = await runDoctor("", [[{ exit: 1 }]]);
    expect(report.assumptions.slice(-3).map(({ status }) => status)).toEqual(["not seen", "not seen", "not seen"]);
  });

  it("reports a CLI whose shell fails", async () => {
    const failCommand = (step) => (step.tool === "Bash" ? { ...step, error: "spawn failed" } : step);
    const turns = CONFORMING_TURNS.map((steps) => steps.map(failCommand));
    expect((await runDoctor("", turns)).contradicted).toContain("sandbox-runs-commands");
  });

  it("reports a CLI that creates its configuration", async () => {
    const { code, report, contradicted } = await runDoctor("echo {} >.mcp.json");
    expect(code).toBe(2);
    expect(report.error).toContain(".mcp.json");
    expect(contradicted).toContain("sandbox-keeps-configuration");
  });

  it("names the remedy when bubblewrap is missing", async () => {
    const { path } = createScriptedCli();
    const result = await runCommand(["doctor", "--sandbox", "--cli", path], { env: { PATH: dirname(path) } });
    expectOneLineError(result, "Install the bubblewrap package");
  });
});
