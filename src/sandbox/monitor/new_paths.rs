//! Finds the restricted paths that appear after the traversal, and that therefore have no mount.
//!
//! A new secret is a violation only if the host wrote it. The kernel does not tell an unprivileged process who wrote a
//! file, so a file is the agent's if it is in a writable directory and was written while a call was running. New
//! configuration is a violation whoever wrote it, because the agent can write it and it runs outside the sandbox.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::new_repository::NewRepository;
use super::system::{FileVersion, Notifier};
use super::violation::{describe_change, describe_inspection_error};
use super::watcher::{Changes, DirectoryWatcher};
use crate::policy::{EntryClassifier, Policy, RestrictionKind};
use crate::sandbox::inventory::{is_missing_error, resolve_path};
use crate::sandbox::plan::{Access, MountPlan};
use crate::sandbox::request::{Inventory, Origin, PathKind, WatchDepth};

const GIT_ENTRY_NAME: &str = ".git";
/// Package managers fill these directories with other projects' files, which are neither the host's secrets nor its
/// configuration.
const DEPENDENCY_DIRECTORIES: [&str; 3] = ["node_modules", "site-packages", "dbt_packages"];
/// Bounds the number of entries that one check inspects.
const MAX_INSPECTED_ENTRY_COUNT: usize = 4_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Agent,
    Host,
}

/// What the entries of a watched directory inherit from it.
#[derive(Clone, Default)]
struct Scope {
    /// The plan has real paths, and the protected list may name the directory through a symlink.
    real_path: PathBuf,
    depth: WatchDepth,
    /// A restriction of a new directory, which applies only to the host's files.
    restriction: Option<Origin>,
    is_configuration: bool,
    is_in_new_repository: bool,
}

pub struct NewPathTracker {
    watcher: DirectoryWatcher<Scope>,
    /// The paths whose access the plan has decided.
    planned_paths: BTreeSet<PathBuf>,
    /// The paths at fixed locations that are protected from reads.
    protected_locations: BTreeSet<PathBuf>,
    /// The directories that were searched at launch, until the first check starts their watches. That keeps the cost
    /// of the watches out of opening a session.
    unwatched_directories: BTreeMap<PathBuf, WatchDepth>,
    start_time: SystemTime,
    /// The size and the modification time of each restricted file that the agent has written.
    agent_files: HashMap<PathBuf, (u64, Option<SystemTime>)>,
    repositories: BTreeMap<PathBuf, NewRepository>,
    /// Describes the first violation.
    pub violation: Option<String>,
    /// Describes the first protected path that came with a clone or a worktree, which does not end the session.
    pub notice: Option<String>,
}

/// The state of one check.
struct Inspection<'a> {
    plan: &'a MountPlan,
    classifier: EntryClassifier<'a>,
    author: Author,
    pending_directories: BTreeSet<PathBuf>,
    /// The directories that this check has found to be created or renamed.
    new_directories: BTreeSet<PathBuf>,
}

impl NewPathTracker {
    /// `start_time` precedes the traversal. Without a `notifier`, every check polls every directory.
    pub fn new(inventory: Inventory, start_time: SystemTime, notifier: Option<Notifier>) -> Self {
        let is_planned = |origin: &Origin| {
            origin.is_restriction() || matches!(origin, Origin::Private | Origin::Connection | Origin::CliData)
        };
        let requests =
            inventory.requests.into_iter().filter(|it| it.kind != PathKind::Missing && is_planned(&it.origin));
        let symlinks = inventory.symlinks.into_iter().filter(|symlink| is_planned(&symlink.origin));
        Self {
            watcher: DirectoryWatcher::new(notifier),
            planned_paths: requests.map(|request| request.path).chain(symlinks.map(|symlink| symlink.path)).collect(),
            protected_locations: inventory.protected_locations,
            unwatched_directories: inventory.watched_directories,
            start_time,
            agent_files: HashMap::new(),
            repositories: BTreeMap::new(),
            violation: None,
            notice: None,
        }
    }

    /// Whether this tracker decides about `path`, which did not exist at launch, instead of any new file there being a
    /// violation. That applies to `git init`, and to the agent's own files under a deny rule on reads. Must precede
    /// the first check.
    pub fn is_responsible_for(&self, path: &Path, restriction: &Origin, policy: &Policy) -> bool {
        let is_watched = || {
            let is_excluded = |ancestor: &Path| is_dependency_directory(ancestor) || ancestor.ends_with(GIT_ENTRY_NAME);
            let depth = path.ancestors().find(|it| it.exists()).and_then(|it| self.unwatched_directories.get(it));
            depth >= Some(&WatchDepth::Subdirectory) && !path.ancestors().skip(1).any(is_excluded)
        };
        match restriction {
            Origin::WriteProtected => path.ends_with(GIT_ENTRY_NAME) && is_watched(),
            // The rule may name a symlink to `path`.
            Origin::ReadDenyRule(_) => {
                let restrictions = policy.get_path_rules().create_classifier().list_restrictions(path, true);
                restrictions.iter().any(|kind| matches!(kind, RestrictionKind::ReadDenyRule(_))) && is_watched()
            }
            _ => false,
        }
    }

