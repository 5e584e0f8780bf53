import { isMainThread, parentPort, Worker } from "node:worker_threads";

if (isMainThread) {
  new Worker(new URL(import.meta.url)).on("message", (subtype) => console.log(subtype));
} else {
  const { runSession } = await import("./run-session.mjs");
  parentPort.postMessage(await runSession());
}
