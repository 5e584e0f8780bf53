//! The files of a program that copies or archives them.

use std::rc::Rc;

use super::context::TraversalContext;
use super::exclusion::{Exclusion, ExclusionPattern, Insertion};
use super::file_set::{FileSet, FileVisitor};
use crate::policy::base::TraversalError;

/// Differs from the wrapped set only in `copies_files`.
#[derive(Debug)]
pub struct CopiedFiles(pub Rc<dyn FileSet>);

impl FileSet for CopiedFiles {
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        self.0.visit_files(context, visitor)
    }

    fn excludes_pattern(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> bool {
        self.0.excludes_pattern(pattern, context)
    }

    fn build_arguments(&self, exclusion: &Exclusion, context: &TraversalContext) -> Option<Vec<String>> {
        self.0.build_arguments(exclusion, context)
    }

    fn build_insertions(&self, arguments: Vec<String>, context: &TraversalContext) -> Option<Vec<Insertion>> {
        self.0.build_insertions(arguments, context)
    }

    fn includes_history(&self) -> bool {
        self.0.includes_history()
    }

    fn reads_object_store(&self) -> bool {
        self.0.reads_object_store()
    }

    fn follows_symlinks(&self) -> bool {
        self.0.follows_symlinks()
    }

    fn copies_files(&self) -> bool {
        true
    }
}
