//! Finds the statements in and after `WITH` clauses, which can be writes in Postgres, and validates parentheses.

use super::token::Token;
use crate::policy::base::SqlSyntaxError;
use crate::policy::base::limits::MAX_DEPTH;

/// The parser state within `WITH name (columns) AS (body), …` at one parenthesis depth.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ClauseState {
    #[default]
    Outside,
    BeforeName,
    BeforeAs,
    BeforeBody,
    AfterBody,
}

#[derive(Clone, Copy, Default)]
struct Clause {
    state: ClauseState,
    /// The `WITH` keyword is at the start of a query, which excludes `WITH TAG (…)` and `START WITH`.
    starts_query: bool,
}

#[derive(Default)]
pub struct WithClauseScan {
    /// The token index of each CTE body and of the statement after each `WITH` clause.
    pub start_indices: Vec<usize>,
    pub error: Option<SqlSyntaxError>,
}

/// `query_start_index` is the index of the outermost query's leading keyword.
pub fn scan_with_clauses(tokens: &[Token], query_start_index: usize) -> WithClauseScan {
    let mut scan = WithClauseScan::default();
    let mut clause = Clause::default();
    let mut outer_clauses = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if clause.state != ClauseState::Outside {
            clause.state = scan.advance_clause(clause, token, index);
        }
        if clause.state == ClauseState::Outside && token.has_text("WITH") {
            let starts_query = index == query_start_index
                || scan.start_indices.last() == Some(&index)
                || (index > 0 && tokens[index - 1].has_text("("));
            clause = Clause { state: ClauseState::BeforeName, starts_query };
        } else if token.has_text("(") {
            outer_clauses.push(std::mem::take(&mut clause));
            if outer_clauses.len() > MAX_DEPTH {
                return WithClauseScan { start_indices: Vec::new(), error: Some(SqlSyntaxError::NestingTooDeep) };
            }
        } else if token.has_text(")") {
            clause = outer_clauses.pop().unwrap_or_else(|| {
                scan.error = Some(SqlSyntaxError::UnmatchedParenthesis(')'));
                Clause::default()
            });
        }
    }
    if !outer_clauses.is_empty() {
        scan.error = Some(SqlSyntaxError::UnmatchedParenthesis('('));
    } else if clause.state != ClauseState::Outside && clause.starts_query {
        scan.error = tokens.last().map(|last| SqlSyntaxError::MalformedWithClause(last.text.into()));
    }
    scan
}

impl WithClauseScan {
    /// Returns the state of `clause` after `token`, which is at `index`.
    fn advance_clause(&mut self, clause: Clause, token: &Token, index: usize) -> ClauseState {
        match clause.state {
            // Snowflake accepts a trailing comma before the final query.
            ClauseState::BeforeName if token.has_text("SELECT") => ClauseState::Outside,
            ClauseState::BeforeName if token.has_text("RECURSIVE") => ClauseState::BeforeName,
            ClauseState::BeforeName if token.is_identifier() => ClauseState::BeforeAs,
            ClauseState::BeforeAs if token.has_text("(") => ClauseState::BeforeAs,
            ClauseState::BeforeAs if token.has_text("AS") => ClauseState::BeforeBody,
            ClauseState::BeforeBody if token.has_any_text(&["NOT", "MATERIALIZED"]) => ClauseState::BeforeBody,
            ClauseState::BeforeBody if token.has_text("(") => {
                self.start_indices.push(index + 1);
                ClauseState::AfterBody
            }
            ClauseState::AfterBody if token.has_text(",") => ClauseState::BeforeName,
            ClauseState::AfterBody if !token.has_any_text(&["SEARCH", "CYCLE"]) => {
                self.start_indices.push(index);
                ClauseState::Outside
            }
            _ => {
                if clause.starts_query || clause.state == ClauseState::AfterBody {
                    self.error = Some(SqlSyntaxError::MalformedWithClause(token.text.into()));
                }
                ClauseState::Outside
            }
        }
    }
}
