// Runs under `jest --detectOpenHandles`. `retainedObjects` prevents garbage collection, which could hide a handle that
// was never released.

const { createSession, query } = require("cortex-code-agent-sdk");
const { scriptedCli } = require("cortex-code-agent-sdk/testing");

const retainedObjects = [];
process.on("exit", () => retainedObjects.length);

test("sessions and queries that have ended", async () => {
  const cli = scriptedCli({ turns: [[{ tool: "Bash", input: { command: "ls" } }], ["Done."]] });
  const options = { cliPath: cli.path, canUseTool: () => ({ behavior: "allow" }) };
  const session = await createSession(options);
  await session.send("one");
  const turn = session.turn("two");
  for await (const event of turn) retainedObjects.push(event, turn);
  if (!process.env.LEAVE_OPEN) await session.close();

  const [finished, unstarted] = [query({ prompt: "go", options }), query({ prompt: "go", options })];
  for await (const event of finished) retainedObjects.push(event);
  unstarted.close();
  for (const invalidOptions of [{ cliPath: "/no/cli" }, { auditLog: "/no/directory/audit.jsonl" }, { maxTurns: -1 }]) {
    retainedObjects.push(await createSession({ ...options, ...invalidOptions }).catch((error) => error));
  }
  retainedObjects.push(session, finished, unstarted);
  expect(cli.calls().map(({ ran }) => ran)).toEqual([true, true]);
}, 60_000);
