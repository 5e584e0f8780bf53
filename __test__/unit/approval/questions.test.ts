// Routing and validation of answers to `AskUserQuestion`.

import { describe, expect, it } from "vitest";
import { createAllowHandler } from "../../support/callbacks.js";
import { runScriptedTurn } from "../../support/session.js";

const createQuestionStep = (...texts) => ({
  questions: texts.map((question) => ({ question, options: [{ label: "A" }, { label: "B" }] })),
});

describe("questions", () => {
  it("are answered with `questions` filled in and array answers joined", async () => {
    const canUseTool = () => ({
      behavior: "allow",
      updatedInput: { answers: { "One?": ["A", "B"], " two? ": "free text" } },
    });
    const { getReplies } = await runScriptedTurn([createQuestionStep("One?", "Two?")], { canUseTool });
    const { questions, answers } = getReplies()[1].response.updatedInput;
    expect(answers).toEqual({ "One?": "A, B", "Two?": "free text" });
    expect(questions).toHaveLength(2);
  });

  it.each([
    [undefined],
    [{}],
    [{ answers: {} }],
    [{ answers: { "One?": " " } }],
    [{ answers: { "One?": [] } }],
    [{ answers: { Other: "A" } }],
  ])("are denied when allowed with %j", async (updatedInput) => {
    const { calls } = await runScriptedTurn([createQuestionStep("One?")], {
      canUseTool: () => ({ behavior: "allow", updatedInput }),
    });
    expect(calls).toMatchObject([{ ran: false, told: expect.stringContaining("No answer") }]);
  });

  it("are routed to onQuestion, not canUseTool, and null cancels them", async () => {
    const canUseTool = createAllowHandler();
    const onQuestion = ([{ question }]) => (question === "One?" ? { [question]: ["A", "B"] } : null);
    const { calls } = await runScriptedTurn([createQuestionStep("One?"), createQuestionStep("Two?")], {
      onQuestion,
      canUseTool,
    });
    expect(calls).toMatchObject([
      { told: '{"One?":"A, B"}' },
      { ran: false, told: expect.stringContaining("cancelled") },
    ]);
    expect(canUseTool).not.toHaveBeenCalled();
  });
});
