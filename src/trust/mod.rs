//! Rejects a launch in a project whose own hooks or plugins the CLI would run without the user's trust.
//!
//! The check reads the file system, so it runs on the session's thread, immediately before the CLI is spawned.

mod directories;
mod finding;
mod project_trust;
mod settings;

pub use directories::{normalize_lexically, remove_parent_components};
pub use project_trust::ProjectTrust;
