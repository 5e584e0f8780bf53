import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { createTempDirectory } from "./files.js";
import { getFixturePath } from "./processes.js";
import { createScriptedCli } from "./session.js";

/** Runs the scripted `turns` in a real terminal, on a dedicated tmux server. `"$@"` in `shellLine` is the host. */
export function startTmuxSession(
  turns,
  { columns = 80, rows = 24, reader = "none", options = {}, shellLine = '"$@"' } = {},
) {
  const directory = createTempDirectory();
  const cli = createScriptedCli(turns);
  const settingsPath = join(directory, "settings.json");
  writeFileSync(settingsPath, JSON.stringify({ cliPath: cli.path, reader, options }));
  const runTmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(directory, "socket"), ...args.map(String)], {
      encoding: "utf8",
      env: { ...process.env, LC_ALL: "C.UTF-8" },
    });
  const hostCommand = [process.execPath, getFixturePath("hosts/terminal-chat.mjs"), settingsPath];
  runTmux(
    "new-session",
    "-d",
    "-x",
    columns,
    "-y",
    rows,
    "sh",
    "-c",
    `${shellLine}; echo "[exit $?]"; read _`,
    "sh",
    ...hostCommand,
  );
  onTestFinished(() => void runTmux("kill-server"));

  const capturePane = (...flags) => runTmux("capture-pane", "-p", ...flags).trimEnd();
  return {
    cli,
    runTmux,
    captureScreen: () => capturePane(),
    /** Returns the scrollback and the visible screen. */
    captureScrollback: () => capturePane("-S", "-"),
    /** Waits until the screen contains `expected`, then sends `keys`, which are tmux key names. */
    async waitForTextAndPressKeys(expected, ...keys) {
      await expect.poll(() => capturePane(), { interval: 40 }).toContain(expected);
      if (keys.length > 0) runTmux("send-keys", ...keys);
    },
    sendSignal(signalName) {
      const shellPid = runTmux("display-message", "-p", "#{pane_pid}").trim();
      process.kill(Number(execFileSync("pgrep", ["-P", shellPid], { encoding: "utf8" })), signalName);
    },
  };
}
