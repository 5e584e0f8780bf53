//! Git's directories, which are outside `cwd` for a worktree, a submodule or a subdirectory of a repository.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::resolution::{list_entries, read_file_prefix};
use crate::error::Result;
use crate::sandbox::config::create_unavailable_error;
use crate::sandbox::request::{Inventory, Origin, PathKind};

const GIT_ENTRY_NAME: &str = ".git";
const POINTER_PREFIX: &str = "gitdir:";
const MAX_POINTER_FILE_BYTES: u64 = 8 * 1024;
/// The entries of a Git directory that select programs to run. `commondir` redirects Git to other hooks and config.
const CONFIGURATION_ENTRIES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The subdirectories that contain the Git directories of submodules and of worktrees.
const NESTED_REPOSITORY_ENTRIES: [&str; 2] = ["modules", "worktrees"];
/// The hooks of githooks(5).
#[rustfmt::skip]
const HOOK_NAMES: [&str; 28] = [
    "applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
    "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
    "proc-receive", "post-receive", "post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc",
    "post-rewrite", "sendemail-validate", "fsmonitor-watchman", "p4-changelist", "p4-prepare-changelist",
    "p4-post-changelist", "p4-pre-submit", "post-index-change",
];

pub fn add_repositories(collector: &mut Collector) -> Result<()> {
    let cwd = collector.inventory.cwd.clone();
    if let Some(root) = find_work_tree(&cwd) {
        add_enclosing_repository(collector, root, &cwd)?;
    }
    let granted_paths = collector.list_paths(Origin::is_write_grant);
    for work_tree in granted_paths.iter().filter_map(|path| find_work_tree(path)).collect::<BTreeSet<_>>() {
        protect_executed_paths(collector, work_tree)?;
    }
    let grants_subtree =
        |origin: &Origin| matches!(origin, Origin::Workspace | Origin::AllowRule { covers_subtree: true });
    for granted_path in granted_paths {
        let contains_grant = |directory: &Path| {
            directory == granted_path
                || NESTED_REPOSITORY_ENTRIES.iter().any(|entry| granted_path.starts_with(directory.join(entry)))
        };
        for directory in granted_path.ancestors().filter(|path| contains_grant(path) && is_git_directory(path)) {
            protect_configuration(collector, directory)?;
        }
    }
    for git_entry in collector.list_paths(grants_subtree).iter().filter(|path| is_pointer_file(path)) {
        // Replacing the pointer file would select other hooks and config, so the grant moves to its target.
        collector.inventory.requests.retain(|request| request.path != *git_entry || !grants_subtree(&request.origin));
        collector.add_restriction(git_entry, Origin::Configuration)?;
        if let Some(directory) = find_linked_directory(git_entry) {
            collector.add_restriction(&directory, Origin::WriteProtected)?;
            collector.add_optional_path(&directory, Origin::Workspace);
            protect_configuration(collector, &directory)?;
        }
    }
    Ok(())
}

/// Protects the repositories that the traversal found in the writable directories.
pub fn protect_nested_repositories(collector: &mut Collector) -> Result<()> {
    let Inventory { requests, symlinks, .. } = &collector.inventory;
    let existing_paths = requests.iter().filter(|request| request.kind != PathKind::Missing).map(|it| &it.path);
    let git_entries: BTreeSet<_> = existing_paths
        .chain(symlinks.iter().map(|symlink| &symlink.path))
        .filter(|path| path.ends_with(GIT_ENTRY_NAME) && collector.is_in_write_grant(path))
        .cloned()
        .collect();
    let granted_paths = collector.list_paths(Origin::is_write_grant);
    for git_entry in &git_entries {
        // `add_repositories` has read the config of a work tree that is itself a granted path.
        if let Some(work_tree) = git_entry.parent().filter(|path| !granted_paths.iter().any(|it| it == path)) {
            protect_executed_paths(collector, work_tree)?;
        }
        // `git init --separate-git-dir` puts the config and the hooks in a directory whose name is not protected.
        if let Some(directory) = read_pointer(git_entry, POINTER_PREFIX).filter(|path| is_git_directory(path)) {
            protect_configuration(collector, &directory)?;
        }
    }
    Ok(())
}

fn find_work_tree(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(GIT_ENTRY_NAME).exists())
}

