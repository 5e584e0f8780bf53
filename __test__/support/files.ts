import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Returns the canonical path of a new directory, which is removed when the test finishes. */
export function createTempDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "cortex-test-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Returns the path of `name` in a new temporary directory, without creating the file. */
export const createTempPath = (name) => join(createTempDirectory(), name);

export function createTempFile(content, name = "file") {
  const path = createTempPath(name);
  writeFileSync(path, content);
  return path;
}

export const parseJsonLines = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

export const readJsonLines = (path) => parseJsonLines(readFileSync(path, "utf8"));
