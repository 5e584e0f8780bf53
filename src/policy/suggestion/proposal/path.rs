//! The rules that can be proposed for a file access: the file, its directory, and the ancestors of that directory.

use super::clause::{Breadth, Clause};
use crate::policy::analysis::CallAnalysis;
use crate::policy::fs::{AccessKind, FileAccess, contains_path};
use crate::policy::rules::PathPattern;
use crate::policy::suggestion::cover::Candidate;
use crate::policy::suggestion::path::{select_path_tool, suggest_path_patterns};
use crate::policy::suggestion::suggestions::Suggestions;
use crate::policy::tool::Tool;

/// The number of directories, starting from the outermost, that are alternatives to the directory of a file.
const MAX_ANCESTORS: usize = 6;

pub fn build_candidate(access: &FileAccess, analysis: &CallAnalysis) -> Option<Candidate<Clause>> {
    if analysis.get_protection(access).is_some() {
        return None;
    }
    let environment = analysis.fs_cache.environment;
    let path = access.resolve_path(analysis.fs_cache).real_paths.first()?;
    let relative_path = environment.strip_cwd_prefix(path).map(|relative| relative.trim_start_matches('/'));
    let directory = if access.traversal.is_some() { path } else { path.rsplit_once('/')?.0 };
    let Suggestions { narrowest, wider } = suggest_path_patterns(access, analysis);
    // A file in a hidden directory, or outside `cwd` in one that has no safe pattern, can be a program or a
    // configuration.
    let is_in_hidden_directory = format!("/{}", relative_path.unwrap_or(path)).rsplit_once('/')?.0.contains("/.");
    if access.kind == AccessKind::Write && (wider.is_none() || is_in_hidden_directory) {
        return None;
    }
    // A pattern on an ancestor of `cwd` would cover the project itself.
    let wider = wider.filter(|_| relative_path.is_some() || !contains_path(directory, &environment.cwd.real));
    let exact = relative_path.map(|relative| format!("./{}", PathPattern::escape_path(relative))).or(narrowest);

    let tool = select_path_tool(access, analysis);
    let mut clause = Clause::default();
    let add_pattern = |clause: &mut Clause, pattern: &str, breadth| {
        // In a settings file, an `Edit` rule covers all three tools.
        let name = if *tool == Tool::ApplyPatch { Tool::Edit.get_name() } else { tool.get_name() };
        clause.add_rule(format_rule(name, pattern), breadth);
        clause.add_rule((*tool == Tool::Write).then(|| format_rule("Edit", pattern)), Breadth::Incidental);
    };
    if let Some(exact) = exact.as_ref().filter(|_| access.traversal.is_none() || wider.is_none()) {
        add_pattern(&mut clause, exact, Breadth::Exact);
    }
    if let Some(wider) = &wider {
        clause.mark_narrower_rules();
        add_pattern(&mut clause, wider, Breadth::General);
    }
    clause.alternatives.get(clause.narrower_count)?;
    let covered_path = relative_path.unwrap_or(path);
    let ancestors: Vec<_> = covered_path.match_indices('/').map(|(end, _)| &covered_path[..end]).collect();
    for &ancestor in ancestors.iter().take(MAX_ANCESTORS).rev().filter(|ancestor| !ancestor.is_empty()) {
        // A pattern that names a directory such as `.claude` lifts its protection.
        let is_proposable = relative_path.is_some() && !ancestor.split('/').any(|name| name.starts_with('.'));
        let pattern = format!("{}/**", PathPattern::escape_path(ancestor));
        if wider.as_ref() != Some(&pattern) {
            add_pattern(&mut clause, &pattern, if is_proposable { Breadth::General } else { Breadth::Incidental });
        }
    }
    if relative_path.is_some() && access.kind != AccessKind::Write {
        add_pattern(&mut clause, "./**", Breadth::Incidental);
    }
    Some(vec![(format_rule(tool.get_name(), &wider.or(exact)?), clause)])
}

/// In a settings file, an absolute path starts with `//`.
fn format_rule(tool_name: &str, pattern: &str) -> String {
    [tool_name, if pattern.starts_with('/') { "(/" } else { "(" }, pattern, ")"].concat()
}
