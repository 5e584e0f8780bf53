// The files that docs/recipes.md tells its reader to save.

import { readFileSync } from "node:fs";

const page = readFileSync(new URL("../../docs/recipes.md", import.meta.url), "utf8");

/** `{ name: content }`. The first line of each program is a comment with its file name. */
export const RECIPE_FILES = {
  ...Object.fromEntries([...page.matchAll(/^```js\n\/\/ (\S+)\n(.*?)^```/gms)].map(([, name, code]) => [name, code])),
  "policy.json": page.match(/^```json\n(.*?)^```/ms)[1],
};

/** The arguments of each `cortex-approvals` command on the page, keyed by subcommand. */
export const RECIPE_COMMANDS = Object.fromEntries(
  [...page.matchAll(/^npx cortex-approvals ((\w+) [^#\n]*)/gm)].map(([, text, subcommand]) => [
    subcommand,
    [...text.matchAll(/"([^"]*)"|\S+/g)].map(([word, quotedText]) => quotedText ?? word),
  ]),
);
