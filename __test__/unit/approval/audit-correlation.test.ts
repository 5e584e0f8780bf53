import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { ALLOW, createAllowHandler } from "../../support/callbacks.js";
import { createSettingsArgs, runJsonCommand } from "../../support/command.js";
import { createTempDirectory, parseJsonLines } from "../../support/files.js";
import { startManualSession } from "../../support/manual-session.js";
import { captureWarnings } from "../../support/session.js";

const DEPLOY_INPUT = { command: "deploy" };
const DENY = { behavior: "deny" };

/** A manual session whose handler returns `answers` in order, then allows. */
async function startAuditedSession(answers = [], options = {}) {
  const auditLog = join(createTempDirectory(), "audit.jsonl");
  const canUseTool = () => answers.shift() ?? ALLOW;
  const { session, cli } = await startManualSession({ auditLog, canUseTool, ...options });
  const readRecords = async () => {
    await session.close();
    return parseJsonLines(readFileSync(auditLog, "utf8"));
  };
  return { cli, auditLog, readRecords };
}

const getCallIds = (records, kind) =>
  records.filter((record) => (record.decision ?? record.outcome) === kind).map(({ callId }) => callId);

describe("an outcome has the callId of its allow", () => {
  it.each([
    [[ALLOW, DENY], "first"],
    [[ALLOW, DENY], "second"],
    [[DENY, ALLOW], "first"],
    [[DENY, ALLOW], "second"],
  ])("when identical calls are answered %j and the %s runs", async (answers, toolUseId) => {
    const { cli, readRecords } = await startAuditedSession([...answers]);
    for (const id of ["first", "second"]) await cli.sendPreToolUse(id, "bash", DEPLOY_INPUT);
    for (const _ of answers) await cli.requestPermission("Bash", "deploy");
    await cli.sendPostToolUse(toolUseId, "bash", DEPLOY_INPUT);
    const records = await readRecords();
    expect(getCallIds(records, "ran")).toEqual(getCallIds(records, "allow"));
    expect(new Set(records.map(({ callId }) => callId)).size).toBe(2);
  });

  it("when identical calls are asked about and run in reverse order", async () => {
    const { cli, readRecords } = await startAuditedSession();
    const toolUseIds = ["first", "second", "third"];
    for (const id of toolUseIds) await cli.sendPreToolUse(id, "bash", DEPLOY_INPUT);
    for (const id of toolUseIds.reverse()) {
      await cli.requestPermission("Bash", "deploy");
      await cli.sendPostToolUse(id, "bash", DEPLOY_INPUT);
    }
    const records = await readRecords();
    expect(getCallIds(records, "ran")).toEqual(getCallIds(records, "allow"));
    expect(new Set(getCallIds(records, "ran")).size).toBe(3);
  });

  it("when the tool result precedes PostToolUse", async () => {
    const { cli, readRecords } = await startAuditedSession();
    for (const id of ["first", "second"]) await cli.sendPreToolUse(id, "bash", DEPLOY_INPUT);
    await cli.requestPermission("Bash", "deploy");
    cli.emitFrame({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: "second" }] } });
    await cli.sendPostToolUse("second", "bash", DEPLOY_INPUT);
    const records = await readRecords();
    expect(getCallIds(records, "ran")).toEqual(getCallIds(records, "allow"));
  });

  it("when identical calls have no PreToolUse", async () => {
    const { cli, readRecords } = await startAuditedSession();
    for (const _ of ["first", "second"]) await cli.requestPermission("Bash", "deploy");
    for (const id of ["first", "second"]) await cli.sendPostToolUse(id, "bash", DEPLOY_INPUT);
    const records = await readRecords();
    expect(getCallIds(records, "ran")).toEqual(getCallIds(records, "allow"));
  });

  it("when the permission request matches open calls by tool only", async () => {
    const { cli, readRecords } = await startAuditedSession();
    for (const query of ["first", "second"]) await cli.sendPreToolUse(query, "web_search", { query });
    await cli.requestPermission("WebSearch", "Search the web");
    await cli.sendPostToolUse("second", "web_search", { query: "second" });
    const records = await readRecords();
    expect(getCallIds(records, "ran")).toEqual(getCallIds(records, "allow"));
  });

  it("and an outcome with no allow shares its callId with no other record", async () => {
    const { cli, readRecords } = await startAuditedSession();
    for (const id of ["first", "second"]) await cli.sendPreToolUse(id, "bash", DEPLOY_INPUT);
    await cli.requestPermission("Bash", "deploy");
    for (const id of ["second", "first"]) await cli.sendPostToolUse(id, "bash", DEPLOY_INPUT);
    const [allow, allowedOutcome, otherOutcome] = await readRecords();
    expect(allowedOutcome.callId).toBe(allow.callId);
    expect(otherOutcome.callId).not.toBe(allow.callId);
  });
});

describe("a request that cannot be parsed", () => {
  it.each([
    ["is truncated", '{"type":"control_request","request_id":"x","request":{"subty'],
    ["has no id", '{"type":"control_request","request":{}}'],
  ])("has a denial record that replay accepts if it %s", async (_, line) => {
    captureWarnings();
    const { cli, auditLog, readRecords } = await startAuditedSession([], { allowedTools: ["Bash"] });
    await cli.requestPermission("Bash", "make");
    cli.writeText(`${line}\n`);
    await cli.sendPostToolUse("t", "bash", { command: "make" });
    const denial = { v: 1, tool: "", subject: "", decision: "deny", source: "error", reason: expect.any(String) };
    expect(await readRecords()).toMatchObject([{ decision: "allow" }, denial, { outcome: "ran" }]);
    const { report } = await runJsonCommand(["replay", ...createSettingsArgs({ allow: ["Bash"] }), auditLog]);
    expect(report).toMatchObject({ records: 3, calls: 1, changed: 0, unreadableLines: 0 });
  });

  it("has a denial record that names the in-process tool whose arguments are not an object", async () => {
    const refund = vi.fn();
    const shop = createSdkMcpServer({ name: "shop", tools: [tool("refund", "", {}, refund)] });
    const { cli, readRecords } = await startAuditedSession([], { mcpServers: { shop }, allowedTools: ["mcp__shop"] });
    expect(await cli.runTool("shop", "refund", "all")).toBe("deny");
    expect(await readRecords()).toMatchObject([{ tool: "mcp__shop__refund", decision: "deny", source: "error" }]);
    expect(refund).not.toHaveBeenCalled();
  });
});

it("beside a background task, a session retains only its latest 1,024 subagent calls", async () => {
  const records = [];
  const options = { canUseTool: createAllowHandler(), onDecision: (record) => records.push(record) };
  const { cli } = await startManualSession(options);
  cli.emitTaskEvent("task_started", "dev-server");
  const requestCall = (index) => cli.requestPermission("Bash", `make ${index}`, { agent_id: `agent-${index}` });
  for (let index = 0; index < 2; index++) await requestCall(index);
  cli.emitResult();
  await Promise.all(Array.from({ length: 1023 }, (_, index) => requestCall(index + 2)));
  cli.emitResult();
  for (const index of [0, 1]) {
    await cli.sendPostToolUse(`t${index}`, "bash", { command: `make ${index}` }, { agent_id: `agent-${index}` });
  }
  await expect.poll(() => getCallIds(records, "ran")).toHaveLength(2);
  const allowIds = getCallIds(records, "allow");
  expect(getCallIds(records, "ran").map((callId) => allowIds.indexOf(callId))).toEqual([-1, 1]);
});
