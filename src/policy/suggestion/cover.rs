//! Finds several rules that together allow a call, one uncovered subject at a time.

use std::cell::RefCell;
use std::ptr;
use std::sync::Arc;

use foldhash::HashMap;

use crate::policy::analysis::CallAnalysis;
use crate::policy::base::limits::{MAX_CACHED_SUGGESTED_RULES, MAX_SUGGESTED_RULES};
use crate::policy::evaluation::Subject;
use crate::policy::evaluation::allow::{ProtectedPaths, match_allow_rules};
use crate::policy::rules::{Rule, RuleKind};
use crate::policy::tool::Tool;

/// The rules that may together cover one subject, each with a value for the caller.
pub type Candidate<T> = Vec<(String, T)>;

/// The allow rules that were recently parsed for one environment. Many calls have the same candidates.
#[derive(Default)]
pub struct RuleCache(RefCell<HashMap<String, Arc<Rule>>>);

impl RuleCache {
    fn parse_rule(&self, text: String, analysis: &CallAnalysis) -> Option<Arc<Rule>> {
        let mut rules = self.0.borrow_mut();
        if let Some(rule) = rules.get(&text) {
            return Some(Arc::clone(rule));
        }
        if rules.len() == MAX_CACHED_SUGGESTED_RULES {
            rules.clear();
        }
        let rule = Arc::new(Rule::parse(&text, RuleKind::Allow, analysis.fs_cache).ok()?);
        rules.insert(text, Arc::clone(&rule));
        Some(rule)
    }
}

pub struct CoveringRule<T> {
    pub rule: Arc<Rule>,
    pub value: T,
    /// The rule covers several subjects of the call.
    pub is_shared: bool,
}

/// Returns the rules that allow the call in addition to `active_rules`, or `None` if a subject has no sufficient
/// candidate. `list_candidates` returns the candidates for a subject in order of preference.
pub fn cover_call<T>(
    active_rules: &[&Rule],
    analysis: &CallAnalysis,
    rule_cache: &RuleCache,
    list_candidates: impl Fn(Subject) -> Vec<Candidate<T>>,
) -> Option<Vec<CoveringRule<T>>> {
    let (mut added_rules, mut values) = (Vec::<Arc<Rule>>::new(), Vec::new());
    // The subject being covered, its untried candidates, and the length of `added_rules` before its first candidate.
    let (mut subject_address, mut candidates, mut accepted_count) = (ptr::null(), Vec::new().into_iter(), 0);
    loop {
        let rules = active_rules.iter().copied().chain(added_rules.iter().map(Arc::as_ref));
        let subject = match match_allow_rules(rules, analysis, ProtectedPaths::RequireOwnRule) {
            Ok(matches) => {
                let build_covering_rule = |(rule, value): (&Arc<Rule>, T)| CoveringRule {
                    rule: Arc::clone(rule),
                    value,
                    is_shared: matches.iter().filter(|found| ptr::eq(found.rule, &**rule)).nth(1).is_some(),
                };
                return Some(added_rules.iter().zip(values).map(build_covering_rule).collect());
            }
            Err(no_match) => match no_match.get_subject()? {
                subject @ Subject::Tool(_) => find_first_subject(analysis).unwrap_or(subject),
                subject => subject,
            },
        };
        if get_address(subject) != subject_address {
            (subject_address, accepted_count) = (get_address(subject), added_rules.len());
            candidates = list_candidates(subject).into_iter();
        }
        added_rules.truncate(accepted_count);
        values.truncate(accepted_count);
        for (text, value) in candidates.next()? {
            added_rules.push(rule_cache.parse_rule(text, analysis)?);
            values.push(value);
        }
        if added_rules.len() > MAX_SUGGESTED_RULES {
            return None;
        }
    }
}

/// Only a shell call can depend on the rules of other tools.
pub fn can_cover_call(rule: &Rule, analysis: &CallAnalysis) -> bool {
    analysis.is_shell() || rule.selects_tool(&analysis.call.tool)
}

/// The first subject of a call of a tool that has no allow rule.
pub fn find_first_subject<'a>(analysis: &'a CallAnalysis) -> Option<Subject<'a>> {
    let command =
        analysis.iter_commands().find(|command| !command.is_transparent_wrapper() && !command.is_literal_text);
    (command.map(Subject::Command))
        .or_else(|| analysis.iter_statements().find(|_| analysis.call.tool == Tool::Sql).map(Subject::Statement))
        .or_else(|| analysis.get_tool_accesses().first().map(Subject::Path))
        .or_else(|| analysis.iter_hosts().next().map(Subject::Host))
        .or_else(|| analysis.call.started_names.first().map(|name| Subject::Name(name)))
}

/// Identifies `subject` among the subjects of one analysis.
fn get_address(subject: Subject) -> *const () {
    match subject {
        Subject::Tool(tool) => ptr::from_ref(tool).cast(),
        Subject::Script => ptr::dangling(),
        Subject::Command(command) => ptr::from_ref(command).cast(),
        Subject::Statement(statement) => ptr::from_ref(statement).cast(),
        Subject::Path(access) => ptr::from_ref(access).cast(),
        Subject::Host(text) | Subject::Name(text) => text.as_ptr().cast(),
    }
}
