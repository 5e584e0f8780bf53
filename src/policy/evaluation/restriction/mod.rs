//! Deny and ask rules. A pattern matches its kind of subject in a call of any tool.

mod call;
mod command;
mod operand;
mod path;
mod shell;
pub mod sql;
mod tree_write;

pub use call::{RestrictionMatch, Uncertainty, match_restrictions};
pub use path::matches_alias;
