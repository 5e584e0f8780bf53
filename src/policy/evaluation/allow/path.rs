//! Matches the allow rules of a file tool against a file access.

use super::context::{AllowContext, AllowMatch};
use super::no_match::{NoMatch, PathCause};
use super::protected_path::path_pattern_names_path;
use crate::policy::base::Platform;
use crate::policy::evaluation::subject::Subject;
use crate::policy::fs::{AccessKind, Environment, FileAccess, FileKind, FileSystemCache, Protection, ResolvedPath};
use crate::policy::rules::{PathGlob, PathPattern, Rule};
use crate::policy::tool::Tool;

/// Finds the rule on `tool` that allows `access`.
pub fn match_access<'a>(
    context: &AllowContext<'a, '_>,
    tool: &Tool,
    access: &'a FileAccess,
) -> Result<AllowMatch<'a>, NoMatch<'a>> {
    let (fs_cache, is_shell) = (context.analysis.fs_cache, context.analysis.is_shell());
    let (environment, path) = (fs_cache.environment, access.resolve_path(fs_cache));
    let protection = context.get_protection(access);
    let can_be_directory = |real: &String| real.is_empty() || fs_cache.get_file_kind(real) != Some(FileKind::File);
    // The pattern of a search tool applies only to the root of the search.
    let requires_subtree = is_shell && access.traversal.is_some() && path.real_paths.iter().any(can_be_directory);
    let follows_symlinks = follows_symlinks_in_directory(access, fs_cache);
    let is_missing =
        || access.target.as_path().is_none_or(|path| fs_cache.get_target_kind(path) == Some(FileKind::Missing));
    let allows_access = |rule: &&Rule| match (rule.as_path_pattern(), &protection) {
        (_, Some(Protection::Directory | Protection::Unknown)) => false,
        (None, _) => protection.is_none() && (path.is_resolved() || !is_shell),
        (Some(pattern), Some(Protection::Name(name))) if !path_pattern_names_path(pattern, name, path, environment) => {
            false
        }
        (Some(_), _) if follows_symlinks => false,
        (Some(pattern), _) if requires_subtree => {
            allows_subtree(pattern, path, environment) || (is_missing() && allows_path(pattern, path, environment))
        }
        (Some(pattern), _) => {
            allows_path(pattern, path, environment)
                || (access.kind == AccessKind::Metadata && allows_subtree(pattern, path, environment))
        }
    };
    if let Some(rule) = context.iter_tool_rules(tool).find(allows_access) {
        return Ok(AllowMatch { rule, subject: Subject::Path(access) });
    }
    let cause = match protection {
        Some(protection) => PathCause::Protected(protection),
        None if !path.is_resolved() => PathCause::Protected(Protection::Unknown),
        None if follows_symlinks => PathCause::FollowsSymlinks,
        None if is_shell => PathCause::MissingRule(tool.clone()),
        None => return Err(NoMatch::Subject(Subject::Path(access))),
    };
    Err(NoMatch::Path(access, cause))
}

/// Whether `access` stays inside `cwd` and the additional directories.
pub fn is_in_workspace(access: &FileAccess, fs_cache: &FileSystemCache) -> bool {
    fs_cache.environment.is_in_workspace(access.resolve_path(fs_cache))
        && !follows_symlinks_in_directory(access, fs_cache)
}

fn follows_symlinks_in_directory(access: &FileAccess, fs_cache: &FileSystemCache) -> bool {
    let can_be_directory = |path: &str| fs_cache.get_target_kind(path).is_none_or(|kind| kind == FileKind::Directory);
    access.traversal.as_ref().is_some_and(|traversal| traversal.follows_symlinks)
        && access.target.as_path().is_some_and(can_be_directory)
}

pub fn allows_path(pattern: &PathPattern, path: &ResolvedPath, environment: &Environment) -> bool {
    matches_every_real_path(pattern, path, environment, PathGlob::matches_path)
}

fn allows_subtree(pattern: &PathPattern, path: &ResolvedPath, environment: &Environment) -> bool {
    matches_every_real_path(pattern, path, environment, PathGlob::matches_subtree)
}

fn matches_every_real_path(
    pattern: &PathPattern,
    path: &ResolvedPath,
    environment: &Environment,
    is_match: impl Fn(&PathGlob, &str) -> bool,
) -> bool {
    let matches_any_glob = |real_path: &str| pattern.globs.iter().any(|glob| is_match(glob, real_path));
    path.is_resolved()
        && path.real_paths.iter().all(|real_path| match environment.platform {
            Platform::Windows => matches_any_glob(&real_path.to_ascii_lowercase()),
            _ => matches_any_glob(real_path),
        })
}
