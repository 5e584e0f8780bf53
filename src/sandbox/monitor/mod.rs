//! Detects the changes that a running sandbox cannot prevent: a lost mount, and a restricted path that was created.

mod new_paths;
mod new_repository;
#[cfg_attr(target_os = "linux", path = "system_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "system_unsupported.rs")]
mod system;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod violation;
mod watcher;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use new_paths::{Author, NewPathTracker};
use system::{FileVersion, NamespaceRoot, Notifier};
use violation::{create_violation_error, describe_change};

use super::config::{SandboxConfig, create_unavailable_error};
use super::diagnostics::explain_tool_failure;
use super::inventory::is_missing_error;
use super::launch::SandboxLaunch;
use super::plan::MountPlan;
use super::request::Origin;
use crate::error::Result;
use crate::policy::Policy;
use crate::sync::lock_mutex;

/// Bounds the search of a created directory. A larger directory is assumed to contain a restricted file.
const MAX_CREATED_ENTRY_COUNT: usize = 10_000;

pub struct SandboxMonitor {
    plan: MountPlan,
    policy: Policy,
    cwd: PathBuf,
    /// `None` if the sandbox exited before it could be inspected.
    root: Option<NamespaceRoot>,
    /// Only the session's thread locks this.
    directories: Mutex<BTreeMap<PathBuf, MonitoredDirectory>>,
    /// Only the session's thread locks this. `None` after `stop_monitoring`.
    new_paths: Mutex<Option<NewPathTracker>>,
    is_call_running: AtomicBool,
    /// A call has been running at some time since `new_paths` was last updated.
    has_call_run: AtomicBool,
}

/// The restricted entries of one directory.
#[derive(Default)]
struct MonitoredDirectory {
    mounts: Vec<(PathBuf, Origin)>,
    missing_paths: Vec<(PathBuf, Origin)>,
    /// The directory's version before the latest check, if that check's result holds until the version changes.
    verified_version: Option<FileVersion>,
}

impl SandboxMonitor {
    /// `init_pid` is the sandbox's init process, which must have completed its mounts or exited.
    pub fn new(launch: SandboxLaunch, config: &SandboxConfig, init_pid: Option<u32>) -> Result<Self> {
        let root = match init_pid.map(NamespaceRoot::from_pid).transpose() {
            Err(error) if is_missing_error(&error) => Ok(None),
            result => result,
        };
        let root =
            root.map_err(|error| create_unavailable_error(format!("its mounts cannot be inspected: {error}")))?;
        let cwd = fs::canonicalize(&config.cwd).unwrap_or_else(|_| config.cwd.clone());
        let (mut plan, policy) = (launch.plan, config.policy.clone());
        let new_paths = NewPathTracker::new(launch.inventory, launch.start_time, Notifier::new());
        plan.missing_paths.retain(|path, restriction| !new_paths.is_responsible_for(path, restriction, &policy));
        let (directories, new_paths) = (Mutex::new(group_by_directory(&plan)), Mutex::new(Some(new_paths)));
        let (is_call_running, has_call_run) = Default::default();
        Ok(Self { plan, policy, cwd, root, directories, new_paths, is_call_running, has_call_run })
    }

    /// Must be called before the CLI receives an allow. Returns whether the last running call has just ended, in which
    /// case `record_changes` must follow. Performs no I/O.
    pub fn set_call_running(&self, is_running: bool) -> bool {
        if self.is_call_running.swap(is_running, Ordering::SeqCst) == is_running {
            return false;
        }
        self.has_call_run.store(true, Ordering::SeqCst);
        !is_running
    }

    /// Attributes the files that were written since the previous call of this method to the agent or to the host.
    /// Describes the first violation among them or earlier ones. Blocks on file system access.
    pub fn record_changes(&self) -> Option<String> {
        let mut new_paths = lock_mutex(&self.new_paths);
        let Some(new_paths) = new_paths.as_mut() else { return Some("its CLI has exited".to_owned()) };
        // If a call ends while the changes are being read, the next ones can still be that call's.
        let was_running = self.is_call_running.load(Ordering::SeqCst);
        let changes = new_paths.take_changes(&self.plan);
        let has_run =
            self.has_call_run.swap(was_running, Ordering::SeqCst) || self.is_call_running.load(Ordering::SeqCst);
        new_paths.inspect_changes(
            changes,
            if has_run { Author::Agent } else { Author::Host },
            &self.plan,
            &self.policy,
        );
        new_paths.violation.clone()
    }

    /// Releases the watches. This blocks for some milliseconds, so it is not left to the thread that drops the session.
    pub fn stop_monitoring(&self) {
        lock_mutex(&self.new_paths).take();
    }

    pub fn get_warnings(&self) -> &[String] {
        &self.plan.warnings
    }

    pub fn list_masked_paths(&self) -> Vec<String> {
        self.plan.iter_masked_paths().filter_map(Path::to_str).map(str::to_owned).collect()
    }

    /// Returns a note for the agent if `output`, a tool's result as JSON, reports an error that the sandbox caused.
    /// Performs no I/O.
    pub fn explain_tool_failure(&self, output: &str, get_file_path: impl Fn() -> Option<String>) -> Option<String> {
        explain_tool_failure(&self.plan, &self.cwd, output, get_file_path)
    }

