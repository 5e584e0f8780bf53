import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";

export const WEB_SERVER_PATH = "examples/web/server.mjs";

/** Runs the web example until the test ends. `url` is the printed link, including the access key. */
export async function startWebExample(args = [], env = {}) {
  const child = spawn(process.execPath, [WEB_SERVER_PATH, "--port", "0", ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const stopServer = async () => {
    child.kill();
    await exited;
  };
  onTestFinished(stopServer);
  let startupOutput = "";
  for await (const line of createInterface(child.stdout)) {
    startupOutput += `${line}\n`;
    if (line.startsWith("Open ")) return { url: line.slice("Open ".length), startupOutput, stopServer };
  }
  throw new Error(`${WEB_SERVER_PATH} closed stdout without printing its URL:\n${startupOutput}`);
}
