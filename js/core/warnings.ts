// Process warnings, with the session id and the call id appended.

import type * as Api from "../../index.js";
import { describeError } from "./errors.js";
import type { WarningContext } from "./generated.js";

/** The key of the `WarningContext` in a callback's context object. */
export const WARNING_CONTEXT: unique symbol = Symbol.for("cortex-code-agent-sdk.about");

export function getWarningContext(context: Api.HookContext): Partial<WarningContext> | undefined {
  return (context as { [WARNING_CONTEXT]?: WarningContext })[WARNING_CONTEXT];
}

export function emitWarning(message: string, warningContext?: Partial<WarningContext>): void {
  process.emitWarning(
    warningContext ? `${message} (${formatWarningContext(warningContext)})` : message,
    "CortexCodeWarning",
  );
}

/** Emits the value that a user's callback threw as a warning. Never throws, for any value of `thrown`. */
export function emitCallbackErrorWarning(thrown: unknown, warningContext?: Partial<WarningContext>): void {
  try {
    // Stringify `name` and `code` here: Node does so asynchronously, where a throw would crash the process.
    if (thrown instanceof Error && `${thrown}${(thrown as NodeJS.ErrnoException).code}`) {
      // Node prints `detail` below the message, so the user's `message` is left unchanged.
      const { detail } = thrown as { detail?: unknown };
      const originalDetail = typeof detail === "string" ? detail.replace(/\n?\(session .*\)$/, "") : "";
      if (warningContext)
        Object.assign(thrown, { detail: `${originalDetail}\n(${formatWarningContext(warningContext)})`.trimStart() });
      process.emitWarning(thrown);
      return;
    }
  } catch {
    // Fall through to the string warning.
  }
  emitWarning(`A callback threw: ${describeError(thrown)}`, warningContext);
}

function formatWarningContext({ sessionId, tool, callId, toolUseId }: Partial<WarningContext>): string {
  const call = tool && `${tool} call ${[callId, toolUseId].filter(Boolean).join(" = ")}`.trimEnd();
  // `tool` is untrusted and the warning is printed to a terminal, so replace all but printable ASCII.
  return [`session ${sessionId ?? "with no id yet"}`, call]
    .filter(Boolean)
    .join(", ")
    .replace(/[^ -~]/g, "?");
}
