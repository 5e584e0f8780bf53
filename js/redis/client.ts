/** The subset of a `redis` client that the store uses. It is a structural type, so `redis` need not be installed. */
export interface RedisClient {
  readonly isOpen: boolean;
  readonly isReady: boolean;
  readonly options?:
    | {
        readonly database?: number | undefined;
        readonly keyPrefix?: { toString(): string } | undefined;
        readonly socket?: object | undefined;
      }
    | undefined;
  sendCommand(args: string[], options?: object): Promise<unknown>;
  duplicate(overrides?: object): RedisClient;
  connect(): Promise<unknown>;
  subscribe(channels: string[], listener: (message: string) => void): Promise<unknown>;
  on(event: "error", listener: (error: unknown) => void): unknown;
  unref(): void;
  destroy(): void;
}
