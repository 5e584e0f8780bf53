//! The file system access and the budget that the traversals of one verdict share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use crate::policy::base::TraversalError;
use crate::policy::base::budget::Budget;
use crate::policy::base::limits::{TRAVERSAL_BYTES_PER_COST, TRAVERSAL_DIRECTORY_COST};
use crate::policy::fs::{FileKind, FileSystemCache};

/// Names and kinds, in no particular order.
pub type DirectoryEntries = Rc<[(String, FileKind)]>;

/// The directories that one verdict has read. Verifying a suggested command reads none of them again.
#[derive(Default)]
pub struct DirectoryCache(RefCell<HashMap<String, DirectoryEntries>>);

pub struct TraversalContext<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    directory_cache: &'a DirectoryCache,
    /// In directory entries.
    budget: Budget,
    /// The call can write an ignore file before the program reads it.
    pub may_modify_ignore_files: Cell<bool>,
    /// The entries that the call creates before it reads them, by the real path of their directory.
    created_entries: HashMap<&'a str, Vec<(String, FileKind)>>,
}

impl<'a> TraversalContext<'a> {
    pub fn new(fs_cache: &'a FileSystemCache<'a>, directory_cache: &'a DirectoryCache, max_cost: usize) -> Self {
        let (budget, created_entries) = (Budget::new(max_cost), HashMap::default());
        Self { fs_cache, directory_cache, budget, may_modify_ignore_files: Cell::new(false), created_entries }
    }

    /// Adds an entry to the results of `read_directory`.
    pub fn add_created_entry(&mut self, real_path: &'a str, kind: FileKind) {
        let (directory, name) = real_path.rsplit_once('/').unwrap_or_default();
        self.created_entries.entry(directory).or_default().push((name.to_owned(), kind));
        if kind == FileKind::Directory {
            self.created_entries.entry(real_path).or_default();
        }
    }

    /// One unit of `cost` is the work of listing and matching one directory entry, about a microsecond.
    pub fn consume_budget(&self, cost: usize) -> Result<(), TraversalError> {
        self.budget.consume_units_or_exhaust(cost).ok_or(TraversalError::BudgetExceeded)
    }

    pub fn get_remaining_budget(&self) -> usize {
        self.budget.remaining()
    }

    pub fn resolve_path(&self, path: &str) -> Result<String, TraversalError> {
        self.fs_cache.resolve_path(path).ok_or_else(|| TraversalError::UnresolvedPath(path.to_owned()))
    }

    /// Does not follow a symlink in the last component of `path`.
    pub fn get_file_kind(&self, path: &str) -> Result<FileKind, TraversalError> {
        let kind = if path.is_empty() { Some(FileKind::Directory) } else { self.fs_cache.get_file_kind(path) };
        kind.ok_or_else(|| TraversalError::UnresolvedPath(path.to_owned()))
    }

    pub fn read_directory(&self, real_path: &str) -> Result<DirectoryEntries, TraversalError> {
        let Some(created_entries) = self.created_entries.get(real_path) else {
            return self.read_existing_directory(real_path);
        };
        self.consume_budget(created_entries.len())?;
        let exists = self.get_file_kind(real_path)? == FileKind::Directory;
        let existing_entries = if exists { self.read_existing_directory(real_path)? } else { Rc::default() };
        Ok(existing_entries.iter().chain(created_entries).cloned().collect())
    }

    fn read_existing_directory(&self, real_path: &str) -> Result<DirectoryEntries, TraversalError> {
        self.consume_budget(TRAVERSAL_DIRECTORY_COST + real_path.len() / TRAVERSAL_BYTES_PER_COST)?;
        let cached_entries = self.directory_cache.0.borrow().get(real_path).cloned();
        let entries = match cached_entries {
            Some(entries) => entries,
            None => {
                let file_system = self.fs_cache.environment.file_system;
                let entries = file_system.list_entries(&format!("{real_path}/"), self.budget.remaining() + 1);
                entries.ok_or_else(|| TraversalError::UnreadableDirectory(real_path.to_owned()))?.into()
            }
        };
        // A truncated list exceeds the budget, so it is never cached.
        self.consume_budget(entries.len())?;
        self.directory_cache.0.borrow_mut().entry(real_path.to_owned()).or_insert_with(|| Rc::clone(&entries));
        Ok(entries)
    }

    /// Returns `None` if `path` does not exist. It is an error if `path` is not a regular file of at most `max_bytes`.
    pub fn read_file(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>, TraversalError> {
        let real_path = self.resolve_path(path)?;
        if self.get_file_kind(&real_path)? == FileKind::Missing {
            return Ok(None);
        }
        self.consume_budget(TRAVERSAL_DIRECTORY_COST)?;
        let bytes = self.fs_cache.environment.file_system.read_regular_file(&real_path, max_bytes);
        let bytes = bytes.ok_or_else(|| TraversalError::UnreadableFile(path.to_owned()))?;
        self.consume_budget(bytes.len() / TRAVERSAL_BYTES_PER_COST)?;
        Ok(Some(bytes))
    }
}
