//! Detects a path that was deleted between the traversal and its mount.
//!
//! bubblewrap creates a mount point that does not exist, which would leave an empty file or directory in the project.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::inventory::is_missing_error;
use super::plan::MountPlan;

/// The creation time of each restricted or pinned path before bubblewrap starts. A file system reuses inode numbers.
pub struct MountPoints(Vec<(PathBuf, Option<SystemTime>)>);

impl MountPoints {
    pub fn from_plan(plan: &MountPlan) -> Self {
        let restricted_paths =
            plan.mounts.iter().filter(|(_, mount)| mount.restriction.is_some()).map(|(path, _)| path);
        let read_time =
            |path: &PathBuf| (path.clone(), path.symlink_metadata().ok().and_then(|it| get_birth_time(&it)));
        Self(restricted_paths.chain(&plan.pinned_directories).map(read_time).collect())
    }

    /// Removes each mount point that bubblewrap has created. Returns a deleted path, in which case the plan is stale.
    pub fn remove_placeholders(&self) -> Option<&Path> {
        let mut deleted_path = None;
        for (path, birth_time) in &self.0 {
            let was_deleted = match path.symlink_metadata() {
                Ok(metadata) => get_birth_time(&metadata) != *birth_time && remove_placeholder(path, &metadata),
                Err(error) => is_missing_error(&error),
            };
            deleted_path = deleted_path.or(was_deleted.then_some(path.as_path()));
        }
        deleted_path
    }
}

fn get_birth_time(metadata: &Metadata) -> Option<SystemTime> {
    metadata.created().or_else(|_| metadata.modified()).ok()
}

/// Returns whether `path` was a placeholder: an empty directory, or an empty file without write permission.
fn remove_placeholder(path: &Path, metadata: &Metadata) -> bool {
    if metadata.is_dir() {
        return fs::remove_dir(path).is_ok();
    }
    metadata.is_file() && metadata.len() == 0 && metadata.permissions().readonly() && fs::remove_file(path).is_ok()
}
