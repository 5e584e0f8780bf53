import { PassThrough } from "node:stream";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { expect, test, vi } from "vitest";
import { createDeferred, waitForever } from "../../support/async.js";
import { CHECKS_QUESTION, createRequest, DATABASE_QUESTION } from "../../support/requests.js";
import { captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { CTRL_C, CTRL_D, createFakeTerminal, DOWN, ENTER, ESCAPE, SPACE } from "../../support/terminal.js";
import { createBashCall, createWriteCall } from "../../support/tool-calls.js";

const MENU_TEXT = "Allow once";

function startPromptedTurn(steps, options = {}) {
  const terminal = createFakeTerminal();
  return { ...terminal, turnPromise: runScriptedTurn(steps, { canUseTool: terminal.createHandler(), ...options }) };
}

test("allow once runs the call, adds no grant and restores the input stream", async () => {
  const { waitForTextAndPressKeys, turnPromise, getText, input } = startPromptedTurn([createBashCall("make deploy")]);
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER);
  const { ran, session } = await turnPromise;
  expect(ran).toEqual([true]);
  expect(session.grants()).toEqual([]);
  expect(getText()).toMatch(/make deploy[\s\S]*Why you are asked/);
  expect([input.isRaw, input.readableFlowing]).toEqual([false, null]);
});

test("Enter on the initial entry denies, and sends the typed reason to the agent", async () => {
  const { waitForTextAndPressKeys, turnPromise } = startPromptedTurn([createBashCall("make deploy")]);
  await waitForTextAndPressKeys(MENU_TEXT, ENTER);
  await waitForTextAndPressKeys("Tell the agent why", ..."Not now", ENTER);
  expect((await turnPromise).calls).toMatchObject([{ ran: false, told: "Not now" }]);
});

test("allow always is offered only with suggestedRule, which is displayed and remembered", async () => {
  const { waitForTextAndPressKeys, createHandler, getText } = createFakeTerminal();
  const requestWithoutRule = createRequest(createHandler());
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER);
  await requestWithoutRule.result;
  expect(getText()).not.toContain("always");
  const { result } = createRequest(createHandler(), "make", { suggestedRule: "Bash(make)" });
  await waitForTextAndPressKeys("Allow always, in this session", DOWN, DOWN, ENTER);
  expect(await result).toEqual({ behavior: "allow", remember: ["Bash(make)"] });
  expect(getText()).toContain("in this session: Bash(make)");
});

test.each([
  ["y", { behavior: "allow" }],
  ["Y", { behavior: "allow" }],
  ["y\r", { behavior: "allow" }],
  ["n", { behavior: "deny", message: "The user denied this call." }],
  ["a", { behavior: "allow", remember: ["Bash(dbt test -s a)"] }],
  ["w", { behavior: "allow", remember: ["Bash(dbt test:*)"] }],
])("the shortcut %j resolves the prompt without a selection", async (key, expectedResult) => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const rules = { suggestedRule: "Bash(dbt test -s a)", widerRule: "Bash(dbt test:*)" };
  const { result } = createRequest(createHandler(), "dbt test -s a", rules);
  await waitForTextAndPressKeys("Allow all like it, in this session: Bash(dbt test:*)", key);
  expect(await result).toEqual(expectedResult);
});

test("a long rule that duplicates the command is abbreviated", async () => {
  const { waitForTextAndPressKeys, createHandler, getText } = createFakeTerminal();
  const command = `python -c "${"print(1)\n".repeat(8)}"`;
  createRequest(createHandler(), command, { suggestedRule: `Bash(${command})` });
  await waitForTextAndPressKeys("in this session: only this command");
  expect(getText().match(/print/g)).toHaveLength(8);
});

test("a long rule that differs from the command is printed in full", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  createRequest(createHandler(), "make", { suggestedRule: `Bash(${"word ".repeat(30)}last)` });
  await waitForTextAndPressKeys("last)");
});

