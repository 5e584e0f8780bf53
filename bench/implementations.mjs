// The three implementations under test, behind one interface. Each loader imports its implementation and resolves to
// `openSession(env, callbacks)`, which resolves to `{ send, events, close }`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { rules } from "./rules.mjs";
import { cliPath } from "./setup.mjs";

const buildHooksOption = (hook) => hook && { PreToolUse: [{ hooks: [hook] }] };
const createUserMessage = (content) => ({
  type: "user",
  session_id: "",
  parent_tool_use_id: null,
  message: { role: "user", content },
});

async function loadSdk() {
  const { createCortexCodeSession } = await import("cortex-code-agent-sdk");
  return async (env, { canUseTool, hook }) => {
    const session = await createCortexCodeSession({
      cliPath,
      env,
      ...rules,
      canUseTool,
      hooks: buildHooksOption(hook),
    });
    return { send: session.send, events: session.stream(), close: session.close };
  };
}

async function loadPeer() {
  const { query } = await import("@anthropic-ai/claude-agent-sdk/core");
  return async (env, { canUseTool, hook }) => {
    let resolvePrompt;
    const promptPromise = new Promise((resolve) => {
      resolvePrompt = resolve;
    });
    async function* generatePrompts() {
      yield createUserMessage(await promptPromise);
      await new Promise(() => {});
    }
    const options = {
      pathToClaudeCodeExecutable: cliPath,
      env: { ...process.env, ...env },
      canUseTool,
      hooks: buildHooksOption(hook),
    };
    const events = query({ prompt: generatePrompts(), options });
    await events.initializationResult();
    return { send: resolvePrompt, events, close: () => events.close() };
  };
}

/** The baseline: a minimal reader with no validation, rules or cleanup. */
async function loadBaseline() {
  return async (env, { canUseTool, hook }) => {
    const child = spawn(cliPath, { env, stdio: ["pipe", "pipe", "inherit"] });
    const writeFrame = (frame) => child.stdin.write(`${JSON.stringify(frame)}\n`);
    async function respondToRequest({ request_id, request }) {
      const response = await (request.callback_id === undefined
        ? canUseTool(request.tool_name, request.input)
        : hook(request.input));
      writeFrame({ type: "control_response", response: { subtype: "success", request_id, response } });
    }
    async function* readFrames() {
      let partialLine = "";
      for await (const chunk of child.stdout.setEncoding("utf8")) {
        const lines = chunk.split("\n");
        lines[0] = partialLine + lines[0];
        partialLine = lines.pop();
        for (const line of lines) {
          const frame = JSON.parse(line);
          if (frame.type === "control_request") respondToRequest(frame);
          else yield frame;
        }
      }
    }
    const events = readFrames();
    const hooks = hook && { PreToolUse: [{ hookCallbackIds: ["hook"] }] };
    writeFrame({ type: "control_request", request_id: "1", request: { subtype: "initialize", hooks } });
    await events.next();
    const exited = once(child, "exit");
    return { send: (text) => writeFrame(createUserMessage(text)), events, close: () => child.stdin.end() && exited };
  };
}

export const IMPLEMENTATIONS = { sdk: loadSdk, peer: loadPeer, baseline: loadBaseline };
