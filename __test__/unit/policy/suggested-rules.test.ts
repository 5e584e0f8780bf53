import { realpathSync } from "node:fs";
import { createPolicy } from "cortex-code-agent-sdk";
import { describe, expect, it, vi } from "vitest";
import { createDenyHandler } from "../../support/callbacks.js";
import { createTempDirectory } from "../../support/files.js";
import { runScriptedTurn } from "../../support/session.js";
import { createBashCall, createSqlCall } from "../../support/tool-calls.js";

const READ_ONLY_OPTIONS = { allowedTools: ["Bash(read-only)"] };

/** Resolves to the value of `field` in the handler's context for each of `calls`. */
async function collectRules(field, calls, options = READ_ONLY_OPTIONS) {
  const canUseTool = createDenyHandler();
  await runScriptedTurn(calls, { ...options, canUseTool });
  expect(canUseTool).toHaveBeenCalledTimes(calls.length);
  return canUseTool.mock.calls.map(([, , context]) => context[field]);
}

async function expectCommandRules(field, expected, options) {
  const commands = expected.map(([command]) => command);
  const calls = commands.map((command) => createBashCall(command));
  const rules = await collectRules(field, calls, options);
  expect(commands.map((command, index) => [command, rules[index]])).toEqual(expected);
}

const checkCommand = (rule, command) => createPolicy({ allowedTools: [rule] }).check("Bash", { command }).decision;

describe("a line of several commands", () => {
  it("gets a list with the exact rule for each command and file that needs one", async () => {
    const cwd = realpathSync(createTempDirectory());
    const expected = [
      ["npm ci && npm test | tail", "Bash(npm ci), Bash(npm test)"],
      ["make a; make b; make a", "Bash(make a), Bash(make b)"],
      ["echo a > log && make", `Bash(make), Write(${cwd}/log)`],
      ["echo a > x; echo b > y", `Write(${cwd}/x), Write(${cwd}/y)`],
      ["git add . && git commit -m 'Fix a(), b'", "Bash(git add .), Bash(git commit -m 'Fix a(), b')"],
      ["make && make $TARGET", undefined],
      ["make && touch 'a), Bash(rm:*), Bash(b'", undefined],
    ];
    await expectCommandRules("suggestedRule", expected, { ...READ_ONLY_OPTIONS, cwd });
  });

  it("gets a widerRule only if each command has a prefix", () =>
    expectCommandRules("widerRule", [
      ["git add a && git commit -m b", "Bash(git add:*), Bash(git commit:*)"],
      ["go test ./a && go test ./b", "Bash(go test:*)"],
      ["git add a && python job.py", undefined],
      ["go test ./a > log", undefined],
    ]));

  it("is not asked about again once the list is remembered, which grants only the listed rules", async () => {
    const askedCommands = [];
    const canUseTool = (_name, _input, { call, suggestedRule }) => {
      askedCommands.push(call.subject);
      return { behavior: "allow", remember: askedCommands.length === 1 ? [suggestedRule] : [] };
    };
    const commands = ["npm ci && npm test", "npm ci && npm test", "npm test -u", "npm ci && npm publish"];
    const onDecision = vi.fn();
    const calls = commands.map((command) => createBashCall(command));
    const { session } = await runScriptedTurn(calls, { canUseTool, onDecision });
    expect(askedCommands).toEqual(commands.toSpliced(1, 1));
    expect(session.grants()).toEqual(["Bash(npm ci)", "Bash(npm test)"]);
    expect(onDecision.mock.calls[0][0].remembered).toEqual(session.grants());
    expect(checkCommand("Bash(npm ci), Bash(npm test)", commands[0])).toBe("allow");
    expect(session.revoke("Bash(npm ci), Bash(npm test)")).toBe(true);
    expect(session.grants()).toEqual([]);
  });

  it("cannot be forged through a path that a handler interpolates into a rule", async () => {
    const canUseTool = () => ({ behavior: "allow", remember: ["Write(a(x)), Bash(rm:*), Write(b)"] });
    const { session } = await runScriptedTurn([createBashCall("make")], { canUseTool });
    expect(session.grants()).not.toContain("Bash(rm:*)");
  });
});

it("suggestedRule is absent for a command that takes its program or its SQL from stdin", () =>
  expectCommandRules("suggestedRule", [
    ...["echo make | sh", "cat a | python3", "python3 - <<EOF\n1\nEOF", "make && node", "cat a | uv run python"].map(
      (command) => [command, undefined],
    ),
    ["echo 'drop table a.b.c' | psql", undefined],
    ["cat a | python3 job.py", "Bash(python3 job.py)"],
    ["bash job.sh", "Bash(bash job.sh)"],
  ]));

