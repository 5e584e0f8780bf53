// Validates an answer before it is stored. A session would convert a malformed answer to a denial, whereas an error
// from `respond` leaves the request open for another answer.

import type { PermissionResult, PermissionResultAllow } from "../../../index.js";
import {
  type AnswerClass,
  CortexCodeError,
  callNative,
  createInvalidArgumentError,
  describeError,
  describeValue,
  isObject,
  loadAddon,
  serializeArgument,
} from "../../core/index.js";
import { createPolicy } from "../../policy.js";
import type { RequestBody } from "../model/state.js";

/** The part of a call that an answer is compared with. */
export type CallInput = Pick<RequestBody["request"], "input"> & {
  call: Pick<RequestBody["request"]["call"], "tool" | "input">;
};

const isString = (value: unknown): value is string => typeof value === "string";

const FIELD_TYPES: [name: string, expectedType: string, isValid: (value: unknown) => boolean][] = [
  ["by", "a string", isString],
  ["message", "a string", isString],
  ["interrupt", "a boolean", (value) => typeof value === "boolean"],
  ["remember", "an array of rule strings", (value) => Array.isArray(value) && value.every(isString)],
  ["updatedInput", "an object", isObject],
  ["updatedPermissions", "an array of objects", (value) => Array.isArray(value) && value.every(isObject)],
];

/** Any user may deny, so a denial excludes the fields that grant permissions. */
const FIELDS_BY_BEHAVIOR = {
  allow: ["behavior", "by", "updatedInput", "remember", "updatedPermissions"],
  deny: ["behavior", "by", "message", "interrupt"],
};

/**
 * Returns a copy of `value`, so that it cannot be mutated after validation. The copy has only `FIELDS_BY_BEHAVIOR`:
 * the audit fields `approvers`, `expired` and `paused` are set by the inbox, never by the caller.
 */
export function parseAnswer(value: unknown): PermissionResult {
  const answer: unknown = JSON.parse(serializeArgument(value));
  if (!isObject(answer))
    throw createInvalidAnswerError(`expected an object with a behavior, got ${describeValue(value)}`);
  if (answer.behavior !== "allow" && answer.behavior !== "deny") {
    throw createInvalidAnswerError(`behavior must be "allow" or "deny", got ${describeValue(answer.behavior)}`);
  }
  for (const [name, expectedType, isValid] of FIELD_TYPES) {
    if (answer[name] === undefined || isValid(answer[name])) continue;
    throw createInvalidAnswerError(`${name} must be ${expectedType}, got ${describeValue(answer[name])}`);
  }
  if (answer.remember?.length) validateRules(answer.remember);
  const names = FIELDS_BY_BEHAVIOR[answer.behavior as PermissionResult["behavior"]].filter((name) => name in answer);
  return Object.fromEntries(names.map((name) => [name, answer[name]])) as PermissionResult;
}

/**
 * Classifies `answer` with the Rust code that a session uses. Returns the name of the input field that it edits, if
 * any. Throws if it is malformed, or if it allows a question without answering it.
 */
export function validateUpdatedInput({ input, call }: CallInput, answer: PermissionResultAllow): string | undefined {
  const toolInputJson = call.input && serializeArgument(call.input);
  const answerClass: AnswerClass = JSON.parse(
    callNative(() =>
      loadAddon().addon.classifyAnswer(call.tool, serializeArgument(input), toolInputJson, serializeArgument(answer)),
    ),
  );
  if (answerClass.kind === "edit") return answerClass.field;
  if (answerClass.kind === "malformed") throw createInvalidAnswerError(answerClass.reason);
  const [unknownQuestion] = answerClass.kind === "deny" ? [] : answerClass.unknownQuestions;
  if (unknownQuestion !== undefined) {
    throw createInvalidAnswerError(
      `the updatedInput.answers key ${JSON.stringify(unknownQuestion)} is not one of the questions`,
    );
  }
  if (answerClass.kind === "unanswered") {
    throw createInvalidAnswerError(
      "allowing a question requires updatedInput.answers with a non-empty answer, keyed by the question's text",
    );
  }
  return undefined;
}

function validateRules(rules: string[]): void {
  try {
    createPolicy({ allowedTools: rules });
  } catch (cause) {
    if ((cause as CortexCodeError).code !== "INVALID_RULE") throw cause;
    const reason = describeError(cause).replace("allowedTools", "remember");
    throw new CortexCodeError("INVALID_RULE", `Invalid answer. ${reason}`, { cause });
  }
}

export function createInvalidAnswerError(reason: string): CortexCodeError {
  return createInvalidArgumentError(`Invalid answer: ${reason}.`);
}
