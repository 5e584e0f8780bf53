//! What a write leaves at its path and below it.

use super::cache::FileSystemCache;
use super::file_system::FileKind;
use crate::policy::base::limits::WRITTEN_ENTRY_COST;

/// Each path is absolute, and its symlinks are not resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WriteEffect {
    /// The directory entry is removed.
    Remove,
    /// The directory entry is moved to another path.
    MoveAway,
    /// The path becomes a copy of `source` or a hard link to it.
    Copy { source: String, preserves_symlinks: bool },
    /// The directory entry `source` is moved to the path.
    Move { source: String },
    /// The path becomes a symlink, or a tree of symlinks, that resolves to `target`.
    Symlink { target: String },
    /// The path and any path below it can become a file, a directory or a symlink.
    Unknown,
    /// The path is one of several siblings whose names consist of `prefix`, letters or digits, and `suffix`.
    Series { prefix: String, suffix: String },
}

impl WriteEffect {
    /// Whether the write does not follow a symlink in the last segment of its path.
    pub fn replaces_entry(&self) -> bool {
        matches!(self, Self::Remove | Self::MoveAway | Self::Move { .. } | Self::Symlink { .. })
    }

    /// The path whose descendants have the same relative paths as those of the written path.
    pub fn get_source(&self) -> Option<&str> {
        match self {
            Self::Copy { source, .. } | Self::Move { source } | Self::Symlink { target: source } => Some(source),
            _ => None,
        }
    }

    /// Whether the effect is a `Series` that can include the file `name`.
    pub fn can_generate_name(&self, name: &str) -> bool {
        let Self::Series { prefix, suffix } = self else { return false };
        let counter = name.strip_prefix(prefix.as_str()).and_then(|rest| rest.strip_suffix(suffix.as_str()));
        counter.is_some_and(|counter| !counter.is_empty() && counter.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    }
}

impl FileSystemCache<'_> {
    /// Resolves the symlinks in `path`, except one in its last segment.
    pub fn resolve_entry(&self, path: &str) -> Option<String> {
        match path.rsplit_once('/') {
            Some((parent, name)) if !matches!(name, "" | "." | "..") && !parent.is_empty() => {
                Some([&self.resolve_path(parent)?, "/", name].concat())
            }
            _ => self.resolve_path(path),
        }
    }

    /// Calls `visit_entry` for each entry below `real_root`, with its relative path, which starts with `/`. A
    /// directory is entered if `visit_entry` returns `true`. Returns `None` if the entries are unknown.
    pub fn visit_descendants(
        &self,
        real_root: &str,
        mut visit_entry: impl FnMut(&str, FileKind) -> bool,
    ) -> Option<()> {
        let is_directory = real_root.is_empty() || self.get_file_kind(real_root)? == FileKind::Directory;
        let mut pending = Vec::from_iter(is_directory.then(String::new));
        while let Some(directory) = pending.pop() {
            for (name, kind) in self.read_directory(&[real_root, &directory].concat())? {
                self.consume_budget(WRITTEN_ENTRY_COST)?;
                let relative_path = [&directory, "/", &name].concat();
                if visit_entry(&relative_path, kind) && kind == FileKind::Directory {
                    pending.push(relative_path);
                }
            }
        }
        Some(())
    }
}
