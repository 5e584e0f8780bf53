//! The allow rules that handlers add during a session.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::rule::Rule;
use crate::policy::tool::{Call, Connection, Tool};

#[derive(Clone, Debug)]
struct Grant {
    rule: Arc<Rule>,
    /// For a SQL rule, the only connection that it applies to.
    connection: Option<Connection>,
    approver: Option<String>,
}

/// Adding or removing a grant does not scan the other grants.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// The key is the insertion order.
    by_sequence: BTreeMap<u64, Grant>,
    /// The key is the trimmed rule text. A SQL rule has one sequence number for each connection.
    sequences_by_text: HashMap<Arc<str>, Vec<u64>>,
    next_sequence: u64,
}

impl Grant {
    fn applies_to_call(&self, call: &Call) -> bool {
        // A SQL client in the shell opens its own connection.
        self.connection.as_ref().is_none_or(|connection| call.tool == Tool::Sql && *connection == call.connection)
    }
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.by_sequence.is_empty()
    }

    /// Ignores a rule that is already granted on `connection`.
    pub fn insert(&mut self, mut rule: Rule, connection: &Connection, approver: Option<&str>) {
        let connection = rule.selects_tool(&Tool::Sql).then(|| connection.clone());
        if self.iter_with_text(&rule.text).any(|grant| grant.connection == connection) {
            return;
        }
        rule.is_grant = true;
        self.sequences_by_text.entry(rule.text.trim().into()).or_default().push(self.next_sequence);
        let grant = Grant { rule: Arc::new(rule), connection, approver: approver.map(str::to_owned) };
        self.by_sequence.insert(self.next_sequence, grant);
        self.next_sequence += 1;
    }

    /// Removes the rule for every connection, and returns whether it was granted.
    pub fn remove(&mut self, rule_text: &str) -> bool {
        let Some(sequences) = self.sequences_by_text.remove(rule_text.trim()) else { return false };
        for sequence in sequences {
            self.by_sequence.remove(&sequence);
        }
        true
    }

    pub fn iter_rules(&self) -> impl Iterator<Item = &Rule> {
        self.by_sequence.values().map(|grant| &*grant.rule)
    }

    pub fn iter_applicable_rules<'a>(&'a self, call: &Call) -> impl Iterator<Item = &'a Rule> {
        self.by_sequence.values().filter(|grant| grant.applies_to_call(call)).map(|grant| &*grant.rule)
    }

    pub fn find_approver(&self, rule_text: &str, call: &Call) -> Option<&str> {
        self.iter_with_text(rule_text).find(|grant| grant.applies_to_call(call))?.approver.as_deref()
    }

    fn iter_with_text(&self, rule_text: &str) -> impl Iterator<Item = &Grant> + use<'_> {
        let sequences = self.sequences_by_text.get(rule_text.trim()).into_iter().flatten();
        sequences.filter_map(|sequence| self.by_sequence.get(sequence))
    }
}
