import { describe, expect, it } from "vitest";
import { createAllowHandler, createDenyHandler, createHooksOption } from "../../support/callbacks.js";
import { BYPASS_OPTIONS, captureWarnings, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall, createWriteCall } from "../../support/tool-calls.js";

const createModeSwitchHooks = (mode, getSession) =>
  createHooksOption("UserPromptSubmit", () => getSession().setPermissionMode(mode));

describe("plans", () => {
  it("are routed to onPlan, which does not require canUseTool", async () => {
    const onPlan = ({ plan }) => ({ approve: plan === "good", message: `about ${plan}` });
    const { calls } = await runScriptedTurn([{ plan: "bad" }, { plan: "good" }], { permissionMode: "plan", onPlan });
    expect(calls).toMatchObject([
      { ran: false, told: "about bad" },
      { ran: true, told: "about good" },
    ]);
  });

  it.each([[{ approve: "yes" }], [true], [{ behavior: "allow" }]])(
    "are not approved by onPlan's %j",
    async (answer) => {
      const warnings = captureWarnings();
      expect((await runScriptedTurn([{ plan: "p" }], { permissionMode: "plan", onPlan: () => answer })).ran).toEqual([
        false,
      ]);
      expect(warnings).toEqual([expect.stringContaining("approve")]);
    },
  );

  it("are approved by bypass only when there is no handler", async () => {
    const steps = [{ tool: "enter_plan_mode" }, { plan: "p" }, createWriteCall("a")];
    expect((await runScriptedTurn(steps, BYPASS_OPTIONS)).ran).toEqual([true, true, true]);
    expect((await runScriptedTurn(steps, { ...BYPASS_OPTIONS, onPlan: () => ({ approve: false }) })).ran).toEqual([
      true,
      false,
      false,
    ]);
  });

  it("restore the previous permission mode when approved", async () => {
    const options = { ...BYPASS_OPTIONS, onPlan: () => ({ approve: true }) };
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createWriteCall("a"), { plan: "p" }, createWriteCall("a")]],
      options,
    );
    await session.setPermissionMode("plan");
    await runTurn();
    expect(getRanFlags()).toEqual([false, true, true]);
  });

  it("are required for each turn that was sent in plan mode", async () => {
    const options = { permissionMode: "plan", canUseTool: createAllowHandler() };
    const { session, getRanFlags } = await startScriptedSession(
      [[{ plan: "p" }, createWriteCall("a")], [createWriteCall("b")]],
      options,
    );
    await Promise.all([session.send("one"), session.send("two")]);
    await expect.poll(getRanFlags).toEqual([true, true, false]);
  });

  it("are required for a write that was approved after plan mode started", async () => {
    const canUseTool = () => session.setPermissionMode("plan").then(() => ({ behavior: "allow" }));
    const { session, runTurn, getRanFlags } = await startScriptedSession([[createWriteCall("a")]], { canUseTool });
    await runTurn();
    expect(getRanFlags()).toEqual([false]);
  });

  it("remain required across turns until one is approved", async () => {
    const { runTurn, getRanFlags } = await startScriptedSession(
      [[{ tool: "enter_plan_mode" }], [createWriteCall("a")]],
      { canUseTool: createAllowHandler() },
    );
    await runTurn();
    await runTurn();
    expect(getRanFlags()).toEqual([true, false]);
  });
});

describe("setPermissionMode", () => {
  it("rejects an unpermitted bypass or an unknown mode, and sends no request to the CLI", async () => {
    const { session, getRequests } = await startScriptedSession([]);
    await expect(session.setPermissionMode("bypassPermissions")).rejects.toMatchObject({ code: "BYPASS_NOT_ALLOWED" });
    await expect(session.setPermissionMode(" BYPASSpermissions")).rejects.toMatchObject({ code: "BYPASS_NOT_ALLOWED" });
    await expect(session.setPermissionMode("acceptEdits")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await session.setModel("a round trip");
    expect(getRequests("set_permission_mode")).toEqual([]);
  });

  it.each([true, false])("enables bypass only when called (bypassWithoutFlag: %s)", async (bypassWithoutFlag) => {
    const options = { allowDangerouslySkipPermissions: true };
    const { session, runTurn, getRanFlags } = await startScriptedSession(
      [[createWriteCall("a")], [createWriteCall("a")]],
      options,
      { bypassWithoutFlag },
    );
    await runTurn();
    await session.setPermissionMode("bypassPermissions");
    await runTurn();
    expect(getRanFlags()).toEqual([false, true]);
  });

  it.each([true, false])(
    "restores approval requests after leaving bypass (asksAfterLeavingBypass: %s)",
    async (asksAfterLeavingBypass) => {
      const canUseTool = createDenyHandler();
      const { session, runTurn, getRanFlags } = await startScriptedSession(
        [[createBashCall("a")]],
        { ...BYPASS_OPTIONS, canUseTool },
        { asksAfterLeavingBypass },
      );
      await session.setPermissionMode("default");
      await runTurn();
      expect(getRanFlags()).toEqual([false]);
      expect(canUseTool).toHaveBeenCalledOnce();
    },
  );

  it("keeps the mode when the CLI rejects the request", async () => {
    const options = { permissionMode: "plan", canUseTool: createAllowHandler() };
    const { session, runTurn, getRanFlags } = await startScriptedSession([[createWriteCall("a")]], options, {
      refuses: ["set_permission_mode"],
    });
    await expect(session.setPermissionMode("default")).rejects.toMatchObject({ code: "CONTROL_FAILED" });
    await runTurn();
    expect(getRanFlags()).toEqual([false]);
  });

  it.each([
    ["default", "bypassPermissions", [false, true]],
    ["bypassPermissions", "default", [false, false]],
    ["plan", "bypassPermissions", [false, true]],
  ])(
    "from %s to %s during a turn keeps the stricter mode for that turn",
    async (permissionMode, nextMode, expected) => {
      const hooks = createModeSwitchHooks(nextMode, () => session);
      const { session, runTurn, getRanFlags } = await startScriptedSession(
        [[createWriteCall("a")], [createWriteCall("a")]],
        { ...BYPASS_OPTIONS, permissionMode, hooks },
      );
      await runTurn();
      await runTurn();
      expect(getRanFlags()).toEqual(expected);
    },
  );
});
