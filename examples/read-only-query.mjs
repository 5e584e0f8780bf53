// An unattended job that may only read data. Without `canUseTool`, any call that matches no allow rule is denied.

import { query } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";

const cli = scriptedCli({
  turns: [
    [
      { tool: "SQL", input: { sql: "select count(*) from orders" } },
      { tool: "SQL", input: { sql: "select 1 ->> drop table orders" } },
      { output: { orders: 1204 } },
    ],
  ],
});

const options = {
  cliPath: cli.path, // The scripted CLI. Delete this line to use the real `cortex`.
  allowedTools: ["SQL(read-only)"],
  outputFormat: { type: "json_schema", schema: { type: "object", properties: { orders: { type: "number" } } } },
  onDecision: ({ decision, subject }) => decision && console.log(decision, JSON.stringify(subject)),
};

for await (const event of query({ prompt: "How many orders are there?", options })) {
  if (event.type === "result") console.log(event.structured_output);
}
