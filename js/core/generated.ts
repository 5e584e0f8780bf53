// Generated from the Rust types by `UPDATE_TYPES=1 cargo test`. Do not edit.

import type * as Api from "../../index.js";

export type ErrorCode = "INVALID_OPTION" | "INVALID_RULE" | "INVALID_ARGUMENT" | "BYPASS_NOT_ALLOWED" | "UNTRUSTED_PROJECT" | "SANDBOX_UNAVAILABLE" | "AUDIT_LOG_UNAVAILABLE" | "CLI_NOT_FOUND" | "CWD_NOT_FOUND" | "SPAWN_FAILED" | "CLI_EXITED_EARLY" | "INITIALIZE_TIMEOUT" | "CLI_EXITED" | "CLI_DISCONNECTED" | "CONTROL_FAILED" | "CONTROL_UNSUPPORTED" | "CONTROL_TIMEOUT" | "STREAM_UNREAD" | "SESSION_CLOSED" | "CONVERSATION_BUSY" | "INTERNAL";

export type ErrorInfo = { code: ErrorCode, message: string, exitCode?: number, signal?: string, stderr?: string, };

export type Host = { cwd: string, env: { [key in string]: string }, };

export type SessionKind = "session" | "query" | "fork";

export type Control = { "subtype": "interrupt" } | { "subtype": "set_permission_mode", mode: string, } | { "subtype": "set_model", model: string | null, } | { "subtype": "stop_task", task_id: string, } | { "subtype": "mcp_status" } | { "subtype": "mcp_set_servers", servers: unknown, } | { "subtype": "mcp_toggle", serverName: string, enabled: boolean, } | { "subtype": "mcp_reconnect", serverName: string, } | { "subtype": "mcp_authenticate", serverName: string, } | { "subtype": "load_session", session_id: string, fork: boolean, resume_session_at: string | null, } | { "subtype": "list_agents" } | { "subtype": "send_agent_message", agent_id: string, content: string, };

export type WarningContext = { sessionId: string | null, tool: string | null, 
/**
 * The `callId` of the call's audit records.
 */
callId: string | null, 
/**
 * The `tool_use_id` of the call's stream events, if a hook reported it.
 */
toolUseId: string | null, };

export type PermissionCallbackArguments = { toolName: string, input: Api.ToolInput, context: Omit<Api.ToolPermissionContext, "signal">, };

export type Callback = { "name": "canUseTool" } & PermissionCallbackArguments | { "name": "onQuestion" } & PermissionCallbackArguments | { "name": "onPlan" } & PermissionCallbackArguments | { "name": "hook", index: number, input: Api.HookInput, toolUseId: string | null, } | { "name": "tool", index: number, input: unknown, } | { "name": "confirmLease" } | { "name": "auditLog", record: Api.AuditRecord, };

export type Notification = { "kind": "ready", pid: number, cwd: string, sessionId: string | null, initialization: Api.QueryInitializationResult, } | { "kind": "invoke", id: number, turn: number | null, callback: Callback, 
/**
 * Identifies the call in the warning that is emitted if `callback` throws.
 */
warningContext: WarningContext, } | { "kind": "abort", id: number, reason: string, 
/**
 * The call is the one of its batch that pauses, so an inbox keeps its request.
 */
outlivesCall: boolean, } | { "kind": "offerGrant", id: number, rule: string, by: string | null, } | { "kind": "acquireLease", sessionId: string, } | { "kind": "restrict", restrictions: string, } | { "kind": "resolve", id: number, value: unknown, } | { "kind": "reject", id: number, failure: ErrorInfo, } | { "kind": "record", turn: number | null, record: Api.AuditRecord, 
/**
 * JavaScript must also pass `record` to the `auditLog` function, without waiting for it.
 */
needsStoring: boolean, } | { "kind": "warning", message: string, warningContext: WarningContext, } | { "kind": "tooLarge", id: number | null, } | { "kind": "stderr" } | { "kind": "writable" } | { "kind": "ended", 
/**
 * The error that the stream throws after its buffered events.
 */
failure: ErrorInfo | null, 
/**
 * The error that later method calls reject with.
 */
closedError: ErrorInfo, };
