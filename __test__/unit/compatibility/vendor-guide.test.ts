// The behaviour described in the vendor's guide to approvals and user input, in the guide's order.

import { describe, expect, it, vi } from "vitest";
import { createAllowHandler, createDenyHandler } from "../../support/callbacks.js";
import {
  BYPASS_OPTIONS,
  createScriptedCli,
  openSession,
  runScriptedTurn,
  startScriptedSession,
} from "../../support/session.js";
import { createBashCall, createReadCall, createWriteCall } from "../../support/tool-calls.js";

const REGIONS_QUESTION = {
  question: "Which regions?",
  header: "Regions",
  multiSelect: true,
  options: [
    { label: "EU", description: "Europe" },
    { label: "US", description: "America" },
  ],
};

describe("canUseTool", () => {
  it("is called before each tool call, with the name, { action, resource } and a context", async () => {
    const canUseTool = vi.fn(async (name) =>
      ["Read", "Glob", "Grep"].includes(name) ? { behavior: "allow" } : { behavior: "deny", message: "Reading only" },
    );
    const steps = [
      createReadCall("/a.txt"),
      { tool: "Glob", input: { pattern: "*" } },
      createBashCall("rm a"),
      "Done.",
    ];
    const { calls, events } = await runScriptedTurn(steps, { cwd: process.cwd(), canUseTool });

    expect(calls).toMatchObject([{ ran: true }, { ran: true }, { ran: false, told: "Reading only" }]);
    expect(canUseTool.mock.calls[0]).toEqual([
      "Read",
      { action: "file_read", resource: "/a.txt" },
      expect.objectContaining({ signal: expect.any(AbortSignal), toolUseID: expect.any(String), suggestions: [] }),
    ]);
    const contentBlocks = events.filter((event) => event.type === "assistant").flatMap((event) => event.content);
    expect(contentBlocks.at(-1)).toEqual({ type: "text", text: "Done." });
    expect(events.at(-1)).toMatchObject({ type: "result", subtype: "success" });
  });

  it("runs an allowed call with its original input", async () => {
    const { calls, getReplies } = await runScriptedTurn([createBashCall("ls")], { canUseTool: createAllowHandler() });
    expect(calls).toMatchObject([{ ran: true, input: { command: "ls" } }]);
    expect(getReplies()[1].response).toMatchObject({
      behavior: "allow",
      updatedInput: { action: "execute_command", resource: "ls" },
    });
  });

  it("may deny with no message", async () => {
    const { calls } = await runScriptedTurn([createBashCall("ls")], { canUseTool: () => ({ behavior: "deny" }) });
    expect(calls).toMatchObject([{ ran: false, told: "The call was denied." }]);
  });

  it("has no interactive fallback: without it, calls and questions are denied", async () => {
    const { calls } = await runScriptedTurn([createWriteCall("a"), { questions: [REGIONS_QUESTION] }]);
    const deniedCall = { ran: false, told: expect.stringContaining("canUseTool") };
    expect(calls).toMatchObject([deniedCall, deniedCall]);
  });
});

describe("AskUserQuestion", () => {
  it("passes the questions, and accepts answers keyed by question text", async () => {
    let receivedRequest: unknown[];
    const { calls } = await runScriptedTurn([{ questions: [REGIONS_QUESTION] }], {
      async canUseTool(name, input) {
        receivedRequest = [name, input.questions[0]];
        return {
          behavior: "allow",
          updatedInput: { questions: input.questions, answers: { "Which regions?": "EU, US" } },
        };
      },
    });
    expect(receivedRequest).toEqual([
      "AskUserQuestion",
      expect.objectContaining({ header: "Regions", multiSelect: true }),
    ]);
    expect(receivedRequest[1].options).toEqual(
      expect.arrayContaining([expect.objectContaining({ freeForm: true }), ...REGIONS_QUESTION.options]),
    );
    expect(JSON.parse(calls[0].told)).toEqual({ "Which regions?": "EU, US" });
  });

  it("is cancelled by a deny", async () => {
    const { calls } = await runScriptedTurn([{ questions: [REGIONS_QUESTION] }], {
      canUseTool: () => ({ behavior: "deny", message: "Cancelled" }),
    });
    expect(calls).toMatchObject([{ ran: false, told: "Cancelled" }]);
  });
});

