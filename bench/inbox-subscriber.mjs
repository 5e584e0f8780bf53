// A new process that subscribes to the store at a URL. It prints its timing after a given number of `pending` events.

import { createApprovalInbox } from "cortex-code-agent-sdk";
import { openStore } from "../__test__/fixtures/hosts/inbox-store.mjs";

const [url, expectedCount] = process.argv.slice(2);
const { store, closeClient } = await openStore(url, "bench");
const startMs = performance.now();
let [eventCount, peakHeapBytes] = [0, 0];
const unsubscribe = createApprovalInbox({ store }).admin.subscribe(({ type }) => {
  peakHeapBytes = Math.max(peakHeapBytes, process.memoryUsage().heapUsed);
  if (type !== "pending" || ++eventCount < Number(expectedCount)) return;
  console.log(JSON.stringify({ wallMs: performance.now() - startMs, peakHeapBytes }));
  unsubscribe();
  closeClient();
});
