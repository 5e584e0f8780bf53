//! The writes that do not follow from the role of one argument: destinations, links, backups and unnamed targets.

mod archive;
mod destination;
mod implicit;
mod patch;
mod targets;

pub use archive::enter_output_directory;
pub use destination::resolve_destination;
pub use implicit::{find_implicit_writes, is_dry_run, is_patch_check};
pub use patch::{list_base_directories, list_patched_paths};
pub use targets::{resolve_unknown_tree, resolve_with_effect};
