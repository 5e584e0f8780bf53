// Generates deterministic pseudo-random frames for the load CLI.

let seed = 1;
function getRandomInteger(upperBound) {
  seed = (seed * 48271) % 2147483647;
  return seed % upperBound;
}
const pickRandom = (choices) => choices[getRandomInteger(choices.length)];
const generateHex = (digitCount) =>
  Array.from({ length: digitCount }, () => getRandomInteger(16).toString(16)).join("");
const generateUuid = () => [8, 4, 4, 4, 12].map(generateHex).join("-");
export const generateArray = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index));

const WORDS = "the table has rows of orders by region and each query reads warehouse total 1024 (sum) select".split(
  " ",
);
const NON_ASCII_WORDS = ["région", "数据库", "naïve", "→", "😀"];
const generateWord = (includesNonAscii) =>
  includesNonAscii && getRandomInteger(12) === 0 ? pickRandom(NON_ASCII_WORDS) : pickRandom(WORDS);
const generateLine = (includesNonAscii) =>
  `${generateArray(4 + getRandomInteger(10), () => generateWord(includesNonAscii)).join(" ")}${pickRandom(["", "", "", ' "quoted"', "\tx"])}\n`;
const CORPORA = [false, true].map((includesNonAscii) =>
  generateArray(3000, () => generateLine(includesNonAscii)).join(""),
);

/** Generates `length` characters of multi-line text. */
export function generateText(length, includesNonAscii = false) {
  const corpus = CORPORA[Number(includesNonAscii)];
  const start = getRandomInteger(corpus.length >> 1);
  const source = start + length > corpus.length ? corpus.repeat(2 + length / corpus.length) : corpus;
  return source.slice(start, start + length).toWellFormed();
}

const session_id = generateUuid();
const createEvent = (type, fields) => ({ type, ...fields, session_id, parent_tool_use_id: null, uuid: generateUuid() });
const createAssistantEvent = (block) =>
  createEvent("assistant", {
    message: {
      id: `msg_${generateHex(12)}`,
      role: "assistant",
      model: "m",
      content: [block],
      usage: { input_tokens: getRandomInteger(9000), output_tokens: getRandomInteger(900) },
    },
  });

export function createDeltaEvent() {
  const deltaText = generateArray(1 + getRandomInteger(4), () => ` ${generateWord(true)}`).join("");
  return createEvent("stream_event", {
    event: { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: deltaText } },
  });
}

export const createToolResult = (content) =>
  createEvent("user", {
    message: {
      role: "user",
      content: [{ type: "tool_result", tool_use_id: `toolu_${generateHex(12)}`, content, is_error: false }],
    },
  });

export function createMixedEvent() {
  const bucket = getRandomInteger(20);
  if (bucket < 12) return createDeltaEvent();
  if (bucket < 14) return createAssistantEvent({ type: "text", text: generateText(40 + getRandomInteger(600), true) });
  if (bucket < 17) return createToolResult(generateText(getRandomInteger(6000), getRandomInteger(4) === 0));
  if (bucket === 17) {
    return createEvent("system", {
      subtype: "task_progress",
      task_id: generateHex(8),
      description: generateText(40),
      usage: { tool_uses: getRandomInteger(50) },
    });
  }
  const input = pickRandom([
    { command: generateText(50) },
    { file_path: `/src/${generateHex(6)}.ts`, limit: getRandomInteger(500) },
    { sql: generateText(200) },
  ]);
  return createAssistantEvent({ type: "tool_use", id: `toolu_${generateHex(12)}`, name: "tool", input });
}

export const createControlRequest = (request) => ({ type: "control_request", request_id: generateUuid(), request });
export const createPermissionRequest = (resource) =>
  createControlRequest({
    subtype: "can_use_tool",
    tool_name: "Bash",
    input: { action: "execute_command", resource },
    tool_use_id: generateUuid(),
  });

export function createPreToolUseRequest(tool_name, tool_input) {
  const tool_use_id = generateUuid();
  const input = {
    session_id,
    transcript_path: "",
    cwd: "/",
    hook_event_name: "PreToolUse",
    tool_name,
    tool_input,
    tool_use_id,
  };
  return createControlRequest({ subtype: "hook_callback", callback_id: "$HOOK", input, tool_use_id });
}

/** The five frames of a complete `Write` call, in the order that the load CLI's `calls` mode expects. */
export function createWriteCallFrames(file_path, content) {
  const [tool_input, tool_use_id] = [{ file_path, content }, `toolu_${generateHex(12)}`];
  const createHookRequest = (hook_event_name, callback_id, extraFields) => {
    const input = { session_id, transcript_path: "", cwd: "/", hook_event_name, tool_name: "write", tool_input };
    return createControlRequest({
      subtype: "hook_callback",
      callback_id,
      input: { ...input, tool_use_id, ...extraFields },
      tool_use_id,
    });
  };
  const permissionInput = { action: "file_write", resource: file_path };
  return [
    createAssistantEvent({ type: "tool_use", id: tool_use_id, name: "write", input: tool_input }),
    createHookRequest("PreToolUse", "$HOOK"),
    createControlRequest({
      subtype: "can_use_tool",
      tool_name: "Write",
      input: permissionInput,
      tool_use_id: generateUuid(),
    }),
    createHookRequest("PostToolUse", "$AFTER", { tool_response: "ok" }),
    createEvent("user", {
      message: { role: "user", content: [{ type: "tool_result", tool_use_id, content: "ok", is_error: false }] },
    }),
  ];
}
