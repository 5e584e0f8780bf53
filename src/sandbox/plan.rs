//! Computes the mounts from an `Inventory`. This module performs no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::config::{create_path_error, create_unavailable_error};
use super::request::{Inventory, Origin, PathKind, PathRequest, Symlink, UntrustedPath};
use crate::error::Result;

/// bubblewrap parses the mount table once for each mount, so its start-up time is quadratic in their number.
pub const MAX_MOUNT_COUNT: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    /// The host's files are replaced with an empty, writable directory.
    Private,
    Masked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub access: Access,
    pub is_directory: bool,
    /// The restriction that the mount enforces. `None` if it grants access.
    pub restriction: Option<Origin>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct MountPlan {
    /// The mounts over a read-only root. A directory sorts immediately before its descendants.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// Writable directories that contain a restricted path. Renaming one would move that path away from its rule.
    pub pinned_directories: BTreeSet<PathBuf>,
    /// The targets of the symlinks that a private or masked directory hides, and that must be recreated.
    pub recreated_symlinks: BTreeMap<PathBuf, PathBuf>,
    /// Restricted paths that do not exist, and therefore cannot be mounted over.
    pub missing_paths: BTreeMap<PathBuf, Origin>,
    /// Symlinks to restricted paths. A symlink cannot be mounted over.
    pub watched_symlinks: Vec<Symlink>,
    pub warnings: Vec<String>,
}

/// The state of the protected list for one kind of access. `Lifted` also applies to the protected paths below.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ProtectionState {
    #[default]
    None,
    Active,
    Lifted,
}

/// The result of the requests for a path and for its ancestors. The default is the read-only root.
#[derive(Clone, Copy, Default)]
struct PathState<'a> {
    is_private: bool,
    is_in_deny_read: bool,
    is_write_granted: bool,
    is_configuration: bool,
    read_protection: ProtectionState,
    write_protection: ProtectionState,
    read_rule: Option<&'a Origin>,
    write_rule: Option<&'a Origin>,
}

impl ProtectionState {
    fn replace_if_equal(&mut self, expected: Self, replacement: Self) {
        if *self == expected {
            *self = replacement;
        }
    }
}

impl<'a> PathState<'a> {
    fn apply_origin(&mut self, origin: &'a Origin) {
        use ProtectionState::{Active, Lifted};
        match origin {
            Origin::NotWriteProtected => self.write_protection = ProtectionState::None,
            Origin::WriteProtected => self.write_protection.replace_if_equal(ProtectionState::None, Active),
            Origin::ReadProtected => self.read_protection.replace_if_equal(ProtectionState::None, Active),
            Origin::Dependency => self.is_private = false,
            Origin::CliDependency => self.reveal_path(),
            Origin::AllowRule { covers_subtree } => {
                self.reveal_path();
                self.is_write_granted = true;
                if *covers_subtree {
                    self.write_protection.replace_if_equal(Active, Lifted);
                }
            }
            Origin::Private => (self.is_private, self.is_write_granted) = (true, false),
            Origin::Configuration => self.is_configuration = true,
            Origin::AllowRead => {
                self.reveal_path();
                self.read_protection.replace_if_equal(Active, Lifted);
            }
            Origin::Workspace => {
                self.reveal_path();
                (self.is_write_granted, self.is_configuration) = (true, false);
                self.write_protection.replace_if_equal(Active, Lifted);
            }
            Origin::DenyRead => self.is_in_deny_read = true,
            Origin::WriteDenyRule(_) => self.write_rule = Some(origin),
            Origin::ReadDenyRule(_) | Origin::Unlistable => self.read_rule = Some(origin),
            Origin::Connection => *self = Self { is_configuration: true, ..Self::default() },
            Origin::CliData => {
                let (read_protection, write_protection) = (Lifted, Lifted);
                *self = Self { is_write_granted: true, read_protection, write_protection, ..Self::default() };
            }
        }
    }

    fn reveal_path(&mut self) {
        (self.is_private, self.is_in_deny_read) = (false, false);
    }

