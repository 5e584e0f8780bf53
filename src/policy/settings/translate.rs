//! Translates one entry of a settings file into rules with the meaning that its source documents.

use super::error::EntryError;
use super::scope::Scope;
use crate::name_matching::normalize_name;
use crate::policy::fs::{Environment, FileSystemCache};
use crate::policy::rules::normalize::list::split_rule_list;
use crate::policy::rules::normalize::settings::{
    PatternRewrite, complete_restriction, resolve_tool_alias, rewrite_pattern,
};
use crate::policy::rules::rule::split_rule;
use crate::policy::rules::{Rule, RuleKind};
use crate::policy::tool::{ANY_MCP, EDIT_TOOL_NAMES, MCP_PREFIX, Tool};

/// The filters of Cortex Code's `skill(source:*)` patterns.
const SKILL_SOURCES: [&str; 5] = ["bundled", "profile", "user", "project", "remote"];

type Translation = Result<Vec<String>, EntryError>;

pub struct Translator<'a> {
    pub environment: &'a Environment,
    pub scope: Scope<'a>,
}

impl Translator<'_> {
    /// In Claude Code, an `Edit` allow rule covers every tool that edits files.
    pub fn translate_allow_rule(&self, text: &str) -> Translation {
        self.translate_rule(text, RuleKind::Allow, &EDIT_TOOL_NAMES)
    }

    /// In Cortex Code's `onlyAllow`, `edit` names one tool.
    pub fn translate_allowlist_rule(&self, text: &str) -> Translation {
        self.translate_rule(text, RuleKind::Allow, &["Edit"])
    }

    pub fn translate_restriction(&self, text: &str) -> Translation {
        let translate_text = |text: &str| {
            // A path pattern on `Edit` already applies to every tool that writes files.
            let edit_tools: &[&str] = if text.contains('(') { &["Edit"] } else { &["Edit", "Write"] };
            self.translate_rule(text, RuleKind::Restriction, edit_tools)
        };
        translate_text(text)
            .or_else(|error| complete_restriction(text).and_then(|text| translate_text(&text).ok()).ok_or(error))
    }

    /// Translates an element of `denyRead` or `denyWrite` into deny rules on `tool_name`.
    pub fn translate_denied_path(&self, tool_name: &str, path: &str) -> Translation {
        let to_patterns = |path: &str| Ok(self.scope.translate_sandbox_path(path));
        self.build_rules(&[tool_name], Some(path.trim()), RuleKind::Restriction, to_patterns)
    }

    pub fn translate_denied_domain(&self, domain: &str) -> Translation {
        self.translate_restriction(&format!("WebFetch(domain:{})", domain.trim()))
    }

    /// `edit_tools` are the tools that the name `Edit` denotes in the entry's list.
    fn translate_rule(&self, text: &str, rule_kind: RuleKind, edit_tools: &[&str]) -> Translation {
        let Ok((name, pattern)) = split_rule(text) else {
            return self.validate_rules(vec![text.to_owned()], rule_kind);
        };
        reject_non_call_pattern(name, pattern)?;
        let name = resolve_tool_alias(name, rule_kind, pattern.is_some());
        let names = if matches!(normalize_name(name).as_str(), "edit" | "multiedit") { edit_tools } else { &[name] };
        let accepts_path_pattern = Tool::from_name(names[0]).accepts_path_pattern();
        let to_patterns = |pattern: &str| match accepts_path_pattern {
            true => self.scope.translate_pattern(pattern, rule_kind),
            false => Ok(vec![pattern.to_owned()]),
        };
        let rules = self.build_rules(names, pattern.map(unescape_parentheses).as_deref(), rule_kind, to_patterns)?;
        if rule_kind == RuleKind::Restriction && is_unknown_tool_name(names[0]) {
            return Err(EntryError::UnknownTool(name.to_owned()));
        }
        Ok(rules)
    }

    /// Builds a rule for each of `names` and each of `to_patterns(pattern)`. If one is invalid, this retries with the
    /// result of `rewrite_pattern`, and returns the original error if the retry also fails.
    fn build_rules(
        &self,
        names: &[&str],
        pattern: Option<&str>,
        rule_kind: RuleKind,
        to_patterns: impl Fn(&str) -> Translation,
    ) -> Translation {
        let build_bare_rules = || self.validate_rules(names.iter().map(|&name| name.to_owned()).collect(), rule_kind);
        let build_pattern_rules = |source_patterns: &[String]| {
            let patterns =
                source_patterns.iter().map(|pattern| to_patterns(pattern)).collect::<Result<Vec<_>, _>>()?.concat();
            let rules = names.iter().flat_map(|name| patterns.iter().map(move |pattern| format!("{name}({pattern})")));
            self.validate_rules(rules.collect(), rule_kind)
        };
        let Some(pattern) = pattern else { return build_bare_rules() };
        build_pattern_rules(&[pattern.to_owned()]).or_else(|error| {
            match rewrite_pattern(&Tool::from_name(names[0]), pattern, rule_kind) {
                Some(PatternRewrite::RemovePattern) => build_bare_rules().or(Err(error)),
                Some(PatternRewrite::ReplacePattern(patterns)) => build_pattern_rules(&patterns).or(Err(error)),
                None => Err(error),
            }
        })
    }

    fn validate_rules(&self, rules: Vec<String>, rule_kind: RuleKind) -> Translation {
        let parse_rule = |text: &str| Rule::parse(text, rule_kind, &FileSystemCache::new(self.environment));
        for rule in &rules {
            let (result, items) = (parse_rule(rule), split_rule_list(rule));
            // Even if `rule` parses, the rule options would split it into `items`, which were not translated.
            if items.len() > 1 && (result.is_ok() || items.iter().all(|item| parse_rule(item).is_ok())) {
                return Err(EntryError::MultipleRules);
            }
            result.map_err(EntryError::Syntax)?;
        }
        Ok(rules)
    }
}

