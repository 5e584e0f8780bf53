import { createSdkMcpServer, tool } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { captureWarnings, runScriptedTurn } from "../../support/session.js";

const createTextResult = (text, isError) => ({ content: [{ type: "text", text }], isError });

describe.each(["mcp_tool_call", "mcp_message"])("when the CLI drops isError (%s)", (mcpTransport) => {
  async function getAgentOutput(handler, shape = {}, options = {}) {
    captureWarnings();
    const db = createSdkMcpServer({ name: "db", tools: [tool("count", "", shape, handler)] });
    const allOptions = { mcpServers: { db }, allowedTools: ["mcp__db"], ...options };
    const quirks = { mcpTransport, dropsIsError: true, checksInProcessTools: false, hooksInSubagents: false };
    const steps = [{ subagent: "s", steps: [{ tool: "mcp__db__count" }] }];
    return (await runScriptedTurn(steps, allOptions, quirks)).calls[0].told;
  }

  it.each([
    ["a thrown Error", () => Promise.reject(new Error("0 rows")), /^Error: Tool count threw an exception: 0 rows$/],
    ["a thrown string", () => Promise.reject("0 rows"), /^Error: Tool count threw an exception: .*0 rows/],
    ["a returned Error", () => new Error("0 rows"), /^Error: /],
    ["a missing result", () => undefined, /^Error: /],
    ["a result with isError", () => createTextResult("0 rows", true), /^Error: Tool mcp__db__count failed\.\n0 rows$/],
    ["an empty result with isError", () => ({ isError: true }), /^Error: Tool mcp__db__count failed\.$/],
  ])("the text identifies %s as an error", async (_, handler, expected) => {
    expect(await getAgentOutput(handler)).toMatch(expected);
  });

  it("the text identifies invalid arguments and a denial as errors", async () => {
    const handler = () => createTextResult("3");
    expect(await getAgentOutput(handler, { table: z.string() })).toMatch(/^Error: Invalid arguments for count/);
    expect(await getAgentOutput(handler, {}, { allowedTools: [] })).toMatch(/^Error: .*No rule allows/);
  });

  it.each([
    ["0 rows", false],
    ["ERROR 42: no such table", true],
  ])("the result %j with isError %s is unchanged", async (text, isError) => {
    expect(await getAgentOutput(() => createTextResult(text, isError))).toBe(text);
  });
});
