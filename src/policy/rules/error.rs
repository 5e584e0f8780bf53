//! Errors in rule text.

use super::reachability::UnreachableRule;
use crate::error::{Error, ErrorCode};
use crate::policy::base::limits::{MAX_PATH_BYTES, MAX_RULE_BYTES, MAX_RULE_EXPANSION_BYTES};
use crate::policy::base::{Excerpt, ShellSyntaxError, SqlPatternError, UnsupportedSyntax};

pub const GENERAL_FORM: &str = "Tool or Tool(pattern), such as Read or Bash(npm test:*)";
pub const MCP_FORM: &str = "mcp__server__tool, mcp__server__* or mcp__server";

/// One sentence for each malformed rule of a policy.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct RuleError(pub(super) Vec<String>);

impl From<RuleError> for Error {
    fn from(error: RuleError) -> Self {
        ErrorCode::InvalidRule.into_error(error.to_string())
    }
}

#[derive(Debug)]
pub struct RuleSyntaxError {
    pub cause: RuleErrorKind,
    expected_form: &'static str,
}

impl RuleSyntaxError {
    pub fn new(cause: RuleErrorKind, expected_form: &'static str) -> Self {
        Self { cause, expected_form }
    }

    pub fn format_message(&self, option: &str, rule: &str) -> String {
        format!("{option}: the rule {} is malformed: {}. Write {}.", Excerpt(rule), self.cause, self.expected_form)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RuleErrorKind {
    #[error("it is not a string")]
    NotAString,
    #[error("it is longer than {} KiB", MAX_RULE_BYTES / 1024)]
    TooLong,
    #[error("it has the invisible character U+{:04X}", u32::from(*.0))]
    InvisibleCharacter(char),
    #[error("it does not end with `)`")]
    UnclosedPattern,
    #[error("its pattern is empty")]
    EmptyPattern,

    #[error("{} is not a valid tool name", Excerpt(.0))]
    InvalidToolName(String),
    #[error("{} is neither an MCP tool nor an MCP server", Excerpt(.0))]
    InvalidMcpName(String),
    #[error("no tool is named {}, and the closest name is {closest_name}", Excerpt(.name))]
    MisspelledToolName { name: String, closest_name: String },
    #[error("MCP tools take no pattern")]
    PatternOnMcpTool,
    #[error("a tool name with a wildcard takes no pattern")]
    PatternOnWildcardName,
    #[error("{0} takes no pattern")]
    PatternNotAccepted(String),
    #[error("{} is not a single agent or skill name", Excerpt(.0))]
    InvalidStartedName(String),

    #[error("the pattern must start with `domain:`")]
    MissingDomainPrefix,
    #[error("{} is not one domain with at most a leading `*.`", Excerpt(.0))]
    InvalidDomainWildcard(String),
    #[error("{} is not a host name without a scheme, port or path", Excerpt(.0))]
    InvalidHost(String),

    #[error("each path needs its own rule")]
    SeveralPaths,
    #[error("a pattern cannot be negated with `!`")]
    NegatedPath,
    #[error("a path takes no quotes")]
    QuotedPath,
    #[error("a pattern is a glob, not a regular expression")]
    RegularExpression,
    #[error("a path cannot start with the argument name `{0}`")]
    ArgumentName(&'static str),
    #[error("variables in a path are not expanded")]
    VariableInPath,
    #[error("`:*` applies to commands and SQL, and the contents of a directory are `directory/**`")]
    PrefixWildcardInPath,
    #[error("`~` cannot be expanded, because the home directory is unknown")]
    UnknownHomeDirectory,
    #[error("`~/` is supported, but `~user/` is not")]
    UserHomeDirectory,
    #[error("`..` cannot follow a wildcard")]
    ParentAfterWildcard,
    #[error("its path is longer than {MAX_PATH_BYTES} bytes")]
    PathTooLong,
    #[error("{0}")]
    InvalidGlob(globset::ErrorKind),
    #[error("its braces expand to more than {} KiB", MAX_RULE_EXPANSION_BYTES / 1024)]
    ExpansionTooLarge,

    #[error("the rule for read-only commands is exactly `Bash(read-only)`")]
    InexactReadOnly,
    #[error("`read-only` is valid only in an allow rule")]
    ReadOnlyRestriction,
    #[error("it has no command")]
    MissingCommand,
    #[error("it has {0} commands, but an allow pattern matches each command of a line separately")]
    SeveralCommands(usize),
    #[error(transparent)]
    ShellSyntax(ShellSyntaxError),
    #[error("an allow pattern cannot have {0}")]
    NotSimpleCommand(NonSimpleConstruct),

    #[error(transparent)]
    Sql(SqlPatternError),

    #[error("{0}, so the rule can never match")]
    Unreachable(UnreachableRule),
}

/// Valid shell syntax that is not a list of simple commands with literal words and wildcards.
#[derive(Debug, thiserror::Error)]
pub enum NonSimpleConstruct {
    #[error(transparent)]
    Unsupported(UnsupportedSyntax),
    #[error("a substitution, a loop or a group")]
    CompoundCommand,
    #[error("a redirect, which needs its own `Write` or `Read` rule")]
    Redirect,
    #[error("an assignment without a command")]
    StandaloneAssignment,
    #[error("a variable other than `$HOME`")]
    Expansion,
    #[error("braces that expand to more than {} KiB", MAX_RULE_EXPANSION_BYTES / 1024)]
    ExpansionTooLarge,
}
