// Timing, statistics and table output for the benchmarks.

import { readFileSync } from "node:fs";

/** Returns the text content of `event` that a consumer would display. */
export function getEventText(event) {
  if (event.type === "stream_event") return event.event.delta.text;
  const block = event.message?.content[0];
  return block?.text ?? block?.content ?? "";
}

export function getPercentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * fraction)];
}

export const getMedian = (values) => getPercentile(values, 0.5);

/** The CPU time of the calling thread, in milliseconds. */
const getThreadCpuMs = () => Number.parseInt(readFileSync("/proc/thread-self/schedstat", "utf8"), 10) / 1e6;

/** Reads a numeric `field` of `/proc/self/status`, such as `Threads` or `VmHWM` (in KiB). */
export const readProcessStatus = (field) =>
  Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync("/proc/self/status", "utf8"))[1]);

/** `main` is the CPU time of the JS thread, and `cpu` that of all threads of this process, which excludes the CLIs. */
export async function measureDuration(runWorkload) {
  const [startUsage, startCpuMs, startWallMs] = [process.cpuUsage(), getThreadCpuMs(), performance.now()];
  const result = await runWorkload();
  const [wall, main] = [performance.now() - startWallMs, getThreadCpuMs() - startCpuMs];
  const { user, system } = process.cpuUsage(startUsage);
  return { wall, main, cpu: (user + system) / 1000, result };
}

export const formatNumber = (value) =>
  value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });

export function printRow(...cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

export function printHeading(...cells) {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}
