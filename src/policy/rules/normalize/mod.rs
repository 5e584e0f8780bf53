//! Heuristics for rules that are written in a nonstandard form, such as a list or another tool's syntax.
//!
//! For a deny or ask rule they only add interpretations: the rule as written still applies.

pub mod list;
pub mod path;
pub mod settings;
pub mod shell_command;
pub mod shell_text;
