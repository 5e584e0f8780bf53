// The terminal prompt for a `Write` over an existing file.

import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { runScriptedTurn } from "../../support/session.js";
import { createFakeTerminal } from "../../support/terminal.js";
import { createWriteCall } from "../../support/tool-calls.js";

const OLD_TEXT = "old-content";

/** Returns the text of the prompt for a `Write` to `name`, after `createFile` has received its path. */
async function renderWritePrompt(createFile, { name = "a.txt", content = "new-content\n", options = {} } = {}) {
  const cwd = createTempDirectory();
  createFile(join(cwd, name), cwd);
  const { createHandler, waitForTextAndPressKeys, getText, output } = createFakeTerminal();
  output.columns = 500;
  const turnPromise = runScriptedTurn([createWriteCall(join(cwd, name), content)], {
    cwd,
    canUseTool: createHandler(),
    ...options,
  });
  await waitForTextAndPressKeys("Allow once", "n");
  await turnPromise;
  return getText();
}

const createWriter = (content) => (path) => writeFileSync(path, content);

function createLinkToSecret(path, cwd) {
  writeFileSync(join(cwd, ".env"), OLD_TEXT);
  symlinkSync(".env", path);
}

test("a new file is not reported as overwritten", async () => {
  expect(await renderWritePrompt(() => {})).not.toMatch(/overwrites|existing/);
});

test("the old content is escaped, and an empty or unchanged result is stated", async () => {
  const emptied = await renderWritePrompt(createWriter("a\x1b[2Jb\n"), { content: "" });
  expect(emptied).toMatch(/overwrites a.txt[\s\S]*- a<U\+001B>\[2Jb\n.*The file would be empty/);
  expect(await renderWritePrompt(createWriter("new-content\n"))).toContain("The content would not change.");
});

test("removed text is abbreviated, and added text is not", async () => {
  const oldLines = ["x".repeat(5000), ...Array.from({ length: 999 }, (_, index) => `old ${index}`)];
  const content = Array.from({ length: 300 }, (_, index) => `new ${index}`).join("\n");
  const text = await renderWritePrompt(createWriter(oldLines.join("\n")), { content });
  expect(text).toContain(`- ${"x".repeat(400)}…`);
  expect(text).toContain("800 more removed lines");
  expect(text.match(/\+ new \d+/g)).toHaveLength(300);
});

test.each([
  ["a binary file", createWriter(`${OLD_TEXT}\0`), {}, "it is not UTF-8 text"],
  ["a Latin-1 file", createWriter(Buffer.from(`${OLD_TEXT}é`, "latin1")), {}, "it is not UTF-8 text"],
  ["a large file", createWriter(OLD_TEXT.repeat(100_000)), {}, "it is too large (1100000 bytes)"],
  ["a directory", (path) => mkdirSync(path), {}, "it is not a regular file"],
  ["a FIFO", (path) => execFileSync("mkfifo", [path]), {}, "it is not a regular file"],
  ["a protected file", createWriter(OLD_TEXT), { name: ".env" }, "reading it is restricted"],
  ["a symlink to a protected file", createLinkToSecret, {}, "reading it is restricted"],
  ["a file with an ask rule", createWriter(OLD_TEXT), { options: { askTools: ["Read(*.txt)"] } }, "restricted"],
  ["a file that Read is denied", createWriter(OLD_TEXT), { options: { disallowedTools: ["Read"] } }, "restricted"],
])("the content of %s is not displayed", async (_, createFile, settings, expectedReason) => {
  const text = await renderWritePrompt(createFile, settings);
  expect(text).toMatch(/This replaces an existing file[\s\S]*\+ new-content/);
  expect(text).toContain(expectedReason);
  expect(text).not.toContain(OLD_TEXT);
});
