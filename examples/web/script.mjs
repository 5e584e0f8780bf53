// The script for the scripted CLI. Every turn has the same steps, regardless of the prompt and the answers.

import { resolve } from "node:path";

export const SUGGESTED_PROMPT = "Add refunds to the daily sales report.";

const oldSql = `select
  order_date,
  sum(total) as revenue
from orders
group by order_date`;

const newSql = `select
  order_date,
  sum(total - coalesce(refunded, 0)) as revenue,
  count_if(refunded > 0) as refunds
from orders
group by order_date`;

const questions = [
  {
    header: "Refunds",
    question: "How should refunds count?",
    options: [
      { label: "Subtract them", description: "Revenue becomes net of refunds" },
      { label: "List them apart", description: "Revenue stays as it is" },
    ],
  },
  {
    header: "Checks",
    question: "Which checks should I run?",
    multiSelect: true,
    options: [{ label: "Unit tests" }, { label: "Row counts" }],
  },
];

/** @type {import("cortex-code-agent-sdk/testing").Step[]} */
const turn = [
  "I'll look at the orders table first.",
  { tool: "SQL", input: { sql: "select count(*) from orders where refunded > 0" }, result: "1284" },
  { questions },
  { plan: "1. Subtract refunds in models/daily_sales.sql.\n2. Run the tests.\n3. Drop the old backup table." },
  "1,284 orders have a refund. This change takes them out of revenue and counts them.",
  { tool: "Edit", input: { file_path: resolve("models/daily_sales.sql"), old_string: oldSql, new_string: newSql } },
  { tool: "Bash", input: { command: "dbt test --select daily_sales" }, result: "12 passing" },
  { tool: "SQL", input: { sql: "drop table prod.sales.daily_sales_backup" }, result: "Dropped." },
  "That is the end of the script. Send any message to play it again.",
];

/** @type {import("cortex-code-agent-sdk/testing").Script} */
export const SCRIPT = { turns: Array(100).fill(turn) };
