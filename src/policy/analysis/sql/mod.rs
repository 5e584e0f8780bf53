//! Derives facts from parsed SQL statements: whether each is read-only, and which objects it accesses.

mod access;
mod batch;
mod context;
mod detection;
mod disclosure;
mod dynamic_sql;
mod effects;
mod functions;
mod operation;
mod read_only;
mod references;
mod statement;

pub use access::{AccessOrigin, SqlAccess, SqlObject};
pub use batch::BatchAnalysis;
pub use context::{changes_context, writes_to_partial_name};
pub use detection::{ToolPurpose, split_words};
pub use disclosure::find_disclosure;
pub use dynamic_sql::stores_code_with_keyword;
pub use effects::list_effects;
pub use operation::Operation;
pub use statement::StatementAnalysis;
