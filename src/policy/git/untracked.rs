//! Enumerates the selected files on disk, as `git grep --untracked` and `git add` do.

use super::config::expand_config_path;
use super::index::EntryKind;
use super::scope::Scope;
use super::tracked::{EntryCallback, match_pathspecs};
use crate::policy::base::TraversalError;
use crate::policy::fs::FileKind;
use crate::policy::traversal::{IgnoreOptions, IgnoreStack, IgnoreStatus, TraversalContext};

/// Follows no symlink and skips each `.git` entry. It includes tracked files and the files of nested repositories.
pub fn visit_disk_files(
    scope: &Scope,
    skips_ignored_files: bool,
    context: &TraversalContext,
    callback: &mut EntryCallback,
) -> Result<(), TraversalError> {
    let options = if skips_ignored_files { build_ignore_options(scope, context) } else { IgnoreOptions::default() };
    let mut pending = vec![(scope.root.clone(), IgnoreStack::from_root(&scope.root, &options, context)?)];
    while let Some((directory, mut ignore_stack)) = pending.pop() {
        let entries = context.read_directory(&directory)?;
        ignore_stack.enter_directory((&directory, &directory), &entries, &options, context)?;
        for (name, kind) in entries.iter().filter(|(name, _)| name != ".git") {
            let path = format!("{directory}/{name}");
            let (relative_path, is_directory) = (&path[scope.root.len() + 1..], *kind == FileKind::Directory);
            let is_selected = match_pathspecs(&scope.pathspecs, relative_path, context)?;
            let is_candidate = if is_directory { scope.pathspecs.may_select_below(relative_path) } else { is_selected };
            match kind {
                _ if !is_candidate || ignore_stack.match_path(&path, is_directory) == IgnoreStatus::Ignored => {}
                FileKind::Directory => pending.push((path, ignore_stack.clone())),
                FileKind::Symlink => callback(relative_path, EntryKind::Symlink)?,
                _ => callback(relative_path, EntryKind::File)?,
            }
        }
    }
    Ok(())
}

/// If several config files set `core.excludesFile`, none of its values is applied.
fn build_ignore_options(scope: &Scope, context: &TraversalContext) -> IgnoreOptions {
    let excludes_files: Vec<_> = scope.config.iter_values("core.excludesfile").collect();
    let only_excludes_file = excludes_files.first().filter(|_| excludes_files.len() == 1);
    let expand_path = |path: &&str| expand_config_path(path, &scope.root, context.fs_cache.environment);
    IgnoreOptions {
        reads_gitignore: true,
        reads_repository_excludes: true,
        reads_global_excludes: excludes_files.is_empty(),
        applies_without_repository: scope.repository.is_none(),
        additional_files: only_excludes_file.and_then(expand_path).into_iter().collect(),
        ..IgnoreOptions::default()
    }
}
