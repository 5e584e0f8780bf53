// Checks the SQL rules against a file of real statements, and times them.
//
//   node bench/sql.mjs statements.jsonl
//
// Each line is { sql, readOnly, reads? }, where `reads` lists the full names of the tables in a query.
// No statement in the file is executed.

import { readFileSync } from "node:fs";
import { createPolicy } from "../dist/index.js";

/** @typedef {{ sql: string, readOnly: boolean, reads?: string[] }} Row */
/** @typedef {ReturnType<typeof createPolicy>} Policy */

const MAX_PROMPT_RATE = 0.01;
const MAX_VERDICT_MICROSECONDS = 300;
const BATCH_BYTES = 500_000;

const path = process.argv[2];
if (!path) {
  console.error("Usage: node bench/sql.mjs statements.jsonl");
  process.exit(2);
}
/** @type {Row[]} */
const rows = readFileSync(path, "utf8")
  .split("\n")
  .filter((line) => line.trim())
  .map((line) => JSON.parse(line));

/** @type {(policy: Policy, sql: string) => string} */
const getDecision = (policy, sql) => policy.check("SQL", { sql }).decision;
/** @type {(permission: string, tables: string[]) => string[]} */
const buildTableRules = (permission, tables) => tables.map((table) => `SQL(${permission} on ${table})`);

/** @type {(label: string, failedRows: Row[], allRows: Row[], maxFailures?: number) => void} */
function reportFailures(label, failedRows, allRows, maxFailures = 0) {
  console.log(`${label}: ${failedRows.length} of ${allRows.length}`);
  for (const { sql } of failedRows.slice(0, 10)) console.log(`    ${JSON.stringify(sql.slice(0, 120))}`);
  if (failedRows.length > maxFailures) process.exitCode = 1;
}

/** @type {(policy: Policy, sql: string) => number} CPU microseconds per check: the minimum of five batches. */
function measureCheckMicros(policy, sql) {
  const checkCount = Math.ceil(BATCH_BYTES / sql.length);
  const batches = Array.from({ length: 5 }, () => {
    const startUsage = process.cpuUsage();
    for (let iteration = 0; iteration < checkCount; iteration++) getDecision(policy, sql);
    const { user, system } = process.cpuUsage(startUsage);
    return (user + system) / checkCount;
  });
  return Math.min(...batches);
}

const readRows = rows.filter((row) => row.readOnly);
const writeRows = rows.filter((row) => !row.readOnly);
for (const rule of ["SQL(read-only)", "SQL(read-only on *)"]) {
  const policy = createPolicy({ allowedTools: [rule] });
  const isAllowed = (/** @type {Row} */ row) => getDecision(policy, row.sql) === "allow";
  reportFailures(`Writes that ${rule} allows`, writeRows.filter(isAllowed), writeRows);
  const promptedRows = readRows.filter((row) => !isAllowed(row));
  reportFailures(`Reads that ${rule} asks about`, promptedRows, readRows, readRows.length * MAX_PROMPT_RATE);
}

const queries = rows.flatMap((row) => (row.reads?.length ? [{ ...row, reads: row.reads }] : []));
/** @type {(tables: string[]) => Policy} */
const createReadOnlyPolicy = (tables) => createPolicy({ allowedTools: buildTableRules("read-only", tables) });
/** @type {(table: string) => Policy[]} */
const createDenyPolicies = (table) =>
  ["any", "read-only"].map((permission) =>
    createPolicy({ allowedTools: ["SQL"], disallowedTools: buildTableRules(permission, [table]) }),
  );
/** @type {[string, (sql: string, tables: string[]) => boolean][]} */
const failureChecks = [
  ["not allowed by rules on their tables", (sql, tables) => getDecision(createReadOnlyPolicy(tables), sql) !== "allow"],
  [
    "allowed with one table's rule missing",
    (sql, tables) =>
      tables.some((_, index) => getDecision(createReadOnlyPolicy(tables.toSpliced(index, 1)), sql) === "allow"),
  ],
  [
    "not denied by a rule on one table",
    (sql, tables) => tables.flatMap(createDenyPolicies).some((policy) => getDecision(policy, sql) !== "deny"),
  ],
];
for (const [label, hasFailure] of failureChecks) {
  const failedRows = queries.filter((row) => hasFailure(row.sql, row.reads));
  reportFailures(`Queries ${label}`, failedRows, queries);
}

const createRestrictedPolicy = (/** @type {string[]} */ tables) =>
  createPolicy({ allowedTools: buildTableRules("read-only", tables), disallowedTools: ["SQL(any on PROD.PII.*)"] });
const durations = queries
  .map((row) => measureCheckMicros(createRestrictedPolicy(row.reads), row.sql))
  .sort((a, b) => a - b);
if (durations.length > 0) {
  const [median, slowest] = [durations[durations.length >> 1], durations[durations.length - 1]];
  console.log(`check() on those queries: median ${median.toFixed(0)} µs, slowest ${slowest.toFixed(0)} µs`);
  if (slowest > MAX_VERDICT_MICROSECONDS) process.exitCode = 1;
}

/** @type {Record<string, [string, (index: number) => string]>} A prefix, and a generator of repeated fragments. */
const STATEMENT_SHAPES = {
  joins: ["select 1 from a.b.t", (index) => ` join a.b.t${index} x on x.k = ${index}`],
  "WITH clauses": ["with c as (select 1)", (index) => `, c${index} as (select * from c, a.b.t)`],
  statements: ["select 1", (index) => `; select * from a.b.t${index}`],
  rows: ["insert into a.b.t values (0, '')", (index) => `, (${index}, 'some text')`],
};
const writePolicy = createPolicy({ allowedTools: ["SQL(write on A.*)"], disallowedTools: ["SQL(any on PROD.PII.*)"] });
for (const [shape, [prefix, generateFragment]] of Object.entries(STATEMENT_SHAPES)) {
  const timings = [10_000, 100_000, 1_000_000].map((bytes) => {
    let sql = prefix;
    for (let index = 0; sql.length < bytes; index++) sql += generateFragment(index);
    return `${measureCheckMicros(writePolicy, shape === "WITH clauses" ? `${sql} select 1` : sql).toFixed(0)} µs`;
  });
  console.log(`10 kB, 100 kB and 1 MB of ${shape}: ${timings.join(", ")}`);
}
