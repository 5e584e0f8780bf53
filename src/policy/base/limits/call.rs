//! The size limits of one call. The analysis of a call that exceeds one is incomplete.

pub const MAX_TEXT_BYTES: usize = 1024 * 1024;
/// The nesting depth of quotes, blocks, substitutions, nested commands and SQL parentheses.
pub const MAX_DEPTH: usize = 64;
pub const MAX_COMMANDS: usize = 60_000;
/// The number of options of one command.
pub const MAX_OPTIONS: usize = 10_000;
pub const MAX_PATHS: usize = 20_000;
/// The number of file system operations of one verdict. Directory entries count as a fraction of one.
pub const MAX_LOOKUPS: usize = 25_000;
