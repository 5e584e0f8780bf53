//! Limits of the SQL lexer, parser and analysis.

/// Snowflake's limit on one part of an object name. A name with a longer part is treated as computed.
pub const MAX_NAME_PART_CHARS: usize = 255;
/// `database.schema.table.column`. A name with more parts is treated as computed.
pub const MAX_NAME_PARTS: usize = 4;
/// The size of the stack buffer for keyword matching. No keyword that is matched through it is longer.
pub const MAX_KEYWORD_BYTES: usize = 16;
/// A URL in an access is truncated to this length. Snowflake accepts no longer URL.
pub const MAX_URL_CHARS: usize = 1024;
/// The lexer preallocates tokens for at most this much text.
pub const MAX_PREALLOCATED_TEXT_BYTES: usize = 4096;
/// The lookahead for the `)` of an `IDENTIFIER(…)` that a restriction's keyword prefix skips as one name.
pub const MAX_IDENTIFIER_LOOKAHEAD_TOKENS: usize = 16;
/// The lookahead for the first `)` of `IDENTIFIER(…)(…)`, counted from `IDENTIFIER`.
pub const MAX_DYNAMIC_CALL_LOOKAHEAD_TOKENS: usize = 6;
/// Only this many letters of an MCP argument's key determine whether its value can be SQL.
pub const MAX_ARGUMENT_KEY_BYTES: usize = 64;
