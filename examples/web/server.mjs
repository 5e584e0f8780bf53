// Serves a web page that sends prompts to the agent and answers its requests through an approval inbox.
//
//   npm run example:web                  the scripted CLI
//   npm run example:web -- --real        the `cortex` CLI, working in the current directory
//   npm run example:web -- --port 8080   0 picks a free port

import { once } from "node:events";
import { createServer } from "node:http";
import { parseArgs } from "node:util";
import { scriptedCli } from "cortex-code-agent-sdk/testing";
import { Conversation } from "./conversation.mjs";
import {
  ACCESS_KEY,
  createJsonRoute,
  createRequestHandler,
  createStaticRoutes,
  HttpError,
  serveWebSocketUpdates,
} from "./http.mjs";
import { SCRIPT, SUGGESTED_PROMPT } from "./script.mjs";

/** In production, take the owner from the authenticated user, never from the request body. */
const OWNER = "local-user";

/** @param {Conversation} conversation @returns {import("./http.mjs").Routes} */
function createRoutes(conversation) {
  return {
    ...createStaticRoutes(new URL("public/", import.meta.url)),
    "POST /send": createJsonRoute(({ text, planFirst }) => {
      if (typeof text !== "string" || text.trim() === "") {
        throw new HttpError(400, `text must be a non-blank string, not ${JSON.stringify(text)}.`);
      }
      if (conversation.state === "working") throw new HttpError(409, "The agent is still working on a message.");
      return conversation.sendMessage(text, { planFirst: planFirst === true });
    }),
    "POST /answer": createJsonRoute(async ({ id, ...choice }) => ({
      status: await conversation.answerRequest(id, choice),
    })),
    "POST /interrupt": createJsonRoute(() => conversation.interruptTurn()),
    "POST /revoke": createJsonRoute(({ rule }) => conversation.revokeGrant(rule)),
  };
}

async function main() {
  const { values } = parseArgs({ options: { real: { type: "boolean" }, port: { type: "string", default: "3000" } } });
  if (!/^\d+$/.test(values.port)) throw new Error(`--port takes a number, not "${values.port}".`);
  const isScripted = !values.real;
  console.log(
    isScripted
      ? "Using the SCRIPTED CLI: there is no model, and nothing is executed. Pass --real for the `cortex` CLI."
      : `Using the real \`cortex\` CLI in ${process.cwd()}. What you allow will run.`,
  );

  const conversation = new Conversation(OWNER, {
    cliPath: isScripted ? scriptedCli(SCRIPT).path : undefined,
    allowedTools: ["Read", "Glob", "Grep", "SQL(read-only)"],
    disallowedTools: ["Read(**/.env*)"],
  });
  await conversation.startSession();
  const server = createServer(createRequestHandler(createRoutes(conversation)));
  const helloUpdate = { type: "hello", isScripted, suggestion: isScripted ? SUGGESTED_PROMPT : "" };
  serveWebSocketUpdates(server, (sendUpdate) => {
    sendUpdate(helloUpdate);
    return conversation.addListener(sendUpdate);
  });
  await once(server.listen(Number(values.port), "127.0.0.1"), "listening");
  console.log(`Open http://127.0.0.1:${server.address().port}/#${ACCESS_KEY}`);
  // `process.exit` terminates the CLI and removes the scripted CLI's temporary files.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
}

main().catch((error) => {
  console.error(
    error.code === "EADDRINUSE" ? `Port ${error.port} is in use. Choose another with --port.` : error.message,
  );
  process.exit(1);
});
