import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory } from "../support/files.js";
import { startTmuxSession } from "../support/tmux.js";
import { createBashCall, createFetchCall, createSqlCall, createWriteCall } from "../support/tool-calls.js";

const MENU_TEXT = "Esc stops the turn";
const EXIT_TEXT = "[exit 0]";
const generateLines = (count, formatLine) => Array.from({ length: count }, (_, index) => formatLine(index + 1));
const createEditCall = (old_string, new_string) => ({
  tool: "Edit",
  input: { file_path: "/srv/a", old_string, new_string },
});
const getRanFlags = (cli) => cli.calls().map((call) => call.ran);

test("an open readline interface receives no keys during a prompt, and resumes afterwards", async () => {
  const { waitForTextAndPressKeys, cli, captureScrollback } = startTmuxSession(
    [[createBashCall("make one")], [createBashCall("make two")]],
    {
      reader: "readline",
    },
  );
  await waitForTextAndPressKeys("you>", "first", "Enter");
  await waitForTextAndPressKeys("runs make one", "Enter");
  await waitForTextAndPressKeys("Tell the agent why", "Not now", "Enter");
  await waitForTextAndPressKeys("[end of first]\nyou>", "secondd", "BSpace", "Enter");
  await waitForTextAndPressKeys("runs make two", "y");
  await waitForTextAndPressKeys("[end of second]\nyou>", "quit", "Enter");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(cli.calls()).toMatchObject([{ ran: false, told: "Not now" }, { ran: true }]);
  expect(captureScrollback().match(/^you>.*/gm)).toEqual(["you> first", "you> second", "you> quit"]);
});

test("unread stdin is readable after a prompt, with echo restored", async () => {
  const { waitForTextAndPressKeys } = startTmuxSession([[createBashCall("make")]], { reader: "after-turn" });
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  await waitForTextAndPressKeys("[end of turn]", "hello", "Enter");
  await waitForTextAndPressKeys(`hello\nread hello\n${EXIT_TEXT}`);
});

test("a prompt starts on a new row, and is replaced by a one-row summary", async () => {
  const { waitForTextAndPressKeys, captureScrollback } = startTmuxSession([
    ["Building now.", createBashCall("make one"), createBashCall("make two"), "Done."],
  ]);
  await waitForTextAndPressKeys("Building now.\n◆ Bash runs make one", "y");
  await waitForTextAndPressKeys("runs make two", "n");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(captureScrollback().split("\n")).toEqual([
    "Building now.",
    "✓ Approved: Bash runs make one",
    "✕ Denied: Bash runs make two",
    "Done.[end of turn]",
    EXIT_TEXT,
  ]);
});

test("a 25-line statement is printed once, and its heading is repeated above the menu", async () => {
  const statement = [
    "create table prod.sales.totals as select",
    ...generateLines(23, (lineNumber) => `  column_${lineNumber},`),
    "  1",
  ];
  const { waitForTextAndPressKeys, captureScreen, captureScrollback } = startTmuxSession([
    [createSqlCall(statement.join("\n"))],
  ]);
  await waitForTextAndPressKeys(MENU_TEXT);
  for (const line of statement) expect(captureScrollback().split(`│ ${line}\n`)).toHaveLength(2);
  expect(captureScrollback()).not.toContain("U+000A");
  expect(captureScreen().match(/^│ +column_/gm).length).toBeGreaterThanOrEqual(8);
  expect(captureScreen()).toMatch(/Scroll up to read all of it\.\n◆ SQL/);
});

test("effects are displayed before the statement", async () => {
  const { waitForTextAndPressKeys, captureScreen } = startTmuxSession([
    [createSqlCall("drop table prod.sales.orders")],
  ]);
  await waitForTextAndPressKeys(MENU_TEXT);
  expect(captureScreen()).toMatch(/^◆ SQL drops PROD.SALES.ORDERS\n│\n│ drop table prod.sales.orders\n/);
});

test("in a narrow terminal, lines wrap at word boundaries and keep the gutter", async () => {
  const sentence = "Rebuild the daily revenue table from the orders that were refunded during the previous quarter.";
  const { waitForTextAndPressKeys, captureScreen } = startTmuxSession(
    [[{ plan: `1. ${sentence}` }, createBashCall(`echo ${sentence}`)]],
    {
      columns: 36,
      rows: 40,
    },
  );
  for (const menu of ["Keep planning", "Allow once"]) {
    await waitForTextAndPressKeys(menu);
    const prompt = captureScreen().slice(captureScreen().indexOf("◆"), captureScreen().indexOf("└")).trimEnd();
    for (const row of prompt.split("\n")) expect(row).toMatch(/^[◆│]/);
    expect(prompt.replace(/[\s│↪]+/g, " ")).toContain(sentence);
    await waitForTextAndPressKeys(menu, "y");
  }
});

