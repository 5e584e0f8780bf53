//! Locates, spawns and terminates the CLI.
//!
//! This code runs on the session's thread. Every resource that termination needs is acquired before the CLI is
//! spawned, so closing succeeds even when the system has no free thread or descriptor.
//!
//! Tokio's child process support is not used: without a pidfd it needs SIGCHLD, which Node handles.

#[cfg(any(windows, test))]
mod batch_file;
mod cli_process;
mod launcher;
mod locate;
mod session_thread;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use cli_process::{CliProcess, ReaperConfig};
pub use launcher::{create_spawn_error, start_cli};
pub use session_thread::run_on_dedicated_thread;
#[cfg(unix)]
pub use unix::{ProcessTree, get_signal_name, keep_addon_open, run_reaper, set_pipe_capacity};
#[cfg(windows)]
pub use windows::{ProcessTree, get_signal_name, keep_addon_open, run_reaper, set_pipe_capacity};
