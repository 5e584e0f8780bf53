// Builds the load CLI, and writes the frame files that it replays.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const outputDirectory = join(import.meta.dirname, "..", "target", "bench");
export const cliPath = join(outputDirectory, "load-cli");

export function buildLoadCli() {
  if (process.platform !== "linux") {
    throw new Error(`The benchmark reads /proc, so it requires Linux, but process.platform is ${process.platform}.`);
  }
  mkdirSync(outputDirectory, { recursive: true });
  const flags = ["--edition=2024", "-O", "-Ctarget-feature=+crt-static", "-o", cliPath];
  execFileSync("rustc", [...flags, join(import.meta.dirname, "load-cli.rs")], { stdio: "inherit" });
}

/** Writes `frames` to a file, and returns the environment variables that make the load CLI replay it. */
export function prepareLoad(name, frames, mode = "flood", gapMicros = 0) {
  const file = join(outputDirectory, `${name}.jsonl`);
  writeFileSync(file, frames.map((frame) => `${JSON.stringify(frame)}\n`).join(""));
  return { LOAD_FILE: file, LOAD_MODE: mode, LOAD_GAP_US: String(gapMicros) };
}