/// Whether `text` is a gitignore-style exception such as `Read(!a)`. In a shell pattern, `!` is a keyword.
pub fn is_negation(text: &str) -> bool {
    split_rule(text)
        .is_ok_and(|(name, pattern)| pattern.unwrap_or(name).starts_with('!') && Tool::from_name(name) != Tool::Bash)
}

/// Whether the tool name in `rule` can select tools other than those of one MCP server, as `*`, `B*`, `mcp__*` and
/// `MCP` do. Claude Code skips an allow rule with such a wildcard.
pub fn has_unanchored_wildcard(rule: &str) -> bool {
    let Ok((name, _)) = split_rule(rule) else { return false };
    let name = name.to_ascii_lowercase();
    let Some((literal_prefix, _)) = name.split_once(['*', '?']) else { return name.eq_ignore_ascii_case(ANY_MCP) };
    !literal_prefix.strip_prefix(MCP_PREFIX).is_some_and(|rest| rest.contains("__"))
}

/// Like Claude Code, this exempts a name with an underscore, which has the form of a newer CLI's runtime ids.
/// `Rule::parse` checks a name with a wildcard.
fn is_unknown_tool_name(name: &str) -> bool {
    !Tool::from_name(name).is_known() && !name.eq_ignore_ascii_case(ANY_MCP) && !name.contains(['_', '*', '?'])
}

/// Rejects the patterns of Cortex Code's managed settings that select something other than a tool call.
fn reject_non_call_pattern(name: &str, pattern: Option<&str>) -> Result<(), EntryError> {
    match (name.to_ascii_lowercase().as_str(), pattern.and_then(|pattern| pattern.split_once(':'))) {
        ("account", _) => Err(EntryError::NotToolCall("Snowflake accounts")),
        ("plugin", _) => Err(EntryError::NotToolCall("plugins")),
        ("skill", Some((source, _))) if SKILL_SOURCES.contains(&source) => {
            Err(EntryError::SkillSource(source.to_owned()))
        }
        _ => Ok(()),
    }
}

/// Claude Code escapes each parenthesis and backslash in a pattern with a backslash.
fn unescape_parentheses(pattern: &str) -> String {
    pattern.split("\\\\").map(|part| part.replace("\\(", "(").replace("\\)", ")")).collect::<Vec<_>>().join("\\")
}
