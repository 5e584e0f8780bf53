//! The agent name in `Task(…)`, or the skill name in `Skill(…)`.

use super::error::RuleErrorKind;
use super::kind::{RuleKind, split_trailing_wildcard};
use crate::policy::base::limits::MAX_NAME_PREFIXES;
use crate::policy::base::wildcard;

#[derive(Debug)]
pub struct NamePattern {
    lowercase_pattern: String,
    /// A skill name can be followed by arguments after a space, and can be `plugin:skill`.
    matches_prefix: bool,
}

impl NamePattern {
    pub fn parse(text: &str, rule_kind: RuleKind) -> Result<Self, RuleErrorKind> {
        let (name, is_prefix) = split_trailing_wildcard(text);
        if name.is_empty() || name.contains(['(', ')', ',', '=', '[', '\\']) {
            return Err(RuleErrorKind::InvalidStartedName(text.to_owned()));
        }
        let matches_prefix = is_prefix || rule_kind == RuleKind::Restriction;
        Ok(Self { lowercase_pattern: name.trim_start_matches('/').to_lowercase(), matches_prefix })
    }

    pub fn matches_name(&self, name: &str) -> bool {
        let name = name.trim().trim_start_matches('/').to_lowercase();
        let prefix_count = if self.matches_prefix { MAX_NAME_PREFIXES } else { 0 };
        let prefix_lengths = name.match_indices([' ', ':']).take(prefix_count).map(|(offset, _)| offset);
        prefix_lengths
            .chain([name.len()])
            .any(|length| wildcard::matches_text(&self.lowercase_pattern, &name[..length]))
    }
}
