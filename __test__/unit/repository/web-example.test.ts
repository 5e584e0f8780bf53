import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { createTempDirectory } from "../../support/files.js";
import { startWebExample, WEB_SERVER_PATH } from "../../support/web.js";

/** Uses `http.request`, because `fetch` does not allow setting the `Host` header. */
async function fetchStatusCode(url, { body = undefined, ...headers } = {}) {
  const [response] = await once(request(url, { method: body ? "POST" : "GET", headers }).end(body), "response");
  response.destroy();
  return response.statusCode;
}

async function startServer() {
  const { url, startupOutput } = await startWebExample();
  const { origin, hash } = new URL(url);
  return { origin, startupOutput, key: hash.slice(1) };
}

test("the example reports scripted mode, listens on loopback and forbids framing", async () => {
  const { origin, startupOutput } = await startServer();
  expect(startupOutput).toContain("SCRIPTED");
  expect(new URL(origin).hostname).toBe("127.0.0.1");
  const page = await fetch(origin);
  expect(page.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
  expect(await page.text()).toContain("<title>Agent approvals</title>");
  expect(await fetchStatusCode(`${origin}/server.mjs`)).toBe(404);
});

test("a foreign Host, a foreign Origin and a POST without Origin get status 403", async () => {
  const { origin, key } = await startServer();
  const [sendUrl, body] = [`${origin}/send?key=${key}`, '{"text":"go"}'];
  expect(await fetchStatusCode(origin, { host: "other.example" })).toBe(403);
  expect(await fetchStatusCode(origin, { origin: "http://other.example" })).toBe(403);
  expect(await fetchStatusCode(sendUrl, { body, origin: "http://other.example" })).toBe(403);
  expect(await fetchStatusCode(sendUrl, { body })).toBe(403);
  expect(await fetchStatusCode(sendUrl, { body, origin })).toBe(200);
  expect(await fetchStatusCode(sendUrl, { body, origin })).toBe(409);
});

test("POST routes and the WebSocket reject a missing or invalid access key", async () => {
  const [{ origin, key }, otherServer] = await Promise.all([startServer(), startServer()]);
  for (const query of ["", "?key=", `?key=${otherServer.key}`, `?key=${key.slice(1)}%C3%A9`]) {
    for (const path of ["/send", "/answer", "/interrupt", "/revoke"]) {
      expect(await fetchStatusCode(origin + path + query, { body: "{}", origin })).toBe(401);
    }
    const onMessage = vi.fn();
    const [code] = await once(new WebSocket(`${origin}/updates${query}`, { origin }).on("message", onMessage), "close");
    expect(code).toBe(4401);
    expect(onMessage).not.toHaveBeenCalled();
  }
});

test("the WebSocket upgrade requires the server's Host and Origin", async () => {
  const { origin, key } = await startServer();
  const readFirstUpdate = (options) => once(new WebSocket(`${origin}/updates?key=${key}`, options), "message");
  for (const options of [{}, { origin: "http://other.example" }, { origin, headers: { host: "other.example" } }]) {
    await expect(readFirstUpdate(options)).rejects.toThrow("403");
  }
  expect(JSON.parse((await readFirstUpdate({ origin }))[0])).toMatchObject({ type: "hello" });
});

test("invalid bodies get a 4xx status, and the server keeps running", async () => {
  const { origin, key } = await startServer();
  const postBody = (path, body) => fetchStatusCode(`${origin}${path}?key=${key}`, { body, origin });
  expect(await postBody("/send", "{")).toBe(400);
  expect(await postBody("/send", "null")).toBe(400);
  expect(await postBody("/send", JSON.stringify({ text: "x".repeat(2 << 20) }))).toBe(413);
  expect(await postBody("/answer", '{"id":"1","behavior":"maybe"}')).toBe(400);
  expect(await postBody("/answer", '{"id":"1","behavior":"allow"}')).toBe(200);
});

test("--real exits with 1 if the CLI is missing, and does not fall back to the scripted CLI", () => {
  const env = { ...process.env, CORTEX_CODE_CLI_PATH: join(createTempDirectory(), "missing") };
  const { status, stdout, stderr } = spawnSync(process.execPath, [WEB_SERVER_PATH, "--real", "--port", "0"], {
    env,
    encoding: "utf8",
    timeout: 30_000,
  });
  expect(status).toBe(1);
  expect(stderr).toContain("missing");
  expect(stdout).not.toMatch(/SCRIPTED|Open /);
});