test("effects are ordered by severity, regardless of their count", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const effects = [
    ...[..."abcdefg"].map((target) => ({ action: "select", target })),
    { action: "unknown", target: "it calls a procedure" },
    { action: "drop", target: "X\x1b[8m" },
  ];
  createRequest(createHandler(), "", { call: { tool: "SQL", subject: "…", effects } });
  await waitForTextAndPressKeys(
    "│ drops X<U+001B>[8m\n│ may do more: it calls a procedure\n│ selects from a, b, c, d, e and 2 more\n",
  );
});

test.each([
  ["a.sql", "writes a.sql"],
  ["link/../a.sql", "/link/../a.sql"],
  ["~/a.sql", "/~/a.sql"],
])("the path %s is made relative only if the result is unambiguous", async (path, expectedText) => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const subject = `${process.cwd()}/${path}`;
  createRequest(createHandler(), subject, {
    call: { tool: "Write", subject, effects: [{ action: "write", target: subject }] },
  });
  await waitForTextAndPressKeys(expectedText);
});

test.each([
  ["👩\u200D💻 ❤\uFE0F 1\uFE0F\u20E3 🏳\uFE0F\u200D🌈 क्\u200Dष می\u200Cروم", undefined],
  ["a\uFE0F 1\u200D2 🙂\u200D🙂 🙂\u{E0041}", "a<U+FE0F> 1<U+200D>2 🙂<U+200D>🙂 🙂<U+E0041>"],
  ["م\u200C\u200Cر م\u200Cx", "م\u200C<U+200C>ر م<U+200C>x"],
  ["rm a\u00A0b \\\r\n", "rm a<U+00A0>b \\<U+000D>"],
])("only hidden or ambiguous characters are escaped in the command %j", async (command, expectedText = command) => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  createRequest(createHandler(), command);
  await waitForTextAndPressKeys(`│ ${expectedText}\n`);
});

test.each([
  ["a\r\nb\r\n", "a\r\nc\r\n", "│   a\n│ - b\n│ + c\n│ \n"],
  ["a\n", "a\r\n", "│ - a\n│ + a<U+000D>\n"],
  ["a", "a\n", "│   a\n│ + \n"],
  ["a\n", "", "│ - a\n│ \n"],
])("the diff from %j to %j displays the changed lines", async (old_string, new_string, expectedText) => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  createRequest(createHandler(), "a", { call: { tool: "Edit", subject: "a", input: { old_string, new_string } } });
  await waitForTextAndPressKeys(expectedText);
});

test("a multi-line paste into the editor is inserted as text and does not submit", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const { result } = createRequest(createHandler(), "make 👩\u200D💻", { suggestedRule: "Bash(make)" });
  await waitForTextAndPressKeys(MENU_TEXT, "e");
  await waitForTextAndPressKeys("Edit the command", "\x7fone\ry\rmake two", ENTER);
  await waitForTextAndPressKeys("You edited it");
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  const updatedInput = { action: "execute_command", resource: "make one\ny\nmake two" };
  expect(await result).toEqual({ behavior: "allow", updatedInput });
});

test.each(["sql", "query", "command"])("an edit replaces the SQL statement in the %s argument", async (name) => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const input = { [name]: "drop table a" };
  const call = { tool: "SQL", subject: "drop table a", input };
  const result = createHandler()("SQL", input, { call, signal: new AbortController().signal });
  await waitForTextAndPressKeys(MENU_TEXT, "e");
  await waitForTextAndPressKeys("Edit the SQL", "\x7fb", ENTER);
  await waitForTextAndPressKeys("You edited it");
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  expect(await result).toEqual({ behavior: "allow", updatedInput: { [name]: "drop table b" } });
});

test("the edit entry is omitted if no subject argument holds the command", async () => {
  const { waitForTextAndPressKeys, createHandler, getText } = createFakeTerminal();
  const context = { call: { tool: "Bash", subject: "make" }, signal: new AbortController().signal };
  const result = createHandler()("Bash", { description: "make" }, context);
  await waitForTextAndPressKeys(MENU_TEXT, "n");
  await result;
  expect(getText()).not.toContain("Edit the command");
});

