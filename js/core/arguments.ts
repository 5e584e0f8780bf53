// Validation of arguments that never reach Rust, or whose type JSON serialization would hide from it.

import type { ToolInput } from "../../index.js";
import { CortexCodeError, createInvalidOptionError, describeError, describeType } from "./errors.js";

export function isObject(value: unknown): value is ToolInput {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether `value` is an object literal, including one from another realm, as under Jest. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Serializes a caller's argument. Throws `INVALID_ARGUMENT` if it is circular or contains a `bigint`. */
export function serializeArgument(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (cause) {
    throw new CortexCodeError("INVALID_ARGUMENT", `An argument cannot be serialized as JSON: ${describeError(cause)}`, {
      cause,
    });
  }
}

/** `caller` is the name of the public function that received `options`. */
export function assertOptionsObject(caller: string, options: unknown): asserts options is object {
  if (!isObject(options)) throw createInvalidOptionError(`${caller}: options`, "an object", describeType(options));
}

export function validateOptionNames(caller: string, options: unknown, validNames: string[]): void {
  assertOptionsObject(caller, options);
  const unknownName = Object.keys(options).find((name) => !validNames.includes(name));
  if (unknownName === undefined) return;
  const nameList = new Intl.ListFormat("en-GB").format(validNames);
  throw new CortexCodeError("INVALID_OPTION", `${caller} has no option "${unknownName}". Valid options: ${nameList}.`);
}
