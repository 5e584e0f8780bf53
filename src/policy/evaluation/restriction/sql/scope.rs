//! Matches a restriction's scope pattern against the accesses of a statement.

use crate::policy::analysis::sql::{AccessOrigin, Operation, SqlAccess, SqlObject, StatementAnalysis};
use crate::policy::base::Match;
use crate::policy::rules::sql::{Permission, ScopePattern};

pub fn match_scope(pattern: &ScopePattern, statement: &StatementAnalysis) -> Match {
    let restricts_writes = matches!(pattern.permission, Permission::Write | Permission::Operation(_));
    if restricts_writes && statement.is_side_effect_free() {
        return Match::No;
    }
    let matches = statement.get_accesses().iter().map(|access| match_scope_access(pattern, access, statement));
    matches.fold(Match::from_possibility(statement.get_incomplete_reason().is_some()), Match::max)
}

pub fn match_scope_access(pattern: &ScopePattern, access: &SqlAccess, statement: &StatementAnalysis) -> Match {
    let is_definite = access.origin != AccessOrigin::Potential;
    let operation_match = match (pattern.permission, access.operation) {
        (Permission::Any, _) if is_definite => Match::Yes,
        (Permission::Any, _) | (_, Operation::Call) => Match::Maybe,
        (Permission::ReadOnly, Operation::Read) if is_definite => Match::Yes,
        (Permission::ReadOnly, Operation::Read | Operation::Mention) => Match::Maybe,
        // A condition, an assignment or `RETURNING` can disclose the target's rows, through a count or an error.
        (Permission::ReadOnly, Operation::Update | Operation::Merge) if is_definite => Match::Maybe,
        (Permission::ReadOnly, Operation::Delete) if access.origin == AccessOrigin::Explicit => Match::Maybe,
        (Permission::ReadOnly, _) => Match::No,
        (Permission::Write, operation) => Match::from_bool(operation.can_modify_object()),
        (Permission::Operation(Operation::Copy), Operation::Read) => {
            Match::from_bool(statement.syntax.starts_with_keyword("COPY"))
        }
        // The object leaves the scope if the scope specifies a name part that changes.
        (Permission::Operation(Operation::Drop), Operation::Rename { level }) => {
            Match::from_possibility(pattern.scope.parts.len() > usize::from(level))
        }
        (Permission::Operation(restricted), operation) if restricted != operation => Match::No,
        (Permission::Operation(_), _) if access.origin == AccessOrigin::Explicit => Match::Yes,
        (Permission::Operation(_), _) => Match::Maybe,
    };
    let scope_parts = &pattern.scope.parts;
    let is_outside_scope = access.object.object_type.get_depth() == 0 && !scope_parts.is_empty();
    if operation_match == Match::No || is_outside_scope {
        return Match::No;
    }
    operation_match.min(match_name_parts(scope_parts.iter().map(|part| Some(part.as_str())), &access.object))
}

/// Matches if `object` is inside the scope that `rule_parts` names, or contains that scope. `rule_parts` starts with
/// the database, and a `None` part matches any name.
pub fn match_name_parts<'p>(rule_parts: impl Iterator<Item = Option<&'p str>>, object: &SqlObject) -> Match {
    let match_part = |(level, rule_part): (usize, Option<&str>)| match (rule_part, object.get_name_part(level)) {
        (None, _) => Match::Yes,
        (Some(rule_part), Some(object_part)) if rule_part == object_part => Match::Yes,
        // `"prod"` equals unquoted `prod` in Postgres, and in a Snowflake session with QUOTED_IDENTIFIERS_IGNORE_CASE.
        (Some(rule_part), Some(object_part)) => Match::from_possibility(rule_part.eq_ignore_ascii_case(object_part)),
        (Some(_), None) => Match::Maybe,
    };
    rule_parts.take(object.object_type.get_depth()).enumerate().map(match_part).min().unwrap_or(Match::Yes)
}
