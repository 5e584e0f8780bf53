// HTTP routing, static files and the WebSocket, with `Host`, `Origin` and access key validation.

import { randomBytes, timingSafeEqual } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import { WebSocketServer } from "ws";

/** @typedef {import("node:http").IncomingMessage} Request */
/** @typedef {import("node:http").ServerResponse} Response */
/** @typedef {(request: Request, response: Response) => unknown} Route */
/** @typedef {Record<string, Route>} Routes */

/**
 * A substitute for authentication. Without it, any local process could answer a request, including one that the agent
 * runs.
 */
export const ACCESS_KEY = randomBytes(24).toString("base64url");
/** The WebSocket close code for an invalid key. Browsers do not expose the HTTP status of a rejected upgrade. */
const INVALID_KEY_CLOSE_CODE = 4401;

const MAX_BODY_BYTES = 1024 * 1024;
const CONTENT_TYPES = { ".html": "text/html", ".css": "text/css", ".mjs": "text/javascript" };
const SECURITY_HEADERS = new Map([
  // `frame-ancestors 'none'` prevents clickjacking of the "Allow" button.
  ["Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'"],
  ["X-Content-Type-Options", "nosniff"],
  ["Cache-Control", "no-store"],
]);

export class HttpError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {Routes} routes @returns {Route} */
export function createRequestHandler(routes) {
  return async (request, response) => {
    response.setHeaders(SECURITY_HEADERS);
    try {
      if (!isSameOriginRequest(request)) {
        const { host = "(none)", origin = "(none)" } = request.headers;
        throw new HttpError(
          403,
          `Expected a same-origin loopback request, but Host is ${host} and Origin is ${origin}.`,
        );
      }
      const routeKey = `${request.method} ${request.url.split("?")[0]}`;
      const route = routes[routeKey];
      if (!route) throw new HttpError(404, `No route matches ${routeKey}.`);
      await route(request, response);
    } catch (error) {
      const status = error.status ?? (error.code?.startsWith("INVALID_") ? 400 : 500);
      sendJson(response, status, { error: error.message });
    }
  };
}

/**
 * Any website can send requests to loopback. The `Origin` check prevents cross-site requests, and the `Host` check
 * prevents DNS rebinding.
 * @param {Request} request
 */
function isSameOriginRequest({ method, headers: { host, origin, upgrade }, socket }) {
  if (host !== `127.0.0.1:${socket.localPort}` && host !== `localhost:${socket.localPort}`) return false;
  return origin === undefined ? method === "GET" && !upgrade : origin === `http://${host}`;
}

/**
 * The key is a query parameter, because browsers send a cookie to every port of its host.
 * @param {Request} request
 */
function hasValidKey({ url }) {
  const actualKey = Buffer.from(new URLSearchParams(url.split("?")[1]).get("key") ?? "");
  return actualKey.length === ACCESS_KEY.length && timingSafeEqual(actualKey, Buffer.from(ACCESS_KEY));
}

/**
 * Creates a route that requires the access key, parses a JSON body and responds with JSON.
 * @param {(body: any) => unknown} handleBody @returns {Route}
 */
export function createJsonRoute(handleBody) {
  return async (request, response) => {
    if (!hasValidKey(request)) {
      throw new HttpError(401, "The key parameter is missing or invalid. Open the link that the server printed.");
    }
    sendJson(response, 200, (await handleBody(await readJsonBody(request))) ?? {});
  };
}

/** @param {Request} request @returns {Promise<object>} */
async function readJsonBody(request) {
  const chunks = [];
  let byteCount = 0;
  for await (const chunk of request) {
    byteCount += chunk.length;
    if (byteCount <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (byteCount > MAX_BODY_BYTES) {
    throw new HttpError(413, `The request body is ${byteCount} bytes, and the limit is ${MAX_BODY_BYTES}.`);
  }
  try {
    return { ...JSON.parse(Buffer.concat(chunks).toString()) };
  } catch (error) {
    throw new HttpError(400, `The request body is not valid JSON: ${error.message}`);
  }
}

/** @param {Response} response @param {number} status @param {unknown} body */
function sendJson(response, status, body) {
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}

/** Creates a GET route for each file in `directory`. @param {URL} directory @returns {Routes} */
export function createStaticRoutes(directory) {
  const routes = readdirSync(directory).map((name) => {
    const headers = { "Content-Type": `${CONTENT_TYPES[extname(name)]}; charset=utf-8` };
    const body = readFileSync(new URL(name, directory));
    return [`GET /${name === "index.html" ? "" : name}`, (_, response) => response.writeHead(200, headers).end(body)];
  });
  return Object.fromEntries(routes);
}

/**
 * Sends updates to each page over a WebSocket. With server-sent events, each tab would occupy one of the browser's six
 * HTTP/1.1 connections per host, and six tabs would block every POST request.
 * @param {import("node:http").Server} server
 * @param {(sendUpdate: (update: object) => void) => () => void} addListener
 */
export function serveWebSocketUpdates(server, addListener) {
  const webSocketServer = new WebSocketServer({ noServer: true, maxPayload: 1 });
  server.on("upgrade", (request, connection, head) => {
    if (!isSameOriginRequest(request)) return connection.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n");
    webSocketServer.handleUpgrade(request, connection, head, (socket) => {
      if (!hasValidKey(request)) return socket.on("error", () => {}).close(INVALID_KEY_CLOSE_CODE);
      const removeListener = addListener((update) => socket.send(JSON.stringify(update)));
      socket.on("close", removeListener).on("error", removeListener);
    });
  });
}
