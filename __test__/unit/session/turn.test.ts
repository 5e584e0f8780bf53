import { AsyncLocalStorage } from "node:async_hooks";
import { expect, it } from "vitest";
import { collectItems } from "../../support/async.js";
import { readUntilResult, startScriptedSession } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

/** Returns the text of each `assistant` event and the `result` field of each `result` event. */
const getTexts = (events) =>
  events.flatMap((event) => (event.type === "assistant" ? (event.content[0].text ?? []) : (event.result ?? [])));
const TURNS = [["a1", "a2"], ["b1"], ["c1"]];

async function readUntilAssistantEvent(turn) {
  for await (const event of turn) if (event.type === "assistant") break;
}

it("sends a prompt, yields its events and ends with its result", async () => {
  const { session, getFrames } = await startScriptedSession(TURNS);
  const first = await collectItems(session.turn("one"));
  expect(first.map(({ type }) => type)).toEqual(["system", "assistant", "assistant", "result"]);
  const message = { role: "user", content: "two" };
  expect(getTexts(await collectItems(session.turn({ type: "user", message })))).toEqual(["b1", "b1"]);
  expect(getFrames().slice(1)).toMatchObject([{ message: { content: [{ text: "one" }] } }, { message }]);
});

it.each([
  ["a loop that exited early", (session) => readUntilAssistantEvent(session.turn("one"))],
  ["a send() whose events were not consumed", (session) => session.send("one")],
  [
    "a turn whose remaining events stream() consumed",
    (session) => readUntilAssistantEvent(session.turn("one")).then(() => readUntilResult(session)),
  ],
  ["send() and stream()", (session) => session.send("one").then(() => readUntilResult(session))],
])("yields only its own events after %s", async (_case, startPreviousTurn) => {
  const { session } = await startScriptedSession(TURNS, {}, { foldsPrompts: true });
  await startPreviousTurn(session);
  expect(getTexts(await collectItems(session.turn("two")))).toEqual(["b1", "b1"]);
});

it("continues after an interrupted turn whose events were not consumed", async () => {
  const { session } = await startScriptedSession(
    [["a1", { untilInterrupted: true }], ["b1"]],
    {},
    { extraResultOnInterrupt: true },
  );
  await readUntilAssistantEvent(session.turn("one"));
  await session.interrupt();
  expect(getTexts(await collectItems(session.turn("two")))).toEqual(["b1", "b1"]);
});

it("stays synchronized after an unsolicited result", async () => {
  const { session } = await startScriptedSession([[{ event: { type: "result" } }], ...TURNS]);
  await session.send("one");
  await readUntilResult(session);
  await readUntilResult(session);
  await readUntilAssistantEvent(session.turn("two"));
  expect(getTexts(await collectItems(session.turn("three")))).toEqual(["b1", "b1"]);
});

it("serializes concurrent turns", async () => {
  const { session } = await startScriptedSession(TURNS, {}, { foldsPrompts: true });
  const eventsByTurn = await Promise.all(["one", "two", "three"].map((prompt) => collectItems(session.turn(prompt))));
  expect(eventsByTurn.map(getTexts)).toEqual([
    ["a1", "a2", "a2"],
    ["b1", "b1"],
    ["c1", "c1"],
  ]);
});

it("lets the loop body start the next turn on the result event", async () => {
  const { session } = await startScriptedSession(TURNS);
  let nestedEvents = [];
  for await (const event of session.turn("one"))
    if (event.type === "result") nestedEvents = await collectItems(session.turn("two"));
  expect(getTexts(nestedEvents)).toEqual(["b1", "b1"]);
});

it("runs callbacks in the async context of its caller", async () => {
  const storage = new AsyncLocalStorage();
  const canUseTool = () => ({ behavior: "deny", message: storage.getStore() });
  const { session, cli } = await startScriptedSession([[createBashCall("ls")]], { canUseTool });
  await collectItems(storage.run("caller", () => session.turn("go")));
  expect(cli.calls()[0].told).toBe("caller");
});

it("throws for an invalid prompt, and the next turn is unaffected", async () => {
  const { session } = await startScriptedSession(TURNS);
  await expect(collectItems(session.turn(7))).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  expect(getTexts(await collectItems(session.turn("one")))).toEqual(["a1", "a2", "a2"]);
});

it("throws if the CLI exits, ends on close(), and throws after close()", async () => {
  const crashing = await startScriptedSession([[{ exit: 3 }]]);
  await expect(collectItems(crashing.session.turn("go"))).rejects.toMatchObject({ code: "CLI_EXITED", exitCode: 3 });

  const { session } = await startScriptedSession([["a1", { untilInterrupted: true }]]);
  for await (const event of session.turn("go")) if (event.type === "assistant") void session.close();
  await expect(collectItems(session.turn("more"))).rejects.toMatchObject({ code: "SESSION_CLOSED" });
});
