//! Operations on path strings that do not access the file system.

use crate::policy::base::has_drive;

/// Removes `.`, `..` and repeated slashes from `path`.
pub fn normalize_path(path: &str) -> String {
    let has_removable_segment = path.as_bytes().windows(2).any(|pair| matches!(pair, b"//" | b"/."));
    if path.starts_with('/') && !path.ends_with('/') && !has_removable_segment {
        return path.to_owned();
    }
    let (root, rest) = split_root(path);
    let mut normalized = String::with_capacity(path.len());
    normalized.push_str(root);
    for segment in rest.split('/') {
        push_segment(&mut normalized, segment);
    }
    normalized
}

/// Returns the part of `path` after `directory`, which is empty or starts with `/`.
pub fn strip_directory_prefix<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(directory).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `path` is `directory` or one of its descendants.
pub fn contains_path(directory: &str, path: &str) -> bool {
    strip_directory_prefix(directory, path).is_some()
}

pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Applies `segment` to `path`. Returns `false` for an empty segment, `.` and `..`, which append nothing.
pub fn push_segment(path: &mut String, segment: &str) -> bool {
    match segment {
        "" | "." => return false,
        ".." => {
            path.truncate(path.rfind('/').unwrap_or(path.len()));
            return false;
        }
        _ => path.extend(["/", segment]),
    }
    true
}

/// Splits a drive, or the first slash of a UNC path, from the start of `path`.
pub fn split_root(path: &str) -> (&str, &str) {
    if has_drive(path) {
        path.split_at(2)
    } else if cfg!(windows) && path.starts_with("//") {
        path.split_at(1)
    } else {
        ("", path)
    }
}
