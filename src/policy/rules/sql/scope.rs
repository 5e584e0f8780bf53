//! A scope pattern: a permission on a set of objects, such as `write on SANDBOX.U1.*`.

use std::fmt;

use crate::policy::analysis::sql::Operation;
use crate::policy::base::SqlPatternError;
use crate::policy::syntax::sql::{Dialect, ObjectName, Token, tokenize_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    ReadOnly,
    Write,
    Any,
    Operation(Operation),
}

impl Permission {
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "read-only" => Some(Self::ReadOnly),
            "write" => Some(Self::Write),
            "any" => Some(Self::Any),
            _ => Operation::from_keyword(text).map(Self::Operation),
        }
    }

    /// Whether an allow rule with this permission covers reads, including a query that names no object.
    pub fn includes_read(self) -> bool {
        !matches!(self, Self::Operation(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScopePattern {
    pub permission: Permission,
    /// The name parts before the `*`, starting with the database. The scope `*` has no parts.
    pub scope: ObjectName,
}

impl ScopePattern {
    /// Returns `Ok(None)` if `text` does not have the form `WORD on …`.
    pub fn parse(text: &str) -> Result<Option<Self>, SqlPatternError> {
        let Some((permission_text, scope_text)) = split_at_on_keyword(text) else { return Ok(None) };
        let permission =
            Permission::parse(permission_text).ok_or_else(|| SqlPatternError::InvalidPermission(text.into()))?;
        let scope = parse_scope(scope_text).ok_or_else(|| SqlPatternError::InvalidScope(scope_text.into()))?;
        Ok(Some(Self { permission, scope }))
    }
}

fn split_at_on_keyword(text: &str) -> Option<(&str, &str)> {
    let (first_word, rest) = text.split_once(char::is_whitespace)?;
    let (keyword, scope_text) = rest.trim_start().split_at_checked(2)?;
    let is_on_keyword =
        keyword.eq_ignore_ascii_case("on") && !scope_text.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    // `COMMENT ON TABLE` is a keyword prefix.
    (is_on_keyword && !first_word.eq_ignore_ascii_case("COMMENT")).then(|| (first_word, scope_text.trim()))
}

fn parse_scope(text: &str) -> Option<ObjectName> {
    if text == "*" {
        return Some(ObjectName::default());
    }
    let tokenized = tokenize_text(text, Dialect::Snowflake);
    let (tokens, valid_part_counts) = match &tokenized.tokens[..] {
        [tokens @ .., dot, star] if dot.has_text(".") && star.has_text("*") => (tokens, 1..=2),
        tokens => (tokens, 3..=3),
    };
    // `"*"` is rejected because it resembles a wildcard and would match only an object with that literal name.
    let is_valid_token = |token: &Token| {
        token.has_text(".") || (token.is_identifier() && token.strip_identifier_quotes() != "*" && token.text != "\"\"")
    };
    let (name, end_index) = ObjectName::parse_tokens(tokens, 0);
    let is_well_formed = end_index == tokens.len()
        && tokens.iter().all(is_valid_token)
        && tokenized.error.is_none()
        && !tokenized.has_comment;
    (is_well_formed && valid_part_counts.contains(&name.parts.len())).then_some(name)
}

impl fmt::Display for ScopePattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let permission = match self.permission {
            Permission::ReadOnly => "read-only",
            Permission::Write => "write",
            Permission::Any => "any",
            Permission::Operation(operation) => operation.to_keyword().unwrap_or_default(),
        };
        match self.scope.parts.len() {
            0 => write!(formatter, "{permission} on *"),
            1 | 2 => write!(formatter, "{permission} on {}.*", self.scope),
            _ => write!(formatter, "{permission} on {}", self.scope),
        }
    }
}
