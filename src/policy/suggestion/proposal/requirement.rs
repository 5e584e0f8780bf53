//! Computes the rules that a call needs in addition to those of the policy.

use super::clause::{Breadth, Clause};
use super::{path, shell, sql, tool};
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::limits::MAX_SUGGESTION_SUBJECT_BYTES;
use crate::policy::evaluation::Subject;
use crate::policy::rules::RuleSet;
use crate::policy::suggestion::call::suggest_subject_rules;
use crate::policy::suggestion::cover::{CoveringRule, RuleCache, can_cover_call, cover_call};

/// `rules` allow the call together with any one alternative of each returned clause. Returns `None` if a subject has no
/// rule that is safe to propose. Ignores deny and ask rules.
pub fn list_clauses(rules: &RuleSet, analysis: &CallAnalysis, rule_cache: &RuleCache) -> Option<Vec<Clause>> {
    let call = analysis.call;
    if analysis.input_incomplete_reason.is_some()
        || call.subject.len() > MAX_SUGGESTION_SUBJECT_BYTES
        || !tool::can_propose_rules(&call.tool)
        || analysis.writes_to_partial_name()
    {
        return None;
    }
    let active_rules: Vec<_> = rules.iter_allow_rules(call).filter(|rule| can_cover_call(rule, analysis)).collect();
    let covering_rules = cover_call(&active_rules, analysis, rule_cache, |subject| match subject {
        Subject::Command(command) => shell::list_candidates(command, analysis),
        Subject::Statement(statement) => sql::list_candidates(statement, &active_rules),
        Subject::Path(access) => Vec::from_iter(path::build_candidate(access, analysis)),
        Subject::Tool(tool) => Vec::from_iter(tool::build_candidate(tool)),
        Subject::Host(_) | Subject::Name(_) | Subject::Script => {
            let rule = suggest_subject_rules(subject, analysis).narrowest;
            Vec::from_iter(Clause::from_rule(rule, Breadth::General).into_candidate())
        }
    })?;
    let remove_insufficient_rules = |CoveringRule { value: mut clause, is_shared, .. }: CoveringRule<Clause>| {
        // The other subjects of a shared rule have no clause, and a narrower rule need not cover them.
        clause.alternatives.drain(..if is_shared { clause.narrower_count } else { 0 });
        clause
    };
    Some(covering_rules.into_iter().map(remove_insufficient_rules).collect())
}
