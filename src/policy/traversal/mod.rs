//! The files that a recursive read opens. This stage reads no rules, and runs no program.

mod context;
mod copied_files;
mod exclusion;
mod file_set;
mod filter;
mod glob;
mod ignore_file;
mod ignore_stack;
mod tree_walk;

pub use context::{DirectoryCache, TraversalContext};
pub use copied_files::CopiedFiles;
pub use exclusion::{Exclusion, ExclusionPattern, GLOBSTAR, Insertion, contains_glob};
pub use file_set::{FileSet, FileVisitor, UnknownFiles, VisitedPath};
pub use filter::{ExcludedPath, Selection, TreeEntry, TreeFilter, UnfilteredTree};
pub use glob::{Glob, escape_glob, escape_name_lossily};
pub use ignore_file::get_config_path;
pub use ignore_stack::{IgnoreOptions, IgnoreStack, IgnoreStatus};
pub use tree_walk::{EntryVisitor, TreeWalk, WalkOptions, resolve_symlink};
