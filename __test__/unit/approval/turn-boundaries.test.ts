// Pending requests and results at the end of a turn, and around an interrupt.

import { query } from "cortex-code-agent-sdk";
import { describe, expect, it } from "vitest";
import { collectItems, createDeferred } from "../../support/async.js";
import { ALLOW, createPendingHandler } from "../../support/callbacks.js";
import { createDeferredHandler, startManualSession } from "../../support/manual-session.js";
import { createScriptedCli, readUntilResult, runScriptedTurn, startScriptedSession } from "../../support/session.js";
import { createBashCall } from "../../support/tool-calls.js";

it("a denial's interrupt reaches the CLI before the reply that could end the turn", async () => {
  const canUseTool = () => ({ behavior: "deny", interrupt: true });
  const { getFrames } = await runScriptedTurn([{ tool: "brand_new" }, { untilInterrupted: true }], { canUseTool });
  await expect
    .poll(() =>
      getFrames()
        .slice(2)
        .map((frame) => frame.request?.subtype ?? frame.type),
    )
    .toEqual(["interrupt", "control_response"]);
});

describe("a request that outlives its turn", () => {
  it.each([true, false])("is withdrawn, and the query ends (cancelsDroppedBatch: %s)", async (cancelsDroppedBatch) => {
    const { asked, canUseTool: pendingHandler } = createPendingHandler();
    const canUseTool = (name, input, context) =>
      input.resource === "slow" ? pendingHandler(name, input, context) : asked.then(() => ({ behavior: "deny" }));
    const cli = createScriptedCli([[{ parallel: [createBashCall("slow"), createBashCall("denied")] }]], {
      cancelsDroppedBatch,
    });
    await collectItems(query({ prompt: "go", options: { cliPath: cli.path, canUseTool } }));
    expect((await asked).signal.aborted).toBe(true);
  });

  it.each([true, false])(
    "stays pending if it belongs to a running task (taskIdIsAgentId: %s)",
    async (taskIdIsAgentId) => {
      const canUseTool = createDeferredHandler();
      const { runTurn, getRanFlags } = await startScriptedSession(
        [[{ background: "t", steps: [createBashCall("a")] }]],
        { canUseTool },
        { taskIdIsAgentId },
      );
      await runTurn();
      (await canUseTool.waitForCall(0)).resolveAnswer(ALLOW);
      await expect.poll(getRanFlags).toEqual([true]);
    },
  );

  it("is withdrawn when its task ends, even if it arrived between turns", async () => {
    const canUseTool = createDeferredHandler();
    const { cli } = await startManualSession({ canUseTool });
    cli.emitTaskEvent("task_started", "t");
    cli.emitResult();
    const asked = cli.requestPermission("Bash", "make", { agent_id: "a" });
    await canUseTool.waitForCall(0);
    cli.emitTaskEvent("task_notification", "t");
    expect(await asked).toBe("deny");
  });

  it("is withdrawn if it belongs to the main agent, or when its task ends", async () => {
    const canUseTool = createDeferredHandler();
    const { cli } = await startManualSession({ canUseTool });
    for (const task of ["a", "b"]) cli.emitTaskEvent("task_started", task);
    const [main, a, b] = [undefined, "a", "b"].map((agent_id) => cli.requestPermission("Bash", "make", { agent_id }));
    await canUseTool.waitForCall(2);
    cli.emitResult();
    expect(await main).toBe("deny");
    cli.emitTaskEvent("task_notification", "a");
    expect(await a).toBe("deny");
    canUseTool.calls[2].resolveAnswer(ALLOW);
    expect(await b).toBe("allow");
  });
});

it.each([true, false])(
  "the next prompt receives its own result after an interrupt (extraResultOnInterrupt: %s)",
  async (extraResultOnInterrupt) => {
    const turns = [["working", { untilInterrupted: true }], ["second"], ["third"]];
    const { session, runTurn } = await startScriptedSession(turns, {}, { extraResultOnInterrupt });
    await session.send("go");
    for await (const event of session.stream()) if (event.type === "assistant") break;
    await session.interrupt();
    expect((await readUntilResult(session)).at(-1).is_error).toBe(true);
    expect([(await runTurn()).at(-1).result, (await runTurn()).at(-1).result]).toEqual(["second", "third"]);
  },
);

it("a queued prompt that fails immediately after an interrupt keeps its result", async () => {
  const { session, cli } = await startManualSession();
  await session.interrupt();
  await Promise.all([session.send("two"), session.send("three")]);
  for (const error of ["interrupted", "no such model"]) cli.emitResult({ is_error: true, errors: [error] });
  cli.emitFrame({ type: "assistant" });
  await readUntilResult(session);
  expect(await readUntilResult(session)).toMatchObject([{ errors: ["no such model"] }]);
});

it("an interrupt that precedes a query's first prompt is deferred until that prompt is sent", async () => {
  const promptReleased = createDeferred();
  async function* generatePrompts() {
    await promptReleased.promise;
    yield { type: "user", message: { role: "user", content: "go" } };
  }
  const cli = createScriptedCli([[createBashCall("make"), { untilInterrupted: true }]]);
  const runningQuery = query({ prompt: generatePrompts(), options: { cliPath: cli.path, allowedTools: ["Bash"] } });
  await runningQuery.initializationResult();
  await runningQuery.interrupt();
  promptReleased.resolve();
  expect((await collectItems(runningQuery)).at(-1).subtype).toBe("error_during_execution");
  expect(cli.calls().filter(({ ran }) => ran)).toEqual([]);
});
