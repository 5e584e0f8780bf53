import { expect, onTestFinished } from "vitest";
import { ALLOW } from "../callbacks.js";

export const OWNER_SCOPE = { owner: "tenant-a" };
export const OTHER_OWNER_SCOPE = { owner: "tenant-b" };
export const UNAVAILABLE_ERROR = { code: "INBOX_UNAVAILABLE" };
export const BUSY_ERROR = { code: "CONVERSATION_BUSY" };

export const createAllowAnswer = (by, extraFields = {}) => ({ ...ALLOW, by, ...extraFields });

/** Waits until `inbox.list(scope)` has `count` requests, and returns them. */
export async function waitForPendingRequests(inbox, scope, count = 1) {
  await expect.poll(async () => (await inbox.list(scope)).length, { timeout: 50_000 }).toBe(count);
  return inbox.list(scope);
}

export function recordEvents(inbox, scope?) {
  const events = [];
  onTestFinished(inbox.subscribe((event) => events.push(event), scope));
  return events;
}

/** Maps each event to its `outcome`, or to its request's `status` if it has none. */
export const summarizeEvents = (events) => events.map((event) => event.outcome ?? event.request.status);