describe("ExitPlanMode", () => {
  it("stays in plan mode on a deny, exits on an allow, and later turns use the default mode", async () => {
    const plans = [];
    const canUseTool = async (name, input) => {
      if (name !== "ExitPlanMode") return { behavior: "allow" };
      if (plans.push(input) === 1) return { behavior: "deny", message: "Add a check." };
      return { behavior: "allow", updatedInput: { message: `Go: ${input.plan}` } };
    };
    const turns = [
      [{ plan: "weak", question: "Fine?" }, createWriteCall("a"), { plan: "strong" }, createWriteCall("a")],
      [createWriteCall("b")],
    ];
    const { runTurn, cli } = await startScriptedSession(turns, { permissionMode: "plan", canUseTool });
    await runTurn();
    await runTurn();
    expect(plans).toEqual([{ plan: "weak", question: "Fine?" }, { plan: "strong" }]);
    expect(cli.calls()).toMatchObject([
      { ran: false, told: "Add a check." },
      { ran: false },
      { ran: true, told: "Go: strong" },
      { ran: true },
      { ran: true },
    ]);
  });
});

describe("rules", () => {
  it("decide matching calls, and the handler receives the others", async () => {
    const canUseTool = createDenyHandler();
    const steps = [
      createReadCall("a"),
      { tool: "Grep", input: { pattern: "x" } },
      createBashCall("npm test -- -u"),
      createWriteCall("a"),
      createBashCall("npm i"),
    ];
    const rules = { allowedTools: ["Read", "Glob", "Grep", "Bash(npm test:*)"], disallowedTools: ["Write"] };
    const { ran } = await runScriptedTurn(steps, { ...rules, canUseTool });
    expect(ran).toEqual([true, true, true, false, false]);
    expect(canUseTool.mock.calls.map(([, input]) => input.resource)).toEqual(["npm i"]);
  });
});

describe("modes", () => {
  it("autoAcceptPlans approves entering and leaving plan mode, and nothing else", async () => {
    const canUseTool = createDenyHandler();
    const steps = [{ tool: "enter_plan_mode" }, { plan: "p" }, createWriteCall("a")];
    const { ran } = await runScriptedTurn(steps, { permissionMode: "autoAcceptPlans", canUseTool });
    expect(ran).toEqual([true, true, false]);
    expect(canUseTool.mock.calls.map(([name]) => name)).toEqual(["Write"]);
  });

  it("bypassPermissions requires allowDangerouslySkipPermissions, and then skips permission checks", async () => {
    const sessionPromise = openSession({ cliPath: createScriptedCli().path, permissionMode: "bypassPermissions" });
    await expect(sessionPromise).rejects.toMatchObject({
      code: "BYPASS_NOT_ALLOWED",
      message: expect.stringContaining("allowDangerouslySkipPermissions"),
    });
    expect((await runScriptedTurn([createWriteCall("a")], BYPASS_OPTIONS)).ran).toEqual([true]);
  });

  it("can be changed for later turns", async () => {
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createWriteCall("a")], [createWriteCall("a")]],
      { canUseTool: createAllowHandler() },
    );
    await session.setPermissionMode("plan");
    await runTurn("Propose a plan.");
    await session.setPermissionMode("default");
    await runTurn("Carry it out.");
    expect(getRanFlags()).toEqual([false, true]);
  });
});

describe("hooks", () => {
  it("receive a call before and after it runs, and {} does not block it", async () => {
    const logLines = [];
    const createLoggingHook = (formatLine) => async (input) => {
      logLines.push(formatLine(input));
      return {};
    };
    const hooks = {
      PreToolUse: [{ matcher: "Bash", hooks: [createLoggingHook((input) => `before ${input.tool_input?.command}`)] }],
      PostToolUse: [{ hooks: [createLoggingHook((input) => `after ${input.tool_name}`)] }],
    };
    const { ran } = await runScriptedTurn([createBashCall("ls"), createReadCall("a")], {
      hooks,
      canUseTool: createAllowHandler(),
    });
    expect(ran).toEqual([true, true]);
    expect(logLines).toEqual(["before ls", "after bash", "after read"]);
  });
});
