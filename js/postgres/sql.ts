// The store's SQL statements. Each is atomic, so none needs an explicit transaction.
// Results are cast to `text`, because the application may have replaced `pg`'s parsers for other types.

import { LEASE_MS, MAX_PAGE_BYTES, type Projection } from "../inbox/store/interface.js";

/** PostgreSQL truncates identifiers to 63 bytes, and the longest suffix, `_replicas`, has 9. */
export const TABLE_NAME_PATTERN = /^(?:[a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,53}$/;

/** `name` must match {@link TABLE_NAME_PATTERN}. */
export function buildStatements(name: string) {
  const quoteTableName = (suffix: string): string => `"${name.replace(".", '"."')}${suffix}"`;
  const [table, replicas] = [quoteTableName(""), quoteTableName("_replicas")];
  const channel = name.slice(name.indexOf(".") + 1);
  // `octet_length` does not read a value that is stored out of line, so an omitted row costs almost nothing.
  const buildSelect = (projection: Projection, filter: string): string => {
    const [bodyColumn, bodySize] =
      projection === "full"
        ? [", case when fits then body end as body", " + coalesce(octet_length(body), 0)"]
        : ["", ""];
    return `select id, owner, version::text, case when fits then state end as state${bodyColumn} from (
      select *, coalesce(sum(octet_length(state)${bodySize}) over earlier_rows, 0) < ${MAX_PAGE_BYTES} as fits
      from (select * from ${table} where ${filter}) as matching_rows
      window earlier_rows as (order by id rows between unbounded preceding and 1 preceding)
    ) as sized_rows order by id`;
  };
  const buildRetentionDeadline = (retentionMs: string): string =>
    `now() + ${retentionMs}::float8 * interval '1 millisecond'`;
  // Force `synchronous_commit` on: a consumption that is acknowledged and then lost in a crash could run a call twice.
  const buildNotify = (payload: string): string => `select pg_notify('${channel}', ${payload})::text,
    case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end
    from written`;

  return {
    // A multi-statement query is one transaction. The advisory lock serializes replicas that start concurrently.
    createTables: `
      select pg_advisory_xact_lock(hashtext('cortex-inbox ${channel}'));
      create table if not exists ${table} (
        id text collate "C" primary key,
        owner text collate "C" not null,
        version bigint not null,
        state text not null,
        queue text collate "C",
        body text,
        keep_until timestamptz not null
      );
      create index if not exists "${channel}_queue" on ${table} (queue, id) where queue is not null;
      create index if not exists "${channel}_owner" on ${table} (owner, queue, id) where queue is not null;
      create index if not exists "${channel}_keep" on ${table} (keep_until);
      create table if not exists ${replicas} (id text primary key, pid integer not null, lease_until timestamptz not null)`,

    // One row always fits, and this statement is faster to plan.
    buildReadRow: (projection: Projection) =>
      `select id, owner, version::text, state${projection === "full" ? ", body" : ""} from ${table} where id = $1`,
    buildReadRows: (projection: Projection) => buildSelect(projection, "id = any($1::text[])"),
    buildReadPage: (projection: Projection) => buildSelect(projection, "queue = $1 and id > $2 order by id limit $3"),
    buildReadOwnerPage: (projection: Projection) =>
      buildSelect(projection, "queue = $1 and id > $2 and owner = $4 order by id limit $3"),

    insert: `with written as (
        insert into ${table} (id, owner, version, state, queue, body, keep_until)
        values ($1, $2, $3, $4, $5, $6, ${buildRetentionDeadline("$7")}) on conflict (id) do nothing returning 1
      ) ${buildNotify("$8")}`,
    insertWithoutQueue: `with written as (
        insert into ${table} (id, owner, version, state, keep_until)
        values ($1, $2, $3, $4, ${buildRetentionDeadline("$5")}) on conflict do nothing returning 1
      ) ${buildNotify("$6")}`,
    update: `with written as (
        update ${table} set version = $3, state = $4, queue = $5, keep_until = ${buildRetentionDeadline("$7")},
          body = case when $5::text is not null then coalesce($6, body) end
        where id = $1 and version = $2 returning 1
      ) ${buildNotify("$8")}`,
    deleteExpired: `with expired_replicas as (delete from ${replicas} where lease_until < now() - interval '1 day')
      delete from ${table} where id in (
        select id from ${table} where keep_until < now() limit $1 for update skip locked
      ) returning 1`,

    listen: `listen "${channel}"`,
    // Commit asynchronously: a crash loses at most 1 s of renewals, and the next request write flushes the WAL.
    renewLease: `insert into ${replicas} values ($1, pg_backend_pid(), now() + interval '${LEASE_MS} milliseconds')
      on conflict (id) do update set pid = excluded.pid, lease_until = excluded.lease_until
      returning set_config('synchronous_commit', 'off', true)`,
    selectLiveness: `select id, (lease_until > now())::text as leased,
        exists (select from pg_stat_get_activity(replica.pid))::text as connected
      from ${replicas} as replica where id = any($1::text[])`,
    selectUptime: "select (extract(epoch from now() - pg_postmaster_start_time()) * 1000)::text as ms",
  };
}
