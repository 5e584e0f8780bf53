//! Matches a restriction's pattern against one statement, and explains a `Match::Maybe`.

use super::keyword_prefix::match_keyword_prefix;
use super::operation::match_operation_access;
use super::scope::{match_scope, match_scope_access};
use crate::policy::analysis::sql::{AccessOrigin, SqlAccess, StatementAnalysis, stores_code_with_keyword};
use crate::policy::base::{Match, SqlHint, SqlPossibleMatch, SqlPossibleMatchCause};
use crate::policy::rules::sql::SqlPattern;
use crate::policy::syntax::sql::ObjectType;

pub fn match_statement(pattern: &SqlPattern, statement: &StatementAnalysis) -> Match {
    match pattern {
        SqlPattern::ReadOnly => Match::from_bool(statement.is_side_effect_free()),
        SqlPattern::Scope(scope) => match_scope(scope, statement),
        SqlPattern::KeywordPrefix(prefix) => match_keyword_prefix(prefix, statement),
    }
}

/// Returns the reason that `match_statement` returned `Match::Maybe`. `rule_text` is the source text of the rule.
pub fn explain_possible_match<'a>(
    pattern: &'a SqlPattern,
    statement: &'a StatementAnalysis,
    rule_text: &'a str,
) -> SqlPossibleMatch<'a> {
    let syntax = &statement.syntax;
    let access =
        statement.get_accesses().iter().find(|access| match_access(pattern, access, statement) == Match::Maybe);
    let cause = match (access, pattern, statement.get_incomplete_reason()) {
        (Some(access), ..) => {
            SqlPossibleMatchCause::Access(access.to_description(syntax), select_hint(pattern, access, statement))
        }
        (None, SqlPattern::Scope(_), Some(reason)) => SqlPossibleMatchCause::Incomplete(reason),
        (None, SqlPattern::KeywordPrefix(prefix), _)
            if stores_code_with_keyword(syntax, prefix.get_leading_keyword()) =>
        {
            SqlPossibleMatchCause::StoredCode(prefix.get_leading_keyword())
        }
        (None, _, Some(reason)) => SqlPossibleMatchCause::Incomplete(reason),
        (None, _, None) => SqlPossibleMatchCause::UnresolvedName,
    };
    SqlPossibleMatch { statement: statement.text, rule: rule_text, cause }
}

fn match_access(pattern: &SqlPattern, access: &SqlAccess, statement: &StatementAnalysis) -> Match {
    match pattern {
        SqlPattern::ReadOnly => Match::No,
        SqlPattern::Scope(scope) => match_scope_access(scope, access, statement),
        SqlPattern::KeywordPrefix(prefix) => {
            prefix.operation_pattern.as_ref().map_or(Match::No, |pattern| match_operation_access(pattern, access))
        }
    }
}

fn select_hint(pattern: &SqlPattern, access: &SqlAccess, statement: &StatementAnalysis) -> SqlHint {
    // In a read-only statement, only a CTE's self-reference is a `Potential` access to an unqualified name.
    let is_unqualified_table = access.object.object_type == ObjectType::TABLE && access.object.name.parts.len() == 1;
    if access.origin == AccessOrigin::Potential && is_unqualified_table && statement.is_read_only() {
        return SqlHint::AddRecursive;
    }
    let depends_on_name = match pattern {
        SqlPattern::ReadOnly => false,
        SqlPattern::Scope(scope) => !scope.scope.parts.is_empty(),
        SqlPattern::KeywordPrefix(prefix) => prefix.get_object().is_some(),
    };
    if depends_on_name { access.get_hint() } else { SqlHint::None }
}
