// The `wide` benchmark: measures the remaining APIs at a small size, a large size and ten times the large size.
// Superlinear growth is a bug.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createCortexCodeSession, createPolicy, createSdkMcpServer, query, tool } from "cortex-code-agent-sdk";
import { z } from "zod";
import {
  createControlRequest,
  createMixedEvent,
  createPermissionRequest,
  createPreToolUseRequest,
  generateArray,
  generateText,
} from "./frames.mjs";
import { formatNumber, getEventText, getMedian, measureDuration, printHeading, printRow } from "./measure.mjs";
import { rules } from "./rules.mjs";
import { cliPath, outputDirectory, prepareLoad } from "./setup.mjs";

async function readTurn(events) {
  let characters = 0;
  for await (const event of events) {
    if (event.type === "result") return { ...event, characters };
    characters += getEventText(event).length;
  }
  throw new Error("The event stream ended without a `result` event.");
}

/** Resolves to the turn's wall time and its result. */
async function measureTurn(env, options = {}, prompt = "go") {
  const session = await createCortexCodeSession({
    cliPath,
    env,
    ...rules,
    canUseTool: () => ({ behavior: "allow" }),
    ...options,
  });
  const measurement = await measureDuration(() => session.send(prompt).then(() => readTurn(session.stream())));
  await session.close();
  return measurement;
}

/** Resolves to the median response latency as measured by the CLI, in µs. */
async function measureRoundTrip(createRequest, bytes, options) {
  const { result } = await measureTurn(
    prepareLoad("wide", generateArray(bytes > 1e5 ? 15 : 2000, createRequest), "ask"),
    options,
  );
  assert.equal(result.deniedCount, 0);
  return getMedian(result.latenciesMicros);
}

/** Generates events with varying key order, and more distinct shapes than the events in compare.mjs. */
function createIrregularEvent(index) {
  const entries = Object.entries({ ...createMixedEvent(), [`extra${index % 1000}`]: [index, { at: index / 7 }] });
  return Object.fromEntries(index % 2 ? entries.reverse() : entries);
}

const policy = createPolicy(rules);

/** Returns the median latency of `policy.check`, in µs. */
function measureVerdict(toolName, input, expectedDecision) {
  assert.equal(policy.check(toolName, input).decision, expectedDecision);
  const roundCount = JSON.stringify(input).length > 5000 ? 7 : 2000;
  const measureOneCheck = () => {
    const start = performance.now();
    policy.check(toolName, input);
    return (performance.now() - start) * 1000;
  };
  return getMedian(generateArray(roundCount, measureOneCheck));
}

const repeatToLength = (fragment, bytes) => fragment.repeat(Math.max(1, Math.floor(bytes / fragment.length)));
const echoTool = tool("echo", "Returns its text", { text: z.string() }, (input) => ({
  content: [{ type: "text", text: input.text }],
}));
const mcpServers = { local: createSdkMcpServer({ name: "local", tools: [echoTool] }) };
const auditLog = join(outputDirectory, "audit.jsonl");
const EVENT_COUNTS = [2000, 20_000, 200_000];
const PAYLOAD_SIZES = [100, 1e6, 1e7];
const SUBJECT_SIZES = [100, 1e5, 1e6];

const WORKLOADS = [
  [
    "session.stream(), mixed events, ms",
    EVENT_COUNTS,
    async (size) => (await measureTurn(prepareLoad("wide", generateArray(size, createMixedEvent)))).wall,
  ],
  [
    "session.stream(), 1,000s of shapes, ms",
    EVENT_COUNTS,
    async (size) => (await measureTurn(prepareLoad("wide", generateArray(size, createIrregularEvent)))).wall,
  ],
  [
    "query(), mixed events, start to end, ms",
    EVENT_COUNTS,
    async (size) => {
      const options = { cliPath, env: prepareLoad("wide", generateArray(size, createMixedEvent)), ...rules };
      return (await measureDuration(() => readTurn(query({ prompt: "go", options })))).wall;
    },
  ],
  [
    "send(), bytes of prompt, ms",
    [100, 1e7, 1e8],
    async (size) => (await measureTurn(prepareLoad("wide", []), {}, generateText(size, true))).wall,
  ],
  [
    "canUseTool, bytes of input, µs",
    PAYLOAD_SIZES,
    (size) => measureRoundTrip(() => createPermissionRequest(`echo '${repeatToLength("word ", size)}'`), size),
  ],
  [
    "hook, bytes of input, µs",
    PAYLOAD_SIZES,
    (size) =>
      measureRoundTrip(
        () => createPreToolUseRequest("write", { file_path: "/a", content: generateText(size, true) }),
        size,
        {
          hooks: { PreToolUse: [{ hooks: [() => {}] }] },
        },
      ),
  ],
  [
    "in-process MCP call, bytes each way, µs",
    PAYLOAD_SIZES,
    (size) =>
      measureRoundTrip(
        () =>
          createControlRequest({
            subtype: "mcp_tool_call",
            server_name: "local",
            tool_name: "echo",
            arguments: { text: generateText(size) },
          }),
        size,
        { mcpServers, allowedTools: [...rules.allowedTools, "mcp__local"] },
      ),
  ],
  [
    "rule verdict, bytes of command, µs",
    SUBJECT_SIZES,
    (size) =>
      measureRoundTrip(() => createPermissionRequest(`npm test -- ${repeatToLength("case ", size - 20)}`), size),
  ],
  [
    "the same with auditLog, µs",
    SUBJECT_SIZES,
    (size) =>
      measureRoundTrip(() => createPermissionRequest(`npm test -- ${repeatToLength("case ", size - 20)}`), size, {
        auditLog,
      }),
  ],
  [
    "check(), bytes of shell, µs",
    SUBJECT_SIZES,
    (size) =>
      measureVerdict(
        "Bash",
        { command: `${repeatToLength('git status && npm test -- "a b" 2>&1; ', size)}npm test` },
        "allow",
      ),
  ],
  [
    "check(), bytes of SQL, µs",
    SUBJECT_SIZES,
    (size) =>
      measureVerdict(
        "SQL",
        {
          sql: repeatToLength(
            "select region, sum(total) from orders o where o.note <> 'x' group by 1 order by 2 desc; ",
            size,
          ),
        },
        "allow",
      ),
  ],
];

printHeading("Work", "Small", "Large", "Ten times that");
for (const [title, sizes, measureWorkload] of WORKLOADS) {
  const cells = [];
  for (const size of sizes) {
    const samples = [await measureWorkload(size), await measureWorkload(size), await measureWorkload(size)];
    cells.push(`${formatNumber(getMedian(samples))} (${formatNumber(size)})`);
  }
  printRow(title, ...cells);
}
rmSync(auditLog);
