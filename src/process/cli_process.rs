//! The platform-independent inputs and outputs of spawning the CLI.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

/// The host's `PATH` is not searched for the reaper's runtime, because it can contain a directory of the project.
const SYSTEM_PROGRAM_DIRECTORIES: [&str; 4] = ["/usr/local/bin", "/usr/bin", "/bin", "/opt/homebrew/bin"];

/// The paths needed to load this addon in a new process, the reaper, which terminates the CLIs if the host dies.
pub struct ReaperConfig {
    /// The host's executable, or the name `node` if the host is a single-executable application.
    pub runtime: PathBuf,
    pub addon: PathBuf,
}

impl ReaperConfig {
    /// Returns an absolute path. A name is resolved only once, before any CLI starts, so that the reaper executes the
    /// file that the sandbox keeps read-only, and never one that an agent has installed since.
    pub(super) fn locate_runtime(&self) -> io::Result<&Path> {
        static SYSTEM_RUNTIME: OnceLock<Option<PathBuf>> = OnceLock::new();
        if self.runtime.is_absolute() {
            return Ok(&self.runtime);
        }
        let runtime = SYSTEM_RUNTIME.get_or_init(|| find_program(&self.runtime, &SYSTEM_PROGRAM_DIRECTORIES));
        runtime.as_deref().ok_or_else(|| {
            let (name, directories) = (self.runtime.display(), SYSTEM_PROGRAM_DIRECTORIES.join(", "));
            let message = format!("a single-executable application needs `{name}` in one of {directories}");
            io::Error::new(io::ErrorKind::NotFound, message)
        })
    }
}

/// Returns the real path, because a symlink cannot be made read-only.
fn find_program(name: &Path, directories: &[&str]) -> Option<PathBuf> {
    directories.iter().find_map(|directory| which::which(Path::new(directory).join(name)).ok()?.canonicalize().ok())
}

pub struct CliProcess {
    /// With a sandbox this is still the CLI's own pid, in the host's PID namespace.
    pub pid: u32,
    /// `None` without a sandbox, and if the sandbox has already exited.
    pub sandbox_init_pid: Option<u32>,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
    /// Receives the error if the watchdog fails, in which case the CLI may outlive a killed host.
    pub watchdog_failure: oneshot::Receiver<io::Error>,
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_runtime_name_to_real_path_in_system_directory() {
        let reaper = ReaperConfig { runtime: "sh".into(), addon: PathBuf::new() };
        assert_eq!(reaper.locate_runtime().unwrap(), Path::new("/bin/sh").canonicalize().unwrap());
    }

    #[test]
    fn ignores_program_that_is_only_on_search_path() {
        let directory = tempfile::tempdir().unwrap();
        assert!(which::which("sh").is_ok());
        assert_eq!(find_program(Path::new("sh"), &[directory.path().to_str().unwrap()]), None);
    }
}
