//! The part of a tree traversal that differs between programs.

use std::fmt::Debug;

use super::context::TraversalContext;
use super::exclusion::Insertion;
use super::ignore_stack::IgnoreStack;
use crate::policy::base::TraversalError;
use crate::policy::fs::FileKind;

/// A file, directory or symlink in a traversal.
pub struct TreeEntry<'a> {
    pub name: &'a str,
    /// That of the target, if the traversal follows symlinks.
    pub kind: FileKind,
    /// The root as the command names it, joined with the path below the root.
    pub printed_path: &'a str,
    /// Absolute and normalized.
    pub path: &'a str,
    pub real_path: &'a str,
    /// 0 for a root.
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub struct Selection {
    /// The program can open or print the entry.
    pub is_included: bool,
    /// The program can descend into the entry, if it is a directory.
    pub is_entered: bool,
}

/// A path below a root, to be excluded.
pub struct ExcludedPath<'a> {
    /// See `TreeEntry::printed_path`.
    pub printed_path: &'a str,
    pub is_directory: bool,
}

/// The default methods describe a program that opens every file and has no exclusion option.
pub trait TreeFilter: Debug {
    /// Runs before the first `select_entry`, with the program's working directory.
    fn prepare_matchers(&self, _directory: &str, _context: &TraversalContext) -> Result<(), TraversalError> {
        Ok(())
    }

    /// The cost of one `select_entry`, in addition to that of listing the entry.
    fn get_entry_cost(&self) -> usize {
        0
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        Selection::from_entry(entry, true)
    }

    /// A program searches each root regardless of its filters, and prints those that are not directories.
    fn select_root(&self, root: &TreeEntry) -> Selection {
        Selection::from_entry(root, true)
    }

    /// Whether a lister can print a symlink that it does not follow.
    fn may_include_symlinks(&self) -> bool {
        false
    }

    /// Whether the filter provably rejects each file, or each directory, whose name matches `glob`.
    fn excludes_name(&self, _glob: &str, _is_directory: bool) -> bool {
        false
    }

    fn build_name_arguments(&self, _glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        None
    }

    fn build_path_arguments(&self, _path: &ExcludedPath) -> Option<Vec<String>> {
        None
    }

    /// The source offsets at which the exclusion arguments go. `None` if the source is not editable.
    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        None
    }
}

/// The filter of a program such as `cp -r`.
#[derive(Debug)]
pub struct UnfilteredTree;

impl TreeFilter for UnfilteredTree {}

impl TreeEntry<'_> {
    pub fn is_directory(&self) -> bool {
        self.kind == FileKind::Directory
    }

    pub fn is_hidden(&self) -> bool {
        self.name.starts_with('.')
    }
}

impl Selection {
    /// If `is_selected`, enters a directory or includes a regular file. A symlink that is not followed is skipped.
    pub fn from_entry(entry: &TreeEntry, is_selected: bool) -> Self {
        Self { is_included: is_selected && entry.kind == FileKind::File, is_entered: is_selected }
    }
}

impl Insertion {
    pub fn from_offsets(byte_offsets: Vec<usize>, arguments: &[String]) -> Vec<Self> {
        byte_offsets.into_iter().map(|byte_offset| Self { byte_offset, arguments: arguments.to_vec() }).collect()
    }
}