    /// Fails unless every restriction of the plan is still enforced. Blocks on file system access.
    pub fn verify_restrictions(&self) -> Result<()> {
        let mut directories = lock_mutex(&self.directories);
        let cause = directories.iter_mut().find_map(|(path, directory)| self.find_violation(path, directory));
        let cause = cause.or_else(|| self.find_replaced_symlink()).or_else(|| self.record_changes());
        cause.map_or(Ok(()), |cause| Err(create_violation_error(&cause)))
    }

    /// Describes a restricted path that was created, or a symlink that was replaced, even after the CLI has exited.
    pub fn find_changed_path(&self) -> Option<String> {
        let mut missing_paths = self.plan.missing_paths.iter();
        let created_path = missing_paths.find_map(|(path, restriction)| self.find_created_path(path, restriction));
        (created_path.or_else(|| self.find_replaced_symlink()).or_else(|| self.record_changes()))
            .or_else(|| lock_mutex(&self.new_paths).as_ref()?.notice.clone())
    }

    /// Creating, deleting or renaming an entry changes the directory's version, so an unchanged one costs one `stat`.
    fn find_violation(&self, path: &Path, directory: &mut MonitoredDirectory) -> Option<String> {
        let version = FileVersion::from_path(path);
        if version.is_some() && version == directory.verified_version {
            return None;
        }
        // An empty directory is accepted at a missing path, and a change inside it does not affect `version`.
        let has_created_entry = directory
            .missing_paths
            .iter()
            .any(|(path, _)| !path.symlink_metadata().is_err_and(|error| is_missing_error(&error)));
        let mut created_paths = directory.missing_paths.iter().filter(|_| has_created_entry);
        let cause = (directory.mounts.iter().find_map(|(path, restriction)| self.find_lost_mount(path, restriction)))
            .or_else(|| created_paths.find_map(|(path, restriction)| self.find_created_path(path, restriction)));
        directory.verified_version = version.filter(|_| cause.is_none() && !has_created_entry);
        cause
    }

    /// The kernel detaches a mount when a process outside its namespace replaces or deletes the file below it.
    fn find_lost_mount(&self, path: &Path, restriction: &Origin) -> Option<String> {
        let Some(root) = &self.root else { return Some("its init process has exited".to_owned()) };
        // A protected name stays protected if its parent is moved. It is reported if it is created again.
        let is_protected_name = matches!(restriction, Origin::ReadProtected | Origin::WriteProtected);
        let change = match root.is_mount_point(path) {
            Ok(true) => return None,
            Err(error) if is_missing_error(&error) && is_protected_name => return None,
            Err(error) if is_missing_error(&error) => "was moved or deleted".to_owned(),
            Ok(false) => "was replaced, which removed its mount".to_owned(),
            Err(error) => format!("cannot be inspected: {error}"),
        };
        Some(describe_change(path, restriction, &change))
    }

    fn find_created_path(&self, path: &Path, restriction: &Origin) -> Option<String> {
        Some(match self.find_restricted_file(path, restriction) {
            Ok(file) => describe_change(&file?, restriction, "was created after the launch"),
            Err(error) => describe_change(path, restriction, &format!("cannot be inspected: {error}")),
        })
    }

    fn find_replaced_symlink(&self) -> Option<String> {
        let mut symlinks = self.plan.watched_symlinks.iter();
        // A deleted symlink exposes nothing. It is reported if its name is used again.
        let symlink = symlinks.find(|symlink| {
            fs::read_link(&symlink.path).map_or_else(|error| !is_missing_error(&error), |it| it != symlink.target)
        })?;
        Some(describe_change(&symlink.path, &symlink.origin, "is a symlink that was replaced after the launch"))
    }

    /// Returns a file at or below `root` that `restriction` applies to. The CLI may create an empty directory, or
    /// `.cortex/plans`, and neither configures anything.
    fn find_restricted_file(&self, root: &Path, restriction: &Origin) -> io::Result<Option<PathBuf>> {
        let root_type = match fs::symlink_metadata(root) {
            Err(error) if is_missing_error(&error) => return Ok(None),
            metadata => metadata?.file_type(),
        };
        let mut pending_entries = vec![(root.to_owned(), root_type)];
        for _ in 0..MAX_CREATED_ENTRY_COUNT {
            let Some((path, file_type)) = pending_entries.pop() else { return Ok(None) };
            if path != root
                && *restriction == Origin::WriteProtected
                && !self.policy.get_path_rules().is_write_protected(&path)
            {
                continue;
            }
            if !file_type.is_dir() {
                return Ok(Some(path));
            }
            for entry in fs::read_dir(&path)?.take(MAX_CREATED_ENTRY_COUNT) {
                let entry = entry?;
                pending_entries.push((entry.path(), entry.file_type()?));
            }
        }
        Ok(Some(root.to_owned()))
    }
}

fn group_by_directory(plan: &MountPlan) -> BTreeMap<PathBuf, MonitoredDirectory> {
    let mut directories = BTreeMap::<_, MonitoredDirectory>::new();
    let get_parent = |path: &Path| path.parent().unwrap_or(path).to_owned();
    for (path, mount) in &plan.mounts {
        if let Some(restriction) = &mount.restriction {
            directories.entry(get_parent(path)).or_default().mounts.push((path.clone(), restriction.clone()));
        }
    }
    for (path, restriction) in &plan.missing_paths {
        directories.entry(get_parent(path)).or_default().missing_paths.push((path.clone(), restriction.clone()));
    }
    directories
}
