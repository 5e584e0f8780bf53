//! The parsed rules of a policy.

use std::sync::Arc;

use super::error::RuleError;
use super::grants::Grants;
use super::kind::RuleKind;
use super::rule::Rule;
use crate::policy::fs::{Environment, FileSystemCache};
use crate::policy::tool::{Call, Connection};

/// The unparsed `allowedTools`, `askTools` and `disallowedTools`.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allowed: Vec<String>,
    pub ask: Vec<String>,
    pub disallowed: Vec<String>,
}

/// Each method that parses rules adds all of them, or none if one is malformed.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    pub allow: Vec<Arc<Rule>>,
    pub ask: Vec<Arc<Rule>>,
    pub deny: Vec<Arc<Rule>>,
    pub grants: Grants,
}

impl RuleSet {
    pub fn add_rules(&mut self, rules: &Rules, environment: &Environment) -> Result<(), RuleError> {
        let lists = [
            ("allowedTools", &rules.allowed[..], RuleKind::Allow),
            ("askTools", &rules.ask, RuleKind::Restriction),
            ("disallowedTools", &rules.disallowed, RuleKind::Restriction),
        ];
        let parsed_lists = parse_lists(lists, environment)?;
        for (list, parsed) in [&mut self.allow, &mut self.ask, &mut self.deny].into_iter().zip(parsed_lists) {
            list.extend(parsed.into_iter().map(Arc::new));
        }
        Ok(())
    }

    pub fn add_grants(
        &mut self,
        texts: &[String],
        connection: &Connection,
        approver: Option<&str>,
        environment: &Environment,
    ) -> Result<(), RuleError> {
        let [rules] = parse_lists([("remember", texts, RuleKind::Allow)], environment)?;
        for rule in rules {
            self.grants.insert(rule, connection, approver);
        }
        Ok(())
    }

    /// The configured allow rules, then the grants that apply to `call`.
    pub fn iter_allow_rules<'a>(&'a self, call: &Call) -> impl Iterator<Item = &'a Rule> {
        self.allow.iter().map(Arc::as_ref).chain(self.grants.iter_applicable_rules(call))
    }
}

/// Each list is `(option_name, texts, rule_kind)`. The error reports every malformed rule.
fn parse_lists<const N: usize>(
    lists: [(&str, &[String], RuleKind); N],
    environment: &Environment,
) -> Result<[Vec<Rule>; N], RuleError> {
    let mut messages = Vec::new();
    let parsed_lists = lists.map(|(option_name, texts, rule_kind)| {
        let parse_rule = |text: &String| {
            let result = Rule::parse(text, rule_kind, &FileSystemCache::new(environment));
            result.map_err(|error| messages.push(error.format_message(option_name, text))).ok()
        };
        texts.iter().filter_map(parse_rule).collect()
    });
    if messages.is_empty() { Ok(parsed_lists) } else { Err(RuleError(messages)) }
}
