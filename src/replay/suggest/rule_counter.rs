//! Finds the most frequent rules in bounded memory, with the Misra-Gries algorithm.

use std::cmp::Reverse;

use foldhash::HashMap;

/// A rule is retained if it accounts for more than `2 / MAX_COUNTED_RULES` of all occurrences.
const MAX_COUNTED_RULES: usize = 16 * 1024;

#[derive(Default)]
pub struct RuleCounter {
    /// A lower bound on each rule's count. It is exact until the table first overflows.
    counts: HashMap<String, u64>,
}

impl RuleCounter {
    pub fn count_rule(&mut self, rule: &str) {
        if let Some(count) = self.counts.get_mut(rule) {
            *count += 1;
            return;
        }
        if self.counts.len() == MAX_COUNTED_RULES {
            let mut counts: Vec<_> = self.counts.values().copied().collect();
            let median = *counts.select_nth_unstable(MAX_COUNTED_RULES / 2).1;
            self.counts.retain(|_, count| {
                *count = count.saturating_sub(median);
                *count > 0
            });
        }
        self.counts.insert(rule.to_owned(), 1);
    }

    /// Returns at most `limit` rules that occurred at least `min_count` times, the most frequent first.
    pub fn list_frequent_rules(&self, limit: usize, min_count: u64) -> Vec<&str> {
        let mut entries: Vec<_> = self.counts.iter().filter(|(_, count)| **count >= min_count).collect();
        entries.sort_unstable_by_key(|&(rule, count)| (Reverse(count), rule));
        entries.into_iter().take(limit).map(|(rule, _)| rule.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retains_frequent_rule_that_first_occurs_after_overflow() {
        let mut counter = RuleCounter::default();
        for index in 0..10 * MAX_COUNTED_RULES {
            counter.count_rule(&index.to_string());
            if index > 5 * MAX_COUNTED_RULES && index % 1000 == 0 {
                counter.count_rule("frequent");
            }
            assert!(counter.counts.len() <= MAX_COUNTED_RULES);
        }
        assert_eq!(counter.list_frequent_rules(5, 2), ["frequent"]);
    }
}
