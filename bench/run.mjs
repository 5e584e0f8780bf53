// `npm run bench [-- name…]`. The names are the rows in compare.mjs, `isolation`, `sandbox`, `wide`, `inbox`,
// `backlog`, `replay` and `suggest`.

import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { runComparison } from "./compare.mjs";
import { buildLoadCli } from "./setup.mjs";

const selectedNames = process.argv.slice(2);
const isSelected = (name) => selectedNames.length === 0 || selectedNames.includes(name);

if (!existsSync(join(import.meta.dirname, "node_modules/@anthropic-ai/sandbox-runtime"))) {
  // The peer's optional dependencies contain its real CLI, which the benchmark must never start.
  execSync("npm ci --omit=optional --ignore-scripts --no-audit --no-fund", {
    cwd: import.meta.dirname,
    stdio: ["ignore", 2, 2],
  });
}
buildLoadCli();
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
let hasPassed = runComparison(isSelected);
if (isSelected("isolation")) hasPassed = (await (await import("./isolation.mjs")).runIsolationBenchmark()) && hasPassed;
if (isSelected("sandbox")) hasPassed = (await (await import("./sandbox.mjs")).runSandboxBenchmark()) && hasPassed;
if (isSelected("wide")) await import("./scaling.mjs");
if (isSelected("inbox")) await import("./inbox.mjs");
if (isSelected("backlog")) await import("./inbox-backlog.mjs");
for (const commandName of ["replay", "suggest"].filter(isSelected)) {
  hasPassed = (await import("./replay.mjs")).runAuditBenchmark(commandName) && hasPassed;
}
process.exitCode = hasPassed ? 0 : 1;
