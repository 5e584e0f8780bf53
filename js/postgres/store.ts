// The `Store` implementation for PostgreSQL.

import { setTimeout as sleep } from "node:timers/promises";
import {
  ALL_OWNERS,
  type ListenerCallbacks,
  type Liveness,
  type OmittedRow,
  type PageQuery,
  type Projection,
  type Row,
  type RowUpdate,
  type SharedStore,
  type Store,
  type StoreListener,
} from "../inbox/store/interface.js";
import {
  createUnavailableError,
  InactivityTimeout,
  retryTransientErrors,
  STORE_TIMEOUT_MS,
} from "../inbox/store/timeouts.js";
import { cancelStatement } from "./cancel.js";
import { getInternals, type PooledClient, type PoolWithClientClass, type PostgresClient } from "./pool.js";
import { buildStatements } from "./sql.js";

const CLEANUP_INTERVAL_MS = 60_000;
const CLEANUP_BATCH_SIZE = 5000;
/** How long a client waits for the server to end a cancelled statement, before it is destroyed regardless. */
const CANCEL_TIMEOUT_MS = 2000;
const UNDEFINED_TABLE = "42P01";
/** The SQLSTATE of a write conflict at an isolation level above READ COMMITTED. The statement can be retried. */
const SERIALIZATION_FAILURE = "40001";
/** The error codes for a server that is down, starting or shutting down. */
const TRANSIENT_ERROR_CODES = ["ECONNREFUSED", "ECONNRESET", "ENOENT", "57P03"];

type ResultRows = Record<string, unknown>[];

export class PostgresStore implements Store, SharedStore {
  readonly name = "postgres";
  readonly shared: SharedStore = this;
  readonly #pool: PoolWithClientClass;
  readonly #sql: ReturnType<typeof buildStatements>;
  readonly #checkoutTimeout = new InactivityTimeout("PostgreSQL");
  /** For each client whose statement timed out, a promise that resolves when the server has ended that statement. */
  readonly #cancellations = new WeakMap<PostgresClient, Promise<unknown>>();
  #lastResultAt = 0;
  #nextCleanupAt = 0;

  constructor(pool: PoolWithClientClass, table: string) {
    this.#pool = pool;
    this.#sql = buildStatements(table);
  }

