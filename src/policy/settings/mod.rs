//! `loadPermissions`: translates a settings file of Cortex Code or Claude Code into rule options.

mod allowlist;
mod document;
mod error;
mod file;
mod schema;
mod scope;
mod translate;

pub use file::{Permissions, load_permissions};
