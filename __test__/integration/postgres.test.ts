import { readFileSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { defineSharedStoreContract, expectIsolated } from "../contracts/shared-store.js";
import { ALLOW } from "../support/callbacks.js";
import { OWNER_SCOPE, UNAVAILABLE_ERROR, waitForPendingRequests } from "../support/inbox/helpers.js";
import { createPausedRequest, createResumableRequest, resumeTurn } from "../support/inbox/paused-requests.js";
import { connectInbox, generateStoreName } from "../support/inbox/stores.js";
import { getFixturePath } from "../support/processes.js";
import { createRequest } from "../support/requests.js";
import { startPostgres } from "../support/servers.mjs";

const getServer = defineSharedStoreContract({
  startServer: startPostgres,
  deleteAllRows: (pool, name) => pool.query(`delete from ${name}`),
  insertRow(pool, name, row) {
    const json = JSON.stringify({ ...row, keep_until: "infinity" });
    return pool.query(`insert into ${name} select * from json_populate_record(null::${name}, $1)`, [json]);
  },
  async replaceField(pool, name, id, field, value) {
    const { rows } = await pool.query(`select ${field} from ${name} where id = $1`, [id]);
    await pool.query(`update ${name} set ${field} = $2 where id = $1`, [id, value]);
    return rows[0][field];
  },
  async restoreDump(pool) {
    const client = await pool.connect();
    await client.query(readFileSync(getFixturePath("stored-formats/postgres-0.1.0.sql"), "utf8"));
    await client.query("update public.cortex_inbox set keep_until = 'infinity'");
    // The dump clears the connection's `search_path`.
    client.release(true);
  },
  disableNotifications(pool) {
    pool.Client = class extends pg.Client {
      emit(event, ...rest) {
        return event !== "notification" && super.emit(event, ...rest);
      }
    };
  },
});

async function expectRoundTrip(url, options) {
  const { inbox: holder, name } = await connectInbox(url, options);
  const { inbox } = await connectInbox(url, { name, ...options });
  createRequest(holder.handler(OWNER_SCOPE));
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
}

test("replicas that start concurrently on an empty database create the tables without conflict", async () => {
  const name = generateStoreName();
  const replicas = await Promise.all(Array.from({ length: 10 }, () => connectInbox(getServer().url, { name })));
  expect(await Promise.all(replicas.map(({ inbox }) => inbox.admin.list()))).toEqual(Array(10).fill([]));
});

test("tables with the same name in two schemas are isolated", async () => {
  const { client } = await connectInbox(getServer().url);
  await client.query("create schema prod; create schema staging");
  const prod = await connectInbox(getServer().url, { name: "prod.user" });
  const staging = await connectInbox(getServer().url, {
    name: "user",
    clientOptions: { options: "-c search_path=staging" },
  });
  await expectIsolated(staging.inbox, prod.inbox);
});

test("a role without the CREATE privilege gets a permission error until the tables exist", async () => {
  const { inbox: owner, client, name } = await connectInbox(getServer().url);
  await client.query("create role app login; revoke create on schema public from public");
  const url = getServer().url.replace("postgres@", "app@");
  const { inbox } = await connectInbox(url, { name });
  await expect(inbox.list(OWNER_SCOPE)).rejects.toThrow(/permission denied/);
  createRequest(owner.handler({ owner: "held by another role" }));
  await waitForPendingRequests(owner.admin, undefined);
  await client.query(`grant select, insert, update, delete on ${name}, ${name}_replicas to app`);
  await expectRoundTrip(url, { name });
  expect(await inbox.admin.list()).toHaveLength(1);
});

test("the documented DDL lets a role that can only read and write rows pause and resume a request", async () => {
  const { client } = await connectInbox(getServer().url);
  await client.query("create role inbox_user login");
  await client.query(/```sql\n([^`]+)```/.exec(readFileSync("docs/inbox-stores.md", "utf8"))[1]);
  const url = getServer().url.replace("postgres@", "inbox_user@");
  const { inbox } = await connectInbox(url, { name: "cortex_inbox" });
  const { id, options, getRanFlags } = await createResumableRequest(inbox);
  await resumeTurn(inbox, id, options);
  expect(getRanFlags()).toEqual([false, true]);

  const { inbox: createdInbox, name } = await connectInbox(getServer().url);
  await createdInbox.list();
  const describeTables = async (table) => {
    const { rows } = await client.query(
      `select concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name) as line
        from information_schema.columns where table_name like $1 and table_schema = 'public'
        union all select indexdef from pg_indexes where tablename like $1 and schemaname = 'public'`,
      [`${table}%`],
    );
    return rows.map(({ line }) => line.replaceAll(table, "TABLE")).sort();
  };
  expect(await describeTables("cortex_inbox")).toEqual(await describeTables(name));
});

test.each(["onConnect", "connect"])("the pool's %s set-up applies to the notification connection", async (hookName) => {
  const { client, name } = await connectInbox(getServer().url);
  await client.query(`create schema ${name}`);
  const setSchema = (connection) => connection.query(`set search_path to ${name}`);
  const clientOptions = hookName === "onConnect" ? { onConnect: setSchema } : {};
  const { inbox, client: pool } = await connectInbox(getServer().url, { name, clientOptions });
  if (hookName === "connect") pool.on("connect", setSchema);
  createRequest(inbox.handler(OWNER_SCOPE));
  await waitForPendingRequests(inbox, OWNER_SCOPE);
  const { rows } = await client.query("select distinct schemaname from pg_tables where tablename like $1", [
    `${name}%`,
  ]);
  expect(rows).toEqual([{ schemaname: name }]);
});

test("statements that time out on a locked table are cancelled on the server, and queued ones reject", async () => {
  const { inbox, name } = await connectInbox(getServer().url, { clientOptions: { max: 2 } });
  const { client: pool } = await connectInbox(getServer().url);
  await inbox.list();
  const blocker = await pool.connect();
  onTestFinished(() => blocker.release(true));
  await blocker.query(`begin; lock table ${name}`);
  await Promise.all(Array.from({ length: 40 }, () => expect(inbox.list()).rejects.toMatchObject(UNAVAILABLE_ERROR)));
  const waitingQuery = `select from pg_locks where not granted and relation = '${name}'::regclass`;
  await expect.poll(async () => (await blocker.query(waitingQuery)).rowCount).toBe(0);
  await blocker.query("commit");
  expect(await inbox.list()).toEqual([]);
});

test.each([
  ["max: 1", { max: 1 }],
  ["custom type parsers", { types: { getTypeParser: (type) => (type === 25 ? String : () => "changed") } }],
  ["asynchronous commits", { options: "-c synchronous_commit=off" }],
])("a pool with %s works", (_, clientOptions) => expectRoundTrip(getServer().url, { clientOptions }));

test("under serializable isolation, the loser of two concurrent answers resolves to already_answered", async () => {
  const clientOptions = { options: "-c default_transaction_isolation=serializable" };
  const { inbox, name } = await connectInbox(getServer().url, { clientOptions });
  const { client: pool } = await connectInbox(getServer().url);
  const { id } = await createPausedRequest(inbox);
  const blocker = await pool.connect();
  onTestFinished(() => blocker.release(true));
  await blocker.query(`begin; select from ${name} for update`);
  const statuses = Promise.all([1, 2].map(() => inbox.respond(id, ALLOW, OWNER_SCOPE)));
  const blockedQuery = "select from pg_stat_activity where wait_event_type = 'Lock'";
  await expect.poll(async () => (await pool.query(blockedQuery)).rowCount).toBe(2);
  await blocker.query("commit");
  expect((await statuses).toSorted()).toEqual(["accepted", "already_answered"]);
});

test("an answer to a paused request executes one read and one write", async () => {
  const { inbox } = await connectInbox(getServer().url);
  const { id } = await createPausedRequest(inbox);
  const query = vi.spyOn(pg.Client.prototype, "query");
  onTestFinished(() => query.mockRestore());
  expect(await inbox.respond(id, ALLOW, OWNER_SCOPE)).toBe("accepted");
  const statements = query.mock.calls.flatMap(([text, values]) => (values?.flat().includes(id) ? text : []));
  expect(statements).toEqual([expect.stringMatching(/^select/), expect.stringContaining("update")]);
});

test("an ended request has no body, and rows past keep_until are deleted", async () => {
  const { inbox, client, name } = await connectInbox(getServer().url);
  createRequest(inbox.handler(OWNER_SCOPE));
  const [{ id }] = await waitForPendingRequests(inbox, OWNER_SCOPE);
  await inbox.respond(id, ALLOW, OWNER_SCOPE);
  expect(JSON.stringify((await client.query(`select * from ${name}`)).rows)).not.toContain("make");
  await client.query(`update ${name} set keep_until = now()`);
  const { inbox: laterInbox } = await connectInbox(getServer().url, { name });
  createRequest(laterInbox.handler(OWNER_SCOPE));
  const [{ id: retainedId }] = await waitForPendingRequests(laterInbox, OWNER_SCOPE);
  await expect.poll(async () => (await client.query(`select id from ${name}`)).rows).toEqual([{ id: retainedId }]);
});

test("the pool can end during a subscription, and the notification connection then closes", async () => {
  const clientOptions = { application_name: "ending" };
  const [{ inbox, client }, { client: observer }] = [
    await connectInbox(getServer().url, { clientOptions }),
    await connectInbox(getServer().url),
  ];
  const countConnections = async () =>
    (await observer.query("select from pg_stat_activity where application_name = 'ending'")).rowCount;
  const unsubscribe = inbox.subscribe(() => {}, OWNER_SCOPE);
  await expect.poll(countConnections).toBeGreaterThan(1);
  await client.end();
  await expect.poll(countConnections).toBe(0);
  unsubscribe();
});
