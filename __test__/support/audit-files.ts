import { join } from "node:path";
import { loadPermissions } from "cortex-code-agent-sdk";
import { createAllowHandler } from "./callbacks.js";
import { createSettingsArgs } from "./command.js";
import { createTempDirectory } from "./files.js";
import { runScriptedTurn } from "./session.js";

/** Returns the record of an approved Bash call. */
export const createRecordLine = (subject, overrides = {}) =>
  JSON.stringify({ v: 1, time: "", tool: "Bash", subject, decision: "allow", source: "handler", ...overrides });

/** Runs `steps` under `permissions`, and resolves to the path of the session's audit file. */
export async function recordAuditFile(permissions, steps, options = {}) {
  const auditLog = options.auditLog ?? join(createTempDirectory(), "audit.jsonl");
  const { rules } = loadPermissions(createSettingsArgs(permissions)[1]);
  const { session } = await runScriptedTurn(steps, {
    ...rules,
    canUseTool: createAllowHandler(),
    auditLog,
    ...options,
  });
  await session.close();
  return auditLog;
}
