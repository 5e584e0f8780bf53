//! The protected paths at fixed locations, as data. Each entry includes its descendants.
//!
//! Entries are lowercase, because paths are folded on macOS and Windows.

/// Relative to a home directory. A shell executes these files at startup, and they often export credentials.
#[rustfmt::skip]
const SHELL_STARTUP_ENTRIES: &[&str] = &[
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".zlogout", ".kshrc", ".cshrc", ".tcshrc", ".login", ".config/fish", ".config/zsh",
    ".config/powershell", "documents/powershell", "documents/windowspowershell",
];

/// Relative to a home directory. Git, SSH, Readline or the agent loads these at startup.
const STARTUP_ENTRIES: &[&str] =
    &[".gitconfig", ".gitattributes", ".git-credentials", ".config/git", ".inputrc", ".ssh", ".claude.json"];

/// Relative to a home directory. The CLI's installer puts the program here.
const CLI_PROGRAM_ENTRIES: &[&str] = &[".local/bin/cortex", ".local/share/cortex", "appdata/local/cortex"];

/// Relative to a home directory. Commands and statements in a history can contain passwords.
#[rustfmt::skip]
const HISTORY_ENTRIES: &[&str] = &[
    ".bash_history", ".bash_sessions", ".zsh_history", ".zsh_sessions", ".zhistory", ".histfile", ".sh_history",
    ".ash_history", ".history", ".local/share/fish/fish_history", ".local/share/powershell/psreadline",
    "appdata/roaming/microsoft/windows/powershell/psreadline", ".python_history", ".node_repl_history", ".psql_history",
    ".mysql_history", ".sqlite_history", ".duckdb_history", ".rediscli_history", ".snowsql/history",
];

/// Relative to a home directory.
#[rustfmt::skip]
const CREDENTIAL_ENTRIES: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud", "appdata/roaming/gcloud", ".boto", ".s3cfg", ".oci",
    ".kube/config", ".docker/config.json", ".databrickscfg", ".terraform.d/credentials.tfrc.json", ".netrc", ".pgpass",
    ".git-credentials", ".config/gh/hosts.yml", ".npmrc", ".pypirc", ".dbt", ".snowsql/config", ".snowflake/config.toml",
    ".snowflake/keys", ".snowflake/cortex/mcp.json", ".snowflake/cortex/mcp_oauth",
    ".snowflake/cortex/secrets", ".snowflake/cortex/cache/credential_cache", ".config/snowflake", ".cache/snowflake",
    "library/application support/snowflake", "library/caches/snowflake", "appdata/local/snowflake",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".vault-token", ".my.cnf",
    ".cache/huggingface/token",
];

/// Relative to a home directory. The login tokens of other coding agents.
#[rustfmt::skip]
const AGENT_CREDENTIAL_ENTRIES: &[&str] = &[
    ".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".local/share/opencode/auth.json",
    ".config/cursor/auth.json", ".pi/agent/auth.json", ".gemini/oauth_creds.json", ".qwen/oauth_creds.json",
    ".config/github-copilot",
];

/// The protected entries for one kind of access.
pub struct Locations {
    home_entry_groups: &'static [&'static [&'static str]],
    /// Absolute paths.
    pub system_paths: &'static [&'static str],
}

pub const READ_LOCATIONS: Locations = Locations {
    home_entry_groups: &[CREDENTIAL_ENTRIES, AGENT_CREDENTIAL_ENTRIES, SHELL_STARTUP_ENTRIES, HISTORY_ENTRIES],
    system_paths: &["/etc/cortex/mcp.json", "/etc/cortex/secrets"],
};

pub const WRITE_LOCATIONS: Locations = Locations {
    home_entry_groups: &[SHELL_STARTUP_ENTRIES, STARTUP_ENTRIES, CLI_PROGRAM_ENTRIES],
    system_paths: &["/etc/cortex"],
};

impl Locations {
    pub fn iter_home_entries(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.home_entry_groups.iter().copied().flatten().copied()
    }
}

/// A fast precondition for containing `relative_path`, which holds for every home entry. It fails for the files of a
/// project in the home directory.
pub fn can_be_in_home_entry(relative_path: &str) -> bool {
    [".", "appdata/", "documents/", "library/"].iter().any(|prefix| relative_path.starts_with(prefix))
}

#[test]
fn accepts_every_home_entry_in_precondition() {
    assert!(READ_LOCATIONS.iter_home_entries().chain(WRITE_LOCATIONS.iter_home_entries()).all(can_be_in_home_entry));
}
