//! Finds the other paths of a file that has several hard links.

use std::cell::OnceCell;
use std::collections::VecDeque;

use foldhash::HashMap;

use super::file_system::{FileId, FileKind, FileSystem};
use super::metered::MeteredFileSystem;
use crate::policy::base::limits::{DIRECTORY_OPEN_COST, MAX_HARD_LINK_ALIASES, MAX_HARD_LINK_SEARCH_ENTRIES};

/// A package manager links the files below this directory to its store.
const PACKAGE_DIRECTORY: &str = "/node_modules/";
const OBJECT_DIRECTORY: &str = "/.git/objects/";

/// The paths of regular files, by inode number.
type InodeIndex = HashMap<u64, Vec<String>>;

/// Traverses the file system at most once, for the first file that has several links.
#[derive(Default)]
pub struct HardLinkFinder(OnceCell<InodeIndex>);

impl HardLinkFinder {
    /// The other links to the resolved path `real_path`, among the shallowest entries below the roots.
    pub fn list_links(
        &self,
        real_path: &str,
        metered: &MeteredFileSystem,
        list_roots: impl FnOnce() -> Vec<String>,
    ) -> Vec<&str> {
        let Some(id) = metered.get_shared_id(real_path).filter(|_| !real_path.contains(PACKAGE_DIRECTORY)) else {
            return Vec::new();
        };
        let index = self.0.get_or_init(|| build_inode_index(list_roots(), metered.file_system));
        let paths = index.get(&id.inode).into_iter().flatten().map(String::as_str).filter(|&path| path != real_path);
        let is_same_file = |path: &&str| metered.file_system.get_file_status(path).is_some_and(|it| it.1 == Some(id));
        paths.take(MAX_HARD_LINK_ALIASES).filter(is_same_file).collect()
    }
}

/// A breadth-first traversal, which follows no symlink below `roots`.
fn build_inode_index(roots: Vec<String>, file_system: &dyn FileSystem) -> InodeIndex {
    let (mut index, mut pending) = (InodeIndex::default(), VecDeque::new());
    for root in roots {
        match file_system.get_file_status(&root) {
            Some((_, Some(FileId { inode, .. }))) => index.entry(inode).or_default().push(root),
            Some((FileKind::Directory | FileKind::Symlink, _)) => pending.push_back(root + "/"),
            _ => {}
        }
    }
    let mut remaining_count = MAX_HARD_LINK_SEARCH_ENTRIES;
    while let Some(directory) = pending.pop_front().filter(|_| remaining_count > 0) {
        let entries = file_system.list_inodes(&directory, remaining_count);
        remaining_count = remaining_count.saturating_sub(DIRECTORY_OPEN_COST + entries.len());
        for (name, kind, inode) in entries {
            let path = [directory.as_str(), name.as_str(), if kind == FileKind::Directory { "/" } else { "" }].concat();
            match kind {
                FileKind::File => index.entry(inode).or_default().push(path),
                FileKind::Directory if !path.ends_with(PACKAGE_DIRECTORY) && !path.ends_with(OBJECT_DIRECTORY) => {
                    pending.push_back(path);
                }
                _ => {}
            }
        }
    }
    index
}
