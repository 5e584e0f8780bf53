import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { createScriptedCli } from "../session.js";
import { createBashCall } from "../tool-calls.js";
import { OWNER_SCOPE } from "./helpers.js";

/** Starts a child process whose session creates one inbox request for a shell command. */
export function startReplica(options) {
  const cli = createScriptedCli([[createBashCall("make deploy")]]);
  const settings = JSON.stringify({ cliPath: cli.path, scope: OWNER_SCOPE, ...options });
  const child = spawn(process.execPath, ["__test__/fixtures/hosts/inbox-replica.mjs", settings], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    cli,
    sendSignal: (name) => child.kill(name),
    result: once(createInterface(child.stdout), "line").then(([line]) => JSON.parse(line)),
    exited: once(child, "exit").then(([code]) => code),
  };
}
