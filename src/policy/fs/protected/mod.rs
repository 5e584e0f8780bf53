//! Paths that a broad allow rule does not cover: credentials, the agent's configuration, and startup files.

mod locations;
mod names;
mod protection;
mod relocated;
mod standard;

pub use names::{PROTECTED_NAME_GLOBS, find_protected_name_depth, mentions_protected_name};
pub use protection::{Protection, find_protected_name};
pub use standard::iter_write_protected_names;
