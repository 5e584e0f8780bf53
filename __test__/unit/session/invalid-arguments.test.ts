// Every public function of every entry point rejects an invalid argument with a `CortexCodeError`.

import * as sdk from "cortex-code-agent-sdk";
import { postgresStore } from "cortex-code-agent-sdk/postgres";
import { redisStore } from "cortex-code-agent-sdk/redis";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { expect, it } from "vitest";
import { ALLOW } from "../../support/callbacks.js";
import { createScriptedCli, startScriptedSession } from "../../support/session.js";

const circular = {};
circular.self = circular;
const ALWAYS_INVALID = [7, true, 10n, Symbol("wrong")];
const NOT_STRING = [...ALWAYS_INVALID, () => {}, [], circular];
const NOT_OBJECT = [...ALWAYS_INVALID, () => {}, "text"];
const NOT_FUNCTION = [...ALWAYS_INVALID, "text", {}];
const addNullishValues = (values) => [...values, undefined, null];
const returnEmptyResult = () => ({ content: [] });

/**
 * Each case is `[invokeApi, invalidValues]`. The assertion lists every value that is not rejected with
 * `INVALID_ARGUMENT` or `INVALID_OPTION`.
 */
async function expectValidationErrors(cases) {
  const failures = [];
  for (const [invokeApi, values] of cases) {
    for (const value of values) {
      const outcome = await Promise.resolve(value)
        .then(invokeApi)
        .then(() => "accepted")
        .catch((error) => error);
      const isRejected = outcome instanceof sdk.CortexCodeError && /^INVALID_(ARGUMENT|OPTION)$/.test(outcome.code);
      if (!isRejected) failures.push(`${invokeApi} with ${value === null ? null : typeof value}: ${outcome}`);
    }
  }
  expect(failures).toEqual([]);
}

it("exported functions reject invalid arguments", async () => {
  const cliPath = createScriptedCli().path;
  await expectValidationErrors([
    [(value) => sdk.createSession(value), [...NOT_OBJECT, null, []]],
    [(value) => sdk.createSession({ cliPath, abortController: value }), [...NOT_OBJECT, {}]],
    [(value) => sdk.query(value).next(), addNullishValues(NOT_OBJECT)],
    [(value) => sdk.query({ prompt: value, options: { cliPath } }).next(), addNullishValues([...ALWAYS_INVALID, {}])],
    [(value) => sdk.query({ prompt: "go", options: value }).next(), [...NOT_OBJECT, null]],
    [(value) => sdk.forkSession(value), addNullishValues(NOT_STRING)],
    [(value) => sdk.forkSession("id", value), [...NOT_OBJECT, null]],
    [(value) => sdk.forkSession("id", { cliPath, upToMessageId: value }), [7, true, {}]],
    [(value) => sdk.tool(value, "", {}, returnEmptyResult), addNullishValues(NOT_STRING)],
    [(value) => sdk.tool("t", value, {}, returnEmptyResult), addNullishValues(NOT_STRING)],
    [(value) => sdk.tool("t", "", value, returnEmptyResult), NOT_OBJECT],
    [(value) => sdk.tool("t", "", { a: value }, returnEmptyResult), addNullishValues(NOT_OBJECT)],
    [(value) => sdk.tool("t", "", {}, value), addNullishValues(NOT_FUNCTION)],
    [(value) => sdk.createSdkMcpServer(value), addNullishValues([...ALWAYS_INVALID, "text", {}])],
    [(value) => sdk.createSdkMcpServer({ name: "s", tools: value }), [...NOT_OBJECT, null, {}]],
    [(value) => sdk.createSdkMcpServer({ name: "s", tools: [value] }), addNullishValues([...NOT_OBJECT, {}])],
    [(value) => sdk.createPolicy(value), [...NOT_OBJECT, null]],
    [(value) => sdk.createPolicy().check(value), addNullishValues(NOT_STRING)],
    [(value) => sdk.createPolicy().check("Bash", value), [...NOT_OBJECT, null, circular]],
    [(value) => sdk.loadPermissions(value), addNullishValues(NOT_STRING)],
    [(value) => sdk.createApprovalInbox(value), NOT_OBJECT],
    [(value) => sdk.createApprovalInbox({ store: value }), [...NOT_OBJECT, {}]],
    [(value) => scriptedCli(value), [...NOT_OBJECT, null, [], circular]],
    [(value) => scriptedCli({ turns: value }), [...NOT_OBJECT, null]],
    [(value) => scriptedCli({ quirks: value }), [...NOT_OBJECT, null, { hooksInSubAgents: false }]],
    [(value) => terminalPrompts(value), NOT_OBJECT],
    [(value) => terminalPrompts({ input: value }), [...NOT_OBJECT, {}]],
    [(value) => terminalPrompts({ output: value }), [...NOT_OBJECT, {}]],
    [(value) => redisStore(value), addNullishValues([...NOT_OBJECT, {}])],
    [(value) => postgresStore(value), addNullishValues([...NOT_OBJECT, {}])],
  ]);
});

