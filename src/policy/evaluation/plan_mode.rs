//! Classifies a call for plan mode.

use super::allow::{ProtectedPaths, allows_path, match_allow_rules};
use crate::policy::analysis::CallAnalysis;
use crate::policy::analysis::sql::StatementAnalysis;
use crate::policy::fs::Environment;
use crate::policy::rules::shell::ShellPattern;
use crate::policy::rules::{PathPattern, Rule, RuleKind, RuleSet};
use crate::policy::tool::{Capability, Tool};

/// The files in which the CLI stores the plan that the agent is writing.
const PLAN_FILE_PATTERNS: [&str; 3] =
    [".cortex/plans/**/*.md", "~/.snowflake/cortex/plans/**/*.md", "~/.claude/plans/**/*.md"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanModeClass {
    /// A rule, a hook or a mode can allow the call in plan mode.
    ReadOnly,
    /// The call is not known to write, but only a handler can allow it in plan mode.
    Unknown,
    /// The call runs code that is not known to be read-only.
    MayWrite,
    /// The call is always denied in plan mode.
    ChangesData,
}

/// Yields `PLAN_FILE_PATTERNS`, and the equivalent pattern for each relocated data directory.
pub fn iter_plan_file_patterns(environment: &Environment) -> impl Iterator<Item = String> {
    let relocated = environment.cortex_homes().map(|home| PathPattern::escape_path(home) + "/plans/**/*.md");
    PLAN_FILE_PATTERNS.map(String::from).into_iter().chain(relocated)
}

pub fn classify_for_plan_mode(rules: &RuleSet, analysis: &CallAnalysis) -> PlanModeClass {
    let tool = &analysis.call.tool;
    let is_read_only_script = || {
        let read_only_rule = Rule::parse("Bash(read-only)", RuleKind::Allow, analysis.fs_cache).ok();
        analysis.is_shell() && is_allowed_as_read_only(rules, read_only_rule.as_ref(), analysis)
    };
    if is_read_only_call(rules, analysis) {
        PlanModeClass::ReadOnly
    } else if *tool == Tool::Sql
        || tool.has_capability(Capability::WritesFiles)
        || tool.has_capability(Capability::Uploads)
    {
        PlanModeClass::ChangesData
    } else if tool.has_capability(Capability::RunsCode) && !is_read_only_script() {
        PlanModeClass::MayWrite
    } else {
        PlanModeClass::Unknown
    }
}

fn is_read_only_call(rules: &RuleSet, analysis: &CallAnalysis) -> bool {
    match analysis.call.tool {
        Tool::Read | Tool::Glob | Tool::Grep | Tool::WebFetch | Tool::WebSearch => true,
        Tool::Sql => {
            analysis.input_incomplete_reason.is_none()
                && analysis.get_sql_incomplete_reason().is_none()
                && analysis.iter_statements().next().is_some()
                && analysis.iter_statements().all(StatementAnalysis::is_read_only)
        }
        Tool::Bash | Tool::Monitor => is_allowed_as_read_only(rules, None, analysis),
        Tool::Generic(spec) => (spec.capabilities.iter()).all(|ability| {
            matches!(ability, Capability::ReadsFiles | Capability::SearchesFiles | Capability::ReadsTables)
        }),
        _ => analysis.call.tool.is_side_effect_free() || writes_only_plan_files(analysis),
    }
}

/// Whether `Bash(read-only)` allows the script without any other shell rule or any write rule.
fn is_allowed_as_read_only(rules: &RuleSet, additional_rule: Option<&Rule>, analysis: &CallAnalysis) -> bool {
    let is_read_rule = |rule: &&Rule| match rule.as_shell_pattern() {
        Some(pattern) => matches!(pattern, ShellPattern::ReadOnly),
        None => !rule.selects_tool(&analysis.call.tool) && !rule.applies_to_writes(),
    };
    let read_rules = rules.iter_allow_rules(analysis.call).filter(is_read_rule).chain(additional_rule);
    match_allow_rules(read_rules, analysis, ProtectedPaths::RequireOwnRule).is_ok()
        && analysis.iter_statements().all(StatementAnalysis::is_read_only)
}

fn writes_only_plan_files(analysis: &CallAnalysis) -> bool {
    let fs_cache = analysis.fs_cache;
    let is_file_tool = matches!(analysis.call.tool, Tool::Write | Tool::Edit | Tool::ApplyPatch);
    if !is_file_tool || analysis.input_incomplete_reason.is_some() {
        return false;
    }
    let parse_pattern = |text: String| PathPattern::parse(&text, RuleKind::Allow, false, fs_cache).ok();
    let patterns: Vec<_> = iter_plan_file_patterns(fs_cache.environment).filter_map(parse_pattern).collect();
    analysis.get_tool_accesses().iter().all(|access| {
        patterns.iter().any(|pattern| allows_path(pattern, access.resolve_path(fs_cache), fs_cache.environment))
    })
}