    fn get_read_restriction(&self) -> Option<&'a Origin> {
        (self.read_rule.or(self.is_in_deny_read.then_some(&Origin::DenyRead)))
            .or((self.read_protection == ProtectionState::Active).then_some(&Origin::ReadProtected))
    }

    fn get_write_restriction(&self) -> Option<&'a Origin> {
        (self.write_rule.or(self.is_configuration.then_some(&Origin::Configuration)))
            .or((self.write_protection == ProtectionState::Active).then_some(&Origin::WriteProtected))
    }

    /// Returns the access, and the restriction that limits it.
    fn get_access(&self) -> (Access, Option<&'a Origin>) {
        match (self.get_read_restriction(), self.get_write_restriction()) {
            _ if self.is_private => (Access::Private, None),
            (Some(restriction), _) => (Access::Masked, Some(restriction)),
            _ if !self.is_write_granted => (Access::ReadOnly, None),
            (None, Some(restriction)) => (Access::ReadOnly, Some(restriction)),
            (None, None) => (Access::ReadWrite, None),
        }
    }
}

impl MountPlan {
    pub fn from_inventory(inventory: &Inventory) -> Result<Self> {
        let mut requests: Vec<_> = inventory.requests.iter().collect();
        requests.sort_by_key(|request| (&request.path, &request.origin));
        let (mut plan, mut states) = (Self::default(), BTreeMap::<&Path, PathState>::new());
        for path_requests in requests.chunk_by(|left, right| left.path == right.path) {
            let path = &path_requests[0].path;
            let mut state = path.ancestors().find_map(|ancestor| states.get(ancestor)).copied().unwrap_or_default();
            for request in path_requests {
                if request.origin == Origin::CliData && request.kind == PathKind::Directory {
                    reject_data_directory_restrictions(path_requests, &state)?;
                }
                state.apply_origin(&request.origin);
            }
            states.insert(path, state);
            if let (Access::Masked, Some(restriction)) = state.get_access() {
                if *path == inventory.cwd {
                    let restriction = restriction.describe_restriction();
                    let cause = format!("cwd {} would be masked, because it is {restriction}", path.display());
                    return Err(create_path_error("sandbox", cause));
                }
                plan.warn_of_overridden_requests(path_requests, restriction);
            }
            plan.add_path(path_requests, state.get_access());
        }
        inventory.untrusted_paths.iter().try_for_each(|path| plan.validate_untrusted_path(path))?;
        plan.add_symlinks(&inventory.symlinks);
        plan.pin_ancestors();
        plan.validate_mount_count()?;
        Ok(plan)
    }

