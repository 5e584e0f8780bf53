//! The names of the unrestricted files of a file set, which an exclusion by name must not match.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::policy::base::wildcard;
use crate::policy::evaluation::recursive::RestrictedRead;
use crate::policy::fs::strip_directory_prefix;
use crate::policy::traversal::{FileVisitor, TraversalContext, VisitedPath};

#[derive(Default)]
pub struct VisitedNames {
    /// Each name is followed by a slash.
    file_names: String,
    /// The paths of the directories that directly contain those files.
    pub directories: BTreeSet<String>,
}

impl VisitedNames {
    /// If the traversal fails, the result has the files that it visited until then.
    pub fn from_read(read: &RestrictedRead, context: &TraversalContext) -> Self {
        let restricted_paths = read.files.iter().map(|file| file.restricted_directory.as_deref().unwrap_or(&file.path));
        let mut collector = NameCollector {
            restricted_paths: restricted_paths.collect(),
            last_directory: None,
            names: Self::default(),
        };
        _ = read.file_set.visit_files(context, &mut collector);
        collector.names
    }

    pub fn iter_file_names(&self) -> impl Iterator<Item = &str> {
        self.file_names.split_terminator('/')
    }

    /// Whether `glob` matches the name of a file, or of one of its ancestors below `cwd`.
    pub fn has_matching_name(&self, glob: &str, cwd: &str) -> bool {
        let directories = self.directories.iter().map(|path| strip_directory_prefix(cwd, path).unwrap_or(path));
        let mut names = self.iter_file_names().chain(directories.flat_map(|path| path.split('/').skip(1)));
        names.any(|name| wildcard::matches_text(glob, name))
    }
}

struct NameCollector<'a> {
    restricted_paths: HashSet<&'a str>,
    /// The directory of the last file, and whether it is restricted.
    last_directory: Option<(String, bool)>,
    names: VisitedNames,
}

impl FileVisitor for NameCollector<'_> {
    fn enter_directory(&mut self, directory: VisitedPath) -> bool {
        !self.restricted_paths.contains(directory.path)
    }

    fn visit_file(&mut self, file: VisitedPath) {
        let Some((directory, name)) = file.path.rsplit_once('/') else { return };
        if self.restricted_paths.contains(file.path) {
            return;
        }
        if self.last_directory.as_ref().is_none_or(|(last, _)| last != directory) {
            let mut ancestors = file.path.match_indices('/').map(|(length, _)| &file.path[..length]);
            let is_restricted = ancestors.any(|ancestor| self.restricted_paths.contains(ancestor));
            self.names.directories.extend((!is_restricted).then(|| directory.to_owned()));
            self.last_directory = Some((directory.to_owned(), is_restricted));
        }
        if matches!(self.last_directory, Some((_, false))) {
            self.names.file_names.extend([name, "/"]);
        }
    }
}
