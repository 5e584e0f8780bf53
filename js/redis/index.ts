// An inbox store on Redis, shared by multiple processes. See `docs/inbox-stores.md`.

import type { InboxStore } from "../../index.js";
import {
  createInvalidArgumentError,
  createInvalidOptionError,
  describeType,
  describeValue,
  validateOptionNames,
} from "../core/index.js";
import type { RedisClient } from "./client.js";
import { RedisStore } from "./store.js";

/**
 * The `store` for `createApprovalInbox`, on a client from the `redis` package's `createClient()`. The caller connects
 * and closes `client`, and handles its `error` events.
 *
 * The store opens one more connection, for subscriptions. Inboxes share requests if their database, `keyPrefix` and
 * `prefix` are the same. Every key expires.
 */
export function redisStore(
  client: RedisClient,
  options: {
    /** The prefix of every key and channel, after the client's `keyPrefix`. Default: `"cortex-inbox:"`. */
    prefix?: string | undefined;
  } = {},
): InboxStore {
  const isSingleServerClient = typeof client?.isReady === "boolean" && "select" in client;
  if (!isSingleServerClient || typeof client.destroy !== "function") {
    throw createInvalidArgumentError(
      "redisStore: client must come from createClient() of the redis package, version 5 or later, " +
        `got ${describeType(client)}. Cluster, Sentinel and pool clients are not supported.`,
    );
  }
  validateOptionNames("redisStore", options, ["prefix"]);
  const { prefix = "cortex-inbox:" } = options;
  if (typeof prefix !== "string") throw createInvalidOptionError("prefix", "a string", describeValue(prefix));
  return new RedisStore(client, prefix);
}
