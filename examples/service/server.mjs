// One replica of a service whose approval requests persist across deployments. Start two on one PostgreSQL database:
//
//   DATABASE_URL=postgres://… node examples/service/server.mjs --port 3001
//   DATABASE_URL=postgres://… node examples/service/server.mjs --port 3002
//
// It uses the scripted CLI unless `--real` is passed, and its authentication is a placeholder. The scripted agent's
// `DROP` needs two approvers, and either replica can be restarted between these requests:
//
//   curl -H 'Authorization: Bearer analyst' 127.0.0.1:3001/ask -d '{"prompt":"Drop the orders of 2019."}'
//   curl -H 'Authorization: Bearer admin-1' 127.0.0.1:3002/requests
//   curl -H 'Authorization: Bearer admin-1' 127.0.0.1:3002/answer -d '{"id":"ID","behavior":"allow"}'
//   curl -H 'Authorization: Bearer admin-2' 127.0.0.1:3001/answer -d '{"id":"ID","behavior":"allow"}'
//   curl -H 'Authorization: Bearer admin-2' 127.0.0.1:3001/trail

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { createApprovalInbox } from "cortex-code-agent-sdk";
import { postgresStore } from "cortex-code-agent-sdk/postgres";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import pg from "pg";
import { startAgentRunner } from "./agent-runner.mjs";
import { openAuditTrail } from "./audit-trail.mjs";

const DAY_MS = 86_400_000;
const MAX_BODY_BYTES = 65_536;
const SCRIPT = { turns: [[{ tool: "SQL", input: { sql: "drop table prod.sales.orders_2019" } }, "It is dropped."]] };

/** A placeholder for real authentication: the bearer token is the user's `id`. */
const USERS = [
  { id: "analyst", tenant: "sales", isAdmin: false },
  { id: "admin-1", tenant: "platform", isAdmin: true },
  { id: "admin-2", tenant: "platform", isAdmin: true },
];

if (!process.env.DATABASE_URL) {
  console.error("Set DATABASE_URL to a PostgreSQL database, such as postgres://127.0.0.1/postgres.");
  process.exit(1);
}
const { values } = parseArgs({ options: { real: { type: "boolean" }, port: { type: "string", default: "3001" } } });
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", (error) => console.error(error.message));

const inbox = createApprovalInbox({ store: postgresStore(pool), expiresInMs: 3 * DAY_MS });
const auditTrail = await openAuditTrail(pool);
const agentRunner = startAgentRunner(inbox, {
  cliPath: values.real ? undefined : scriptedCli(SCRIPT).path,
  auditLog: auditTrail.appendRecord,
});

/** @param {import("node:http").IncomingMessage} request @returns {Promise<[status: number, body: unknown]>} */
async function routeRequest(request) {
  const user = USERS.find(({ id }) => request.headers.authorization === `Bearer ${id}`);
  if (!user) return [401, "The Authorization header must be Bearer followed by a known user id."];
  const isWithinSizeLimit = Number(request.headers["content-length"]) <= MAX_BODY_BYTES;
  if (request.method === "POST" && !isWithinSizeLimit) {
    return [413, `Content-Length must be at most ${MAX_BODY_BYTES}, got ${request.headers["content-length"]}.`];
  }
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const action = `${request.method} ${pathname}`;

  if (action === "POST /ask") {
    await agentRunner.startTurn(user, (await json(request))?.prompt);
    return [202, "started"];
  }
  if (action === "GET /requests") {
    const page = { limit: 50, after: searchParams.get("after") ?? undefined };
    return [200, await (user.isAdmin ? inbox.admin.list(page) : inbox.list({ owner: user.tenant, ...page }))];
  }
  if (!user.isAdmin) return [403, `${action} requires an admin, and ${user.id} is not one.`];
  if (action === "POST /answer") {
    const { id, behavior, message, answers } = { ...(await json(request)) };
    // `by` comes from the authenticated user, never from the request body.
    const answer = { behavior, message, by: user.id, updatedInput: answers && { answers } };
    return [200, await inbox.admin.respond(id, answer)];
  }
  return action === "GET /trail"
    ? [200, await auditTrail.listLatestRecords()]
    : [404, `No endpoint matches ${action}.`];
}

const server = createServer(async (request, response) => {
  const [status, body] = await routeRequest(request).catch((error) => {
    const isClientError = error instanceof SyntaxError || error.code?.startsWith("INVALID_");
    return [isClientError ? 400 : 503, error.message];
  });
  response.writeHead(status, { "Content-Type": "application/json" }).end(`${JSON.stringify(body)}\n`);
});
await once(server.listen(Number(values.port), "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port} (${values.real ? "the real" : "the SCRIPTED"} CLI)`);

async function shutDown() {
  server.close();
  await agentRunner.shutDown();
  await pool.end();
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, shutDown);
