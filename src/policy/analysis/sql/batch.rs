//! The analysis of one SQL text, which can contain several statements.

use super::statement::StatementAnalysis;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::syntax::sql::parse_batch;

#[derive(Debug)]
pub struct BatchAnalysis<'a> {
    /// The Snowflake statements, followed by the Postgres statements if the dialects tokenize the text differently.
    pub statements: Vec<StatementAnalysis<'a>>,
    /// Set if the text may execute statements that are not in `statements`. No allow pattern covers such a text.
    pub incomplete_reason: Option<SqlIncompleteReason>,
}

impl<'a> BatchAnalysis<'a> {
    pub fn from_text(text: &'a str) -> Self {
        let (statements, lexical_error) = parse_batch(text);
        let statements: Vec<_> = statements.map(StatementAnalysis::new).collect();
        let incomplete_reason = lexical_error
            .map(SqlIncompleteReason::Syntax)
            .or_else(|| statements.iter().find_map(StatementAnalysis::get_unanalyzable_reason));
        Self { statements, incomplete_reason }
    }
}
