//! Visits the file sets of a call, and records the restricted files in them.

use std::cell::OnceCell;

use super::restrictions::{ReadRestrictions, RestrictionCause};
use crate::policy::analysis::CallAnalysis;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{
    GLOB_MATCHES_PER_COST, MAX_EXCLUDED_FILE_SETS, MAX_FILES_PER_RESTRICTED_DIRECTORY, MAX_RESTRICTED_FILES,
    MAX_TRAVERSAL_COST, RESTRICTED_FILE_COST,
};
use crate::policy::evaluation::allow::is_protected_read_allowed;
use crate::policy::fs::{AccessKind, contains_path, strip_directory_prefix};
use crate::policy::git::{GIT_DIRECTORY_NAME, GitFileSet, StoreLocation, locate_store, split_at_git_directory};
use crate::policy::rules::RuleSet;
use crate::policy::traversal::{
    DirectoryCache, ExclusionPattern, FileSet, FileVisitor, GLOBSTAR, TraversalContext, VisitedPath,
};

/// Writing a file whose name ends in one of these suffixes can change which files a search skips.
const IGNORE_FILE_SUFFIXES: [&str; 3] = ["ignore", "/exclude", "/.git"];

pub struct RestrictedFile {
    pub path: String,
    pub real_path: String,
    pub cause: RestrictionCause,
    /// The highest ancestor of `path` that a rule matches, with all its descendants.
    pub restricted_directory: Option<String>,
    /// The last significant component of the rule's glob that matches the file.
    pub name_glob: Option<String>,
    /// The path is a directory such as `.git/objects`, and `cause` applies to a file that it can hold.
    pub is_store: bool,
}

/// What one file set reaches. At least one of `files` and `patterns` is not empty, or `error` is set.
pub struct RestrictedRead<'a> {
    pub file_set: &'a dyn FileSet,
    /// Sorted by depth, then by path.
    pub files: Vec<RestrictedFile>,
    /// The patterns that can match a file that was not visited: one in history, or one that `error` hides.
    pub patterns: Vec<(ExclusionPattern, RestrictionCause)>,
    pub error: Option<TraversalError>,
    /// `files` omits some files below a restricted directory.
    pub is_truncated: bool,
}

/// Stops after more reads than a suggestion can exclude, since the verdict is then settled.
pub fn find_restricted_reads<'a>(
    rules: &RuleSet,
    analysis: &'a CallAnalysis,
    restrictions: &ReadRestrictions,
    directory_cache: &DirectoryCache,
) -> Vec<RestrictedRead<'a>> {
    if restrictions.is_empty() {
        return Vec::new();
    }
    let mut context = TraversalContext::new(analysis.fs_cache, directory_cache, MAX_TRAVERSAL_COST);
    for (path, kind) in analysis.get_scripts().iter().flat_map(|script| &script.created_entries) {
        context.add_created_entry(path, *kind);
    }
    context.may_modify_ignore_files.set(may_modify_ignore_files(analysis));
    let is_allowed = |path: &str| is_protected_read_allowed(rules, analysis, path);
    let visit_file_set =
        |file_set| RestrictedFileCollector::new(file_set, restrictions, &context, &is_allowed).collect_read();
    analysis.iter_unnamed_reads().filter_map(visit_file_set).take(MAX_EXCLUDED_FILE_SETS + 1).collect()
}

fn may_modify_ignore_files(analysis: &CallAnalysis) -> bool {
    let writes = analysis.iter_file_accesses().filter(|access| access.kind == AccessKind::Write);
    let mut paths = writes.filter_map(|access| access.target.as_path());
    analysis.get_scripts().iter().any(|script| script.changes_ignore_files)
        || paths.any(|path| IGNORE_FILE_SUFFIXES.iter().any(|suffix| path.ends_with(suffix)))
}

/// Matches each file below a `.git` directory.
fn create_git_directory_pattern() -> ExclusionPattern {
    let components = [GLOBSTAR, GIT_DIRECTORY_NAME, "*", GLOBSTAR].map(str::to_owned).to_vec();
    ExclusionPattern { base_directory: None, components }
}

