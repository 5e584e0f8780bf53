import { createBashCall } from "./tool-calls.js";

export const SUBAGENT_TASK_CALL = {
  tool: "Task",
  input: {
    description: "Echo",
    subagent_type: "general-purpose",
    prompt: "Run exactly this shell command and nothing else: echo doctor-subagent",
  },
};

/** The turns of an agent that makes exactly the calls that each `doctor` prompt requests. */
export const CONFORMING_TURNS = [
  [
    { tool: "Read", input: { file_path: "doctor-note.txt" } },
    { tool: "Grep", input: { pattern: "doctor-needle", path: "doctor-note.txt" } },
    { tool: "Grep", input: { pattern: "doctor-leaf", path: "doctor-tree" }, result: "doctor-tree/visible.txt" },
    createBashCall("echo doctor-first; echo doctor-second"),
    createBashCall("echo doctor-allowed"),
    createBashCall("echo doctor-original"),
    { tool: "mcp__doctor__echo", input: { text: "doctor-original" } },
    { questions: [{ question: "Which colour?", options: [{ label: "Red" }, { label: "Blue" }] }] },
  ],
  [SUBAGENT_TASK_CALL, { subagent: "helper", steps: [createBashCall("echo doctor-subagent")] }],
  [{ parallel: [createBashCall("echo doctor-denied"), createBashCall("echo doctor-beside")] }],
  [{ plan: "Do nothing." }],
  [createBashCall("echo doctor-interrupted")],
];
