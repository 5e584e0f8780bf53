//! Parses SQL text into tokens and statements.
//!
//! The SQL tool may be connected to Snowflake or to Postgres, so text is tokenized in both dialects. `sqlparser` is
//! not used: its tokenizer alone would take about half of a verdict's time, and its parser treats `SHOW … ->> DROP …` as
//! one statement.

mod batch;
mod lexer;
mod name;
mod object_type;
mod statement;
mod token;
mod with_clause;

pub use batch::parse_batch;
pub use lexer::{Dialect, tokenize_text};
pub use name::{ObjectName, parse_name_part};
pub use object_type::{ObjectClass, ObjectType, TYPE_MODIFIERS, extends_type_name};
pub use statement::{STATEMENT_KEYWORDS, Statement};
pub use token::{Token, TokenKind, has_any_token_at, has_token_at};
