//! The paths that a program such as `find` or `ls` can print. They are read from the file system on first use.

use std::cell::OnceCell;
use std::rc::Rc;

use super::field::ValueSet;
use super::listed_files::ListedFiles;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{LISTING_ENTRY_COST, MAX_LISTING_COST, MAX_LISTING_PATHS};
use crate::policy::fs::{FileSystemCache, Traversal};
use crate::policy::git::GitFileSet;
use crate::policy::traversal::{DirectoryCache, EntryVisitor, FileSet, TraversalContext, TreeEntry, TreeWalk};

#[derive(Debug, Default)]
pub struct Listing {
    /// One for each possible working directory of the program.
    pub walks: Rc<[TreeWalk]>,
    /// Set if the program is recursive.
    pub traversal: Option<Traversal>,
    /// The program prints only the name of each entry of a root, as `ls` does.
    pub omits_root_prefix: bool,
    pub is_nul_terminated: bool,
    /// The program passes each path to a command itself, as `find -exec` does.
    pub is_passed_as_arguments: bool,
    /// Replaces the file set that is derived from `walks`.
    pub file_set: Option<Rc<dyn FileSet>>,
    /// Replaces the paths that are derived from `walks`.
    pub repository_names: Option<RepositoryNames>,
    pub paths: OnceCell<Rc<ValueSet>>,
}

/// The names that Git prints from its index.
#[derive(Debug)]
pub struct RepositoryNames {
    pub files: Rc<GitFileSet>,
    /// The names are relative to the working directory, and not to the root of the work tree.
    pub is_relative: bool,
    /// The possible working directories.
    pub directories: Vec<String>,
}

impl Listing {
    pub fn get_paths(&self, fs_cache: &FileSystemCache) -> &Rc<ValueSet> {
        self.paths.get_or_init(|| {
            let texts = self.list_paths(fs_cache);
            let is_partial = texts.is_none();
            let mut traversal = self.traversal.clone().or_else(|| is_partial.then(Traversal::default));
            if let Some(traversal) = traversal.as_mut().filter(|_| is_partial) {
                // A program that receives the path of a symlink follows it.
                traversal.follows_symlinks |=
                    self.repository_names.is_some() || self.walks.iter().any(|walk| walk.filter.may_include_symlinks());
            }
            let roots = self.walks.iter().flat_map(|walk| {
                let join_root = |root: &String| fs_cache.environment.join_path(&walk.directory, root);
                walk.roots.iter().map(join_root).map(|root| (root, traversal.clone())).collect::<Vec<_>>()
            });
            let repository_directories = self.repository_names.iter().flat_map(|names| &names.directories);
            let roots = roots.chain(repository_directories.map(|directory| (directory.clone(), traversal.clone())));
            let file_set = self.file_set.clone().unwrap_or_else(|| {
                Rc::new(ListedFiles {
                    walks: Rc::clone(&self.walks),
                    omits_root_prefix: self.omits_root_prefix,
                    may_be_split: !self.is_nul_terminated && !self.is_passed_as_arguments,
                })
            });
            Rc::new(ValueSet {
                texts: texts.unwrap_or_default(),
                roots: roots.collect(),
                is_partial,
                is_from_file_system: true,
                file_set: Some(file_set),
            })
        })
    }

    /// The paths as lines of text. Returns `None` if a path has a control character, which could split it in two.
    pub fn get_lines(&self, fs_cache: &FileSystemCache) -> Option<Rc<ValueSet>> {
        let paths = self.get_paths(fs_cache);
        (!paths.texts.iter().any(|path| path.contains(char::is_control))).then(|| Rc::clone(paths))
    }

    /// Returns `None` if the paths cannot all be enumerated.
    fn list_paths(&self, fs_cache: &FileSystemCache) -> Option<Vec<String>> {
        fs_cache.consume_budget(LISTING_ENTRY_COST)?;
        let directory_cache = DirectoryCache::default();
        let context = TraversalContext::new(fs_cache, &directory_cache, MAX_LISTING_COST);
        let mut collector = PathCollector { omits_root_prefix: self.omits_root_prefix, paths: Vec::new() };
        let result = match &self.repository_names {
            Some(names) => names.files.list_names(names.is_relative, &context).map(|paths| collector.paths = paths),
            None => self.walks.iter().try_for_each(|walk| walk.visit_entries(&context, &mut collector)),
        };
        fs_cache.consume_budget(LISTING_ENTRY_COST * (MAX_LISTING_COST - context.get_remaining_budget()))?;
        result.ok()?;
        let mut paths = collector.paths;
        // With several roots, `ls` prints a heading for each.
        for walk in self.walks.iter().filter(|walk| self.omits_root_prefix && walk.roots.len() > 1) {
            paths.extend(walk.roots.iter().map(|root| format!("{root}:")));
        }
        paths.sort_unstable();
        Some(paths)
    }
}

struct PathCollector {
    omits_root_prefix: bool,
    paths: Vec<String>,
}

impl EntryVisitor for PathCollector {
    fn enter_directory(&mut self, _directory: &TreeEntry) -> bool {
        true
    }

    fn visit_entry(&mut self, entry: &TreeEntry) -> Result<(), TraversalError> {
        let path = if self.omits_root_prefix && entry.depth > 0 { entry.name } else { entry.printed_path };
        // U+FFFD can replace bytes that are not UTF-8, and the resulting path would name another file.
        if path.contains(char::REPLACEMENT_CHARACTER) {
            return Err(TraversalError::UnresolvedPath(path.to_owned()));
        }
        self.paths.extend((!path.is_empty()).then(|| path.to_owned()));
        if self.paths.len() > MAX_LISTING_PATHS { Err(TraversalError::BudgetExceeded) } else { Ok(()) }
    }
}
