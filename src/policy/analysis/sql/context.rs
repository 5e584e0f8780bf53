//! How a statement depends on or changes the session context: the current database, schema and variables.

use super::access::SqlAccess;
use super::operation::Operation;
use super::statement::StatementAnalysis;
use crate::policy::syntax::sql::{ObjectClass, ObjectName};

/// Whether `statement` may modify an object whose name resolves through the session context.
pub fn writes_to_partial_name(statement: &StatementAnalysis) -> bool {
    let is_write_to_partial_name = |access: &SqlAccess| {
        access.operation.can_modify_object() && access.requires_allow_rule() && access.object.has_partial_name()
    };
    // The name of a user or a role is never partial, but it can be computed.
    let tokens = &statement.syntax.tokens;
    let has_computed_name_at =
        |index: usize| tokens[index].has_text("IDENTIFIER") && ObjectName::parse_tokens(tokens, index).0.is_computed();
    !statement.is_read_only()
        && (statement.get_incomplete_reason().is_some()
            || statement.get_accesses().iter().any(is_write_to_partial_name)
            || (0..tokens.len()).any(has_computed_name_at))
}

/// Whether `statement` changes how later statements resolve names, as `USE` does.
pub fn changes_context(statement: &StatementAnalysis) -> bool {
    // Creating a database or a schema makes it the current one.
    let creates_namespace = |access: &SqlAccess| {
        access.operation == Operation::Create
            && matches!(access.object.object_type.class, ObjectClass::Database | ObjectClass::Schema)
    };
    match statement.syntax.get_main_tokens() {
        [first, ..] if first.has_any_text(&["USE", "SET", "UNSET", "RESET"]) => true,
        [first, second, ..] if first.has_text("ALTER") => second.has_text("SESSION"),
        _ => statement.syntax.starts_with_keyword("CREATE") && statement.get_accesses().iter().any(creates_namespace),
    }
}
