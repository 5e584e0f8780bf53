//! The files that a program opens when it reads each path that a lister prints. Exclusions go on the lister.

use std::rc::Rc;

use super::glob::expand_glob;
use crate::policy::base::{TraversalError, wildcard};
use crate::policy::fs::{FileKind, normalize_path};
use crate::policy::traversal::{
    EntryVisitor, Exclusion, ExclusionPattern, FileSet, FileVisitor, Insertion, TraversalContext, TreeEntry, TreeWalk,
    VisitedPath, resolve_symlink,
};

/// The characters that `xargs` removes from its input.
const XARGS_QUOTES: [char; 3] = ['\'', '"', '\\'];

#[derive(Debug)]
pub struct ListedFiles {
    pub walks: Rc<[TreeWalk]>,
    /// See `Listing::omits_root_prefix`.
    pub omits_root_prefix: bool,
    /// The shell or `xargs` can split a path at whitespace, so that a file named `a .env` yields the path `.env`.
    pub may_be_split: bool,
}

impl FileSet for ListedFiles {
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        self.walks.iter().try_for_each(|walk| {
            walk.visit_entries(context, &mut PathOpener { files: self, directory: &walk.directory, context, visitor })
        })
    }

    fn excludes_pattern(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> bool {
        !self.follows_symlinks() && self.walks.iter().all(|walk| walk.excludes_pattern(pattern, context))
    }

    fn build_arguments(&self, exclusion: &Exclusion, context: &TraversalContext) -> Option<Vec<String>> {
        self.walks.iter().find_map(|walk| walk.build_arguments(exclusion, context))
    }

    fn build_insertions(&self, arguments: Vec<String>, context: &TraversalContext) -> Option<Vec<Insertion>> {
        self.walks.first()?.build_insertions(arguments, context)
    }

    /// Like a symlink, a path that is split can lead from any directory to any file.
    fn follows_symlinks(&self) -> bool {
        self.may_be_split || self.walks.iter().any(|walk| walk.follows_symlinks() || walk.filter.may_include_symlinks())
    }
}

struct PathOpener<'a, 'c> {
    files: &'a ListedFiles,
    directory: &'a str,
    context: &'a TraversalContext<'c>,
    visitor: &'a mut dyn FileVisitor,
}

impl EntryVisitor for PathOpener<'_, '_> {
    fn enter_directory(&mut self, directory: &TreeEntry) -> bool {
        self.visitor.enter_directory(VisitedPath { path: directory.path, real_path: directory.real_path })
    }

    fn visit_entry(&mut self, entry: &TreeEntry) -> Result<(), TraversalError> {
        let is_name = self.files.omits_root_prefix && entry.depth > 0;
        let text = if is_name { entry.name } else { entry.printed_path };
        match entry.kind {
            _ if is_name => self.open_path(text)?,
            FileKind::Symlink => self.open_path(text)?,
            FileKind::File => self.visitor.visit_file(VisitedPath { path: entry.path, real_path: entry.real_path }),
            FileKind::Directory | FileKind::Missing => {}
        }
        let is_special = |byte: u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\'' | b'"' | b'\\' | b'*' | b'?' | b'[');
        if self.files.may_be_split && text.bytes().any(is_special) { self.open_fragments(text) } else { Ok(()) }
    }
}

impl PathOpener<'_, '_> {
    fn open_path(&mut self, text: &str) -> Result<(), TraversalError> {
        let path = self.context.fs_cache.environment.join_path(self.directory, text);
        let (real_path, kind) = resolve_symlink(&path, self.context)?;
        if kind == FileKind::File && self.context.get_file_kind(&real_path)? != FileKind::Missing {
            self.visitor.visit_file(VisitedPath { path: &normalize_path(&path), real_path: &real_path });
        }
        Ok(())
    }

    /// Opens the paths that result from field splitting, from the quote removal of `xargs`, and from globbing.
    fn open_fragments(&mut self, text: &str) -> Result<(), TraversalError> {
        for fragment in text.split_ascii_whitespace() {
            self.open_path(&fragment.replace(XARGS_QUOTES, ""))?;
            if wildcard::has_wildcard(fragment) {
                let matches = expand_glob(fragment, self.directory, self.context.fs_cache);
                matches.ok_or(TraversalError::BudgetExceeded)?.iter().try_for_each(|path| self.open_path(path))?;
            }
        }
        Ok(())
    }
}
