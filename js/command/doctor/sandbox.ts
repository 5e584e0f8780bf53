// The additional assumptions of `doctor --sandbox`, and the observations that they need besides the wire log.

import { setImmediate as waitForNextTask } from "node:timers/promises";
import type * as Api from "../../../index.js";
import type { Assumption } from "./assumptions.js";
import { PROBES } from "./probes.js";
import type { WireTrace } from "./trace.js";

const ACCESS_ERROR_PATTERN = /read-only file system|permission denied|resource busy|\bEROFS\b|\bEACCES\b|\bEBUSY\b/i;
/** The start of the warning that a session emits at its end, in `src/driver/supervisor.rs`. */
const CHANGED_PATH_WARNING = "A restricted path changed";

function checkShellCommand(trace: WireTrace): boolean | undefined {
  if (trace.hasSuccessfulResult(PROBES.compound)) return true;
  const hasFailed = trace.findHookRequest("PostToolUseFailure", PROBES.compound);
  return hasFailed ? false : undefined;
}

/** The absence of a failure is inconclusive unless the CLI has completed a turn. */
function checkAbsenceOfFailure(trace: WireTrace, hasFailed: boolean): boolean | undefined {
  if (hasFailed) return false;
  return trace.receivedFrames.some((frame) => frame.type === "result" && !frame.is_error) ? true : undefined;
}

export class SandboxCheck {
  #stderr = "";
  #hasChangedRestrictedPath = false;

  readonly sessionOptions: Api.CortexCodeSessionOptions = {
    sandbox: true,
    stderr: (text) => {
      this.#stderr += text;
    },
  };

  /** Each `text` is identical to the text in docs/sandbox.md. */
  readonly assumptions: Assumption[] = [
    {
      id: "sandbox-runs-commands",
      text: "The CLI runs shell commands inside the sandbox",
      checkAssumption: checkShellCommand,
    },
    {
      id: "sandbox-paths-suffice",
      text: "The CLI needs no path that the sandbox restricts",
      checkAssumption: (trace) => checkAbsenceOfFailure(trace, ACCESS_ERROR_PATTERN.test(this.#stderr)),
    },
    {
      id: "sandbox-keeps-configuration",
      text: "The CLI creates none of its configuration files by itself",
      checkAssumption: (trace) => checkAbsenceOfFailure(trace, this.#hasChangedRestrictedPath),
    },
  ];

  readonly #onWarning = ({ message }: Error): void => {
    this.#hasChangedRestrictedPath ||= message.startsWith(CHANGED_PATH_WARNING);
  };

  constructor() {
    process.on("warning", this.#onWarning);
  }

  recordError(error: unknown): void {
    this.#hasChangedRestrictedPath ||= (error as Api.CortexCodeError).code === "SANDBOX_UNAVAILABLE";
  }

  /** Must be called after the session has closed. Node emits a warning asynchronously. */
  async stopObserving(): Promise<void> {
    await waitForNextTask();
    process.off("warning", this.#onWarning);
  }
}
