/// <reference lib="esnext.disposable" />

// biome-ignore-all lint/suspicious/noExplicitAny: programs written for the vendor's SDK read these values without narrowing.
// biome-ignore-all lint/suspicious/noConfusingVoidType: a hook may return nothing.

// ---------------------------------------------------------------------------------------------
// Sessions and queries
// ---------------------------------------------------------------------------------------------

/**
 * Starts the CLI, and resolves after the handshake. Rejects, naming the cause, for an invalid option or rule or an
 * untrusted project.
 */
export function createCortexCodeSession(options?: CortexCodeSessionOptions): Promise<CortexCodeSession>;

/** Alias of {@link createCortexCodeSession}. */
export const createSession: typeof createCortexCodeSession;

/** Runs one prompt, or a stream of them, and yields the events. The CLI starts on first use. */
export function query(request: {
  prompt: string | AsyncIterable<SDKUserMessage>;
  options?: CortexCodeSessionOptions | undefined;
}): Query;

/** Copies a stored conversation, up to and including `upToMessageId` if that is given. */
export function forkSession(
  sessionId: string,
  options?: CortexCodeSessionOptions & { upToMessageId?: string | undefined },
): Promise<ForkSessionResult>;

/** The result of {@link forkSession}. */
export interface ForkSessionResult {
  /** The copy's id, for the `resume` option. */
  sessionId: string;
}

/** The control methods of a session and of a query. Each call settles within 60 s. */
export interface SessionControls {
  /** The CLI's response to the `initialize` request. */
  initializationResult(): Promise<QueryInitializationResult>;
  /**
   * Interrupts the running turn and denies its pending approval requests. The session stays open. A query that is
   * interrupted before its first prompt interrupts that prompt's turn.
   */
  interrupt(): Promise<void>;
  /**
   * Changes the permission mode once the CLI acknowledges it. A running turn keeps the stricter of the two modes. A
   * rejection changes nothing.
   */
  setPermissionMode(mode: PermissionMode): Promise<void>;
  /** Changes the model for later turns. Without `model`, restores the default. */
  setModel(model?: string | null): Promise<void>;
  /** Stops a background task, by the id in its `task_started` event. */
  stopTask(taskId: string): Promise<void>;
  /** The state of each MCP server. */
  mcpServerStatus(): Promise<McpServerStatus[]>;
  /** Replaces the external MCP servers. In-process servers are unchanged. */
  setMcpServers(servers: McpServers): Promise<McpSetServersResult>;
  /** Enables or disables an external MCP server. The CLI rejects this for an in-process server. */
  toggleMcpServer(serverName: string, enabled: boolean): Promise<void>;
  /** Reconnects an MCP server that has failed. */
  reconnectMcpServer(serverName: string): Promise<void>;
  /** Starts an MCP server's OAuth flow. */
  authenticateMcpServer(serverName: string): Promise<void>;
  /** Loads a stored conversation, or a fork of it, into the running CLI. Resolves to its id. */
  loadSession(sessionId: string, options?: { fork?: boolean; resumeSessionAt?: string }): Promise<string>;
  /** The session's background agents. */
  listAgents(): Promise<Record<string, any>[]>;
  /** Queues a message for a background agent, or resumes the agent with it. */
  sendAgentMessage(agentId: string, content: string): Promise<{ agent_id: string; status: "queued" | "resumed" }>;
}

/** A running CLI that accepts any number of prompts. */
export interface CortexCodeSession extends SessionControls, AsyncDisposable {
  /** The CLI's process id. */
  readonly pid: number;
  /** Starts a turn. Its callbacks run in the caller's `AsyncLocalStorage` context. */
  send(message: string | SDKUserMessage): Promise<void>;
  /**
   * Yields each of the session's events once. It does not end at a `result`: exit the loop there, and the next
   * `stream()` continues with the next event. If the CLI exits unexpectedly, it throws after the last event.
   */
  stream(): AsyncGenerator<CortexCodeEvent, void, undefined>;
  /**
   * Sends `message` on the first iteration, and yields that turn's events, ending with its `result`. It first waits for
   * earlier turns to end, and discards their unread events. A loop that awaits another `turn()` before its own result
   * therefore deadlocks. It throws if the CLI dies, and ends without a result if the session is closed.
   */
  turn(message: string | SDKUserMessage): AsyncGenerator<CortexCodeEvent, void, undefined>;
  /** Returns the session's grants: the allow rules that handlers added through `remember` or `updatedPermissions`. */
  grants(): string[];
  /** Removes the grant `rule`, or each grant of a suggested list. Returns whether any existed. */
  revoke(rule: string): boolean;
  /**
   * Denies pending requests, and terminates the CLI and its descendants. It is idempotent and never rejects. Unread
   * events stay readable. An open session keeps Node alive.
   */
  close(): Promise<void>;
}

/** Alias of {@link CortexCodeSession}. */
export type Session = CortexCodeSession;

/** The events of one {@link query}. It ends when every prompt has its result. Leaving the loop closes it. */
export interface Query extends SessionControls, AsyncGenerator<CortexCodeEvent, void> {
  /** Sends more prompts. The query stays open until they end. */
  streamInput(messages: AsyncIterable<SDKUserMessage>): Promise<void>;
  /** Closes the query and terminates its CLI, without waiting for the exit. */
  close(): void;
  /** The slash commands named in the handshake. Often empty. */
  supportedCommands(): Promise<SlashCommand[]>;
  /** The models named in the handshake. Often empty. */
  supportedModels(): Promise<ModelInfo[]>;
  /** The subagents named in the handshake. Often empty. */
  supportedAgents(): Promise<AgentInfo[]>;
  /** The account named in the handshake. Often empty. */
  accountInfo(): Promise<AccountInfo>;
}

/** The CLI's unmodified response to the `initialize` request. */
export interface QueryInitializationResult {
  commands?: SlashCommand[];
  models?: ModelInfo[];
  agents?: AgentInfo[];
  account?: AccountInfo;
  [field: string]: any;
}

/** A slash command that the CLI offers. */
export interface SlashCommand {
  name: string;
  description: string;
  [field: string]: any;
}

/** A model that the CLI offers. Its fields are not documented. */
export type ModelInfo = Record<string, any>;

/** A subagent that the CLI offers. */
export interface AgentInfo {
  name: string;
  description: string;
  [field: string]: any;
}

/** The account that the CLI uses. Its fields are not documented. */
export type AccountInfo = Record<string, any>;

// ---------------------------------------------------------------------------------------------
// Options
// ---------------------------------------------------------------------------------------------

