import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Starts a TCP proxy on loopback in front of the test's `server`, for injecting network faults. */
export async function startProxy(server) {
  const sockets = new Set();
  let isPaused = false;
  let isDisconnected = false;
  let bytesPerSecond = Number.POSITIVE_INFINITY;
  let trigger: { text: string; onReply: () => void } | undefined;

  const proxyServer = createServer((client) => {
    if (isDisconnected) return void client.destroy();
    const upstream = connect(server.port, "127.0.0.1");
    let interceptReply: (() => void) | undefined;
    for (const [socket, peer] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => {});
      socket.on("close", () => sockets.delete(socket) && peer.destroy());
    }
    client.on("data", (data) => {
      if (trigger && data.includes(trigger.text)) [interceptReply, trigger] = [trigger.onReply, undefined];
      upstream.write(data);
    });
    upstream.on("data", (data) => {
      if (interceptReply) return interceptReply();
      client.write(data);
      if (!Number.isFinite(bytesPerSecond)) return;
      upstream.pause();
      setTimeout(() => upstream.resume(), (1000 * data.length) / bytesPerSecond);
    });
    if (isPaused) for (const socket of [client, upstream]) socket.pause();
  }).listen(0, "127.0.0.1");
  await once(proxyServer, "listening");

  const proxy = {
    url: server.url.replace(`:${server.port}`, `:${proxyServer.address().port}`),
    /** Stops forwarding data, and keeps the connections open. */
    pauseTraffic() {
      isPaused = true;
      for (const socket of sockets) socket.pause();
    },
    /** Closes all connections, and each new one until `restoreNetwork` is called. */
    disconnectClients() {
      isDisconnected = true;
      for (const socket of sockets) socket.destroy();
    },
    limitReplyThroughput(limit) {
      bytesPerSecond = limit;
    },
    restoreNetwork() {
      isPaused = isDisconnected = false;
      for (const socket of sockets) socket.resume();
    },
    /** Forwards the next command that contains `text`, then drops its reply and calls `disconnectClients`. */
    disconnectAfterCommand(text) {
      return new Promise<void>((resolve) => {
        trigger = { text, onReply: () => resolve(proxy.disconnectClients()) };
      });
    },
  };
  onTestFinished(() => {
    proxy.disconnectClients();
    proxyServer.close();
  });
  return proxy;
}
