// The tool names and permission input formats that the real CLI is known to use.

import { resolve } from "node:path";
import type { ToolInput } from "../../../index.js";

interface ToolDefinition {
  id: string;
  name: string;
  action?: string;
  /** The argument that becomes `resource`. */
  subject?: string;
  /** The `{ action, resource }` format is assumed, not confirmed. */
  isFormAssumed?: true;
  isReadOnly?: true;
}

const TOOL_DEFINITIONS: ToolDefinition[] = [
  { id: "bash", name: "Bash", action: "execute_command", subject: "command" },
  { id: "sql_execute", name: "SQL", action: "execute_command", subject: "sql" },
  { id: "snowflake_sql_execute", name: "SQL", action: "execute_command", subject: "sql" },
  { id: "read", name: "Read", action: "file_read", subject: "file_path", isReadOnly: true },
  { id: "write", name: "Write", action: "file_write", subject: "file_path" },
  { id: "edit", name: "Edit", action: "file_edit", subject: "file_path" },
  { id: "glob", name: "Glob", action: "file_read", subject: "path", isFormAssumed: true, isReadOnly: true },
  { id: "grep", name: "Grep", action: "file_read", subject: "path", isFormAssumed: true, isReadOnly: true },
  { id: "web_fetch", name: "WebFetch", action: "web_access", subject: "url", isFormAssumed: true },
  {
    id: "web_search",
    name: "WebSearch",
    action: "web_access",
    subject: "query",
    isFormAssumed: true,
    isReadOnly: true,
  },
  { id: "apply_patch", name: "apply_patch", action: "file_edit", subject: "input", isFormAssumed: true },
  { id: "monitor", name: "monitor", action: "execute_command", subject: "command", isFormAssumed: true },
  { id: "notebook_actions", name: "NotebookEdit", action: "file_edit", subject: "notebook_path", isFormAssumed: true },
  {
    id: "notebook_execute",
    name: "NotebookExecute",
    action: "execute_command",
    subject: "notebook_path",
    isFormAssumed: true,
  },
  { id: "ask_user_question", name: "AskUserQuestion" },
  { id: "exit_plan_mode", name: "ExitPlanMode" },
  { id: "enter_plan_mode", name: "EnterPlanMode", isReadOnly: true },
];

export class ToolNames {
  /** The runtime id, used in `tool_use` events and `--disallowed-tools`. */
  readonly id: string;
  /** The permission name, used in `can_use_tool` and `--allowed-tools`. */
  readonly name: string;
  readonly isReadOnly: boolean;
  /** The tool is subject to the `checksOtherTools` quirk. */
  readonly hasUnknownPermissionCheck: boolean;
  readonly #definition: ToolDefinition | undefined;

  static readonly ids = TOOL_DEFINITIONS.map(({ id }) => id);

  constructor(tool: string) {
    this.#definition = TOOL_DEFINITIONS.find(({ id, name }) => tool === id || tool === name);
    this.id = this.#definition?.id ?? tool;
    this.name = this.#definition?.name ?? (tool.startsWith("mcp__") ? "MCP" : tool);
    this.hasUnknownPermissionCheck = this.#definition
      ? /^(notebook_|monitor|apply_patch)/.test(this.id)
      : this.name !== "MCP";
    this.isReadOnly = this.#definition?.isReadOnly ?? false;
  }

  buildPermissionInput(input: ToolInput, unknownForm: "resource" | "own"): ToolInput {
    if (this.name === "MCP")
      return { action: "execute_command", resource: `${this.id}\nInput: ${JSON.stringify(input)}` };
    const { action, subject, isFormAssumed } = this.#definition ?? {};
    if (!action || !subject || (isFormAssumed && unknownForm === "own")) return input;
    const resource = String(input[subject] ?? input.query ?? input.command ?? "");
    return { action, resource: subject.endsWith("path") && !resource.startsWith("/") ? resolve(resource) : resource };
  }
}