/** The options that define a policy. See `docs/rules.md` for the syntax. */
export interface PolicyOptions {
  /** The agent's working directory, against which relative paths and patterns resolve. Default: `process.cwd()`. */
  cwd?: string | undefined;
  /**
   * Rules for calls that run without approval. Without `canUseTool`, or in a session that starts in bypass mode, every
   * other call is denied. See `docs/permissions.md`.
   */
  allowedTools?: readonly string[] | undefined;
  /** Rules for calls that always go to the handler, regardless of the mode, grants and allow rules. */
  askTools?: readonly string[] | undefined;
  /** Rules for calls that are denied in every mode. */
  disallowedTools?: readonly string[] | undefined;
}

/** The options of a session or a query. */
export interface CortexCodeSessionOptions extends PolicyOptions {
  /** Decides each call that no rule, mode or hook has decided. If unset, a call that requires approval is denied. */
  canUseTool?: CanUseTool | undefined;
  /** Answers the agent's questions, in place of `canUseTool`. */
  onQuestion?: OnQuestion | undefined;
  /** Reviews the agent's plans, in place of `canUseTool`. */
  onPlan?: OnPlan | undefined;
  /** The handler's timeout, after which the call is denied. Default and maximum: 24 hours. */
  approvalTimeoutMs?: number | undefined;
  /** Default: `"default"`. */
  permissionMode?: PermissionMode | undefined;
  /** Permits `"bypassPermissions"`, at creation or later. It does not enable that mode. */
  allowDangerouslySkipPermissions?: boolean | undefined;
  /**
   * An MCP tool to which the CLI sends permission requests instead of the SDK. Incompatible with `canUseTool` and
   * `askTools`. Deny rules, hooks and planning then depend on the CLI calling the SDK's hooks.
   */
  permissionPromptToolName?: string | undefined;
  /** Hook callbacks, keyed by event. */
  hooks?: { [Event in HookEvent]?: readonly HookMatcher[] | undefined } | undefined;
  /**
   * The destination of audit records: the path of a JSON Lines file to append to, or a function that is awaited. A call
   * whose record cannot be stored is denied. The function's timeout is 30 s, or `approvalTimeoutMs` if that is less.
   * Nothing waits for the record of a denial or an outcome. Creation rejects if the file cannot be opened.
   */
  auditLog?: string | ((record: AuditRecord) => unknown) | undefined;
  /** Application-defined JSON that is added to each audit record, inbox request and handler context. */
  metadata?: Metadata | undefined;
  /** Receives each audit record. The call does not wait for it, and it cannot change the decision. */
  onDecision?: ((record: AuditRecord) => unknown) | undefined;

  /** The model's name. */
  model?: string | undefined;
  /** The model's reasoning effort. Any string type-checks, but an unlisted value is rejected at creation. */
  effort?: "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | (string & {}) | undefined;
  /** The maximum number of model turns for one prompt. */
  maxTurns?: number | undefined;
  /** Replaces the CLI's system prompt, or adds to it. */
  systemPrompt?: SystemPrompt | undefined;
  /** Text to add to the system prompt, after a preset's `append`. */
  appendSystemPrompt?: string | undefined;
  /** Subagents, by name. */
  agents?: Record<string, AgentDefinition> | undefined;
  /** Requests the result as JSON that conforms to `schema`. It is returned in `structured_output`. */
  outputFormat?: { type: "json_schema"; schema: object } | undefined;
  /** Also emits `stream_event` events while the model generates a message. */
  includePartialMessages?: boolean | undefined;

  /** The Snowflake connection's name. */
  connection?: string | undefined;
  /** The CLI profile's name. */
  profile?: string | undefined;
  /**
   * Which settings files the CLI loads. `"project"` also trusts the hooks in the project's `settings.json`, and its
   * plugins. `"local"` trusts those in `settings.local.json`. Untrusted ones reject with `UNTRUSTED_PROJECT`.
   * `setting-sources` in `extraArgs` grants no trust.
   */
  settingSources?: readonly SettingSource[] | undefined;
  /** Additional directories that the agent may work in. */
  additionalDirectories?: readonly string[] | undefined;
  /** Plugin directories. A plugin that is listed here is trusted. */
  plugins?: readonly (string | { type: "local"; path: string })[] | undefined;
  /** MCP servers, by name. A configuration that may contain a secret is not passed on the command line. */
  mcpServers?: McpServers | undefined;
  /** Disables MCP. */
  noMcp?: boolean | undefined;
  /** Ignores MCP servers that are configured in settings files. */
  onlyExplicitMcpServers?: boolean | undefined;
  /** Loads only the plugins in `plugins`, so the project's plugins need no trust. */
  onlyExplicitPlugins?: boolean | undefined;
  /** Ignores skills from settings files. */
  onlyExplicitSkills?: boolean | undefined;

  /** The id of a stored conversation to resume. */
  resume?: string | undefined;
  /** Resumes the most recent conversation. */
  continue?: boolean | undefined;
  /** With `resume` or `continue`, copies the conversation to a new session id. */
  forkSession?: boolean | undefined;
  /** With `resume`, truncates the conversation after the message with this id. */
  resumeSessionAt?: string | undefined;
  /** The id for a new conversation. */
  sessionId?: string | undefined;

  /** Default: `CORTEX_CODE_CLI_PATH`, then `cortex` on `PATH`, then `~/.local/bin/cortex`. */
  cliPath?: string | undefined;
  /** Merged over the process's environment. `undefined` removes a variable. */
  env?: Record<string, string | undefined> | undefined;
  /**
   * Which of the process's variables the CLI, and so the agent's shell, inherits. `env` always applies.
   * - Unset: all except secrets, such as `GITHUB_TOKEN`, with one warning for each process. Snowflake's, Cortex's,
   *   dbt's and the proxy variables pass.
   * - `true`: all.
   * - `false` or a list of names: only those names and the essential variables. These are `PATH`, `HOME`, the user's
   *   name, shell, terminal, time zone, locale and temporary directory, and the SDK's own `CORTEX_CODE_` variables.
   */
  inheritEnv?: boolean | readonly string[] | undefined;
  /**
   * A JSON Lines file that logs all frames, with MCP secrets masked. Each line has a `direction`, which is `in` from
   * the CLI or `out` to it, and a `frame`, or `raw` if it was not JSON. Default: `CORTEX_CODE_WIRE_LOG`.
   */
  wireLog?: string | undefined;
  /** Additional CLI flags: `--key value`, or `--key` for `null`. Permission flags are rejected. */
  extraArgs?: Record<string, string | null> | undefined;
  /**
   * Runs the CLI and all of its descendants in a bubblewrap sandbox, whose mounts are derived from the rules. Linux
   * only: where it cannot be created, creation rejects with `SANDBOX_UNAVAILABLE`. The network is not filtered.
   */
  sandbox?: boolean | SandboxOptions | undefined;
  /** `false` skips the CLI's update check at launch. A session with `sandbox` always skips it. */
  autoUpdate?: boolean | undefined;
  /** Receives each chunk of the CLI's stderr. */
  stderr?: ((data: string) => unknown) | undefined;
  /**
   * Aborting interrupts the turn and keeps the session open. Before the handshake or a query's first prompt, it fails
   * the session with `ABORTED`.
   */
  abortController?: AbortController | undefined;
  /** The transport. Only `"cli"` is supported. */
  mode?: "cli" | undefined;
}

