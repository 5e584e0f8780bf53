//! Finds the repository of a working directory.

use crate::policy::base::TraversalError;
use crate::policy::base::limits::MAX_PATH_BYTES;
use crate::policy::fs::{FileKind, FileSystemCache};
use crate::policy::traversal::TraversalContext;

pub enum RepositoryLocation {
    /// The real path of a directory that has a `.git` entry.
    WorkTree(String),
    /// Its config is outside any `.git` directory, so it is not protected from writes.
    Bare,
    NotFound,
}

/// Every path is a real path.
#[derive(Clone, Debug)]
pub struct Repository {
    pub root: String,
    /// Contains `HEAD` and the index.
    pub git_directory: String,
    /// Contains the config and the objects. It differs from `git_directory` in a linked worktree.
    pub common_directory: String,
}

/// Searches `directory` and its ancestors, as Git does. Returns `None` if `directory` cannot be resolved.
pub fn locate_repository(directory: &str, fs_cache: &FileSystemCache) -> Option<RepositoryLocation> {
    let real_path = fs_cache.resolve_path(directory)?;
    let mut directory = real_path.as_str();
    loop {
        let has_entry = |name: &str| fs_cache.get_file_kind(&[directory, name].join("/")) != Some(FileKind::Missing);
        if has_entry("HEAD") && (has_entry("objects") || has_entry("commondir")) {
            return Some(RepositoryLocation::Bare);
        }
        match directory.rsplit_once('/') {
            _ if has_entry(".git") => return Some(RepositoryLocation::WorkTree(directory.to_owned())),
            Some((parent, _)) => directory = parent,
            None => return Some(RepositoryLocation::NotFound),
        }
    }
}

impl Repository {
    /// Finds the repository that Git uses in `directory`. A bare repository is an error, since it has no work tree
    /// in which rules could locate its files.
    pub fn discover(directory: &str, context: &TraversalContext) -> Result<Option<Self>, TraversalError> {
        let mut start = directory.to_owned();
        loop {
            let root = match locate_repository(&start, context.fs_cache) {
                Some(RepositoryLocation::WorkTree(root)) => root,
                Some(RepositoryLocation::NotFound) => return Ok(None),
                Some(RepositoryLocation::Bare) => return Err(TraversalError::BareRepository(start)),
                None => return Err(TraversalError::UnresolvedPath(start)),
            };
            let repository = Self::open(&root, context)?;
            // Git continues its search above a `.git` directory that is not a repository.
            match root.rsplit_once('/') {
                _ if repository.is_valid(context)? => return Ok(Some(repository)),
                Some((parent, _)) => start = parent.to_owned(),
                None => return Ok(None),
            }
        }
    }

    /// Follows the `.git` entry of `root`, which is a file in a linked worktree or a submodule.
    pub fn open(root: &str, context: &TraversalContext) -> Result<Self, TraversalError> {
        let entry_path = context.resolve_path(&format!("{root}/.git"))?;
        if context.get_file_kind(&entry_path)? != FileKind::File {
            return Ok(Self { root: root.to_owned(), git_directory: entry_path.clone(), common_directory: entry_path });
        }
        let git_directory = read_path_file(&entry_path, "gitdir: ", root, context)?
            .ok_or(TraversalError::UnreadableFile(entry_path))?;
        let common_directory = read_path_file(&format!("{git_directory}/commondir"), "", &git_directory, context)?;
        let common_directory = common_directory.unwrap_or_else(|| git_directory.clone());
        Ok(Self { root: root.to_owned(), git_directory, common_directory })
    }

    pub fn is_valid(&self, context: &TraversalContext) -> Result<bool, TraversalError> {
        let head_path = format!("{}/HEAD", self.git_directory);
        let is_head_text = |text: Vec<u8>| text.starts_with(b"ref:") || text.first().is_some_and(u8::is_ascii_hexdigit);
        let has_entry = |name: &str| {
            context.get_file_kind(&format!("{}/{name}", self.common_directory)).map(|kind| kind != FileKind::Missing)
        };
        Ok(has_entry("objects")?
            && has_entry("refs")?
            && (context.get_file_kind(&head_path)? == FileKind::Symlink
                || context.read_file(&head_path, MAX_PATH_BYTES)?.is_some_and(is_head_text)))
    }
}

/// Resolves the path that follows `prefix` in `file` against `base_directory`. Returns `None` if `file` is missing.
fn read_path_file(
    file: &str,
    prefix: &str,
    base_directory: &str,
    context: &TraversalContext,
) -> Result<Option<String>, TraversalError> {
    let Some(bytes) = context.read_file(file, MAX_PATH_BYTES)? else { return Ok(None) };
    let path = str::from_utf8(&bytes).ok().and_then(|text| text.strip_prefix(prefix));
    let path = path.ok_or_else(|| TraversalError::MalformedFile(file.to_owned()))?.trim_end_matches(['\r', '\n']);
    context.resolve_path(&context.fs_cache.environment.join_path(base_directory, path)).map(Some)
}
