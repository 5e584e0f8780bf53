//! The allow rules that lift protection from the files of a recursive read.

use super::context::{AllowContext, ProtectedPaths};
use super::path::match_access;
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::wildcard;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, Protection};
use crate::policy::rules::shell::ShellPattern;
use crate::policy::rules::{Rule, RuleSet};
use crate::policy::tool::Tool;

/// Whether the call is a command line and a rule without a pattern, such as `Bash`, allows it.
pub fn overrides_protected_list(rules: &RuleSet, analysis: &CallAnalysis) -> bool {
    let call = analysis.call;
    analysis.is_shell()
        && rules.iter_allow_rules(call).any(|rule| rule.pattern.is_none() && rule.selects_tool(&call.tool))
}

/// Whether the protected file at `path` needs no exclusion, because an allow rule names it.
pub fn is_protected_read_allowed(rules: &RuleSet, analysis: &CallAnalysis, path: &str) -> bool {
    let access = FileAccess::new(AccessKind::Read, AccessTarget::Path(path.to_owned()));
    let path_rules = rules.iter_allow_rules(analysis.call).filter(|rule| rule.as_path_pattern().is_some()).collect();
    let context = AllowContext { rules: path_rules, analysis, protected_paths: ProtectedPaths::RequireOwnRule };
    [&Tool::Read, &analysis.call.tool].into_iter().any(|tool| match_access(&context, tool, &access).is_ok())
        || is_selected_by_rule(rules, analysis, path)
}

/// Whether a filter of the command selects `path` and is a word of its rule, as in `Bash(grep -r --include=.env:*)`.
fn is_selected_by_rule(rules: &RuleSet, analysis: &CallAnalysis, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let has_filter = |rule: &Rule, filter: &str| {
        let pattern = rule.as_shell_pattern().and_then(ShellPattern::as_allow_pattern);
        pattern.is_some_and(|pattern| pattern.words.iter().any(|word| word.text.rsplit('=').next() == Some(filter)))
    };
    let is_in_workspace = || analysis.fs_cache.environment.is_in_workspace(&analysis.fs_cache.locate_path(path));
    analysis.iter_file_accesses().any(|access| {
        let mut filters = access.iter_filters().filter(|filter| wildcard::matches_text(filter, name));
        filters.any(|filter| rules.iter_allow_rules(analysis.call).any(|rule| has_filter(rule, filter)))
            && matches!(analysis.get_protection(access), Some(Protection::Name(_)))
            && access.filters_select_name(name)
            && is_in_workspace()
    })
}
