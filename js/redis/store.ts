// The `Store` implementation for Redis.

import { describeError } from "../core/index.js";
import {
  ALL_OWNERS,
  LEASE_MS,
  type ListenerCallbacks,
  type Liveness,
  MAX_PAGE_BYTES,
  type OmittedRow,
  type PageQuery,
  type Projection,
  type Row,
  type RowUpdate,
  type SharedStore,
  type Store,
  type StoreListener,
} from "../inbox/store/interface.js";
import { createUnavailableError, InactivityTimeout, retryTransientErrors } from "../inbox/store/timeouts.js";
import type { RedisClient } from "./client.js";
import {
  CHANNEL_DENIED_REPLY,
  READ_PAGE_SCRIPT,
  READ_ROWS_SCRIPT,
  ROW_FIELD_COUNT,
  WRITE_ROW_SCRIPT,
} from "./scripts.js";

/** Overrides the client's `typeMapping`, which may return Buffers, and its `timeout`, which fails queued commands. */
const COMMAND_OPTIONS = { typeMapping: {}, timeout: undefined };
/** The errors with which a server in cluster mode rejects a command on two arbitrary keys. */
const CLUSTER_ERROR_PATTERN = /\b(?:CROSSSLOT|CLUSTERDOWN|MOVED)\b/;

export class RedisStore implements Store, SharedStore {
  readonly name = "redis";
  readonly shared: SharedStore = this;
  readonly #client: RedisClient;
  readonly #prefix: string;
  /** Unlike keys, channels are shared by all of a server's databases. */
  readonly #channelPrefix: string;
  readonly #inactivityTimeout = new InactivityTimeout("Redis");
  #reconnection: Promise<void> | undefined;
  /** Reset after a failure, so that the next command repeats the check. */
  #serverModeCheck: Promise<unknown> | undefined;

  constructor(client: RedisClient, prefix: string) {
    this.#client = client;
    // The client adds its `keyPrefix` to neither raw commands nor channels.
    this.#prefix = `${client.options?.keyPrefix ?? ""}${prefix}`;
    this.#channelPrefix = `${this.#prefix}${client.options?.database ?? 0}:`;
  }

  readRows(ids: string[], projection: Projection): Promise<(Row | OmittedRow)[]> {
    return this.#runReadScript(READ_ROWS_SCRIPT, projection, ids);
  }

  readPage({ queue, scope, after, limit }: PageQuery, projection: Projection): Promise<(Row | OmittedRow)[]> {
    const queueKey = scope === ALL_OWNERS ? queue : `${queue}:${scope}`;
    return this.#runReadScript(READ_PAGE_SCRIPT, projection, [queueKey, after, `${limit}`]);
  }

  async writeRow(row: RowUpdate, expectedVersion: number | undefined, notification: string): Promise<boolean> {
    const { id, owner, version, state, queue = "", body = "", retentionMs } = row;
    const fields = [id, `${expectedVersion ?? ""}`, owner, `${version}`, state, queue, body, `${retentionMs}`];
    const args = [...fields, this.#changesChannel, notification];
    const reply = await this.#runScript(WRITE_ROW_SCRIPT, args, state.length + body.length);
    if (reply === CHANNEL_DENIED_REPLY) throw this.#createChannelRightsError();
    return reply === 1;
  }

  isClosed(): boolean {
    return !this.#client.isOpen;
  }

  async openListener(replicaId: string, callbacks: ListenerCallbacks): Promise<StoreListener> {
    await this.#waitUntilConnected();
    await this.#assertNotCluster();
    // Disable the client's automatic reconnection, whose timers would keep the event loop alive.
    const socket = { ...this.#client.options?.socket, reconnectStrategy: false };
    const client = this.#client.duplicate({ socket, pingInterval: 0 });
    client.on("error", callbacks.onDisconnect);
    client.unref();
    const closeConnection = (): void => void (client.isOpen && client.destroy());
    const inactivityTimeout = new InactivityTimeout("Redis");
    // Nothing is published on the replica's channel. `getLiveness` uses its subscriber count to detect the connection.
    const channels = [this.#changesChannel, this.#getReplicaChannel(replicaId)];
    try {
      await inactivityTimeout.trackOperation(
        client.connect().then(() => client.subscribe(channels, callbacks.onNotification)),
      );
    } catch (error) {
      closeConnection();
      throw /NOPERM/.test(describeError(error)) ? this.#createChannelRightsError() : error;
    }
    return {
      sendPing: () => inactivityTimeout.trackOperation(client.sendCommand(["PING"])),
      renewLease: () => this.#sendCommand(["SET", this.#getLeaseKey(replicaId), "1", "PX", `${LEASE_MS}`]),
      closeConnection,
    };
  }

  async getLiveness(replicaIds: string[]): Promise<Liveness[]> {
    const [leases, channelsAndCounts] = await Promise.all([
      this.#sendCommand<unknown[]>(["MGET", ...replicaIds.map((id) => this.#getLeaseKey(id))]),
      this.#sendCommand<unknown[]>(["PUBSUB", "NUMSUB", ...replicaIds.map((id) => this.#getReplicaChannel(id))]),
    ]);
    return leases.map((lease, index) => ({
      hasLease: lease !== null,
      isConnected: channelsAndCounts[index * 2 + 1] !== 0,
    }));
  }

  async getUptimeMs(): Promise<number> {
    // `uptime_in_seconds` is a difference of truncated timestamps, so it can be up to 1 s too high.
    return Math.max(0, Number(await this.#readInfoField("server", "uptime_in_seconds")) - 1) * 1000;
  }

  async getVolatileRunId(): Promise<string | undefined> {
    const [runId, aofEnabled] = await Promise.all([
      this.#readInfoField("server", "run_id"),
      this.#readInfoField("persistence", "aof_enabled"),
    ]);
    return aofEnabled === "1" ? undefined : runId;
  }

  /** Rejects if `INFO` is forbidden, because an undetected restart could let an approval be used twice. */
  async #readInfoField(section: string, field: string): Promise<string> {
    const report = await this.#sendCommand<string>(["INFO", section]).catch((error) => {
      if (/NOPERM|unknown command/.test(describeError(error))) return "";
      throw error;
    });
    const value = new RegExp(`^${field}:(\\w+)`, "m").exec(report)?.[1];
    if (value !== undefined) return value;
    throw createUnavailableError(
      `Redis did not return ${field} from INFO ${section}, which pausable requests require. ` +
        "Grant the Redis user the INFO command (+info).",
    );
  }

  get #changesChannel(): string {
    return `${this.#channelPrefix}changes`;
  }

  #getReplicaChannel(replicaId: string): string {
    return `${this.#channelPrefix}replica:${replicaId}`;
  }

