//! The paths that a policy restricts or makes writable, independently of any call. The sandbox derives its mounts from
//! them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::base::TraversalError;
use super::base::limits::MAX_GIT_WRITE_CHECK_COST;
use super::fs::{AccessKind, Environment, FileKind, FileSystemCache, find_protected_name, iter_write_protected_names};
use super::git::list_executed_paths;
use super::rules::{PathGlob, Rule, RuleSet};
use super::traversal::{
    DirectoryCache, EntryVisitor, IgnoreStack, Selection, TraversalContext, TreeEntry, TreeFilter, TreeWalk,
    WalkOptions,
};

/// Bounds the number of times that a traversal is repeated to find its next unlistable directory.
const MAX_UNLISTABLE_DIRECTORY_COUNT: usize = 64;

pub struct PathRules<'a> {
    environment: &'a Environment,
    rules: &'a RuleSet,
}

/// The longest path without wildcards that contains every match of one glob of a rule.
pub struct RuleBase<'a> {
    pub rule: &'a str,
    pub path: PathBuf,
    pub applies_to_writes: bool,
    /// The glob matches `path` itself, or everything below it.
    pub covers_subtree: bool,
}

#[derive(Debug)]
pub enum RestrictionKind {
    ReadDenyRule(String),
    WriteDenyRule(String),
    ReadProtected,
    WriteProtected,
    /// The parent directory may be protected from writes, as it is for `.cortex/plans`.
    NotWriteProtected,
    /// The directory's entries cannot be listed, so any of them may be restricted.
    Unlistable,
}

/// Every path is absolute.
pub struct ScanScope<'a> {
    /// Real paths, which may be nested. Each directory is read once.
    pub roots: &'a BTreeSet<PathBuf>,
    /// Paths that are tested without their descendants, and that need not exist.
    pub probed_paths: &'a BTreeSet<PathBuf>,
    /// Directories that are not entered, unless they are roots.
    pub skipped_directories: &'a BTreeSet<PathBuf>,
    pub max_cost: usize,
}

pub struct ScanResult {
    /// Each path whose restrictions differ from its parent's, so a restricted directory is listed without its files.
    pub restrictions: Vec<(PathBuf, RestrictionKind)>,
    /// The directories that were entered.
    pub directories: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Classification<'a> {
    read_rule: Option<&'a str>,
    write_rule: Option<&'a str>,
    is_read_protected: bool,
    is_write_protected: bool,
}

impl<'a> PathRules<'a> {
    pub(super) fn new(environment: &'a Environment, rules: &'a RuleSet) -> Self {
        Self { environment, rules }
    }

    pub fn list_writable_bases(&self) -> Vec<RuleBase<'a>> {
        iter_bases(&self.rules.allow).filter(|base| base.applies_to_writes).collect()
    }

    pub fn list_denied_bases(&self) -> Vec<RuleBase<'a>> {
        iter_bases(&self.rules.deny).collect()
    }

    /// The text of each deny rule that has a path pattern, in the order in which they were added.
    pub fn iter_deny_rules(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.rules.deny.iter().filter(|rule| rule.as_path_pattern().is_some()).map(|rule| rule.text.as_str())
    }

    /// Returns `[protected from reads, protected from writes]`: the paths at fixed locations, which need not exist.
    pub fn list_protected_paths(&self) -> [Vec<PathBuf>; 2] {
        let list_paths = |kind| self.environment.list_protected_paths(kind).into_iter().map(to_path).collect();
        [AccessKind::Read, AccessKind::Write].map(list_paths)
    }

    /// The names that are protected from writes in any directory.
    pub fn list_write_protected_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        iter_write_protected_names()
    }

    /// The `core.hooksPath` directories and the included config files of the work tree at `root`, which need not exist.
    pub fn list_git_executed_paths(&self, root: &Path) -> Result<Vec<PathBuf>, TraversalError> {
        let (fs_cache, directory_cache) = (FileSystemCache::new(self.environment), DirectoryCache::default());
        let context = TraversalContext::new(&fs_cache, &directory_cache, MAX_GIT_WRITE_CHECK_COST);
        Ok(list_executed_paths(Some(&to_text(root)), true, &context)?.into_iter().map(to_path).collect())
    }

    pub fn is_write_protected(&self, path: &Path) -> bool {
        find_protected_name(&path.to_string_lossy(), AccessKind::Write, self.environment).is_some()
    }

    pub fn create_classifier(&self) -> EntryClassifier<'a> {
        EntryClassifier(Scanner {
            environment: self.environment,
            deny_globs: iter_globs(&self.rules.deny)
                .map(|(rule, glob)| (rule, rule.applies_to_writes(), glob))
                .collect(),
            skipped_directories: BTreeSet::new(),
            parent: (String::new(), Classification::default()),
            is_entry_read_denied: false,
            restrictions: Vec::new(),
            directories: Vec::new(),
        })
    }

    /// An error includes the root that could not be traversed.
    pub fn scan_restrictions(&self, scope: &ScanScope) -> Result<ScanResult, (PathBuf, TraversalError)> {
        let (fs_cache, directory_cache) = (FileSystemCache::new(self.environment), DirectoryCache::default());
        let context = TraversalContext::new(&fs_cache, &directory_cache, scope.max_cost);
        let mut scanner = self.create_classifier().0;
        scanner.skipped_directories = scope.skipped_directories.union(scope.roots).map(|path| to_text(path)).collect();
        for path in scope.probed_paths.difference(scope.roots) {
            let path = to_text(path);
            let classification = scanner.classify_path(&path, FileKind::Symlink);
            scanner.record_changes(&path, classification, Classification::default());
        }
        for root in scope.roots {
            scanner.scan_root(&to_text(root), &context).map_err(|error| (root.clone(), error))?;
        }
        Ok(ScanResult { restrictions: scanner.restrictions, directories: scanner.directories })
    }
}

