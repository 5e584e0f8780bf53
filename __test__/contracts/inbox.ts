// The contract that an inbox satisfies on every store.

import { describe } from "vitest";
import { defineAnswersContract } from "./answers.js";
import { defineApproversContract } from "./approvers.js";
import { defineConversationsContract } from "./conversations.js";
import { defineGrantsContract } from "./grants.js";
import { definePausingContract } from "./pausing.js";
import { defineResumeWorkerContract } from "./resume-worker.js";
import { defineWithdrawalContract } from "./withdrawal.js";

export function defineInboxContract(createInbox) {
  describe("answers", () => defineAnswersContract(createInbox));
  describe("approvers", () => defineApproversContract(createInbox));
  describe("grants", () => defineGrantsContract(createInbox));
  describe("pausing", () => definePausingContract(createInbox));
  describe("conversations", () => defineConversationsContract(createInbox));
  describe("withdrawal and visibility", () => defineWithdrawalContract(createInbox));
  describe("the resume worker", () => defineResumeWorkerContract(createInbox));
}
