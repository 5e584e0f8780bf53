//! The rules that can cover one subject of a call.

use crate::policy::suggestion::cover::Candidate;

/// A longer rule is too specific to recur, and too long to review.
const MAX_PROPOSED_RULE_BYTES: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    /// The rule covers similar subjects too, as a prefix, a directory or a schema does.
    General,
    /// The rule covers only this command, file, object or statement.
    Exact,
    /// The rule covers the subject, but is too broad to be proposed because of it.
    Incidental,
}

#[derive(Debug)]
pub struct Alternative {
    /// In the syntax of a settings file.
    pub rule: String,
    pub breadth: Breadth,
}

/// Each one of `alternatives` is sufficient for the subject. They are ordered from the narrowest to the broadest.
#[derive(Debug, Default)]
pub struct Clause {
    pub alternatives: Vec<Alternative>,
    /// The number of leading `alternatives` that are narrower than the rule that `cover_call` verifies.
    pub(super) narrower_count: usize,
}

impl Clause {
    /// Ignores a rule that is too long. `ProposedRules` validates the rest of its text, only if it becomes a candidate.
    pub(super) fn add_rule(&mut self, rule: impl Into<Option<String>>, breadth: Breadth) {
        let is_short = |rule: &String| rule.len() <= MAX_PROPOSED_RULE_BYTES;
        self.alternatives.extend(rule.into().filter(is_short).map(|rule| Alternative { rule, breadth }));
    }

    /// Declares that the rules so far are narrower than the next one, which is verified.
    pub(super) fn mark_narrower_rules(&mut self) {
        self.narrower_count = self.alternatives.len();
    }

    pub(super) fn from_rule(rule: impl Into<Option<String>>, breadth: Breadth) -> Self {
        let mut clause = Self::default();
        clause.add_rule(rule, breadth);
        clause
    }

    /// Pairs the clause with the rule to verify. Returns `None` if there is no such rule.
    pub(super) fn into_verifiable(self) -> Option<(String, Self)> {
        Some((self.alternatives.get(self.narrower_count)?.rule.clone(), self))
    }

    pub(super) fn into_candidate(self) -> Option<Candidate<Self>> {
        Some(vec![self.into_verifiable()?])
    }
}
