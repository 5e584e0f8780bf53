//! Tracks allow records whose outcome has not been read yet. An outcome with no preceding allow is a call that the CLI
//! approved without a permission request.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::record::Record;

/// Not every allow has an outcome, so an entry is dropped after one to two generations of newer entries.
const GENERATION_SIZE: usize = 50_000;

#[derive(Default)]
pub struct PendingAllows {
    hasher: RandomState,
    /// The number of pending allows for each call hash.
    newer: HashMap<u64, u32>,
    older: HashMap<u64, u32>,
}

impl PendingAllows {
    /// Returns the number of recent allows of the same call that have no outcome, including `decision`.
    pub fn add_allow(&mut self, decision: &Record) -> u32 {
        if self.newer.len() >= GENERATION_SIZE {
            self.older = std::mem::take(&mut self.newer);
        }
        let pending_count = self.newer.entry(self.hash_call(decision)).or_default();
        *pending_count = pending_count.saturating_add(1);
        *pending_count
    }

    /// Removes one pending allow for the call of `outcome`. Returns whether there was one.
    pub fn consume_allow(&mut self, outcome: &Record) -> bool {
        let key = self.hash_call(outcome);
        for generation in [&mut self.older, &mut self.newer] {
            let Some(pending_count) = generation.remove(&key) else { continue };
            generation.extend((pending_count > 1).then(|| (key, pending_count - 1)));
            return true;
        }
        false
    }

    fn hash_call(&self, record: &Record) -> u64 {
        match &record.call_id {
            Some(id) => self.hasher.hash_one(id),
            None => self.hasher.hash_one((&record.session_id, &record.tool, &record.subject)),
        }
    }
}
