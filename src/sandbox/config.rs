//! The `sandbox` option, and the other session options from which the mounts are derived.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode};
use crate::policy::Policy;

const RESOURCE_ERROR_MESSAGES: [&str; 3] = ["Too many open files", "temporarily unavailable", "Cannot allocate memory"];

/// The paths as the user wrote them. This struct is also part of the stored form of a paused call.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SandboxOptions {
    pub allow_write: Vec<String>,
    pub allow_read: Vec<String>,
    pub deny_read: Vec<String>,
}

#[derive(Debug)]
pub struct SandboxConfig {
    pub options: SandboxOptions,
    pub policy: Policy,
    pub cwd: PathBuf,
    /// The agent's home directory, followed by the host's.
    pub home_directories: Vec<PathBuf>,
    pub additional_directories: Vec<String>,
    pub plugin_directories: Vec<PathBuf>,
    /// The host's `PATH`, which the `env` option does not affect.
    pub host_search_path: String,
}

/// The files that the host, and the reaper after the host's death, execute outside the sandbox.
#[derive(Clone, Copy)]
pub struct HostPrograms<'a> {
    pub runtime: &'a Path,
    pub addon: &'a Path,
}

impl SandboxConfig {
    /// Joins `path` to `cwd`, or expands its leading `~` to the agent's home directory.
    pub(super) fn make_absolute(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), self.home_directories.first()) {
            (Ok(relative_path), Some(home)) => home.join(relative_path),
            _ => self.cwd.join(path),
        }
        .components()
        .collect()
    }
}

pub fn create_unavailable_error(cause: impl Display) -> Error {
    ErrorCode::SandboxUnavailable.into_error(format!("The sandbox cannot be created: {cause}."))
}

/// `cause` contains a `strerror` message. Resource exhaustion is `SPAWN_FAILED`, as it is without a sandbox, because a
/// retry may succeed. Any other cause is followed by `remedy`.
pub fn create_setup_error(cause: &str, remedy: &str) -> Error {
    if RESOURCE_ERROR_MESSAGES.iter().any(|message| cause.contains(message)) {
        return ErrorCode::SpawnFailed.into_error(format!(
            "The sandbox could not be started: {cause}. The limit on processes, open files or memory has been reached. \
             Close sessions, or raise the limit."
        ));
    }
    create_unavailable_error(format!("{cause}. {remedy}").trim_end_matches(['.', ' ']))
}

pub fn create_path_error(option: &str, cause: impl Display) -> Error {
    ErrorCode::InvalidOption.into_error(format!("Invalid option {option}: {cause}."))
}
