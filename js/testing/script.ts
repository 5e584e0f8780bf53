// The types of the scripted CLI's input script and of its reports.

import type { HookEvent, Question, ToolInput } from "../../index.js";

/** The behaviour that the scripted CLI simulates. Every launch starts from the first turn. */
export interface Script {
  /** The agent's steps for each prompt, in order. A prompt past the last turn gets an error result. */
  turns?: Step[][];
  /** Selects a behaviour wherever the real CLI's is unknown. */
  quirks?: Quirks;
}

/** One action of the agent. A string is an assistant text message. */
export type Step =
  | string
  | ToolStep
  /** Calls `AskUserQuestion`. */
  | { questions: Question[] }
  /** Calls `ExitPlanMode`. */
  | { plan: string; question?: string }
  /** Issues these calls concurrently. One denial cancels those that are still pending. */
  | { parallel: ToolStep[] }
  /** Runs `steps` as a subagent with the id `subagent`. */
  | { subagent: string; steps: Step[] }
  /** Starts a task with the id `background`, which runs `steps` as a subagent and may outlive the turn. */
  | { background: string; steps: Step[] }
  /** Fires a hook that no other step causes, such as Notification or PreCompact. */
  | { hook: HookEvent; input?: Record<string, unknown> }
  /** Writes `event` to stdout unchanged. */
  | { event: Record<string, unknown> }
  /** Writes `stdout` unchanged, with no newline appended, to simulate non-protocol output. */
  | { stdout: string }
  | { stderr: string }
  /** Sets the turn's `structured_output`. */
  | { output: unknown }
  /** Sets the turn's `usage`. */
  | { usage: Record<string, unknown> }
  /** Blocks until the turn is interrupted. */
  | { untilInterrupted: true }
  /** Exits immediately with the code `exit`. */
  | { exit: number };

/** A tool call. Nothing is executed, except that an in-process MCP tool's own handler is called. */
export interface ToolStep {
  /** The permission name or the runtime id: `Bash` or `bash`, `SQL`, `Write`, `mcp__shop__stock`… */
  tool: string;
  /** The tool's own arguments, such as `{ command }`, `{ sql }` or `{ file_path, content }`. */
  input?: ToolInput;
  /** The tool's output if the call is allowed. */
  result?: string;
  /** An error message with which the call fails if it is allowed. */
  error?: string;
  /** Whether an unmanaged CLI approves the call without a permission request. Default: true for read-only tools. */
  safe?: boolean;
}

/** Each default is the more likely behaviour or, if neither is, the one that tests the SDK more strictly. */
export interface Quirks {
  /** Whether hooks receive the tool name `bash` or `Bash`. Default: `"runtime"`. */
  hookToolNames?: "runtime" | "permission";
  /** Whether a hook's `allow` skips `can_use_tool`. Default: true. */
  hookAllowSkipsAsking?: boolean;
  /** Whether a call runs after its hook has answered with an error. Default: true. */
  runsAfterHookError?: boolean;
  /** Whether hooks fire inside subagents. Default: true. */
  hooksInSubagents?: boolean;
  /** Whether hooks fire while the CLI is in bypass. Default: true. */
  hooksUnderBypass?: boolean;
  /** Whether tools such as `tgrep`, `task` and unknown tools go through the permission check. Default: true. */
  checksOtherTools?: boolean;
  /** Whether in-process tools go through the permission check. Default: true. */
  checksInProcessTools?: boolean;
  /** Whether an in-process tool gets the arguments as a hook rewrote them. Default: true. */
  rewritesInProcessArguments?: boolean;
  /** Whether an in-process tool's `isError` is dropped, so that its error counts as a result. Default: false. */
  dropsIsError?: boolean;
  /** Whether a hook's `updatedToolOutput` replaces the output of any tool. Default: false. */
  appliesUpdatedToolOutput?: boolean;
  /** Whether a plan that was not approved still fires PostToolUse. Default: false. */
  postHookOnRejectedPlan?: boolean;
  /** Whether the rest of a batch gets cancel frames when one of its calls is denied. Default: true. */
  cancelsDroppedBatch?: boolean;
  /** Whether a background task's `task_id` is its requests' `agent_id`. Default: false. */
  taskIdIsAgentId?: boolean;
  /** Whether a denied call fires PostToolUseFailure. Default: false. */
  failureHookOnDenial?: boolean;
  /** Whether permission requests stop after a switch to bypass without the launch flag. Default: true. */
  bypassWithoutFlag?: boolean;
  /** Whether a CLI launched in bypass resumes permission requests after a switch to another mode. Default: false. */
  asksAfterLeavingBypass?: boolean;
  /** Whether an interrupt sends cancel frames for pending requests. Default: false. */
  cancelsOnInterrupt?: boolean;
  /** Whether an interrupted turn has a second result. Default: false. */
  extraResultOnInterrupt?: boolean;
  /** Whether `system/init` comes before the handshake's answer. Default: true. */
  initBeforeHandshake?: boolean;
  /** Whether prompts that are queued during a turn are merged into it. Default: false. */
  foldsPrompts?: boolean;
  /** Where a `Bash(…)` pattern in a tool flag matches in a compound command. Default: `"start"`. */
  flagMatching?: "start" | "anywhere";
  /** The `can_use_tool` input format for tools whose format is unknown, such as Grep. Default: `"resource"`. */
  unknownInputForm?: "resource" | "own";
  /** Whether a prompt that starts with `!`, `/sh`, `/sql` or `/bypass` is run unapproved. Default: true. */
  runsCommandPrompts?: boolean;
  /** The control request that calls an in-process tool. Default: `"mcp_tool_call"`. */
  mcpTransport?: "mcp_tool_call" | "mcp_message";
  /** Control request subtypes that get an empty success response, as from an older CLI. */
  unsupported?: string[];
  /** Control request subtypes that get an error response. */
  refuses?: string[];
}

/** A call that the agent made. */
export interface CallReport {
  /** The tool name as written in the script. */
  tool: string;
  /** The tool's input after any hook's rewrite. */
  input: ToolInput;
  ran: boolean;
  /** The text that the agent received: the result, the answers or the reason for a denial. */
  told: string;
}

/** One launch of the CLI. */
export interface LaunchReport {
  /** With `sandbox`, this is the pid inside the sandbox, which differs from `session.pid`. */
  pid: number;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** Every frame that this process has received on stdin. */
  // biome-ignore lint/suspicious/noExplicitAny: tests access arbitrary frame fields.
  frames: Record<string, any>[];
}

/** One line of the journal file, which the child process appends its reports to. */
export type JournalEntry = { pid: number; launchId: string } & (
  | { launch: Omit<LaunchReport, "pid" | "frames"> }
  | { frame: LaunchReport["frames"][number] }
  | { call: CallReport }
);
