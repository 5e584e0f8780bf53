// Persists "always allow" grants across sessions. Each audit record lists the rules that an answer remembered, and its
// `metadata` identifies the user. The stored rules become `allowedTools` in that user's later sessions.

import { query } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";

const cli = scriptedCli({ turns: [[{ tool: "Bash", input: { command: "dbt test" } }]] });

/**
 * Simulates a database table. To revoke a grant, delete its row.
 * @type {{ user: string, rule: string, by: string }[]}
 */
const grants = [];

/** @param {string} user @returns {import("cortex-code-agent-sdk").CortexCodeSessionOptions} */
const buildOptions = (user) => ({
  cliPath: cli.path, // The scripted CLI. Delete this line to use the real `cortex`.
  metadata: { user },
  allowedTools: grants.filter((grant) => grant.user === user).map((grant) => grant.rule),
  // Simulates an approver who selects "always allow".
  canUseTool: (_name, _input, { suggestedRule }) => ({
    behavior: "allow",
    by: "admin-1",
    remember: suggestedRule ? [suggestedRule] : [],
  }),
  auditLog(record) {
    if (record.decision !== "allow") return;
    // A SQL grant applies to one connection, but an allow rule applies to all of them, so it is not persisted.
    const persistentRules = (record.remembered ?? []).filter((rule) => !rule.startsWith("SQL"));
    for (const rule of persistentRules) grants.push({ user: record.metadata.user, rule, by: record.by });
    console.log(`${user}: ${record.subject} was allowed by ${record.by ?? record.rule}`);
  },
});

for (const user of ["analyst-1", "analyst-1", "analyst-2"]) {
  for await (const _ of query({ prompt: "Run the tests.", options: buildOptions(user) }));
}
