//! The rules that can be proposed for a SQL statement.

use super::clause::{Breadth, Clause};
use crate::policy::analysis::sql::{Operation, SqlAccess, StatementAnalysis};
use crate::policy::evaluation::allow::sql::list_uncovered_accesses;
use crate::policy::rules::Rule;
use crate::policy::rules::sql::{Permission, ScopePattern};
use crate::policy::suggestion::cover::Candidate;
use crate::policy::suggestion::sql::{SqlSuggestions, can_widen_access, select_permission, suggest_patterns};

/// In order of preference: a scope for each object, one wider pattern, and the narrowest pattern.
pub fn list_candidates(statement: &StatementAnalysis, active_rules: &[&Rule]) -> Vec<Candidate<Clause>> {
    let patterns: Vec<_> = active_rules.iter().filter_map(|rule| rule.as_sql_pattern()).collect();
    let accesses = list_uncovered_accesses(statement, &patterns);
    let is_replacement = select_permission(&accesses) == Permission::Write;
    let build_verifiable_clause = |access: &&SqlAccess| {
        let permission = match access.operation {
            Operation::Create | Operation::Drop if is_replacement => Permission::Write,
            _ => select_permission(&[access]),
        };
        build_scope_clause(access, permission, statement)?.into_verifiable()
    };
    if let Some(mut clauses) = accesses.iter().map(build_verifiable_clause).collect::<Option<Vec<_>>>()
        && !clauses.is_empty()
    {
        // Different objects in one schema share a clause, for which the rule on one object is insufficient.
        clauses.sort_by(|left, right| left.0.cmp(&right.0));
        clauses.dedup_by(|(rule, clause), (kept_rule, kept_clause)| {
            if rule == kept_rule && clause.alternatives[0].rule != kept_clause.alternatives[0].rule {
                kept_clause.alternatives.drain(..std::mem::take(&mut kept_clause.narrower_count));
            }
            rule == kept_rule
        });
        return vec![clauses];
    }
    let SqlSuggestions { narrowest, wider } = suggest_patterns(&[statement], &patterns);
    // Other statements can define or call code, change privileges, or hold a credential.
    let is_session_statement = || {
        statement.get_accesses().iter().all(|access| access.operation == Operation::Use)
            && !statement.syntax.tokens.iter().any(|token| token.has_any_text(&["ROLE", "ROLES"]))
    };
    let exact_rule = narrowest.filter(|_| statement.is_read_only() || is_session_statement()).map(format_rule);
    let mut wider_clause = Clause::from_rule(exact_rule.clone(), Breadth::Exact);
    wider_clause.mark_narrower_rules();
    wider_clause.add_rule(wider.map(format_rule), Breadth::General);
    [wider_clause, Clause::from_rule(exact_rule, Breadth::Exact)]
        .into_iter()
        .filter_map(Clause::into_candidate)
        .collect()
}

/// Returns `None` unless `access` is to an object with a fully qualified name, and `permission` has a keyword.
fn build_scope_clause(access: &SqlAccess, permission: Permission, statement: &StatementAnalysis) -> Option<Clause> {
    let name = &access.object.name;
    let has_keyword = access.operation == Operation::Read || access.operation.to_keyword().is_some();
    if access.object.has_partial_name() || name.parts.len() != 3 || !has_keyword {
        return None;
    }
    let format_scope = |permission, part_count| {
        format_rule(ScopePattern { permission, scope: name.get_prefix(part_count) }.to_string())
    };
    let mut clause = Clause::from_rule(format_scope(permission, 3), Breadth::Exact);
    let is_destructive = matches!(permission, Permission::Operation(Operation::Drop | Operation::Truncate));
    if can_widen_access(access, statement) && !is_destructive {
        clause.mark_narrower_rules();
        clause.add_rule(format_scope(permission, 2), Breadth::General);
    }
    if matches!(access.operation, Operation::Read | Operation::Insert | Operation::Update | Operation::Delete) {
        clause.add_rule(format_scope(Permission::Write, 2), Breadth::Incidental);
    }
    if access.operation == Operation::Read {
        clause.add_rule(format_scope(permission, 1), Breadth::Incidental);
        clause.add_rule(format_rule("read-only".to_owned()), Breadth::Incidental);
    }
    Some(clause)
}

fn format_rule(pattern: String) -> String {
    format!("SQL({pattern})")
}
