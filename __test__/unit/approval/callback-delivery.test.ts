// Notifications reach JavaScript in groups and in two encodings. Neither may change what a callback receives.

import { AsyncLocalStorage } from "node:async_hooks";
import { describe, expect, it } from "vitest";
import { startManualSession } from "../../support/manual-session.js";

const LONG_TEXT = 'a "line"\n'.repeat(100);
const createMembers = (count) => Array.from({ length: count }, (_, index) => [`key${index}`, LONG_TEXT + index]);

const INPUT_TEXTS = {
  "no members": "{}",
  "null, false and 0": '{"a":null,"b":false,"c":0,"d":[null]}',
  "long strings": JSON.stringify({ a: LONG_TEXT, b: null, c: "x".repeat(300), d: `é😀${LONG_TEXT}`, e: "é" }),
  "a long string with a lone surrogate": JSON.stringify({ a: `${LONG_TEXT}\ud800`, b: LONG_TEXT }),
  "a short value that replaces a long one": `{"a":${JSON.stringify(LONG_TEXT)},"a":1}`,
  "a long value that replaces a short one": `{"a":1,"b":2,"a":${JSON.stringify(LONG_TEXT)}}`,
  "a long __proto__": `{"__proto__":${JSON.stringify(LONG_TEXT)}}`,
  "a large nested value": JSON.stringify({ a: LONG_TEXT, edits: [{ text: LONG_TEXT.repeat(5) }] }),
  "40 members": JSON.stringify(Object.fromEntries(createMembers(40))),
};

it("a hook and canUseTool receive each input as JSON.parse reads it", async () => {
  let receivedInputs = [];
  const { cli } = await startManualSession({
    hooks: { PreToolUse: [{ hooks: [({ tool_input }) => void receivedInputs.push(tool_input)] }] },
    canUseTool(_name, input, { call }) {
      receivedInputs.push(input, call.input);
      return { behavior: "allow" };
    },
  });
  const sendRequestText = (id, requestText) => {
    cli.writeText(`{"type":"control_request","request_id":${JSON.stringify(id)},"request":{${requestText}}}\n`);
    return cli.waitForReply(id);
  };
  for (const [index, [title, inputText]] of Object.entries(INPUT_TEXTS).entries()) {
    receivedInputs = [];
    const toolName = `"tool_name":"mcp__server__tool${index}"`;
    const hookInput = `{${toolName},"tool_input":${inputText}}`;
    await sendRequestText(`hook ${title}`, `"subtype":"hook_callback","callback_id":"PreToolUse","input":${hookInput}`);
    await sendRequestText(`permission ${title}`, `"subtype":"can_use_tool",${toolName},"input":${inputText}`);
    const expectedText = JSON.stringify(JSON.parse(inputText));
    expect(
      receivedInputs.map((input) => JSON.stringify(input)),
      title,
    ).toEqual([expectedText, expectedText, expectedText]);
  }
});

describe("sessions that make calls at once", () => {
  const [SESSION_COUNT, CALL_COUNT] = [4, 150];

  it("each receive their own calls, after the call's event and in their own async context", async () => {
    const storage = new AsyncLocalStorage();
    const shouldAllow = (sessionIndex, callIndex) => (sessionIndex + callIndex) % 3 === 0;
    const startSession = async (sessionIndex) => {
      const [seenCommands, observations] = [new Set(), []];
      const { session, cli } = await startManualSession({
        canUseTool(_name, { resource }) {
          observations.push([resource, storage.getStore(), seenCommands.has(resource)]);
          const isAllowed = shouldAllow(sessionIndex, Number(resource.split(" ")[2]));
          return isAllowed ? { behavior: "allow" } : { behavior: "deny", message: "no" };
        },
      });
      void (async () => {
        for await (const event of session.stream()) seenCommands.add(event.command);
      })();
      return { cli, observations };
    };
    const sessions = await Promise.all(
      Array.from({ length: SESSION_COUNT }, (_, index) => storage.run(index, startSession, index)),
    );
    const runCalls = async ({ cli, observations }, sessionIndex) => {
      const commands = Array.from({ length: CALL_COUNT }, (_, callIndex) => `make ${sessionIndex} ${callIndex}`);
      const decisions = await Promise.all(
        commands.map((command) => {
          cli.emitFrame({ type: "progress", command });
          return cli.requestPermission("Bash", command);
        }),
      );
      expect(decisions).toEqual(commands.map((_, index) => (shouldAllow(sessionIndex, index) ? "allow" : "deny")));
      expect(observations).toEqual(commands.map((command) => [command, sessionIndex, true]));
    };
    await Promise.all(sessions.map(runCalls));
  });
});
