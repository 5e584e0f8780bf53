// Times `cortex-approvals replay` and `suggest` on synthetic audit files:
//
//   node bench/replay.mjs [RECORDS [replay | suggest]]

import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { rules } from "./rules.mjs";

const DEFAULT_RECORD_COUNT = 1_000_000;
/** The time in which `suggest` must read `DEFAULT_RECORD_COUNT` records. */
const SUGGEST_TARGET_SECONDS = 15;
const commandPath = fileURLToPath(new URL("../dist/command/main.js", import.meta.url));

/**
 * @typedef {(index: number, cwd: string) => object} CallGenerator
 * @typedef {object} Workload
 * @property {CallGenerator[]} generators
 * @property {number} distinctCount The number of distinct calls.
 * @property {boolean} hasOutcomes
 */

/**
 * The rules allow most of these calls.
 * @type {CallGenerator[]}
 */
const CALL_GENERATORS = [
  (index) => ({ tool: "Bash", subject: `npm test -- --grep case${index} 2>&1 | tail -20` }),
  (index) => ({ tool: "Bash", subject: `git add src/file${index}.ts && git commit -m "Change ${index}"` }),
  (index) => ({
    tool: "SQL",
    subject: `select id, sum(total) from sales.public.orders where day > ${index} group by id`,
  }),
  (index, cwd) => ({ tool: "Read", subject: `${cwd}/src/file${index}.ts`, paths: [`${cwd}/src/file${index}.ts`] }),
  (index, cwd) => ({
    tool: "Write",
    subject: `${cwd}/out${index % 20}/${index}.sql`,
    paths: [`${cwd}/out${index % 20}/${index}.sql`],
  }),
];

/**
 * The rules allow none of these calls. Most need a rule that no other call needs, and one in ten is denied.
 * @type {CallGenerator[]}
 */
const VARIED_PROMPT_GENERATORS = [
  (index) => ({ tool: "Bash", subject: `go test ./internal/package${index} -run Case${index}` }),
  (index) => ({ tool: "Bash", subject: `git add src/file${index}.ts && git commit -m "Change ${index}"` }),
  (index) => ({ tool: "Bash", subject: `npm run task${index} -- --verbose` }),
  (index) => ({ tool: "Bash", subject: `program${index} build --target ${index}` }),
  (index) => ({ tool: "Bash", subject: `python scripts/job${index}.py` }),
  (index) => ({ tool: "SQL", subject: `insert into sales.schema${index}.orders values (${index})` }),
  (index, cwd) => {
    const path = `${cwd}/models/directory${index}/model.sql`;
    return { tool: "Edit", subject: path, paths: [path] };
  },
  (index) => ({ tool: "WebFetch", subject: `https://host${index}.example.com/page` }),
  (index) => ({ tool: `mcp__server${index % 100}__tool${index}`, subject: "" }),
  (index) => ({ tool: "Bash", subject: `git add file${index} && gh pr merge ${index}`, decision: "deny" }),
];

/** @type {Record<string, Workload>} */
const REPLAY_WORKLOADS = Object.fromEntries(
  [true, false].flatMap((hasOutcomes) =>
    [5000, Infinity].map((distinctCount) => [
      `${hasOutcomes ? "each call with its outcome" : "only decisions"}, ` +
        (distinctCount === Infinity ? "no call repeated" : "5,000 different calls"),
      { generators: CALL_GENERATORS, distinctCount, hasOutcomes },
    ]),
  ),
);

/** @type {Record<string, Workload>} */
const SUGGEST_WORKLOADS = {
  ...REPLAY_WORKLOADS,
  "each call with its outcome, all prompts, no call repeated": {
    generators: VARIED_PROMPT_GENERATORS,
    distinctCount: Infinity,
    hasOutcomes: true,
  },
  "only decisions, all prompts, no call repeated": {
    generators: VARIED_PROMPT_GENERATORS,
    distinctCount: Infinity,
    hasOutcomes: false,
  },
};

const COMMANDS = {
  replay: { workloads: REPLAY_WORKLOADS, flagLists: [[], ["--json"]], expectedStatus: 1, targetSeconds: Infinity },
  suggest: { workloads: SUGGEST_WORKLOADS, flagLists: [[]], expectedStatus: 0, targetSeconds: SUGGEST_TARGET_SECONDS },
};

