// The subset of `pg` that the store uses. These are structural types, so `pg` need not be installed.

export interface PostgresClient {
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
  on(event: "error", listener: (error: unknown) => void): unknown;
  off(event: "error", listener: (error: unknown) => void): unknown;
}

/** Members of a client that `@types/pg` does not declare. A `pg-native` client has no `connection`. */
export interface ClientInternals {
  readonly host: string;
  readonly port: number;
  readonly processID: number;
  readonly secretKey: number;
  readonly connection?: {
    readonly stream: { readonly bytesRead?: number; unref?(): unknown; destroy(): unknown };
    connect(portOrPath: number | string, host?: string): void;
    cancel(processID: number, secretKey: number): void;
    on(event: "connect" | "error", listener: () => void): unknown;
  };
}

export const getInternals = (client: PostgresClient): ClientInternals => client as PostgresClient & ClientInternals;

export interface PooledClient extends PostgresClient {
  release(destroy?: boolean): void;
}

export interface PostgresPool {
  readonly ending: boolean;
  readonly options: object;
  connect(): Promise<PooledClient>;
}

/** A connection outside the pool. */
export interface DedicatedClient extends PostgresClient {
  on(event: "error", listener: (error: unknown) => void): unknown;
  on(event: "notification", listener: (message: { payload?: string }) => void): unknown;
  connect(): Promise<unknown>;
  unref(): void;
  end(): Promise<unknown>;
}

/** `pool.Client` exists at run time, but `@types/pg` does not declare it. */
export interface PoolWithClientClass extends PostgresPool {
  readonly Client: new (options: object) => DedicatedClient;
  readonly options: { onConnect?(client: PostgresClient): unknown };
  emit(event: "connect", client: PostgresClient): unknown;
}
