//! Finds the combinations of proposed rules that would allow a denied call.

use std::collections::BTreeSet;
use std::ptr;
use std::sync::Arc;

use crate::policy::analysis::CallAnalysis;
use crate::policy::evaluation::allow::{ProtectedPaths, match_allow_rules};
use crate::policy::evaluation::{Verdict, evaluate_call};
use crate::policy::fs::{Environment, FileSystemCache};
use crate::policy::rules::normalize::list::is_single_rule;
use crate::policy::rules::{Rule, RuleKind, RuleSet};
use crate::policy::tool::EDIT_TOOL_NAMES;
use crate::secrets::{has_secret_name, has_secret_value};

/// The number of rule sets that are evaluated for one call before its conflicts are approximated.
const MAX_CONFLICT_SEARCH_STEPS: usize = 256;

/// Rules in the syntax of a settings file, parsed for one working directory.
pub struct ProposedRules {
    /// Each rule with the index of its text. A text that is not storable has no entry. An `Edit` has several.
    rules: Vec<(usize, Rule)>,
}

impl ProposedRules {
    pub fn parse(texts: &[String], environment: &Environment) -> Self {
        let mut rules = Vec::new();
        for (index, text) in texts.iter().enumerate().filter(|(_, text)| is_storable_text(text)) {
            let expanded_texts = match text.strip_prefix("Edit(") {
                Some(pattern) => EDIT_TOOL_NAMES.map(|name| format!("{name}({pattern}")).to_vec(),
                None => vec![text.clone()],
            };
            let parse_rule =
                |text: &String| Rule::parse(text, RuleKind::Allow, &FileSystemCache::new(environment)).ok();
            rules.extend(expanded_texts.iter().filter_map(parse_rule).map(|rule| (index, rule)));
        }
        Self { rules }
    }

    /// Whether the text at `text_index` is a rule that a settings file can and should hold.
    pub fn is_storable(&self, text_index: usize) -> bool {
        self.rules.iter().any(|(index, _)| *index == text_index)
    }
}

fn is_storable_text(text: &str) -> bool {
    let is_secret_option = |word: &str| word.starts_with("--") && word.split('=').next().is_some_and(has_secret_name);
    !text.contains(char::is_control)
        // A settings file unescapes parentheses.
        && !text.contains(r"\(")
        && !text.contains(r"\)")
        && is_single_rule(text)
        && !has_secret_value(text)
        && !text.split([' ', '\'']).any(is_secret_option)
}

/// Returns sets of indexes of `proposed` rules. Every selection that allows the call, in addition to `rules`, includes
/// one of these sets. The files that the call reaches are ignored, since they can have changed since it was denied.
pub fn find_conflicts(rules: &RuleSet, proposed: &ProposedRules, analysis: &CallAnalysis) -> Vec<Vec<usize>> {
    let base_rules = match evaluate_call(rules, analysis).0 {
        // A restriction takes precedence over every allow rule.
        Verdict::Deny { .. } | Verdict::Ask { .. } => return Vec::new(),
        // The policy already allows the call, so the proposed rules are evaluated without it.
        Verdict::Allow { .. } => &[][..],
        Verdict::Unmatched { .. } => &rules.allow,
    };
    let find_used_indexes = |excluded: &BTreeSet<usize>| {
        let included = || proposed.rules.iter().filter(|(index, _)| !excluded.contains(index));
        let all_rules = base_rules.iter().map(|rule| &**rule).chain(included().map(|(_, rule)| rule));
        let matches = match_allow_rules(all_rules, analysis, ProtectedPaths::RequireOwnRule).ok()?;
        let used = included().filter(|(_, rule)| matches.iter().any(|found| ptr::eq(found.rule, rule)));
        let mut indexes: BTreeSet<_> = used.map(|(index, _)| *index).collect();
        // A rule can be necessary without being reported, as one for the `cd` that `git -C` implies is.
        if indexes.is_empty() {
            indexes.extend(find_first_necessary_index(base_rules, included(), analysis));
        }
        Some(indexes).filter(|indexes| !indexes.is_empty())
    };
    let (mut conflicts, mut visited) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = vec![BTreeSet::new()];
    while let Some(mut excluded) = pending.pop() {
        if !visited.insert(excluded.clone()) {
            continue;
        }
        if visited.len() > MAX_CONFLICT_SEARCH_STEPS {
            // Every rule that can contribute conflicts by itself.
            excluded.clear();
            while let Some(used) = find_used_indexes(&excluded) {
                excluded.extend(used);
            }
            return excluded.into_iter().map(|index| vec![index]).collect();
        }
        let Some(used) = find_used_indexes(&excluded) else { continue };
        pending.extend(used.iter().map(|&index| excluded.iter().copied().chain([index]).collect()));
        conflicts.insert(Vec::from_iter(used));
    }
    Vec::from_iter(conflicts)
}

/// The index of the last rule in the shortest prefix of `proposed` that allows the call.
fn find_first_necessary_index<'a>(
    base_rules: &[Arc<Rule>],
    proposed: impl Iterator<Item = &'a (usize, Rule)>,
    analysis: &CallAnalysis,
) -> Option<usize> {
    let mut rules: Vec<_> = base_rules.iter().map(|rule| &**rule).collect();
    for (index, rule) in proposed {
        rules.push(rule);
        if match_allow_rules(rules.iter().copied(), analysis, ProtectedPaths::RequireOwnRule).is_ok() {
            return Some(*index);
        }
    }
    None
}
