//! The files, directories and symlinks that a script's Git commands check out before its later commands run.
//!
//! A checkout is not an edit, so these writes are not accesses of the command, and no rule evaluates them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::order::{Actor, ExecutionOrder};
use crate::policy::analysis::shell::command::CommandAnalysis;
use crate::policy::analysis::shell::commands::git::{CheckoutKind, classify_checkout, removes_untracked_files};
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::base::RejectionReason;
use crate::policy::base::limits::MAX_TRAVERSAL_COST;
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, FileKind, FileSystemCache, WriteEffect, contains_path};
use crate::policy::git::{
    CheckoutChanges, CheckoutSource, RepositoryLocation, list_checkout_changes, locate_repository, run_query,
};
use crate::policy::specs::Attribute;

/// A new entry with one of these names can make its directory a bare repository.
const BARE_REPOSITORY_ENTRIES: [&str; 4] = ["HEAD", "objects", "refs", "commondir"];

/// The checkouts of one work tree, which are all attributed to the first.
struct WorkTreeCheckout {
    command_index: usize,
    /// `None` if they are unknown.
    sources: Option<Vec<CheckoutSource>>,
}

/// Returns the writes of the checkouts, and records in `analysis` the entries that its traversals must include.
pub fn find_checkout_writes(
    analysis: &mut ScriptAnalysis,
    order: &ExecutionOrder,
    fs_cache: &FileSystemCache,
) -> Vec<(Actor, FileAccess)> {
    let commands =
        analysis.commands.iter().enumerate().filter(|(_, it)| is_git(it) && it.not_read_only_reason.is_some());
    let kinds: Vec<_> = commands.filter_map(|(index, command)| Some((index, classify_checkout(command)?))).collect();
    let (mut checkouts, mut writes) = (BTreeMap::<String, WorkTreeCheckout>::new(), Vec::new());
    let has_stable_refs = !kinds.is_empty() && has_stable_refs(&kinds, analysis);
    for (index, kind) in kinds {
        let (command, actor) = (&analysis.commands[index], Actor::Command(index));
        let directories = command.directories.iter().map(|it| it.as_deref().unwrap_or(fs_cache.environment.cwd()));
        let sources = match kind {
            CheckoutKind::ChangesRefs => continue,
            CheckoutKind::NewWorkTree(path) => {
                let paths = directories.map(|it| fs_cache.environment.join_path(it, path.as_deref().unwrap_or(".")));
                writes.extend(paths.map(|path| (actor, create_write(format!("{path}/."), Some(WriteEffect::Unknown)))));
                continue;
            }
            CheckoutKind::Known(sources) => Some(sources).filter(|it| it.is_empty() || has_stable_refs),
            CheckoutKind::Unknown => None,
        };
        analysis.changes_ignore_files |= removes_untracked_files(command);
        for root in directories.filter_map(|directory| find_root(directory, fs_cache)) {
            let checkout =
                checkouts.entry(root).or_insert(WorkTreeCheckout { command_index: index, sources: Some(Vec::new()) });
            checkout.sources = checkout.sources.take().zip(sources.clone()).map(|(old, new)| [old, new].concat());
        }
    }
    for (root, WorkTreeCheckout { command_index, sources }) in checkouts {
        let actor = Actor::Command(command_index);
        let is_later = |other: Actor| other != actor && order.get_phase(actor) <= order.get_phase(other);
        let subdirectories = list_later_subdirectories(analysis, &root, is_later, fs_cache);
        if subdirectories.is_empty() && !has_later_access(analysis, is_later) {
            continue;
        }
        let changes = sources.and_then(|sources| {
            run_query(fs_cache, MAX_TRAVERSAL_COST, |context| list_checkout_changes(&root, &sources, context)).ok()
        });
        for (index, directory) in subdirectories {
            if changes.as_ref().is_none_or(|changes| may_create_bare_repository(changes, &root, &directory)) {
                let reason = RejectionReason::CreatedRepository(directory.as_str().into());
                analysis.commands[index].rejection_reason.get_or_insert(reason);
            }
        }
        let Some(changes) = changes else {
            writes.push((actor, create_write(format!("{root}/."), Some(WriteEffect::Unknown))));
            continue;
        };
        analysis.changes_ignore_files |= changes.changes_ignore_files;
        for (path, is_directory) in changes.entries {
            writes.push((actor, create_write([path.as_str(), if is_directory { "/" } else { "" }].concat(), None)));
            analysis.created_entries.push((path, if is_directory { FileKind::Directory } else { FileKind::File }));
        }
        for (path, target) in changes.symlinks {
            let target = fs_cache.environment.join_path(path.rsplit_once('/').unwrap_or_default().0, &target);
            writes.push((actor, create_write(path, Some(WriteEffect::Symlink { target }))));
        }
    }
    writes
}

