//! The reasons that a settings file, or one of its entries, cannot be used.

use crate::policy::base::Excerpt;
use crate::policy::base::limits::MAX_RULE_COMPARISONS;
use crate::policy::rules::RuleSyntaxError;
use crate::settings_json::SettingsJsonError;

/// Displays as a clause about the file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Json(#[from] SettingsJsonError),
    #[error("it is empty, or has only comments (a file without rules must contain `{{}}`)")]
    Empty,
    #[error("it has the key {key:?}, where {expected:?} was probably meant")]
    MisspelledKey { key: String, expected: &'static str },
    #[error("`{key_path}` is {}, not {expected}", Excerpt(.source_text))]
    InvalidValue { key_path: String, source_text: String, expected: &'static str },
    #[error(
        "no rule can enforce the denial {} under `{key_path}`, so remove that key from the file",
        Excerpt(.source_text)
    )]
    UnsupportedDenial { key_path: String, source_text: String },
    #[error("intersecting `onlyAllow` with the other allow rules takes more than {MAX_RULE_COMPARISONS} comparisons")]
    TooManyComparisons,
}

/// Displays as a clause about the entry.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("{}", .0.cause)]
    Syntax(RuleSyntaxError),
    #[error("it lists several rules, and this key takes one rule in each list element")]
    MultipleRules,
    #[error(
        "no known tool is named {}, so it can never match (to deny a newer tool, use the `disallowedTools` option)",
        Excerpt(.0)
    )]
    UnknownTool(String),
    #[error("it restricts the CLI's {0}, and rules match only tool calls")]
    NotToolCall(&'static str),
    #[error("it selects skills by their source {}, which a call does not include", Excerpt(.0))]
    SkillSource(String),
    #[error("{} resolves through a symlink, which an allow rule inside the project does not follow", Excerpt(.0))]
    SymlinkInProject(String),
}

/// The reason that an entry is reported in `skipped` although it is not an error.
#[derive(Debug, thiserror::Error)]
pub enum SkipReason<'a> {
    #[error("it is empty")]
    Empty,
    #[error("it is a comment")]
    Comment,
    #[error("deny and ask rules have no exceptions, so the other rules apply in full")]
    Negation,
    #[error("an allow rule can have a wildcard in its tool name only after `mcp__server__`")]
    UnanchoredWildcard,
    #[error("`onlyAllow` has no rule that includes it")]
    OutsideAllowlist,
    #[error("`{0}` configures the CLI's sandbox, so it neither allows a call nor makes an exception to a denial")]
    SandboxAllowance(&'a str),
    #[error("`{0}` does not enable this SDK's sandbox; pass the session option `sandbox: true`")]
    SandboxSwitch(&'a str),
    #[error("`{0}` is not a known key of `permissions`")]
    UnknownKey(&'a str),
}

impl EntryError {
    /// Returns one line of an `INVALID_RULE` message.
    pub fn format_message(&self, key_path: &str, entry_text: &str) -> String {
        let key = key_path.strip_prefix("permissions.").unwrap_or(key_path);
        match self {
            Self::Syntax(error) => error.format_message(key, entry_text),
            _ => format!("{key}: the rule {} cannot be enforced: {self}.", Excerpt(entry_text)),
        }
    }
}
