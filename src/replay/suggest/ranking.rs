//! Selects rules greedily, and credits each saved prompt to the rule that completes its clauses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use super::denials::Conflicts;
use super::prompts::{Candidate, PromptGroup, PromptTally, hash_rule};
use crate::error::Result;

const MAX_SUGGESTIONS: usize = 50;
/// Beyond this count of combinations, a prompt that needs a new combination of several rules is not counted.
const MAX_COMBINATIONS: usize = 16 * 1024;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    rule: String,
    pub prompts_saved: u64,
    examples: Vec<String>,
    /// The other suggested rules that some of these prompts also need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requires: Vec<String>,
}

/// For each clause, the indexes of the candidates that satisfy it, from the narrowest to the broadest.
type Clauses = Vec<Vec<usize>>;

struct Ranking<'a> {
    candidates: &'a [Candidate],
    conflicts: &'a Conflicts,
    unsaved_prompts: BTreeMap<Clauses, PromptTally>,
    is_selected: Vec<bool>,
    suggestions: Vec<Suggestion>,
}

/// The result is in descending order of `prompts_saved`, and includes no element of `conflicts`.
pub fn rank_rules(
    groups: impl Iterator<Item = Result<PromptGroup>>,
    candidates: &[Candidate],
    conflicts: &Conflicts,
) -> Result<Vec<Suggestion>> {
    let unsaved_prompts = merge_groups(groups, candidates, conflicts)?;
    let is_selected = vec![false; candidates.len()];
    let mut ranking = Ranking { candidates, conflicts, unsaved_prompts, is_selected, suggestions: Vec::new() };
    while let Some((indexes, examples)) = ranking.find_best_addition() {
        indexes.into_iter().for_each(|index| ranking.select_rule(index, &examples));
    }
    ranking.suggestions.sort_by_key(|suggestion| Reverse(suggestion.prompts_saved));
    Ok(ranking.suggestions)
}

/// Restricts each group to the candidates that allow no denied call alone, and drops the groups that none can save.
fn merge_groups(
    groups: impl Iterator<Item = Result<PromptGroup>>,
    candidates: &[Candidate],
    conflicts: &Conflicts,
) -> Result<BTreeMap<Clauses, PromptTally>> {
    let usable_indexes = (0..candidates.len()).filter(|&index| !conflicts.contains(&[index][..]));
    let indexes_by_hash: HashMap<_, _> =
        usable_indexes.map(|index| (hash_rule(&candidates[index].rule), index)).collect();
    let mut merged_groups = BTreeMap::<Clauses, PromptTally>::new();
    for group in groups {
        let (hashed_clauses, tally) = group?;
        let list_indexes =
            |hashes: &Vec<_>| hashes.iter().filter_map(|hash| indexes_by_hash.get(hash).copied()).collect();
        let mut clauses: Clauses = hashed_clauses.iter().map(list_indexes).collect();
        clauses.sort_unstable();
        clauses.dedup();
        let has_capacity =
            clauses.len() == 1 || merged_groups.len() < MAX_COMBINATIONS || merged_groups.contains_key(&clauses);
        if has_capacity && !clauses.iter().any(Vec::is_empty) {
            merged_groups.entry(clauses).or_default().add_prompts(tally.count, &tally.examples);
        }
    }
    Ok(merged_groups)
}

impl Ranking<'_> {
    /// Returns the rule or the combination that saves the most prompts for each rule, and examples of those prompts.
    fn find_best_addition(&self) -> Option<(Vec<usize>, Vec<String>)> {
        let mut gains = BTreeMap::<Vec<usize>, (u64, &PromptTally)>::new();
        for (clauses, tally) in &self.unsaved_prompts {
            for addition in self.list_additions(clauses) {
                gains.entry(addition).or_insert((0, tally)).0 += tally.count;
            }
        }
        let mut additions: Vec<_> = gains.into_iter().collect();
        // Among equal gains, a general rule covers more future calls than an exact one, and a longer one is narrower.
        additions.sort_by_cached_key(|(indexes, (gain, _))| {
            let candidates = || indexes.iter().map(|&index| &self.candidates[index]);
            let exact_count = candidates().filter(|candidate| candidate.is_exact).count();
            let length: usize = candidates().map(|candidate| candidate.rule.len()).sum();
            (Reverse(gain.div_ceil(indexes.len() as u64)), indexes.len(), exact_count, Reverse(length))
        });
        let (indexes, (_, tally)) = additions.into_iter().find(|(indexes, _)| self.can_select_rules(indexes))?;
        Some((indexes, tally.examples.clone()))
    }

    /// The sets of unselected rules that each complete `clauses`.
    fn list_additions(&self, clauses: &Clauses) -> BTreeSet<Vec<usize>> {
        let open_clauses: Vec<_> = clauses.iter().filter(|clause| self.find_selected_rule(clause).is_none()).collect();
        let is_sufficient = |index: &&usize| open_clauses.iter().all(|clause| clause.contains(index));
        let sufficient_rules = open_clauses.iter().take(1).copied().flatten().filter(is_sufficient);
        let mut additions: BTreeSet<_> = sufficient_rules.map(|&index| vec![index]).collect();
        if additions.is_empty() {
            // One combination prefers general rules. The other prefers exact ones, in case the first has a conflict.
            additions.extend([false, true].map(|prefers_exact| {
                let select_rule = |clause: &&Vec<usize>| {
                    clause.iter().copied().min_by_key(|&index| self.candidates[index].is_exact != prefers_exact)
                };
                Vec::from_iter(open_clauses.iter().filter_map(select_rule).collect::<BTreeSet<_>>())
            }));
        }
        additions
    }

    fn find_selected_rule(&self, clause: &[usize]) -> Option<usize> {
        clause.iter().copied().find(|&index| self.is_selected[index])
    }

    fn can_select_rules(&self, indexes: &[usize]) -> bool {
        let is_included = |index: &usize| self.is_selected[*index] || indexes.contains(index);
        !indexes.is_empty()
            && self.suggestions.len() + indexes.len() <= MAX_SUGGESTIONS
            && !self.conflicts.iter().any(|conflict| conflict.iter().all(is_included))
    }

    /// `fallback_examples` are for a rule that saves no prompt until the rest of its combination is selected.
    fn select_rule(&mut self, rule_index: usize, fallback_examples: &[String]) {
        self.is_selected[rule_index] = true;
        let (mut saved, mut required_indexes) = (PromptTally::default(), BTreeSet::new());
        let mut unsaved_prompts = std::mem::take(&mut self.unsaved_prompts);
        unsaved_prompts.retain(|clauses, tally| {
            let other_clauses = clauses.iter().filter(|clause| !clause.contains(&rule_index));
            let other_indexes: Option<Vec<_>> = other_clauses.map(|clause| self.find_selected_rule(clause)).collect();
            let Some(other_indexes) = other_indexes else { return true };
            required_indexes.extend(other_indexes);
            saved.add_prompts(tally.count, &tally.examples);
            false
        });
        self.unsaved_prompts = unsaved_prompts;
        let get_rule = |index: usize| self.candidates[index].rule.clone();
        self.suggestions.push(Suggestion {
            rule: get_rule(rule_index),
            prompts_saved: saved.count,
            examples: if saved.count > 0 { saved.examples } else { fallback_examples.to_vec() },
            requires: required_indexes.into_iter().map(get_rule).collect(),
        });
    }
}
