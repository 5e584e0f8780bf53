//! Matches an `OperationPattern` against accesses, so that a restriction's keyword prefix also applies to statements
//! that perform the same operation with other keywords.

use super::scope::match_name_parts;
use crate::policy::analysis::sql::{AccessOrigin, Operation, SqlAccess, SqlObject, StatementAnalysis};
use crate::policy::base::Match;
use crate::policy::rules::sql::OperationPattern;
use crate::policy::syntax::sql::{ObjectClass, TokenKind, has_any_token_at, has_token_at};

pub fn match_operation(pattern: &OperationPattern, statement: &StatementAnalysis) -> Match {
    if !requires_access_comparison(pattern, statement) {
        return Match::No;
    }
    let matches = statement.get_accesses().iter().map(|access| match_operation_access(pattern, access));
    matches.fold(Match::from_possibility(has_unknown_type_modifier(pattern, statement)), Match::max)
}

/// A prefilter on the leading keywords, which avoids computing the accesses of most statements.
fn requires_access_comparison(pattern: &OperationPattern, statement: &StatementAnalysis) -> bool {
    let tokens = statement.syntax.get_main_tokens();
    let is_create_without_modifiers =
        has_token_at(tokens, 0, "CREATE") && has_any_token_at(tokens, 1, &["TABLE", "VIEW"]);
    let is_dml_statement = has_any_token_at(tokens, 0, &["INSERT", "UPDATE", "DELETE", "MERGE"]);
    let is_dml_pattern =
        !matches!(pattern.operation, Operation::Create | Operation::Alter | Operation::Drop | Operation::Use);
    let is_decided_by_keywords = is_create_without_modifiers || (is_dml_statement && !is_dml_pattern);
    !statement.is_side_effect_free() && (statement.has_embedded_write() || !is_decided_by_keywords)
}

/// Snowflake adds table and view modifiers over time, so `CREATE TABLE` may match `CREATE SOME NEW TABLE`.
fn has_unknown_type_modifier(pattern: &OperationPattern, statement: &StatementAnalysis) -> bool {
    let has_unknown_type =
        |access: &SqlAccess| access.operation == pattern.operation && access.object == SqlObject::ACCOUNT;
    let mut keywords = statement.syntax.get_main_tokens().iter().take_while(|token| token.kind == TokenKind::Word);
    statement.get_accesses().first().is_some_and(has_unknown_type)
        && pattern.object_type.is_some_and(|object_type| keywords.any(|keyword| keyword.has_text(object_type.name)))
}

/// Whether `pattern` restricts dropping a named object and `access` changes a part of the name that it specifies, after
/// which a drop no longer matches `pattern`.
fn renames_protected_object(pattern: &OperationPattern, access: &SqlAccess) -> bool {
    let (Operation::Drop, Operation::Rename { level }, Some((rule_object, _))) =
        (pattern.operation, access.operation, &pattern.object)
    else {
        return false;
    };
    let depth = access.object.object_type.get_depth();
    depth == 0 || (usize::from(level)..depth).any(|level| rule_object.get_name_part(level).is_some())
}

pub fn match_operation_access(pattern: &OperationPattern, access: &SqlAccess) -> Match {
    let object = &access.object;
    let is_explicit = access.origin == AccessOrigin::Explicit;
    // A prefix such as `UPDATE`, `INSERT` or `USE` does not apply to `NEXTVAL`, to files in a stage, or to `SET`.
    let modifies_rows = matches!(access.operation, Operation::Insert | Operation::Update | Operation::Delete);
    let is_inapplicable =
        (modifies_rows && object.object_type.class != ObjectClass::Table) || *object == SqlObject::ACCOUNT;
    // An access does not record type modifiers, so these cases are decided by token comparison.
    let depends_on_modifiers = pattern.has_type_modifiers && (is_explicit || pattern.operation == Operation::Create);
    let is_same_operation = access.operation == pattern.operation || renames_protected_object(pattern, access);
    if !is_same_operation || is_inapplicable || depends_on_modifiers {
        return Match::No;
    }
    let is_same_type = pattern.object_type.is_none_or(|rule_type| rule_type.name == object.object_type.name);
    let operation_match = if is_explicit && is_same_type { Match::Yes } else { Match::Maybe };
    let Some((rule_object, _)) = &pattern.object else {
        return if is_same_type { operation_match } else { Match::No };
    };
    if rule_object.object_type.class == ObjectClass::Account {
        let is_same_name = rule_object.name.to_string().eq_ignore_ascii_case(&object.name.to_string());
        let name_match = Match::from_bool(is_same_name).max(Match::from_possibility(object.name.is_computed()));
        return if is_same_type { name_match.min(operation_match) } else { Match::No };
    }
    let (rule_depth, object_depth) = (rule_object.object_type.get_depth(), object.object_type.get_depth());
    // Dropping a container drops its contents, and using a schema uses its database.
    let applies_through_containment = match pattern.operation {
        Operation::Drop => (1..rule_depth).contains(&object_depth),
        Operation::Use => object_depth > rule_depth && !object.has_partial_name(),
        _ => false,
    };
    if !(is_same_type && rule_depth == object_depth || applies_through_containment) {
        return Match::No;
    }
    operation_match.min(match_name_parts((0..rule_depth).map(|level| rule_object.get_name_part(level)), object))
}
