// The methods that a session and a query share.

import type { SessionControls } from "../../index.js";
import { isPlainObject } from "./arguments.js";
import type { ReadyNotification } from "./connection.js";
import { createInvalidArgumentError, describeType, describeValue } from "./errors.js";
import type { Control } from "./generated.js";

export function createSessionControls(
  waitUntilReady: () => Promise<ReadyNotification>,
  sendControl: <T>(request: Control) => Promise<T>,
): SessionControls {
  // Rust validates the arguments, except values that `JSON.stringify` would turn into a valid empty or absent one.
  return {
    initializationResult: async () => (await waitUntilReady()).initialization,
    interrupt: () => sendControl({ subtype: "interrupt" }),
    setPermissionMode: (mode) => sendControl({ subtype: "set_permission_mode", mode }),
    async setModel(model = null) {
      if (model !== null && typeof model !== "string") {
        throw createInvalidArgumentError(`setModel: model must be a string or null, got ${describeValue(model)}.`);
      }
      return sendControl({ subtype: "set_model", model });
    },
    stopTask: (taskId) => sendControl({ subtype: "stop_task", task_id: taskId }),
    mcpServerStatus: () => sendControl({ subtype: "mcp_status" }),
    async setMcpServers(servers) {
      if (!isPlainObject(servers)) {
        throw createInvalidArgumentError(
          `setMcpServers: servers must be an object literal keyed by server name, got ${describeType(servers)}.`,
        );
      }
      return sendControl({ subtype: "mcp_set_servers", servers });
    },
    toggleMcpServer: (serverName, enabled) => sendControl({ subtype: "mcp_toggle", serverName, enabled }),
    reconnectMcpServer: (serverName) => sendControl({ subtype: "mcp_reconnect", serverName }),
    authenticateMcpServer: (serverName) => sendControl({ subtype: "mcp_authenticate", serverName }),
    async loadSession(sessionId, options) {
      if (typeof (options ?? {}) !== "object") {
        throw createInvalidArgumentError(`loadSession: options must be an object, got ${describeType(options)}.`);
      }
      return sendControl({
        subtype: "load_session",
        session_id: sessionId,
        fork: options?.fork ?? false,
        resume_session_at: options?.resumeSessionAt ?? null,
      });
    },
    listAgents: () => sendControl({ subtype: "list_agents" }),
    sendAgentMessage: (agentId, content) => sendControl({ subtype: "send_agent_message", agent_id: agentId, content }),
  };
}
