//! Finds the tokens that prevent a statement from being read-only.

use super::functions::{is_mutating_function, is_mutating_system_function, may_be_call};
use crate::policy::base::limits::MAX_KEYWORD_BYTES;
use crate::policy::syntax::sql::{Statement, Token, TokenKind, has_any_token_at, has_token_at};

const QUERY_KEYWORDS: [&str; 3] = ["SELECT", "WITH", "VALUES"];
const METADATA_KEYWORDS: [&str; 6] = ["SHOW", "DESC", "DESCRIBE", "LIST", "LS", "EXPLAIN"];

/// A write keyword such as `UPDATE` that is followed by one of these keywords is an identifier.
const KEYWORDS_AFTER_IDENTIFIER: [&str; 20] = [
    "FROM", "AS", "IS", "IN", "AND", "OR", "NOT", "LIKE", "ILIKE", "BETWEEN", "ASC", "DESC", "THEN", "ELSE", "END",
    "WHEN", "WHERE", "GROUP", "ORDER", "LIMIT",
];

pub fn starts_with_read_keyword(statement: &Statement) -> bool {
    let keyword = statement.get_main_tokens().first();
    keyword.is_some_and(|keyword| keyword.has_any_text(&QUERY_KEYWORDS) || keyword.has_any_text(&METADATA_KEYWORDS))
}

/// The token index of a write that the leading keyword does not indicate: a side effect in a statement that starts
/// with a read keyword, or a nested statement that is not a query. It is `tokens.len()` for an empty nested statement.
/// `has_read_keyword` is the result of `starts_with_read_keyword`.
pub fn find_embedded_write(statement: &Statement, has_read_keyword: bool) -> Option<usize> {
    let tokens = &statement.tokens[..];
    let mut nested_start_indices = statement.nested_start_indices.iter().copied();
    nested_start_indices
        .find(|&index| !has_any_token_at(tokens, index, &QUERY_KEYWORDS))
        .or_else(|| has_read_keyword.then(|| (0..tokens.len()).find(|&index| has_side_effect_at(tokens, index)))?)
}

fn has_side_effect_at(tokens: &[Token], index: usize) -> bool {
    let (before, [token, after @ ..]) = tokens.split_at(index) else { return false };
    if !token.is_identifier() {
        return false;
    }
    let is_call = has_token_at(after, 0, "(");
    let advances_sequence = before.last().is_some_and(|dot| dot.has_text(".")) && token.is_nextval();
    if advances_sequence
        || (may_be_call(tokens, index) && is_mutating_function(tokens, index))
        || is_mutating_system_function(token)
    {
        return true;
    }
    if is_call && token.has_text("IDENTIFIER") {
        let contains_nextval = |text: &str| text.to_ascii_uppercase().contains("NEXTVAL");
        return after.get(1).and_then(Token::get_raw_string).is_some_and(contains_nextval);
    }
    // In `t.update` and `v:into`, the keyword is a column name or an object key.
    let is_member = matches!(before, [.., owner, separator]
        if separator.has_any_text(&[".", ":"]) && (owner.is_identifier() || owner.has_any_text(&["]", ")"])));
    !is_member && (token.has_text("INTO") || starts_write_at(tokens, index))
}

/// Whether a write statement or a row-locking clause starts at `index`.
pub fn starts_write_at(tokens: &[Token], index: usize) -> bool {
    let (before, [token, after @ ..]) = tokens.split_at(index) else { return false };
    let Some(next) = after.first().filter(|next| next.is_identifier()) else { return false };
    let follows_any_token = |texts: &[&str]| before.last().is_some_and(|previous| previous.has_any_text(texts));
    match token.write_uppercase_bytes(&mut [0; MAX_KEYWORD_BYTES]) {
        b"FOR" => next.has_any_text(&["UPDATE", "SHARE", "NO", "KEY"]) && !has_token_at(after, 1, "IN"),
        b"DELETE" if next.has_text("FROM") => !follows_any_token(&["SELECT", ",", "AS", "DISTINCT"]),
        b"CREATE" if next.has_text("OR") => has_any_token_at(after, 1, &["REPLACE", "ALTER"]),
        // A write without a preceding `;` should be a syntax error, but the analysis does not rely on the server
        // rejecting it.
        b"ALTER" | b"CREATE" | b"DELETE" | b"DROP" | b"GRANT" | b"INSERT" | b"REVOKE" | b"UPDATE" => {
            !next.has_any_text(&KEYWORDS_AFTER_IDENTIFIER) && !follows_any_token(&["SHOW", "/"])
        }
        b"TRUNCATE" | b"UNDROP" => next.has_any_text(&["TABLE", "SCHEMA", "DATABASE"]),
        b"CALL" => {
            next.kind == TokenKind::Word
                && !next.has_any_text(&KEYWORDS_AFTER_IDENTIFIER)
                && has_token_at(after, 1, "(")
        }
        _ => false,
    }
}
