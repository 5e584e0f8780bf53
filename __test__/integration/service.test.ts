import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { startDedicatedServer } from "../support/inbox/stores.js";
import { startPostgres } from "../support/servers.mjs";

async function startReplica(database) {
  const child = spawn(process.execPath, ["examples/service/server.mjs", "--port", "0"], {
    env: { ...process.env, DATABASE_URL: database.url },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit").then(([code]) => code);
  const stopReplica = () => child.kill("SIGTERM") && exited;
  onTestFinished(stopReplica);
  const [line] = await once(createInterface(child.stdout), "line");
  async function sendRequest(user, path, body?) {
    const response = await fetch(line.split(" ")[0] + path, {
      headers: { authorization: `Bearer ${user}` },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    return response.ok ? response.json() : response.status;
  }
  return { sendRequest, stopReplica };
}

test("a request persists across redeployments of both replicas, requires two admins, and runs once", async () => {
  const database = await startDedicatedServer({ startServer: startPostgres });
  let replicas = await Promise.all([startReplica(database), startReplica(database)]);
  async function redeployReplicas() {
    const previousReplicas = replicas;
    replicas = await Promise.all(previousReplicas.map(() => startReplica(database)));
    expect(await Promise.all(previousReplicas.map((replica) => replica.stopReplica()))).toEqual([0, 0]);
  }

  await replicas[0].sendRequest("analyst", "/ask", { prompt: "Drop the orders of 2019." });
  const listRequests = () => replicas[1].sendRequest("admin-1", "/requests");
  await expect.poll(listRequests).toMatchObject([{ status: "pending", requestedBy: "analyst", approvalsNeeded: 2 }]);
  const [{ id, sessionId }] = await listRequests();
  const allow = { id, behavior: "allow" };
  expect(await replicas[0].sendRequest("stranger", "/requests")).toBe(401);
  expect(await replicas[0].sendRequest("analyst", "/answer", allow)).toBe(403);
  expect(await replicas[0].sendRequest("admin-1", "/answer", { id })).toBe(400);
  expect(await replicas[0].sendRequest("analyst", "/ask", {})).toBe(400);

  await redeployReplicas();
  await expect.poll(listRequests).toMatchObject([{ id, status: "paused" }]);
  expect(await replicas[0].sendRequest("admin-1", "/answer", allow)).toBe("counted");

  await redeployReplicas();
  expect(await replicas[1].sendRequest("admin-1", "/answer", { ...allow, by: "admin-2" })).toBe("counted");
  expect(await replicas[1].sendRequest("admin-2", "/answer", allow)).toBe("accepted");

  const getAuditTrail = () => replicas[0].sendRequest("admin-1", "/trail");
  await expect.poll(async () => (await getAuditTrail()).at(-1)?.outcome).toBe("ran");
  await redeployReplicas();
  const call = { sessionId, subject: "drop table prod.sales.orders_2019", metadata: { user: "analyst" } };
  expect(await getAuditTrail()).toMatchObject([
    { ...call, decision: "deny", requestId: id },
    { ...call, decision: "allow", requestId: id, approvers: ["admin-1", "admin-2"] },
    { ...call, outcome: "ran" },
  ]);
  expect(await listRequests()).toEqual([]);
});
