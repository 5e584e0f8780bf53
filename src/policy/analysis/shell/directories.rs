//! The set of possible working directories.

use std::rc::Rc;

use super::field::Field;
use crate::policy::base::limits::{MAX_DIRECTORY_OPTION_TEXTS, MAX_WORKING_DIRECTORIES, MAX_WORKING_DIRECTORIES_BYTES};
use crate::policy::base::{Platform, has_drive};
use crate::policy::fs::Environment;

/// Absolute paths. `None` is an unknown directory.
pub type Directories = Rc<[Option<String>]>;

pub fn create_unknown_directories() -> Directories {
    Rc::new([None])
}

/// Removes duplicates, and replaces the directories past the size limits with one unknown directory.
pub fn collect_directories(candidates: impl Iterator<Item = Option<String>>) -> Directories {
    let (mut directories, mut byte_count) = (Vec::new(), 0);
    for mut directory in candidates {
        if !directories.contains(&directory) {
            byte_count += directory.as_ref().map_or(0, String::len);
            directory.take_if(|_| {
                directories.len() >= MAX_WORKING_DIRECTORIES || byte_count > MAX_WORKING_DIRECTORIES_BYTES
            });
            directories.extend((directory.is_some() || !directories.contains(&None)).then_some(directory));
        }
    }
    directories.into()
}

/// Returns `None` if `path` is relative and `directory` is unknown.
pub fn join_to_directory(directory: Option<&str>, path: &str, environment: &Environment) -> Option<String> {
    let has_drive_root =
        || environment.platform == Platform::Windows && has_drive(&environment.platform.normalize_separators(path));
    Some(environment.join_path(directory.or_else(|| (path.starts_with('/') || has_drive_root()).then_some(""))?, path))
}

/// The directories after an option such as `-C target`.
pub fn enter_directory(directories: &Directories, target: &Field, environment: &Environment) -> Directories {
    match target.get_possible_texts() {
        Some(texts) if !target.has_tilde && texts.len() <= MAX_DIRECTORY_OPTION_TEXTS => {
            collect_directories(directories.iter().flat_map(|directory| {
                texts.iter().map(move |text| join_to_directory(directory.as_deref(), text, environment))
            }))
        }
        _ => create_unknown_directories(),
    }
}