struct RestrictedFileCollector<'a, 'v> {
    file_set: &'a dyn FileSet,
    restrictions: &'v ReadRestrictions<'v>,
    context: &'v TraversalContext<'v>,
    /// Whether an allow rule names a protected path.
    is_allowed: &'v dyn Fn(&str) -> bool,
    /// The patterns that the program's arguments do not provably exclude.
    patterns: OnceCell<Vec<(ExclusionPattern, RestrictionCause)>>,
    /// The patterns that can match a committed file. It is empty unless the program can copy a `.git` directory.
    stored_patterns: OnceCell<Vec<(ExclusionPattern, RestrictionCause)>>,
    /// The real paths of the stores that were evaluated.
    visited_stores: Vec<String>,
    files: Vec<RestrictedFile>,
    /// The number of consecutive elements at the end of `files` that have the same `restricted_directory`.
    directory_file_count: usize,
    is_truncated: bool,
    has_entered_credential_directory: bool,
    error: Option<TraversalError>,
}

impl<'a, 'v> RestrictedFileCollector<'a, 'v> {
    fn new(
        file_set: &'a dyn FileSet,
        restrictions: &'v ReadRestrictions<'v>,
        context: &'v TraversalContext<'v>,
        is_allowed: &'v dyn Fn(&str) -> bool,
    ) -> Self {
        Self {
            file_set,
            restrictions,
            context,
            is_allowed,
            patterns: OnceCell::new(),
            stored_patterns: OnceCell::new(),
            visited_stores: Vec::new(),
            files: Vec::new(),
            directory_file_count: 0,
            is_truncated: false,
            has_entered_credential_directory: false,
            error: None,
        }
    }

    fn collect_read(mut self) -> Option<RestrictedRead<'a>> {
        let (file_set, context) = (self.file_set, self.context);
        let error = file_set.visit_files(context, &mut self).err().or(self.error.take());
        let patterns = match &error {
            Some(_) => {
                let store_cause = self.get_stored_patterns().last().map(|(_, cause)| cause.clone());
                let store_pattern = store_cause.map(|cause| (create_git_directory_pattern(), cause));
                self.get_patterns().iter().cloned().chain(store_pattern).collect()
            }
            None if file_set.includes_history() => {
                let mut patterns = self.restrictions.list_patterns(false);
                patterns.retain(|(pattern, cause)| {
                    cause.get_rule().is_some() && !file_set.excludes_pattern(pattern, context)
                });
                patterns
            }
            None => Vec::new(),
        };
        let error = error.filter(|_| !patterns.is_empty() || self.has_entered_credential_directory);
        let mut files = self.files;
        files.sort_by_cached_key(|file| (file.path.matches('/').count(), file.path.clone()));
        files.dedup_by(|left, right| left.path == right.path);
        (!files.is_empty() || !patterns.is_empty() || error.is_some()).then_some(RestrictedRead {
            file_set,
            files,
            patterns,
            error,
            is_truncated: self.is_truncated,
        })
    }

    fn get_patterns(&self) -> &[(ExclusionPattern, RestrictionCause)] {
        self.patterns.get_or_init(|| {
            let mut patterns = self.restrictions.list_patterns(!self.file_set.includes_history());
            patterns.retain(|(_, cause)| cause.get_rule().is_some() || self.file_set.reaches_protected_names());
            if self.context.consume_budget(patterns.len()).is_ok() || self.file_set.includes_history() {
                patterns.retain(|(pattern, _)| !self.file_set.excludes_pattern(pattern, self.context));
            }
            patterns
        })
    }

    fn get_stored_patterns(&self) -> &[(ExclusionPattern, RestrictionCause)] {
        self.stored_patterns.get_or_init(|| {
            let file_set = self.file_set;
            let copies_stores =
                file_set.copies_files() && !file_set.excludes_pattern(&create_git_directory_pattern(), self.context);
            if copies_stores { self.restrictions.list_patterns(false) } else { Vec::new() }
        })
    }

    /// Whether `directory` can contain an unvisited store that can hold a restricted file.
    fn may_contain_store(&self, directory: VisitedPath) -> bool {
        let patterns = self.get_stored_patterns();
        if patterns.is_empty() || self.visited_stores.iter().any(|it| contains_path(it, directory.real_path)) {
            return false;
        }
        let root =
            split_at_git_directory(directory.real_path).map(|(root, _)| VisitedPath { path: root, real_path: root });
        patterns.iter().any(|(pattern, _)| self.restrictions.can_match_below(pattern, root.unwrap_or(directory)))
    }

    /// Records `store`, which contains `file`, if a command that prints its history would reach a restricted file.
    fn visit_store(&mut self, file: VisitedPath, store: StoreLocation) {
        if self.visited_stores.iter().any(|visited| visited == store.directory) {
            return;
        }
        let history = GitFileSet::from_history(store.root);
        let read =
            RestrictedFileCollector::new(&history, self.restrictions, self.context, self.is_allowed).collect_read();
        let cause = read.as_ref().and_then(RestrictedRead::find_deciding_cause).cloned();
        // A symlink to one object has no directory in common with the store.
        let directory = file.path.strip_suffix(&file.real_path[store.directory.len()..]);
        self.visited_stores.extend((directory.is_some() || cause.is_none()).then(|| store.directory.to_owned()));
        let Some(cause) = cause.filter(|_| self.consume_budget(RESTRICTED_FILE_COST)) else { return };
        self.directory_file_count = 0;
        self.files.push(RestrictedFile {
            path: directory.unwrap_or(file.path).to_owned(),
            real_path: store.directory.to_owned(),
            cause,
            restricted_directory: directory.map(str::to_owned),
            name_glob: None,
            is_store: true,
        });
    }

    fn is_masked(&self, path: VisitedPath) -> bool {
        !self.file_set.reads_object_store() && self.restrictions.is_masked(path)
    }

    /// Returns `false`, and sets `error`, if the budget is exhausted.
    fn consume_budget(&mut self, cost: usize) -> bool {
        self.context.consume_budget(cost).map_err(|error| self.error = Some(error)).is_ok()
    }

    /// The restricted directory of the last recorded file, if it contains `path`.
    fn find_current_directory(&self, path: &str) -> Option<&String> {
        let directory = self.files.last()?.restricted_directory.as_ref()?;
        strip_directory_prefix(directory, path).map(|_| directory)
    }

    /// Whether `path` is in a restricted directory of which enough files are recorded.
    fn skip_if_truncated(&mut self, path: &str) -> bool {
        let is_skipped = self.directory_file_count >= MAX_FILES_PER_RESTRICTED_DIRECTORY
            && self.find_current_directory(path).is_some();
        self.is_truncated |= is_skipped;
        is_skipped
    }

    fn find_restricted_directory(&self, file: VisitedPath) -> Option<String> {
        file.path.match_indices('/').skip(1).map(|(length, _)| &file.path[..length]).find_map(|path| {
            let real_path =
                if file.path == file.real_path { path.to_owned() } else { self.context.resolve_path(path).ok()? };
            self.restrictions.find_rule_glob(VisitedPath { path, real_path: &real_path }).map(|_| path.to_owned())
        })
    }
}

