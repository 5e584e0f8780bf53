//! The configuration of the CLI's process.

use std::path::PathBuf;

use super::host::Host;
use crate::sandbox::SandboxConfig;
use crate::trust::ProjectTrust;

#[derive(Debug)]
pub struct LaunchConfig {
    pub cli_path: Option<String>,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// `host.env` is the CLI's environment here, not the host's.
    pub host: Host,
    /// The names of the host's secrets that `host.env` omits because `inheritEnv` is unset.
    pub withheld_variables: Vec<String>,
    /// `None` in bypass mode without a guard, which requires no trust.
    pub project_trust: Option<ProjectTrust>,
    pub sandbox: Option<SandboxConfig>,
}
