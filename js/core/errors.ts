// The SDK's error class, conversions to it, and the formatting of values in error messages.

import type * as Api from "../../index.js";
import type { ErrorInfo } from "./generated.js";

type ErrorDetails = ConstructorParameters<typeof Api.CortexCodeError>[2];

const MAX_QUOTED_LENGTH = 80;

export class CortexCodeError extends Error implements Api.CortexCodeError {
  override readonly name = "CortexCodeError";
  readonly code: Api.CortexCodeErrorCode;
  declare readonly exitCode?: number;
  declare readonly signal?: string;
  declare readonly stderr?: string;

  constructor(code: Api.CortexCodeErrorCode, message: string, details?: ErrorDetails) {
    const { cause, ...processDetails } = details ?? {};
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, processDetails);
  }
}

export function createErrorFromFailure({ code, message, ...details }: ErrorInfo): CortexCodeError {
  return new CortexCodeError(code, message, details);
}

export function createInvalidArgumentError(message: string): CortexCodeError {
  return new CortexCodeError("INVALID_ARGUMENT", message);
}

/** `requirement` completes "`name` must be …", and `actual` is the description of the rejected value. */
export function createInvalidOptionError(name: string, requirement: string, actual: string): CortexCodeError {
  return new CortexCodeError("INVALID_OPTION", `${name} must be ${requirement}, got ${actual}.`);
}

/** Runs `nativeCall` and converts its error, whose message is a `Failure` as JSON, to a `CortexCodeError`. */
export function callNative<T>(nativeCall: () => T): T {
  try {
    return nativeCall();
  } catch (cause) {
    if (cause instanceof CortexCodeError) throw cause;
    const { message } = cause as Error;
    if (message.startsWith('{"code":')) throw createErrorFromFailure(JSON.parse(message));
    throw new CortexCodeError("INTERNAL", `Internal error in the native addon. Please report it: ${message}`, {
      cause,
    });
  }
}

export function describeError(thrown: unknown): string {
  try {
    return String((thrown as Error | undefined)?.message ?? thrown);
  } catch {
    return "a value that cannot be converted to a string";
  }
}

/** Describes a rejected value: a primitive by its literal, truncated if it is long, and an object by its type. */
export function describeValue(value: unknown): string {
  if (typeof value === "number" || typeof value === "boolean") return `${value}`;
  if (typeof value !== "string") return describeType(value);
  return JSON.stringify(value.length > MAX_QUOTED_LENGTH ? `${value.slice(0, MAX_QUOTED_LENGTH)}…` : value);
}

/** Describes only the type of a rejected value that may contain a credential, such as a connection URL. */
export function describeType(value: unknown): string {
  if (value === null || value === undefined) return `${value}`;
  if (typeof value !== "object") return `a ${typeof value}`;
  if (Array.isArray(value)) return "an array";
  const tag = getTypeTag(value);
  return tag === "Object" ? "an object" : `an instance of ${tag}`;
}

/** Returns the built-in class name of `value`, such as `"Object"` or `"Map"`. It also works across realms. */
export function getTypeTag(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}
