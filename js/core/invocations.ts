// Reads the invocations that `src/driver/typed_invocation.rs` packs. Both files must list the fields in the same order.
// An object literal is several times faster to create than a copy of a template.

import type * as Api from "../../index.js";
import type { Callback, Notification, PermissionCallbackArguments } from "./generated.js";

type Context = PermissionCallbackArguments["context"];

class FieldReader {
  readonly #items: unknown[];
  #position: number;

  constructor(items: unknown[], position: number) {
    this.#items = items;
    this.#position = position;
  }

  readField<Value>(): Value {
    return this.#items[this.#position++] as Value;
  }

  /** An absent field is packed as `false`. */
  readOptionalField<Value>(): Value | null {
    const value = this.readField<Value | false>();
    return value === false ? null : value;
  }

  /** Reads an object, then the number of its long strings, and the key and value of each. */
  readObject<Value>(): Value | null {
    const object = this.readOptionalField<Record<string, unknown>>();
    if (object === null) return null;
    // Every key is already an own property, so assigning `__proto__` does not change the prototype.
    for (let count = this.readField<number>(); count > 0; count--) object[this.readField<string>()] = this.readField();
    return object as Value;
  }
}

function readHookCallback(reader: FieldReader): Callback {
  const index = reader.readField<number>();
  const toolUseId = reader.readOptionalField<string>();
  const input = reader.readObject() as Api.HookInput;
  const toolInput = reader.readObject();
  if (toolInput !== null) (input as { tool_input?: unknown }).tool_input = toolInput;
  return { name: "hook", index, toolUseId, input };
}

const OPTIONAL_CONTEXT_KEYS = [
  "blockedPath",
  "decisionReason",
  "agentID",
  "suggestedRule",
  "widerRule",
  "metadata",
] as const satisfies (keyof Context)[];

/** The inbox stores the keys in this order. */
function readCall(reader: FieldReader): Context["call"] {
  const tool = reader.readField<string>();
  const subject = reader.readField<string>();
  const effects = reader.readField<Api.Effect[]>();
  const input = reader.readObject<Record<string, unknown>>();
  return input === null ? { tool, subject, effects } : { tool, subject, input, effects };
}

function readHandlerCallback(reader: FieldReader): Callback {
  const toolName = reader.readField<string>();
  const input = reader.readObject() as Api.ToolInput;
  const context: Context = { toolUseID: reader.readField(), suggestions: reader.readField(), call: readCall(reader) };
  for (const key of OPTIONAL_CONTEXT_KEYS) {
    const value = reader.readOptionalField<never>();
    if (value !== null) context[key] = value;
  }
  return { name: "canUseTool", toolName, input, context };
}

/** Returns `undefined` if the notification that starts at `items[position]` is not a typed invocation. */
export function readTypedInvocation(items: unknown[], position: number): Notification | undefined {
  const name = items[position];
  if (typeof name !== "string") return undefined;
  const reader = new FieldReader(items, position + 1);
  return {
    kind: "invoke",
    id: reader.readField(),
    turn: reader.readOptionalField(),
    warningContext: {
      sessionId: reader.readOptionalField(),
      tool: reader.readOptionalField(),
      callId: reader.readOptionalField(),
      toolUseId: reader.readOptionalField(),
    },
    callback: name === "hook" ? readHookCallback(reader) : readHandlerCallback(reader),
  };
}
