import { onTestFinished } from "vitest";

export const DATABASE_QUESTION = {
  question: "Which database?",
  options: [{ label: "Staging", description: "A copy" }, { label: "Production" }],
};
export const CHECKS_QUESTION = {
  question: "Which checks?",
  multiSelect: true,
  options: [{ label: "Lint" }, { label: "Types" }, { label: "Tests" }],
};

/** Calls `handler` as a session does for the shell `command`. The request's signal aborts when the test finishes. */
export function createRequest(handler, command = "make", context = {}) {
  const controller = new AbortController();
  const withdrawRequest = () => controller.abort();
  onTestFinished(withdrawRequest);
  const result = handler(
    "Bash",
    { action: "execute_command", resource: command },
    {
      signal: controller.signal,
      toolUseID: "1",
      suggestions: [],
      call: { tool: "Bash", subject: command },
      ...context,
    },
  );
  return { result, withdrawRequest };
}
