//! The config files whose settings `git config` and `git remote` print.

use super::config::{Config, list_repository_config_files};
use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::fs::{FileKind, normalize_path};
use crate::policy::traversal::{ExclusionPattern, FileSet, FileVisitor, TraversalContext, VisitedPath};

/// These are not `FileAccess` values, because they need no allow rule when the repository starts above `cwd`.
#[derive(Debug)]
pub struct ConfigFileSet {
    /// The possible working directories.
    pub directories: Vec<String>,
}

impl FileSet for ConfigFileSet {
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        for directory in &self.directories {
            let Some(repository) = Repository::discover(directory, context)? else { continue };
            let files = list_repository_config_files(&repository);
            let included_files = Config::read_files(files.clone(), &[], context)?.included_files;
            for path in files.iter().chain(&included_files) {
                let (path, real_path) = (normalize_path(path), context.resolve_path(path)?);
                if context.get_file_kind(&real_path)? != FileKind::Missing {
                    visitor.visit_file(VisitedPath { path: &path, real_path: &real_path });
                }
            }
        }
        Ok(())
    }

    fn excludes_pattern(&self, _pattern: &ExclusionPattern, _context: &TraversalContext) -> bool {
        false
    }
}