fn is_git(command: &CommandAnalysis) -> bool {
    command.spec.has_attribute(Attribute::UsesRepository)
}

/// The real path of the root of the work tree, or of `directory` if the script can create a repository there.
fn find_root(directory: &str, fs_cache: &FileSystemCache) -> Option<String> {
    match locate_repository(directory, fs_cache)? {
        RepositoryLocation::WorkTree(root) => Some(root),
        RepositoryLocation::NotFound => fs_cache.resolve_path(directory),
        RepositoryLocation::Bare => None,
    }
}

/// Whether each source denotes at run time what it denotes before the script runs, or files that another source has.
fn has_stable_refs(kinds: &[(usize, CheckoutKind)], analysis: &ScriptAnalysis) -> bool {
    let mut sources = Vec::new();
    for (_, kind) in kinds {
        let CheckoutKind::Known(known_sources) = kind else { return false };
        sources.extend(known_sources);
    }
    let mutation_count = analysis.commands.iter().filter(|it| is_git(it) && it.not_read_only_reason.is_some()).count();
    let is_relative =
        |source: &&CheckoutSource| matches!(source, CheckoutSource::Revision(it) if it.contains(['~', '^']));
    sources.iter().filter(|source| matches!(source, CheckoutSource::Stash)).count() <= 1
        && (mutation_count == 1 || !sources.iter().any(is_relative))
        && !analysis.text.contains("GIT_")
}

/// Whether a later command or redirect opens a file. Git itself follows no symlink in a work tree.
fn has_later_access(analysis: &ScriptAnalysis, is_later: impl Fn(Actor) -> bool) -> bool {
    let opens_file = |access: &FileAccess| access.kind != AccessKind::Metadata && !access.is_implied;
    let has_access = |command: &CommandAnalysis| {
        let is_direct =
            |it: &FileAccess| it.traversal.is_none() && matches!(it.kind, AccessKind::Read | AccessKind::Write);
        command.arguments.has_attribute(Attribute::WritesArchive)
            || command.iter_file_accesses().any(|access| opens_file(access) && (!is_git(command) || is_direct(access)))
    };
    analysis.commands.iter().enumerate().any(|(index, it)| is_later(Actor::Command(index)) && has_access(it))
        || analysis
            .redirects
            .iter()
            .enumerate()
            .any(|(index, it)| is_later(Actor::Redirect(index)) && opens_file(&it.value))
}

/// The index and the real directory of each later Git command that runs below `root`, in the same work tree.
fn list_later_subdirectories(
    analysis: &ScriptAnalysis,
    root: &str,
    is_later: impl Fn(Actor) -> bool,
    fs_cache: &FileSystemCache,
) -> Vec<(usize, String)> {
    let commands =
        analysis.commands.iter().enumerate().filter(|&(index, it)| is_git(it) && is_later(Actor::Command(index)));
    let directories = commands.flat_map(|(index, it)| it.directories.iter().flatten().map(move |path| (index, path)));
    let real_directories = directories.filter_map(|(index, path)| Some((index, fs_cache.resolve_path(path)?)));
    real_directories.filter(|(_, path)| path != root && find_root(path, fs_cache).as_deref() == Some(root)).collect()
}

fn may_create_bare_repository(changes: &CheckoutChanges, root: &str, directory: &str) -> bool {
    let is_repository_entry = |path: &String| {
        let (parent, name) = path.rsplit_once('/').unwrap_or_default();
        parent != root
            && contains_path(parent, directory)
            && BARE_REPOSITORY_ENTRIES.iter().any(|entry| entry.eq_ignore_ascii_case(name))
    };
    changes.entries.iter().any(|(path, _)| is_repository_entry(path))
        || changes.symlinks.iter().any(|(path, _)| is_repository_entry(path) || contains_path(path, directory))
}

fn create_write(path: String, effect: Option<WriteEffect>) -> FileAccess {
    let mut write = FileAccess::new(AccessKind::Write, AccessTarget::Path(path));
    write.effect = effect.map(Rc::new);
    write
}
