import { STORE_TIMEOUT_MS } from "../inbox/store/timeouts.js";
import { getInternals, type PoolWithClientClass, type PostgresClient } from "./pool.js";

/**
 * Sends a CancelRequest for the statement that `client` is running. Closing the client is not enough, because a backend
 * that waits for a lock does not read its socket. The server accepts a CancelRequest even at `max_connections`.
 */
export function cancelStatement(pool: PoolWithClientClass, client: PostgresClient): void {
  const { host, port, processID, secretKey } = getInternals(client);
  const { connection } = getInternals(new pool.Client(pool.options));
  if (!connection) return;
  connection.on("error", () => {});
  connection.on("connect", () => connection.cancel(processID, secretKey));
  if (host.startsWith("/")) connection.connect(`${host}/.s.PGSQL.${port}`);
  else connection.connect(port, host);
  connection.stream.unref?.();
  setTimeout(() => connection.stream.destroy(), STORE_TIMEOUT_MS).unref();
}
