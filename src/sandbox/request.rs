//! The input of the mount plan: the paths that the options, the rules and the CLI refer to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    Missing,
    File,
    Directory,
}

/// The reason that a path is in the plan. The requests for one path apply in this order, so a later one takes
/// precedence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The protected list permits writes, whether or not it protects the parent directory.
    NotWriteProtected,
    WriteProtected,
    ReadProtected,
    /// A path that programs need, such as a directory on `PATH`. It overrides only `Private`.
    Dependency,
    /// A path that the CLI needs, such as its installation directory. It also overrides `DenyRead`.
    CliDependency,
    /// The directory that a `Write` or `Edit` allow rule names. Only a rule that covers all of it lifts protection.
    AllowRule {
        covers_subtree: bool,
    },
    /// A directory that is replaced with an empty one.
    Private,
    /// A file that selects programs to run, such as `hooks.json` or `.git/config`.
    Configuration,
    AllowRead,
    /// `cwd`, or an entry of `additionalDirectories` or `allowWrite`.
    Workspace,
    DenyRead,
    /// The text of a deny rule on writes.
    WriteDenyRule(String),
    /// The text of a deny rule on reads.
    ReadDenyRule(String),
    /// A directory whose entries the traversal could not list or inspect.
    Unlistable,
    /// A Snowflake connection file, or a key that it names.
    Connection,
    /// The CLI's data directory.
    CliData,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathRequest {
    /// An absolute path without symlinks.
    pub path: PathBuf,
    pub kind: PathKind,
    pub origin: Origin,
}

/// A symlink that was followed to resolve a `PathRequest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symlink {
    /// Only the last component is a symlink.
    pub path: PathBuf,
    pub target: PathBuf,
    pub origin: Origin,
}

/// A path that the CLI needs, but that the repository selected. It grants no access, so it must be visible already.
#[derive(Clone, Debug)]
pub struct UntrustedPath {
    pub real_path: PathBuf,
    /// A noun phrase that names the path and the file that selected it.
    pub description: String,
}

/// The part of a directory that was searched for restricted paths. Each variant includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum WatchDepth {
    /// Only the paths in `Inventory::protected_locations`.
    #[default]
    ProtectedLocations,
    Entries,
    /// All descendants of a directory below a `Root`.
    Subdirectory,
    Root,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// The real path of `cwd`.
    pub cwd: PathBuf,
    pub requests: Vec<PathRequest>,
    pub symlinks: Vec<Symlink>,
    pub untrusted_paths: Vec<UntrustedPath>,
    /// The directories that were searched. The monitor watches them for new restricted paths.
    pub watched_directories: BTreeMap<PathBuf, WatchDepth>,
    /// The paths at fixed locations that are protected from reads, which need not exist.
    pub protected_locations: BTreeSet<PathBuf>,
}

impl Origin {
    pub fn is_write_grant(&self) -> bool {
        matches!(self, Self::Workspace | Self::AllowRule { .. } | Self::CliData)
    }

    pub fn is_restriction(&self) -> bool {
        matches!(
            self,
            Self::WriteProtected
                | Self::ReadProtected
                | Self::Configuration
                | Self::DenyRead
                | Self::WriteDenyRule(_)
                | Self::ReadDenyRule(_)
                | Self::Unlistable
        )
    }

    /// Completes the sentence "The path is …", for a restriction.
    pub fn describe_restriction(&self) -> String {
        match self {
            Self::WriteProtected => "protected from writes".to_owned(),
            Self::ReadProtected => "protected from reads".to_owned(),
            Self::DenyRead => "in sandbox.denyRead".to_owned(),
            Self::WriteDenyRule(rule) | Self::ReadDenyRule(rule) => format!("denied by `{rule}`"),
            Self::Configuration | Self::Connection => "protected configuration".to_owned(),
            Self::Unlistable => "a directory that cannot be searched for restricted files".to_owned(),
            _ => "outside the writable directories".to_owned(),
        }
    }
}
