//! Object names, with Snowflake's case folding and quoting.

use std::fmt;

use compact_str::CompactString;

use super::lexer::{Dialect, TokenizedText, tokenize_text};
use super::token::{Token, TokenKind, has_token_at};
use crate::policy::base::limits::{MAX_NAME_PART_CHARS, MAX_NAME_PARTS};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectName {
    /// The dot-separated parts, in upper case unless quoted. Empty for a computed name.
    pub parts: Vec<CompactString>,
}

impl ObjectName {
    /// A name that is determined at run time, such as `IDENTIFIER($table)`.
    pub const COMPUTED: Self = Self { parts: Vec::new() };

    /// Returns the name at `start_index` and the index after it. A malformed or missing name is `COMPUTED`.
    pub fn parse_tokens(tokens: &[Token], start_index: usize) -> (Self, usize) {
        let mut parts = Vec::new();
        let mut index = start_index;
        loop {
            match tokens.get(index..).unwrap_or_default() {
                [keyword, open, rest @ ..] if keyword.has_text("IDENTIFIER") && open.has_text("(") => {
                    let name = match rest {
                        [argument, close, ..] if close.has_text(")") => Self::from_string_literal(argument),
                        _ => Self::COMPUTED,
                    };
                    if name.is_computed() {
                        return (name, index + 1);
                    }
                    parts.extend(name.parts);
                    index += 4;
                }
                [token, ..] if token.is_identifier() => {
                    index += 1;
                    let Some(part) = parse_name_part(token) else { return (Self::COMPUTED, index) };
                    parts.push(part);
                }
                // `db..t` is equivalent to `db.PUBLIC.t`.
                [dot, ..] if dot.has_text(".") && parts.len() == 1 => parts.push("PUBLIC".into()),
                _ => return (Self::COMPUTED, index),
            }
            if parts.len() > MAX_NAME_PARTS {
                return (Self::COMPUTED, index);
            }
            if !has_token_at(tokens, index, ".") {
                return (Self { parts }, index);
            }
            index += 1;
        }
    }

    /// Parses the value of a string literal, as in `IDENTIFIER('db.s.t')`. A function's argument types may follow the
    /// name. Any other `token` is `COMPUTED`.
    pub fn from_string_literal(token: &Token) -> Self {
        let Some(text) = token.get_string_value() else { return Self::COMPUTED };
        let TokenizedText { tokens, error, has_comment } = tokenize_text(text, Dialect::Snowflake);
        let has_nested_identifier =
            tokens.windows(2).any(|pair| pair[0].has_text("IDENTIFIER") && pair[1].has_text("("));
        // Snowflake does not document whether it skips a comment inside the string.
        if error.is_some() || has_comment || has_nested_identifier {
            return Self::COMPUTED;
        }
        let (name, end_index) = Self::parse_tokens(&tokens, 0);
        if end_index == tokens.len() || tokens[end_index].has_text("(") { name } else { Self::COMPUTED }
    }

    pub fn is_computed(&self) -> bool {
        self.parts.is_empty()
    }

    /// The first `part_count` parts.
    pub fn get_prefix(&self, part_count: usize) -> Self {
        Self { parts: self.parts.iter().take(part_count).cloned().collect() }
    }

    /// The name without its last part: the table of a column, or the schema of a table.
    pub fn get_parent(&self) -> Self {
        self.get_prefix(self.parts.len().saturating_sub(1))
    }
}

/// Unquotes or upper-cases an identifier. Returns `None` for any other token, for a variable such as `$name`, and for
/// an identifier longer than `MAX_NAME_PART_CHARS`.
pub fn parse_name_part(token: &Token) -> Option<CompactString> {
    let part: CompactString = match token.kind {
        TokenKind::QuotedIdentifier => token.text.get(1..token.text.len() - 1)?.replace("\"\"", "\"").into(),
        TokenKind::Word if !token.text.starts_with('$') => CompactString::new(token.text).to_ascii_uppercase(),
        _ => return None,
    };
    (part.len() <= MAX_NAME_PART_CHARS || part.chars().count() <= MAX_NAME_PART_CHARS).then_some(part)
}

/// Quotes parts as needed, so that Snowflake and the rule parser both parse the output as the same name.
impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.is_computed() {
            return formatter.write_str("a computed name");
        }
        for (index, part) in self.parts.iter().enumerate() {
            let can_omit_quotes = part.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
                && part.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$'));
            if index > 0 {
                formatter.write_str(".")?;
            }
            if can_omit_quotes {
                formatter.write_str(part)?;
            } else {
                write!(formatter, "\"{}\"", part.replace('"', "\"\""))?;
            }
        }
        Ok(())
    }
}
