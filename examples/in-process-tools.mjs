// In-process MCP tools. A rule allows `stock`, and `canUseTool` allows `refund` for up to $50.

import { createSdkMcpServer, query, tool } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { z } from "zod";

const createTextResult = (text) => ({ content: [{ type: "text", text }] });
const shopServer = createSdkMcpServer({
  name: "shop",
  tools: [
    tool("stock", "Counts an item in stock", { sku: z.string() }, ({ sku }) => createTextResult(`12 of ${sku}`)),
    tool("refund", "Refunds an order", { dollars: z.number().positive() }, ({ dollars }) =>
      createTextResult(`Refunded $${dollars}`),
    ),
  ],
});

const cli = scriptedCli({
  turns: [
    [
      { tool: "mcp__shop__stock", input: { sku: "mug" } },
      { tool: "mcp__shop__refund", input: { dollars: 20 } },
      { tool: "mcp__shop__refund", input: { dollars: 900 } },
    ],
  ],
});

const options = {
  cliPath: cli.path, // The scripted CLI. Delete this line to use the real `cortex`.
  mcpServers: { shop: shopServer },
  allowedTools: ["mcp__shop__stock"],
  canUseTool: (_name, _input, { call }) =>
    call.tool === "mcp__shop__refund" && call.input?.dollars <= 50
      ? { behavior: "allow" }
      : { behavior: "deny", message: "Only refunds of up to $50 are allowed." },
};

for await (const event of query({ prompt: "Settle today's complaints.", options })) {
  if (event.type === "user") console.log(JSON.stringify(event.message.content[0].content));
}
