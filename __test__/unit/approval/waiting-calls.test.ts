// The effect of a new grant on the calls that are already waiting for the handler.

import { describe, expect, it } from "vitest";
import { ALLOW, createHooksOption } from "../../support/callbacks.js";
import { DATABASE_QUESTION } from "../../support/requests.js";
import { captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createFetchCall, createReadCall, createSqlCall } from "../../support/tool-calls.js";

const GRANTING_URL = "https://docs.example.com/granting";
const COVERED_URL = "https://docs.example.com/covered";
const FETCH_RULE = "WebFetch(domain:docs.example.com)";
const DENY = { behavior: "deny" };

/** Runs `step` in parallel with two fetches, answers the first fetch with `answer`, and then denies `step`. */
async function answerWhileWaiting(step, answer, options = {}) {
  const [invocations, records] = [[], []];
  const { runTurn, cli } = await startScriptedSession(
    [[{ parallel: [step, createFetchCall(GRANTING_URL), createFetchCall(COVERED_URL)] }]],
    {
      canUseTool: (_name, _input, context) => new Promise((resolve) => invocations.push({ context, resolve })),
      onDecision: (record) => record.decision && records.push(record),
      ...options,
    },
  );
  const finished = runTurn();
  await expect.poll(() => invocations.length).toBe(3);
  const [granting, covered, other] = [GRANTING_URL, COVERED_URL, undefined].map((url) =>
    invocations.find(
      ({ context }) => [GRANTING_URL, COVERED_URL].find((text) => text === context.call.subject) === url,
    ),
  );
  granting.resolve(answer);
  // The scripted CLI cancels the rest of a batch after a denial.
  await expect.poll(() => cli.calls().filter(({ ran }) => ran).length).toBe(2);
  const wasOtherAborted = other.context.signal.aborted;
  other.resolve(DENY);
  await finished;
  expect(invocations).toHaveLength(3);
  return { ranCount: cli.calls().filter(({ ran }) => ran).length, wasOtherAborted, covered, records };
}

const createGrant = (...rules) => ({ ...ALLOW, remember: [FETCH_RULE, ...rules], by: "ann" });

describe("a grant", () => {
  const rules = [{ toolName: "WebFetch", ruleContent: "domain:docs.example.com" }];
  const update = { type: "addRules", behavior: "allow", destination: "session", rules };

  it.each([
    ["remember", createGrant()],
    ["updatedPermissions", { ...ALLOW, updatedPermissions: [update], by: "ann" }],
  ])("in %s allows the waiting calls that it covers, and aborts their signals", async (_, answer) => {
    const { ranCount, covered, records } = await answerWhileWaiting(createFetchCall("https://example.org/"), answer);
    expect(ranCount).toBe(2);
    expect(covered.context.signal.reason).toMatchObject({
      name: "AbortError",
      message: expect.stringContaining(`The grant \`${FETCH_RULE}\` allows the call`),
      grant: FETCH_RULE,
    });
    expect(records.filter(({ subject }) => subject === COVERED_URL)).toMatchObject([
      { decision: "allow", source: "grant", rule: FETCH_RULE, grantedBy: "ann" },
    ]);
  });

  const askAboutBash = async ({ tool_input }) =>
    tool_input.command ? { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "ask" } } : {};

  it.each([
    ["a line that it covers in part", createBashCall("make a && touch b"), "Bash(make:*)", {}],
    ["a call that matches an ask rule", createBashCall("make a"), "Bash", { askTools: ["Bash(make:*)"] }],
    ["a call that may match a deny rule", createBashCall("$TOOL a"), "Bash", { disallowedTools: ["Bash(rm:*)"] }],
    ["a hook's ask", createBashCall("make a"), "Bash", { hooks: createHooksOption("PreToolUse", askAboutBash) }],
    ["a command in plan mode", createBashCall("make a"), "Bash", { permissionMode: "plan" }],
    ["a protected path", createReadCall("~/.ssh/id_rsa"), "Read", {}],
    ["SQL on another connection", { tool: "SQL", input: { sql: "select 1", connection: "prod" } }, "SQL", {}],
    ["a question", { tool: "ask_user_question", input: { questions: [DATABASE_QUESTION] } }, "AskUserQuestion", {}],
    ["a plan", { tool: "exit_plan_mode", input: { plan: "Drop it all." } }, "ExitPlanMode", { permissionMode: "plan" }],
  ])("does not settle %s", async (_, step, rule, options) => {
    expect(await answerWhileWaiting(step, createGrant(rule), options)).toMatchObject({
      ranCount: 2,
      wasOtherAborted: false,
    });
  });

  it("does not settle a call that a deny rule in the same answer matches", async () => {
    const updatedPermissions = [{ ...update, behavior: "deny", rules: [{ toolName: "SQL" }] }];
    const answer = { ...createGrant("SQL"), updatedPermissions };
    expect((await answerWhileWaiting(createSqlCall("select 1"), answer)).ranCount).toBe(2);
  });

  it("cannot be accepted by a handler to which it was not offered", async () => {
    const warnings = captureWarnings();
    const { ran } = await runScriptedTurn([createBashCall("make")], { canUseTool: () => "$grantAccepted" });
    expect(ran).toEqual([false]);
    expect(warnings).toEqual([expect.stringContaining("malformed")]);
  });
});
