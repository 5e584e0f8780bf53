import { randomUUID } from "node:crypto";
import { createApprovalInbox } from "cortex-code-agent-sdk";
import { onTestFinished } from "vitest";
import { openStore } from "../../fixtures/hosts/inbox-store.mjs";

export const generateStoreName = () => `inbox_${randomUUID().slice(0, 8)}`;

/** Creates an inbox with a separate client, so that it acts as a separate replica. */
export async function connectInbox(url, { name = generateStoreName(), clientOptions = {}, ...options } = {}) {
  const { client, store, closeClient } = await openStore(url, name, clientOptions);
  onTestFinished(closeClient);
  return { client, store, name, closeClient, inbox: createApprovalInbox({ store, ...options }) };
}

/** Starts a server for the current test only, which the test may crash. */
export async function startDedicatedServer(driver, options?) {
  const server = await driver.startServer(options);
  onTestFinished(server.stopServer);
  return server;
}