test("other listeners receive no keys, and changes to the input's state are deferred until the prompt closes", async () => {
  const { waitForTextAndPressKeys, createHandler, input, output } = createFakeTerminal();
  const onData = vi.fn();
  input.setRawMode(true).on("data", onData);
  const { result } = createRequest(createHandler());
  await waitForTextAndPressKeys(MENU_TEXT);
  input.setRawMode(false).pause();
  expect(input.isRaw).toBe(true);
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  expect(await result).toEqual({ behavior: "allow" });
  expect([input.isRaw, input.isPaused(), onData.mock.calls]).toEqual([false, true, []]);
  expect([Object.hasOwn(input, "emit"), Object.hasOwn(output, "write")]).toEqual([false, false]);
});

test("an Edit call is displayed as a diff, with its other arguments", async () => {
  const input = { file_path: "/srv/a.txt", old_string: "a\nb\nc", new_string: "a\nB\nB2\nc", replace_all: true };
  const { waitForTextAndPressKeys, getText } = startPromptedTurn([{ tool: "Edit", input }]);
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER);
  await waitForTextAndPressKeys("Approved");
  expect(getText().replaceAll(/^│ /gm, "")).toContain("/srv/a.txt\n\nreplace_all: true\n  a\n- b\n+ B\n+ B2\n  c\n");
});

test("an Edit call without call.input displays a warning instead of a diff", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  createRequest(createHandler(), "/srv/a.txt", { call: { tool: "Edit", subject: "/srv/a.txt" } });
  await waitForTextAndPressKeys("The change itself is not known");
});

test("content taller than the terminal is printed in full, with a scroll warning", async () => {
  const lines = [...Array.from({ length: 500 }, (_, index) => `line ${index};`), "x".repeat(12_000)];
  const { waitForTextAndPressKeys, getText, turnPromise } = startPromptedTurn([
    createWriteCall("/srv/a.txt", lines.join("\n")),
  ]);
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER);
  await turnPromise;
  const unwrappedText = getText().replaceAll(/\n│ +↪ /g, "");
  for (const line of lines) expect(unwrappedText).toContain(`+ ${line}`);
  expect(unwrappedText).toContain("Scroll up");
});

test("control characters and bidi overrides are escaped in calls, plans and questions", async () => {
  const text = "a\x1b[8m\r\u202E\u200B\x9bz";
  const question = { question: text, header: text, options: [{ label: text, description: text }] };
  const { waitForTextAndPressKeys, turnPromise, getRawOutput } = startPromptedTurn([
    createBashCall(text),
    { tool: "mcp__shop__refund", input: { [text]: { note: text } } },
    { plan: text },
    { questions: [question] },
  ]);
  await waitForTextAndPressKeys("a<U+001B>[8m<U+000D><U+202E><U+200B><U+009B>z");
  for (const menu of [MENU_TEXT, "mcp__shop__refund", "Keep planning"])
    await waitForTextAndPressKeys(menu, DOWN, ENTER);
  await waitForTextAndPressKeys("Something else", ENTER);
  expect(JSON.parse((await turnPromise).calls[3].told)).toEqual({ [text]: text });
  for (const hiddenSequence of ["a\x1b[8m", "\u202E", "\u200B", "\x9b"])
    expect(getRawOutput()).not.toContain(hiddenSequence);
});

test("questions accept single choice, multiple choice and free text, and omit the options that the CLI appends", async () => {
  const { waitForTextAndPressKeys, turnPromise, getText } = startPromptedTurn([
    { questions: [DATABASE_QUESTION, CHECKS_QUESTION] },
  ]);
  await waitForTextAndPressKeys("Staging (A copy)", DOWN, ENTER, SPACE, ENTER);
  await waitForTextAndPressKeys("Types", SPACE, DOWN, DOWN, SPACE, DOWN, SPACE, ENTER);
  await waitForTextAndPressKeys("Your answer", ENTER);
  await waitForTextAndPressKeys("Type an answer", ..."Docs", ENTER);
  const answers = JSON.parse((await turnPromise).calls[0].told);
  expect(answers).toEqual({ "Which database?": "Production", "Which checks?": "Lint, Tests, Docs" });
  expect(getText()).not.toMatch(/Next|Chat about/);
});

