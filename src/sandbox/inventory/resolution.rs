//! Resolves a path that may not exist, and reports the symlinks that it passes through.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use crate::error::Result;
use crate::sandbox::config::create_setup_error;
use crate::sandbox::request::PathKind;

/// Linux's limit on symlinks in one path resolution.
const MAX_SYMLINK_COUNT: usize = 40;

pub struct Resolution {
    pub real_path: PathBuf,
    pub kind: PathKind,
    /// `(path, target)` of each symlink.
    pub symlinks: Vec<(PathBuf, PathBuf)>,
}

pub fn is_missing_error(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// `path` is absolute.
pub fn resolve_path(path: &Path) -> io::Result<Resolution> {
    let mut resolution = Resolution { real_path: PathBuf::new(), kind: PathKind::Directory, symlinks: Vec::new() };
    append_path(&mut resolution, path)?;
    Ok(resolution)
}

/// Resolves `path` as far as the first directory that this user has no permission to search.
pub fn find_unsearchable_directory(path: &Path) -> Option<Resolution> {
    let mut resolution = Resolution { real_path: PathBuf::new(), kind: PathKind::Directory, symlinks: Vec::new() };
    append_path(&mut resolution, path).err().filter(|error| error.kind() == ErrorKind::PermissionDenied)?;
    resolution.real_path.pop();
    Some(Resolution { kind: PathKind::Directory, ..resolution })
}

/// `MAX_SYMLINK_COUNT` bounds the recursion.
fn append_path(resolution: &mut Resolution, path: &Path) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => continue,
            Component::ParentDir => _ = resolution.real_path.pop(),
            _ => resolution.real_path.push(component),
        }
        resolution.kind = match fs::symlink_metadata(&resolution.real_path) {
            Err(error) if is_missing_error(&error) => PathKind::Missing,
            Err(error) => return Err(error),
            Ok(metadata) if metadata.is_dir() => PathKind::Directory,
            Ok(metadata) if metadata.is_symlink() => {
                if resolution.symlinks.len() == MAX_SYMLINK_COUNT {
                    return Err(io::Error::other(format!(
                        "it resolves through more than {MAX_SYMLINK_COUNT} symlinks"
                    )));
                }
                let target = fs::read_link(&resolution.real_path)?;
                resolution.symlinks.push((resolution.real_path.clone(), target.clone()));
                resolution.real_path.pop();
                resolution.kind = PathKind::Directory;
                append_path(resolution, &target)?;
                continue;
            }
            Ok(_) => PathKind::File,
        };
    }
    Ok(())
}

/// A directory that is missing, or that this user cannot read, has no entries.
pub fn list_entries(directory: &Path) -> Result<Vec<DirEntry>> {
    match fs::read_dir(directory).and_then(Iterator::collect) {
        Err(error) if is_missing_error(&error) || error.kind() == ErrorKind::PermissionDenied => Ok(Vec::new()),
        entries => entries
            .map_err(|error| create_setup_error(&format!("{} cannot be listed: {error}", directory.display()), "")),
    }
}

/// Returns at most `max_bytes` of a regular file. A FIFO is not opened, because that would block.
pub fn read_file_prefix(path: &Path, max_bytes: u64) -> Option<String> {
    let mut bytes = Vec::new();
    path.is_file().then(|| fs::File::open(path).ok())??.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