test("a resize to fewer columns redraws the prompt without stale rows", async () => {
  const { waitForTextAndPressKeys, runTmux, captureScreen, captureScrollback } = startTmuxSession(
    [[`${"\n".repeat(30)}Before.`, createBashCall("make")]],
    {
      columns: 100,
    },
  );
  await waitForTextAndPressKeys(MENU_TEXT);
  runTmux("resize-window", "-x", 34);
  await expect.poll(captureScreen).toMatch(/Esc\s*\n {2}stops the turn$|\n {2}Esc stops the turn$/);
  await waitForTextAndPressKeys("Allow once", "y");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(captureScrollback().trim().replace(/\n+/g, "\n")).toBe(
    `Before.\n✓ Approved: Bash runs make\n[end of turn]\n${EXIT_TEXT}`,
  );
});

test("host output during a prompt is printed above the prompt", async () => {
  const { waitForTextAndPressKeys, sendSignal, captureScrollback } = startTmuxSession([[createBashCall("make")]]);
  await waitForTextAndPressKeys(MENU_TEXT);
  sendSignal("SIGUSR2");
  await waitForTextAndPressKeys("a line on stdout\na line on stderr\n◆ Bash runs make", "y");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(captureScrollback()).toContain("on stderr\n✓ Approved: Bash runs make\nunfinished [end of turn]");
});

test("type-ahead and a word typed at the menu do not approve the call", async () => {
  const { waitForTextAndPressKeys, cli } = startTmuxSession([[createBashCall("make")]], { reader: "readline" });
  await waitForTextAndPressKeys("you>", "go", "Enter", "y", "a", "Down", "Enter");
  await waitForTextAndPressKeys(MENU_TEXT, "and another thing", "Down", "Enter");
  await waitForTextAndPressKeys("Typing is ignored", "C-c");
  await waitForTextAndPressKeys("[end of go]");
  expect(getRanFlags(cli)).toEqual([false]);
});

test("an edited command is displayed with its new effects before approval", async () => {
  const { waitForTextAndPressKeys, cli } = startTmuxSession([
    [createBashCall("rm -rf build dist"), createBashCall("rm -r build")],
  ]);
  await waitForTextAndPressKeys(MENU_TEXT, "e");
  await waitForTextAndPressKeys("Esc goes back", "Escape");
  await waitForTextAndPressKeys(MENU_TEXT, "e");
  await waitForTextAndPressKeys("❯ rm -rf build dist", "C-w", "Home", "C-Right", "C-Right", "BSpace", "Enter");
  await waitForTextAndPressKeys("│ writes build\n│ runs rm -r build\n", "y");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(cli.calls()).toMatchObject([{ ran: false, told: expect.stringContaining("\nrm -r build") }, { ran: true }]);
});

test("the first line of a statement taller than the terminal is editable", async () => {
  const remainingLines = generateLines(30, (lineNumber) => `  or id = ${lineNumber}`).join("\n");
  const { waitForTextAndPressKeys, cli } = startTmuxSession([
    [createSqlCall(`delete from orders where false\n${remainingLines}`)],
  ]);
  await waitForTextAndPressKeys(MENU_TEXT, "e");
  await waitForTextAndPressKeys("Esc goes back", ...Array(30).fill("Up"), "End");
  await waitForTextAndPressKeys("❯ delete from orders", "C-j", "-- checked", "Enter");
  await waitForTextAndPressKeys("Allow once", "y");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(cli.calls()[0].told).toContain(`where false\n-- checked\n${remainingLines}`);
});

test("a change to lines 2 and 13 displays two removed and two added lines", async () => {
  const oldLines = generateLines(14, (lineNumber) => `line ${lineNumber}`);
  const newLines = oldLines.with(1, "second").with(12, "thirteenth");
  const { waitForTextAndPressKeys, captureScrollback } = startTmuxSession(
    [[createEditCall(oldLines.join("\n"), newLines.join("\n"))]],
    { rows: 40 },
  );
  await waitForTextAndPressKeys(MENU_TEXT);
  expect(captureScrollback().match(/(?<=^│ )[-+⋮] .*/gm)).toEqual([
    "- line 2",
    "+ second",
    "⋮ 4 unchanged lines",
    "- line 13",
    "+ thirteenth",
  ]);
});

