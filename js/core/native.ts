// Types of the private binding in `src/node`. Parameters named `…Json` are JSON text.

/** Encoded events or notifications: the JSON text, followed by its long strings if there are any. */
export type Batch = string | [text: string, ...longStrings: string[]];

/** An opaque handle to a call's tool input. Rust keeps the data until it is passed to `readInput`. */
export type LargeInput = object;

/**
 * Receives either the ids of the sessions that have unread events, or `notifications`, each of which follows its
 * session id and its element count. A notification with a `largeInput` is alone in its batch.
 */
export type Dispatch = (
  readableIds: number[] | null,
  notifications: Batch | null,
  largeInput: LargeInput | null,
) => void;

export interface Port {
  openSession(
    dispatch: Dispatch,
    sessionId: number,
    optionsJson: string,
    hostJson: string,
    sessionKindJson: string,
  ): void;
  releaseSession(sessionId: number): void;
  sendPrompt(
    sessionId: number,
    prompt: string,
    isText: boolean,
  ): [turn: number, oldestOpenTurn: number, mustWait: boolean];
  sendControlRequest(sessionId: number, id: number, controlJson: string): void;
  submitAnswer(sessionId: number, id: number, answerJson: string | undefined): void;
  abortTurn(sessionId: number): void;
  attachInboxRequest(sessionId: number, id: number, requestId: string, save: boolean): string | null;
  isInvocationPending(sessionId: number, id: number): boolean;
  isReadRestricted(sessionId: number, path: string): boolean;
  claimPause(sessionId: number, id: number): boolean;
  selectResumeMode(sessionId: number): string | null;
  resumePausedCall(sessionId: number, id: number): void;
  requireLease(sessionId: number): void;
  reportLostLease(sessionId: number): void;
  setInputEnded(sessionId: number, ended: boolean): void;
  closeSession(sessionId: number): void;
  hasOpenTurn(sessionId: number): boolean;
  listGrants(sessionId: number): string[];
  revokeGrant(sessionId: number, rule: string): boolean;
  takeEvents(sessionId: number, notificationsReceived: number): Batch | null;
  readInput(input: LargeInput): Batch | null;
  takeStderr(sessionId: number): string;
}

/** How a session would interpret a `PermissionResult`. `src/session/approval/answer.rs` defines the variants. */
export type AnswerClass =
  | { kind: "deny" }
  | { kind: "allow" | "unanswered"; unknownQuestions: string[] }
  | { kind: "edit"; field: string }
  | { kind: "malformed"; reason: string };

export interface Addon {
  keepAddonOpen(addonPath: string): void;
  Port: new (runtimePath: string, addonPath: string) => Port;
  /** Returns an `AnswerClass` as JSON. */
  classifyAnswer(toolName: string, inputJson: string, toolInputJson: string | undefined, answerJson: string): string;
  restrictSavedCall(savedCall: string, restrictionsJson: string): string;
  buildInputWithSubject(tool: string, subject: string): string;
  NativeReplay: new (
    file: string,
    optionsJson: string,
    hostJson: string,
  ) => { readNextChunk(): [partJson: string, changesJson: string] | null };
  NativeSuggester: new (
    file: string,
    optionsJson: string,
    hostJson: string,
  ) => { readNextChunk(): string | null; buildReport(): string };
  NativePolicy: {
    new (
      optionsJson: string,
      hostJson: string,
    ): { checkCall(tool: string, inputJson: string): string; warnings(): string[] };
    loadPermissions(file: string, hostJson: string): string;
  };
}
