//! Correlates outcome records with decision records that could not be attributed to one tool use.
//!
//! `can_use_tool` has no reliable `tool_use_id`. When several open calls share a `CallKey`, the decision is recorded
//! under the id of any one of them. The call that then runs takes that id for its outcome record.

use std::collections::VecDeque;

use super::open_calls::{CallId, CallKey};
use crate::audit::Decision;

/// The oldest decision is dropped beyond this count, because a CLI need not report every outcome.
const MAX_UNATTRIBUTED_DECISIONS: usize = 1024;

struct UnattributedDecision {
    key: CallKey,
    call_id: CallId,
    decision: Decision,
}

/// A queue ordered from oldest to newest.
#[derive(Default)]
pub struct UnattributedDecisions(VecDeque<UnattributedDecision>);

impl UnattributedDecisions {
    /// Replaces any earlier decision under `call_id`.
    pub fn insert(&mut self, key: CallKey, call_id: CallId, decision: Decision) {
        self.0.retain(|entry| entry.call_id != call_id);
        if self.0.len() == MAX_UNATTRIBUTED_DECISIONS {
            self.0.pop_front();
        }
        self.0.push_back(UnattributedDecision { key, call_id, decision });
    }

    pub fn retain_keys(&mut self, should_retain: impl Fn(&CallKey) -> bool) {
        self.0.retain(|entry| should_retain(&entry.key));
    }

    /// Claims an allow for a call with `key` that has ended: the one under `preferred_id`, or else the oldest.
    pub fn claim_allow(&mut self, key: &CallKey, preferred_id: Option<CallId>, has_failed: bool) -> Option<CallId> {
        let tool_key = key.to_tool_key();
        let find_decisions = |decision: Decision| {
            let is_match = |entry: &UnattributedDecision| entry.key == *key || entry.key == tool_key;
            self.0.iter().enumerate().filter(move |(_, entry)| entry.decision == decision && is_match(entry))
        };
        let (index, allow) =
            find_decisions(Decision::Allow).min_by_key(|(_, entry)| Some(entry.call_id) != preferred_id)?;
        let call_id = allow.call_id;
        // The CLI may report a denial as a failure. The allow must then stay available for the call that does run.
        let denial_index = find_decisions(Decision::Deny).next().filter(|_| has_failed).map(|(index, _)| index);
        self.0.remove(denial_index.unwrap_or(index));
        Some(call_id)
    }
}
