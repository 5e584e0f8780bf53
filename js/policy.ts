import { fileURLToPath } from "node:url";
import type * as Api from "../index.js";
import {
  assertOptionsObject,
  callNative,
  createInvalidArgumentError,
  describeValue,
  emitWarning,
  loadAddon,
  serializeArgument,
  serializeHost,
  serializeOptions,
} from "./core/index.js";

/** The JSON that `NativePolicy.check` returns. */
type VerdictTuple = [
  decision: Api.PolicyVerdict["decision"],
  rule: string | null,
  reason: string,
  effects: [Api.Effect["action"], string][],
  suggestedCommand: string | null,
];

export const createPolicy: typeof Api.createPolicy = (options = {}) => {
  assertOptionsObject("createPolicy", options);
  const policy = callNative(() => new (loadAddon().addon.NativePolicy)(serializeOptions(options), serializeHost()));
  for (const warning of policy.warnings()) emitWarning(warning);
  return {
    check(toolName, input = {}) {
      if (typeof toolName !== "string") {
        throw createInvalidArgumentError(`policy.check: toolName must be a string, got ${describeValue(toolName)}.`);
      }
      const [decision, rule, reason, effectPairs, suggestedCommand]: VerdictTuple = JSON.parse(
        callNative(() => policy.checkCall(toolName, serializeArgument(input))),
      );
      const effects = effectPairs.map(([action, target]) => ({ action, target }));
      const verdict = rule === null ? { decision, reason, effects } : { decision, rule, reason, effects };
      return suggestedCommand === null ? verdict : { ...verdict, suggestedCommand };
    },
  };
};

export const loadPermissions: typeof Api.loadPermissions = (file) => {
  const path = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
  if (typeof path !== "string") {
    throw createInvalidArgumentError(
      `loadPermissions: file must be a path string or a file: URL, got ${describeValue(file)}.`,
    );
  }
  return JSON.parse(callNative(() => loadAddon().addon.NativePolicy.loadPermissions(path, serializeHost())));
};
