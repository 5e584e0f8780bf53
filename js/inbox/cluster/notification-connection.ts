// A replica's dedicated connection to a shared store. It receives notifications and renews the replica's lease.
// It opens on demand, reconnects after a failure, and closes when idle.

import type { SharedStore, StoreListener } from "../store/interface.js";
import { PeriodicTask } from "./periodic-task.js";

const HEARTBEAT_INTERVAL_MS = 1000;
/** Lets consecutive requests reuse the connection, and detects a store restart shortly after a request. */
const IDLE_TIMEOUT_MS = 10_000;
/** `ensureLease` reuses a renewal that is younger than this. */
const MAX_LEASE_AGE_MS = 5000;

/** `lease` if the replica holds requests, `notifications` if it only watches them, and otherwise `none`. */
export type ConnectionDemand = "lease" | "notifications" | "none";

export interface ConnectionOwner {
  readonly id: string;
  getConnectionDemand(): ConnectionDemand;
  onNotification(payload: string): void;
  /** Called on each new connection. Earlier notifications may have been lost, and the store may have restarted. */
  onConnected(): void;
}

export class NotificationConnection {
  readonly #store: SharedStore;
  readonly #owner: ConnectionOwner;
  readonly #heartbeatTask = new PeriodicTask(() => this.#sendHeartbeat(), HEARTBEAT_INTERVAL_MS);
  #connection: Promise<StoreListener> | undefined;
  #isEstablished = false;
  #lease: { renewal: Promise<unknown>; requestedAt: number } | undefined;
  #openUntil = 0;

  constructor(store: SharedStore, owner: ConnectionOwner) {
    this.#store = store;
    this.#owner = owner;
  }

  /** Connects in the background if necessary, and stays connected for at least `durationMs`. */
  keepConnectionOpen(durationMs = IDLE_TIMEOUT_MS): void {
    this.#openUntil = Math.max(this.#openUntil, Date.now() + durationMs);
    if (!this.#connection && !this.#store.isClosed()) this.#openConnection();
    this.#heartbeatTask.ensureScheduled();
  }

  /** Resolves when the lease is stored. A replica must have a lease before it becomes a request's holder. */
  ensureLease(): Promise<unknown> {
    this.keepConnectionOpen();
    const lease = this.#lease;
    return lease && Date.now() - lease.requestedAt < MAX_LEASE_AGE_MS ? lease.renewal : this.#renewLease();
  }

  #renewLease(): Promise<unknown> {
    const sendRenewal = () => this.#runCommand((listener) => listener.renewLease());
    // An idle connection can be broken without any error event, so retry once on a new connection.
    const renewal = this.#isEstablished ? sendRenewal().catch(sendRenewal) : sendRenewal();
    const lease = { renewal, requestedAt: Date.now() };
    this.#lease = lease;
    renewal.catch(() => {
      if (this.#lease === lease) this.#lease = undefined;
    });
    return renewal;
  }

  async #sendHeartbeat(): Promise<number | undefined> {
    const demand = this.#owner.getConnectionDemand();
    const isIdle = demand === "none" && this.#isEstablished && Date.now() > this.#openUntil;
    if (isIdle || this.#store.isClosed()) {
      this.#closeConnection(this.#connection);
      return demand === "none" ? undefined : HEARTBEAT_INTERVAL_MS;
    }
    if (demand !== "none") this.keepConnectionOpen();
    // Without a ping, a connection that only receives would never detect an unreachable server.
    await this.#runCommand((listener) => listener.sendPing());
    if (demand === "lease") await this.#runCommand((listener) => listener.renewLease());
    return HEARTBEAT_INTERVAL_MS;
  }

  async #runCommand(command: (listener: StoreListener) => Promise<unknown>): Promise<void> {
    const connection = this.#connection ?? this.#openConnection();
    try {
      await command(await connection);
    } catch (error) {
      this.#closeConnection(connection);
      throw error;
    }
  }

  #openConnection(): Promise<StoreListener> {
    const connection = this.#store.openListener(this.#owner.id, {
      onNotification: (payload) => this.#owner.onNotification(payload),
      onDisconnect: () => this.#closeConnection(connection),
    });
    this.#connection = connection;
    connection.then(
      () => {
        if (this.#connection !== connection) return;
        this.#isEstablished = true;
        this.keepConnectionOpen();
        this.#owner.onConnected();
      },
      () => this.#closeConnection(connection),
    );
    return connection;
  }

  /** Does nothing if `connection` has already been closed or replaced. */
  #closeConnection(connection: Promise<StoreListener> | undefined): void {
    if (!connection || this.#connection !== connection) return;
    this.#connection = undefined;
    this.#isEstablished = false;
    this.#lease = undefined;
    connection.then((listener) => listener.closeConnection()).catch(() => {});
  }
}
