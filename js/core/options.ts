// Serializes options for Rust, which validates them.

import { CortexCodeError, describeError, describeValue } from "./errors.js";
import type { Host } from "./generated.js";

export type AnyCallback = (...args: never[]) => unknown;

/** Each function becomes `{ $callback: n }`, where `n` is its index in `callbacks`. */
export function serializeOptions(options: object, callbacks: AnyCallback[] = []): string {
  const members: string[] = [];
  for (const [name, option] of Object.entries(flattenInstance(options))) {
    const json = serializeOption(name, option, callbacks);
    if (json !== undefined) members.push(`${JSON.stringify(name)}:${json}`);
  }
  return `{${members.join()}}`;
}

/** Copies own and inherited properties to an object literal. `JSON.stringify` omits inherited rules and hooks. */
export function flattenInstance<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  if (Object.getPrototypeOf(value) === Object.prototype) return value;
  const names = new Set<string>();
  for (let source = value; source && !Object.hasOwn(source, "isPrototypeOf"); source = Object.getPrototypeOf(source)) {
    for (const name of Object.getOwnPropertyNames(source)) names.add(name);
  }
  names.delete("constructor");
  return Object.fromEntries([...names].map((name) => [name, value[name as keyof Value]])) as Value;
}

function serializeOption(name: string, option: unknown, callbacks: AnyCallback[]): string | undefined {
  // `abortController` is not serializable. Send `true` for a valid one, or `0`, which Rust rejects with INVALID_OPTION.
  if (name === "abortController" && option)
    return (option as AbortController).signal?.aborted === undefined ? "0" : "true";
  try {
    return JSON.stringify(option, (_key, value: unknown) => {
      if (typeof value === "function") return { $callback: callbacks.push(value as AnyCallback) - 1 };
      if (value === undefined && name === "env") return null;
      // `JSON.stringify` converts these to `null` or `{}`, which Rust would treat as an unset option.
      const isLossy =
        typeof value === "number" ? !Number.isFinite(value) : value instanceof Map || value instanceof Promise;
      if (isLossy) throw new TypeError(`${describeValue(value)} cannot be serialized as JSON`);
      return name === "hooks" || name === "sandbox" ? flattenInstance(value) : value;
    });
  } catch (error) {
    return JSON.stringify({ $unusable: describeError(error) });
  }
}

export function serializeHost(): string {
  const env = { ...process.env } as Host["env"];
  try {
    return JSON.stringify({ cwd: process.cwd(), env } satisfies Host);
  } catch (cause) {
    throw new CortexCodeError(
      "CWD_NOT_FOUND",
      `The working directory of this process no longer exists: ${describeError(cause)}`,
      { cause },
    );
  }
}
