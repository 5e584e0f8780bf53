// Serializes a callback's return value for Rust, and rejects values that `JSON.stringify` would silently alter.

import { describeType, getTypeTag } from "./errors.js";
import { flattenInstance } from "./options.js";

/** The nesting limit of an answer. It also terminates the recursion on a circular reference. */
const MAX_DEPTH = 200;
const MAX_FAST_PATH_DEPTH = 3;

/** For handlers and hooks. A missing `await` must not serialize as `{}`, which means no edit and no decision. */
export function serializeAnswer(answer: unknown): string {
  // Treat a returned `Error` as a thrown one.
  if (answer instanceof Error) throw answer;
  return JSON.stringify((isSimpleJson(answer, 0) ? answer : toJsonValue(answer, "The answer", 0)) ?? null);
}

/** For in-process tools. Their results affect no permission decision, so lossy values are accepted. */
export function serializeToolResult(result: unknown): string {
  if (result instanceof Error) throw result;
  return JSON.stringify(flattenInstance(result) ?? null) ?? "null";
}

/** The fast path: whether `value` contains only strings, booleans and object literals, and so needs no copy. */
function isSimpleJson(value: unknown, depth: number): boolean {
  if (typeof value === "string" || typeof value === "boolean") return true;
  if (typeof value !== "object" || value === null) return false;
  if (depth > MAX_FAST_PATH_DEPTH || Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) if (!isSimpleJson((value as Record<string, unknown>)[key], depth + 1)) return false;
  return true;
}

/** Returns a deep copy that serializes without loss, or throws. `label` identifies `value` in the error. */
function toJsonValue(value: unknown, label: string, depth: number): unknown {
  if (value === null || value === undefined || typeof value === "string" || typeof value === "boolean") return value;
  if (Number.isFinite(value)) return value;
  if (typeof value === "number") throw createSerializationError(label, `${value}`);
  if (typeof value !== "object") throw createSerializationError(label, describeType(value));
  if (depth > MAX_DEPTH)
    throw createSerializationError(label, `circular, or nested more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) return value.map((item) => toJsonValue(item, label, depth + 1));

  const object = value as Record<string, unknown>;
  if (typeof object.then === "function") throw createSerializationError(label, "a Promise. Is an `await` missing?");
  if (typeof object.toJSON === "function") return toJsonValue(object.toJSON(), label, depth + 1);
  if (getTypeTag(value) !== "Object") throw createSerializationError(label, describeType(value));

  const copy: Record<string, unknown> = Object.create(null);
  for (const [key, member] of Object.entries(flattenInstance(object))) {
    const isMethod = typeof member === "function" && !Object.hasOwn(object, key);
    if (!isMethod) copy[key] = toJsonValue(member, `\`${key}\` in the answer`, depth + 1);
  }
  if (copy.behavior !== undefined) replaceUndefinedWithNull(copy.updatedInput);
  return copy;
}

/** An `undefined` member of `updatedInput` is an edit that removes the argument, so it must reach Rust. */
function replaceUndefinedWithNull(updatedInput: unknown): void {
  if (typeof updatedInput !== "object" || updatedInput === null) return;
  for (const [key, value] of Object.entries(updatedInput)) {
    if (value === undefined) Object.assign(updatedInput, { [key]: null });
  }
}

function createSerializationError(label: string, description: string): TypeError {
  return new TypeError(`${label} cannot be written as JSON: it is ${description}`);
}
