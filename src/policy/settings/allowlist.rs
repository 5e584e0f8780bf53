//! Cortex Code's `onlyAllow` and `defaultMode: "deny"`, which bound the calls that can run at all.

use super::error::FileError;
use crate::policy::base::limits::MAX_RULE_COMPARISONS;
use crate::policy::fs::{Environment, FileSystemCache};
use crate::policy::rules::rule::split_rule;
use crate::policy::rules::{Rule, RuleKind, split_trailing_wildcard};
use crate::policy::tool::{MCP_PREFIX, Tool};

/// An allow rule, parsed for comparison with other rules.
struct ComparableRule<'a> {
    text: &'a str,
    rule: Rule,
    tool: Tool,
    /// `None` if the rule applies to every call of its tools.
    pattern: Option<&'a str>,
}

pub struct Allowlist<'a> {
    rules: Vec<ComparableRule<'a>>,
}

impl<'a> Allowlist<'a> {
    pub fn new(texts: &'a [String], environment: &Environment) -> Self {
        let parse_rule = |text: &'a String| {
            let (name, pattern) = split_rule(text).ok()?;
            let rule = Rule::parse(text, RuleKind::Allow, &FileSystemCache::new(environment)).ok()?;
            Some(ComparableRule {
                text,
                pattern: pattern.filter(|_| rule.pattern.is_some()),
                rule,
                tool: Tool::from_name(name),
            })
        };
        Self { rules: texts.iter().filter_map(parse_rule).collect() }
    }

    /// Returns the rules of each list that a rule of the other list includes.
    pub fn intersect_rules(&self, other: &Self) -> Result<Vec<String>, FileError> {
        if self.rules.len().saturating_mul(other.rules.len()) > MAX_RULE_COMPARISONS {
            return Err(FileError::TooManyComparisons);
        }
        let included_rules = [(self, other), (other, self)].into_iter().flat_map(|(inner, outer)| {
            inner.rules.iter().filter(|rule| outer.rules.iter().any(|outer_rule| outer_rule.includes_rule(rule)))
        });
        Ok(included_rules.map(|rule| rule.text.to_owned()).collect())
    }

    /// Returns deny rules for the tools that the list does not name, so that no handler or other rule can allow them.
    /// It omits questions, plans and side-effect-free tools, and any deny rule that would also cover a listed tool.
    pub fn build_denials(&self) -> Vec<String> {
        let is_listed = |tool: &Tool| self.rules.iter().any(|listed| listed.rule.selects_tool(tool));
        let listed_tools: Vec<_> = Tool::iter_registered().filter(is_listed).collect();
        let mut denied_tools: Vec<Tool> = Vec::new();
        for tool in Tool::iter_registered().filter(|tool| !tool.is_side_effect_free() && !tool.requires_answer()) {
            let covers_listed_tool = listed_tools.iter().any(|listed| *listed == tool || tool.subsumes_tool(listed));
            if !covers_listed_tool && !denied_tools.iter().any(|denied| denied.subsumes_tool(&tool)) {
                denied_tools.push(tool);
            }
        }
        let lists_mcp_tool = self.rules.iter().any(|listed| listed.rule.can_select_mcp_tool());
        let mcp_denial = (!lists_mcp_tool).then(|| format!("{MCP_PREFIX}*"));
        denied_tools.iter().map(|tool| tool.get_name().to_owned()).chain(mcp_denial).collect()
    }
}

impl ComparableRule<'_> {
    /// Whether every call that `other` matches also matches `self`. Returns `false` if the texts do not prove it.
    fn includes_rule(&self, other: &Self) -> bool {
        if self.tool != other.tool && !self.rule.selects_tool(&other.tool) {
            return false;
        }
        let (Some(pattern), Some(other_pattern)) = (self.pattern, other.pattern) else { return self.pattern.is_none() };
        if self.tool.accepts_path_pattern() {
            let [pattern, other_pattern] = [pattern, other_pattern].map(|text| text.trim_start_matches("./"));
            let directory = pattern.strip_suffix("**").filter(|directory| directory.ends_with('/'));
            let relative_pattern = directory.and_then(|directory| other_pattern.strip_prefix(directory));
            return self.pattern == other.pattern || relative_pattern.is_some_and(|rest| !rest.contains(".."));
        }
        let ((prefix, is_prefix), (other_stem, _)) =
            (split_trailing_wildcard(pattern), split_trailing_wildcard(other_pattern));
        let extends_prefix =
            other_stem.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        pattern == other_pattern || (is_prefix && extends_prefix)
    }
}
