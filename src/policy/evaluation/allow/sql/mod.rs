//! Finds the allow patterns that cover a SQL statement.

mod keyword_prefix;
mod scope;
mod statement;

pub use statement::{find_allowing_patterns, list_uncovered_accesses};
