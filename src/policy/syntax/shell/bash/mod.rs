//! A single-pass Bash parser that emits a flat instruction list.
//!
//! Nesting uses explicit stacks, so no input can overflow the call stack. Where shells or their versions parse a
//! construct differently, the parser records `ShellSyntaxError::Ambiguous`.
//!
//! `tree-sitter-bash` is not used: it omits commands in several constructs, and is quadratic on others, such as
//! repeated `a=(`.
//!
//! Calls go in one direction: `parser`, `operator`, `command`, `redirect`, `quoting`, `state`, `zsh`, `token`, `cursor`.

mod command;
mod cursor;
mod operator;
mod parser;
mod quoting;
mod redirect;
mod state;
mod token;
mod zsh;

pub use parser::parse;
