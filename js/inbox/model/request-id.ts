// Request ids are version 7 UUIDs. They sort by creation time, so an id remains a valid pagination cursor after its
// request is deleted.

import { randomUUID } from "node:crypto";

const REQUEST_ID_PATTERN = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const MAX_IDS_PER_MS = 4096;

let lastTimestamp = 0;
let sequence = 0;

export function createRequestId(now: number): string {
  if (now > lastTimestamp || ++sequence === MAX_IDS_PER_MS) {
    lastTimestamp = Math.max(now, lastTimestamp + 1);
    sequence = 0;
  }
  const hexTime = lastTimestamp.toString(16).padStart(12, "0");
  const hexSequence = sequence.toString(16).padStart(3, "0");
  return `${hexTime.slice(0, 8)}-${hexTime.slice(8)}-7${hexSequence}${randomUUID().slice(18)}`;
}

export const isRequestId = (text: string): boolean => REQUEST_ID_PATTERN.test(text);
