//! Reduces each recorded prompt to the rules that would have saved it.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::rule_counter::RuleCounter;
use super::spool::Spool;
use crate::error::Result;
use crate::policy::{Breadth, Call, Clause, RecordedCall, Verdict};
use crate::replay::policy_cache::{DirectoryPolicy, PolicyCache};
use crate::replay::record::Record;
use crate::replay::resolution::Resolution;
use crate::replay::stream::AuditedCall;

const MAX_EXAMPLES: usize = 3;
const MAX_EXAMPLE_CHARACTERS: usize = 300;
/// The number of groups that are aggregated in memory before they are spooled.
const MAX_BUFFERED_GROUPS: usize = 8 * 1024;
/// The number of candidates among general rules, and among each of the two classes of exact rules.
const MAX_GENERAL_CANDIDATES: usize = 128;
const MAX_EXACT_CANDIDATES: usize = 64;
/// An exact rule for a call that occurred once is unlikely to save a prompt.
const MIN_EXACT_RULE_COUNT: u64 = 2;

/// The hash of a rule's text. A collision can affect a count, but never the check against denied calls.
pub type RuleHash = u64;

pub fn hash_rule(rule: &str) -> RuleHash {
    FixedState::default().hash_one(rule)
}

pub struct Candidate {
    pub rule: String,
    pub is_exact: bool,
}

/// A call that would be allowed with one rule from each of `clauses`.
pub struct SavablePrompt {
    clauses: Vec<Clause>,
    hashes: Vec<Vec<RuleHash>>,
    example: String,
}

/// What the policy does with a call that once required approval.
pub enum PromptStatus {
    /// A rule allows or denies it.
    Decided,
    /// It still requires approval, and no rule can be proposed for it.
    Unsavable,
    Savable(Arc<SavablePrompt>),
}

#[derive(Default)]
pub struct PromptBatch {
    pub prompt_count: u64,
    pub prompts: Vec<Arc<SavablePrompt>>,
    pub denials: Vec<Record>,
}

pub fn analyze_batch(calls: Vec<AuditedCall>, cache: &mut PolicyCache<PromptStatus>) -> Result<PromptBatch> {
    let mut batch = PromptBatch::default();
    for AuditedCall { resolution, is_repeated_allow, mut record, .. } in calls {
        let is_denied = record.is_deliberate_denial();
        if is_denied {
            batch.denials.push(record.clone());
        }
        // A paused request has another record for its answer.
        if !matches!(resolution, Some(Resolution::Asked | Resolution::NoHandler)) || is_repeated_allow || record.paused
        {
            continue;
        }
        let sql_rule = record.get_mcp_sql_rule().map(str::to_owned);
        let (recorded, cwd) = record.take_call();
        let (directory, status) =
            cache.get_or_compute(&recorded, cwd, |directory, call| classify_prompt(directory, call, &recorded))?;
        let is_restricted_by_sql = sql_rule.is_some_and(|rule| directory.policy.has_restriction(&rule));
        let status = if is_restricted_by_sql { &PromptStatus::Unsavable } else { status };
        batch.prompt_count += u64::from(!matches!(status, PromptStatus::Decided));
        if let (PromptStatus::Savable(prompt), false) = (status, is_denied) {
            batch.prompts.push(Arc::clone(prompt));
        }
    }
    Ok(batch)
}

fn classify_prompt(directory: &DirectoryPolicy, call: &Call, recorded: &RecordedCall) -> PromptStatus {
    directory.policy.analyze_call(call, |analysis| match analysis.get_verdict() {
        Verdict::Allow { .. } | Verdict::Deny { .. } => PromptStatus::Decided,
        Verdict::Ask { .. } => PromptStatus::Unsavable,
        Verdict::Unmatched { .. } => {
            analysis.list_missing_clauses(&directory.rule_cache).map_or(PromptStatus::Unsavable, |clauses| {
                let hash_clause = |clause: &Clause| clause.alternatives.iter().map(|it| hash_rule(&it.rule)).collect();
                let hashes = clauses.iter().map(hash_clause).collect();
                PromptStatus::Savable(Arc::new(SavablePrompt { clauses, hashes, example: format_example(recorded) }))
            })
        }
    })
}