/** Application-defined JSON, such as `{ user: "u17" }`. */
export type Metadata = Record<string, any>;

/** Alias of {@link CortexCodeSessionOptions}. */
export type SessionOptions = CortexCodeSessionOptions;

/** A string that replaces the CLI's system prompt, or a preset that appends to it. */
export type SystemPrompt = string | SystemPromptPreset;

/** The CLI's default system prompt, followed by `append`. */
export interface SystemPromptPreset {
  type: "preset";
  preset?: string;
  append?: string;
}

/** A scope of the CLI's settings files. */
export type SettingSource = "user" | "project" | "local";

/** Paths, not globs. Each is absolute, or relative to `cwd` or `~`. The more specific path takes precedence. */
export interface SandboxOptions {
  /** Existing paths that are writable, besides `cwd`. With `".git"`, Git's hooks and config stay read-only. */
  allowWrite?: readonly string[] | undefined;
  /** Existing paths that are readable although they are protected, private or in `denyRead`. Deny rules still apply. */
  allowRead?: readonly string[] | undefined;
  /** Paths that are masked. */
  denyRead?: readonly string[] | undefined;
}

/** A subagent to which the model may delegate work. */
export interface AgentDefinition {
  /** Describes to the model when to use the subagent. */
  description: string;
  /** The subagent's system prompt. */
  prompt: string;
  tools?: readonly string[];
  model?: string;
}

// ---------------------------------------------------------------------------------------------
// Approvals
// ---------------------------------------------------------------------------------------------

/**
 * - `default`: rules and the handler decide.
 * - `plan`: until a plan is approved, file and SQL writes are denied, and other calls that may write need approval.
 * - `autoAcceptPlans`: as `default`, but entering and leaving plan mode are approved automatically.
 * - `bypassPermissions`: every call runs, unless a deny rule, an ask rule or a hook applies. In a session that starts
 *   in this mode with `allowedTools`, only the listed calls run.
 */
export type PermissionMode = "default" | "plan" | "autoAcceptPlans" | "bypassPermissions";

/**
 * A tool's input. In `canUseTool` its form depends on the tool, so prefer `context.call`:
 * - `{ action, resource }` for `Bash`, `SQL`, `Read`, `Write`, `Edit` and the web tools, and for MCP tools, whose
 *   `toolName` is `"MCP"`.
 * - The tool's own arguments for questions, plans, and tools such as `monitor`, `apply_patch` and `task`.
 * - Either form for `Grep` and `Glob`, depending on the CLI and on the call.
 */
export type ToolInput = Record<string, any>;

/**
 * Decides one call. A throw, a timeout or any answer that is not a {@link PermissionResult} denies. Handlers run
 * concurrently, and may call the session's methods. They run in the `AsyncLocalStorage` context of the `send()` that
 * began the turn. If the CLI may have merged two prompts, they run in that of the session's creation, never in another
 * caller's.
 */
export type CanUseTool = <Side extends string = "caller">(
  toolName: string,
  input: ToolInput,
  context: ContextBySide[Side],
) => Promise<PermissionResult> | PermissionResult;

/**
 * Lets a unit test call a handler with only `signal` and `toolUseID`, while the handler's parameter is the full
 * {@link ToolPermissionContext} that the SDK always passes. A call site uses `Side`'s default, and a handler its
 * constraint.
 */
type ContextBySide = Record<string, ToolPermissionContext> & {
  caller: Pick<ToolPermissionContext, "signal" | "toolUseID"> & Partial<ToolPermissionContext>;
};

/** The third argument of a handler. */
export interface ToolPermissionContext {
  /**
   * Aborts when the request is withdrawn: on a cancellation, an interrupt, a timeout, `close()`, the CLI's exit or,
   * except in a background task, the end of the turn. A later answer is ignored.
   * It also aborts when a grant from another answer allows the call, and `signal.reason.grant` is then that rule.
   */
  signal: AbortSignal;
  /** The session's `metadata` option. */
  metadata?: Metadata;
  /** The CLI's id for the request. It may differ from the `tool_use` block's. */
  toolUseID: string;
  /**
   * Permission changes that the CLI proposes, valid as `updatedPermissions`. Empty if the SDK asks before the CLI does,
   * as it does for a protected path.
   */
  suggestions: PermissionUpdate[];
  /** The path that caused the permission request. */
  blockedPath?: string;
  /** The reason that the call requires approval: the CLI's if it sent one, otherwise the SDK's. */
  decisionReason?: string;
  /** The subagent that made the call. */
  agentID?: string;
  /** The call, normalized across the tool's aliases. */
  call: ToolCall;
  /**
   * The narrowest rule that would allow this call again, valid in `remember`. Absent if no rule is safe. For a command
   * line that needs several rules, it lists them with commas, as in `Bash(npm ci), Bash(npm test)`.
   */
  suggestedRule?: string;
  /**
   * A broader rule or list of rules, such as `Bash(dbt test:*)`. Absent if it would allow a shell or an interpreter,
   * and for a program whose operands the SDK does not know.
   */
  widerRule?: string;
}

/** A tool call, normalized across the CLI's tool aliases and input formats. */
export interface ToolCall {
  /** The tool's canonical name, such as `Bash` or `mcp__shop__refund`. */
  tool: string;
  /** The command, SQL, path or URL. Empty for tools that have none. */
  subject: string;
  /** The tool's input. Absent unless it can be attributed to this call unambiguously. */
  input?: ToolInput;
  /** The call's effects, from static analysis. */
  effects: Effect[];
}

/** One effect of a call, such as `{ action: "drop", target: "PROD.SALES.ORDERS" }`. */
export interface Effect {
  /** `unknown` means that the list of effects may be incomplete. `target` is then the reason. */
  action:
    | ("run" | "read" | "write" | "fetch")
    | ("select" | "insert" | "update" | "delete" | "create" | "alter" | "drop" | "other")
    | "unknown";
  /** A command, a path, a host or a database object. */
  target: string;
}

/** A handler's answer. */
export type PermissionResult = PermissionResultAllow | PermissionResultDeny;

