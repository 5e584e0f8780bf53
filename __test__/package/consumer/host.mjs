import { runSession } from "./run-session.mjs";

// A CommonJS bundle does not support top-level `await`.
runSession().then(console.log);
