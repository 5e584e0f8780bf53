//! The commands that print a program's version without loading code from the working directory.
//!
//! These programs are omitted, because a file in the project selects or configures the code that they run:
//!
//! | Programs                   | File                                                    |
//! | -------------------------- | ------------------------------------------------------- |
//! | `yarn`, `pnpm`             | `yarnPath` in `.yarnrc.yml`, or `packageManager`        |
//! | `cargo`, `rustc`           | `path` in `rust-toolchain.toml`                         |
//! | `go`                       | `toolchain` in `go.mod`, which downloads that toolchain |
//! | `mvn`, `gradle`, `dotnet`  | `.mvn/jvm.config`, `gradle.properties`, `global.json`   |
//! | `pytest`, `flake8`, `tox`  | `conftest.py`, or a local plugin                        |
//! | `poetry`, `pdm`, `airflow` | a project plugin or a settings module                   |
//! | `bundle`, `rails`, `rake`  | `Gemfile`, `bin/rails`                                  |

/// Each argument with the canonical names of the programs that accept it.
#[rustfmt::skip]
const VERSION_QUERIES: [(&str, &[&str]); 5] = [
    ("--version", &[
        "dbt", "snow", "sqlfluff", "duckdb", "sqlite3", "mysql", "pg_dump", "pg_restore", "pg_config", "postgres",
        "redis-cli", "redis-server", "csvclean", "mlr", "pip", "pipx", "uv", "uvx", "conda", "pyenv", "ruff", "black",
        "mypy", "pre-commit", "npm", "bun", "deno", "tsc", "java", "javac", "ruby", "perl", "php", "R", "Rscript",
        "gcc", "g++", "cc", "clang", "cmake", "make", "bash", "zsh", "docker", "terraform", "tofu", "aws",
        "gcloud", "gh", "curl", "wget", "rsync", "tar", "gzip", "bzip2", "xz", "zstd",
    ]),
    ("-V", &["pip", "uv", "ruff", "mypy", "mysql", "pg_dump", "pg_restore", "postgres", "conda", "curl", "tmux"]),
    ("-v", &["npm", "bun", "tsc", "ruby", "perl", "php", "make", "docker", "terraform", "tofu"]),
    ("-version", &["java", "javac", "duckdb", "sqlite3", "terraform", "tofu"]),
    ("version", &["terraform", "tofu", "helm", "gh", "ruff", "openssl"]),
];

/// Whether `program` only prints its version if `argument` is its sole argument.
pub fn is_version_query(program: &str, argument: &str) -> bool {
    VERSION_QUERIES.iter().any(|(query, programs)| *query == argument && programs.contains(&program))
}

#[cfg(test)]
pub fn iter_version_queries() -> impl Iterator<Item = (&'static str, &'static str)> {
    VERSION_QUERIES.into_iter().flat_map(|(query, programs)| programs.iter().map(move |&program| (program, query)))
}
