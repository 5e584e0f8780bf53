//! The commands that copy the history of one local repository to another, in which a rule's path does not match.

use std::rc::Rc;

use super::printing::get_subcommand;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::fs::{FileKind, FileSystemCache};
use crate::policy::git::{GitFileSet, RepositoryLocation, locate_repository, split_at_git_directory};
use crate::policy::traversal::FileSet;

/// Each can name a repository to read from, in this or a later call.
const FETCHING_SUBCOMMANDS: [&str; 6] = ["clone", "fetch", "pull", "fetch-pack", "remote", "submodule"];
const PUSHING_SUBCOMMANDS: [&str; 3] = ["push", "send-pack", "remote"];

pub fn find_transferred_histories(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Vec<Rc<dyn FileSet>> {
    let subcommand = get_subcommand(command);
    let (fetches, pushes) = (FETCHING_SUBCOMMANDS.contains(&subcommand), PUSHING_SUBCOMMANDS.contains(&subcommand));
    if !(fetches || pushes) || command.arguments.spec.is_reader() {
        return Vec::new();
    }
    let mut roots = Vec::new();
    for directory in command.directories.iter().flatten() {
        let texts = command.iter_operand_fields().flat_map(|field| field.get_possible_texts().unwrap_or_default());
        // The second operand of `git clone` is its destination.
        for text in texts.take(if subcommand == "clone" { 1 } else { usize::MAX }) {
            let path = fs_cache.environment.join_path(directory, text.strip_prefix("file://").unwrap_or(text));
            // The script can create a missing repository, whose path then has a prefix that no branch name has.
            let is_path = text.starts_with(['/', '.']) || text.starts_with("file://");
            if !is_path && fs_cache.get_target_kind(&path) != Some(FileKind::Directory) {
                continue;
            }
            let (own_root, other_root) = (find_root(directory, fs_cache), find_root(&path, fs_cache));
            if own_root != other_root || subcommand == "clone" {
                roots.extend(other_root.filter(|_| fetches).into_iter().chain(own_root.filter(|_| pushes)));
            }
        }
    }
    roots.iter().map(|root| Rc::new(GitFileSet::from_history(root)) as _).collect()
}

/// The root of the work tree that contains `path`, which can be inside its `.git` directory.
fn find_root(path: &str, fs_cache: &FileSystemCache) -> Option<String> {
    let real_path = fs_cache.resolve_path(path)?;
    let directory = split_at_git_directory(&real_path).map_or(real_path.as_str(), |(root, _)| root);
    if let RepositoryLocation::WorkTree(root) = locate_repository(directory, fs_cache)? { Some(root) } else { None }
}
