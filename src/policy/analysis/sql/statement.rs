//! The analysis of one statement.

use std::cell::OnceCell;

use super::access::{References, SqlAccess};
use super::disclosure::find_disclosure;
use super::dynamic_sql::find_dynamic_sql;
use super::read_only::{find_embedded_write, starts_with_read_keyword};
use super::references::find_references;
use crate::policy::base::{SqlDisclosure, SqlIncompleteReason};
use crate::policy::syntax::sql::Statement;

#[derive(Debug)]
pub struct StatementAnalysis<'a> {
    pub text: &'a str,
    pub syntax: Statement<'a>,
    /// The index of the token that starts dynamic SQL or a scripting block.
    dynamic_sql_index: Option<usize>,
    /// The token index of a write that the leading keyword does not indicate, such as `INTO` in a query.
    embedded_write_index: Option<usize>,
    /// The statement is a query or a metadata command, and has no side effects.
    is_side_effect_free: bool,
    disclosure: OnceCell<Option<(usize, SqlDisclosure)>>,
    /// Computed on first use, because most verdicts do not depend on object names.
    references: OnceCell<References>,
}

impl<'a> StatementAnalysis<'a> {
    pub fn new(syntax: Statement<'a>) -> Self {
        let dynamic_sql_index = find_dynamic_sql(&syntax);
        let has_read_keyword = starts_with_read_keyword(&syntax);
        let embedded_write_index = find_embedded_write(&syntax, has_read_keyword);
        let is_side_effect_free =
            has_read_keyword && syntax.error.is_none() && dynamic_sql_index.is_none() && embedded_write_index.is_none();
        let (disclosure, references) = (OnceCell::new(), OnceCell::new());
        Self {
            text: syntax.text,
            syntax,
            dynamic_sql_index,
            embedded_write_index,
            is_side_effect_free,
            disclosure,
            references,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.is_side_effect_free && self.get_disclosure().is_none()
    }

    /// Unlike `is_read_only`, this is also true for a query that returns a credential or a server's files.
    pub fn is_side_effect_free(&self) -> bool {
        self.is_side_effect_free
    }

    /// The first function or catalog that returns a credential or a server's files.
    pub fn get_disclosure(&self) -> Option<(&'a str, SqlDisclosure)> {
        let (index, disclosure) = (*self.disclosure.get_or_init(|| find_disclosure(&self.syntax.tokens, 0)))?;
        Some((self.syntax.get_token_text(index), disclosure))
    }

    pub fn has_embedded_write(&self) -> bool {
        self.embedded_write_index.is_some()
    }

    /// The keyword or function name to report for a statement that is not read-only.
    pub fn get_write_token_text(&self) -> &'a str {
        self.syntax.get_token_text(self.embedded_write_index.unwrap_or(self.syntax.start_index))
    }

    /// Returns a reason if the statement contains dynamic SQL, a scripting block or a syntax error.
    pub fn get_unanalyzable_reason(&self) -> Option<SqlIncompleteReason> {
        match self.dynamic_sql_index {
            Some(index) => Some(SqlIncompleteReason::DynamicSql(self.syntax.get_token_text(index).into())),
            None => self.syntax.error.clone().map(SqlIncompleteReason::Syntax),
        }
    }

    /// The accesses in source order.
    pub fn get_accesses(&self) -> &[SqlAccess] {
        &self.get_references().accesses
    }

    /// Returns a reason if the statement may perform accesses that `get_accesses` omits.
    pub fn get_incomplete_reason(&self) -> Option<&SqlIncompleteReason> {
        self.get_references().incomplete_reason.as_ref()
    }

    fn get_references(&self) -> &References {
        self.references.get_or_init(|| find_references(&self.syntax, self.get_unanalyzable_reason()))
    }
}
