//! Text to syntax, with no file system access and no rules.

pub mod shell;
pub mod sql;
