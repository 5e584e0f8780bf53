//! Decides whether an allow rule's scope pattern covers an access.

use crate::policy::analysis::sql::{Operation, SqlAccess, SqlObject, StatementAnalysis};
use crate::policy::rules::sql::{Permission, ScopePattern};
use crate::policy::syntax::sql::{ObjectClass, ObjectName};

pub fn allows_access(pattern: &ScopePattern, access: &SqlAccess, statement: &StatementAnalysis) -> bool {
    let object_type = access.object.object_type;
    let is_table_or_view = matches!(object_type.class, ObjectClass::Table | ObjectClass::View);
    let is_permitted = match (pattern.permission, access.operation) {
        (Permission::Operation(Operation::Copy), Operation::Read) => statement.syntax.starts_with_keyword("COPY"),
        (permission, Operation::Read) => permission.includes_read(),
        (Permission::ReadOnly, _) | (_, Operation::Use | Operation::Call | Operation::Other | Operation::Mention) => {
            false
        }
        (Permission::Operation(permitted), operation) if permitted != operation => false,
        (Permission::Operation(_), Operation::Drop) => object_type.get_depth() == 3,
        (Permission::Operation(_), Operation::Create | Operation::Alter) => {
            is_table_or_view || matches!(object_type.class, ObjectClass::Storage | ObjectClass::Configuration)
        }
        (_, Operation::Create | Operation::Alter | Operation::Drop) => is_table_or_view,
        // A `snow://` URL can be the files of a notebook or an app, which are stored code.
        _ => !matches!(object_type.class, ObjectClass::External | ObjectClass::Code),
    };
    is_permitted && contains_object(&pattern.scope, &access.object)
}

/// Whether `object` and all objects that it contains are inside `scope`, regardless of the session context.
fn contains_object(scope: &ObjectName, object: &SqlObject) -> bool {
    scope.parts.is_empty()
        || (object.object_type.get_depth() > 0
            && !object.has_partial_name()
            && object.name.parts.starts_with(&scope.parts))
}
