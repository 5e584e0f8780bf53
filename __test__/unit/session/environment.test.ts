// The variables that the CLI inherits from the host, and the warning about withheld secrets.

import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { PACKAGE_ROOT } from "../../support/remote-controlled-host.js";
import { captureWarnings, createScriptedCli, startScriptedSession } from "../../support/session.js";

const SECRET = "hunter2-value";
const PRIVATE_KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----";

const createVariables = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, SECRET]));

/** Starts a CLI while the host has `hostVariables`, and returns the CLI's environment. */
async function getCliEnvironment(hostVariables, options = {}) {
  captureWarnings();
  for (const [name, value] of Object.entries(hostVariables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return (await startScriptedSession([], options)).cli.launches()[0].env;
}

async function getInheritedNames(hostVariables, options = {}) {
  const env = await getCliEnvironment(hostVariables, options);
  return Object.keys(hostVariables).filter((name) => name in env);
}

describe("with inheritEnv unset", () => {
  it.each([
    ["a secret word", "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY OPENAI_API_KEY DB_PASS SENTRY_DSN SLACK_WEBHOOK_URL TOKEN"],
    [
      "a similar word",
      "GOOGLE_APPLICATION_CREDENTIALS GITHUB_PAT MYSQL_PWD REDISCLI_AUTH CI_JOB_JWT DOCKER_AUTH_CONFIG",
    ],
    ["a secret substring", "PGPASSWORD MYPASSWORDS AZURE_STORAGE_CONNECTION_STRING DATABASE_URL TEST_DATABASE_URL"],
    ["another case", "github_token Api_Key Api_ToKeN npm_config__authToken database_url"],
    ["camelCase", "stripeKey myAPIKey dbPass ConnectionStrings__Main clientSecretValue"],
    ["a plural or a digit", "API_KEYS APP_SECRETS ACCESS_TOKENS KEY1 TOKEN2 S3KEY"],
    ["a compound word", "APIKEY MY_ACCESSKEY SSHPASS GHTOKEN CLIENTSECRET"],
    ["a look-alike prefix", "MY_SNOWFLAKE_PASSWORD SF_ACCESS_TOKEN DBTOOL_TOKEN PROXY_PASSWORD TOKEN_FOR_PROXY"],
  ])("withholds a name with %s", async (_kind, names) => {
    expect(await getInheritedNames(createVariables(names))).toEqual([]);
  });

  it("withholds a value that contains a credential, under any name", async () => {
    const values = [
      "postgres://app:pw@db.example/sales",
      "redis://:pw@cache.example:6379",
      "amqp://app:p/w#1@queue.example",
      "smtp://me@example.com:pw@mail.example",
      "https://a.example/simple https://me:pw@b.example/simple",
      '{"url":"mongodb+srv://app:pw@db.example"}',
      "https://ghp_0123456789abcdefghij@git.example/a/b@v1",
      "jdbc:postgresql://db.example/sales?user=app&password=pw",
      "Server=db.example;Uid=app;Pwd=pw",
      "Authorization=Bearer abc",
      PRIVATE_KEY,
      JSON.stringify({ private_key: PRIVATE_KEY }),
      ...["", "a", "ab"].map((padding) => btoa(padding + PRIVATE_KEY)),
    ];
    expect(await getInheritedNames(Object.fromEntries(values.map((value, index) => [`V${index}`, value])))).toEqual([]);
  });

  it.each([
    [
      "names that only resemble a secret's",
      createVariables(`MONKEY KEYBOARD_LAYOUT KEYCLOAK_URL TOKENIZERS_PARALLELISM MAX_TOKENS BYPASS COMPASS_DIR
        PASSENGER_ENV SECRETARY GIT_ASKPASS GIT_AUTHOR_NAME SSH_AUTH_SOCK XAUTHORITY PYTHONPATH AUTH_MODE`),
    ],
    [
      "Snowflake's, Cortex's and dbt's variables",
      {
        ...createVariables(`SNOWFLAKE_PASSWORD SNOWFLAKE_CONNECTIONS_DEV_TOKEN SNOWSQL_PWD PRIVATE_KEY_PASSPHRASE
          CORTEX_API_KEY DBT_ENV_SECRET_PASSWORD`),
        SNOWFLAKE_PRIVATE_KEY_RAW: PRIVATE_KEY,
      },
    ],
    [
      "proxy variables with a password",
      Object.fromEntries(
        ["HTTPS_PROXY", "http_proxy", "ALL_PROXY", "npm_config_proxy"].map((name) => [
          name,
          "http://me:pw@127.0.0.1:9",
        ]),
      ),
    ],
    [
      "URLs without a password, and certificates",
      {
        API_URL: "https://api.example:8443/v1?contact=a@b.example",
        REGISTRY: "http://localhost:4873/@scope/name",
        IPV6_URL: "http://[::1]/@scope",
        REMOTE: "ssh://git@git.example:22/a.git",
        CA: "-----BEGIN CERTIFICATE-----\nMIIB",
      },
    ],
    ["flags and empty values", { SKIP_SECRET_SCAN: "1", USE_TOKEN: "False", UNSET_KEY: "" }],
  ])("passes %s", async (_kind, variables) => {
    expect(await getCliEnvironment(variables)).toMatchObject({ ...variables, PWD: process.cwd() });
  });

  it("passes a secret that the env option sets, and no other", async () => {
    const env = await getCliEnvironment(createVariables("A_TOKEN B_TOKEN"), { env: { A_TOKEN: "explicit" } });
    expect([env.A_TOKEN, env.B_TOKEN]).toEqual(["explicit", undefined]);
  });

  it.each([
    [{}, ["A_TOKEN", "B_TOKEN", "C_TOKEN"]],
    [{ noMcp: true }, []],
    [{ inheritEnv: false }, []],
  ])("passes the variables that mcpServers references, with %j: %j", async (options, expected) => {
    const mcpServers = {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: the CLI expands these references.
      local: { command: "server", args: ["$A_TOKEN"], env: { D_TOKEN: "${B_TOKEN:-none}", KEY: "${C_TOKEN}" } },
    };
    const variables = createVariables("A_TOKEN B_TOKEN C_TOKEN C_TOKEN_2 D_TOKEN");
    expect(await getInheritedNames(variables, { mcpServers, ...options })).toEqual(expected);
  });

  it("keeps Git's configuration variables usable, without their credentials", async () => {
    const env = await getCliEnvironment({
      GIT_CONFIG_COUNT: "3",
      GIT_CONFIG_KEY_0: `url.https://ci:${SECRET}@git.example/.insteadOf`,
      GIT_CONFIG_VALUE_0: "https://git.example/",
      GIT_CONFIG_KEY_1: "http.extraHeader",
      GIT_CONFIG_VALUE_1: `AUTHORIZATION: basic ${SECRET}`,
      GIT_CONFIG_KEY_2: "user.name",
      GIT_CONFIG_VALUE_2: "Ada",
    });
    expect(JSON.stringify(env)).not.toContain(SECRET);
    expect(execFileSync("git", ["config", "user.name"], { env, encoding: "utf8" })).toBe("Ada\n");
  });
});

it.each([[true], [["GITHUB_TOKEN", "SERVICE"]]])("inheritEnv: %j passes secrets", async (inheritEnv) => {
  const variables = { GITHUB_TOKEN: SECRET, SERVICE: "postgres://app:pw@db.example" };
  expect(await getCliEnvironment(variables, { inheritEnv })).toMatchObject(variables);
});

describe("the warning about withheld variables", () => {
  const HOST_SOURCE = `
    const { once } = require("node:events");
    const { Worker } = require("node:worker_threads");
    async function openAndClose([packageRoot, options]) {
      await (await require(packageRoot).createCortexCodeSession(options)).close();
    }
    const [packageRoot, cliPath, steps] = JSON.parse(process.argv[1]);
    (async () => {
      for (const { inWorker, shouldReject, ...options } of steps) {
        const workerData = [packageRoot, { cliPath, ...options }];
        const source = \`(\${openAndClose})(require("node:worker_threads").workerData)\`;
        if (inWorker) await once(new Worker(source, { eval: true, workerData }), "exit");
        else if (shouldReject) await require("node:assert").rejects(openAndClose(workerData));
        else await openAndClose(workerData);
      }
    })();`;

  /** Opens one session for each of `steps` in a new host process, and returns the SDK's warnings on its stderr. */
  async function collectHostWarnings(steps, hostVariables = createVariables("GITHUB_TOKEN STRIPE_KEY")) {
    const argument = JSON.stringify([PACKAGE_ROOT, createScriptedCli().path, steps]);
    const env = { PATH: process.env.PATH, ...hostVariables };
    const { stderr } = await promisify(execFile)(process.execPath, ["-e", HOST_SOURCE, argument], { env });
    return stderr.match(/CortexCodeWarning: .*/g) ?? [];
  }

  it("lists the names and the remedies, and no value", async () => {
    const [warning] = await collectHostWarnings([{}], { GITHUB_TOKEN: SECRET, CACHE: `redis://:${SECRET}@cache` });
    expect(warning).toContain("withheld from the agent: CACHE, GITHUB_TOKEN.");
    expect(warning).toMatch(/env: \{ NAME: process\.env\.NAME \}.*inheritEnv: true/);
    expect(warning).not.toContain(SECRET);
  });

  it.each([
    ["several sessions", [{}, {}]],
    ["workers that start after the main thread's session", [{}, { inWorker: true }]],
    ["consecutive workers", [{ inWorker: true }, { inWorker: true }, {}]],
    ["a session that follows a rejected one", [{ maxTurns: -1, shouldReject: true }, { inheritEnv: true }, {}]],
  ])("is emitted once for %s", async (_kind, steps) => {
    expect(await collectHostWarnings(steps)).toEqual([expect.stringContaining("GITHUB_TOKEN, STRIPE_KEY.")]);
  });

  it("is not emitted when the options decide every secret", async () => {
    const env = { GITHUB_TOKEN: "explicit", STRIPE_KEY: null };
    expect(await collectHostWarnings([{ inheritEnv: true }, { inheritEnv: false }, { env }])).toEqual([]);
  });
});
