//! Matches deny and ask patterns against SQL statements.

mod keyword_prefix;
mod operation;
mod scope;
mod statement;

pub use statement::{explain_possible_match, match_statement};
