// The public types, and all code in README.md and docs/, compile under `strict`.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";

const root = fileURLToPath(new URL("../../..", import.meta.url));
const readRepositoryFile = (...path) => readFileSync(join(root, ...path), "utf8");

/** Compiles `[name, code]` pairs inside the package, so that self-referencing imports resolve. Returns tsc's errors. */
function compileModules(modules) {
  mkdirSync(join(root, "target"), { recursive: true });
  const directory = mkdtempSync(join(root, "target", "types-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const [name, code] of modules) writeFileSync(join(directory, `${name}.mts`), code);
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    target: "es2022",
    types: ["node"],
    skipLibCheck: false,
  };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = spawnSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "-p", directory], {
    encoding: "utf8",
  });
  return tsc.status === 0 ? "" : `tsc failed:\n${tsc.stdout}${tsc.stderr}`;
}

it("programs written for the vendor's API compile", () => {
  const names = readdirSync(join(root, "__test__/fixtures/types"));
  expect(compileModules(names.map((name) => [name, readRepositoryFile("__test__/fixtures/types", name)]))).toBe("");
});

it("the code in the README and docs compiles", () => {
  const pages = [
    "README.md",
    ...readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
  ];
  const blocks = pages.flatMap((page) =>
    [...readRepositoryFile(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
      `${page.replace("/", "-")}-${index + 1}`,
      code,
    ]),
  );
  expect(blocks.length).toBeGreaterThan(5);
  expect(compileModules(blocks)).toBe("");
});

it("a type error is reported", () => {
  expect(compileModules([["wrong", 'import { query } from "cortex-code-agent-sdk"; query({ prompt: 1 });']])).toContain(
    "TS2322",
  );
});

it("the package exports the values that index.d.ts declares, and no others", () => {
  const declared = [...readRepositoryFile("index.d.ts").matchAll(/^export (?:function|const|class) (\w+)/gm)].map(
    ([, name]) => name,
  );
  const exported = Object.keys(createRequire(import.meta.url)("cortex-code-agent-sdk"));
  expect(exported.sort()).toEqual(declared.sort());
  expect(exported).toEqual([
    "CortexCodeError",
    "createApprovalInbox",
    "createCortexCodeSession",
    "createPolicy",
    "createSdkMcpServer",
    "createSession",
    "forkSession",
    "loadPermissions",
    "query",
    "tool",
  ]);
});

it("every exported name has a doc comment", () => {
  expect(readRepositoryFile("index.d.ts").match(/(?<!\*\/\n)^export \w.*/gm)).toBeNull();
});
