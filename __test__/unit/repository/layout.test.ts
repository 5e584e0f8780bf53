// Checks the structure that docs/architecture.md describes.

import { describe, expect, it } from "vitest";
import {
  buildRustGraph,
  buildTypeScriptGraph,
  findCycles,
  findLayerViolations,
  readRustSources,
} from "../../support/import-graph.js";

const rustSources = readRustSources();
const graphs = { src: buildRustGraph(rustSources), js: buildTypeScriptGraph() };

/** Each entry imports only from those before it. */
const LAYERS = [
  [
    "src",
    "",
    "sync error json name_matching secrets settings_json log_file policy audit wire trust sandbox options replay session process driver node lib",
  ],
  [
    "src",
    "policy/",
    "base fs traversal git tool syntax specs analysis rules evaluation suggestion settings evaluator cli_defaults path_rules engine mod",
  ],
  ["js", "", "core call-view mcp policy inbox redis postgres terminal index testing command"],
  ["js", "inbox/", "model store cluster operations index"],
];

describe("the import checker", () => {
  it("finds grouped, relative and inline imports, in code only", () => {
    const graph = buildRustGraph(
      new Map([
        ["lib.rs", "mod a; mod b;"],
        ["a/mod.rs", "pub use inner::Item;"],
        ["a/inner.rs", "use crate::{b::{self, Other}};"],
        ["b.rs", "fn run() { super::a::Item::new(); }"],
      ]),
    );
    expect(findCycles(graph)).toEqual(["a/mod.rs -> a/inner.rs -> b.rs -> a/mod.rs"]);
    expect(findLayerViolations(graph, "", ["a", "b"])).toEqual(["lib.rs is in no layer", "a/inner.rs -> b.rs"]);
    expect([...rustSources.values()].join("")).not.toMatch(/\/\/\/|No rule allows/);
  });

  it("finds the imports of the real source", () => {
    expect(graphs.src.get("policy/engine.rs")).toContain("policy/rules/mod.rs");
    expect(graphs.js.get("policy.ts")).toContain("core/index.ts");
  });
});

it.each(["src", "js"])("%s has no import cycle", (root) => {
  expect(findCycles(graphs[root])).toEqual([]);
});

it.each(LAYERS)("imports in %s/%s follow the order of its layers", (root, prefix, layers) => {
  expect(findLayerViolations(graphs[root], prefix, layers.split(" "))).toEqual([]);
});

const findRustFiles = (prefix, pattern) =>
  [...rustSources].filter(([path, text]) => path.startsWith(prefix) && pattern.test(text)).map(([path]) => path);

it("one file implements Session, and src/session uses neither the file system nor a clock", () => {
  expect(findRustFiles("session/", /^impl Session /m)).toHaveLength(1);
  expect(findRustFiles("session/", /std::fs|::now\(\)/)).toEqual([]);
});

it("the syntax stage does not use the file system", () => {
  expect(findRustFiles("policy/syntax/", /\bfs::/)).toEqual([]);
});
