//! Splits SQL text into statements, in both dialects.

use super::lexer::{Dialect, tokenize_text};
use super::statement::Statement;
use super::token::{Token, TokenKind};
use crate::policy::base::SqlSyntaxError;

/// Returns the statements of `text` and the first lexical error.
///
/// The Snowflake statements come first. If Postgres tokenizes `text` differently, the statements that are valid in
/// Postgres follow.
pub fn parse_batch(text: &str) -> (impl Iterator<Item = Statement<'_>>, Option<SqlSyntaxError>) {
    let snowflake = tokenize_text(text, Dialect::Snowflake);
    let mut error = snowflake.error;
    let mut postgres_statements = Vec::new();
    // The dialects produce different tokens only for backslash escapes and `//` comments.
    if text.contains('\\') || text.contains("//") {
        let postgres = tokenize_text(text, Dialect::Postgres);
        error = error.or_else(|| {
            let terminator = find_unshared_terminator(&postgres.tokens, &snowflake.tokens)
                .or_else(|| find_unshared_terminator(&snowflake.tokens, &postgres.tokens))?;
            Some(SqlSyntaxError::AmbiguousTerminator(text[terminator.byte_offset..].into()))
        });
        if postgres.tokens != snowflake.tokens {
            error = error.or(postgres.error.filter(|error| matches!(error, SqlSyntaxError::Ambiguous(..))));
            let valid_statements = split_at_terminators(&postgres.tokens).filter(|tokens| is_valid_in_postgres(tokens));
            postgres_statements.extend(valid_statements.map(<[_]>::to_vec));
        }
    }
    let token_lists = split_into_token_lists(snowflake.tokens).chain(postgres_statements);
    (token_lists.filter_map(move |tokens| Statement::parse(text, tokens)), error)
}

fn split_at_terminators<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    tokens.split(|token| token.kind == TokenKind::Terminator)
}

/// The first statement reuses the allocation of `tokens`, so a single statement is not copied.
fn split_into_token_lists(mut tokens: Vec<Token>) -> impl Iterator<Item = Vec<Token>> {
    let first_length = split_at_terminators(&tokens).next().map_or(0, <[_]>::len);
    let remaining_lists: Vec<_> =
        split_at_terminators(&tokens[first_length..]).filter(|tokens| !tokens.is_empty()).map(<[_]>::to_vec).collect();
    tokens.truncate(first_length);
    [tokens].into_iter().chain(remaining_lists)
}

/// The first terminator in `tokens` that is absent from `other_tokens`. Trailing terminators are ignored, because no
/// statement follows them.
fn find_unshared_terminator<'t, 'a>(tokens: &'t [Token<'a>], other_tokens: &[Token<'a>]) -> Option<&'t Token<'a>> {
    let is_terminator = |token: &&Token| token.kind == TokenKind::Terminator;
    let last_content_index = tokens.iter().rposition(|token| !is_terminator(&token)).unwrap_or(0);
    let mut other_terminators = other_tokens.iter().filter(is_terminator);
    let mut terminators = tokens[..last_content_index].iter().filter(is_terminator);
    terminators.find(|terminator| !other_terminators.any(|other| other == *terminator))
}

/// Postgres rejects a statement that contains `//`, an unquoted backslash or an unterminated quote.
fn is_valid_in_postgres(tokens: &[Token]) -> bool {
    let has_double_slash = tokens.windows(2).any(|pair| pair[0].has_text("/") && pair[1].has_text("/"));
    !has_double_slash && !tokens.iter().any(|token| token.kind == TokenKind::Unterminated || token.has_text("\\"))
}