    /// Returns the innermost mount that contains `path`, or `None` if that is the read-only root.
    pub fn find_mount(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|ancestor| self.mounts.get_key_value(ancestor))
    }

    pub fn get_access(&self, path: &Path) -> Access {
        self.find_mount(path).map_or(Access::ReadOnly, |(_, mount)| mount.access)
    }

    pub fn has_nested_entries(&self, directory: &Path) -> bool {
        let following_paths = (Bound::Excluded(directory), Bound::Unbounded);
        let next_mount = self.mounts.range::<Path, _>(following_paths).next().map(|(path, _)| path);
        let next_symlink = self.recreated_symlinks.range::<Path, _>(following_paths).next().map(|(path, _)| path);
        next_mount.into_iter().chain(next_symlink).any(|path| path.starts_with(directory))
    }

    /// The masked paths below which no file is visible.
    pub fn iter_masked_paths(&self) -> impl Iterator<Item = &Path> {
        let masks = self.mounts.iter().filter(|(_, mount)| mount.access == Access::Masked);
        masks.map(|(path, _)| path.as_path()).filter(|path| !self.has_nested_entries(path))
    }

    fn validate_untrusted_path(&self, UntrustedPath { real_path, description }: &UntrustedPath) -> Result<()> {
        let restriction = match self.find_mount(real_path).map(|(_, mount)| (mount.access, &mount.restriction)) {
            Some((Access::Masked, Some(restriction))) => restriction.describe_restriction(),
            Some((Access::Private, _)) => "in a private directory".to_owned(),
            _ => return Ok(()),
        };
        let cause = format!(
            "{description}, which the repository or the agent controls, so it cannot make {real_path:?} readable. That \
             path is {restriction}. If the CLI needs it, add it to sandbox.allowRead"
        );
        Err(create_path_error("sandbox", cause))
    }

    fn warn_of_overridden_requests(&mut self, requests: &[&PathRequest], restriction: &Origin) {
        if let Some(request) =
            requests.iter().find(|request| matches!(request.origin, Origin::AllowRead | Origin::Workspace))
        {
            let (path, restriction) = (request.path.display(), restriction.describe_restriction());
            self.warnings
                .push(format!("The sandbox masks {path} although an option lists it, because it is {restriction}."));
        }
    }

    /// Must be called for a directory before its descendants.
    fn add_path(&mut self, requests: &[&PathRequest], (access, restriction): (Access, Option<&Origin>)) {
        let (path, kind) = (&requests[0].path, requests[0].kind);
        let inherited_access = self.get_access(path);
        // A private directory inside another one is mounted so that it exists.
        let is_private_root =
            access == Access::Private && requests.iter().any(|request| request.origin == Origin::Private);
        // Below a private directory the host's file is absent, so it needs no mask.
        let is_hidden = access == Access::Masked && inherited_access == Access::Private;
        if (access == inherited_access && !is_private_root) || is_hidden {
            return;
        }
        let restriction = restriction.cloned();
        if kind != PathKind::Missing {
            self.mounts
                .insert(path.to_owned(), Mount { access, is_directory: kind == PathKind::Directory, restriction });
        } else if matches!(inherited_access, Access::ReadWrite | Access::ReadOnly) {
            self.missing_paths.extend(restriction.map(|restriction| (path.to_owned(), restriction)));
        }
    }

    fn add_symlinks(&mut self, symlinks: &[Symlink]) {
        for symlink in symlinks.iter().collect::<BTreeSet<_>>() {
            let is_restricted = symlink.origin.is_restriction() || symlink.origin == Origin::Connection;
            match self.get_access(&symlink.path) {
                Access::ReadWrite if is_restricted => self.watched_symlinks.push(symlink.clone()),
                Access::Private | Access::Masked if !symlink.origin.is_restriction() => {
                    self.recreated_symlinks.insert(symlink.path.clone(), symlink.target.clone());
                }
                _ => {}
            }
        }
        self.watched_symlinks.dedup_by(|left, right| left.path == right.path);
    }

    fn pin_ancestors(&mut self) {
        let restricted_paths = self.mounts.iter().filter(|(_, mount)| mount.restriction.is_some());
        let symlink_paths = self.watched_symlinks.iter().map(|symlink| &symlink.path);
        let paths = restricted_paths.map(|(path, _)| path).chain(symlink_paths);
        let ancestors = paths.flat_map(|path| path.ancestors().skip(1));
        // A mount point cannot be renamed, so it needs no pin.
        let can_be_renamed =
            |path: &&Path| self.get_access(path) == Access::ReadWrite && !self.mounts.contains_key(*path);
        self.pinned_directories = ancestors.filter(can_be_renamed).map(Path::to_owned).collect();
    }

    fn validate_mount_count(&self) -> Result<()> {
        let mount_count = self.mounts.len() + self.pinned_directories.len();
        if mount_count <= MAX_MOUNT_COUNT {
            return Ok(());
        }
        let mut paths_by_restriction = BTreeMap::<_, Vec<_>>::new();
        for (path, mount) in &self.mounts {
            paths_by_restriction
                .entry(mount.restriction.as_ref().unwrap_or(&Origin::Workspace))
                .or_default()
                .push(path);
        }
        let largest_group = paths_by_restriction.into_iter().max_by_key(|(_, paths)| paths.len());
        let detail = largest_group.filter(|(origin, _)| origin.is_restriction()).map(|(origin, paths)| {
            format!(" {} paths are {}, such as {}.", paths.len(), origin.describe_restriction(), paths[0].display())
        });
        Err(create_unavailable_error(format!(
            "it needs {mount_count} mounts, and the limit is {MAX_MOUNT_COUNT}.{} Restrict a directory instead of its \
             files, with a rule or with sandbox.denyRead",
            detail.unwrap_or_default()
        )))
    }
}

/// `state` has the restrictions that `Origin::CliData` would override. A `denyRead` entry for an ancestor is accepted,
/// because the more specific path takes precedence over it.
fn reject_data_directory_restrictions(requests: &[&PathRequest], state: &PathState) -> Result<()> {
    let path = requests[0].path.display();
    let find_origin =
        |expected: Origin| requests.iter().map(|request| &request.origin).find(|origin| **origin == expected);
    if find_origin(Origin::Unlistable).is_some() {
        let cause = format!("the CLI's data directory {path} cannot be searched. Set its mode to 0700");
        return Err(create_unavailable_error(cause));
    }
    let Some(restriction) = state.read_rule.or(state.write_rule).or(find_origin(Origin::DenyRead)) else {
        return Ok(());
    };
    let cause = format!(
        "the CLI must read and write its data directory {path}, which is {}. Restrict only other paths, or set \
         CORTEX_HOME in env to another directory",
        restriction.describe_restriction()
    );
    Err(create_path_error("sandbox", cause))
}