describe("widerRule", () => {
  it("keeps every subcommand", () =>
    expectCommandRules("widerRule", [
      ["kubectl rollout status deploy/a", "Bash(kubectl rollout status:*)"],
      ["gcloud compute instances list --zone a", "Bash(gcloud compute instances list:*)"],
      ["gh repo deploy-key list", "Bash(gh repo deploy-key list:*)"],
      ["aws ec2 describe-instances --region a", "Bash(aws ec2 describe-instances:*)"],
      ["go mod tidy", "Bash(go mod tidy:*)"],
      ["git -C app push", "Bash(git push:*)"],
      ["pnpm --filter api test", "Bash(pnpm test:*)"],
      ["GOCACHE=.cache go test ./a", "Bash(go test:*)"],
      ["GOCACHE=/srv/cache go test ./a", "Bash(GOCACHE=/srv/cache go test:*)"],
      ["uv run pytest -k a", "Bash(uv run pytest:*)"],
      ["STAGE=dev dbt ls -s a", "Bash(STAGE=dev dbt ls:*)"],
      ...["gh pr --help", "gh pr -R a/b view 1", "go mod", "docker volume --help", "kubectl config"].map((command) => [
        command,
        undefined,
      ]),
    ]));

  it("is absent unless the remaining operands only select what the command acts on", () =>
    expectCommandRules(
      "widerRule",
      [
        ...[
          "setarch x86_64 make",
          "setarch -R make",
          "acme build",
          "./run.sh a",
          "bin/test a",
          "jq -n env",
          "git frobnicate a",
        ],
        ...["make test", "rake test", "just test", "mvn test", "gradle test"],
        ...["npm install a", "pip install a", "curl https://example.com", "gh api user", "gh alias set a b"],
        ...["gcloud compute ssh list", "dbt compile", "NODE_OPTIONS=-r./a npm test", "GH_TOKEN=a gh pr view"],
      ].map((command) => [command, undefined]),
    ));

  it("is absent for an operation that a statement only implies", async () => {
    const statements = ["select hr.x.seq.nextval", "select * from table(getnextval(hr.x.seq))", "remove @hr.x.files"];
    const calls = [...statements, "update hr.x.staff set a = 1"].map(createSqlCall);
    const rules = await collectRules("widerRule", calls, { allowedTools: ["SQL(read-only)"] });
    expect(rules).toEqual([...statements.map(() => undefined), "SQL(UPDATE on HR.X.*)"]);
  });
});

it.each([
  ["Bash(make test:*)", "make test PYTHON=anything", "ask"],
  ["Bash(make test:*)", "make test -- PYTHON=anything", "ask"],
  ["Bash(make test:*)", "make test CC:=anything", "ask"],
  ["Bash(make test:*)", "make test PYTHON=", "ask"],
  ["Bash(make test:*)", "make test 'DEBUG=; touch a'", "ask"],
  ["Bash(make test:*)", "make test V=1 DEBUG=true -j4", "allow"],
  ["Bash(make test PYTHON=python3)", "make test PYTHON=python3", "allow"],
  ["Bash(make test PYTHON=python3:*)", "make test PYTHON=python3 -j4", "allow"],
  ["Bash(make test FILE=*)", "make test FILE=tests/a.py", "allow"],
  ["Bash(make test FILE=*)", "make test FILE=a PYTHON=anything", "ask"],
  ["Bash(make test FILE=*)", "make test 'FILE=$(shell touch a)'", "ask"],
  ["Bash(make test FILE=*)", "make test 'FILE=a; touch b'", "ask"],
  ["Bash(task test:*)", "task test PYTHON=anything", "ask"],
  ["Bash(rake test:*)", "rake test RUBYOPT=-r./a", "ask"],
  ["Bash(just:*)", "just python=anything test", "ask"],
  ["Bash(go vet:*)", "go vet -vettool=./a ./...", "ask"],
  ["Bash(go build:*)", "go build -ldflags '-linkmode=external -extld=./a'", "ask"],
  ["Bash(go build:*)", "go build -ldflags '-s -w'", "allow"],
  ["Bash(gofmt:*)", "gofmt -w a.go", "allow"],
  ["Bash(gofmt:*)", "gofmt -w /srv/other/a.go", "ask"],
  ["Bash(kubectl get:*)", "kubectl get pods --kubeconfig a.yaml", "ask"],
  ["Bash(helm list:*)", "helm list --kubeconfig=a.yaml", "ask"],
])("%s gives `%s` the decision %s", (rule, command, expected) => {
  expect(checkCommand(rule, command)).toBe(expected);
});
