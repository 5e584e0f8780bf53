// Builds the import graphs of src/ and js/ from their source text. A graph maps each file to the files that it imports.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";

const ROOT = join(__dirname, "../..");

/** Maps each path, relative to `directory` and with forward slashes, to the file's text. */
function readSources(directory, extension) {
  const paths = readdirSync(join(ROOT, directory), { recursive: true }).filter((path) => path.endsWith(extension));
  return new Map(paths.map((path) => [path.replaceAll("\\", "/"), readFileSync(join(ROOT, directory, path), "utf8")]));
}

/** The files of src/ without test modules, comments and string literals. */
export function readRustSources() {
  const nonCode = /r(#*)"[\s\S]*?"\1|b?"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'|\/\/.*/g;
  const sources = [...readSources("src", ".rs")].filter(([path]) => !/(^|\/)(tests|typescript)(\/|\.rs$)/.test(path));
  return new Map(
    sources.map(([path, text]) => [
      path,
      text.replace(nonCode, "").replace(/^#\[cfg\(test\)\]\nmod \w+ \{[\s\S]*/m, ""),
    ]),
  );
}

/** Expands `a::{b, c::{self, d}}` to `a::b`, `a::c::self` and `a::c::d`. */
function expandUseTree(tree) {
  const group = /((?:\w+::)*)\{([^{}]*)\}/.exec(tree);
  if (!group) return tree.split(",").filter(Boolean);
  const items = group[2].split(",").filter(Boolean);
  return expandUseTree(tree.replace(group[0], items.map((item) => group[1] + item).join(",")));
}

/** An import of a re-exported item is an edge to the module that re-exports it. */
export function buildRustGraph(sources = readRustSources()) {
  const getModulePath = (path) =>
    path
      .replace(/\/?\b(mod|lib)\.rs$|\.rs$/, "")
      .split("/")
      .filter(Boolean);
  const filesByModule = new Map([...sources.keys()].map((path) => [getModulePath(path).join("::"), path]));
  const resolvePath = (modulePath, itemPath) => {
    const segments = itemPath.split("::");
    let current = segments[0] === "crate" ? [] : modulePath;
    for (const segment of segments.filter((name) => name !== "crate" && name !== "self")) {
      const next = segment === "super" ? current.slice(0, -1) : [...current, segment];
      if (!filesByModule.has(next.join("::"))) {
        // A module that `#[path]` selects by platform has no file of its own name.
        if (sources.get(filesByModule.get(current.join("::"))).includes(`mod ${segment};`)) return undefined;
        break;
      }
      current = next;
    }
    return filesByModule.get(current.join("::"));
  };
  return new Map(
    [...sources].map(([path, text]) => {
      const useStatement = /\buse ([^;]+);/g;
      const trees = [...text.matchAll(useStatement)].map(([, tree]) => tree.replace(/ as \w+|\s/g, ""));
      const inlinePaths = text.replace(useStatement, "").match(/(?<![\w:])\w+(?:::\w+)+/g) ?? [];
      const itemPaths = [...trees.flatMap(expandUseTree), ...inlinePaths];
      const targets = itemPaths.map((itemPath) => resolvePath(getModulePath(path), itemPath));
      return [path, [...new Set(targets)].filter((target) => target && target !== path)];
    }),
  );
}

/** Includes type-only and dynamic imports. */
export function buildTypeScriptGraph() {
  return new Map(
    [...readSources("js", ".ts")].map(([path, text]) => {
      const specifiers = [...text.matchAll(/(?:from |import ?\(?|require\()"(\.[^"]+)\.js"/g)];
      const targets = specifiers.map(([, specifier]) => `${posix.join(dirname(path), specifier)}.ts`);
      return [path, [...new Set(targets)].filter((target) => existsSync(join(ROOT, "js", target)))];
    }),
  );
}

/** Returns one cycle for each back edge, as `a -> b -> a`. */
export function findCycles(graph) {
  const [cycles, visited] = [[], new Set()];
  const visitFile = (path, stack) => {
    if (stack.includes(path)) cycles.push([...stack.slice(stack.indexOf(path)), path].join(" -> "));
    if (visited.has(path)) return;
    visited.add(path);
    for (const target of graph.get(path)) visitFile(target, [...stack, path]);
  };
  for (const path of graph.keys()) visitFile(path, []);
  return cycles;
}

/**
 * Returns each import that points to a later entry of `layers`, and each file that is in no layer.
 * A layer is a file or directory name directly below `prefix`.
 */
export function findLayerViolations(graph, prefix, layers) {
  const getLayerIndex = (path) => layers.indexOf(path.slice(prefix.length).split(/[/.]/)[0]);
  return [...graph]
    .filter(([path]) => path.startsWith(prefix))
    .flatMap(([path, targets]) => {
      if (getLayerIndex(path) < 0) return [`${path} is in no layer`];
      const isLater = (target) => target.startsWith(prefix) && getLayerIndex(target) > getLayerIndex(path);
      return targets.filter(isLater).map((target) => `${path} -> ${target}`);
    });
}
