//! Recognizes the directories below `.git` that hold the contents of committed files.

use memchr::memmem;

pub const GIT_DIRECTORY_NAME: &str = ".git";
/// The object database, Git LFS's objects, and the copies that `rerere`, `am` and `fsck` make.
const STORE_NAMES: [&str; 5] = ["objects", "lfs", "rr-cache", "rebase-apply", "lost-found"];
/// The directories that contain the Git directories of submodules and of linked worktrees.
const NESTED_DIRECTORY_NAMES: [&str; 2] = ["modules", "worktrees"];

pub struct StoreLocation<'a> {
    /// The directory that has the `.git` entry.
    pub root: &'a str,
    /// A directory such as `<root>/.git/objects`.
    pub directory: &'a str,
}

/// Splits `real_path` at its first `.git` component, into the root of the work tree and the part after `.git`.
pub fn split_at_git_directory(real_path: &str) -> Option<(&str, &str)> {
    memmem::find_iter(real_path.as_bytes(), b"/.git").find_map(|offset| {
        let rest = &real_path[offset + 1 + GIT_DIRECTORY_NAME.len()..];
        (rest.is_empty() || rest.starts_with('/')).then_some((&real_path[..offset], rest))
    })
}

/// The store that is or contains `real_path`.
pub fn locate_store(real_path: &str) -> Option<StoreLocation<'_>> {
    let (root, rest) = split_at_git_directory(real_path)?;
    let mut length = real_path.len() - rest.len();
    for (index, name) in rest.split('/').skip(1).enumerate() {
        length += 1 + name.len();
        if STORE_NAMES.contains(&name) {
            return Some(StoreLocation { root, directory: &real_path[..length] });
        }
        if index == 0 && !NESTED_DIRECTORY_NAMES.contains(&name) {
            return None;
        }
    }
    None
}
