// Measures `check()` latency on shell commands, and the memory use of 100 file rules. No command is executed.
//
//   node --expose-gc bench/verdicts.mjs

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createPolicy } from "../dist/index.js";
import { rules } from "./rules.mjs";

/** @typedef {ReturnType<typeof createPolicy>} Policy */

const TYPICAL_COMMANDS = [
  "npm test",
  "git status --short",
  "sed -n '1,60p' src/file1.ts",
  "grep -rn total src --include='*.ts' | head -20",
  "cd src && npm test 2>&1 | tail -40",
  "git log --oneline -5 && git diff --stat",
  "wc -l src/*.ts",
];

/** @type {Record<string, (bytes: number) => string>} Generators of worst-case commands of about `bytes` bytes. */
const WORST_CASE_COMMANDS = {
  "one long word": (bytes) => `echo ${"a".repeat(bytes)}`,
  "many words": (bytes) => `npm test ${repeatToLength(bytes, () => "a ")}`,
  "many options": (bytes) => `git push ${repeatToLength(bytes, () => "-abc ")}`,
  "many paths": (bytes) => `cat ${repeatToLength(bytes, (index) => `src/a${index}.ts `)}`,
  "many commands": (bytes) => repeatToLength(bytes, () => "git status && npm test -- 'a b' 2>&1; "),
  "many tiny commands": (bytes) => repeatToLength(bytes, () => "ls;"),
  "many directories": (bytes) => repeatToLength(bytes, (index) => `cd d${index}; cat a${index};`),
  "many variables": (bytes) =>
    repeatToLength(bytes, (index) => `v${index % 60}=$v${(index + 59) % 60}${index} || `).concat("ls"),
  "many globs": (bytes) => `ls ${repeatToLength(bytes, () => "*/*/../* ")}`,
  "many substitutions": (bytes) => `echo ${repeatToLength(bytes, () => "$(ls) ")}`,
  "many uses of a list": (bytes) => `for f in src/*; do cat ${repeatToLength(bytes, () => "$f ")}; done`,
  "many actions": (bytes) => `find . ${repeatToLength(bytes, () => "-exec cat {} {}a \\; ")}`,
  "many filters": (bytes) => `grep -r a ${repeatToLength(bytes, (index) => `--include='*${index}*' d${index} `)}`,
  braces: (bytes) => `echo ${repeatToLength(bytes, () => "{a,b}")}`,
  "doubling variable": (bytes) => `a=xx;${repeatToLength(bytes, () => "a=$a$a;")}`,
  wrappers: (bytes) => `${"sudo ".repeat(60)}ls ${repeatToLength(bytes, () => "a ")}`,
  "SQL clients": (bytes) => repeatToLength(bytes, () => "psql -c 'select 1';"),
  "a here-document": (bytes) => `cat <<'E' | npm test\n${repeatToLength(bytes, () => "some text\n")}E`,
};

/** @type {(bytes: number, createFragment: (index: number) => string) => string} */
function repeatToLength(bytes, createFragment) {
  let text = "";
  for (let index = 0; text.length < bytes; index++) text += createFragment(index);
  return text;
}

/** @type {(policy: Policy, command: string, runCount: number, batchSize: number) => number} Minimum ms per call. */
function measureWallMs(policy, command, runCount, batchSize) {
  let minMs = Number.POSITIVE_INFINITY;
  for (let runIndex = 0; runIndex < runCount; runIndex++) {
    const start = performance.now();
    for (let callIndex = 0; callIndex < batchSize; callIndex++) policy.check("Bash", { command });
    minMs = Math.min(minMs, (performance.now() - start) / batchSize);
  }
  return minMs;
}

/** @type {(policy: Policy, command: string) => number} CPU milliseconds: the minimum of two runs. */
function measureCpuMs(policy, command) {
  const measureRun = () => {
    const baseline = process.cpuUsage();
    policy.check("Bash", { command });
    const { user, system } = process.cpuUsage(baseline);
    return (user + system) / 1000;
  };
  return Math.min(measureRun(), measureRun());
}

/** @type {(cwd: string, fileRules: string[]) => number} */
function measureMegabytesPerPolicy(cwd, fileRules) {
  globalThis.gc?.();
  const baseline = process.memoryUsage.rss();
  const policies = Array.from({ length: 200 }, () => createPolicy({ cwd, disallowedTools: fileRules }));
  for (const policy of policies) policy.check("Bash", { command: "cat src/file1.ts" });
  globalThis.gc?.();
  return (process.memoryUsage.rss() - baseline) / policies.length / 1e6;
}

const cwd = mkdtempSync(join(tmpdir(), "verdicts-"));
try {
  for (const directory of ["src", ".git"]) mkdirSync(join(cwd, directory));
  for (let index = 0; index < 8; index++) writeFileSync(join(cwd, `src/file${index}.ts`), "");
  const fileRules = Array.from(
    { length: 100 },
    (_, index) => [`Read(**/*.key${index})`, `Edit(out${index}/**)`][index % 2],
  );
  const mixedPolicy = createPolicy({ cwd, ...rules, allowedTools: [...rules.allowedTools, "Bash(read-only)"] });
  const filePolicy = createPolicy({
    cwd,
    allowedTools: ["Bash(read-only)", "Bash(npm test:*)"],
    disallowedTools: fileRules,
  });

  console.log(`100 file rules: ${measureMegabytesPerPolicy(cwd, fileRules).toFixed(2)} MB a policy`);
  const measureMicroseconds = (/** @type {Policy} */ policy, /** @type {string} */ command) =>
    Number((measureWallMs(policy, command, 200, 10) * 1000).toFixed(1));
  console.table(
    TYPICAL_COMMANDS.map((command) => ({
      command,
      "100 mixed rules, µs": measureMicroseconds(mixedPolicy, command),
      "100 file rules, µs": measureMicroseconds(filePolicy, command),
    })),
  );
  const measureMaxCpuMs = (/** @type {string} */ command) =>
    Number(Math.max(measureCpuMs(mixedPolicy, command), measureCpuMs(filePolicy, command)).toFixed(1));
  const sizes = [200, 10_000, 100_000, 1_000_000];
  console.log(`CPU ms at ${sizes.join(", ")} bytes`);
  for (const [kind, generateCommand] of Object.entries(WORST_CASE_COMMANDS)) {
    console.log(kind.padEnd(20), ...sizes.map((bytes) => String(measureMaxCpuMs(generateCommand(bytes))).padStart(8)));
  }
} finally {
  rmSync(cwd, { recursive: true });
}
