//! Chooses the arguments that exclude the restricted files of one file set, and no other file.

use std::cell::OnceCell;

use super::visited_names::VisitedNames;
use crate::policy::base::limits::{MAX_EXCLUSION_BYTES, MAX_NAME_CHECKS, MAX_PATH_EXCLUSIONS};
use crate::policy::base::wildcard;
use crate::policy::evaluation::recursive::{RestrictedFile, RestrictedRead};
use crate::policy::fs::strip_directory_prefix;
use crate::policy::traversal::{
    Exclusion, ExclusionPattern, Insertion, TraversalContext, contains_glob, escape_name_lossily,
};

/// Returns `None` if the program cannot express an exclusion, or if the arguments would be too long.
pub fn build_insertions(read: &RestrictedRead, context: &TraversalContext) -> Option<Vec<Insertion>> {
    let mut planner = ExclusionPlanner {
        read,
        context,
        argument_groups: Vec::new(),
        excluded_names: Vec::new(),
        excluded_paths: Vec::new(),
        visited_names: OnceCell::new(),
        inexact_globs: Vec::new(),
    };
    // Without symlinks, the next traversal needs to enter only the base directory of an anchored pattern.
    let can_defer_anchored =
        !read.file_set.includes_history() && read.patterns.iter().any(|(pattern, _)| pattern.base_directory.is_none());
    for (pattern, _) in read.patterns.iter().filter(|(it, _)| !can_defer_anchored || it.base_directory.is_none()) {
        planner.exclude_pattern(pattern)?;
    }
    read.files.iter().try_for_each(|file| planner.exclude_file(file))?;
    let arguments = planner.argument_groups.concat();
    (!arguments.is_empty()).then(|| read.file_set.build_insertions(arguments, context))?
}

struct ExclusionPlanner<'a> {
    read: &'a RestrictedRead<'a>,
    context: &'a TraversalContext<'a>,
    argument_groups: Vec<Vec<String>>,
    /// Each glob, and whether it excludes directories.
    excluded_names: Vec<(String, bool)>,
    excluded_paths: Vec<String>,
    visited_names: OnceCell<VisitedNames>,
    /// The globs that match an unrestricted name.
    inexact_globs: Vec<String>,
}

impl ExclusionPlanner<'_> {
    fn add_exclusion(&mut self, exclusion: Exclusion) -> Option<()> {
        let arguments = self.read.file_set.build_arguments(&exclusion, self.context)?;
        let byte_count: usize = self.argument_groups.iter().flatten().chain(&arguments).map(String::len).sum();
        (byte_count <= MAX_EXCLUSION_BYTES).then_some(())?;
        if !self.argument_groups.contains(&arguments) {
            self.argument_groups.push(arguments);
        }
        match exclusion {
            Exclusion::Path { path, .. } => self.excluded_paths.push(path.to_owned()),
            Exclusion::Name { glob, is_directory } => self.excluded_names.push((glob.to_owned(), is_directory)),
            Exclusion::Pattern(_) => {}
        }
        Some(())
    }

    fn exclude_pattern(&mut self, pattern: &ExclusionPattern) -> Option<()> {
        if self.add_exclusion(Exclusion::Pattern(pattern)).is_some() {
            return Some(());
        }
        let Some((glob, directory_flags)) = pattern.iter_name_components().next() else {
            // The pattern is one path, and `read.files` has the files below it.
            return (!self.read.file_set.includes_history()).then_some(());
        };
        for &is_directory in directory_flags {
            let is_covered = |(other, flag): &(String, bool)| *flag == is_directory && contains_glob(other, glob);
            if !self.excluded_names.iter().any(is_covered) {
                self.add_exclusion(Exclusion::Name { glob, is_directory })?;
            }
        }
        Some(())
    }

    fn is_excluded(&self, file: &RestrictedFile) -> bool {
        let matches_name = |(glob, is_directory): &(String, bool)| {
            let path = if *is_directory { file.restricted_directory.as_ref() } else { Some(&file.path) };
            path.is_some_and(|path| wildcard::matches_text(glob, get_base_name(path)))
        };
        // An excluded pattern covers the files that its rule matches.
        let is_in_excluded_pattern = || {
            self.read.file_set.includes_history()
                && file.path == file.real_path
                && self.read.patterns.iter().any(|(_, cause)| *cause == file.cause)
        };
        self.excluded_paths.iter().any(|path| strip_directory_prefix(path, &file.path).is_some())
            || self.excluded_names.iter().any(matches_name)
            || is_in_excluded_pattern()
    }

    fn exclude_file(&mut self, file: &RestrictedFile) -> Option<()> {
        if self.is_excluded(file) {
            return Some(());
        }
        if let Some(directory) = &file.restricted_directory
            && self.exclude_entry(directory, true, None).is_some()
        {
            return Some(());
        }
        let name = get_base_name(&file.path);
        let name_glob = file.name_glob.as_deref().filter(|glob| wildcard::matches_text(glob, name));
        self.exclude_entry(&file.path, false, name_glob)
    }

    /// `name_glob` is a rule's glob that matches the entry's name.
    fn exclude_entry(&mut self, path: &str, is_directory: bool, name_glob: Option<&str>) -> Option<()> {
        let name = get_base_name(path);
        let literal_glob = escape_name_lossily(name);
        for glob in name_glob.into_iter().chain([literal_glob.as_str()]) {
            if self.count_matching_entries(glob) > MAX_PATH_EXCLUSIONS
                && self.exclude_name(glob, is_directory).is_some()
            {
                return Some(());
            }
        }
        self.add_exclusion(Exclusion::Path { path, is_directory })
            .or_else(|| self.exclude_name(&literal_glob, is_directory))
    }

    /// The number of distinct restricted files and directories whose name matches `glob`.
    fn count_matching_entries(&self, glob: &str) -> usize {
        let paths = self.read.files.iter().map(|file| file.restricted_directory.as_ref().unwrap_or(&file.path));
        paths.filter(|path| wildcard::matches_text(glob, get_base_name(path))).collect::<foldhash::HashSet<_>>().len()
    }

    /// Fails if `glob` also matches an unrestricted name. After a failed traversal those names are unknown.
    fn exclude_name(&mut self, glob: &str, is_directory: bool) -> Option<()> {
        let exclusion = Exclusion::Name { glob, is_directory };
        self.read.file_set.build_arguments(&exclusion, self.context)?;
        if self.read.error.is_none() {
            let check_count = self.inexact_globs.len() + self.excluded_names.len();
            if check_count >= MAX_NAME_CHECKS || self.inexact_globs.iter().any(|inexact| inexact == glob) {
                return None;
            }
            let names = self.visited_names.get_or_init(|| VisitedNames::from_read(self.read, self.context));
            if names.has_matching_name(glob, self.context.fs_cache.environment.cwd()) {
                self.inexact_globs.push(glob.to_owned());
                return None;
            }
        }
        self.add_exclusion(exclusion)
    }
}

fn get_base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