/** An answer that allows a call. */
export interface PermissionResultAllow {
  behavior: "allow";
  /**
   * For a question, `{ questions, answers }`; for a plan, `{ message, plan }`, where a blank `plan` is malformed. For
   * any other call, an edit means that the original does not run: see `docs/permissions.md`. Adding or changing a key,
   * setting one to `undefined`, or omitting some of the tool's own arguments is an edit. `{}`, and the unchanged
   * `input` or `context.call.input`, are not.
   */
  updatedInput?: ToolInput | undefined;
  /**
   * Permission changes for later calls. Session allow rules become grants, deny and ask rules hold for the rest of the
   * session, and a mode is applied with `setPermissionMode`.
   */
  updatedPermissions?: PermissionUpdate[] | undefined;
  /**
   * Allow rules to add to this session. If one is malformed, none is added, and the call is still allowed. A SQL rule
   * holds only on this call's connection or, if that is unknown, only for calls whose connection is unknown.
   */
  remember?: readonly string[] | undefined;
  /** The approver's id, for the audit trail. */
  by?: string | undefined;
  /** Ignored: the SDK replies with the request's id. */
  toolUseID?: string | undefined;
}

/** An answer that denies a call. */
export interface PermissionResultDeny {
  behavior: "deny";
  /** The denial reason that is sent to the agent. */
  message?: string | undefined;
  /** Also interrupts the turn. */
  interrupt?: boolean | undefined;
  /** The approver's id, for the audit trail. */
  by?: string | undefined;
  /** Ignored: the SDK replies with the request's id. */
  toolUseID?: string | undefined;
}

/** A change to permissions, as the CLI describes it. */
export interface PermissionUpdate {
  type: "addRules" | "replaceRules" | "removeRules" | "setMode" | "addDirectories" | "removeDirectories";
  rules?: { toolName: string; ruleContent?: string }[];
  behavior?: "allow" | "deny" | "ask";
  mode?: PermissionMode;
  directories?: string[];
  destination?: "userSettings" | "projectSettings" | "localSettings" | "session" | "cliArg";
}

/** One of the agent's questions. */
export interface Question {
  /** The full text, which is also the key of its answer. */
  question: string;
  /** A short label. */
  header?: string;
  options: QuestionOption[];
  /** Whether several options may be chosen. */
  multiSelect?: boolean;
  questionId?: string;
}

/** One option of a question. The CLI appends three: free text, an offer to chat, and "Next". */
export interface QuestionOption {
  label: string;
  description?: string;
  /** Selecting this option requires a free-text answer. */
  freeForm?: boolean;
  /** Selecting this option cancels the question. */
  isCancel?: boolean;
}

/** Labels or free text, keyed by each question's text. An array is joined with `", "`. */
export type Answers = Record<string, string | readonly string[]>;

/** Answers the agent's questions, or cancels them with `null`. */
export type OnQuestion = (
  questions: Question[],
  context: ToolPermissionContext,
) => Promise<Answers | null> | Answers | null;

/** `approve: true` ends plan mode, and `false` keeps the agent in it. The agent receives `message` in both cases. */
export interface PlanReview {
  approve: boolean;
  message?: string | undefined;
  /** An edited version of the plan. With `approve: true`, the agent is instructed to implement it instead of its own. */
  plan?: string | undefined;
  /** The approver's id, for the audit trail. */
  by?: string | undefined;
}

/** Reviews a plan. */
export type OnPlan = (
  request: { plan: string; question?: string },
  context: ToolPermissionContext,
) => Promise<PlanReview> | PlanReview;

/**
 * Creates the rule engine without a CLI, for testing a policy. Accepts session options. Throws for a malformed rule.
 */
export function createPolicy(options?: CortexCodeSessionOptions): Policy;

/**
 * Translates a Cortex Code or Claude Code settings file into rule options. Throws `INVALID_ARGUMENT` if `file` is
 * missing, empty or malformed, and `INVALID_RULE` if it has a deny or ask rule that cannot be enforced.
 */
export function loadPermissions(file: string | URL): LoadedPermissions;

/** The rules in a settings file. */
export interface LoadedPermissions {
  /** Options for a session or for `createPolicy`. */
  rules: {
    /** Absent if the file specifies no allow list. An empty list is closed: it allows nothing. */
    allowedTools?: string[];
    askTools: string[];
    /** Includes the denials of `sandbox`, and the tools that `onlyAllow` or `defaultMode: "deny"` excludes. */
    disallowedTools: string[];
    additionalDirectories?: string[];
  };
  /** The entries that have no effect, such as a malformed allow rule. `rule` is the entry's text in the file. */
  skipped: { rule: string; reason: string }[];
}

/** A set of rules. */
export interface Policy {
  /** Evaluates a call against the rules. `input` is either the tool's input or `{ action, resource }`. */
  check(toolName: string, input?: ToolInput): PolicyVerdict;
}

/** The result of evaluating one call. */
export interface PolicyVerdict {
  decision: "allow" | "ask" | "deny";
  /** The rule that decided, as it was written. */
  rule?: string;
  /** A sentence that names the deciding rule and the part of the call that it matched. */
  reason: string;
  /** The call's effects, from static analysis. They include the restricted files that a recursive read reaches. */
  effects: Effect[];
  /**
   * Set if the call is denied because a search or patch reaches restricted files. It is the same command line with
   * exclusions for those files, and the policy allows it.
   */
  suggestedCommand?: string;
}

/** One line of the audit trail. See `docs/audit.md`. */
export type AuditRecord = AuditDecision | AuditOutcome;

/** The fields common to all audit records. */
export interface AuditRecordBase {
  /** The format's version. */
  v: 1;
  /** ISO 8601, in UTC. */
  time: string;
  /** `null` until the CLI has reported the session id. */
  sessionId: string | null;
  /** The tool's canonical name. It is `""` in the denial of a request that could not be parsed. */
  tool: string;
  /** The command, SQL, code, path or URL, or `""`. Never a file's contents. */
  subject: string;
  /**
   * Identical in a call's decision and outcome records. This and the following fields are absent from 0.1.0 records.
   */
  callId?: string;
  /** The subagent that made the call. */
  agentId?: string;
  /** The Snowflake connection, where the call or the session names one. */
  connection?: string;
  /** The agent's working directory. */
  cwd?: string;
  /** The other directories in which an earlier `cd` can have left the shell. `null` is an unknown directory. */
  shellDirectories?: (string | null)[];
  /** Every file or directory path in the call's arguments. */
  paths?: string[];
  /** The agent or the skill that the call starts. */
  starts?: string[];
  /**
   * `partial`: the record may omit some of the call's targets. `conflicting`: its arguments have different subjects.
   */
  unclear?: "partial" | "conflicting";
  /** The agent was in plan mode. */
  planning?: true;
  /**
   * For an MCP call, whose arguments may hold secrets: their SHA-256 in hex, as JSON with sorted keys and no spaces.
   */
  argumentsHash?: string;
  /** The session's `metadata` option. */
  metadata?: Metadata;
}