/// Classifies single directory entries as `scan_restrictions` does.
pub struct EntryClassifier<'a>(Scanner<'a>);

impl EntryClassifier<'_> {
    /// Returns the differences between the restrictions of the absolute `path` and those of its parent.
    pub fn list_restrictions(&mut self, path: &Path, is_directory: bool) -> Vec<RestrictionKind> {
        let (path, kind) = (to_text(path), if is_directory { FileKind::Directory } else { FileKind::File });
        self.0.record_entry(&path, self.0.classify_path(&path, kind));
        self.0.restrictions.drain(..).map(|(_, kind)| kind).collect()
    }
}

fn iter_globs(rules: &[Arc<Rule>]) -> impl Iterator<Item = (&Rule, &PathGlob)> {
    rules.iter().flat_map(|rule| {
        rule.as_path_pattern().into_iter().flat_map(|pattern| &pattern.globs).map(|glob| (&**rule, glob))
    })
}

fn iter_bases(rules: &[Arc<Rule>]) -> impl Iterator<Item = RuleBase<'_>> {
    iter_globs(rules).filter_map(|(rule, glob)| {
        let base = glob.base_directory.as_ref()?;
        let covers_subtree = glob.components.is_empty() || glob.matches_subtree(base);
        Some(RuleBase {
            rule: &rule.text,
            path: to_path(base.clone()),
            applies_to_writes: rule.applies_to_writes(),
            covers_subtree,
        })
    })
}

/// The rule engine represents the root directory as the empty string.
fn to_path(path: String) -> PathBuf {
    if path.is_empty() { "/".into() } else { path.into() }
}

fn to_text(path: &Path) -> String {
    path.to_string_lossy().trim_end_matches('/').to_owned()
}

/// Includes directories and symlinks, which the default filter omits.
#[derive(Debug)]
struct EveryEntryFilter;

impl TreeFilter for EveryEntryFilter {
    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        self.select_root(entry)
    }

    fn select_root(&self, _root: &TreeEntry) -> Selection {
        Selection { is_included: true, is_entered: true }
    }
}

struct Scanner<'a> {
    environment: &'a Environment,
    /// `(rule, applies_to_writes, glob)`.
    deny_globs: Vec<(&'a Rule, bool, &'a PathGlob)>,
    skipped_directories: BTreeSet<String>,
    /// The directory whose entries are being visited.
    parent: (String, Classification<'a>),
    /// A deny rule on reads matches the most recently visited entry.
    is_entry_read_denied: bool,
    restrictions: Vec<(PathBuf, RestrictionKind)>,
    directories: Vec<PathBuf>,
}

