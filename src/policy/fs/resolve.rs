//! Symlink resolution.

use std::borrow::Cow;

use super::file_system::{FileKind, FileSystem};
use super::metered::MeteredFileSystem;
use super::path::{normalize_path, push_segment, split_root};
use crate::policy::base::Platform;
use crate::policy::base::limits::{MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_SYMLINKS};

/// Resolves `path` relative to `real_base`, which contains no symlinks, as the kernel does. Unlike
/// `fs::canonicalize`, it supports files that do not exist and dangling symlinks.
pub fn resolve_symlinks(real_base: &str, path: &str, metered: &MeteredFileSystem) -> Option<String> {
    if path.len() > MAX_PATH_BYTES || path.contains('\0') {
        return None;
    }
    let (root, rest) = if real_base.is_empty() { split_root(path) } else { (real_base, path) };
    let mut resolved = String::with_capacity(root.len() + rest.len() + 1);
    resolved.push_str(root);
    let mut existing_length = resolved.len();
    let mut pending = Cow::Borrowed(rest);
    let (mut byte_offset, mut symlink_count) = (0, 0);
    while let Some(segment) = pending.get(byte_offset..).and_then(|rest| rest.split('/').next()) {
        byte_offset += segment.len() + 1;
        let has_existing_parent = resolved.len() == existing_length;
        let is_appended = push_segment(&mut resolved, segment);
        existing_length = existing_length.min(resolved.len());
        if !is_appended || !has_existing_parent || segment.len() > MAX_NAME_BYTES {
            continue;
        }
        match metered.get_file_kind(&resolved)? {
            FileKind::Symlink => {
                symlink_count += 1;
                // `/proc/self/cwd` and `/dev/fd/3` would resolve for the host process instead of the CLI process.
                let is_per_process = resolved.starts_with("/proc/") && (segment == "cwd" || resolved.contains("/fd/"));
                if symlink_count > MAX_SYMLINKS || is_per_process {
                    return None;
                }
                let target = metered.read_symlink(&resolved)?;
                let target = Platform::HOST.normalize_separators(&target);
                let (root, rest) = split_root(&target);
                push_segment(&mut resolved, "..");
                if !root.is_empty() || rest.starts_with('/') {
                    root.clone_into(&mut resolved);
                }
                pending = [rest, pending.get(byte_offset..).unwrap_or_default()].join("/").into();
                byte_offset = 0;
            }
            FileKind::File | FileKind::Directory => {}
            FileKind::Missing => continue,
        }
        existing_length = resolved.len();
    }
    // A prefix of two bytes is at most a drive.
    if Platform::HOST == Platform::Linux || existing_length <= real_base.len().max(2) {
        return Some(resolved);
    }
    Some(canonicalize_prefix(&resolved, existing_length, metered.file_system).unwrap_or(resolved))
}

/// Replaces the first `prefix_length` bytes of `path` with their stored form. macOS and Windows accept a file name in
/// another case, in another Unicode form, or as a short name such as `SECRET~1`.
fn canonicalize_prefix(path: &str, prefix_length: usize, file_system: &dyn FileSystem) -> Option<String> {
    let (prefix, suffix) = path.split_at(prefix_length);
    let canonical = file_system.canonicalize_path(prefix)?;
    Some(normalize_path(&Platform::HOST.normalize_separators(&canonical)) + suffix)
}
