//! Combines allow patterns to cover one statement.

use super::keyword_prefix::{PrefixMismatch, find_prefix_mismatch};
use super::scope::allows_access;
use crate::policy::analysis::sql::{Operation, SqlAccess, StatementAnalysis};
use crate::policy::base::{SqlHint, SqlNoMatch, SqlNoMatchCause};
use crate::policy::rules::sql::SqlPattern;

/// Returns the indices of the `patterns` that together allow `statement`. An `Ok` list is never empty.
pub fn find_allowing_patterns<'s>(
    statement: &'s StatementAnalysis,
    patterns: &[&SqlPattern],
) -> Result<Vec<usize>, SqlNoMatch<'s>> {
    let allows_statement = |pattern: &&SqlPattern| match pattern {
        SqlPattern::ReadOnly => statement.is_read_only(),
        SqlPattern::Scope(_) => false,
        SqlPattern::KeywordPrefix(prefix) => find_prefix_mismatch(prefix, statement).is_none(),
    };
    if let Some(index) = patterns.iter().position(allows_statement) {
        return Ok(vec![index]);
    }
    let result = if patterns.iter().any(|pattern| pattern.as_scope().is_some()) {
        find_patterns_for_accesses(statement, patterns)
    } else {
        Err(explain_statement_mismatch(statement, patterns))
    };
    result.map_err(|cause| SqlNoMatch { statement: statement.text, cause })
}

/// The accesses of `statement` that require an allow rule and that none of `patterns` covers. The list is empty if no
/// scope pattern can allow `statement`.
pub fn list_uncovered_accesses<'s>(statement: &'s StatementAnalysis, patterns: &[&SqlPattern]) -> Vec<&'s SqlAccess> {
    let required_accesses = get_required_accesses(statement).into_iter().flatten();
    required_accesses.filter(|access| find_pattern_for_access(access, statement, patterns).is_none()).collect()
}

fn find_patterns_for_accesses<'s>(
    statement: &'s StatementAnalysis,
    patterns: &[&SqlPattern],
) -> Result<Vec<usize>, SqlNoMatchCause<'s>> {
    let mut indices = Vec::new();
    for access in get_required_accesses(statement)? {
        let index = find_pattern_for_access(access, statement, patterns).ok_or_else(|| {
            SqlNoMatchCause::UncoveredAccess(access.to_description(&statement.syntax), access.get_hint())
        })?;
        if !indices.contains(&index) {
            indices.push(index);
        }
    }
    if indices.is_empty() {
        // A query that names no object still requires a pattern that permits reads.
        let index = patterns.iter().position(|pattern| pattern.is_read_scope());
        indices.push(index.ok_or(SqlNoMatchCause::NoApplicablePattern)?);
    }
    Ok(indices)
}

/// The accesses that require an allow rule. Fails if the accesses do not describe every effect of `statement`.
fn get_required_accesses<'s>(
    statement: &'s StatementAnalysis,
) -> Result<impl Iterator<Item = &'s SqlAccess>, SqlNoMatchCause<'s>> {
    if let Some(reason) = statement.get_incomplete_reason() {
        return Err(SqlNoMatchCause::Incomplete(reason));
    }
    if let Some((token_text, disclosure)) = statement.get_disclosure() {
        return Err(SqlNoMatchCause::Disclosure(token_text, disclosure));
    }
    let accesses = statement.get_accesses().iter().filter(|access| access.requires_allow_rule());
    if !statement.is_read_only() && accesses.clone().all(|access| access.operation == Operation::Read) {
        return Err(SqlNoMatchCause::NotReadOnly(statement.get_write_token_text()));
    }
    Ok(accesses)
}

/// The index of the first pattern that covers `access`. `SqlPattern::ReadOnly` covers a read of any object.
fn find_pattern_for_access(
    access: &SqlAccess,
    statement: &StatementAnalysis,
    patterns: &[&SqlPattern],
) -> Option<usize> {
    patterns.iter().position(|pattern| match pattern {
        SqlPattern::ReadOnly => access.operation == Operation::Read,
        SqlPattern::Scope(scope) => allows_access(scope, access, statement),
        SqlPattern::KeywordPrefix(_) => false,
    })
}

/// Selects the cause when `patterns` has no scope pattern. A keyword prefix that `statement` starts with gives the most
/// specific cause.
fn explain_statement_mismatch<'s>(statement: &'s StatementAnalysis, patterns: &[&SqlPattern]) -> SqlNoMatchCause<'s> {
    let create_write_cause = || match statement.get_disclosure().filter(|_| statement.is_side_effect_free()) {
        Some((token_text, disclosure)) => SqlNoMatchCause::Disclosure(token_text, disclosure),
        None => SqlNoMatchCause::NotReadOnly(statement.get_write_token_text()),
    };
    let mut cause = SqlNoMatchCause::NoApplicablePattern;
    for pattern in patterns {
        match pattern {
            SqlPattern::ReadOnly => cause = create_write_cause(),
            SqlPattern::Scope(_) => {}
            SqlPattern::KeywordPrefix(prefix) => match find_prefix_mismatch(prefix, statement) {
                Some(PrefixMismatch::EmbeddedWrite) => return create_write_cause(),
                Some(PrefixMismatch::Disclosure(token_text, disclosure)) => {
                    return SqlNoMatchCause::Disclosure(token_text, disclosure);
                }
                Some(PrefixMismatch::DifferentObjectType(keyword)) => {
                    return SqlNoMatchCause::DifferentObjectType(keyword);
                }
                Some(PrefixMismatch::UncoveredAccess(access)) => {
                    return SqlNoMatchCause::UncoveredAccess(access.to_description(&statement.syntax), SqlHint::None);
                }
                Some(PrefixMismatch::DifferentTokens) | None => {}
            },
        }
    }
    cause
}
