// Stores the audit records in the service's `agent_trail` table.

/** @typedef {import("cortex-code-agent-sdk").AuditRecord} AuditRecord */

/** @param {import("pg").Pool} pool */
export async function openAuditTrail(pool) {
  // The advisory lock serializes table creation between replicas that start concurrently.
  await pool.query(`select pg_advisory_xact_lock(hashtext('agent_trail'));
    create table if not exists agent_trail (id bigint generated always as identity primary key, record json not null)`);
  return {
    /** The session allows a call only after this promise resolves. @param {AuditRecord} record */
    appendRecord: (record) => pool.query("insert into agent_trail (record) values ($1)", [JSON.stringify(record)]),

    /** @returns {Promise<AuditRecord[]>} */
    async listLatestRecords() {
      const { rows } = await pool.query("select record from agent_trail order by id desc limit 100");
      return rows.map((row) => row.record).reverse();
    },
  };
}