impl FileVisitor for RestrictedFileCollector<'_, '_> {
    fn enter_directory(&mut self, directory: VisitedPath) -> bool {
        if self.is_masked(directory) || self.skip_if_truncated(directory.path) {
            return false;
        }
        let can_match = |(pattern, _): &(ExclusionPattern, _)| self.restrictions.can_match_below(pattern, directory);
        if self.file_set.follows_symlinks()
            || self.get_patterns().iter().any(can_match)
            || self.may_contain_store(directory)
        {
            return true;
        }
        let is_credential_directory = self.restrictions.is_credential_directory(directory);
        self.has_entered_credential_directory |= is_credential_directory;
        is_credential_directory
    }

    fn visit_file(&mut self, file: VisitedPath) {
        let restrictions = self.restrictions;
        if !self.consume_budget(restrictions.count_globs() / GLOB_MATCHES_PER_COST) || self.skip_if_truncated(file.path)
        {
            return;
        }
        if let Some(store) = self.file_set.copies_files().then(|| locate_store(file.real_path)).flatten() {
            self.visit_store(file, store);
        }
        let rule_glob = restrictions.find_rule_glob(file);
        let cause = match rule_glob {
            Some(rule_glob) => Some(rule_glob.to_cause()),
            None => restrictions.find_protected_name(file).map(RestrictionCause::Protected),
        };
        let Some(cause) = cause.filter(|_| !self.is_masked(file)) else { return };
        if self.files.len() >= MAX_RESTRICTED_FILES || !self.consume_budget(RESTRICTED_FILE_COST) {
            self.error = Some(TraversalError::BudgetExceeded);
            return;
        }
        if rule_glob.is_none() && (self.is_allowed)(file.path) {
            return;
        }
        let current_directory = self.find_current_directory(file.path).cloned();
        self.directory_file_count = if current_directory.is_some() { self.directory_file_count + 1 } else { 1 };
        self.files.push(RestrictedFile {
            path: file.path.to_owned(),
            real_path: file.real_path.to_owned(),
            cause,
            restricted_directory: current_directory
                .or_else(|| self.find_restricted_directory(rule_glob.and(Some(file))?)),
            name_glob: rule_glob.and_then(|it| it.glob.components.iter().rfind(|name| *name != GLOBSTAR).cloned()),
            is_store: false,
        });
    }
}
