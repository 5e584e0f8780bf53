//! The analysis of one command line.

use std::cell::OnceCell;
use std::rc::Rc;

use super::command::CommandAnalysis;
use crate::policy::base::{ShellIncompleteReason, UnsupportedConstruct};
use crate::policy::fs::{FileAccess, FileKind};
use crate::policy::traversal::FileSet;

#[derive(Default)]
pub struct ScriptAnalysis {
    /// Each nested command follows its parent.
    pub commands: Vec<CommandAnalysis>,
    /// The files that the shell itself opens, lists or tests.
    pub redirects: Vec<Attributed<FileAccess>>,
    /// Possible paths outside the arguments of commands, such as in the values of variables.
    pub possible_paths: Vec<FileAccess>,
    /// The files that its commands read without naming them: in a directory tree, or through a listing.
    pub file_sets: Vec<Rc<dyn FileSet>>,
    /// The real paths of the files and directories that its Git commands can check out, and that are not on disk.
    pub created_entries: Vec<(String, FileKind)>,
    /// One of its Git commands can replace or remove an ignore file.
    pub changes_ignore_files: bool,
    /// No pattern allows one of these, unless the rule for its owner covers all nested commands.
    pub unsupported_constructs: Vec<Attributed<UnsupportedConstruct>>,
    /// The first reason that the other fields can omit effects.
    pub incomplete_reason: Option<ShellIncompleteReason>,
    /// Some command has a dynamic program.
    pub has_dynamic_program: bool,
    /// Some command has both a dynamic program and dynamic arguments.
    pub has_dynamic_command: bool,
    pub changes_directory: bool,
    pub(super) entered_directories: Vec<EnteredDirectory>,
    pub(super) can_end_in_unknown_directory: bool,
    /// See `DirectoryChange::is_absolute`.
    pub(super) is_absolute: bool,
    /// The source has more than comments and whitespace.
    pub has_instructions: bool,
    /// The source, for patterns that span more than one command.
    pub text: String,
    /// A cache for the normalized form of `text` that those patterns match.
    pub compact_text: OnceCell<String>,
    pub(super) program_groups: OnceCell<Vec<Vec<usize>>>,
}

/// A directory that the shell which runs the command line, and not one of its subshells, can enter.
#[derive(PartialEq, Eq)]
pub struct EnteredDirectory {
    /// `None` is an unknown directory.
    pub path: Option<String>,
    /// The `cd` fails, or is unreachable, unless another call creates a directory first.
    pub is_missing: bool,
}

#[derive(Debug)]
pub struct Attributed<T> {
    /// The index of the command whose nested source contains `value`, or `None` for the top-level source.
    pub owner_index: Option<usize>,
    pub value: T,
}

impl ScriptAnalysis {
    /// The indexes into `commands`, with one group for each program.
    pub fn group_by_program(&self) -> &[Vec<usize>] {
        self.program_groups.get_or_init(|| {
            let (mut groups, mut group_indexes) = (Vec::<Vec<usize>>::new(), foldhash::HashMap::default());
            for (index, command) in self.commands.iter().enumerate() {
                let group_index = *group_indexes.entry(&command.program).or_insert(groups.len());
                groups.resize_with(groups.len().max(group_index + 1), Vec::new);
                groups[group_index].push(index);
            }
            groups
        })
    }

    pub fn iter_file_accesses(&self) -> impl Iterator<Item = &FileAccess> {
        let command_accesses = self.commands.iter().flat_map(CommandAnalysis::iter_file_accesses);
        command_accesses.chain(self.redirects.iter().map(|redirect| &redirect.value)).chain(&self.possible_paths)
    }
}
