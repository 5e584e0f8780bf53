//! Evaluates the denied calls of an audit file under the candidate rules.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::prompts::Candidate;
use super::spool::Spool;
use crate::error::Result;
use crate::policy::ProposedRules;
use crate::replay::policy_cache::{PolicyCache, PolicySource};
use crate::replay::record::Record;
use crate::replay::workers::WorkerPool;

/// The number of directories for which a thread retains the parsed candidates.
const MAX_PARSED_DIRECTORIES: usize = 16;
/// Beyond this count, a combination is avoided by excluding its last rule.
const MAX_CONFLICTS: usize = 4096;

/// Each element lists the indexes of candidates that together allow a denied call.
pub type Conflicts = BTreeSet<Vec<usize>>;

struct DenialEvaluator {
    rule_texts: Arc<[String]>,
    rules_by_cwd: HashMap<PathBuf, ProposedRules>,
    cache: PolicyCache<Vec<Vec<usize>>>,
}

impl DenialEvaluator {
    fn evaluate_batch(&mut self, denials: Vec<Record>) -> Result<Conflicts> {
        let mut conflicts = Conflicts::new();
        for mut record in denials {
            if self.rules_by_cwd.len() > MAX_PARSED_DIRECTORIES {
                self.rules_by_cwd.clear();
            }
            let (call, cwd) = record.take_call();
            let (_, call_conflicts) = self.cache.get_or_compute(&call, cwd, |directory, call| {
                let rules = (self.rules_by_cwd.entry(directory.cwd.clone()))
                    .or_insert_with(|| directory.policy.parse_proposed_rules(&self.rule_texts));
                directory.policy.analyze_call(call, |analysis| analysis.find_conflicts(rules))
            })?;
            conflicts.extend(call_conflicts.iter().cloned());
        }
        Ok(conflicts)
    }
}

pub fn find_denial_conflicts(
    denials: Spool<Vec<Record>>,
    candidates: &[Candidate],
    source: &Arc<PolicySource>,
) -> Result<Conflicts> {
    let mut conflicts = Conflicts::new();
    if candidates.is_empty() {
        return Ok(conflicts);
    }
    let rule_texts: Arc<[_]> = candidates.iter().map(|candidate| candidate.rule.clone()).collect();
    let mut workers = WorkerPool::spawn_threads(|| {
        let (rule_texts, cache) = (Arc::clone(&rule_texts), PolicyCache::new(source));
        let mut evaluator = DenialEvaluator { rule_texts, rules_by_cwd: HashMap::default(), cache };
        move |batch| evaluator.evaluate_batch(batch)
    })?;
    let mut batches = denials.into_items()?;
    loop {
        while workers.has_capacity()
            && let Some(batch) = batches.next()
        {
            workers.submit_batch(batch?)?;
        }
        let Some(batch_conflicts) = workers.receive_output()? else { return Ok(conflicts) };
        for mut conflict in batch_conflicts {
            if conflicts.len() >= MAX_CONFLICTS && !conflicts.contains(&conflict) {
                conflict = Vec::from_iter(conflict.pop());
            }
            conflicts.insert(conflict);
        }
    }
}