/** The decision to allow or deny a call. */
export interface AuditDecision extends AuditRecordBase {
  decision: "allow" | "deny";
  /** Who decided. `docs/troubleshooting.md` explains each source of a denial. */
  source: "rule" | "grant" | "mode" | "hook" | "handler" | "timeout" | "error" | "cancelled" | "no_handler";
  /** The rule or grant, as it was written. For a prompt, only a rule that restricted an MCP call with SQL arguments. */
  rule?: string;
  /** The `by` of the handler's answer. */
  by?: string;
  /** The reason for the decision. For a denial, the message that the agent received. */
  reason?: string;
  /** The id of the inbox request in which the call was decided. */
  requestId?: string;
  /** The approvers of that inbox request. */
  approvers?: string[];
  /** The call was denied because its inbox request expired, not by an approver. */
  expired?: true;
  /** The call was denied because its inbox request was paused. The request may still be approved. */
  paused?: true;
  /** For an allowed plan, its text. For an answered question, the answers as JSON. At most 16 KiB of UTF-8. */
  content?: string;
  /** `content` was cut at 16 KiB. */
  truncated?: true;
  /** The rules that the answer added as grants. */
  remembered?: string[];
  /** The approver who created the grant that allowed the call. */
  grantedBy?: string;
  /** The time from the CLI's request to the decision, in milliseconds. */
  waitedMs: number;
  outcome?: undefined;
}

/** The outcome of a call that was not denied. */
export interface AuditOutcome extends AuditRecordBase {
  outcome: "ran" | "failed";
  decision?: undefined;
}

// ---------------------------------------------------------------------------------------------
// Inbox
// ---------------------------------------------------------------------------------------------

/**
 * Creates an inbox, which holds requests until a remote approver answers them. See `docs/inbox.md`. It keeps Node alive
 * only while a call waits or a subscriber listens.
 */
export function createApprovalInbox(options?: {
  /**
   * How long a request waits for an answer. Default: 10 minutes. Maximum: 30 days, or 24 hours if it cannot pause. A
   * shorter `approvalTimeoutMs` ends the call first.
   */
  expiresInMs?: number | undefined;
  /** Default: an in-memory store. */
  store?: InboxStore | undefined;
}): ApprovalInbox;

/** An inbox's storage backend, created by `postgresStore()` or `redisStore()`. Its other members are not public. */
export interface InboxStore {
  /** The backend's name. */
  readonly name: string;
}

/**
 * Every method is scoped to one `owner`. Without `owner`, it is scoped to the requests that were created without one.
 * An `owner` that is `undefined` or empty is an error.
 */
export interface ApprovalInbox {
  /** Returns a `canUseTool` that creates an inbox request for each tool call, question and plan. */
  handler(options?: InboxHandlerOptions): CanUseTool;
  /** Lists the requests that await an answer, or those with the given `status`, oldest first. */
  list(query?: InboxPage & { owner?: string }): Promise<ApprovalRequest[]>;
  /** Returns the request `id`, or `null` if it has ended or is unknown. */
  get(id: string, scope?: { owner: string }): Promise<ApprovalRequest | null>;
  /**
   * Answers the request `id`. A malformed or forbidden `answer` rejects with `INVALID_ARGUMENT`, or `INVALID_RULE` for
   * a rule in `remember`, and leaves the request unchanged. The keys of `updatedInput.answers` match questions
   * regardless of ASCII letter case and surrounding whitespace.
   */
  respond(id: string, answer: PermissionResult, scope?: { owner: string }): Promise<RespondStatus>;
  /** Ends the request `id` unless its answer is consumed, and denies its waiting call. Resolves to whether it did. */
  withdraw(id: string, scope?: { owner: string }): Promise<boolean>;
  /**
   * Calls `listener` for each open request, then for each change. Returns a function that unsubscribes. A throw from
   * `listener` is a warning. If the replay fails, or the store is unreadable for 30 s, it warns once and retries.
   */
  subscribe(listener: (event: InboxEvent) => unknown, scope?: { owner: string }): () => void;
  /**
   * Resumes the conversation of an answered paused request, and sends the answer to the agent. One caller receives the
   * session, and the others `null`, as does every caller while another session holds the conversation. If no prompt
   * was sent, it rejects and can be retried.
   */
  resume(id: string, options: CortexCodeSessionOptions, scope?: { owner: string }): Promise<CortexCodeSession | null>;
  /** The same operations across all owners. Authorize the caller before using them. */
  readonly admin: {
    list(page?: InboxPage): Promise<ApprovalRequest[]>;
    get(id: string): Promise<ApprovalRequest | null>;
    respond(id: string, answer: PermissionResult): Promise<RespondStatus>;
    withdraw(id: string): Promise<boolean>;
    subscribe(listener: (event: InboxEvent) => unknown): () => void;
    /** Resumes the answered paused requests of all owners, until it is stopped. Start one in each replica. */
    startResumeWorker(options: ResumeWorkerOptions): ResumeWorker;
  };
}

/** A throw from either callback causes a warning, and does not stop the worker. */
export interface ResumeWorkerOptions {
  /** The maximum number of CLIs that the worker runs at a time. Default: 4. */
  concurrency?: number | undefined;
  /** Returns the options of the session that resumes `request`. After a throw, it is retried with a backoff. */
  getOptions(request: ApprovalRequest): CortexCodeSessionOptions | Promise<CortexCodeSessionOptions>;
  /** Reads the resumed turn, whose prompt has been sent. The worker closes `session` when this settles. */
  runSession(session: CortexCodeSession, request: ApprovalRequest): unknown;
}

/** A running worker, from `inbox.admin.startResumeWorker`. */
export interface ResumeWorker extends AsyncDisposable {
  /**
   * Consumes no more answers, and resolves when the running sessions have closed. A request whose CLI was still
   * starting is left to another replica.
   */
  stop(): Promise<void>;
}

/** The owner, the required approvals and the pause behaviour of a handler's requests. */
export interface InboxHandlerOptions {
  /** The tenant or user to whom the requests are scoped. */
  owner?: string;
  /**
   * The user on whose behalf the agent runs. This user may deny, and answer questions, but not allow a call or a plan.
   * Names that differ only in letter case or surrounding whitespace identify the same user.
   */
  requestedBy?: string;
  /**
   * The number of approvers who must allow a call or a plan. A function that throws, or returns anything but a positive
   * integer, denies the call. Each approver counts once, and the agent receives every approver's `message` on a plan. A
   * question needs one answer.
   */
  approvals?: number | ((request: ApprovalRequest) => number | Promise<number>) | undefined;
  /**
   * Pauses a request after this delay, or when its session or process ends. Maximum: 24 hours. The session holds a
   * lease on its conversation until it closes.
   */
  pauseAfterMs?: number | undefined;
  /**
   * Called once for each request, in this process, when it is stored. It is not awaited, and a throw is a warning. It
   * is not called if the process crashes first.
   */
  onRequest?: ((request: ApprovalRequest) => unknown) | undefined;
}

