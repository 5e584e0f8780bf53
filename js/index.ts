import type * as Api from "../index.js";

export {
  CortexCodeError,
  createCortexCodeSession,
  createCortexCodeSession as createSession,
  forkSession,
  query,
} from "./core/index.js";

// These modules are loaded on first use, to reduce the import time of programs that only run sessions.
const loadInboxModule = (): typeof import("./inbox/index.js") => require("./inbox/index.js");
const loadMcpModule = (): typeof import("./mcp.js") => require("./mcp.js");
const loadPolicyModule = (): typeof import("./policy.js") => require("./policy.js");

export const createApprovalInbox: typeof Api.createApprovalInbox = (options) =>
  loadInboxModule().createApprovalInbox(options);
export const createPolicy: typeof Api.createPolicy = (options) => loadPolicyModule().createPolicy(options);
export const createSdkMcpServer: typeof Api.createSdkMcpServer = (server) => loadMcpModule().createSdkMcpServer(server);
export const loadPermissions: typeof Api.loadPermissions = (file) => loadPolicyModule().loadPermissions(file);
export const tool: typeof Api.tool = (...args) => loadMcpModule().tool(...args);
