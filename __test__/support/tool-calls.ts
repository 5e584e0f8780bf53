// Builders for the scripted CLI's tool call steps.

export const createBashCall = (command, overrides = {}) => ({ tool: "Bash", input: { command }, ...overrides });
export const createSqlCall = (sql) => ({ tool: "SQL", input: { sql } });
export const createFetchCall = (url) => ({ tool: "WebFetch", input: { url } });
export const createReadCall = (file_path) => ({ tool: "Read", input: { file_path } });
export const createWriteCall = (file_path, content = "x") => ({ tool: "Write", input: { file_path, content } });

export const createPatchCall = (action, ...paths) => ({
  tool: "apply_patch",
  input: { input: `*** Begin Patch\n${paths.map((path) => `*** ${action} File: ${path}\n`).join("")}*** End Patch` },
});