/** The filters and pagination of `list`. Filters are applied while reading, so pass `owner` with a large backlog. */
export interface InboxPage {
  /** Lists only this conversation's requests. An explicit `undefined` is an error. */
  sessionId?: string;
  /** Default: both `pending` and `paused`. `resumable` lists the answers that have not been consumed. */
  status?: ApprovalRequest["status"] | undefined;
  /** The page size. Default: unlimited. A page with fewer requests is the last. */
  limit?: number | undefined;
  /** The id of the previous page's last request, which may have ended since. */
  after?: string | undefined;
}

/**
 * - `accepted`: this answer settled the request, and later answers are rejected.
 * - `counted`: the approval was recorded, and more approvals are required.
 * - `not_permitted`: the approver is the request's `requestedBy`, who cannot allow it.
 * - `already_answered`: another answer came first, or a grant from another answer has allowed the call.
 * - `expired`: the request expired unanswered, and its call was denied.
 * - `gone`: the request was withdrawn, its process is unreachable, or `id` is unknown or another owner's. An ended
 *   request is known for an hour or, if it could pause, at least until its `expiresAt`.
 */
export type RespondStatus = "accepted" | "counted" | "not_permitted" | "already_answered" | "expired" | "gone";

/** A request that awaits an approver. It is JSON-serializable. */
export interface ApprovalRequest
  extends Pick<ToolPermissionContext, "call" | "suggestedRule" | "widerRule" | "blockedPath" | "agentID" | "metadata"> {
  /** A UUID that sorts by creation time, and is never reused. */
  id: string;
  /** The option of the same name in {@link InboxHandlerOptions}, if it was set. */
  owner?: string;
  /**
   * `pending`: the call is blocked on the answer. `paused`: the call has ended. `resumable`: paused, with an `answer`.
   */
  status: "pending" | "paused" | "resumable";
  /** Selects the field to display: `call`, `questions` or `input.plan`. */
  kind: "tool" | "question" | "plan";
  /** The argument of the same name that `canUseTool` received. */
  toolName: string;
  /** The argument of the same name that `canUseTool` received. */
  input: ToolInput;
  /** The agent's questions, without the options that the CLI adds to each. */
  questions?: Question[];
  /** The reason that the call requires approval. */
  reason?: string;
  /** The session id, or `null` if the CLI had not reported it yet. */
  sessionId: string | null;
  /** The option of the same name in {@link InboxHandlerOptions}, if it was set. */
  requestedBy?: string;
  /** The approvers who have allowed the request, in order. */
  approvers: string[];
  /** The required number of approvers. */
  approvalsNeeded: number;
  /** The answer that `resume` sends to the agent. */
  answer?: PermissionResult;
  /** The error message of the last failed attempt to resume the request, truncated to 2,000 characters. */
  lastResumeError?: string;
  /** The creation time: ISO 8601, in UTC. */
  createdAt: string;
  /** The time at which the request expires if it is unanswered. */
  expiresAt: string;
}

/**
 * - `pending`: a request awaits an answer. It is emitted again when the request pauses or gains an approver.
 * - `settled`: the request has ended. `gone` means that it was withdrawn, or that its session is unreachable. It also
 *   follows a `resumable` whose answer is withdrawn or expires.
 * - `resumable`: a paused request has its answer, and waits for `resume`. Until the answer is consumed, it is repeated
 *   after 30 s and then at doubling intervals, and when the conversation's lease is released.
 */
export type InboxEvent =
  | { type: "pending"; request: ApprovalRequest }
  | { type: "settled"; id: string; outcome: "allowed" | "denied" | "expired" | "gone"; by?: string }
  | { type: "resumable"; id: string; request: ApprovalRequest; outcome?: undefined; by?: undefined };

// ---------------------------------------------------------------------------------------------
// Hooks
// ---------------------------------------------------------------------------------------------

/** The events for which hooks can be registered. */
export type HookEvent = HookInput["hook_event_name"];

/** A list of hooks and the matcher that selects their events. */
export interface HookMatcher {
  /**
   * Selects the tool name, notification type or trigger, ignoring case: a list, a wildcard or a regular expression. See
   * `docs/hooks.md`. Default: match all.
   */
  matcher?: string | undefined;
  /** The hooks run in order. Each receives the input as rewritten by the preceding ones. */
  hooks: readonly HookCallback[];
  /** The timeout of each hook, in seconds, excluding any wait for an approver. Default: 60. Maximum: 24 hours. */
  timeout?: number | undefined;
}

/**
 * A PreToolUse, PermissionRequest or UserPromptSubmit hook that throws or times out blocks the call or prompt. A
 * PostToolUse or PostToolUseFailure hook that does so withholds an MCP tool's output.
 */
export type HookCallback = (
  input: HookInput,
  toolUseId: string | null,
  context: HookContext,
) => Promise<HookOutput | void> | HookOutput | void;

/** The third argument of a hook. */
export interface HookContext {
  /** Aborts when the hook is cancelled or times out. */
  signal: AbortSignal;
}

/** The fields of every hook input. Event-specific fields are optional here, so they can be read without narrowing. */
export interface HookInputBase {
  session_id: string;
  transcript_path: string;
  cwd: string;
  permission_mode?: string;
  /** Set inside a subagent. */
  agent_id?: string;
  agent_type?: string;
  agent_transcript_path?: string;
  tool_name?: string;
  tool_input?: ToolInput;
  tool_use_id?: string;
  tool_response?: any;
  error?: string;
  is_interrupt?: boolean;
  permission_suggestions?: PermissionUpdate[];
  prompt?: string;
  stop_hook_active?: boolean;
  notification_type?: string;
  message?: string;
  title?: string;
  trigger?: "manual" | "auto";
  custom_instructions?: string | null;
}

/** A hook's input. Narrow it on `hook_event_name`. */
export type HookInput = HookInputBase &
  (
    | { hook_event_name: "PreToolUse"; tool_name: string; tool_input: ToolInput; tool_use_id: string }
    | { hook_event_name: "PostToolUse"; tool_name: string; tool_input: ToolInput; tool_use_id: string }
    | {
        hook_event_name: "PostToolUseFailure";
        tool_name: string;
        tool_input: ToolInput;
        tool_use_id: string;
        error: string;
      }
    | { hook_event_name: "PermissionRequest"; tool_name: string; tool_input: ToolInput }
    | { hook_event_name: "UserPromptSubmit"; prompt: string }
    | { hook_event_name: "Stop"; stop_hook_active: boolean }
    | { hook_event_name: "SubagentStart"; agent_id: string; agent_type: string }
    | { hook_event_name: "SubagentStop"; agent_id: string; agent_type: string; stop_hook_active: boolean }
    | { hook_event_name: "Notification"; notification_type: string; message: string }
    | { hook_event_name: "PreCompact"; trigger: "manual" | "auto" }
  );

/**
 * A hook's output. When outputs are merged, `deny` overrides `ask`, `ask` overrides `allow`, and all messages are kept.
 */
