// Runs the steps of one turn and builds its `result` event.

import { once, setMaxListeners } from "node:events";
import type { Question } from "../../../index.js";
import type { Step, ToolStep } from "../script.js";
import { emitMessage, simulateCall } from "./call.js";
import type { Frame } from "./channel.js";
import { type Actor, fireHooks } from "./hooks.js";
import type { CliState } from "./state.js";

/** The real CLI appends these options to every question. */
const ADDED_OPTIONS = [
  { label: "Something else", description: "Type your own answer", freeForm: true },
  { label: "Chat about this", description: "Talk it over instead", isCancel: true },
  { label: "Next", description: "" },
];

/** The step types that return a tool result. The next model step then counts toward `maxTurns`. */
const CALL_STEPS = ["tool", "questions", "plan", "parallel", "subagent"];

interface TurnFailure {
  subtype: "error_during_execution" | "error_max_turns";
  error: string;
}

const createFailure = (error: string): TurnFailure => ({ subtype: "error_during_execution", error });

export class Turn {
  readonly #state: CliState;
  readonly #interruption = new AbortController();
  readonly #denials: Frame[] = [];
  #lastText = "";
  #output: unknown;
  #usage: Frame = { input_tokens: 0, output_tokens: 0 };
  #modelTurnCount = 1;
  #isStopped = false;

  constructor(state: CliState) {
    this.#state = state;
  }

  interruptTurn(): void {
    this.#interruption.abort(this.#state.quirks.cancelsOnInterrupt ? "cancel" : "drop");
  }

  /** Resolves to the turn's result events. */
  async runPrompt(prompt: string, takeNextSteps: () => Step[] | undefined): Promise<Frame[]> {
    const state = this.#state;
    const actor = this.#createActor();
    const startTime = Date.now();
    const failure = await this.#processPrompt(actor, prompt, takeNextSteps);
    const result = {
      type: "result",
      ...(failure === undefined
        ? { subtype: "success", is_error: false, result: this.#lastText, structured_output: this.#output }
        : { subtype: failure.subtype, is_error: true, errors: [failure.error] }),
      num_turns: this.#modelTurnCount,
      duration_ms: Date.now() - startTime,
      usage: this.#usage,
      permission_denials: this.#denials,
    };
    return actor.signal.aborted && state.quirks.extraResultOnInterrupt ? [result, result] : [result];
  }

  #createActor(): Actor {
    const stopTurn = (): void => {
      this.#isStopped = true;
    };
    return { signal: this.#interruption.signal, stopTurn };
  }

  /** Resolves to the turn's failure, or `undefined` on success. */
  async #processPrompt(
    actor: Actor,
    prompt: string,
    takeNextSteps: () => Step[] | undefined,
  ): Promise<TurnFailure | undefined> {
    const state = this.#state;
    if (state.quirks.runsCommandPrompts && /^\s*(!|\/(sh|sql|bypass)\b)/.test(prompt)) {
      state.channel.appendToJournal({ call: { tool: "prompt", input: { prompt }, ran: true, told: "" } });
      return undefined;
    }
    const { blockReason } = await fireHooks(state, actor, "UserPromptSubmit", { prompt });
    if (blockReason !== undefined) return createFailure(blockReason);
    const steps = takeNextSteps();
    if (!steps) return createFailure("The script has no turn for this prompt.");
    const maxTurns = Number(state.getFlagValues("max-turns")[0] ?? Infinity);
    let hasCalled = false;
    for (const step of steps) {
      if (this.#hasEnded(actor)) break;
      const isCall = typeof step === "object" && CALL_STEPS.some((key) => key in step);
      if (isCall || typeof step === "string") {
        if (hasCalled && this.#modelTurnCount >= maxTurns) {
          return { subtype: "error_max_turns", error: `Reached the maximum number of turns (${maxTurns}).` };
        }
        if (hasCalled) this.#modelTurnCount++;
        hasCalled = isCall;
      }
      await this.#runStep(actor, step);
    }
    if (actor.signal.aborted) return createFailure("The turn was interrupted.");
    if (!this.#isStopped) await fireHooks(state, actor, "Stop", { stop_hook_active: false });
    return undefined;
  }

  #hasEnded(actor: Actor): boolean {
    return actor.signal.aborted || this.#isStopped;
  }

  async #runSteps(actor: Actor, steps: Step[]): Promise<void> {
    for (const step of steps) {
      if (this.#hasEnded(actor)) return;
      await this.#runStep(actor, step);
    }
  }

  async #runStep(actor: Actor, step: Step): Promise<unknown> {
    const state = this.#state;
    if (typeof step === "string") return this.#emitText(actor, step);
    if ("tool" in step) return this.#runCall(actor, step);
    if ("questions" in step)
      return this.#runCall(actor, { tool: "AskUserQuestion", input: { questions: step.questions.map(addCliOptions) } });
    if ("plan" in step) return this.#runCall(actor, { tool: "ExitPlanMode", input: step });
    if ("parallel" in step) return this.#runParallelCalls(actor, step.parallel);
    if ("subagent" in step) return this.#runSubagent(actor, step.subagent, step.steps);
    if ("background" in step) return void this.#runBackgroundTask(step.background, step.steps);
    if ("hook" in step) return fireHooks(state, actor, step.hook, step.input ?? {});
    if ("event" in step) return state.channel.writeFrame(step.event);
    if ("stdout" in step) return process.stdout.write(step.stdout);
    if ("stderr" in step) return new Promise((resolve) => process.stderr.write(step.stderr, resolve));
    if ("untilInterrupted" in step) return once(actor.signal, "abort");
    if ("exit" in step) return new Promise(() => process.stdout.write("", () => process.exit(step.exit)));
    if ("usage" in step) this.#usage = step.usage;
    else if ("output" in step) this.#output = step.output;
    else throw new Error(`The script has an unknown step: ${JSON.stringify(step)}`);
    return undefined;
  }

