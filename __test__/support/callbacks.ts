// `canUseTool` handlers and hooks with fixed behaviour.

import { vi } from "vitest";
import { createDeferred, waitForever } from "./async.js";

export const ALLOW = { behavior: "allow" };
export const createAllowHandler = () => vi.fn(async () => ({ behavior: "allow" }));
export const createDenyHandler = () => vi.fn(async () => ({ behavior: "deny", message: "no" }));

/** Returns a `canUseTool` that never settles, and `asked`, which resolves to the `context` of its first call. */
export function createPendingHandler() {
  const { promise: asked, resolve } = createDeferred();
  const canUseTool = (_name, _input, context) => {
    resolve(context);
    return waitForever();
  };
  return { asked, canUseTool };
}

/** Builds a `hooks` option that registers `hooks` for `event`, with no matcher. */
export const createHooksOption = (event, ...hooks) => ({ [event]: [{ hooks }] });

/** Creates a PreToolUse hook that returns `output` as its `hookSpecificOutput`. */
export const createHookReturning = (output) => async () => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", ...output },
});
