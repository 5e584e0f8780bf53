//! Reports the changes in a set of directories, through inotify or, beyond its limits, by comparing versions.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::system::{FileVersion, Notifier};

/// Stores a `T` for each directory.
pub struct DirectoryWatcher<T> {
    notifier: Option<Notifier>,
    directories: HashMap<PathBuf, T>,
    /// A directory can have several paths, through symlinks.
    paths_by_watch: HashMap<i32, Vec<PathBuf>>,
    /// The directories without a watch, and their versions when they were last reported.
    polled_versions: HashMap<PathBuf, Option<FileVersion>>,
}

#[derive(Default)]
pub struct Changes {
    /// Entries that were created, renamed or written.
    pub entries: BTreeSet<PathBuf>,
    /// Directories in which any entry may have changed.
    pub directories: BTreeSet<PathBuf>,
}

impl<T> DirectoryWatcher<T> {
    pub fn new(notifier: Option<Notifier>) -> Self {
        Self { notifier, directories: HashMap::new(), paths_by_watch: HashMap::new(), polled_versions: HashMap::new() }
    }

    pub fn get(&self, directory: &Path) -> Option<&T> {
        self.directories.get(directory)
    }

    /// Whether some directory has no watch. A write to an existing file in it is not reported.
    pub fn is_polling(&self) -> bool {
        !self.polled_versions.is_empty()
    }

    /// The caller must list `directory` afterwards, because earlier changes are not reported.
    pub fn add_directory(&mut self, directory: &Path, value: T) {
        self.directories.insert(directory.to_owned(), value);
        self.add_watch(directory);
    }

    fn add_watch(&mut self, directory: &Path) {
        let Some(watch) = self.notifier.as_ref().and_then(|notifier| notifier.add_watch(directory)) else {
            self.polled_versions.insert(directory.to_owned(), FileVersion::from_path(directory));
            return;
        };
        self.polled_versions.remove(directory);
        let paths = self.paths_by_watch.entry(watch).or_default();
        // A watch follows its directory through a rename.
        paths.retain(|path| path != directory && path.is_dir());
        paths.push(directory.to_owned());
    }

    pub fn take_changes(&mut self) -> Changes {
        let mut changes = Changes::default();
        match self.notifier.as_ref().map_or(Some(Vec::new()), Notifier::read_events) {
            Some(events) => {
                for (watch, name) in events {
                    let Some(name) = name else {
                        self.remove_watch(watch);
                        continue;
                    };
                    let directories = self.paths_by_watch.get(&watch).into_iter().flatten();
                    changes.entries.extend(directories.map(|directory| directory.join(&name)));
                }
            }
            None => {
                // Any directory may have been replaced with one that has no watch.
                self.directories.retain(|directory, _| directory.is_dir());
                changes.directories.extend(self.directories.keys().cloned());
                changes.directories.iter().for_each(|directory| self.add_watch(directory));
            }
        }
        self.polled_versions.retain(|directory, previous_version| {
            let version = FileVersion::from_path(directory);
            if version.is_none() && directory.try_exists().is_ok_and(|exists| !exists) {
                self.directories.remove(directory);
                return false;
            }
            if version.is_none() || version != *previous_version {
                changes.directories.insert(directory.clone());
            }
            *previous_version = version;
            true
        });
        changes
    }

    fn remove_watch(&mut self, watch: i32) {
        for path in self.paths_by_watch.remove(&watch).into_iter().flatten().filter(|path| !path.is_dir()) {
            self.directories.remove(&path);
        }
    }
}
