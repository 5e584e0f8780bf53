//! Suggested path patterns: the file, and its directory.

use super::suggestions::Suggestions;
use crate::policy::analysis::CallAnalysis;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, Traversal, strip_directory_prefix};
use crate::policy::rules::PathPattern;
use crate::policy::tool::Tool;

const SYSTEM_DIRECTORIES: [&str; 6] = ["/etc", "/usr", "/lib", "/opt", "/boot", "/var/spool"];

pub fn suggest_path_patterns(access: &FileAccess, analysis: &CallAnalysis) -> Suggestions {
    let fs_cache = analysis.fs_cache;
    let Some(path) = access.resolve_path(fs_cache).real_paths.first() else { return Suggestions::default() };
    let is_recursive = access.traversal.is_some();
    let directory = if is_recursive { path } else { path.rsplit_once('/').map_or("", |(parent, _)| parent) };
    let format_subtree = |directory: &str| format!("{}/**", PathPattern::escape_path(directory));
    let wider = match fs_cache.environment.strip_cwd_prefix(directory) {
        _ if analysis.get_protection(access).is_some() => None,
        Some("") if !is_recursive => Some("./*".to_owned()),
        Some(relative) => Some(format_subtree(relative.strip_prefix('/').unwrap_or("."))),
        None if access.kind == AccessKind::Write && contains_executable_files(directory) => None,
        None => (!contains_protected_paths(directory, access.kind, analysis)).then(|| format_subtree(directory)),
    };
    Suggestions { narrowest: Some(PathPattern::escape_path(path)), wider }
}

/// The tool whose rules apply to `access`.
pub fn select_path_tool<'a>(access: &FileAccess, analysis: &CallAnalysis<'a>) -> &'a Tool {
    match access.kind {
        _ if !analysis.is_shell() => &analysis.call.tool,
        AccessKind::Write => &Tool::Write,
        _ => &Tool::Read,
    }
}

fn contains_protected_paths(directory: &str, kind: AccessKind, analysis: &CallAnalysis) -> bool {
    let mut access = FileAccess::new(kind, AccessTarget::Path(format!("{directory}/")));
    access.traversal = Some(Traversal::default());
    analysis.get_protection(&access).is_some()
}

/// Whether the system executes, or loads configuration from, files in `directory`.
fn contains_executable_files(directory: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|system| strip_directory_prefix(system, directory).is_some())
        || directory.ends_with("/bin")
        || directory.ends_with("/sbin")
}
