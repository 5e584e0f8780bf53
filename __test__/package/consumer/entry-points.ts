// Makes tsc check the declarations of the entry points that approval-flow.test.ts does not import.

export type * as postgres from "cortex-code-agent-sdk/postgres";
export type * as redis from "cortex-code-agent-sdk/redis";
export type * as terminal from "cortex-code-agent-sdk/terminal";
