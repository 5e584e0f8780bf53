//! `cortex-approvals suggest`: proposes the allow rules that would have saved the most prompts in an audit file.
//!
//! The file is read once, so it can be a pipe. What is needed again is spooled:
//!
//! 1. `prompts.rs` reduces each prompt to its clauses, and `rule_counter.rs` retains the most frequent rules.
//! 2. `denials.rs` evaluates each denied call under those candidates, which yields the combinations to avoid.
//! 3. `ranking.rs` counts the prompts exactly, and selects the rules greedily.

mod denials;
mod prompts;
mod ranking;
mod rule_counter;
mod spool;

use std::sync::Arc;

use denials::find_denial_conflicts;
use prompts::{PromptBatch, PromptLog, analyze_batch};
use ranking::{Suggestion, rank_rules};
use serde::Serialize;
use spool::Spool;

use super::policy_cache::{PolicyCache, PolicySource};
use super::record::Record;
use super::stream::{AuditStream, Chunk};
use super::workers::WorkerPool;
use crate::error::Result;
use crate::json::Object;
use crate::options::Host;

pub struct RuleSuggester {
    source: Arc<PolicySource>,
    stream: AuditStream<PromptBatch>,
    prompt_count: u64,
    prompts: PromptLog,
    /// The denied calls of each chunk.
    denials: Spool<Vec<Record>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SuggestionReport {
    suggestions: Vec<Suggestion>,
    prompts: u64,
    prompts_saved: u64,
}

impl RuleSuggester {
    /// `options` are those of `createPolicy`.
    pub fn open_file(file: &str, options: Object, host: Host) -> Result<Self> {
        let path = host.resolve_path(file);
        let source = PolicySource::new(options, &path, host)?;
        let workers = WorkerPool::spawn_threads(|| {
            let mut cache = PolicyCache::new(&source);
            move |calls| analyze_batch(calls, &mut cache)
        })?;
        let stream = AuditStream::open_file(path, workers)?;
        Ok(Self { source, stream, prompt_count: 0, prompts: PromptLog::default(), denials: Spool::default() })
    }

    /// Returns `None` after the last chunk.
    pub fn read_next_chunk(&mut self) -> Result<Option<Chunk>> {
        let Some((chunk, batch)) = self.stream.read_next_chunk()? else { return Ok(None) };
        self.prompt_count += batch.prompt_count;
        batch.prompts.iter().try_for_each(|prompt| self.prompts.add_prompt(prompt))?;
        if !batch.denials.is_empty() {
            self.denials.append_item(&batch.denials)?;
        }
        Ok(Some(chunk))
    }

    /// Ranks the rules for the chunks that have been read.
    pub fn into_report(self) -> Result<SuggestionReport> {
        let Self { source, stream, prompt_count, prompts, denials } = self;
        // Ending the threads frees their caches.
        drop(stream);
        let mut candidates = prompts.list_candidates();
        let texts: Vec<_> = candidates.iter().map(|candidate| candidate.rule.clone()).collect();
        let parsed_rules = source.build_policy(None)?.policy.parse_proposed_rules(&texts);
        let mut indexes = 0..;
        candidates.retain(|_| indexes.next().is_some_and(|index| parsed_rules.is_storable(index)));
        let conflicts = find_denial_conflicts(denials, &candidates, &source)?;
        let suggestions = rank_rules(prompts.into_groups()?, &candidates, &conflicts)?;
        let prompts_saved = suggestions.iter().map(|suggestion| suggestion.prompts_saved).sum();
        Ok(SuggestionReport { suggestions, prompts: prompt_count, prompts_saved })
    }
}