export interface HookOutput {
  /** `false` stops the agent. From a PreToolUse or PermissionRequest hook, it also blocks the call. */
  continue?: boolean;
  /** The reason for `continue: false`. */
  stopReason?: string;
  /** Shown to the user. */
  systemMessage?: string;
  suppressOutput?: boolean;
  /** Forwarded to the CLI, except from a hook that can block, because the CLI might not wait for its decision. */
  async?: true;
  asyncTimeout?: number;
  /** Blocks the call or prompt. From a Stop hook, makes the agent continue. */
  decision?: "block";
  /** The reason for `decision: "block"`, which is sent to the agent. */
  reason?: string;
  hookSpecificOutput?: {
    hookEventName?: HookEvent;
    /** PreToolUse only. `ask` sends the call to the handler, in every mode. */
    permissionDecision?: "allow" | "ask" | "deny";
    permissionDecisionReason?: string;
    /** PreToolUse only. Replaces the tool's input, which is then evaluated against the rules again. */
    updatedInput?: ToolInput;
    /** Text for the model. */
    additionalContext?: string;
    /**
     * PostToolUse and PostToolUseFailure only. Replaces an MCP tool's output. For a built-in tool it is forwarded with
     * a warning, because the CLI is not known to apply it. Later hooks receive the replacement as `tool_response` or
     * `error`.
     */
    updatedToolOutput?: unknown;
    /** The same as `updatedToolOutput`, which takes precedence. */
    updatedMCPToolOutput?: unknown;
    /**
     * PermissionRequest only. An allow replaces the handler, except for a question, a plan, or a call that an ask rule
     * or a hook sends to the handler.
     */
    decision?: PermissionResult;
  };
}

// ---------------------------------------------------------------------------------------------
// Events
// ---------------------------------------------------------------------------------------------

/**
 * One event. Narrow it on `type`, then `subtype`. Event types that a newer CLI adds are forwarded too. Each equals what
 * `JSON.parse` returns for the CLI's line, except that an assistant event gains `content`, a user event's string
 * content becomes one text block, and a result can gain `pausedRequestId`.
 */
export type CortexCodeEvent =
  | SDKAssistantMessage
  | SDKUserEvent
  | SDKResultMessage
  | SDKSystemMessage
  | SDKSystemTextMessage
  | SDKPartialAssistantMessage
  | StdErrEvent
  | ParseErrorEvent;

/** The ids on each of the CLI's events. */
export interface EventIds {
  session_id: string;
  uuid: string;
}

/** A message from the model: text, reasoning or tool calls. */
export interface SDKAssistantMessage extends EventIds {
  type: "assistant";
  /** The same array as `message.content`. */
  content: ContentBlock[];
  message: { role: "assistant"; content: ContentBlock[]; model: string; id?: string; [field: string]: any };
  /** The id of the call that started the subagent that produced this message. */
  parent_tool_use_id: string | null;
  error?: string;
}

/** A prompt to send. */
export interface SDKUserMessage extends Partial<EventIds> {
  type: "user";
  message: { role: "user"; content: string | (ContentBlock | ImageBlock)[] };
  parent_tool_use_id?: string | null;
  tool_use_result?: any;
}

/** The results of tool calls, or a prompt that the CLI echoes. */
export interface SDKUserEvent extends SDKUserMessage {
  session_id: string;
  message: { role: "user"; content: ContentBlock[] };
}

/** The end of a turn. Narrow it on `is_error` or `subtype`. */
export type SDKResultMessage = SDKResultSuccess | SDKResultError;

/** The fields common to all results. */
export interface SDKResultBase extends EventIds {
  type: "result";
  num_turns: number;
  duration_ms: number;
  duration_api_ms?: number;
  stop_reason?: string | null;
  total_cost_usd?: number;
  /** Token counts, unmodified from the CLI. It is unknown whether they cover the turn or the session. */
  usage: Record<string, any>;
  /** Calls that the CLI itself denied. A handler's denials are not included. */
  permission_denials: { tool_name: string; tool_use_id: string; tool_input: ToolInput }[];
  /** Set if the `outputFormat` option is set. */
  structured_output?: any;
  /** The id of the inbox request that paused during this turn. The SDK adds it. */
  pausedRequestId?: string;
}

/** The result of a turn that completed. */
export interface SDKResultSuccess extends SDKResultBase {
  subtype: "success";
  is_error: false;
  result: string;
  errors?: undefined;
}

/** The result of a turn that failed or was interrupted. */
export interface SDKResultError extends SDKResultBase {
  subtype:
    | "error_during_execution"
    | "error_max_turns"
    | "error_max_budget_usd"
    | "error_max_structured_output_retries";
  is_error: true;
  errors: string[];
  result?: undefined;
}

/** A status event of the session or of a background task. Narrow it on `subtype`. */
export type SDKSystemMessage = EventIds & { type: "system"; [field: string]: any } & (
    | ({ subtype: "init" } & InitFields)
    | { subtype: "task_started" | "task_progress"; task_id: string; description: string }
    | { subtype: "task_notification"; task_id: string; status: "completed" | "failed" | "stopped"; summary: string }
    | { subtype: "status" | "compact_boundary" | "context_usage" }
    // Any other subtype. Narrowing never excludes this member, so it repeats the fields above, which would otherwise be `any`.
    | ({ subtype: string; task_id: string; description: string; summary: string } & InitFields)
  );

/** The fields of the CLI's `init` event. */
type InitFields = {
  cwd: string;
  model: string;
  tools: string[];
  mcp_servers: { name: string; status: string }[];
  permissionMode: PermissionMode;
};

/** Text for the user, such as a hook's `systemMessage`. */
export interface SDKSystemTextMessage {
  type: "system_message";
  content: string;
  session_id?: string;
}

/** An incremental update of a model message. Emitted only with `includePartialMessages`. */
export interface SDKPartialAssistantMessage extends EventIds {
  type: "stream_event";
  event: { type: string; index?: number; delta?: Record<string, any>; [field: string]: any };
  parent_tool_use_id: string | null;
}

/** A chunk of the CLI's stderr, not necessarily a complete line. */
export interface StdErrEvent {
  type: "stderr";
  data: string;
}

/** A line of the CLI's output that is not a JSON object. */
export interface ParseErrorEvent {
  type: "parse_error";
  /** The line, truncated to 1 MiB. */
  raw: string;
  error: string;
}

/** One content block of a message. */
export type ContentBlock = TextBlock | ThinkingBlock | ToolUseBlock | ToolResultBlock;

/** A block of text. */
export interface TextBlock {
  type: "text";
  text: string;
}

/** The model's reasoning. */
export interface ThinkingBlock {
  type: "thinking";
  thinking: string;
  signature?: string;
}

