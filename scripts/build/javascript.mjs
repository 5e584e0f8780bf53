import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { repositoryRoot, runCommand } from "./run-command.mjs";

const CORE_BUNDLE = join("core", "index.js");

/** Compiles js/ into dist/. */
export async function buildJavaScript() {
  runCommand(process.execPath, [join(repositoryRoot, "node_modules", "typescript", "bin", "tsc")]);
  await bundleCore();
  for (const name of readdirSync(join(repositoryRoot, "dist"), { recursive: true, encoding: "utf8" })) {
    if (!/\.(d\.ts|js)$/.test(name)) continue;
    const outputPath = join(repositoryRoot, "dist", name);
    // tsc does not delete the output of a deleted source file, and `npm pack` would include it.
    const isStale = !existsSync(join(repositoryRoot, "js", name.replace(/\.(d\.ts|js)$/, ".ts")));
    const isInBundle = name.endsWith(".js") && dirname(name) === dirname(CORE_BUNDLE) && name !== CORE_BUNDLE;
    if (isStale || isInBundle) rmSync(outputPath);
    else if (name.endsWith(".js")) rewriteBuiltinRequires(outputPath);
  }
}

/** Bundles js/core/ into one file. The header of js/core/index.ts gives the reason. */
async function bundleCore() {
  // A dynamic import, because `installDependencies` may have installed rolldown during this run.
  const { build } = await import("rolldown");
  await build({
    input: join(repositoryRoot, "js", "core", "index.ts"),
    cwd: repositoryRoot,
    platform: "node",
    external: ["../../package.json"],
    makeAbsoluteExternalsRelative: false,
    output: { file: join(repositoryRoot, "dist", CORE_BUNDLE), format: "cjs", strict: true },
  });
}

/**
 * Replaces `require("node:…")` in `file` with `process.getBuiltinModule`, because `require` is undefined in an ES
 * module bundle.
 * @param {string} file
 */
function rewriteBuiltinRequires(file) {
  const compiledSource = readFileSync(file, "utf8");
  const rewrittenSource = compiledSource.replace(
    /^((?:const|let) \w+ = )require(\("node:.+"\);)$/gm,
    "$1process.getBuiltinModule$2",
  );
  if (rewrittenSource !== compiledSource) writeFileSync(file, rewrittenSource);
}