/// Keeps the `core.hooksPath` directory and the included config files read-only.
fn protect_executed_paths(collector: &mut Collector, work_tree: &Path) -> Result<()> {
    let paths = collector.config.policy.get_path_rules().list_git_executed_paths(work_tree).map_err(|error| {
        create_unavailable_error(format!(
            "the Git hooks of {work_tree:?} cannot be protected, because its config cannot be read: {error}. \
             Repair the config, or add a nested repository to sandbox.denyRead"
        ))
    })?;
    for path in paths {
        // A read-only mount of a hook directory that contains the work tree or `cwd` would make every source file
        // read-only.
        let is_shared = fs::canonicalize(&path)
            .is_ok_and(|path| work_tree.starts_with(&path) || collector.inventory.cwd.starts_with(&path));
        let protected_paths = if is_shared { HOOK_NAMES.map(|name| path.join(name)).to_vec() } else { vec![path] };
        protected_paths.iter().try_for_each(|path| collector.add_restriction(path, Origin::Configuration))?;
    }
    Ok(())
}

/// The name is not sufficient: `.git` can be a symlink, and a submodule's or a bare repository's has another name.
fn is_git_directory(path: &Path) -> bool {
    (path.ends_with(GIT_ENTRY_NAME) && path.is_dir()) || ["HEAD", "objects"].iter().all(|name| path.join(name).exists())
}

fn is_pointer_file(path: &Path) -> bool {
    (path.ends_with(GIT_ENTRY_NAME) && !path.is_dir())
        || read_file_prefix(path, MAX_POINTER_FILE_BYTES).is_some_and(|text| text.starts_with(POINTER_PREFIX))
}

fn add_enclosing_repository(collector: &mut Collector, root: &Path, cwd: &Path) -> Result<()> {
    collector.add_optional_path(root, Origin::Dependency);
    collector.repository_root = (!collector.contains_home_directory(root)).then(|| root.to_owned());
    // A monorepo's `.env` is often above the package that is `cwd`.
    for directory in cwd.ancestors().skip(1).take_while(|directory| directory.starts_with(root)) {
        collector.probe_entries(directory)?;
    }
    if let Some(directory) = find_linked_directory(&root.join(GIT_ENTRY_NAME)) {
        collector.add_optional_path(&directory, Origin::Dependency);
        // The main work tree has the untracked files, such as `.env`, that a linked one lacks.
        directory.parent().map(|work_tree| collector.probe_entries(work_tree)).transpose()?;
        collector.add_restriction(&directory, Origin::WriteProtected)?;
    }
    Ok(())
}

/// Returns the real path of the path that follows `prefix` in `file`.
fn read_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read_file_prefix(file, MAX_POINTER_FILE_BYTES)?;
    fs::canonicalize(file.parent()?.join(text.strip_prefix(prefix)?.trim())).ok()
}

/// Returns the directory with the objects of the worktree or submodule whose `.git` file is `git_file`.
///
/// An earlier session could have written that file, so its target must confirm the link: a worktree's directory points
/// back to `git_file`, and a submodule's is inside an enclosing repository.
fn find_linked_directory(git_file: &Path) -> Option<PathBuf> {
    let git_directory = read_pointer(git_file, POINTER_PREFIX)?;
    if read_pointer(&git_directory.join("gitdir"), "").is_some_and(|back_pointer| back_pointer == git_file) {
        let common_directory = read_pointer(&git_directory.join("commondir"), "")?;
        return (git_directory.parent()? == common_directory.join("worktrees")).then_some(common_directory);
    }
    let is_superproject = |directory: &Path| git_directory.starts_with(directory.join(".git/modules"));
    git_file.ancestors().skip(2).any(is_superproject).then_some(git_directory)
}

/// Keeps the configuration of `git_directory` and of its nested Git directories read-only.
fn protect_configuration(collector: &mut Collector, git_directory: &Path) -> Result<()> {
    let mut pending_directories = vec![git_directory.to_owned()];
    while let Some(directory) = pending_directories.pop() {
        // The name of a submodule can contain slashes, so a directory without `HEAD` is an intermediate one.
        let parents = if directory == git_directory || directory.join("HEAD").exists() {
            for entry in CONFIGURATION_ENTRIES {
                collector.add_restriction(&directory.join(entry), Origin::Configuration)?;
            }
            NESTED_REPOSITORY_ENTRIES.map(|entry| directory.join(entry)).to_vec()
        } else {
            vec![directory]
        };
        for parent in parents {
            let is_directory = |entry: &DirEntry| entry.file_type().is_ok_and(|file_type| file_type.is_dir());
            pending_directories
                .extend(list_entries(&parent)?.into_iter().filter(is_directory).map(|entry| entry.path()));
        }
    }
    Ok(())
}