test("a plan is rejected with a message, and its revision is approved", async () => {
  const { waitForTextAndPressKeys, turnPromise } = startPromptedTurn(
    [{ plan: "First try." }, { plan: "Second try." }],
    {
      permissionMode: "plan",
    },
  );
  await waitForTextAndPressKeys("First try.", ENTER);
  await waitForTextAndPressKeys("What should change?", ..."Add tests", ENTER);
  await waitForTextAndPressKeys("Second try.", DOWN, ENTER);
  expect((await turnPromise).calls).toMatchObject([{ ran: false, told: "Add tests" }, { ran: true }]);
});

test("prompts of two sessions are serialized, and repeated keys do not answer the second", async () => {
  const { waitForTextAndPressKeys, createHandler, getText } = createFakeTerminal();
  const first = runScriptedTurn([createBashCall("make one")], { canUseTool: createHandler() });
  await waitForTextAndPressKeys("make one");
  const canUseTool = vi.fn(createHandler());
  const second = runScriptedTurn([createBashCall("make two")], { canUseTool });
  await expect.poll(() => canUseTool).toHaveBeenCalled();
  expect(getText()).not.toContain("make two");
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER, DOWN, ENTER);
  await waitForTextAndPressKeys("make two", ENTER);
  await waitForTextAndPressKeys("Tell the agent why", ENTER);
  expect([(await first).ran, (await second).ran]).toEqual([[true], [false]]);
});

test("an interrupt withdraws the prompt, and keys typed for it do not approve the next call", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const { session, runTurn, getRanFlags } = await startScriptedSession(
    [[createBashCall("make one")], [createBashCall("make two")]],
    { canUseTool: createHandler() },
  );
  const interruptedTurn = runTurn();
  await waitForTextAndPressKeys(MENU_TEXT, DOWN);
  await session.interrupt();
  await interruptedTurn;
  await waitForTextAndPressKeys("Withdrawn", ENTER, DOWN, ENTER);
  const nextTurn = runTurn();
  await waitForTextAndPressKeys("make two", ENTER);
  await waitForTextAndPressKeys("Tell the agent why", ENTER);
  await nextTurn;
  expect(getRanFlags()).toEqual([false, false]);
});

test("a queued request whose signal aborts is denied immediately and never displayed", async () => {
  const { waitForTextAndPressKeys, createHandler, getText } = createFakeTerminal();
  const [, queuedRequest] = ["make one", "make two", "make three"].map((command) =>
    createRequest(createHandler(), command),
  );
  await waitForTextAndPressKeys("make one");
  queuedRequest.withdrawRequest();
  expect(await queuedRequest.result).toMatchObject({ behavior: "deny" });
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, ENTER);
  await waitForTextAndPressKeys("make three");
  expect(getText()).not.toContain("make two");
});

test.each([
  ["Ctrl-C", CTRL_C],
  ["Ctrl-D", CTRL_D],
  ["Escape", ESCAPE],
])("%s denies the call and interrupts the turn", async (_, key) => {
  const { waitForTextAndPressKeys, turnPromise } = startPromptedTurn([
    createBashCall("make one"),
    createBashCall("make two"),
  ]);
  await waitForTextAndPressKeys(MENU_TEXT, DOWN, key);
  const { ran, events } = await turnPromise;
  expect(ran).toEqual([false]);
  expect(events.at(-1).is_error).toBe(true);
});

test("the call is denied if the input stream ends during a prompt", async () => {
  const { waitForTextAndPressKeys, turnPromise, input } = startPromptedTurn([createBashCall("make")]);
  await waitForTextAndPressKeys(MENU_TEXT, DOWN);
  input.end();
  expect((await turnPromise).ran).toEqual([false]);
});

