//! The files whose contents a call reads through another path that it names.

use super::shell::{CommandAnalysis, Field, ScriptAnalysis};
use crate::policy::fs::{AccessKind, FileAccess, WriteEffect};
use crate::policy::git::{GitFileSet, locate_store, split_at_git_directory};
use crate::policy::traversal::FileSet;

/// Considers only the paths that the rules have resolved, since no restriction applies to the others.
pub fn find_aliased_reads(scripts: &[ScriptAnalysis], tool_accesses: &[FileAccess]) -> Vec<Box<dyn FileSet>> {
    let redirects = scripts.iter().flat_map(|script| &script.redirects).map(|redirect| &redirect.value);
    let mut roots: Vec<_> = redirects.chain(tool_accesses).filter_map(find_store_root).collect();
    for command in scripts.iter().flat_map(|script| &script.commands) {
        let command_roots = command.file_accesses.iter().filter_map(find_store_root);
        roots.extend(command_roots.filter(|_| !reads_listing(command)));
    }
    roots.sort_unstable();
    roots.dedup();
    roots.into_iter().map(|root| Box::new(GitFileSet::from_history(root)) as _).collect()
}

/// The file set of the listing covers these paths.
fn reads_listing(command: &CommandAnalysis) -> bool {
    command.fields.iter().filter_map(Field::get_value_set).any(|values| values.file_set.is_some())
}

/// The root of the work tree whose store `access` prints, copies or moves.
fn find_store_root(access: &FileAccess) -> Option<&str> {
    let is_move = access.effect.as_deref() == Some(&WriteEffect::MoveAway);
    let real_path =
        access.get_resolved_path().filter(|_| is_move || access.kind == AccessKind::Read)?.real_paths.first()?;
    match split_at_git_directory(real_path)? {
        (root, "") => is_move.then_some(root),
        // The traversal of a store's directory has its own file set.
        _ => locate_store(real_path).filter(|store| is_move || store.directory != real_path).map(|store| store.root),
    }
}
