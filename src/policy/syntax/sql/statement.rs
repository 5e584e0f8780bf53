//! One statement's tokens, and the start indices of the statements nested in it.

use super::token::{Token, has_any_token_at, has_token_at};
use super::with_clause::scan_with_clauses;
use crate::policy::base::SqlSyntaxError;

/// The leading keywords of statements, in both dialects.
#[rustfmt::skip]
pub const STATEMENT_KEYWORDS: &[&str] = &[
    "ABORT", "ALTER", "ANALYZE", "BEGIN", "CALL", "CHECKPOINT", "CLOSE", "CLUSTER", "COMMENT", "COMMIT", "COPY",
    "CREATE", "DEALLOCATE", "DECLARE", "DELETE", "DESC", "DESCRIBE", "DISCARD", "DO", "DROP", "END", "EXECUTE",
    "EXPLAIN", "FETCH", "GET", "GRANT", "IMPORT", "INSERT", "LIST", "LISTEN", "LOAD", "LOCK", "LS", "MERGE", "MOVE",
    "NOTIFY", "PREPARE", "PUT", "REASSIGN", "REFRESH", "REINDEX", "RELEASE", "REMOVE", "RESET", "REVOKE", "RM",
    "ROLLBACK", "SAVEPOINT", "SECURITY", "SELECT", "SET", "SHOW", "START", "TABLE", "TRUNCATE", "UNDROP", "UNLISTEN",
    "UNSET", "UPDATE", "USE", "VACUUM", "VALUES", "WITH",
];
/// Options that directly follow `EXPLAIN`.
const EXPLAIN_OPTIONS: [&str; 7] = ["USING", "TABULAR", "JSON", "TEXT", "ANALYZE", "ANALYSE", "VERBOSE"];
/// Options that start the list in the Postgres form `EXPLAIN (option, …)`.
const PARENTHESIZED_EXPLAIN_OPTIONS: [&str; 10] =
    ["ANALYZE", "ANALYSE", "VERBOSE", "FORMAT", "COSTS", "BUFFERS", "SETTINGS", "TIMING", "SUMMARY", "WAL"];

#[derive(Debug)]
pub struct Statement<'a> {
    pub text: &'a str,
    /// Never empty.
    pub tokens: Vec<Token<'a>>,
    /// The index of the leading keyword, after any opening parentheses.
    pub start_index: usize,
    /// The start index of each nested statement: the operand of `EXPLAIN` or `COPY (…)`, each CTE body, and the
    /// statement after each `WITH` clause.
    pub nested_start_indices: Vec<usize>,
    /// An error in the parentheses or in a `WITH` clause.
    pub error: Option<SqlSyntaxError>,
}

impl<'a> Statement<'a> {
    /// `tokens` must come from `source`. Returns `None` if `tokens` is empty.
    pub fn parse(source: &'a str, tokens: Vec<Token<'a>>) -> Option<Self> {
        let text = &source[tokens.first()?.byte_offset..tokens.last()?.get_end_offset()];
        let start_index = skip_opening_parentheses(&tokens, 0);
        let operand_index =
            find_operand_statement(&tokens, start_index).map(|index| skip_opening_parentheses(&tokens, index));
        let scan = scan_with_clauses(&tokens, operand_index.unwrap_or(start_index));
        let with_clause_indices = scan.start_indices.into_iter().map(|index| skip_opening_parentheses(&tokens, index));
        let nested_start_indices = operand_index.into_iter().chain(with_clause_indices).collect();
        Some(Self { text, tokens, start_index, nested_start_indices, error: scan.error })
    }

    /// The tokens from the leading keyword to the end of the statement.
    pub fn get_main_tokens(&self) -> &[Token<'a>] {
        &self.tokens[self.start_index..]
    }

    /// `start_index`, then `nested_start_indices`.
    pub fn iter_start_indices(&self) -> impl Iterator<Item = usize> {
        [self.start_index].into_iter().chain(self.nested_start_indices.iter().copied())
    }

    pub fn starts_with_keyword(&self, keyword: &str) -> bool {
        has_token_at(&self.tokens, self.start_index, keyword)
    }

    /// The text of the token at `index`, or of the last token if `index` is out of range.
    pub fn get_token_text(&self, index: usize) -> &'a str {
        self.tokens.get(index).or(self.tokens.last()).map_or("", |token| token.text)
    }
}

fn skip_opening_parentheses(tokens: &[Token], start_index: usize) -> usize {
    start_index + tokens[start_index..].iter().take_while(|token| token.has_text("(")).count()
}

/// The start index of the statement that is the operand of `EXPLAIN` or `COPY (…)`.
fn find_operand_statement(tokens: &[Token], start_index: usize) -> Option<usize> {
    let (keyword, rest) = tokens[start_index..].split_first()?;
    if keyword.has_text("COPY") && has_token_at(rest, 0, "(") {
        return Some(start_index + 1);
    }
    if !keyword.has_text("EXPLAIN") {
        return None;
    }
    let option_token_count = if has_token_at(rest, 0, "(") && has_any_token_at(rest, 1, &PARENTHESIZED_EXPLAIN_OPTIONS)
    {
        rest.iter().position(|token| token.has_text(")")).map_or(rest.len(), |index| index + 1)
    } else {
        rest.iter().take_while(|token| token.has_any_text(&EXPLAIN_OPTIONS)).count()
    };
    Some(start_index + 1 + option_token_count)
}
