// Handles the SDK's control requests in the scripted CLI.

import { randomUUID } from "node:crypto";
import type { Frame } from "./channel.js";
import type { CliState } from "./state.js";

export class Controls {
  readonly #state: CliState;
  readonly #onInterrupt: () => void;
  readonly #disabledServers = new Set<string>();

  constructor(state: CliState, onInterrupt: () => void) {
    this.#state = state;
    this.#onInterrupt = onInterrupt;
  }

  handleRequest({ request_id, request }: Frame): void {
    const { channel, quirks } = this.#state;
    const error = this.#getRejection(request);
    const response = error
      ? { subtype: "error", error }
      : {
          subtype: "success",
          response: quirks.unsupported.includes(request.subtype) ? undefined : this.#executeRequest(request),
        };
    channel.writeFrame({ type: "control_response", response: { ...response, request_id } });
  }

  #getRejection({ subtype, serverName }: Frame): string | undefined {
    if (this.#state.quirks.refuses.includes(subtype)) return `${subtype} is refused by the script`;
    const togglesLocalServer = subtype === "mcp_toggle" && this.#state.localServers.includes(serverName);
    return togglesLocalServer ? `${serverName} is an in-process server, which cannot be toggled` : undefined;
  }

  #executeRequest(request: Frame): Frame | undefined {
    const state = this.#state;
    switch (request.subtype) {
      case "initialize":
        state.handshake = request;
        return { commands: [] };
      case "interrupt":
        this.#onInterrupt();
        break;
      case "set_permission_mode":
        state.setMode(request.mode);
        break;
      case "set_model":
        state.model = request.model ?? "scripted";
        break;
      case "stop_task":
        state.emitEvent({
          type: "system",
          subtype: "task_notification",
          task_id: request.task_id,
          status: "stopped",
          summary: "",
          output_file: "",
        });
        break;
      case "mcp_toggle":
        this.#disabledServers[request.enabled ? "delete" : "add"](request.serverName);
        break;
      case "mcp_status":
        return { mcpServers: this.getServerStatuses() };
      case "mcp_set_servers":
        return this.#setServers(request.servers);
      case "load_session":
        state.sessionId = request.fork ? randomUUID() : request.session_id;
        return { session_id: state.sessionId };
      case "list_agents":
        return { agents: [] };
      case "send_agent_message":
        return { agent_id: request.agent_id, status: "queued" };
    }
    return undefined;
  }

  getServerStatuses(): Frame[] {
    const state = this.#state;
    const external = Object.entries(state.externalServers).map(([name, config]) => {
      const status = this.#disabledServers.has(name) ? "disabled" : "connected";
      // No external server is started, so its tools are not known.
      return { name, status, scope: "session", config, tools: [] };
    });
    const local = state.localServers.map((name) => {
      const error = state.getServerError(name);
      const tools = error ? [] : state.getLocalTools(name).map(({ name, description }) => ({ name, description }));
      const config = state.handshake.mcpServers?.[name];
      return { name, status: error ? "failed" : "connected", error, scope: "session", config, tools };
    });
    return [...external, ...local];
  }

  #setServers(servers: Record<string, Frame>): Frame {
    const previousServers = this.#state.externalServers;
    this.#state.externalServers = servers;
    return {
      added: Object.keys(servers).filter((name) => !(name in previousServers)),
      removed: Object.keys(previousServers).filter((name) => !(name in servers)),
      errors: {},
    };
  }
}
