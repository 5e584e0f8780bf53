//! The environment variables that name a directory in which a program writes its cache or its temporary files.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheContents {
    /// Diagnostics and other data that the program never executes.
    Data,
    /// Source or executables, so whoever can write the directory can choose the code that runs.
    Code,
}

const GO_PROGRAMS: &[&str] = &["go", "golangci-lint", "staticcheck", "make"];

/// A cache of code lists only programs that already build or run code from a path in their arguments. An empty list
/// stands for every program.
const CACHE_VARIABLES: [(&str, CacheContents, &[&str]); 16] = [
    ("GOLANGCI_LINT_CACHE", CacheContents::Data, &[]),
    ("STATICCHECK_CACHE", CacheContents::Data, &[]),
    ("RUFF_CACHE_DIR", CacheContents::Data, &[]),
    ("MYPY_CACHE_DIR", CacheContents::Data, &[]),
    ("GOCACHE", CacheContents::Code, GO_PROGRAMS),
    ("GOMODCACHE", CacheContents::Code, GO_PROGRAMS),
    ("GOTMPDIR", CacheContents::Code, GO_PROGRAMS),
    ("CARGO_TARGET_DIR", CacheContents::Code, &["cargo"]),
    ("UV_CACHE_DIR", CacheContents::Code, &["uv", "uvx"]),
    ("PIP_CACHE_DIR", CacheContents::Code, &["pip"]),
    ("PYTHONPYCACHEPREFIX", CacheContents::Code, &["pytest"]),
    ("npm_config_cache", CacheContents::Code, &["npm", "npx"]),
    ("NPM_CONFIG_CACHE", CacheContents::Code, &["npm", "npx"]),
    ("YARN_CACHE_FOLDER", CacheContents::Code, &["yarn"]),
    ("XDG_CACHE_HOME", CacheContents::Code, &["go", "golangci-lint", "staticcheck", "uv", "pip"]),
    ("TMPDIR", CacheContents::Code, &["go", "cargo", "pytest"]),
];

/// Returns `None` unless `variable` names a cache directory of `program`, which is a canonical name.
pub fn find_cache_contents(variable: &str, program: &str) -> Option<CacheContents> {
    let &(_, contents, programs) = CACHE_VARIABLES.iter().find(|(name, ..)| *name == variable)?;
    (programs.is_empty() || programs.contains(&program)).then_some(contents)
}
