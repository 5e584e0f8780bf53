//! File system access that is cached and charged to a budget.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::file_system::{FileId, FileKind, FileSystem};
use crate::policy::base::budget::Budget;
use crate::policy::base::limits::{
    BYTES_PER_LOOKUP, CACHE_QUERY_COST, DIRECTORY_OPEN_COST, ENTRIES_PER_LOOKUP, MAX_CACHED_DIRECTORY_ENTRIES,
    MAX_STEPS, RESERVED_LOOKUPS,
};

/// Each method returns `None` after an I/O error or when a budget is exhausted.
pub struct MeteredFileSystem {
    pub file_system: &'static dyn FileSystem,
    pub step_budget: Budget,
    lookup_budget: Budget,
    file_kinds: RefCell<HashMap<String, FileKind>>,
    /// The paths in `file_kinds` that have several hard links.
    shared_ids: RefCell<HashMap<String, FileId>>,
    /// The directories whose listing supplied entries of `file_kinds`, which `shared_ids` does not cover.
    listed_directories: RefCell<HashSet<String>>,
}

impl MeteredFileSystem {
    pub fn new(file_system: &'static dyn FileSystem, max_lookups: usize) -> Self {
        Self {
            file_system,
            step_budget: Budget::new(MAX_STEPS),
            lookup_budget: Budget::new(max_lookups),
            file_kinds: RefCell::default(),
            shared_ids: RefCell::default(),
            listed_directories: RefCell::default(),
        }
    }

    /// Charges for the length of `path`, whether or not processing it needs a system call.
    pub fn consume_path_budget(&self, path: &str) -> Option<()> {
        self.lookup_budget.consume_units(path.len() / BYTES_PER_LOOKUP)
    }

    pub fn get_file_kind(&self, path: &str) -> Option<FileKind> {
        self.consume_path_budget(path)?;
        self.step_budget.consume_units_or_exhaust(CACHE_QUERY_COST)?;
        if let Some(&kind) = self.file_kinds.borrow().get(path) {
            return Some(kind);
        }
        self.lookup_budget.consume_units(1)?;
        let (kind, shared_id) = self.file_system.get_file_status(path)?;
        if let Some(id) = shared_id {
            self.shared_ids.borrow_mut().insert(path.to_owned(), id);
        }
        self.file_kinds.borrow_mut().insert(path.to_owned(), kind);
        Some(kind)
    }

    /// The ID of `path` if it has several hard links. `get_file_kind` must have been called with `path`.
    pub fn get_shared_id(&self, path: &str) -> Option<FileId> {
        let listed_directories = self.listed_directories.borrow();
        if !listed_directories.is_empty() && listed_directories.contains(path.rsplit_once('/')?.0) {
            return self.file_system.get_file_status(path)?.1;
        }
        self.shared_ids.borrow().get(path).copied()
    }

    pub fn read_symlink(&self, path: &str) -> Option<String> {
        self.lookup_budget.consume_units(1)?;
        self.file_system.read_symlink(path)
    }

    pub fn read_directory(&self, directory: &str) -> Option<Vec<(String, FileKind)>> {
        let lookup_cost = 1 + directory.len() / BYTES_PER_LOOKUP;
        let available_lookups = self.lookup_budget.remaining().checked_sub(RESERVED_LOOKUPS)? / lookup_cost;
        let max_entries = available_lookups.checked_sub(DIRECTORY_OPEN_COST)? * ENTRIES_PER_LOOKUP;
        let entries = self.file_system.read_directory(&format!("{directory}/"), max_entries);
        let entry_count = entries.as_ref().map_or(max_entries, Vec::len);
        self.lookup_budget.consume_units(lookup_cost * (DIRECTORY_OPEN_COST + entry_count / ENTRIES_PER_LOOKUP))?;
        let mut entries = entries?;
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        // The caller usually resolves the entries that a glob matches next.
        if entries.len() <= MAX_CACHED_DIRECTORY_ENTRIES {
            let file_kinds = entries.iter().map(|(name, kind)| ([directory, "/", name].concat(), *kind));
            self.file_kinds.borrow_mut().extend(file_kinds);
            self.listed_directories.borrow_mut().insert(directory.to_owned());
        }
        Some(entries)
    }
}