/**
 * Every decision has `source: "handler"`, so each call is re-evaluated. `replay` prints each that a rule allows.
 * @type {(file: string, cwd: string, recordCount: number, workload: Workload) => void}
 */
function writeAuditFile(file, cwd, recordCount, { generators, distinctCount, hasOutcomes }) {
  writeFileSync(file, "");
  const commonFields = { v: 1, time: new Date().toISOString(), sessionId: "s", cwd };
  for (let start = 0; start < recordCount; start += 10_000) {
    const lines = Array.from({ length: Math.min(10_000, recordCount - start) }, (_, offset) => {
      const lineIndex = start + offset;
      const index = hasOutcomes ? lineIndex >> 1 : lineIndex;
      const entry = hasOutcomes && lineIndex % 2 ? { outcome: "ran" } : { decision: "allow", source: "handler" };
      const { decision, ...call } = generators[index % generators.length](index % distinctCount, cwd);
      // A denied call has no outcome, so a second denial takes that line.
      const denial = decision && { decision, source: "handler" };
      return `${JSON.stringify({ ...commonFields, ...call, ...(denial ?? entry), callId: `s-${index}` })}\n`;
    });
    appendFileSync(file, lines.join(""));
  }
}

/**
 * Prints one line for each workload of `commandName`. Returns whether each run met the command's target.
 * @type {(commandName: keyof typeof COMMANDS, recordCount?: number) => boolean}
 */
export function runAuditBenchmark(commandName, recordCount = DEFAULT_RECORD_COUNT) {
  const { workloads, flagLists, expectedStatus, targetSeconds } = COMMANDS[commandName];
  const cwd = mkdtempSync(join(tmpdir(), "cortex-replay-"));
  const [settingsPath, auditPath, usageScriptPath] = ["settings.json", "audit.jsonl", "usage.cjs"].map((name) =>
    join(cwd, name),
  );
  const permissions = { allow: rules.allowedTools, ask: rules.askTools, deny: rules.disallowedTools };
  let hasPassed = true;
  try {
    writeFileSync(settingsPath, JSON.stringify({ permissions }));
    writeFileSync(usageScriptPath, 'process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())));');
    for (const [name, workload] of Object.entries(workloads)) {
      writeAuditFile(auditPath, cwd, recordCount, workload);
      for (const flags of flagLists) {
        const commandArgs = [commandPath, commandName, "--settings", settingsPath, auditPath, ...flags];
        const startTime = performance.now();
        const { status, stderr } = spawnSync(process.execPath, ["--require", usageScriptPath, ...commandArgs], {
          stdio: ["ignore", "ignore", "pipe"],
        });
        const wallSeconds = (performance.now() - startTime) / 1000;
        if (status !== expectedStatus) {
          throw new Error(`${commandName} exited with ${status}, expected ${expectedStatus}: ${stderr}`);
        }
        const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(String(stderr));
        const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
        const summary = `${wallSeconds.toFixed(1)} s, CPU ${cpuSeconds.toFixed(1)} s, ${maxRSS >> 10} MB`;
        const isTooSlow = recordCount === DEFAULT_RECORD_COUNT && wallSeconds >= targetSeconds;
        const label = [commandName, ...flags].join(" ");
        console.log(
          `${label}, ${recordCount} records, ${name}: ${summary}${isTooSlow ? `, over ${targetSeconds} s` : ""}`,
        );
        hasPassed &&= !isTooSlow;
      }
    }
  } finally {
    rmSync(cwd, { recursive: true });
  }
  return hasPassed;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [countArgument = DEFAULT_RECORD_COUNT, selectedName] = process.argv.slice(2);
  if (!(Number(countArgument) > 0) || (selectedName && !Object.hasOwn(COMMANDS, selectedName))) {
    console.error("Usage: node bench/replay.mjs [RECORDS [replay | suggest]]");
    process.exit(2);
  }
  const names = selectedName ? [selectedName] : Object.keys(COMMANDS);
  process.exitCode = names.map((name) => runAuditBenchmark(name, Number(countArgument))).every(Boolean) ? 0 : 1;
}
