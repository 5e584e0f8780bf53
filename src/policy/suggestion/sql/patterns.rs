//! Derives the narrowest pattern that allows a list of statements, and a wider one.

use crate::policy::analysis::sql::{Operation, SqlAccess, StatementAnalysis, writes_to_partial_name};
use crate::policy::evaluation::allow::sql::{find_allowing_patterns, list_uncovered_accesses};
use crate::policy::rules::RuleKind;
use crate::policy::rules::sql::{Permission, ScopePattern, SqlPattern};
use crate::policy::syntax::sql::{ObjectClass, ObjectName};

/// Each field is the text between `SQL(` and `)`.
#[derive(Debug, Default)]
pub struct SqlSuggestions {
    pub narrowest: Option<String>,
    pub wider: Option<String>,
}

/// Each returned pattern, together with `active_patterns`, allows all `statements`.
pub fn suggest_patterns(statements: &[&StatementAnalysis], active_patterns: &[&SqlPattern]) -> SqlSuggestions {
    // An unscoped `read-only` would override the read limits of these scopes.
    let has_read_scope = active_patterns.iter().any(|pattern| pattern.is_read_scope());
    let is_uncovered = |statement: &&StatementAnalysis| find_allowing_patterns(statement, active_patterns).is_err();
    let uncovered_statements: Vec<_> = statements.iter().copied().filter(is_uncovered).collect();
    // If every statement is covered, an ask rule matched the call, and the suggestion must be sufficient by itself.
    let (statements, active_patterns) = if uncovered_statements.is_empty() {
        (statements, &[][..])
    } else {
        (&uncovered_statements[..], active_patterns)
    };
    // In another session context, the same text could modify a different object.
    if statements.iter().any(|statement| writes_to_partial_name(statement)) {
        return SqlSuggestions::default();
    }
    // Parsing and evaluating a candidate verifies that its text has the intended meaning.
    let is_sufficient = |text: &String| {
        SqlPattern::parse(text, RuleKind::Allow).is_ok_and(|pattern| {
            let patterns = [active_patterns, &[&pattern]].concat();
            statements.iter().all(|statement| find_allowing_patterns(statement, &patterns).is_ok())
        })
    };
    let accesses: Vec<_> =
        statements.iter().flat_map(|statement| list_uncovered_accesses(statement, active_patterns)).collect();
    let permission = select_permission(&accesses);
    let common_scope = find_common_scope(&accesses);
    let suggest_scope = |part_count: usize| {
        let scope = common_scope.as_ref().filter(|scope| scope.parts.len() >= part_count)?.get_prefix(part_count);
        Some(ScopePattern { permission, scope }.to_string()).filter(is_sufficient)
    };
    // A trailing `*` would be parsed as a wildcard.
    let suggest_exact_text = || {
        statements.first().map(|first| first.text.to_owned()).filter(|text| !text.ends_with('*') && is_sufficient(text))
    };
    let suggest_unscoped_read = || Some("read-only".to_owned()).filter(|text| !has_read_scope && is_sufficient(text));
    let wider = match suggest_scope(2) {
        None if permission == Permission::ReadOnly => suggest_scope(1).or_else(suggest_unscoped_read),
        schema_pattern => schema_pattern,
    };
    let has_only_explicit_writes = statements.iter().all(|statement| {
        list_uncovered_accesses(statement, active_patterns).iter().all(|access| can_widen_access(access, statement))
    });
    let wider = wider.filter(|_| has_only_explicit_writes);
    SqlSuggestions { narrowest: suggest_scope(3).or_else(suggest_exact_text), wider }
}

/// Whether a rule for the operation of `access` on its entire schema covers only what resembles `statement`. This is
/// false for an implied operation: `UPDATE` for a sequence's `NEXTVAL`, or `INSERT` for a `PUT` to a stage, would allow
/// that operation on every table.
pub fn can_widen_access(access: &SqlAccess, statement: &StatementAnalysis) -> bool {
    let is_table = matches!(access.object.object_type.class, ObjectClass::Table | ObjectClass::View);
    let is_leading_keyword = |keyword| statement.syntax.starts_with_keyword(keyword);
    let is_explicit = access.operation.to_keyword().is_some_and(is_leading_keyword);
    match access.operation {
        Operation::Read => true,
        Operation::Create | Operation::Alter => is_explicit,
        Operation::Drop => is_explicit || (is_table && is_leading_keyword("CREATE")),
        _ => is_table && is_explicit,
    }
}

pub fn select_permission(accesses: &[&SqlAccess]) -> Permission {
    let has_operation = |operation| accesses.iter().any(|access| access.operation == operation);
    match accesses.iter().find(|access| access.operation != Operation::Read) {
        None => Permission::ReadOnly,
        // `write` permits every operation, so it is suggested only for a call that both creates and drops.
        Some(_) if has_operation(Operation::Create) && has_operation(Operation::Drop) => Permission::Write,
        Some(first_write) => Permission::Operation(first_write.operation),
    }
}

/// The longest common prefix of the object names. Returns `None` unless each name is fully qualified.
fn find_common_scope(accesses: &[&SqlAccess]) -> Option<ObjectName> {
    let first_name = &accesses.first()?.object.name;
    let mut part_count = first_name.parts.len();
    for object in accesses.iter().map(|access| &access.object) {
        if object.has_partial_name() || object.object_type.get_depth() == 0 {
            return None;
        }
        let common_parts = first_name.parts.iter().zip(&object.name.parts).take_while(|(left, right)| left == right);
        part_count = part_count.min(common_parts.count());
    }
    Some(first_name.get_prefix(part_count))
}
