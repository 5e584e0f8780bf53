// Runs a table of cases through `policy.check()` and through a session. Each case is `{ tool, input, expected }`.
import { createPolicy } from "cortex-code-agent-sdk";
import { expect, it } from "vitest";
import { runScriptedTurn } from "./session.js";

function expectVerdicts(cases, verdicts) {
  expect(verdicts).toHaveLength(cases.length);
  const mismatches = cases
    .map((entry, index) => ({ ...entry, actual: verdicts[index] }))
    .filter(({ expected, actual }) => (expected === "not-allow" ? actual === "allow" : actual !== expected));
  expect(mismatches).toEqual([]);
}

/** `prepareCases` runs inside each test, and returns `{ options, cases }`. */
export function defineCaseTests(prepareCases) {
  it("get the expected decisions from check()", () => {
    const { options, cases } = prepareCases();
    const policy = createPolicy(options);
    const verdicts = cases.map(({ tool, input }) => policy.check(tool, input).decision);
    expectVerdicts(cases, verdicts);
  });

  it("get the expected decisions in a session", async () => {
    const { options, cases } = prepareCases();
    // Each case starts in `cwd`, so an absolute `cd` follows each case that can leave the shell elsewhere.
    const resetStep = { tool: "Bash", input: { command: `cd '${options.cwd ?? process.cwd()}' # reset` } };
    const steps = cases.flatMap(({ tool, input }) =>
      /\b(cd|pushd|popd)\b/.test(input.command) ? [{ tool, input }, resetStep] : [{ tool, input }],
    );
    const { calls } = await runScriptedTurn(steps, {
      ...options,
      canUseTool: (_tool, input) =>
        input.resource === resetStep.input.command ? { behavior: "allow" } : { behavior: "deny", message: "ask" },
    });
    const caseCalls = calls.filter((_, index) => steps[index] !== resetStep);
    const verdicts = caseCalls.map(({ ran, told }) => (ran ? "allow" : told === "ask" ? "ask" : "deny"));
    expectVerdicts(cases, verdicts);
  });
}
