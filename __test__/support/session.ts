import { createCortexCodeSession } from "cortex-code-agent-sdk";
import { type Quirks, type Step, scriptedCli } from "cortex-code-agent-sdk/testing";
import { onTestFinished, vi } from "vitest";

export const BYPASS_OPTIONS = { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true };

export const createUserMessage = (content, overrides = {}) => ({
  type: "user",
  message: { role: "user", content },
  ...overrides,
});

/** Creates a scripted CLI that is disposed when the test finishes. */
export function createScriptedCli(turns: Step[][] = [], quirks: Quirks = {}) {
  const cli = scriptedCli({ turns, quirks });
  onTestFinished(cli.dispose);
  return cli;
}

/** Creates a session that is closed when the test finishes. */
export async function openSession(options) {
  const session = await createCortexCodeSession(options);
  onTestFinished(session.close);
  return session;
}

/** Reads `session.stream()` up to and including the next `result` event. */
export async function readUntilResult(session) {
  const events = [];
  for await (const event of session.stream()) {
    events.push(event);
    if (event.type === "result") break;
  }
  return events;
}

/** Opens a session on a scripted CLI that runs `turns`. `runTurn()` sends a prompt and resolves to its events. */
export async function startScriptedSession(turns: Step[][], options = {}, quirks: Quirks = {}) {
  const cli = createScriptedCli(turns, quirks);
  const session = await openSession({ cliPath: cli.path, ...options });
  const runTurn = async (prompt = "go") => {
    await session.send(prompt);
    return readUntilResult(session);
  };
  const getFrames = () => cli.launches()[0].frames;
  return {
    cli,
    session,
    runTurn,
    getFrames,
    getRanFlags: () => cli.calls().map((call) => call.ran),
    getRequests: (subtype) =>
      getFrames().flatMap((frame) => (frame.request?.subtype === subtype ? [frame.request] : [])),
    getReplies: () => getFrames().flatMap((frame) => (frame.type === "control_response" ? [frame.response] : [])),
  };
}

/** Runs `steps` as the only turn of a new session, and resolves after its `result` event. */
export async function runScriptedTurn(steps: Step[], options = {}, quirks: Quirks = {}) {
  const started = await startScriptedSession([steps], options, quirks);
  const events = await started.runTurn();
  return { ...started, events, calls: started.cli.calls(), ran: started.getRanFlags() };
}

/** Mocks `process.emitWarning` until the test finishes, and returns the array that collects the messages. */
export function captureWarnings() {
  const warnings = [];
  const spy = vi.spyOn(process, "emitWarning").mockImplementation((warning) => {
    const message = warning.message ?? warning;
    // This warning depends on the environment of the machine that runs the tests.
    if (!String(message).startsWith("Environment variables that may hold secrets")) warnings.push(message);
  });
  onTestFinished(() => spy.mockRestore());
  return warnings;
}
