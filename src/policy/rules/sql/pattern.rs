//! The three forms of a SQL pattern, and their validation.

use super::keyword_prefix::KeywordPrefix;
use super::scope::ScopePattern;
use crate::policy::base::SqlPatternError;
use crate::policy::rules::kind::{RuleKind, split_trailing_wildcard};
use crate::policy::syntax::sql::{Dialect, STATEMENT_KEYWORDS, Token, TokenKind, has_any_token_at, tokenize_text};

const SINGLE_KEYWORD_STATEMENTS: [&str; 6] = ["BEGIN", "COMMIT", "ROLLBACK", "VACUUM", "ANALYZE", "CHECKPOINT"];

#[derive(Debug)]
pub enum SqlPattern {
    /// `read-only`
    ReadOnly,
    /// `write on SANDBOX.*`
    Scope(ScopePattern),
    /// `DROP TABLE orders:*`
    KeywordPrefix(KeywordPrefix),
}

impl SqlPattern {
    pub fn parse(text: &str, rule_kind: RuleKind) -> Result<Self, SqlPatternError> {
        if text.eq_ignore_ascii_case("read-only") {
            return Ok(Self::ReadOnly);
        }
        if let Some(scope) = ScopePattern::parse(text)? {
            return Ok(Self::Scope(scope));
        }
        let (stem, has_wildcard) = split_trailing_wildcard(text);
        let tokenized = tokenize_text(stem.trim_end_matches(';'), Dialect::Snowflake);
        let tokens = &tokenized.tokens;
        let syntax_error = tokenized.error.map(SqlPatternError::Syntax);
        match syntax_error.or_else(|| find_prefix_error(text, tokens, has_wildcard, rule_kind)) {
            None => Ok(Self::KeywordPrefix(KeywordPrefix::new(tokens, has_wildcard))),
            // `text` resembles a scope pattern, so the error describes that form.
            Some(_) if stem.ends_with(".*") || has_any_token_at(tokens, 0, &["write", "any"]) => {
                Err(SqlPatternError::InvalidPermission(text.into()))
            }
            Some(error) => Err(error),
        }
    }

    pub fn as_scope(&self) -> Option<&ScopePattern> {
        if let Self::Scope(scope) = self { Some(scope) } else { None }
    }

    pub fn is_read_scope(&self) -> bool {
        self.as_scope().is_some_and(|scope| scope.permission.includes_read())
    }
}

/// `tokens` are the tokens of `text` without its trailing wildcard.
fn find_prefix_error(text: &str, tokens: &[Token], has_wildcard: bool, rule_kind: RuleKind) -> Option<SqlPatternError> {
    if let Some(terminator) = tokens.iter().find(|token| token.kind == TokenKind::Terminator) {
        return Some(SqlPatternError::Terminator(terminator.text.into()));
    }
    Some(match tokens {
        // A typo is an error instead of a rule that never matches.
        _ if !has_any_token_at(tokens, 0, STATEMENT_KEYWORDS) => SqlPatternError::UnknownKeyword(text.into()),
        [_, second, ..] if second.has_any_text(&[",", "|", ":"]) => SqlPatternError::KeywordList(second.text.into()),
        [.., last] if last.has_text("*") && !has_wildcard => SqlPatternError::MalformedWildcard(text.into()),
        [first, rest @ ..]
            if rule_kind == RuleKind::Restriction
                && !first.has_text("SELECT")
                && rest.iter().any(|token| token.has_text("*")) =>
        {
            SqlPatternError::MisplacedWildcard(text.into())
        }
        [keyword]
            if rule_kind == RuleKind::Allow && !has_wildcard && !keyword.has_any_text(&SINGLE_KEYWORD_STATEMENTS) =>
        {
            SqlPatternError::MissingWildcard(keyword.text.into())
        }
        _ => return None,
    })
}