    /// Returns the directories that may have changed between the traversal and the start of their watch.
    fn start_watches(&mut self, plan: &MountPlan) -> BTreeSet<PathBuf> {
        let mut changed_directories = BTreeSet::new();
        // A directory sorts before its descendants.
        for (directory, depth) in std::mem::take(&mut self.unwatched_directories) {
            let is_parent_watched = || directory.parent().is_some_and(|parent| self.watcher.get(parent).is_some());
            let is_watched = !directory.ends_with(GIT_ENTRY_NAME)
                && (depth != WatchDepth::Subdirectory || (is_parent_watched() && !is_dependency_directory(&directory)));
            let real_path =
                if depth < WatchDepth::Subdirectory { get_real_path(&directory) } else { directory.clone() };
            if is_watched && is_visible(plan, &real_path) {
                self.watcher.add_directory(&directory, Scope { real_path, depth, ..Scope::default() });
                let has_changed = FileVersion::from_path_unchanged_since(&directory, self.start_time).is_none();
                changed_directories.extend(has_changed.then_some(directory));
            }
        }
        changed_directories
    }

    pub fn take_changes(&mut self, plan: &MountPlan) -> Changes {
        let changed_directories = self.start_watches(plan);
        let mut changes = self.watcher.take_changes();
        changes.directories.extend(changed_directories);
        if self.watcher.is_polling() {
            changes.entries.extend(self.agent_files.keys().cloned());
        }
        changes
    }

    /// Sets `violation` and `notice`. `author` wrote the changes in the writable directories.
    pub fn inspect_changes(&mut self, changes: Changes, author: Author, plan: &MountPlan, policy: &Policy) {
        if !changes.entries.is_empty() || !changes.directories.is_empty() {
            let classifier = policy.get_path_rules().create_classifier();
            let (pending_directories, new_directories) = (changes.directories, BTreeSet::new());
            let mut inspection = Inspection { plan, classifier, author, pending_directories, new_directories };
            if let Err(cause) = self.inspect_entries(&changes.entries, &mut inspection) {
                self.violation.get_or_insert(cause);
            }
        }
        for (git_directory, repository) in &mut self.repositories {
            let cause = match repository.find_executed_file(git_directory) {
                Ok(file) => {
                    file.map(|file| describe_change(&file, &Origin::Configuration, "can make Git run a program"))
                }
                Err(error) => Some(describe_inspection_error(git_directory, &error)),
            };
            self.violation = self.violation.take().or(cause);
        }
    }

    /// Also inspects the pending directories. An error describes a violation.
    fn inspect_entries(&mut self, entries: &BTreeSet<PathBuf>, inspection: &mut Inspection) -> Result<(), String> {
        for path in entries {
            match path.symlink_metadata() {
                Ok(metadata) => self.inspect_entry(path, metadata.file_type(), inspection)?,
                Err(error) if is_inaccessible_error(&error) => _ = self.agent_files.remove(path),
                Err(error) => return Err(describe_inspection_error(path, &error)),
            }
        }
        let mut entry_count = 0;
        while let Some(directory) = inspection.pending_directories.pop_first() {
            let entries = match list_typed_entries(&directory) {
                Err(error) if is_inaccessible_error(&error) => continue,
                entries => entries.map_err(|error| describe_inspection_error(&directory, &error))?,
            };
            entry_count += entries.len();
            if entry_count > MAX_INSPECTED_ENTRY_COUNT {
                return Err(format!(
                    "more than {MAX_INSPECTED_ENTRY_COUNT} files are new, such as those in {directory:?}"
                ));
            }
            let is_new = inspection.new_directories.contains(&directory);
            for (path, file_type) in entries {
                // A subdirectory that was there before reports its own changes.
                if is_new || !file_type.is_dir() || self.watcher.get(&path).is_none() {
                    self.inspect_entry(&path, file_type, inspection)?;
                }
            }
        }
        Ok(())
    }

