// A session whose CLI frames and handler answers the test sends one at a time.

import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { getFixturePath } from "./processes.js";
import { openSession } from "./session.js";

/** Maps a reply to a permission, hook or MCP request to `allow`, `deny`, `ran` or `undecided`. */
function getDecision(reply) {
  if (reply.result) return reply.result.isError ? "deny" : "ran";
  return reply.behavior ?? reply.hookSpecificOutput?.permissionDecision ?? "undecided";
}

function createManualCli(socket) {
  const [replyResolvers, receivedRequests] = [new Map(), []];
  const writeText = (text) => socket.write(text);
  const emitFrame = (frame) => writeText(`${JSON.stringify(frame)}\n`);
  createInterface({ input: socket })
    .on("error", () => {})
    .on("line", (line) => {
      const { type, request_id, request, response } = JSON.parse(line);
      if (type === "control_response") replyResolvers.get(response.request_id)?.(response.response);
      if (type !== "control_request") return;
      receivedRequests.push(request);
      emitFrame({ type: "control_response", response: { subtype: "success", request_id } });
    });
  const waitForReply = (id) => new Promise((resolve) => replyResolvers.set(id, resolve)).then(getDecision);
  const sendRequest = (body) => {
    const id = `r${replyResolvers.size}`;
    emitFrame({ type: "control_request", request_id: id, request: body });
    return waitForReply(id);
  };
  const sendHookCallback = (callback_id, tool_use_id, tool_name, tool_input, extraFields = {}) =>
    sendRequest({
      subtype: "hook_callback",
      callback_id,
      tool_use_id,
      input: { tool_name, tool_input, ...extraFields },
    });
  return {
    receivedRequests,
    writeText,
    emitFrame,
    waitForReply,
    sendPreToolUse: (...call) => sendHookCallback("PreToolUse", ...call),
    sendPostToolUse: (...call) => sendHookCallback("PostToolUse", ...call),
    requestPermission: (tool_name, resource, extraFields = {}) =>
      sendRequest({ subtype: "can_use_tool", tool_name, input: { action: "any", resource }, ...extraFields }),
    requestPermissionWithInput: (tool_name, input, extraFields = {}) =>
      sendRequest({ subtype: "can_use_tool", tool_name, input, ...extraFields }),
    runTool: (server_name, tool_name, args) =>
      sendRequest({ subtype: "mcp_tool_call", server_name, tool_name, arguments: args }),
    emitResult: (extraFields = {}) =>
      emitFrame({ type: "result", subtype: "success", is_error: false, ...extraFields }),
    emitTaskEvent: (subtype, task_id) => emitFrame({ type: "system", subtype, task_id }),
  };
}

/**
 * Opens a session on `relay-cli.cjs` and sends the first prompt. Each request method of `cli` resolves to the decision
 * in the SDK's reply.
 */
export async function startManualSession(options = {}) {
  const server = createServer({ noDelay: true }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const cli = once(server, "connection").then(([socket]) => createManualCli(socket));
  const env = { RELAY_PORT: String(server.address().port) };
  const session = await openSession({ cliPath: getFixturePath("cli/relay-cli.cjs"), env, ...options });
  await session.send("go");
  return { session, cli: await cli };
}

/**
 * Creates a handler or hook whose calls stay pending. `waitForCall(index)` resolves to `{ context, resolveAnswer }` for
 * the call at `index`.
 */
export function createDeferredHandler() {
  const calls = [];
  const handleCall = (...args) =>
    new Promise((resolveAnswer) => calls.push({ context: args[2] ?? args[1], resolveAnswer }));
  const waitForCall = (index) =>
    expect
      .poll(() => calls[index])
      .toBeDefined()
      .then(() => calls[index]);
  return Object.assign(handleCall, { calls, waitForCall });
}
