//! The scanner state for one bracket nesting level.

use compact_str::CompactString;

use crate::policy::analysis::sql::access::SqlObject;
use crate::policy::analysis::sql::functions::Signature;
use crate::policy::analysis::sql::operation::Operation;

/// The position of the cursor relative to a list of table references.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TableListState {
    #[default]
    Outside,
    /// After the target of `DELETE` or `MERGE`, where `USING` starts a table list.
    BeforeUsing,
    BeforeTable,
    /// A comma in this state is followed by another table reference.
    AfterTable,
    /// In `FROM VALUES (…), (…)`.
    InValues,
}

/// The dialects in which a name resolves to a common table expression (CTE).
#[derive(Clone, Copy)]
pub enum CteBinding {
    BothDialects,
    /// A self-reference without `RECURSIVE`. Snowflake resolves it to the CTE, and Postgres to the table of that name.
    SnowflakeOnly,
}

#[derive(Default)]
pub struct CteScope {
    /// The CTE names that go out of scope when the frame is popped.
    pub defined_names: Vec<CompactString>,
    /// The frame's `WITH` clause has the `RECURSIVE` keyword.
    pub is_recursive: bool,
    /// The name of the CTE whose body is this frame.
    pub body_name: Option<CompactString>,
    /// The binding that `body_name` gets at the body's `UNION ALL`. Before that keyword, the name resolves to a table.
    pub recursive_binding: Option<CteBinding>,
}

#[derive(Default)]
pub struct Frame {
    pub table_list: TableListState,
    /// This frame or an enclosing one is a query or a DML statement, where a qualified name is usually a column.
    pub is_in_query: bool,
    pub has_select: bool,
    /// The operation and the target of the DML statement that started in this frame.
    pub dml_statement: Option<(Operation, Option<SqlObject>)>,
    /// The token index of the function name, if this frame is an argument list.
    pub function_index: Option<usize>,
    pub signature: Option<Signature>,
    /// The zero-based index of the current argument.
    pub argument_index: usize,
    /// String literals in this frame are passed to opaque code, which may apply this operation to objects they name.
    pub string_operation: Option<Operation>,
    pub cte_scope: CteScope,
}
