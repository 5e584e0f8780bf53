//! Path resolution, file accesses and protected paths.
//!
//! A path is a string that is absolute and has `/` as its separator on every platform. The root is the empty string,
//! so that `/` and a name can be appended to any directory.

mod access;
mod cache;
mod environment;
mod file_system;
mod hard_links;
mod metered;
mod path;
mod protected;
mod resolve;
mod resolved_path;
mod write_effect;

pub use access::{AccessKind, AccessTarget, FileAccess, Traversal};
pub use cache::FileSystemCache;
pub use environment::{Environment, EnvironmentConfig, TRAVERSAL_VARIABLES};
#[cfg(all(test, unix))]
pub use file_system::FileSystem;
pub use file_system::{FileKind, HostFileSystem};
pub use path::{contains_path, get_file_name, normalize_path, push_segment, split_root, strip_directory_prefix};
pub use protected::iter_write_protected_names;
pub use protected::{
    PROTECTED_NAME_GLOBS, Protection, find_protected_name, find_protected_name_depth, mentions_protected_name,
};
pub use resolved_path::{ResolvedPath, compute_bigram_bits};
pub use write_effect::WriteEffect;
