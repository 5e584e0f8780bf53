//! Selects the kind of a `Bash(…)` pattern.

use super::allow_pattern::AllowPattern;
use super::restriction_pattern::RestrictionPattern;
use crate::policy::fs::Environment;
use crate::policy::rules::error::RuleErrorKind;
use crate::policy::rules::kind::{RuleKind, split_trailing_wildcard};
use crate::policy::rules::shell_word::{ParsedPattern, parse_pattern};

#[derive(Debug)]
pub enum ShellPattern {
    ReadOnly,
    Allow(AllowPattern),
    Restriction(RestrictionPattern),
}

impl ShellPattern {
    pub fn parse(text: &str, rule_kind: RuleKind, environment: &Environment) -> Result<Self, RuleErrorKind> {
        let (stem, is_prefix) = split_trailing_wildcard(text);
        let is_read_only = stem.replace([' ', '_'], "-").eq_ignore_ascii_case("read-only");
        match rule_kind {
            _ if stem.is_empty() => Err(RuleErrorKind::MissingCommand),
            RuleKind::Restriction if is_read_only => Err(RuleErrorKind::ReadOnlyRestriction),
            RuleKind::Restriction => RestrictionPattern::parse(text, environment).map(Self::Restriction),
            RuleKind::Allow if is_read_only && !is_prefix => Ok(Self::ReadOnly),
            // `readonly` is a shell builtin, but in an allow rule it is more probably a misspelling.
            RuleKind::Allow if is_read_only || stem == "readonly" => Err(RuleErrorKind::InexactReadOnly),
            RuleKind::Allow => match parse_pattern(stem, environment)? {
                ParsedPattern::Commands(mut commands) if commands.len() == 1 => {
                    Ok(Self::Allow(AllowPattern::new(commands.remove(0), is_prefix, environment.platform)))
                }
                ParsedPattern::Commands(commands) => Err(RuleErrorKind::SeveralCommands(commands.len())),
                ParsedPattern::NonSimple(construct) => Err(RuleErrorKind::NotSimpleCommand(construct)),
            },
        }
    }

    pub fn as_allow_pattern(&self) -> Option<&AllowPattern> {
        if let Self::Allow(pattern) = self { Some(pattern) } else { None }
    }
}
