//! Accumulates an `Inventory`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::resolution::{Resolution, find_unsearchable_directory, list_entries, resolve_path};
use crate::error::Result;
use crate::sandbox::config::{SandboxConfig, create_unavailable_error};
use crate::sandbox::request::{Inventory, Origin, PathKind, PathRequest, Symlink, UntrustedPath, WatchDepth};

pub struct Collector<'a> {
    pub config: &'a SandboxConfig,
    env: &'a BTreeMap<String, String>,
    pub inventory: Inventory,
    pub warnings: Vec<String>,
    /// The real paths of the directories that are searched for restricted paths.
    pub traversal_roots: BTreeSet<PathBuf>,
    /// Paths that are tested against the restrictions without their descendants.
    pub probed_paths: BTreeSet<PathBuf>,
    /// The root of the work tree that contains `cwd`, unless it also contains a home directory.
    pub repository_root: Option<PathBuf>,
}

impl<'a> Collector<'a> {
    pub fn new(config: &'a SandboxConfig, env: &'a BTreeMap<String, String>) -> Self {
        let (inventory, warnings, traversal_roots, probed_paths) = Default::default();
        Self { config, env, inventory, warnings, traversal_roots, probed_paths, repository_root: None }
    }

    /// The CLI's environment variables that are not blank.
    pub fn iter_variables(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|(_, value)| !value.trim().is_empty())
    }

    pub fn get_variable(&self, name: &str) -> Option<&'a str> {
        self.iter_variables().find(|(candidate, _)| *candidate == name).map(|(_, value)| value)
    }

    pub fn list_paths(&self, has_expected_origin: impl Fn(&Origin) -> bool) -> Vec<PathBuf> {
        let requests = self.inventory.requests.iter().filter(|request| has_expected_origin(&request.origin));
        requests.map(|request| request.path.clone()).collect()
    }

    pub fn contains_home_directory(&self, directory: &Path) -> bool {
        self.config.home_directories.iter().any(|home| home.starts_with(directory))
    }

    pub fn is_in_write_grant(&self, path: &Path) -> bool {
        self.inventory.requests.iter().any(|request| request.origin.is_write_grant() && path.starts_with(&request.path))
    }

    /// Whether the repository, or an agent in an earlier session, can have created `path`.
    pub fn is_untrusted(&self, path: &Path) -> bool {
        self.is_in_write_grant(path) || self.repository_root.as_ref().is_some_and(|root| path.starts_with(root))
    }

    pub fn find_untrusted_symlink(&self, resolution: &Resolution) -> Option<PathBuf> {
        resolution.symlinks.iter().map(|(symlink, _)| symlink).find(|symlink| self.is_untrusted(symlink)).cloned()
    }

    pub fn add_untrusted_path(&mut self, real_path: PathBuf, description: String) {
        self.inventory.untrusted_paths.push(UntrustedPath { real_path, description });
    }

    pub fn add_watched_directory(&mut self, directory: PathBuf, depth: WatchDepth) {
        let current_depth = self.inventory.watched_directories.entry(directory).or_default();
        *current_depth = depth.max(*current_depth);
    }

    pub fn probe_entries(&mut self, directory: &Path) -> Result<()> {
        if !directory.is_dir() {
            return Ok(());
        }
        self.probed_paths.extend(list_entries(directory)?.iter().map(DirEntry::path));
        self.add_watched_directory(directory.to_owned(), WatchDepth::Entries);
        Ok(())
    }

    pub fn add_resolution(&mut self, Resolution { real_path, kind, symlinks }: Resolution, origin: Origin) -> PathBuf {
        let to_symlink = |(path, target)| Symlink { path, target, origin: origin.clone() };
        self.inventory.symlinks.extend(symlinks.into_iter().map(to_symlink));
        self.inventory.requests.push(PathRequest { path: real_path.clone(), kind, origin });
        real_path
    }

    /// Adds `path` only if it exists, and returns its real path.
    pub fn add_optional_path(&mut self, path: &Path, origin: Origin) -> Option<PathBuf> {
        let resolution = resolve_path(path).ok().filter(|resolution| resolution.kind != PathKind::Missing)?;
        Some(self.add_resolution(resolution, origin))
    }

    /// Adds `path` whether or not it exists.
    pub fn add_restriction(&mut self, path: &Path, origin: Origin) -> Result<()> {
        match resolve_path(path) {
            Ok(resolution) if resolution.real_path.parent().is_none() && origin.is_restriction() => {
                let restriction = origin.describe_restriction();
                // The root is read-only by default, and nothing could run if it were masked.
                if !matches!(origin, Origin::WriteDenyRule(_)) {
                    let cause = format!("{} is {restriction}, and resolves to the root directory", path.display());
                    return Err(create_unavailable_error(cause));
                }
                self.add_resolution(resolution, origin);
            }
            Ok(resolution) => _ = self.add_resolution(resolution, origin),
            Err(error) => {
                // A sandboxed program could make the directory searchable with `chmod`, so the directory is masked.
                if let Some(directory) = find_unsearchable_directory(path) {
                    self.add_resolution(directory, Origin::Unlistable);
                    return Ok(());
                }
                let cause =
                    format!("{} is {}, and cannot be resolved: {error}", path.display(), origin.describe_restriction());
                return Err(create_unavailable_error(cause));
            }
        }
        Ok(())
    }
}
