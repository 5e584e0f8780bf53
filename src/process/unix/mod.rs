//! Process management on Linux and macOS.

mod bubblewrap;
mod child;
mod exit_watcher;
mod identity;
mod process_set;
mod queue;
mod reaper;
mod system;
#[cfg_attr(target_os = "macos", path = "table_macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "table_linux.rs")]
mod table;
mod tree;
mod watchdog;

pub use reaper::run_reaper;
pub use system::{get_signal_name, is_out_of_resources, set_pipe_capacity};
pub use tree::{ProcessTree, spawn_cli};
pub use watchdog::keep_addon_open;
