//! Finds the directories from which the CLI may load project files.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

/// Linux's limit on symbolic links in one path resolution.
const MAX_SYMLINK_COUNT: usize = 40;

/// Returns the canonical paths of `cwd` and its ancestors up to the repository root, without duplicates.
///
/// The CLI receives `cwd` both as a string and as its working directory, so it may ascend either the lexical path or
/// the canonical one.
pub fn find_project_directories(cwd: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    let mut start_paths = vec![canonicalize_or_keep(cwd), normalize_lexically(cwd)];
    start_paths.dedup();
    for start in &start_paths {
        // `.git` is a file in a worktree and in a submodule.
        let root_depth = start.ancestors().position(|directory| directory.join(".git").symlink_metadata().is_ok());
        for directory in start.ancestors().take(root_depth.unwrap_or(0) + 1).map(canonicalize_or_keep) {
            if !directories.contains(&directory) {
                directories.push(directory);
            }
        }
    }
    directories
}

pub fn canonicalize_or_keep(path: &Path) -> PathBuf {
    let canonical = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    // Messages show these paths, and Windows adds a verbatim prefix to a canonical one.
    let without_prefix = canonical.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
    without_prefix.map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or(canonical)
}

/// Fails if `path` resolves through a link in `/proc`, such as `/proc/self/cwd`. The CLI's process would resolve such
/// a path to a different file than this process does.
pub fn reject_process_relative_path(path: &Path) -> io::Result<()> {
    let (mut pending, mut symlink_count) = (vec![path.to_owned()], 0);
    while let Some(path) = pending.pop() {
        for link in path.ancestors() {
            let (Ok(target), Some(parent)) = (fs::read_link(link), link.parent()) else { continue };
            let parent = canonicalize_or_keep(parent);
            if parent.starts_with("/proc") {
                return Err(io::Error::other(format!("it resolves through {link:?}, which differs for each process")));
            }
            symlink_count += 1;
            if symlink_count > MAX_SYMLINK_COUNT {
                return Err(io::Error::other(format!("it resolves through more than {MAX_SYMLINK_COUNT} symlinks")));
            }
            // `components` drops a trailing `/` or `/.`, with which `read_link` would follow the link.
            pending.push(parent.join(target).components().collect());
        }
    }
    Ok(())
}

/// Removes the `..` components of `path`, unless a symlink makes the result denote another directory. A sandbox can
/// hide the directory that precedes a `..`.
pub fn remove_parent_components(path: PathBuf) -> PathBuf {
    let normalized = normalize_lexically(&path);
    let is_equivalent = || path.canonicalize().is_ok_and(|real_path| normalized.canonicalize().ok() == Some(real_path));
    if normalized != path && is_equivalent() { normalized } else { path }
}

/// Removes the `.` and `..` components without reading the file system.
pub fn normalize_lexically(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normalized.pop(),
            _ => normalized.push(component),
        }
    }
    normalized
}