/// The names that the call starts, its subject, or the name of a tool that has no subject.
fn format_example(call: &RecordedCall) -> String {
    let names = call.details.as_ref().map(|details| details.starts.join(", ")).unwrap_or_default();
    let text = [&names, &call.subject].into_iter().find(|text| !text.is_empty()).unwrap_or(&call.tool);
    match text.char_indices().nth(MAX_EXAMPLE_CHARACTERS) {
        Some((byte_offset, _)) => format!("{}…", &text[..byte_offset]),
        None => text.clone(),
    }
}

/// A number of prompts, and the first distinct subjects among them.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct PromptTally {
    pub count: u64,
    pub examples: Vec<String>,
}

impl PromptTally {
    pub fn add_prompts(&mut self, count: u64, examples: &[String]) {
        self.count += count;
        for example in examples {
            if self.examples.len() < MAX_EXAMPLES && !self.examples.contains(example) {
                self.examples.push(example.clone());
            }
        }
    }
}

/// The prompts that have the same clauses.
pub type PromptGroup = (Vec<Vec<RuleHash>>, PromptTally);

#[derive(Default)]
pub struct PromptLog {
    /// Exact rules are far more varied, so they have their own counters and cannot displace a general rule.
    general_rules: RuleCounter,
    /// The exact rules of subjects that have no general rule.
    sole_exact_rules: RuleCounter,
    /// The exact rules that are useful only if a denial excludes the general ones.
    fallback_exact_rules: RuleCounter,
    /// Each group with its position in the order of first occurrence, which makes the report deterministic.
    buffered_groups: HashMap<Vec<Vec<RuleHash>>, (usize, PromptTally)>,
    spooled_groups: Spool<PromptGroup>,
}

impl PromptLog {
    pub fn add_prompt(&mut self, prompt: &SavablePrompt) -> Result<()> {
        for Clause { alternatives, .. } in &prompt.clauses {
            let has_general_rule = alternatives.iter().any(|alternative| alternative.breadth == Breadth::General);
            for alternative in alternatives {
                match alternative.breadth {
                    Breadth::General => self.general_rules.count_rule(&alternative.rule),
                    Breadth::Exact if has_general_rule => self.fallback_exact_rules.count_rule(&alternative.rule),
                    Breadth::Exact => self.sole_exact_rules.count_rule(&alternative.rule),
                    Breadth::Incidental => {}
                }
            }
        }
        let position = self.buffered_groups.len();
        let (_, tally) =
            self.buffered_groups.entry(prompt.hashes.clone()).or_insert((position, PromptTally::default()));
        tally.add_prompts(1, std::slice::from_ref(&prompt.example));
        if self.buffered_groups.len() < MAX_BUFFERED_GROUPS { Ok(()) } else { self.flush_groups() }
    }

    fn flush_groups(&mut self) -> Result<()> {
        let mut groups: Vec<_> = self.buffered_groups.drain().collect();
        groups.sort_unstable_by_key(|(_, (position, _))| *position);
        groups.into_iter().try_for_each(|(clauses, (_, tally))| self.spooled_groups.append_item(&(clauses, tally)))
    }

    /// The most frequent rules, without duplicates.
    pub fn list_candidates(&self) -> Vec<Candidate> {
        let general_rules = self.general_rules.list_frequent_rules(MAX_GENERAL_CANDIDATES, 1);
        let exact_rules = [&self.sole_exact_rules, &self.fallback_exact_rules]
            .map(|counter| counter.list_frequent_rules(MAX_EXACT_CANDIDATES, MIN_EXACT_RULE_COUNT));
        let mut candidates: Vec<Candidate> = Vec::new();
        for (rules, is_exact) in [(general_rules, false), (exact_rules.concat(), true)] {
            for rule in rules {
                if candidates.iter().all(|candidate| candidate.rule != rule) {
                    candidates.push(Candidate { rule: rule.to_owned(), is_exact });
                }
            }
        }
        candidates
    }

    /// The same clauses can occur in several groups.
    pub fn into_groups(mut self) -> Result<impl Iterator<Item = Result<PromptGroup>>> {
        self.flush_groups()?;
        self.spooled_groups.into_items()
    }
}
