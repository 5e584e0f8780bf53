// A line from the CLI that is not valid JSON never results in an allow or a hang.

import { describe, expect, it } from "vitest";
import { createAllowHandler } from "../../support/callbacks.js";
import { startManualSession } from "../../support/manual-session.js";
import { captureWarnings, readUntilResult, runScriptedTurn } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

describe("a malformed line", () => {
  it("is denied if it was a request, with a reply that also blocks a hook callback", async () => {
    captureWarnings();
    const steps = [{ stdout: "Checking for updates..." }, { hook: "PreToolUse" }, createBashCall("ls")];
    const { getReplies, ran } = await runScriptedTurn(steps, { canUseTool: createAllowHandler() });
    expect(getReplies()[0].response).toMatchObject({ behavior: "deny", decision: "block" });
    expect(ran).toEqual([true]);
  });

  it.each([
    ["is truncated", '{"type":"control_request","request_id":"x","request":{"subty'],
    ["has its id last", '\u001b[0m{"request":{"subtype":"can_use_tool"},"request_id":"x","type":"control_request"}'],
  ])("is denied if it %s", async (_, line) => {
    captureWarnings();
    const { cli } = await startManualSession({ canUseTool: createAllowHandler() });
    cli.writeText(`${line}\n`);
    expect(await cli.waitForReply("x")).toBe("deny");
  });

  it.each(['{"type":"control_request","requ', '{"type":"control_request","request":{}}'])(
    "interrupts the turn if it was a request with no id: %s",
    async (line) => {
      captureWarnings();
      const { cli } = await startManualSession();
      cli.writeText(`${line}\n`);
      await expect.poll(() => cli.receivedRequests.at(-1).subtype).toBe("interrupt");
    },
  );

  it("does not interrupt the turn if it is a log line", async () => {
    const { events, getRequests } = await runScriptedTurn([{ stdout: '[debug] POST {"request": {"type": "x"}}\n' }]);
    expect([events.at(-1).subtype, getRequests("interrupt")]).toEqual(["success", []]);
  });

  it("still ends the turn if it contains a complete result", async () => {
    const { events } = await runScriptedTurn(["done", { stdout: "\u001b[0m" }]);
    expect(events.slice(-2)).toMatchObject([{ type: "parse_error" }, { type: "result", result: "done" }]);
  });

  it("fails the session if it contains a truncated result", async () => {
    const { session, cli } = await startManualSession();
    cli.writeText('{"type":"result","subtype":"succ\n');
    await expect(readUntilResult(session)).rejects.toMatchObject({ code: "CLI_DISCONNECTED" });
  });
});
