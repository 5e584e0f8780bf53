//! The state that the `scan_*` functions share, and the primitives that record their results.

use compact_str::CompactString;
use foldhash::HashMap;

use super::cursor::Cursor;
use super::frame::{CteBinding, Frame};
use crate::policy::analysis::sql::access::{AccessOrigin, References, SqlAccess, SqlObject};
use crate::policy::analysis::sql::operation::Operation;
use crate::policy::base::SqlIncompleteReason;
use crate::policy::syntax::sql::{ObjectType, Statement};

pub struct Scanner<'t> {
    pub cursor: Cursor<'t>,
    pub frame: Frame,
    pub outer_frames: Vec<Frame>,
    /// The token index of the leading keyword of the most recently started statement that is not a query.
    pub keyword_index: usize,
    /// The `function_index` of the most recently popped frame.
    pub closed_function_index: Option<usize>,
    /// The stack of bindings of each CTE name in scope, with the innermost last.
    pub cte_bindings: HashMap<CompactString, Vec<CteBinding>>,
    /// The operation and the object of the current `CREATE`, `ALTER` or `UNDROP` statement.
    pub definition: Option<(Operation, SqlObject)>,
    /// The token index of the statement in the body of a task or a pipe.
    pub body_start_index: Option<usize>,
    pub is_insert_overwrite: bool,
    pub references: References,
    statement: &'t Statement<'t>,
}

impl<'t> Scanner<'t> {
    pub fn new(statement: &'t Statement<'t>, incomplete_reason: Option<SqlIncompleteReason>) -> Self {
        Self {
            cursor: Cursor { tokens: &statement.tokens, index: 0 },
            frame: Frame::default(),
            outer_frames: Vec::new(),
            keyword_index: 0,
            closed_function_index: None,
            cte_bindings: HashMap::default(),
            definition: None,
            body_start_index: None,
            is_insert_overwrite: false,
            references: References { accesses: Vec::new(), incomplete_reason },
            statement,
        }
    }

    /// Consumes an opening bracket. The new frame inherits `is_in_query` and `string_operation`.
    pub fn push_frame(&mut self) {
        let Frame { is_in_query, string_operation, .. } = self.frame;
        let inner_frame = Frame { is_in_query, string_operation, ..Frame::default() };
        self.outer_frames.push(std::mem::replace(&mut self.frame, inner_frame));
        self.cursor.index += 1;
    }

    /// Consumes a closing bracket and returns the frame that it closes, or `None` if the bracket is unmatched.
    pub fn pop_frame(&mut self) -> Option<Frame> {
        self.cursor.index += 1;
        let Some(outer_frame) = self.outer_frames.pop() else {
            self.mark_incomplete(SqlIncompleteReason::UnsupportedSyntax, self.cursor.index - 1);
            return None;
        };
        self.closed_function_index = self.frame.function_index;
        Some(std::mem::replace(&mut self.frame, outer_frame))
    }

    /// Whether the cursor is in a `CREATE`, `ALTER` or `UNDROP` statement and outside any query in it.
    pub fn is_in_definition(&self) -> bool {
        self.definition.is_some() && !self.frame.is_in_query
    }

    pub fn record_access(&mut self, operation: Operation, object: SqlObject) {
        self.record_access_with_origin(operation, AccessOrigin::Explicit, object);
    }

    pub fn record_access_with_origin(&mut self, operation: Operation, origin: AccessOrigin, object: SqlObject) {
        let token_index = self.cursor.index.saturating_sub(1);
        self.references.accesses.push(SqlAccess { operation, origin, object, token_index });
    }

    /// Records an `operation` that names no object. `token_index` is the keyword or function that performs it.
    pub fn record_account_access(&mut self, operation: Operation, token_index: usize) {
        let (origin, object) = (AccessOrigin::Explicit, SqlObject::ACCOUNT);
        self.references.accesses.push(SqlAccess { operation, origin, object, token_index });
    }

    /// Parses a name and records `operation` on that object.
    pub fn scan_object(&mut self, operation: Operation, object_type: ObjectType) {
        let object = self.cursor.parse_object(object_type);
        self.record_access(operation, object);
    }

    /// Parses a comma-separated list of names and records `operation` on each object.
    pub fn scan_object_list(&mut self, operation: Operation, object_type: ObjectType) {
        for object in self.cursor.parse_object_list(object_type) {
            self.record_access(operation, object);
        }
    }

    /// Consumes any `trailing_keywords`, and marks the result as incomplete if other tokens remain.
    pub fn expect_statement_end(&mut self, trailing_keywords: &[&str]) {
        while self.cursor.has_any_token(0, trailing_keywords) {
            self.cursor.index += 1;
        }
        if self.cursor.peek_token(0).is_some() {
            self.mark_unsupported_syntax();
        }
    }

    /// Marks the result as incomplete because of the token at the cursor.
    pub fn mark_unsupported_syntax(&mut self) {
        self.mark_incomplete(SqlIncompleteReason::UnsupportedSyntax, self.cursor.index);
    }

    /// Sets `incomplete_reason`, unless it is already set, from the text of the token at `token_index`. Scanning
    /// continues, because one matching access is sufficient for a deny rule.
    pub fn mark_incomplete(&mut self, create_reason: impl FnOnce(Box<str>) -> SqlIncompleteReason, token_index: usize) {
        let token_text = self.statement.get_token_text(token_index);
        self.references.incomplete_reason.get_or_insert_with(|| create_reason(token_text.into()));
    }
}