  async readRows(ids: string[], projection: Projection): Promise<(Row | OmittedRow)[]> {
    const rows = await (ids.length === 1
      ? this.#runQuery(this.#sql.buildReadRow(projection), ids)
      : this.#runQuery(this.#sql.buildReadRows(projection), [ids]));
    return rows.map(toRow);
  }

  async readPage({ queue, scope, after, limit }: PageQuery, projection: Projection): Promise<(Row | OmittedRow)[]> {
    const rows = await (scope === ALL_OWNERS
      ? this.#runQuery(this.#sql.buildReadPage(projection), [queue, after, limit])
      : this.#runQuery(this.#sql.buildReadOwnerPage(projection), [queue, after, limit, scope]));
    return rows.map(toRow);
  }

  async writeRow(row: RowUpdate, expectedVersion: number | undefined, notification: string): Promise<boolean> {
    const written = await this.#runQuery(...this.#buildWrite(row, expectedVersion, notification));
    // Only writes add rows, so cleanup needs no timer. If it fails, a later write repeats it.
    if (Date.now() >= this.#nextCleanupAt) this.#deleteExpiredRows().catch(() => {});
    return written.length > 0;
  }

  isClosed(): boolean {
    return this.#pool.ending;
  }

  /** Connects outside the pool: a checked-out client would block `pool.end()`, and exhaust a pool with `max: 1`. */
  openListener(replicaId: string, callbacks: ListenerCallbacks): Promise<StoreListener> {
    return this.#connectWithRetry(async () => {
      const client = new this.#pool.Client(this.#pool.options);
      const closeConnection = (): void => void client.end().catch(() => {});
      let isListening = false;
      client.on("error", () => isListening && callbacks.onDisconnect());
      client.on("notification", ({ payload = "" }) => callbacks.onNotification(payload));
      try {
        const connection = client.connect();
        client.unref();
        await new InactivityTimeout("PostgreSQL").trackOperation(connection);
        // Apply the pool's set-up, which may select the schema or the role, in the order in which the pool does.
        const setUp = (async () => this.#pool.options.onConnect?.(client))();
        await new InactivityTimeout("PostgreSQL").trackOperation(setUp);
        this.#pool.emit("connect", client);
        await this.#runQueryOnClient(client, this.#sql.listen);
      } catch (error) {
        closeConnection();
        throw error;
      }
      isListening = true;
      // A client runs one query at a time. A failure closes the connection, so it also rejects all later queries.
      let lastQuery: Promise<unknown> = Promise.resolve();
      const enqueueQuery = (text: string, values?: unknown[]): Promise<unknown> => {
        lastQuery = lastQuery.then(() => this.#runQueryOnClient(client, text, values));
        return lastQuery;
      };
      return {
        sendPing: () => enqueueQuery("select"),
        renewLease: () => enqueueQuery(this.#sql.renewLease, [replicaId]),
        closeConnection,
      };
    });
  }

  async getLiveness(replicaIds: string[]): Promise<Liveness[]> {
    const rows = await this.#runQuery(this.#sql.selectLiveness, [replicaIds]);
    return replicaIds.map((id) => {
      const row = rows.find((candidate) => candidate.id === id);
      return { isConnected: row?.connected === "true", hasLease: row?.leased === "true" };
    });
  }

  async getUptimeMs(): Promise<number> {
    return Number((await this.#runQuery(this.#sql.selectUptime))[0]?.ms);
  }

  #buildWrite(row: RowUpdate, expectedVersion: number | undefined, notification: string): [string, unknown[]] {
    const { id, owner, version, state, queue, body, retentionMs } = row;
    const commonValues = [version, state, queue, body, retentionMs, notification];
    if (expectedVersion !== undefined) return [this.#sql.update, [id, expectedVersion, ...commonValues]];
    if (queue !== undefined) return [this.#sql.insert, [id, owner, ...commonValues]];
    return [this.#sql.insertWithoutQueue, [id, owner, version, state, retentionMs, notification]];
  }

  async #deleteExpiredRows(): Promise<void> {
    this.#nextCleanupAt = Date.now() + CLEANUP_INTERVAL_MS;
    const deleted = await this.#runQuery(this.#sql.deleteExpired, [CLEANUP_BATCH_SIZE]);
    if (deleted.length === CLEANUP_BATCH_SIZE) this.#nextCleanupAt = 0;
  }

  async #runQuery(text: string, values?: unknown[]): Promise<ResultRows> {
    const client = await this.#connectWithRetry(() => this.#acquireClient());
    // A client that loses its connection also emits `error`, which is an uncaught exception if it has no listener.
    const ignoreError = (): void => {};
    client.on("error", ignoreError);
    let hasFailed = true;
    try {
      const rows = await this.#runQueryOnClient(client, text, values);
      hasFailed = false;
      return rows;
    } finally {
      const releaseClient = (): void => {
        client.off("error", ignoreError);
        client.release(hasFailed);
      };
      // The client counts towards the pool's `max` for as long as its backend is busy.
      const cancellation = this.#cancellations.get(client);
      if (cancellation) void cancellation.then(releaseClient);
      else releaseClient();
    }
  }

  /** Creates the tables only after an `UNDEFINED_TABLE` error, so a role needs no CREATE privilege if they exist. */
  async #runQueryOnClient(client: PostgresClient, text: string, values?: unknown[]): Promise<ResultRows> {
    const attemptQuery = async (): Promise<ResultRows> => {
      try {
        return await this.#runStatement(client, text, values);
      } catch (error) {
        if (getErrorCode(error) !== UNDEFINED_TABLE) throw error;
        await this.#runStatement(client, this.#sql.createTables);
        return this.#runStatement(client, text, values);
      }
    };
    return retryTransientErrors(attemptQuery, (error) => getErrorCode(error) === SERIALIZATION_FAILURE);
  }

  /** Each statement has its own timeout, because one connection can hang while the others respond. */
  async #runStatement(client: PostgresClient, text: string, values?: unknown[]): Promise<ResultRows> {
    const timeout = new InactivityTimeout("PostgreSQL", () => getInternals(client).connection?.stream.bytesRead);
    const sentBytes = values?.reduce((sum: number, value) => sum + (typeof value === "string" ? value.length : 0), 0);
    let isRunning = true;
    const statement = client.query(text, values).finally(() => {
      isRunning = false;
    });
    try {
      const { rows } = await timeout.trackOperation(statement, sentBytes);
      this.#lastResultAt = performance.now();
      return rows;
    } catch (error) {
      if (isRunning) this.#onStatementTimeout(client, statement);
      throw error;
    }
  }

  #onStatementTimeout(client: PostgresClient, statement: Promise<unknown>): void {
    cancelStatement(this.#pool, client);
    const cancelTimeout = sleep(CANCEL_TIMEOUT_MS, undefined, { ref: false });
    this.#cancellations.set(client, Promise.race([statement.catch(() => {}), cancelTimeout]));
    // Otherwise each released client would count as progress, and the queue for the pool would grow without limit.
    if (performance.now() - this.#lastResultAt >= STORE_TIMEOUT_MS) this.#checkoutTimeout.rejectPendingOperations();
  }

  async #acquireClient(): Promise<PooledClient> {
    const checkout = this.#pool.connect();
    try {
      return await this.#checkoutTimeout.trackOperation(checkout);
    } catch (error) {
      checkout.then((lateClient) => lateClient.release()).catch(() => {});
      throw error;
    }
  }

  /** Retries `connect` for up to `STORE_TIMEOUT_MS` while the server restarts. */
  #connectWithRetry<Connection>(connect: () => Promise<Connection>): Promise<Connection> {
    return retryTransientErrors(
      () =>
        this.isClosed() ? Promise.reject(createUnavailableError("The inbox's PostgreSQL pool is closed.")) : connect(),
      (error) => TRANSIENT_ERROR_CODES.includes(getErrorCode(error) ?? ""),
    );
  }
}

/** Returns the SQLSTATE or system error code of the `cause` of an `INBOX_UNAVAILABLE` error. */
function getErrorCode(error: unknown): string | undefined {
  return (error as { cause?: { code?: string } }).cause?.code;
}

function toRow({ id, owner, version, state, body }: ResultRows[number]): Row | OmittedRow {
  return { id, owner, version: Number(version), state: state ?? undefined, body: body ?? undefined } as
    | Row
    | OmittedRow;
}
