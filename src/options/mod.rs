//! Validates a session's options, and derives the CLI's launch configuration and the session's settings.

mod callbacks;
mod environment;
mod flags;
mod handshake;
mod hooks;
mod host;
mod launch;
mod matcher;
mod mcp;
mod mode;
mod policy;
mod reader;
mod resumed;
mod routing;
mod sandbox;
mod session_options;
mod settings;
mod timeouts;
mod trust;

pub use callbacks::Callbacks;
pub use environment::take_withheld_variables_warning;
pub use hooks::{Hook, HookEvent};
pub use host::{CLI_PATH_VARIABLE, Host};

pub use launch::LaunchConfig;
pub use mcp::{LocalServer, partition_servers};
pub use mode::Mode;
pub use policy::parse_policy_options;
pub use resumed::{Restrictions, Resumed, SavedCall, restrict_saved_call};
pub use session_options::Options;
pub use settings::Settings;
pub use timeouts::CLI_HOOK_TIMEOUT;
