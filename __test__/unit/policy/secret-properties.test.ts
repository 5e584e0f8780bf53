// Runs each generated command that a generated policy allows or suggests, in real Bash and zsh with the real programs.
// `SECRETS_SEED` selects other projects, and `SECRETS_SCALE` multiplies their number.

import { spawnSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { createTempDirectory } from "../../support/files.js";
import { createChoices } from "../../support/secrets/choices.js";
import { COPY_NAME, generateCommand } from "../../support/secrets/commands.js";
import { createProject, generatePolicy, MARKER } from "../../support/secrets/project.js";

const FIRST_SEED = Number(process.env.SECRETS_SEED ?? 1);
const PROJECT_COUNT = Math.ceil(12 * Number(process.env.SECRETS_SCALE ?? 1));
const POLICIES_PER_PROJECT = 4;
const COMMANDS_PER_POLICY = 20;
const COMMAND_TIMEOUT_MS = 20_000;
const ZLIB_HEADER = Buffer.from([0x78, 0x01]);
/** A text program can print a compressed object, which is not its contents. */
const TEXT_OUTPUT_COMMAND = /\b(token|cat|head|tail|sed|awk|diff|search)\b/;
/** The summary of a diff changes when a file is omitted, as do the headers in binary output. */
const SUMMARY_COMMAND = /format-patch|--stat|stash show(?! -p)/;
/** grep prints no file name if it has one operand, which an exclusion from a list of files can leave. */
const LIST_GREP_COMMAND = /(xargs( -0)?|-exec) grep -n |grep -n token \$\(/;
/** A reader that gets the listed name `-k.pem` fails, so it prints more once that name is excluded. */
const OPTION_NAME_EXCLUSION = /(xargs|\$\().*-k\.pem|-k\.pem.*xargs/s;

const OPTIONAL_PROGRAMS = ["zsh", "rg", "zip", "xz", "yq", "csvcut"];
const missingPrograms = OPTIONAL_PROGRAMS.filter((name) => spawnSync(name, ["--version"]).error);
const shells = ["bash", "zsh"].filter((name) => !missingPrograms.includes(name));
const usesMissingProgram = (command) => missingPrograms.some((name) => new RegExp(`\\b${name} `).test(command));

/** The contents of the regular files at or below `path`. */
function readTree(path) {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return readdirSync(path).flatMap((name) => readTree(join(path, name)));
  return stats?.isFile() ? [readFileSync(path, "latin1")] : [];
}

/** The lines of the loose Git objects in `output`, which an archive or a copy holds as zlib streams. */
function listObjectLines(output) {
  const bytes = Buffer.from(output, "latin1");
  const lines = [];
  for (let offset = bytes.indexOf(ZLIB_HEADER); offset >= 0; offset = bytes.indexOf(ZLIB_HEADER, offset + 1)) {
    try {
      lines.push(...inflateSync(bytes.subarray(offset)).toString("latin1").split("\n"));
    } catch {
      // Other data can contain the two bytes of the header.
    }
  }
  return lines;
}

function splitOutput(command, output) {
  const text = LIST_GREP_COMMAND.test(command) ? output.replace(/^.*:(?=\d+:token )/gm, "") : output;
  // diff repeats its options in the header of each file.
  return text.replace(/^diff ('--exclude=.*?' )+/gm, "diff ").split(/[\n\0]/);
}

/** Returns the lines that `command` prints or copies, and those of its stderr. Removes the copy. */
function runCommand(shell, command, { cwd, env, directory }) {
  const options = { cwd, env, stdio: ["ignore", "pipe", "pipe"], encoding: "latin1", maxBuffer: 2 ** 28 };
  const { stdout, stderr, error } = spawnSync(shell, ["-c", command], { ...options, timeout: COMMAND_TIMEOUT_MS });
  if (error) throw new Error(`${shell} failed to run ${JSON.stringify(command)}`, { cause: error });
  const output = [stdout, ...readTree(join(directory, COPY_NAME))].join("\n");
  rmSync(join(directory, COPY_NAME), { recursive: true, force: true });
  const objectLines = TEXT_OUTPUT_COMMAND.test(command) ? [] : listObjectLines(output);
  return {
    lines: splitOutput(command, output),
    errorLines: stderr.split("\n"),
    objectLines,
    // A command substitution removes NUL bytes, but not the zlib header of a Git object.
    isBinary: output.includes("\0") || output.includes("x\x01"),
  };
}

const listFileIndexes = (line) => [...line.matchAll(MARKER)].map((match) => Number(match[1]));

/** The items of `lines` that remain after one occurrence is removed for each item of `removedLines`. */
function subtractLines(lines, removedLines) {
  const counts = new Map();
  for (const line of removedLines) counts.set(line, (counts.get(line) ?? 0) + 1);
  return lines.filter((line) => counts.set(line, (counts.get(line) ?? 0) - 1).get(line) < 0);
}

/** Returns a description of each property that the verdict on `command` violates in `shell`, and updates `counts`. */
function findViolations(shell, command, verdict, context, counts) {
  const isRestricted = (line) => listFileIndexes(line).some((index) => context.restrictedIndexes.has(index));
  const hasContents = (line) => listFileIndexes(line).length > 0;
  const { lines, errorLines, objectLines } = runCommand(shell, verdict.suggestedCommand ?? command, context);
  const violations = [];
  const leakedLine = [...lines, ...errorLines, ...objectLines].find(isRestricted);
  if (leakedLine) {
    const files = listFileIndexes(leakedLine).map((index) => context.files[index]);
    violations.push(`prints the restricted file ${JSON.stringify(files)}`);
  }
  if (!verdict.suggestedCommand) {
    counts.allowed += Number(lines.some(hasContents));
    return violations;
  }
  const { lines: originalLines, isBinary } = runCommand(shell, command, context);
  counts.suggested += Number(lines.some(hasContents) && originalLines.some(isRestricted));
  const expectedLines = originalLines.filter((line) => hasContents(line) && !isRestricted(line));
  const [omittedLine] = subtractLines(expectedLines, lines);
  if (omittedLine) {
    const files = listFileIndexes(omittedLine).map((index) => context.files[index]);
    violations.push(`omits ${JSON.stringify(omittedLine)} of the unrestricted file ${JSON.stringify(files)}`);
  }
  const comparesOnlyContents = isBinary || SUMMARY_COMMAND.test(command);
  const comparedLines = lines.filter((line) => (comparesOnlyContents ? hasContents(line) : line !== ""));
  const [addedLine] = subtractLines(comparedLines, originalLines);
  if (addedLine && !OPTION_NAME_EXCLUSION.test(verdict.suggestedCommand))
    violations.push(`adds the line ${JSON.stringify(addedLine)}`);
  return violations;
}

// The oracles are the GNU programs.
describe.runIf(process.platform === "linux")("commands in projects with planted secrets", () => {
  /** The runs that printed an unrestricted file. A suggestion counts only if its original printed a restricted one. */
  const counts = { allowed: 0, suggested: 0 };
  const seeds = Array.from({ length: PROJECT_COUNT }, (_, index) => FIRST_SEED + index);

  it("finds the optional programs in PATH", ({ skip }) => {
    if (missingPrograms.length > 0 && !process.env.REQUIRE_TEST_PROGRAMS) {
      const note = `The generated commands do not use these programs, which are not in PATH: ${missingPrograms.join(", ")}.`;
      process.stderr.write(`${note}\n`);
      skip(note);
    }
    expect(missingPrograms).toEqual([]);
  });

  it.for(seeds)("allows and suggests only commands that omit exactly the restricted files (seed %i)", (seed) => {
    const choices = createChoices(seed);
    const project = createProject(createTempDirectory(), choices);
    const failures = [];
    for (let policyIndex = 0; policyIndex < POLICIES_PER_PROJECT; policyIndex++) {
      const { options, restrictedIndexes } = generatePolicy(project, choices);
      const policy = createPolicy(options);
      for (let commandIndex = 0; commandIndex < COMMANDS_PER_POLICY; commandIndex++) {
        const { command, directory } = generateCommand(project, options.cwd, choices);
        const verdict = policy.check("Bash", { command });
        const { decision, suggestedCommand } = verdict;
        if (usesMissingProgram(command) || (decision !== "allow" && !suggestedCommand)) continue;
        const context = { ...project, cwd: options.cwd, directory, restrictedIndexes };
        const violations = shells.flatMap((shell) =>
          findViolations(shell, command, verdict, context, counts).map((violation) => `${shell} ${violation}`),
        );
        if (suggestedCommand && policy.check("Bash", { command: suggestedCommand }).decision !== "allow") {
          violations.push("the suggested command is not allowed");
        }
        if (violations.length > 0)
          failures.push(JSON.stringify({ seed, command, suggestedCommand, violations, options }));
      }
    }
    expect(failures.length, failures.join("\n")).toBe(0);
  });

  it("runs enough allowed and suggested commands for the properties to be meaningful", () => {
    const commandCount = PROJECT_COUNT * POLICIES_PER_PROJECT * COMMANDS_PER_POLICY * shells.length;
    expect(counts.allowed).toBeGreaterThan(commandCount * 0.1);
    expect(counts.suggested).toBeGreaterThan(commandCount * 0.03);
  });
});
