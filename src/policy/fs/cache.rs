//! One evaluation's view of the file system.

use super::environment::Environment;
use super::file_system::FileKind;
use super::hard_links::HardLinkFinder;
use super::metered::MeteredFileSystem;
use super::path::{normalize_path, strip_directory_prefix};
use super::resolve::resolve_symlinks;
use super::resolved_path::ResolvedPath;
use crate::policy::base::Platform;
use crate::policy::base::limits::MAX_LOOKUPS;

/// Caches lookups and limits them to `MAX_LOOKUPS`. A result of `None` means that the answer is unknown.
pub struct FileSystemCache<'a> {
    pub environment: &'a Environment,
    pub(super) metered: MeteredFileSystem,
    pub(super) hard_links: HardLinkFinder,
}

impl<'a> FileSystemCache<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            metered: MeteredFileSystem::new(environment.file_system, MAX_LOOKUPS),
            hard_links: HardLinkFinder::default(),
        }
    }

    /// Creates a cache in which every lookup fails, so every path is unresolved.
    pub fn without_file_system(environment: &'a Environment) -> Self {
        Self {
            environment,
            metered: MeteredFileSystem::new(environment.file_system, 0),
            hard_links: HardLinkFinder::default(),
        }
    }

    /// Charges `steps` of computation. On `None`, the caller must treat its result as unknown.
    pub fn consume_budget(&self, steps: usize) -> Option<()> {
        self.metered.step_budget.consume_units_or_exhaust(steps)
    }

    /// Does not follow a symlink in the last segment of `path`.
    pub fn get_file_kind(&self, path: &str) -> Option<FileKind> {
        self.metered.get_file_kind(path)
    }

    /// Returns the kind of the file that `path` resolves to.
    pub fn get_target_kind(&self, path: &str) -> Option<FileKind> {
        let real_path = self.resolve_path(path)?;
        if real_path.is_empty() { Some(FileKind::Directory) } else { self.get_file_kind(&real_path) }
    }

    /// Returns the entries of `directory`, sorted by name.
    pub fn read_directory(&self, directory: &str) -> Option<Vec<(String, FileKind)>> {
        self.metered.read_directory(directory)
    }

    pub fn read_symlink(&self, path: &str) -> Option<String> {
        self.metered.read_symlink(path)
    }

    /// Returns `None` if `path` is not a regular file of at most `max_bytes`.
    pub fn read_file(&self, path: &str, max_bytes: usize) -> Option<Vec<u8>> {
        self.metered.get_file_kind(path)?;
        self.metered.file_system.read_regular_file(path, max_bytes)
    }

    pub fn locate_path(&self, absolute_path: &str) -> ResolvedPath {
        let normalized = normalize_path(absolute_path);
        let candidates =
            if absolute_path.contains("..") { &[absolute_path, &normalized][..] } else { &[normalized.as_str()] };
        let mut real_paths: Vec<_> =
            candidates.iter().map(|path| self.resolve_path(path)).collect::<Option<_>>().unwrap_or_default();
        real_paths.dedup();
        let distinct_paths = real_paths.iter().filter(|&path| *path != normalized).chain([&normalized]);
        let aliases = distinct_paths.map(|path| self.environment.platform.fold_path(path).into_owned()).collect();
        ResolvedPath::new(absolute_path.to_owned(), real_paths, aliases)
    }

    /// Starts at `cwd` or a home directory if it contains `path`, which avoids a lookup for each of its ancestors.
    pub fn resolve_path(&self, path: &str) -> Option<String> {
        self.metered.consume_path_budget(path)?;
        let mut bases = [&self.environment.cwd].into_iter().chain(&self.environment.home_directories);
        match bases.find_map(|base| Some((base, strip_directory_prefix(&base.written, path)?))) {
            Some((base, rest)) => resolve_symlinks(&base.real, rest, &self.metered),
            // A lookup of a UNC path would open a connection to its host.
            None if self.environment.platform == Platform::Windows && path.starts_with("//") => None,
            None => resolve_symlinks("", path, &self.metered),
        }
    }
}
