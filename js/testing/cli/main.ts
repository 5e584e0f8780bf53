// The scripted CLI's entry point: `main.js <directory> <flags…>`. It shares no decision code with the SDK.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Script } from "../script.js";
import { Channel, type Frame } from "./channel.js";
import { Controls } from "./controls.js";
import { ToolNames } from "./names.js";
import { CliState } from "./state.js";
import { Turn } from "./turn.js";

const [directory = "", ...args] = process.argv.slice(2);
if (args.includes("--version") || args.includes("-v")) {
  console.log("Cortex Code v1.0.35 (scripted)");
  process.exit();
}

const { turns = [], quirks }: Script = JSON.parse(readFileSync(join(directory, "script.json"), "utf8"));
const channel = new Channel(directory);
const state = new CliState(channel, args, quirks);
const prompts: string[] = [];
let turn: Turn | undefined;
const controls = new Controls(state, () => turn?.interruptTurn());

function emitInitEvent(): void {
  state.emitEvent({
    type: "system",
    subtype: "init",
    cwd: process.cwd(),
    model: state.model,
    tools: ToolNames.ids,
    mcp_servers: controls.getServerStatuses().map(({ name, status }) => ({ name, status })),
    permissionMode: state.mode,
  });
}

async function runQueuedPrompts(): Promise<void> {
  for (let prompt = prompts.shift(); prompt !== undefined; prompt = prompts.shift()) {
    turn = new Turn(state);
    const results = await turn.runPrompt(prompt, () => turns.shift());
    if (state.quirks.foldsPrompts) prompts.length = 0;
    for (const result of results) state.emitEvent(result);
  }
  turn = undefined;
}

function handleFrame(frame: Frame): void {
  channel.appendToJournal({ frame });
  if (frame.type === "control_response") channel.receiveResponse(frame.response);
  if (frame.type === "control_request") controls.handleRequest(frame);
  if (frame.request?.subtype === "initialize" && !state.quirks.initBeforeHandshake) emitInitEvent();
  if (frame.type === "user") {
    const { content } = frame.message;
    prompts.push(typeof content === "string" ? content : content.map((block: Frame) => block.text ?? "").join(""));
    if (!turn) void runQueuedPrompts();
  }
}

channel.appendToJournal({ launch: { args, cwd: process.cwd(), env: process.env as Record<string, string> } });
if (state.quirks.initBeforeHandshake) emitInitEvent();

// `readline` is unsuitable, because newer Node versions also split lines at U+2028.
let partialLine = "";
process.stdin.setEncoding("utf8").on("data", (text: string) => {
  const lines = text.split("\n");
  lines[0] = partialLine + lines[0];
  partialLine = lines.pop() ?? "";
  for (const line of lines) if (line.trim()) handleFrame(JSON.parse(line));
});
// After EOF, every request is abandoned. The process exits once the running turn finishes.
process.stdin.on("end", () => channel.endInput());
process.stdout.on("error", () => process.exit(1));