impl<'a> Scanner<'a> {
    fn scan_root(&mut self, root: &str, context: &TraversalContext) -> Result<(), TraversalError> {
        let (roots, filter) = (vec![String::new()], Box::new(EveryEntryFilter));
        let tree_walk = TreeWalk { directory: root.to_owned(), roots, options: WalkOptions::default(), filter };
        let mut remaining_attempts = MAX_UNLISTABLE_DIRECTORY_COUNT;
        loop {
            let (initial_count, initial_directory_count) = (self.restrictions.len(), self.directories.len());
            // A traversal reports only its first error. A repetition reads the other directories from the cache.
            match tree_walk.visit_entries(context, self) {
                Err(TraversalError::UnreadableDirectory(directory)) if directory != root && remaining_attempts > 0 => {
                    remaining_attempts -= 1;
                    self.restrictions.truncate(initial_count);
                    self.directories.truncate(initial_directory_count);
                    self.restrictions.push((to_path(directory.clone()), RestrictionKind::Unlistable));
                    self.skipped_directories.insert(directory);
                }
                result => return result,
            }
        }
    }

    /// `FileKind::Symlink` also denotes a path whose kind is unknown.
    fn classify_path(&self, path: &str, kind: FileKind) -> Classification<'a> {
        let is_directory = || kind == FileKind::Directory || (kind == FileKind::Symlink && Path::new(path).is_dir());
        // An unanchored glob does not match the ancestors of `cwd`.
        let unanchored_path = self.environment.strip_cwd_alias_prefix(path).unwrap_or(path);
        let find_rule = |for_writes: bool| {
            let is_match = |glob: &PathGlob| {
                let path = if glob.base_directory.is_some() { path } else { unanchored_path };
                glob.matches_path(path) || (kind != FileKind::File && glob.matches_subtree(path) && is_directory())
            };
            let mut globs = self.deny_globs.iter().filter(|(_, applies_to_writes, _)| *applies_to_writes == for_writes);
            globs.find(|(.., glob)| is_match(glob)).map(|(rule, ..)| rule.text.as_str())
        };
        // A name pattern such as `.env` denotes a file. A directory of that name is usually a Python environment.
        let is_read_protected = find_protected_name(path, AccessKind::Read, self.environment).is_some()
            && (!is_directory()
                || find_protected_name(&format!("{path}/\0"), AccessKind::Read, self.environment).is_some());
        Classification {
            read_rule: find_rule(false),
            write_rule: find_rule(true),
            is_read_protected,
            is_write_protected: find_protected_name(path, AccessKind::Write, self.environment).is_some(),
        }
    }

    fn record_entry(&mut self, path: &str, classification: Classification) {
        let parent_path = path.rsplit_once('/').map_or("", |(parent_path, _)| parent_path);
        if self.parent.0 != parent_path {
            self.parent = (parent_path.to_owned(), self.classify_path(parent_path, FileKind::Directory));
        }
        self.record_changes(path, classification, self.parent.1);
    }

    fn record_changes(&mut self, path: &str, entry: Classification, parent: Classification) {
        let changes = [
            entry
                .read_rule
                .filter(|_| parent.read_rule.is_none())
                .map(|rule| RestrictionKind::ReadDenyRule(rule.to_owned())),
            entry
                .write_rule
                .filter(|_| parent.write_rule.is_none())
                .map(|rule| RestrictionKind::WriteDenyRule(rule.to_owned())),
            (entry.is_read_protected && !parent.is_read_protected).then_some(RestrictionKind::ReadProtected),
            (entry.is_write_protected && !parent.is_write_protected).then_some(RestrictionKind::WriteProtected),
            (!entry.is_write_protected && parent.is_write_protected).then_some(RestrictionKind::NotWriteProtected),
        ];
        self.restrictions.extend(changes.into_iter().flatten().map(|kind| (to_path(path.to_owned()), kind)));
    }
}

impl EntryVisitor for Scanner<'_> {
    fn enter_directory(&mut self, directory: &TreeEntry) -> bool {
        let is_skipped = directory.depth > 0 && self.skipped_directories.contains(directory.real_path);
        let is_entered = !self.is_entry_read_denied && !is_skipped;
        self.directories.extend(is_entered.then(|| to_path(directory.real_path.to_owned())));
        is_entered
    }

    fn visit_entry(&mut self, entry: &TreeEntry) -> Result<(), TraversalError> {
        let path = entry.real_path;
        let classification = self.classify_path(path, entry.kind);
        self.is_entry_read_denied = classification.read_rule.is_some();
        if entry.depth == 0 {
            // Both states of write protection are reported for a root, because its parent is not visited.
            let parent =
                Classification { is_write_protected: !classification.is_write_protected, ..Classification::default() };
            self.record_changes(path, classification, parent);
            return Ok(());
        }
        self.record_entry(path, classification);
        Ok(())
    }
}