/** A tool call that the model requested. It may still be denied. */
export interface ToolUseBlock {
  type: "tool_use";
  id: string;
  /** The runtime id, such as `bash`. */
  name: string;
  input: ToolInput;
}

/** The result of a tool call, as the model received it. */
export interface ToolResultBlock {
  type: "tool_result";
  tool_use_id: string;
  content?: string | Record<string, any>[];
  is_error?: boolean;
}

/** An image in a prompt. */
export interface ImageBlock {
  type: "image";
  source: Record<string, any>;
}

// ---------------------------------------------------------------------------------------------
// MCP
// ---------------------------------------------------------------------------------------------

/**
 * Defines an in-process tool. `name` has up to 64 characters from `A-Z a-z 0-9 _ -`. Arguments are validated against a
 * `shape` of Zod 4 schemas. With JSON Schema or `{}`, `handler` receives them unvalidated. In a JSON Schema for each
 * argument, those without a `default` are required.
 *
 * Invalid arguments and a throw become error results, whose message the model receives. The text of an error result
 * always starts with `Error`, because the CLI may drop `isError`. `context.signal` aborts on an interrupt, a
 * cancellation or `close()`.
 */
export function tool<Shape extends ToolShape>(
  name: string,
  description: string,
  shape: Shape,
  handler: (args: ToolArguments<Shape>, context: HookContext) => Promise<McpToolResult> | McpToolResult,
  options?: { annotations?: ToolAnnotations | undefined },
): SdkMcpTool;

/** MCP's tool annotations, which the CLI receives in `tools/list`. */
export interface ToolAnnotations {
  title?: string | undefined;
  /** The tool changes nothing, so what allows it outside plan mode also allows it while the agent is planning. */
  readOnlyHint?: boolean | undefined;
  destructiveHint?: boolean | undefined;
  idempotentHint?: boolean | undefined;
  openWorldHint?: boolean | undefined;
}

/** Groups in-process tools into a server for the `mcpServers` option. */
export function createSdkMcpServer(server: {
  name: string;
  version?: string | undefined;
  tools?: readonly SdkMcpTool[] | undefined;
}): SdkMcpServerConfig;

/** A tool's arguments: a Zod 4 schema for each, a JSON Schema for each, or one JSON Schema for all. */
export type ToolShape =
  | ZodShape
  | Record<string, { readonly _def?: undefined; readonly [keyword: string]: any }>
  | { readonly type: "object"; readonly _def?: undefined; readonly [keyword: string]: any };

/** A structural type, so that these declarations do not depend on Zod. */
type ZodShape = Record<string, { readonly _zod: { readonly output: unknown } }>;

/** The arguments that a {@link ToolShape} describes. */
export type ToolArguments<Shape extends ToolShape> = [keyof Shape] extends [never]
  ? ToolInput
  : Shape extends ZodShape
    ? { -readonly [Name in keyof Shape]: Shape[Name]["_zod"]["output"] }
    : ToolInput;

/** A tool's result, as MCP defines it. */
export interface McpToolResult {
  content: readonly { type: string; [field: string]: unknown }[];
  isError?: boolean;
  [field: string]: unknown;
}

/** The return value of {@link tool}. */
export interface SdkMcpTool {
  readonly name: string;
  readonly description: string;
  /** The JSON Schema of the tool's arguments. */
  readonly inputSchema: Record<string, unknown>;
  readonly annotations?: ToolAnnotations;
  /** Validates `args` and calls the handler. A failure resolves to an error result. */
  run(args: unknown, context: HookContext): Promise<McpToolResult>;
}

/** The return value of {@link createSdkMcpServer}. Any number of sessions may share it. */
export interface SdkMcpServerConfig {
  type: "sdk";
  name: string;
  instance: { readonly version: string; readonly tools: readonly SdkMcpTool[] };
}

/** An MCP server's configuration: a subprocess, a URL, a Snowflake-hosted server, or an in-process server. */
export type McpServerConfig =
  | ({ timeout?: number; snowflake_connection?: string } & (
      | { type?: "stdio"; command: string; args?: readonly string[]; env?: Record<string, string>; cwd?: string }
      | { type: "http" | "sse"; url: string; headers?: Record<string, string>; oauth?: Record<string, unknown> }
      | { type: "snowflake-external" | "snowflake-custom"; connection: string; fqn: string }
    ))
  | SdkMcpServerConfig;

/** MCP servers by name. An external server's fields are passed to the CLI unmodified. */
export type McpServers = Record<string, McpServerConfig | Record<string, unknown>>;

/** The state of one MCP server. */
export interface McpServerStatus {
  name: string;
  status: "connected" | "remote" | "failed" | "needs-auth" | "pending" | "disabled";
  serverInfo?: { name: string; version: string };
  error?: string;
  config?: Record<string, any>;
  scope?: string;
  tools?: { name: string; description?: string; annotations?: Record<string, boolean> }[];
}

/** The result of `setMcpServers`. */
export interface McpSetServersResult {
  added: string[];
  removed: string[];
  /** Error messages, keyed by server name. */
  errors: Record<string, string>;
}

// ---------------------------------------------------------------------------------------------
// Errors
// ---------------------------------------------------------------------------------------------

/** The code of a {@link CortexCodeError}. `docs/errors.md` gives the cause and the remedy of each. */
export type CortexCodeErrorCode =
  | "INVALID_OPTION"
  | "INVALID_RULE"
  | "INVALID_ARGUMENT"
  | "BYPASS_NOT_ALLOWED"
  | "UNTRUSTED_PROJECT"
  | "SANDBOX_UNAVAILABLE"
  | "AUDIT_LOG_UNAVAILABLE"
  | "INBOX_UNAVAILABLE"
  | "CONVERSATION_BUSY"
  | "ADDON_UNAVAILABLE"
  | "CLI_NOT_FOUND"
  | "CWD_NOT_FOUND"
  | "SPAWN_FAILED"
  | "CLI_EXITED_EARLY"
  | "INITIALIZE_TIMEOUT"
  | "CLI_EXITED"
  | "CLI_DISCONNECTED"
  | "CONTROL_FAILED"
  | "CONTROL_UNSUPPORTED"
  | "CONTROL_TIMEOUT"
  | "STREAM_UNREAD"
  | "SESSION_CLOSED"
  | "ABORTED"
  | "INTERNAL";

/** The class of every error that this package throws or rejects with. */
export class CortexCodeError extends Error {
  constructor(
    code: CortexCodeErrorCode,
    message: string,
    details?: { exitCode?: number; signal?: string; stderr?: string; cause?: unknown },
  );
  /** Stable across releases, unlike the message. */
  readonly code: CortexCodeErrorCode;
  /** The CLI's exit code, if it exited. */
  readonly exitCode?: number;
  /** The signal that killed the CLI, such as `"SIGKILL"`. */
  readonly signal?: string;
  /** The last 8 KiB of the CLI's stderr. */
  readonly stderr?: string;
}
