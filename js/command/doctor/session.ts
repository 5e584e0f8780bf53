// Sends the `doctor` prompts to the CLI. The assumptions are checked afterwards, from the wire log.

import { setTimeout as delay } from "node:timers/promises";
import type * as Api from "../../../index.js";
import { createCortexCodeSession } from "../../core/index.js";
import { createSdkMcpServer, tool } from "../../mcp.js";
import { ProbePermissions } from "./permissions.js";
import { PROMPTS, type ProbePrompt } from "./probes.js";

const PROMPT_TIMEOUT_MS = 180_000;
/** Twice the number of turns that the longest prompt needs. Bounds the cost of an agent that retries denied calls. */
const MAX_TURNS = 16;
/** The time to wait for a second result after the interrupt. */
const SECOND_RESULT_WAIT_MS = 1000;

type SessionOptions = Api.CortexCodeSessionOptions & { cwd: string };

export async function openSession(options: SessionOptions): Promise<Api.CortexCodeSession> {
  const permissions = new ProbePermissions(options.cwd, () => session.interrupt());
  const echoTool = tool("echo", "Returns its text.", { text: { type: "string" } }, ({ text }) => ({
    content: [{ type: "text", text: String(text) }],
  }));
  // The CLI sends hook requests only for registered events, so a no-op hook is needed to log them.
  const noOpHooks = [{ hooks: [() => {}] }];
  const session: Api.CortexCodeSession = await createCortexCodeSession({
    ...options,
    maxTurns: MAX_TURNS,
    canUseTool: permissions.canUseTool,
    hooks: {
      PreToolUse: [{ hooks: [permissions.onPreToolUse] }],
      PostToolUse: noOpHooks,
      PostToolUseFailure: noOpHooks,
    },
    mcpServers: { doctor: createSdkMcpServer({ name: "doctor", tools: [echoTool] }) },
  });
  return session;
}

/** Resolves to the errors of the failed turns. Rejects if the CLI exits or a prompt exceeds `PROMPT_TIMEOUT_MS`. */
export async function runPrompts(
  session: Api.CortexCodeSession,
  onStart: (prompt: ProbePrompt) => void,
): Promise<string[]> {
  const errors: string[] = [];
  let mode: Api.PermissionMode = "default";
  for (const prompt of PROMPTS) {
    onStart(prompt);
    if (prompt.mode !== mode) {
      // If the CLI rejects the mode, one assumption is inconclusive and the others can still be checked.
      await session.setPermissionMode(prompt.mode).catch(() => {});
      mode = prompt.mode;
    }
    const result = await runPrompt(session, prompt);
    if (result.is_error) errors.push(String(result.errors ?? ""));
  }
  await delay(SECOND_RESULT_WAIT_MS);
  // Any response, including an error, shows that the CLI process is still running.
  await session.mcpServerStatus().catch(() => {});
  return errors;
}

async function runPrompt(session: Api.CortexCodeSession, { title, text }: ProbePrompt): Promise<Api.SDKResultMessage> {
  const timeoutTimer = setTimeout(session.close, PROMPT_TIMEOUT_MS);
  try {
    for await (const event of session.turn(text)) if (event.type === "result") return event;
    throw new Error(`The CLI did not finish the prompt about ${title} within ${PROMPT_TIMEOUT_MS / 1000} s.`);
  } finally {
    clearTimeout(timeoutTimer);
  }
}
