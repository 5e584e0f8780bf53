//! Runs the entire CLI inside bubblewrap, with mounts that are derived from the session's options and rules.
//!
//! | Module        | Input                              | Output                                  | I/O |
//! | ------------- | ---------------------------------- | --------------------------------------- | --- |
//! | `inventory`   | `SandboxConfig` and one traversal  | `Inventory`: a `PathRequest` per path   | yes |
//! | `plan`        | `Inventory`                        | `MountPlan`                             | no  |
//! | `arguments`   | `MountPlan`                        | bubblewrap's options                    | no  |
//! | `launch`      | `SandboxConfig`                    | `SandboxLaunch`, which `process` spawns | yes |
//! | `monitor`     | `MountPlan` and the running CLI    | An error if a restriction is lost       | yes |
//! | `diagnostics` | `MountPlan` and a failure's output | A message for the agent or for the user | no  |

mod arguments;
mod config;
mod diagnostics;
mod inventory;
mod launch;
mod monitor;
mod mount_points;
mod plan;
mod request;
#[cfg(test)]
#[cfg(unix)]
mod tests;

pub use config::{HostPrograms, SandboxConfig, SandboxOptions, create_unavailable_error};
pub use diagnostics::explain_early_exit;
pub use launch::{SandboxLaunch, prepare_sandbox};
pub use monitor::SandboxMonitor;
