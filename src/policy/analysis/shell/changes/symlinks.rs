//! Resolves a path through the symlinks that earlier commands of the script can create, copy or move.

use super::write_log::{Observer, WriteLog};
use crate::policy::base::limits::{MAX_CHANGE_DEPTH, MAX_REDIRECTED_PATHS, MAX_SYMLINKS};
use crate::policy::fs::{FileKind, WriteEffect, push_segment, split_root};

/// The other paths that the absolute `path` can denote for `observer`, or `None` if they are unknown.
/// With `follows_last_segment` unset, a symlink at `path` itself is not followed.
pub fn list_redirected_paths(
    log: &WriteLog,
    path: &str,
    follows_last_segment: bool,
    observer: Observer,
) -> Option<Vec<String>> {
    let mut paths = vec![path.to_owned()];
    let mut index = 0;
    while let Some(path) = paths.get(index).cloned() {
        for redirected in find_first_redirections(log, &path, follows_last_segment, observer)? {
            if !paths.contains(&redirected) {
                paths.push(redirected);
            }
        }
        (paths.len() <= MAX_REDIRECTED_PATHS).then_some(())?;
        index += 1;
    }
    Some(paths.split_off(1))
}

/// Resolves `path` in the existing file system, and returns one path for each new symlink that can be on the way.
fn find_first_redirections(
    log: &WriteLog,
    path: &str,
    follows_last_segment: bool,
    observer: Observer,
) -> Option<Vec<String>> {
    let (root, rest) = split_root(path);
    let (mut resolved, mut pending) = (root.to_owned(), rest.to_owned());
    let (mut paths, mut symlink_count) = (Vec::new(), 0);
    while !pending.is_empty() {
        let segment_end = pending.match_indices('/').map(|(offset, _)| offset).find(|&offset| offset > 0);
        let rest = pending.split_off(segment_end.unwrap_or(pending.len()));
        let is_appended = push_segment(&mut resolved, pending.trim_start_matches('/'));
        pending = rest;
        if !is_appended || (pending.is_empty() && !follows_last_segment) {
            continue;
        }
        let targets = list_new_targets(log, &resolved, &resolved, observer, 0)?;
        paths.extend(targets.into_iter().map(|target| target + &pending));
        if log.fs_cache.get_file_kind(&resolved)? == FileKind::Symlink {
            symlink_count += 1;
            (symlink_count <= MAX_SYMLINKS).then_some(())?;
            let target = read_target(log, &resolved, &resolved)? + &pending;
            let (root, rest) = split_root(&target);
            (resolved, pending) = (root.to_owned(), rest.to_owned());
        }
    }
    Some(paths)
}

/// The absolute targets of the symlinks that the script can put at `entry`, once that entry is at `location`.
fn list_new_targets(
    log: &WriteLog,
    entry: &str,
    location: &str,
    observer: Observer,
    depth: usize,
) -> Option<Vec<String>> {
    let mut targets = Vec::new();
    for (change, relative_path) in log.list_link_changes(entry, observer)? {
        match change.effect.as_deref()? {
            // The directory receives the unknown files, and is not replaced.
            WriteEffect::Unknown if relative_path.is_empty() && (change.is_directory || is_directory(log, entry)) => {}
            WriteEffect::Symlink { .. } if !relative_path.is_empty() => {}
            // A relative target has another meaning after the link is moved.
            WriteEffect::Symlink { target } if depth == 0 => targets.push(target.clone()),
            WriteEffect::Copy { .. } | WriteEffect::Move { .. } if depth < MAX_CHANGE_DEPTH => {
                let origin = [change.source.as_deref()?, relative_path].concat();
                if log.fs_cache.get_file_kind(&origin)? == FileKind::Symlink {
                    targets.push(read_target(log, &origin, location)?);
                }
                targets.extend(list_new_targets(log, &origin, location, Observer::from_change(change), depth + 1)?);
            }
            _ => return None,
        }
    }
    Some(targets)
}

fn is_directory(log: &WriteLog, path: &str) -> bool {
    log.fs_cache.get_file_kind(path) == Some(FileKind::Directory)
}

/// The absolute target that the existing symlink `link` has when it is at `location`.
fn read_target(log: &WriteLog, link: &str, location: &str) -> Option<String> {
    let parent = location.rsplit_once('/')?.0;
    Some(log.fs_cache.environment.join_path(parent, &log.fs_cache.read_symlink(link)?))
}
