//! Limits of the shell parsers.

use super::call::MAX_COMMANDS;

/// Each command is accompanied by other instructions, such as the operator after it.
pub const MAX_INSTRUCTIONS: usize = 5 * MAX_COMMANDS / 2;
/// A longer `${…}` is parsed as `ExpansionKind::Unknown`.
pub const MAX_SIMPLE_PARAMETER_BYTES: usize = 200;
/// The source that a syntax error quotes on each side of its position.
pub const MAX_SOURCE_CONTEXT_BYTES: usize = 24;
