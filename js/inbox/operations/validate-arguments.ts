// Validates the scope, id and query arguments of an inbox's methods.

import type { ApprovalRequest, ToolInput } from "../../../index.js";
import {
  createInvalidArgumentError,
  createInvalidOptionError,
  describeValue,
  isObject,
  validateOptionNames,
} from "../../core/index.js";
import { isRequestId } from "../model/request-id.js";
import { ALL_OWNERS, type PageQuery, type Scope } from "../store/interface.js";

const STATUSES: readonly ApprovalRequest["status"][] = ["pending", "paused", "resumable"];

export interface ListQuery extends Pick<PageQuery, "after" | "limit"> {
  sessionId: string | undefined;
  status: ApprovalRequest["status"] | undefined;
}

export function isPositiveInteger(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 1;
}

/** Throws on `{ owner: undefined }`. Otherwise `{ owner: user?.id }` would give all anonymous users one scope. */
export function parseScopeOwner(scope: unknown): string | undefined {
  if (scope === undefined) return undefined;
  if (isObject(scope) && typeof scope.owner === "string" && scope.owner !== "") return scope.owner;
  const actual = isObject(scope) ? `{ owner: ${describeValue(scope.owner)} }` : describeValue(scope);
  throw createInvalidArgumentError(
    `scope must be { owner } with a non-empty string, got ${actual}. Omit owner to access requests that have no owner.`,
  );
}

/** Like {@link parseScopeOwner}, for an options object in which `owner` is optional if any other option is present. */
export function parseOwnerOption(options: unknown): string | undefined {
  const hasOnlyOtherOptions = isObject(options) && !("owner" in options) && Object.keys(options).length > 0;
  return hasOnlyOtherOptions ? undefined : parseScopeOwner(options);
}

/** Throws if the first extra argument is a scope, because the caller would wrongly expect it to restrict access. */
export function parseAdminScope([scope]: unknown[]): Scope {
  if (typeof scope !== "object" || scope === null || !("owner" in scope)) return ALL_OWNERS;
  throw createInvalidArgumentError(
    `inbox.admin accesses all owners and takes no scope, got { owner: ${describeValue(scope.owner)} }.`,
  );
}

export function validateRequestId(id: unknown): string {
  if (typeof id === "string") return id;
  throw createInvalidArgumentError(`id must be a string, got ${describeValue(id)}.`);
}

export function parseListQuery(caller: string, options: unknown = {}, otherOptionNames: string[] = []): ListQuery {
  validateOptionNames(caller, options, [...otherOptionNames, "limit", "after", "sessionId", "status"]);
  const { limit, after, sessionId, status } = options as ToolInput;
  // Reject `undefined`. Otherwise withdrawing `list({ sessionId: session?.id })` would end all of the owner's requests.
  if ("sessionId" in (options as ToolInput) && (typeof sessionId !== "string" || sessionId === "")) {
    throw createInvalidOptionError("sessionId", "a non-empty string or omitted", describeValue(sessionId));
  }
  if (status !== undefined && !STATUSES.includes(status)) {
    throw createInvalidOptionError("status", '"pending", "paused" or "resumable"', describeValue(status));
  }
  if (limit !== undefined && !isPositiveInteger(limit)) {
    throw createInvalidOptionError("limit", "a positive integer", describeValue(limit));
  }
  if (after !== undefined && !(typeof after === "string" && isRequestId(after))) {
    throw createInvalidOptionError("after", "the id of a request, such as the last of a page", describeValue(after));
  }
  return { after: after ?? "", limit: limit ?? Number.POSITIVE_INFINITY, sessionId, status };
}
