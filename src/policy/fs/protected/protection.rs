//! Decides whether a file access is protected.

use super::names::{CREDENTIAL_FILE_NAMES, classify_credential_file};
use super::{relocated, standard};
use crate::policy::base::limits::PROTECTED_FILTER_COST;
use crate::policy::fs::access::{AccessKind, FileAccess};
use crate::policy::fs::cache::FileSystemCache;
use crate::policy::fs::environment::Environment;
use crate::policy::fs::file_system::FileKind;
use crate::policy::fs::resolved_path::ResolvedPath;

/// The reason that an access is protected.
#[derive(Debug)]
pub enum Protection {
    /// Only a rule that spells out this name, at its position in the path, allows the access.
    Name(String),
    /// The access is recursive and includes protected paths. No pattern allows it.
    Directory,
    /// The path is unresolved, so it can be a protected path.
    Unknown,
}

impl FileAccess {
    pub fn get_protection(&self, fs_cache: &FileSystemCache) -> Option<Protection> {
        let (environment, path) = (fs_cache.environment, self.resolve_path(fs_cache));
        if !path.is_resolved() {
            // A literal path whose lookup failed can denote any file.
            let is_literal = !self.target.is_dynamic() && self.kind != AccessKind::Metadata;
            return (is_literal || matches!(self.kind, AccessKind::Read | AccessKind::Write))
                .then_some(Protection::Unknown);
        }
        if let Some(name) = find_name_in_aliases(path, self.kind, environment) {
            // A Python virtual environment is often a directory named `.env`.
            let is_directory = || fs_cache.get_file_kind(&path.real_paths[0]) == Some(FileKind::Directory);
            if name != ".env" || !is_directory() {
                return Some(Protection::Name(name.to_owned()));
            }
        }
        let traversal = self.traversal.as_ref()?;
        let is_working_tree_write =
            traversal.skips_git_directory && self.kind == AccessKind::Write && environment.is_in_workspace(path);
        let is_name_search = traversal.is_name_search && self.kind == AccessKind::Metadata;
        let contains_protected_paths = |root: &String| {
            standard::contains_protected_paths(root, self.kind, fs_cache)
                || relocated::contains_protected_paths(root, self.kind, fs_cache)
        };
        if !is_working_tree_write && !is_name_search && path.aliases.iter().any(contains_protected_paths) {
            return Some(Protection::Directory);
        }
        let filter_cost = self.iter_filters().map(|filter| PROTECTED_FILTER_COST + filter.len()).sum();
        if fs_cache.consume_budget(filter_cost).is_none() {
            return Some(Protection::Unknown);
        }
        find_filtered_name(self, fs_cache).map(|name| Protection::Name(name.to_owned()))
    }
}

/// Returns the protected name that a filter of `access` selects.
fn find_filtered_name<'a>(access: &'a FileAccess, fs_cache: &FileSystemCache<'a>) -> Option<&'a str> {
    let kind = if access.kind == AccessKind::Write { AccessKind::Write } else { AccessKind::Read };
    let mut examples = access.get_filter_examples(fs_cache).iter();
    examples.find_map(|example| find_name_in_aliases(example, kind, fs_cache.environment)).or_else(|| {
        let is_selected = |name: &&str| access.kind == AccessKind::Read && access.filters_select_name(name);
        classify_credential_file(CREDENTIAL_FILE_NAMES.into_iter().find(is_selected)?)
    })
}

fn find_name_in_aliases<'a>(path: &'a ResolvedPath, kind: AccessKind, environment: &'a Environment) -> Option<&'a str> {
    // If a relocated directory is a symlink, a rule mentions the name that the call uses, which is in the last alias.
    (path.aliases.iter().find_map(|alias| find_standard_name(alias, kind, environment)))
        .or_else(|| path.aliases.iter().rev().find_map(|alias| find_relocated_name(alias, kind, environment)))
}

/// Returns the value of `Protection::Name` for an access of `kind` to `alias`, which is an absolute path folded by
/// `Platform::fold_path`. It neither allocates nor accesses the file system.
pub fn find_protected_name<'a>(alias: &'a str, kind: AccessKind, environment: &'a Environment) -> Option<&'a str> {
    find_standard_name(alias, kind, environment).or_else(|| find_relocated_name(alias, kind, environment))
}

fn find_standard_name<'a>(alias: &'a str, kind: AccessKind, environment: &Environment) -> Option<&'a str> {
    (can_read_path(kind).then(|| standard::find_read_protected_name(alias, kind, environment)).flatten())
        .or_else(|| can_write_path(kind).then(|| standard::find_write_protected_name(alias, environment))?)
}

fn find_relocated_name<'a>(alias: &'a str, kind: AccessKind, environment: &'a Environment) -> Option<&'a str> {
    (can_read_path(kind).then(|| relocated::find_read_protected_name(alias, kind, environment)).flatten())
        .or_else(|| can_write_path(kind).then(|| relocated::find_write_protected_name(alias, environment))?)
}

fn can_read_path(kind: AccessKind) -> bool {
    kind != AccessKind::Write
}

fn can_write_path(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::Write | AccessKind::Unknown)
}

impl Environment {
    /// Lists the paths at fixed locations that are protected from an access of `kind`, whether or not they exist. It
    /// omits the names that are protected in any directory.
    pub fn list_protected_paths(&self, kind: AccessKind) -> Vec<String> {
        standard::iter_protected_paths(kind, self).chain(relocated::iter_protected_paths(kind, self)).collect()
    }
}
