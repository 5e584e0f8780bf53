//! Parses the pattern of a `SQL(…)` rule.

mod keyword_prefix;
mod pattern;
mod scope;

pub use keyword_prefix::{KeywordPrefix, OperationPattern, PrefixTerm};
pub use pattern::SqlPattern;
pub use scope::{Permission, ScopePattern};
