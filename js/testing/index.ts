// A test double for the `cortex` CLI, for testing approval code without an account.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInvalidArgumentError, isPlainObject, serializeArgument } from "../core/index.js";
import { DEFAULT_QUIRKS } from "./cli/state.js";
import type { CallReport, JournalEntry, LaunchReport, Script } from "./script.js";

export type { CallReport, LaunchReport, Quirks, Script, Step, ToolStep } from "./script.js";

/** A scripted CLI and its reports. Reports are complete for every turn whose result has arrived. */
export interface ScriptedCli extends Disposable {
  /** The executable to pass as the `cliPath` option. */
  readonly path: string;
  /** Returns the agent's tool calls, in completion order. */
  calls(): CallReport[];
  /** Returns each launch of the CLI, with its flags and the frames that it received. */
  launches(): LaunchReport[];
  /** Deletes the CLI's temporary directory, which is otherwise deleted when the process exits. */
  dispose(): void;
}

const directories = new Set<string>();

/** Creates an executable that simulates `script` without running any command. */
export function scriptedCli(script: Script = {}): ScriptedCli {
  const json = serializeScript(script);
  const directory = mkdtempSync(join(tmpdir(), "scripted-cortex-"));
  if (directories.size === 0) process.once("exit", removeAllDirectories);
  directories.add(directory);
  writeFileSync(join(directory, "script.json"), json);
  writeFileSync(join(directory, "journal.jsonl"), "");

  const readJournal = (): JournalEntry[] => {
    // The text after the last newline is empty or a partially written entry.
    const lines = readFileSync(join(directory, "journal.jsonl"), "utf8").split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  };
  const dispose = (): void => removeDirectory(directory);
  return {
    path: writeLauncher(directory),
    calls: () => readJournal().flatMap((entry) => ("call" in entry ? [entry.call] : [])),
    launches() {
      const launches = new Map<string, LaunchReport>();
      for (const entry of readJournal()) {
        if ("launch" in entry) launches.set(entry.launchId, { ...entry.launch, pid: entry.pid, frames: [] });
        if ("frame" in entry) launches.get(entry.launchId)?.frames.push(entry.frame);
      }
      return [...launches.values()];
    },
    dispose,
    [Symbol.dispose]: dispose,
  };
}

function serializeScript(script: Script): string {
  if (!isPlainObject(script)) throw createInvalidArgumentError("scriptedCli takes an object: { turns?, quirks? }.");
  const { turns = [], quirks = {} } = script;
  if (!Array.isArray(turns) || !turns.every(Array.isArray)) {
    throw createInvalidArgumentError("scriptedCli: turns must be an array with one array of steps for each prompt.");
  }
  if (!isPlainObject(quirks)) throw createInvalidArgumentError("scriptedCli: quirks must be an object.");
  // A misspelled quirk would otherwise select the default behaviour silently.
  const unknownQuirk = Object.keys(quirks).find((name) => !Object.hasOwn(DEFAULT_QUIRKS, name));
  if (unknownQuirk !== undefined)
    throw createInvalidArgumentError(`scriptedCli: there is no quirk named ${JSON.stringify(unknownQuirk)}.`);
  return serializeArgument(script);
}

function writeLauncher(directory: string): string {
  const argv = [process.execPath, join(__dirname, "cli", "main.js"), directory];
  const isWindows = process.platform === "win32";
  const path = join(directory, isWindows ? "cortex.cmd" : "cortex");
  // `src/sandbox/inventory/program.rs` reads this line, to keep these paths visible and the journal writable.
  const sandboxHeader = `# scripted-cortex ${JSON.stringify([process.execPath, join(__dirname, "cli")])}`;
  const launcher = isWindows
    ? `@${argv.map((argument) => `"${argument.replaceAll("%", "%%")}"`).join(" ")} %*\r\n`
    : `#!/bin/sh\n${sandboxHeader}\nexec ${argv.map((argument) => `'${argument.replaceAll("'", "'\\''")}'`).join(" ")} "$@"\n`;
  writeFileSync(path, launcher, { mode: 0o700 });
  return path;
}

function removeDirectory(directory: string): void {
  rmSync(directory, { recursive: true, force: true });
  directories.delete(directory);
  if (directories.size === 0) process.off("exit", removeAllDirectories);
}

function removeAllDirectories(): void {
  for (const directory of directories) removeDirectory(directory);
}
