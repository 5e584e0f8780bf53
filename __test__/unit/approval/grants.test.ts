// Allow rules that an answer adds to its session through `remember` or `updatedPermissions`.

import { describe, expect, it, vi } from "vitest";
import { createDenyHandler } from "../../support/callbacks.js";
import { captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createWriteCall } from "../../support/tool-calls.js";

describe("grants", () => {
  it("allow later calls in the same session only, until revoked", async () => {
    const canUseTool = vi.fn((_name, _input, { suggestedRule }) => ({ behavior: "allow", remember: [suggestedRule] }));
    const turns = [[createBashCall("git status"), createBashCall("git status")], [createBashCall("git status")]];
    const { session, runTurn } = await startScriptedSession(turns, { canUseTool });
    await runTurn();
    expect(canUseTool).toHaveBeenCalledTimes(1);
    expect(session.grants()).toEqual(["Bash(git status)"]);
    expect((await startScriptedSession([], { canUseTool })).session.grants()).toEqual([]);

    expect([session.revoke("Bash(git status)"), session.revoke("Bash(git status)")]).toEqual([true, false]);
    await runTurn();
    expect(canUseTool).toHaveBeenCalledTimes(2);
  });

  it("never take precedence over a deny or ask rule", async () => {
    const canUseTool = createDenyHandler().mockResolvedValueOnce({ behavior: "allow", remember: ["Bash"] });
    const options = { askTools: ["Bash(git push:*)"], disallowedTools: ["Bash(rm:*)"], canUseTool };
    const { ran } = await runScriptedTurn(
      [createBashCall("ls"), createBashCall("pwd"), createBashCall("git push"), createBashCall("ls; rm a")],
      options,
    );
    expect(ran).toEqual([true, true, false, false]);
  });

  it.each([[["Read", "Bash(oops"]], ["Read"]])("are not added from an invalid remember: %j", async (remember) => {
    const warnings = captureWarnings();
    const { session } = await runScriptedTurn([createBashCall("ls")], {
      canUseTool: () => ({ behavior: "allow", remember }),
    });
    expect(session.grants()).toEqual([]);
    expect(warnings).toEqual([expect.stringContaining("Nothing was remembered")]);
  });

  it("are created from session rules in updatedPermissions, where setMode is subject to the bypass check", async () => {
    const warnings = captureWarnings();
    const addDirectoriesUpdate = { type: "addDirectories", directories: ["/data"], destination: "session" };
    const updatedPermissions = [
      {
        type: "addRules",
        behavior: "allow",
        destination: "session",
        rules: [{ toolName: "Bash", ruleContent: "ls:*" }],
      },
      { type: "setMode", mode: "bypassPermissions", destination: "session" },
      addDirectoriesUpdate,
    ];
    const canUseTool = createDenyHandler().mockResolvedValueOnce({ behavior: "allow", updatedPermissions });
    const { ran, session, getReplies } = await runScriptedTurn(
      [createBashCall("ls"), createBashCall("ls -l"), createBashCall("rm a")],
      { canUseTool },
    );
    expect(ran).toEqual([true, true, false]);
    expect(session.grants()).toEqual(["Bash(ls:*)"]);
    expect(getReplies()[1].response.updatedPermissions).toEqual([addDirectoriesUpdate]);
    expect(warnings).toEqual([expect.stringContaining("allowDangerouslySkipPermissions")]);
  });

  it("are overridden by a deny rule in updatedPermissions", async () => {
    const rules = [{ toolName: "Bash", ruleContent: "rm:*" }];
    const updatedPermissions = [{ type: "addRules", behavior: "deny", destination: "session", rules }];
    const canUseTool = () => ({ behavior: "allow", remember: ["Bash"], updatedPermissions });
    expect((await runScriptedTurn([createBashCall("ls"), createBashCall("rm a")], { canUseTool })).ran).toEqual([
      true,
      false,
    ]);
  });

  it("apply a setMode update through setPermissionMode", async () => {
    const canUseTool = () => ({ behavior: "allow", updatedPermissions: [{ type: "setMode", mode: "plan" }] });
    const { ran, getRequests } = await runScriptedTurn([createBashCall("ls"), createWriteCall("a")], { canUseTool });
    expect(getRequests("set_permission_mode")).toEqual([{ subtype: "set_permission_mode", mode: "plan" }]);
    expect(ran).toEqual([true, false]);
  });
});