test("a plan's headings, lists and code blocks are rendered, and an HTML comment stays visible", async () => {
  const plan = "## Steps\n- Run `dbt test` on **all** of src/**\n```sql\nselect 1\n```\n<!-- and drop it -->";
  const { waitForTextAndPressKeys } = startTmuxSession([[{ plan }]]);
  await waitForTextAndPressKeys("│ Steps\n│ • Run dbt test on all of src/**\n│   select 1\n│ <!-- and drop it -->");
});

test("emoji sequences, Persian joiners and CRLF are not escaped, and other hidden characters are", async () => {
  const { waitForTextAndPressKeys, captureScrollback } = startTmuxSession([
    [createWriteCall("/srv/a", "می\u200Cخواهم\r\n👩\u200D💻 ok\r\nad\u200Dmin\u202E\rx\r\n")],
  ]);
  await waitForTextAndPressKeys(MENU_TEXT);
  expect(captureScrollback()).toContain("+ می\u200Cخواهم\n");
  expect(captureScrollback().match(/<U\+\w+>/g)).toEqual(["<U+200D>", "<U+202E>", "<U+000D>"]);
  expect(captureScrollback()).toContain("+ ad<U+200D>min");
});

test("paths are displayed relative to the session's cwd", async () => {
  const cwd = createTempDirectory();
  const { waitForTextAndPressKeys, captureScreen } = startTmuxSession([[createWriteCall(join(cwd, "models/a.sql"))]], {
    options: { cwd },
  });
  await waitForTextAndPressKeys("◆ Write writes models/a.sql");
  expect(captureScreen()).not.toContain(`│ ${cwd}`);
});

test("allow always settles the queued calls that its rule covers, with one row for each", async () => {
  const calls = ["a", "b", "c"].map((page) => createFetchCall(`https://docs.example.com/${page}`));
  const { waitForTextAndPressKeys, captureScrollback, cli } = startTmuxSession([[{ parallel: calls }]]);
  await waitForTextAndPressKeys(MENU_TEXT, "a");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(getRanFlags(cli)).toEqual([true, true, true]);
  expect(captureScrollback().match(/^[✓✕◆].*/gm)).toEqual([
    "✓ Approved for this session: WebFetch(domain:docs.example.com)",
    ...Array(2).fill("✓ Also approved: WebFetch connects to docs.example.com"),
  ]);
});

test("a Write over an existing file displays the diff, and a full-width letter approves it", async () => {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, "a.sql"), "select a\nfrom t\n");
  const { waitForTextAndPressKeys, captureScreen } = startTmuxSession(
    [[createWriteCall(join(cwd, "a.sql"), "select b\nfrom t\n")]],
    { columns: 38, options: { cwd } },
  );
  await waitForTextAndPressKeys("stops");
  expect(captureScreen()).toMatch(
    /◆ Write overwrites a.sql\n[\s\S]*existing file.\n.*- select a\n.*\+ select b\n.* {2}from t/,
  );
  await waitForTextAndPressKeys("stops", "ｙ");
  await waitForTextAndPressKeys("✓ Approved: Write overwrites a.sql");
});

test.each([
  ["stdin", 'echo piped | "$@"'],
  ["stdin and stdout", 'echo piped | "$@" | cat'],
])("with %s piped, prompts use the controlling terminal and leave the piped input unread", async (_, shellLine) => {
  const { waitForTextAndPressKeys, cli } = startTmuxSession(
    [[createBashCall("make one"), createBashCall("make two")]],
    {
      reader: "after-turn",
      shellLine,
    },
  );
  await waitForTextAndPressKeys("runs make one", "y");
  await waitForTextAndPressKeys("runs make two", "n");
  await waitForTextAndPressKeys(`read piped\n${EXIT_TEXT}`);
  expect(getRanFlags(cli)).toEqual([true, false]);
});

test("with stdout and stderr piped, a prompt is drawn on the controlling terminal", async () => {
  const { waitForTextAndPressKeys, cli } = startTmuxSession([[createBashCall("make")]], {
    shellLine: '"$@" 2>&1 | cat',
  });
  await waitForTextAndPressKeys(MENU_TEXT, "y");
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(getRanFlags(cli)).toEqual([true]);
});

test.each([
  ["no controlling terminal", 'echo piped | setsid --wait "$@"'],
  ["no standard stream on the terminal", 'echo piped | "$@" 2>&1 | cat'],
])("with %s, a call is denied", async (_, shellLine) => {
  const { waitForTextAndPressKeys, cli } = startTmuxSession([[createBashCall("make")]], { shellLine });
  await waitForTextAndPressKeys(EXIT_TEXT);
  expect(cli.calls()).toMatchObject([{ ran: false, told: expect.stringContaining("no terminal") }]);
});
