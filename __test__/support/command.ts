import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { createTempFile } from "./files.js";

export const COMMAND_PATH = fileURLToPath(new URL("../../dist/command/main.js", import.meta.url));

/** Runs `cortex-approvals` with `args`, and resolves to its exit code and output. */
export function runCommand(args, { env = {}, ...options } = {}) {
  return new Promise((resolve) => {
    const execOptions = { ...options, env: { ...process.env, ...env }, maxBuffer: Infinity };
    execFile(process.execPath, [COMMAND_PATH, ...args], execOptions, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** Runs the command with `--json`, and adds the parsed stdout as `report`. */
export async function runJsonCommand(args, options = {}) {
  const result = await runCommand([...args, "--json"], options);
  return { ...result, report: JSON.parse(result.stdout) };
}

export const createSettingsArgs = (permissions) => [
  "--settings",
  createTempFile(JSON.stringify({ permissions }), "settings.json"),
];

/** Asserts exit code 2, an empty stdout, and one line on stderr that contains `cause`. */
export function expectOneLineError({ code, stdout, stderr }, cause) {
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(/^cortex-approvals: .+\n$/);
  expect(stderr).toContain(cause);
}

/** Contains escape sequences, a bidi override and a line break, which a terminal would interpret. */
export const CONTROL_CHARACTER_TEXT = "\x1b[2J\x9b1m\u202e\r\nforged";

export function expectNoControlCharacters(output) {
  expect(output).not.toMatch(/[^\P{Cc}\n]|\p{Cf}|^forged/mu);
}
