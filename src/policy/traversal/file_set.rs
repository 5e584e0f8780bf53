//! The files that one command or tool would open, and the arguments that exclude some of them.

use std::fmt::Debug;

use super::context::TraversalContext;
use super::exclusion::{Exclusion, ExclusionPattern, Insertion};
use crate::policy::base::TraversalError;

/// A file or directory that a program reaches.
#[derive(Clone, Copy, Debug)]
pub struct VisitedPath<'a> {
    /// The absolute, normalized path by which the program reaches it.
    pub path: &'a str,
    /// `path` with its symlinks resolved.
    pub real_path: &'a str,
}

pub trait FileVisitor {
    /// Returns whether the visitor needs the files below `directory`. A `FileSet` does not have to call it.
    fn enter_directory(&mut self, directory: VisitedPath) -> bool;

    fn visit_file(&mut self, file: VisitedPath);
}

/// Constructing a `FileSet` does not access the file system. It can include more files than the program opens, but
/// never fewer.
pub trait FileSet: Debug {
    /// Visits each file that the program opens, and charges the work to `context`. After an error, some are unvisited.
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError>;

    /// Whether the arguments alone prove that the program opens no path that matches `pattern`.
    fn excludes_pattern(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> bool;

    /// The unquoted arguments that apply `exclusion`, or `None` if the program cannot express it.
    fn build_arguments(&self, _exclusion: &Exclusion, _context: &TraversalContext) -> Option<Vec<String>> {
        None
    }

    /// Positions `arguments`, which are results of `build_arguments`. Returns `None` if the source is not editable.
    fn build_insertions(&self, _arguments: Vec<String>, _context: &TraversalContext) -> Option<Vec<Insertion>> {
        None
    }

    /// Whether the program can print a path that is not on disk, as `git log -p` does. It then reaches each deny or
    /// ask rule for which `excludes_pattern` is `false`.
    fn includes_history(&self) -> bool {
        false
    }

    /// Whether the contents come from Git's object store, which the sandbox does not mask.
    fn reads_object_store(&self) -> bool {
        false
    }

    /// Whether the program opens the targets of symlinks, so that any directory can lead to any path.
    fn follows_symlinks(&self) -> bool {
        false
    }

    /// Whether the program reproduces each file exactly, so that Git's compressed objects remain readable.
    fn copies_files(&self) -> bool {
        false
    }

    /// `false` if each file that is not visited keeps its name, so that the protected list still covers it.
    fn reaches_protected_names(&self) -> bool {
        true
    }
}

/// The files of a command that has this argument, whose selection is not analyzed.
#[derive(Debug)]
pub struct UnknownFiles(pub String);

impl FileSet for UnknownFiles {
    fn visit_files(&self, _context: &TraversalContext, _visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        Err(TraversalError::UnsupportedArgument(self.0.clone()))
    }

    fn excludes_pattern(&self, _pattern: &ExclusionPattern, _context: &TraversalContext) -> bool {
        false
    }
}
