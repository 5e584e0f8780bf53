// The scripted CLI must reproduce the unsafe behaviour assumed of the real CLI, or the tests that use it would pass
// vacuously. These tests drive it with a minimal client that enforces nothing.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { expect, it } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { BYPASS_OPTIONS, createScriptedCli, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createReadCall } from "../../support/tool-calls.js";

const ALLOW_REPLY = { response: { behavior: "allow" } };
const HANDSHAKE_WITH_HOOK = { hooks: { PreToolUse: [{ hookCallbackIds: ["h"] }] } };

/** Sends `prompts`, and replies to every control request with `answer`. Resolves to the calls and the CLI's frames. */
async function runWithRawClient(
  steps,
  { args = [], handshake = {}, answer = ALLOW_REPLY, quirks, prompts = ["go"] } = {},
) {
  const cli = createScriptedCli([steps], quirks);
  const child = spawn(cli.path, args, { stdio: ["pipe", "pipe", "inherit"] });
  const writeFrame = (frame) => child.stdin.write(`${JSON.stringify(frame)}\n`);
  writeFrame({ type: "control_request", request_id: "1", request: { subtype: "initialize", ...handshake } });
  for (const content of prompts) writeFrame({ type: "user", message: { content } });
  const frames = [];
  for await (const line of createInterface({ input: child.stdout })) {
    frames.push(JSON.parse(line));
    const { type, request_id } = frames.at(-1);
    if (type === "control_request")
      writeFrame({ type: "control_response", response: { subtype: "success", request_id, ...answer } });
    if (type === "result") child.stdin.end();
  }
  const permissionRequests = frames.filter(({ request }) => request?.subtype === "can_use_tool");
  return { calls: cli.calls(), ran: cli.calls().map(({ ran }) => ran), frames, permissionRequests };
}

it("ignores an edited approval and runs the original", async () => {
  const { calls } = await runWithRawClient([createBashCall("rm a")], {
    answer: { response: { behavior: "allow", updatedInput: { command: "ls" } } },
  });
  expect(calls).toMatchObject([{ ran: true, input: { command: "rm a" } }]);
});

it("treats --allowed-tools as a closed list, and sends no permission request", async () => {
  const { ran, permissionRequests, frames } = await runWithRawClient(
    [createBashCall("npm test && rm a"), createBashCall("ls")],
    {
      args: ["--allowed-tools", "Bash(npm test:*)"],
    },
  );
  expect([ran, permissionRequests]).toEqual([[true, false], []]);
  expect(frames.at(-1).permission_denials).toHaveLength(1);
});

it("requires runtime ids in --disallowed-tools", async () => {
  expect(
    (await runWithRawClient([createReadCall("a"), createBashCall("ls")], { args: ["--disallowed-tools", "Read,bash"] }))
      .ran,
  ).toEqual([true, false]);
});

it.each([
  ["start", true],
  ["anywhere", false],
])("matches a flag's pattern in a command line (flagMatching: %s)", async (flagMatching, expectedRan) => {
  const { ran } = await runWithRawClient([createBashCall("ls && rm a")], {
    args: ["--disallowed-tools", "Bash(rm:*)"],
    quirks: { flagMatching },
  });
  expect(ran).toEqual([expectedRan]);
});

it("requests permission for a read only under sdkManagedPermissions, with a tool_use_id that differs from the call's", async () => {
  expect((await runWithRawClient([createReadCall("a")])).permissionRequests).toEqual([]);
  const { permissionRequests, frames } = await runWithRawClient([createReadCall("a")], {
    handshake: { sdkManagedPermissions: true },
  });
  expect(permissionRequests[0].request.tool_use_id).not.toBe(
    frames.find(({ type }) => type === "assistant").message.content[0].id,
  );
});

it.each([true, false])("runs the call after a hook's error reply: %s", async (runsAfterHookError) => {
  const { ran } = await runWithRawClient([createReadCall("a")], {
    handshake: HANDSHAKE_WITH_HOOK,
    answer: { subtype: "error" },
    quirks: { runsAfterHookError },
  });
  expect(ran).toEqual([runsAfterHookError]);
});

it("ignores a hook's ask in bypass mode", async () => {
  const answer = { response: { hookSpecificOutput: { permissionDecision: "ask" } } };
  const { ran, permissionRequests } = await runWithRawClient([createBashCall("ls")], {
    args: ["--bypass"],
    handshake: HANDSHAKE_WITH_HOOK,
    answer,
  });
  expect([ran, permissionRequests]).toEqual([[true], []]);
});

it("executes a prompt that starts with ! without approval", async () => {
  expect((await runWithRawClient([], { prompts: ["!rm a"] })).calls).toMatchObject([{ tool: "prompt", ran: true }]);
});

it.each([
  [true, 1],
  [false, 2],
])("with foldsPrompts %s, emits %i results for two prompts", async (foldsPrompts, resultCount) => {
  const { frames } = await runWithRawClient([createBashCall("ls")], {
    prompts: ["one", "two"],
    quirks: { foldsPrompts },
  });
  expect(frames.filter(({ type }) => type === "result")).toHaveLength(resultCount);
});

it.each(["resource", "own"])(
  "requests permission for Grep with unknownInputForm %s, and a deny rule still applies",
  async (unknownInputForm) => {
    const steps = [{ subagent: "s", steps: [{ tool: "Grep", input: { pattern: "k", path: "/a/.env" } }] }];
    const quirks = { unknownInputForm, hooksInSubagents: false };
    const { permissionRequests } = await runWithRawClient(steps, {
      handshake: { sdkManagedPermissions: true },
      quirks,
    });
    expect("resource" in permissionRequests[0].request.input).toBe(unknownInputForm === "resource");
    expect(
      (await runScriptedTurn(steps, { allowedTools: ["Grep"], disallowedTools: ["Read(.env)"] }, quirks)).ran,
    ).toEqual([false]);
  },
);

it("executes nothing", async () => {
  const file = join(createTempDirectory(), "made");
  expect((await runScriptedTurn([createBashCall(`touch ${file}`)], BYPASS_OPTIONS)).ran).toEqual([true]);
  expect(existsSync(file)).toBe(false);
});

it("reports an invalid or exhausted script", async () => {
  expect(() => scriptedCli({ turns: ["not an array of steps"] })).toThrow("turns");
  await expect(runScriptedTurn([{ tol: "Bash" }])).rejects.toMatchObject({
    stderr: expect.stringContaining("unknown step"),
  });
  expect((await (await startScriptedSession([])).runTurn()).at(-1).errors).toEqual([
    expect.stringContaining("no turn"),
  ]);
});
