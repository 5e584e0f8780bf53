// A durable inbox store on PostgreSQL, shared by multiple processes. See `docs/inbox-stores.md`.

import type { InboxStore } from "../../index.js";
import {
  createInvalidArgumentError,
  createInvalidOptionError,
  describeType,
  describeValue,
  validateOptionNames,
} from "../core/index.js";
import type { PoolWithClientClass, PostgresPool } from "./pool.js";
import { TABLE_NAME_PATTERN } from "./sql.js";
import { PostgresStore } from "./store.js";

/**
 * The `store` for `createApprovalInbox`, on a `Pool` from the `pg` package. It creates its tables on first use. The
 * caller ends `pool` and handles its `error` events.
 *
 * The `LISTEN` connection uses the pool's options, `onConnect` and `connect` listeners. A statement that receives no
 * data for 5 s is cancelled on the server, so a locked table occupies at most the pool's `max` connections. Changes are
 * committed synchronously, even where `synchronous_commit` is off, under any default isolation level. Old rows are
 * deleted as new ones are written.
 */
export function postgresStore(
  pool: PostgresPool,
  options: {
    /** The table, as `name` or `schema.name`. Inboxes with the same table share requests. Default: `"cortex_inbox"`. */
    table?: string | undefined;
  } = {},
): InboxStore {
  if (typeof pool?.connect !== "function" || typeof (pool as PoolWithClientClass).Client !== "function") {
    throw createInvalidArgumentError(
      `postgresStore: pool must be a Pool of the pg package, version 8.7 or later, got ${describeType(pool)}.`,
    );
  }
  validateOptionNames("postgresStore", options, ["table"]);
  const { table = "cortex_inbox" } = options;
  if (typeof table !== "string" || !TABLE_NAME_PATTERN.test(table)) {
    throw createInvalidOptionError(
      "table",
      '"name" or "schema.name" in lower-case letters, digits and underscores, with a name of at most 54 characters',
      describeValue(table),
    );
  }
  return new PostgresStore(pool as PoolWithClientClass, table);
}