test("without a TTY, every call is denied with a reason, and one warning is emitted", async () => {
  const warnings = captureWarnings();
  const canUseTool = terminalPrompts({ input: new PassThrough() });
  const { calls } = await runScriptedTurn([createBashCall("make"), { questions: [DATABASE_QUESTION] }], { canUseTool });
  expect(calls).toMatchObject(Array(2).fill({ ran: false, told: expect.stringContaining("no terminal") }));
  expect(warnings).toEqual([expect.stringMatching(/TTY.*\(session [\w-]+, Bash call \S+/)]);
});

test("invalid options throw INVALID_OPTION and name the option", () => {
  expect(() => terminalPrompts({ stdin: process.stdin })).toThrow(/no option "stdin"/);
  expect(() => terminalPrompts({ output: "stderr" })).toThrow(/output must be a writable stream, not 'stderr'/);
  for (const options of [null, 1, "stdin", { input: null }, { output: {} }]) {
    expect(() => terminalPrompts(options)).toThrow(expect.objectContaining({ code: "INVALID_OPTION" }));
  }
});

test("a context without call rejects with INVALID_ARGUMENT", async () => {
  const context = { signal: new AbortController().signal, toolUseID: "1" };
  await expect(createFakeTerminal().createHandler()("Bash", {}, context)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("context.call"),
  });
});

test.each([
  ["full-width", "２"],
  ["Arabic-Indic", "٢"],
  ["Devanagari", "२"],
])("a %s digit selects an option", async (_, key) => {
  const { waitForTextAndPressKeys, turnPromise } = startPromptedTurn([{ questions: [DATABASE_QUESTION] }]);
  await waitForTextAndPressKeys("Production", key);
  expect((await turnPromise).calls[0].told).toContain("Production");
});

test("full-width letters and spaces operate a menu, and stay unchanged in typed text", async () => {
  const { waitForTextAndPressKeys, turnPromise } = startPromptedTurn([
    createBashCall("make"),
    { questions: [CHECKS_QUESTION] },
  ]);
  await waitForTextAndPressKeys(MENU_TEXT, "Ｙ");
  await waitForTextAndPressKeys("Tests", "ｊ", "\u3000", "４", ENTER);
  await waitForTextAndPressKeys("Your answer", ..."ｙ\u3000２", ENTER);
  expect((await turnPromise).calls).toMatchObject([
    { ran: true },
    { told: expect.stringContaining("Types, ｙ\u3000２") },
  ]);
});

test("a grant does not replace a denial that a wrapper has not yet returned", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const [handler, wrapperDelay] = [createHandler(), createDeferred()];
  const parallel = ["make a", "make b", "make c"].map((command) => createBashCall(command));
  const { runTurn, getRanFlags } = await startScriptedSession([[{ parallel }]], {
    async canUseTool(...args) {
      const result = await handler(...args);
      if (result.behavior === "deny") await wrapperDelay.promise;
      return { ...result, remember: ["Bash(make:*)"] };
    },
  });
  const turnPromise = runTurn();
  await waitForTextAndPressKeys(MENU_TEXT, "n");
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  await expect.poll(getRanFlags).toEqual([true, true]);
  wrapperDelay.resolve();
  await turnPromise;
  expect(getRanFlags().toSorted()).toEqual([false, true, true]);
});

test("a grant from another handler does not settle a call whose denial reason is being typed", async () => {
  const { waitForTextAndPressKeys, createHandler } = createFakeTerminal();
  const grant = createDeferred();
  const handlers = { "make a": createHandler(), "make b": () => grant.promise, "make c": waitForever };
  const parallel = Object.keys(handlers).map((command) => createBashCall(command));
  const { runTurn, getRanFlags, cli } = await startScriptedSession([[{ parallel }]], {
    canUseTool: (name, input, context) => handlers[context.call.subject](name, input, context),
  });
  const turnPromise = runTurn();
  await waitForTextAndPressKeys(MENU_TEXT, ENTER);
  await waitForTextAndPressKeys("Tell the agent why");
  grant.resolve({ behavior: "allow", remember: ["Bash(make:*)"] });
  await expect.poll(getRanFlags).toEqual([true, true]);
  await waitForTextAndPressKeys("Tell the agent why", ..."Not this one", ENTER);
  await turnPromise;
  expect(cli.calls()).toContainEqual(expect.objectContaining({ ran: false, told: "Not this one" }));
});