it("session and query methods reject invalid arguments", async () => {
  const { session, cli } = await startScriptedSession([]);
  const query = sdk.query({ prompt: "go", options: { cliPath: cli.path } });
  await expectValidationErrors([
    [(value) => session.send(value), addNullishValues(NOT_STRING)],
    [(value) => session.turn(value).next(), addNullishValues(NOT_STRING)],
    [(value) => session.revoke(value), addNullishValues(NOT_STRING)],
    [(value) => session.setPermissionMode(value), addNullishValues(NOT_STRING)],
    [(value) => session.setModel(value), NOT_STRING],
    [(value) => session.stopTask(value), addNullishValues(NOT_STRING)],
    [
      (value) => session.setMcpServers(value),
      addNullishValues([...NOT_OBJECT, new Map([["a", { command: "b" }]]), circular]),
    ],
    [(value) => session.setMcpServers({ a: value }), [7, "text", null, {}]],
    [(value) => session.toggleMcpServer(value, true), addNullishValues(NOT_STRING)],
    [(value) => session.toggleMcpServer("a", value), addNullishValues([7, "true", {}])],
    [(value) => session.reconnectMcpServer(value), addNullishValues(NOT_STRING)],
    [(value) => session.authenticateMcpServer(value), addNullishValues(NOT_STRING)],
    [(value) => session.loadSession(value), addNullishValues(NOT_STRING)],
    [(value) => session.loadSession("id", value), NOT_OBJECT],
    [(value) => session.sendAgentMessage(value, "text"), addNullishValues(NOT_STRING)],
    [(value) => session.sendAgentMessage("id", value), addNullishValues(NOT_STRING)],
    [(value) => query.streamInput(value), addNullishValues([...NOT_OBJECT, {}])],
  ]);
  query.close();
});

it("inbox methods reject invalid arguments", async () => {
  const inbox = sdk.createApprovalInbox();
  const createCommonCases = (inboxApi) => [
    [(value) => inboxApi.list(value), NOT_OBJECT],
    [(value) => inboxApi.list({ limit: value }), ["text", {}, -1]],
    [(value) => inboxApi.get(value), addNullishValues(NOT_STRING)],
    [(value) => inboxApi.respond(value, ALLOW), addNullishValues(NOT_STRING)],
    [(value) => inboxApi.respond("id", value), addNullishValues([...NOT_OBJECT, {}])],
    [(value) => inboxApi.subscribe(value), addNullishValues(NOT_FUNCTION)],
  ];
  await expectValidationErrors([
    ...createCommonCases(inbox),
    ...createCommonCases(inbox.admin),
    [(value) => inbox.handler(value), NOT_OBJECT],
    [(value) => inbox.get("id", value), NOT_OBJECT],
    [(value) => inbox.resume(value, {}), addNullishValues(NOT_STRING)],
    [(value) => inbox.resume("id", value), NOT_OBJECT],
  ]);
});