  #emitText(actor: Actor, text: string): void {
    this.#lastText = text;
    for (const chunk of this.#state.hasFlag("include-partial-messages") ? text.split(/(?<= )/) : []) {
      const event = { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: chunk } };
      this.#state.emitEvent({ type: "stream_event", event, parent_tool_use_id: null });
    }
    emitMessage(this.#state, actor, "assistant", { type: "text", text });
  }

  /** Resolves to whether the call was allowed. */
  async #runCall(actor: Actor, step: ToolStep): Promise<boolean> {
    const { permission, call } = await simulateCall(this.#state, actor, step);
    if (!permission.allowed && permission.isDeniedByCli) this.#denials.push(call);
    if (!permission.allowed && permission.interrupt) this.interruptTurn();
    return permission.allowed;
  }

  async #runParallelCalls(actor: Actor, steps: ToolStep[]): Promise<void> {
    const batch = new AbortController();
    setMaxListeners(0, batch.signal);
    const forwardAbort = (): void => batch.abort(actor.signal.reason);
    actor.signal.addEventListener("abort", forwardAbort);
    const runBatchCall = async (step: ToolStep): Promise<void> => {
      if (!(await this.#runCall({ ...actor, signal: batch.signal }, step)))
        batch.abort(this.#state.quirks.cancelsDroppedBatch ? "cancel" : "drop");
    };
    await Promise.all(steps.map(runBatchCall));
    actor.signal.removeEventListener("abort", forwardAbort);
  }

  async #runBackgroundTask(task_id: string, steps: Step[]): Promise<void> {
    const state = this.#state;
    state.emitEvent({ type: "system", subtype: "task_started", task_id, description: "" });
    const agent = state.quirks.taskIdIsAgentId ? task_id : `agent-of-${task_id}`;
    // A separate `Turn`, so that an interrupt or the end of this turn does not cancel the task.
    const taskTurn = new Turn(state);
    await taskTurn.#runSteps({ ...taskTurn.#createActor(), agent }, steps);
    state.emitEvent({ type: "system", subtype: "task_notification", task_id, status: "completed", summary: "" });
  }

  async #runSubagent(parent: Actor, agent: string, steps: Step[]): Promise<void> {
    const fields = { agent_id: agent, agent_type: "general-purpose" };
    await fireHooks(this.#state, parent, "SubagentStart", fields);
    await this.#runSteps({ ...parent, agent }, steps);
    await fireHooks(this.#state, parent, "SubagentStop", {
      ...fields,
      stop_hook_active: false,
      agent_transcript_path: "",
    });
  }
}

function addCliOptions(question: Question, index: number): Question {
  return {
    questionId: `q${index + 1}`,
    multiSelect: false,
    ...question,
    options: [...question.options, ...ADDED_OPTIONS],
  };
}
