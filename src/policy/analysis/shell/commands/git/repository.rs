//! Paths that are relative to the root of a work tree.

use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess, Traversal};
use crate::policy::git::{RepositoryLocation, locate_repository};

/// Resolves `path` against the root of the work tree, or against `cwd` if there is no work tree.
pub fn resolve_from_root(
    path: &str,
    kind: AccessKind,
    traversal: Option<&Traversal>,
    is_certain: bool,
    resolver: &mut PathResolver,
) -> Vec<FileAccess> {
    let fs_cache = resolver.fs_cache;
    let find_root = |directory: &Option<String>| match locate_repository(directory.as_ref()?, fs_cache)? {
        RepositoryLocation::WorkTree(root) => Some(root),
        RepositoryLocation::Bare | RepositoryLocation::NotFound => Some(fs_cache.environment.cwd().to_owned()),
    };
    let roots = resolver.directories.iter().map(find_root).collect();
    let path = if path.is_empty() { "." } else { path.trim_start_matches('/') };
    resolver.with_directories(&roots).resolve_text(path, kind, traversal, is_certain)
}

/// A lexical check, which ignores symlinks.
pub fn may_leave_repository(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.split('/').any(|component| component == "..")
}
