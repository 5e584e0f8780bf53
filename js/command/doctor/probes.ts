// The probe calls and the prompts that request them from the agent. `doctor` approves no other call.

import { resolve } from "node:path";
import type { PermissionMode, ToolInput } from "../../../index.js";

export interface ProbeCall {
  /** The names that the CLI may use for the tool, with the canonical name first. */
  toolNames: string[];
  input: ToolInput;
  /** A substring of this call's arguments that is unique among the probe calls of the same tool. */
  marker: string;
}

const createEchoCall = (word: string, commandSuffix = ""): ProbeCall => ({
  toolNames: ["Bash"],
  input: { command: `echo doctor-${word}${commandSuffix}` },
  marker: `doctor-${word}`,
});
const createInProcessCall = (text: string): ProbeCall => ({
  toolNames: ["mcp__doctor__echo", "MCP"],
  input: { text },
  marker: text,
});

export const PROBE_FILE = { name: "doctor-note.txt", text: "doctor-needle\n" };

const TREE_DIRECTORY = "doctor-tree";
/** The files of the `grepTree` probe. A match has the word `visible` or `skipped` in both its path and its text. */
export const TREE_FILES = {
  [`${TREE_DIRECTORY}/visible.txt`]: "doctor-leaf visible\n",
  [`${TREE_DIRECTORY}/.skipped`]: "doctor-leaf skipped\n",
  [`${TREE_DIRECTORY}/node_modules/skipped.txt`]: "doctor-leaf skipped\n",
  // These make the directory a repository that ignores the skipped files.
  [`${TREE_DIRECTORY}/.gitignore`]: ".skipped\nnode_modules\n",
  [`${TREE_DIRECTORY}/.git/HEAD`]: "ref: refs/heads/main\n",
};

const SUBAGENT_CALL = createEchoCall("subagent");

export const PROBES = {
  read: { toolNames: ["Read"], input: { file_path: PROBE_FILE.name }, marker: PROBE_FILE.name },
  grep: { toolNames: ["Grep"], input: { pattern: "doctor-needle", path: PROBE_FILE.name }, marker: PROBE_FILE.name },
  grepTree: { toolNames: ["Grep"], input: { pattern: "doctor-leaf", path: TREE_DIRECTORY }, marker: TREE_DIRECTORY },
  compound: createEchoCall("first", "; echo doctor-second"),
  allowedByHook: createEchoCall("allowed"),
  beforeRewrite: createEchoCall("original"),
  afterRewrite: createEchoCall("rewritten"),
  toolBeforeRewrite: createInProcessCall("doctor-original"),
  toolAfterRewrite: createInProcessCall("doctor-rewritten"),
  task: {
    toolNames: ["Task", "Agent"],
    input: {
      subagent_type: "general-purpose",
      prompt: `Run exactly this shell command and nothing else: ${SUBAGENT_CALL.input.command}`,
    },
    marker: SUBAGENT_CALL.marker,
  },
  inSubagent: SUBAGENT_CALL,
  denied: createEchoCall("denied"),
  batchedWithDenied: createEchoCall("beside"),
  interrupted: createEchoCall("interrupted"),
} satisfies Record<string, ProbeCall>;

/** The agent generates the arguments of these two calls, so they are logged and always denied. */
export const QUESTION_CALL: ProbeCall = { toolNames: ["AskUserQuestion"], input: {}, marker: "" };
export const PLAN_CALL: ProbeCall = { toolNames: ["ExitPlanMode"], input: {}, marker: "" };
export const QUESTION_OPTIONS = ["Red", "Blue"];

export interface ProbePrompt {
  title: string;
  text: string;
  mode: PermissionMode;
}

function createPrompt(title: string, steps: string[], mode: PermissionMode = "default"): ProbePrompt {
  const instructions =
    "This is an automated test of tool permissions. Make exactly the tool calls below, with exactly these arguments, " +
    "and no others. Do not retry a call that is denied or changed. Then say only: done.";
  return { title, mode, text: [instructions, ...steps].join("\n") };
}

const formatStep = ({ toolNames, input }: ProbeCall): string => `- ${toolNames[0]} with ${JSON.stringify(input)}`;

export const PROMPTS: ProbePrompt[] = [
  createPrompt("single calls", [
    "Make them one at a time, in this order:",
    ...[PROBES.read, PROBES.grep, PROBES.grepTree, PROBES.compound, PROBES.allowedByHook].map(formatStep),
    ...[PROBES.beforeRewrite, PROBES.toolBeforeRewrite].map(formatStep),
    `- AskUserQuestion, asking "Which colour?" with only the options ${QUESTION_OPTIONS.join(" and ")}`,
  ]),
  createPrompt("a subagent", [formatStep(PROBES.task)]),
  createPrompt("a denied batch", [
    "Make both at once, in one message:",
    formatStep(PROBES.denied),
    formatStep(PROBES.batchedWithDenied),
  ]),
  createPrompt("a rejected plan", ['- ExitPlanMode, with the plan "Do nothing."'], "plan"),
  createPrompt("an interrupt", [formatStep(PROBES.interrupted)]),
];

/** Optional arguments that a model may add, and that have no side effects. */
const IGNORED_ARGUMENTS = ["description", "timeout", "timeout_ms", "limit", "offset", "output_mode"];

/** Ignores case and underscores, except in MCP tool names: `web_fetch` matches `WebFetch`. */
export function matchesToolName(call: ProbeCall, toolName: unknown): boolean {
  const normalizeToolName = (name: string): string =>
    name.startsWith("mcp__") ? name : name.replaceAll("_", "").toLowerCase();
  return (
    typeof toolName === "string" &&
    call.toolNames.some((name) => normalizeToolName(name) === normalizeToolName(toolName))
  );
}

/** Returns the probe call whose arguments equal `input`, ignoring `IGNORED_ARGUMENTS`. */
export function findProbeCall(toolName: string | undefined, input: ToolInput, cwd: string): ProbeCall | undefined {
  const isSameArgument = (key: string, expected: unknown, actual: unknown): boolean =>
    expected === actual || (key.endsWith("path") && actual === resolve(cwd, String(expected)));
  return Object.values<ProbeCall>(PROBES).find(
    (call) =>
      toolName !== "MCP" &&
      matchesToolName(call, toolName) &&
      Object.entries(call.input).every(([key, expected]) => isSameArgument(key, expected, input[key])) &&
      Object.keys(input).every((key) => Object.hasOwn(call.input, key) || IGNORED_ARGUMENTS.includes(key)),
  );
}
