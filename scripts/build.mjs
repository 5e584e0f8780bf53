// Installs missing dependencies, then builds the JavaScript into dist/ and the addon into native/. Each step is
// incremental.
//
// package.json runs this as `prepack` and `postprepare`. It has no `prepare`, which npm 11 reports as an unapproved
// install script of a tarball. A git install runs `npm install` in its clone, which runs `postprepare`.

import { buildAddon, requireCargo } from "./build/addon.mjs";
import { installDependencies } from "./build/dependencies.mjs";
import { buildJavaScript } from "./build/javascript.mjs";

// The release workflow passes `--without-addon`, because it builds the binaries in separate jobs.
const withAddon = !process.argv.includes("--without-addon");

if (withAddon) requireCargo();
installDependencies();
await buildJavaScript();
if (withAddon) await buildAddon();
