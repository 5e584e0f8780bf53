//! Rule text to patterns. This stage evaluates no calls.

mod domain;
mod error;
mod grants;
pub mod kind;
mod name;
pub mod normalize;
mod path;
mod path_glob;
mod reachability;
pub mod rule;
mod rule_set;
pub mod shell;
mod shell_word;
pub mod sql;
mod tool_selector;

pub use error::{GENERAL_FORM, RuleError, RuleErrorKind, RuleSyntaxError};
pub use kind::{RuleKind, split_trailing_wildcard};
pub use path::PathPattern;
pub use path_glob::PathGlob;
pub use rule::{Pattern, Rule};
pub use rule_set::{RuleSet, Rules};
pub use shell_word::RuleWord;