  #getLeaseKey(replicaId: string): string {
    return `${this.#prefix}lease:${replicaId}`;
  }

  #createChannelRightsError(): Error {
    return createUnavailableError(
      `The Redis user may not publish and subscribe on the channel ${this.#changesChannel}, so nothing was written. ` +
        `Grant it the inbox's channels (&${this.#prefix}*) and commands (+publish +subscribe +pubsub).`,
    );
  }

  /** The client does not expose its socket, so the progress of a reply is unknown, and its size extends the timeout. */
  async #runReadScript(script: string, projection: Projection, args: string[]): Promise<(Row | OmittedRow)[]> {
    for (let maxRowBytes = MAX_PAGE_BYTES, transferBytes = 0; ; transferBytes = maxRowBytes) {
      const scriptArgs = [projection, `${maxRowBytes}`, ...args];
      const reply = await this.#runScript<string[] | number>(script, scriptArgs, transferBytes);
      if (typeof reply !== "number") return parseRows(reply);
      maxRowBytes = reply;
    }
  }

  async #runScript<Reply>(script: string, args: string[], transferBytes: number): Promise<Reply> {
    await this.#assertNotCluster();
    return this.#sendCommand(["EVAL", script, "0", this.#prefix, ...args], transferBytes);
  }

  /** Reads two keys in one command, which needs no more rights than the store has. `INFO` may be forbidden. */
  #assertNotCluster(): Promise<unknown> {
    const onError = (error: unknown): never => {
      this.#serverModeCheck = undefined;
      if (!CLUSTER_ERROR_PATTERN.test(describeError(error))) throw error;
      throw createUnavailableError(
        "The Redis server is in cluster mode (cluster-enabled yes), which the inbox does not support. " +
          "Use a standalone server.",
      );
    };
    this.#serverModeCheck ??= this.#sendCommand(["MGET", this.#getLeaseKey("0"), this.#getLeaseKey("1")]).catch(
      onError,
    );
    return this.#serverModeCheck;
  }

  async #sendCommand<Reply>(command: string[], transferBytes = 0): Promise<Reply> {
    // A disconnected client would queue the command, and could write an answer after `respond` has rejected.
    if (!this.#client.isReady) await this.#waitUntilConnected();
    const reply = this.#client.sendCommand(command, COMMAND_OPTIONS) as Promise<Reply>;
    return this.#inactivityTimeout.trackOperation(reply, transferBytes);
  }

  /** Waits up to `STORE_TIMEOUT_MS` for the client to reconnect. */
  #waitUntilConnected(): Promise<void> {
    const client = this.#client;
    const assertReady = async (): Promise<void> => {
      if (client.isReady) return;
      throw createUnavailableError(
        `The inbox's Redis client is not connected${client.isOpen ? "" : ": it is closed"}.`,
      );
    };
    this.#reconnection ??= retryTransientErrors(assertReady, () => client.isOpen).finally(() => {
      this.#reconnection = undefined;
    });
    return this.#reconnection;
  }
}

function parseRows(reply: string[]): (Row | OmittedRow)[] {
  const rows: (Row | OmittedRow)[] = [];
  for (let start = 0; start < reply.length; start += ROW_FIELD_COUNT) {
    const [id = "", owner = "", version, state, body] = reply.slice(start, start + ROW_FIELD_COUNT);
    rows.push(
      state ? { id, owner, version: Number(version), state, body: body || undefined } : { id, state: undefined },
    );
  }
  return rows;
}
