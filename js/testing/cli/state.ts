// The state of one scripted CLI process: its flags, handshake and permission mode.

import { randomUUID } from "node:crypto";
import type { Quirks } from "../script.js";
import type { Channel, Frame } from "./channel.js";

export const DEFAULT_QUIRKS: Required<Quirks> = {
  hookToolNames: "runtime",
  hookAllowSkipsAsking: true,
  runsAfterHookError: true,
  hooksInSubagents: true,
  hooksUnderBypass: true,
  checksOtherTools: true,
  checksInProcessTools: true,
  rewritesInProcessArguments: true,
  dropsIsError: false,
  appliesUpdatedToolOutput: false,
  postHookOnRejectedPlan: false,
  cancelsDroppedBatch: true,
  taskIdIsAgentId: false,
  failureHookOnDenial: false,
  bypassWithoutFlag: true,
  asksAfterLeavingBypass: false,
  cancelsOnInterrupt: false,
  extraResultOnInterrupt: false,
  initBeforeHandshake: true,
  foldsPrompts: false,
  flagMatching: "start",
  unknownInputForm: "resource",
  runsCommandPrompts: true,
  mcpTransport: "mcp_tool_call",
  unsupported: [],
  refuses: [],
};

export class CliState {
  readonly channel: Channel;
  readonly quirks: Required<Quirks>;
  readonly #args: string[];
  readonly #launchedInBypass: boolean;
  /** The `initialize` request. */
  handshake: Frame = {};
  sessionId: string;
  model: string;
  mode = "default";
  #modeBeforePlan = "default";
  externalServers: Record<string, Frame>;

  constructor(channel: Channel, args: string[], quirks: Quirks = {}) {
    this.channel = channel;
    this.#args = args;
    this.quirks = { ...DEFAULT_QUIRKS, ...quirks };
    const resumedSessionId = this.hasFlag("fork-session") ? undefined : this.getFlagValues("resume")[0];
    this.sessionId = this.getFlagValues("session-id")[0] ?? resumedSessionId ?? randomUUID();
    this.model = this.getFlagValues("model")[0] ?? "scripted";
    this.#launchedInBypass = this.hasFlag("dangerously-allow-all-tool-calls") || this.hasFlag("bypass");
    if (this.#launchedInBypass) this.setMode("bypassPermissions");
    if (this.hasFlag("auto-accept-plans")) this.setMode("autoAcceptPlans");
    if (this.hasFlag("plan")) this.setMode("plan");
    const configured: Record<string, Frame> = JSON.parse(this.getFlagValues("mcp-config")[0] ?? "{}").mcpServers ?? {};
    this.externalServers = Object.fromEntries(Object.entries(configured).filter(([, { type }]) => type !== "sdk"));
  }

  hasFlag(flag: string): boolean {
    return this.#args.includes(`--${flag}`);
  }

  getFlagValues(flag: string): string[] {
    return this.#args.filter((_, index) => this.#args[index - 1] === `--${flag}`);
  }

  setMode(mode: string): void {
    this.mode = mode;
    if (mode !== "plan") this.#modeBeforePlan = mode;
  }

  leavePlanMode(): void {
    this.mode = this.#modeBeforePlan;
  }

  get acceptsPlans(): boolean {
    return this.mode === "autoAcceptPlans";
  }

  get skipsPermissions(): boolean {
    const isInBypass = this.mode === "bypassPermissions";
    return this.#launchedInBypass
      ? isInBypass || !this.quirks.asksAfterLeavingBypass
      : isInBypass && this.quirks.bypassWithoutFlag;
  }

  get localServers(): string[] {
    return this.handshake.sdkMcpServers ?? [];
  }

  getLocalTools(server: string): Frame[] {
    return this.handshake.sdkMcpToolDefinitions?.[server] ?? [];
  }

  /** Returns an error if `server` has an invalid tool name, which disables all of its tools. */
  getServerError(server: string): string | undefined {
    const invalidTool = this.getLocalTools(server).find(({ name }) => !/^[A-Za-z0-9_-]{1,64}$/.test(name));
    return invalidTool && `Server ${server} has a tool with an invalid name: ${invalidTool.name}`;
  }

  findLocalServer(toolId: string): string | undefined {
    return this.localServers.find((name) => toolId.startsWith(`mcp__${name}__`));
  }

  emitEvent(event: Frame): void {
    this.channel.writeFrame({ ...event, session_id: this.sessionId, uuid: randomUUID() });
  }
}
