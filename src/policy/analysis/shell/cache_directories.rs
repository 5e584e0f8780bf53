//! Derives the writes of the cache directories that a command's assignments name.

use super::parsed_command::ParsedCommand;
use super::paths::PathResolver;
use super::variables::split_assignment;
use crate::policy::fs::{AccessKind, FileAccess, Traversal};
use crate::policy::specs::{CacheContents, find_cache_contents};

/// A Makefile or a script can insert a variable's value into a command line, where other punctuation is syntax.
const LITERAL_PUNCTUATION: &str = "_-./@+,:";

pub struct CacheDirectory {
    /// The index in `ParsedCommand::assignments`.
    pub assignment_index: usize,
    pub contents: CacheContents,
    /// These are recursive, since a command such as `cargo clean` removes the directory.
    pub writes: Vec<FileAccess>,
}

fn is_literal_path(path: &str) -> bool {
    path.starts_with(|c| c != '-') && path.chars().all(|c| c.is_alphanumeric() || LITERAL_PUNCTUATION.contains(c))
}

/// `resolver` must have the directories of `command`.
pub fn find_cache_directories(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<CacheDirectory> {
    let resolve_assignment = |(assignment_index, assignment)| {
        let (name, value) = split_assignment(assignment)?;
        let contents = find_cache_contents(name, command.get_canonical_name()?)?;
        let path = value.get_single_text().filter(|path| is_literal_path(path))?;
        let traversal = Traversal::default();
        let mut writes = resolver.resolve_text(path, AccessKind::Write, Some(&traversal), true);
        if let Some(directories) = command.caller_directories.as_ref().filter(|_| !path.starts_with('/')) {
            resolver.with_directories(directories).push_accesses(
                path,
                AccessKind::Write,
                Some(&traversal),
                false,
                &mut writes,
            );
        }
        Some(CacheDirectory { assignment_index, contents, writes })
    };
    command.assignments.iter().enumerate().filter_map(resolve_assignment).collect()
}
