// Measures `check()` on searches and patches in trees of increasing size. No checked command is executed.
//
//   node bench/traversal.mjs [FILE_COUNT...]
//
// Each tree is a repository with an ignored `.env`, and tracked files in directories of 10. The page cache is warm.

import { execFileSync } from "node:child_process";
import { linkSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createPolicy } from "../dist/index.js";

const FILES_PER_DIRECTORY = 10;
const DIRECTORIES_PER_PARENT = 100;
const RUN_COUNT = 5;
const GITIGNORE = ".env\n.env.*\nnode_modules/\ndist/\n*.log\n*.py[cod]\n/coverage\n**/__pycache__/\n";

/** @type {[tool: string, input: Record<string, string>][]} */
const CALLS = [
  ["Bash", { command: "rg x" }],
  ["Bash", { command: "rg -uu x" }],
  ["Bash", { command: "grep -rn x ." }],
  ["Bash", { command: "find . -type f -exec grep -n x {} +" }],
  ["Bash", { command: "git diff" }],
  ["Bash", { command: "git log -p" }],
  ["Grep", { pattern: "x" }],
];

/** @type {(cwd: string, fileCount: number) => void} */
function createTree(cwd, fileCount) {
  const runGit = (/** @type {string[]} */ args, input = "") =>
    execFileSync("git", args, { cwd, input, encoding: "utf8" });
  runGit(["init", "--quiet"]);
  const blobId = runGit(["hash-object", "-w", "--stdin"]).trim();
  const indexEntries = [];
  writeFileSync(join(cwd, ".gitignore"), GITIGNORE);
  writeFileSync(join(cwd, ".env"), "");
  for (let index = 0; index < fileCount / FILES_PER_DIRECTORY; index++) {
    const relativePath = `src/package${Math.floor(index / DIRECTORIES_PER_PARENT)}/module${index}`;
    const directory = join(cwd, relativePath);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "file0.ts"), "");
    // A hard link needs no inode.
    for (let fileIndex = 1; fileIndex < FILES_PER_DIRECTORY; fileIndex++) {
      linkSync(join(directory, "file0.ts"), join(directory, `file${fileIndex}.ts`));
    }
    for (let fileIndex = 0; fileIndex < FILES_PER_DIRECTORY; fileIndex++) {
      indexEntries.push(`100644 ${blobId}\t${relativePath}/file${fileIndex}.ts\n`);
    }
  }
  // Git inserts sorted entries in linear time, and opens no file.
  runGit(["update-index", "--index-info"], indexEntries.sort().join(""));
}

/** @type {(callback: () => void) => number} The minimum CPU milliseconds of `RUN_COUNT` runs. */
function measureCpuMs(callback) {
  const measureRun = () => {
    const baseline = process.cpuUsage();
    callback();
    const { user, system } = process.cpuUsage(baseline);
    return (user + system) / 1000;
  };
  return Math.min(...Array.from({ length: RUN_COUNT }, measureRun));
}

const fileCounts = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [5000, 50_000, 1_000_000];
for (const fileCount of fileCounts) {
  const cwd = mkdtempSync(join(tmpdir(), "traversal-"));
  try {
    createTree(cwd, fileCount);
    const allowedTools = ["Grep", "Bash(read-only)"];
    const policy = createPolicy({ cwd, allowedTools, disallowedTools: ["Read(secrets/**)", "Read(**/*.pem)"] });
    console.log(`${fileCount} files`);
    console.table(
      CALLS.map(([tool, input]) => ({
        call: input.command ?? tool,
        decision: policy.check(tool, input).decision,
        "CPU ms": Number(measureCpuMs(() => policy.check(tool, input)).toFixed(1)),
      })),
    );
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
