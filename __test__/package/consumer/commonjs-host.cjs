const { query } = require("cortex-code-agent-sdk");
const { scriptedCli } = require("cortex-code-agent-sdk/testing");

async function main() {
  const cli = scriptedCli({ turns: [["Hello."]] });
  for await (const event of query({ prompt: "Hi.", options: { cliPath: cli.path, inheritEnv: true } })) {
    if (event.type === "result") console.log(event.result);
  }
}

main();