    fn inspect_entry(&mut self, path: &Path, file_type: FileType, inspection: &mut Inspection) -> Result<(), String> {
        let Some(mut scope) = path.parent().and_then(|parent| self.watcher.get(parent)).cloned() else { return Ok(()) };
        let is_at_location =
            self.protected_locations.range(path.to_owned()..).next().is_some_and(|it| it.starts_with(path));
        scope.real_path.extend(path.file_name());
        if self.planned_paths.contains(&scope.real_path)
            || (scope.depth == WatchDepth::ProtectedLocations && !is_at_location)
        {
            return Ok(());
        }
        // A symlink is followed only to a fixed location, as from `~/.config` into a dotfiles directory.
        let is_directory = file_type.is_dir() || (file_type.is_symlink() && is_at_location && path.is_dir());
        for kind in inspection.classifier.list_restrictions(path, is_directory) {
            let is_writable = inspection.plan.get_access(&scope.real_path) == Access::ReadWrite;
            match kind {
                RestrictionKind::ReadDenyRule(rule) => scope.restriction = Some(Origin::ReadDenyRule(rule)),
                RestrictionKind::ReadProtected => scope.restriction = Some(Origin::ReadProtected),
                RestrictionKind::WriteDenyRule(rule) if is_writable => {
                    scope.restriction.get_or_insert(Origin::WriteDenyRule(rule));
                }
                RestrictionKind::WriteProtected => scope.is_configuration = is_writable,
                RestrictionKind::NotWriteProtected => scope.is_configuration = false,
                _ => {}
            }
        }
        if path.ends_with(GIT_ENTRY_NAME) && file_type.is_dir() {
            if scope.is_configuration {
                self.repositories.entry(path.to_owned()).or_default();
            }
        } else if is_directory {
            if file_type.is_symlink() {
                scope.real_path = get_real_path(path);
            }
            self.add_new_directory(path, scope, is_at_location, inspection);
        } else if scope.is_configuration {
            let cause = describe_change(path, &Origin::WriteProtected, "was created after the launch");
            if !scope.is_in_new_repository {
                return Err(cause);
            }
            self.notice.get_or_insert(cause);
        } else if let Some(restriction) = &scope.restriction {
            self.inspect_restricted_file(&scope.real_path, restriction, inspection)?;
        }
        Ok(())
    }

    fn add_new_directory(&mut self, path: &Path, mut scope: Scope, is_at_location: bool, inspection: &mut Inspection) {
        scope.depth = match scope.depth {
            _ if is_dependency_directory(path) || !is_visible(inspection.plan, &scope.real_path) => return,
            WatchDepth::Root | WatchDepth::Subdirectory => WatchDepth::Subdirectory,
            _ if scope.restriction.is_some() => WatchDepth::Subdirectory,
            _ if is_at_location => WatchDepth::ProtectedLocations,
            _ => return,
        };
        inspection.new_directories.insert(path.to_owned());
        scope.is_in_new_repository |= path.join(GIT_ENTRY_NAME).symlink_metadata().is_ok();
        self.watcher.add_directory(path, scope);
        inspection.pending_directories.insert(path.to_owned());
    }

    fn inspect_restricted_file(
        &mut self,
        path: &Path,
        restriction: &Origin,
        inspection: &Inspection,
    ) -> Result<(), String> {
        // A dangling symlink exposes nothing, and neither does one to a file that has a mount.
        let (Ok(metadata), Ok(resolution)) = (path.metadata(), resolve_path(path)) else { return Ok(()) };
        if self.planned_paths.contains(&resolution.real_path) || !is_visible(inspection.plan, &resolution.real_path) {
            return Ok(());
        }
        let version = (metadata.len(), metadata.modified().ok());
        if inspection.author == Author::Agent && inspection.plan.get_access(path) == Access::ReadWrite {
            self.agent_files.insert(path.to_owned(), version);
        } else if self.agent_files.get(path) != Some(&version) {
            return Err(describe_change(path, restriction, "was written after the launch, and not by a tool call"));
        }
        Ok(())
    }
}

fn get_real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_dependency_directory(path: &Path) -> bool {
    DEPENDENCY_DIRECTORIES.iter().any(|name| path.ends_with(name))
}

fn is_visible(plan: &MountPlan, path: &Path) -> bool {
    matches!(plan.get_access(path), Access::ReadWrite | Access::ReadOnly)
}

/// A directory without read permission cannot be watched, so it is polled, and listed again when its mode changes.
fn is_inaccessible_error(error: &io::Error) -> bool {
    is_missing_error(error) || error.kind() == ErrorKind::PermissionDenied
}

fn list_typed_entries(directory: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))).collect())
}
