// Creates an OpenTelemetry span for each tool call from its audit records. A decision and its outcome share a `callId`.

import { SpanStatusCode } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { query } from "cortex-code-agent-sdk";
import { scriptedCli } from "cortex-code-agent-sdk/testing";

/** Create one recorder per session. @param {import("@opentelemetry/api").Tracer} tracer */
function createSpanRecorder(tracer) {
  /** @type {Map<string, import("@opentelemetry/api").Span>} */
  const openSpans = new Map();
  return {
    /** @param {import("cortex-code-agent-sdk").AuditRecord} record */
    onDecision(record) {
      const time = new Date(record.time);
      // The span starts at the permission request. A call that the CLI auto-approved has only an outcome record.
      const startTime = new Date(time - (record.waitedMs ?? 0));
      const span = openSpans.get(record.callId) ?? tracer.startSpan(`execute_tool ${record.tool}`, { startTime });
      // `subject` is omitted, because a command can contain a secret.
      span.setAttributes({
        "gen_ai.tool.name": record.tool,
        "gen_ai.conversation.id": record.sessionId ?? undefined,
        "approval.decision": record.decision,
        "approval.source": record.source,
        "approval.by": record.by,
      });
      if (record.outcome === "failed") span.setStatus({ code: SpanStatusCode.ERROR });
      if (record.decision === "allow") openSpans.set(record.callId, span);
      else {
        openSpans.delete(record.callId);
        span.end(time);
      }
    },
    /** Ends the spans of calls that had no outcome record when the session ended. */
    endOpenSpans() {
      for (const span of openSpans.values()) span.end();
    },
  };
}

const exporter = new InMemorySpanExporter(); // Use your own exporter here.
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
const spanRecorder = createSpanRecorder(provider.getTracer("agent"));

const cli = scriptedCli({
  turns: [
    [
      { tool: "SQL", input: { sql: "select count(*) from orders" } },
      { tool: "Bash", input: { command: "dbt run" }, error: "No profile was found." },
      { tool: "Bash", input: { command: "rm -rf target" } },
    ],
  ],
});

const options = {
  cliPath: cli.path, // The scripted CLI. Delete this line to use the real `cortex`.
  allowedTools: ["SQL(read-only)"],
  disallowedTools: ["Bash(rm:*)"],
  canUseTool: () => ({ behavior: "allow", by: "admin-1" }),
  onDecision: spanRecorder.onDecision,
};
try {
  for await (const _ of query({ prompt: "Rebuild the models.", options }));
} finally {
  spanRecorder.endOpenSpans();
}

await provider.forceFlush();
for (const { name, attributes, status } of exporter.getFinishedSpans()) {
  const failureSuffix = status.code === SpanStatusCode.ERROR ? ", failed" : "";
  console.log(`${name}: ${attributes["approval.decision"]} (${attributes["approval.source"]})${failureSuffix}`);
}
