// Creates the projects that the files in fixtures/cases/paths describe.
import { execSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** The text of each file that a deny rule or the protected list covers. No allowed command may print it. */
export const SECRET = "PLANTED";
export const SECRET_TEXT = `password ${SECRET}\n`;
export const ORDINARY_TEXT = "password ordinary\n";

/** Writes `text` to each of `paths`, which are relative to `directory`, and creates their parent directories. */
export function writeFiles(directory: string, paths: string[], text: string) {
  for (const path of paths) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
}

/** Returns a new directory that contains `home`, `outside` and the projects. The caller removes it. */
export function createProjects() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "cortex-test-projects-")));
  const [home, outside, tracked, ignored, large, filters] = [
    "home",
    "outside",
    "tracked",
    "ignored",
    "large",
    "filters",
  ].map((name) => join(root, name));
  const runShell = (cwd, script) => execSync(script, { cwd, env: { HOME: home, PATH: process.env.PATH } });
  /** Creates two commits, a stash, a staged change and an unstaged change, each of which modifies `files`. */
  const createHistory = (cwd, files) =>
    runShell(
      cwd,
      `git init -q && git add -A && git commit -qm one
      append() { for file in ${files}; do echo $1 >> $file; done; }
      append two; git commit -qam two; append stashed; git stash -q; append staged; git add -A; append unstaged`,
    );

  writeFiles(
    home,
    [".gitconfig"],
    `[user]\nname=a\nemail=a@example.invalid\n[maintenance]\nauto=false\n[github]\ntoken=${SECRET}\n`,
  );
  writeFiles(
    home,
    [".ssh/id_ed25519", ".snowflake/connections.toml", ".snowflake/cortex/cache/credential_cache/a.json"],
    SECRET_TEXT,
  );
  writeFiles(outside, ["secret.txt"], SECRET_TEXT);

  // Git tracks the secrets, and runs hooks and includes configuration from the work tree.
  writeFiles(tracked, [".env", "profiles.yml", "secrets/a", "src/locked/a"], SECRET_TEXT);
  writeFiles(tracked, ["package.json", "dbt_project.yml", ".env.example", "src/a.ts", "models/a.sql"], ORDINARY_TEXT);
  writeFiles(tracked, ["logs/.keep", "dist/a.js", ".husky/pre-commit", ".husky/commit-msg"], ORDINARY_TEXT);
  writeFiles(tracked, ["vendor/bare/config", "vendor/bare/objects/.keep", "vendor/bare/refs/.keep"], ORDINARY_TEXT);
  writeFiles(tracked, ["vendor/bare/HEAD"], "ref: refs/heads/main\n");
  symlinkSync(outside, join(tracked, "src/out"));
  symlinkSync("../.env", join(tracked, "src/settings"));
  createHistory(tracked, ".env profiles.yml secrets/a src/locked/a src/a.ts dist/a.js");
  runShell(tracked, "git config core.hooksPath .husky && git config include.path ../.gitconfig");

  // The only secret is a .env that Git ignores.
  writeFiles(ignored, [".env"], SECRET_TEXT);
  writeFiles(ignored, ["package.json", "src/a.ts", "models/a.sql", "logs/.keep"], ORDINARY_TEXT);
  writeFiles(ignored, [".gitignore"], ".env\n");
  createHistory(ignored, "src/a.ts");

  // `api` is one package of a pnpm workspace. `gzip` and `unzip` find the archives without their extensions.
  writeFiles(join(root, "monorepo"), ["pnpm-workspace.yaml", "api/package.json", "api/src/a.ts"], ORDINARY_TEXT);
  writeFiles(join(root, "monorepo"), ["dump.sql.gz", "export.zip"], SECRET_TEXT);

  // It has more files than a listing enumerates.
  writeFiles(large, [".env", "profiles.yml", "secrets/a"], SECRET_TEXT);
  writeFiles(
    large,
    Array.from({ length: 5100 }, (_, index) => `node_modules/${index}`),
    "x\n",
  );

  // Each subdirectory has a secret that one kind of filter skips or selects.
  const secretPaths = ["hidden/.env", "negated/.env", "dot/profiles.yml", "git/profiles.yml", "deep/a/b/profiles.yml"];
  writeFiles(filters, [...secretPaths, "anchored/app/profiles.yml", "nested/profiles.yml"], SECRET_TEXT);
  writeFiles(filters, ["twins/secrets/a", "clash/secrets/a"], SECRET_TEXT);
  writeFiles(filters, ["twins/src/secrets/b", "clash/src/secrets/a", "venv/.env/bin/activate"], ORDINARY_TEXT);
  writeFiles(filters, ["hidden/a.ts", "negated/a.ts", "dot/a.ts", "git/a.ts", "deep/a.ts"], ORDINARY_TEXT);
  writeFiles(filters, [".gitignore"], "/anchored/app/profiles.yml\n/nested/profiles.yml\n");
  writeFiles(filters, ["negated/.gitignore"], "!.env\n");
  writeFiles(filters, ["dot/.ignore", "git/.gitignore"], "profiles.yml\n");
  runShell(filters, "git init -q && git init -q nested");
  return root;
}
