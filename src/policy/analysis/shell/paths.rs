//! Converts fields into file accesses.

use std::rc::Rc;

use super::directories::Directories;
use super::field::{AbstractValue, Field, format_placeholders};
use crate::policy::base::Platform;
use crate::policy::base::budget::Budget;
use crate::policy::base::limits::{
    FILE_ACCESS_BYTES_PER_COST, FILE_ACCESS_COST, MAX_COMPARED_ROOTS, MAX_NAME_BYTES, MAX_PATH_BYTES,
    ROOT_COMPARISON_COST,
};
use crate::policy::fs::{
    AccessKind, AccessTarget, FileAccess, FileKind, FileSystemCache, Traversal, normalize_path, strip_directory_prefix,
};
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;
use crate::policy::traversal::FileSet;

/// Characters that delimit a path inside a field, as in `--file=x`, `HEAD:x`, `@x` and `open('x')`.
const PATH_DELIMITERS: [char; 11] = ['=', ':', ',', '@', '{', '}', '\'', '"', '(', ')', '<'];
const PSEUDO_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const STANDARD_STREAMS: [&str; 3] = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];
/// Bash and `gawk` open a network connection for a path with one of these prefixes.
const NETWORK_PATH_PREFIXES: [&str; 5] = ["/dev/tcp/", "/dev/udp/", "/inet/", "/inet4/", "/inet6/"];

/// Resolves paths against each possible working directory, and charges each access to the path budget.
pub struct PathResolver<'a> {
    pub fs_cache: &'a FileSystemCache<'a>,
    pub directories: &'a Directories,
    /// In paths.
    pub budget: &'a mut Budget,
    /// The script can have redirected a standard stream, such as `/dev/stderr`, to a file.
    pub uses_nonstandard_descriptor: bool,
    pub file_sets: &'a mut Vec<Rc<dyn FileSet>>,
}

impl PathResolver<'_> {
    /// A resolver for other `directories` that shares this one's budget.
    pub fn with_directories<'b>(&'b mut self, directories: &'b Directories) -> PathResolver<'b> {
        let Self { fs_cache, uses_nonstandard_descriptor, .. } = *self;
        PathResolver {
            fs_cache,
            directories,
            budget: self.budget,
            uses_nonstandard_descriptor,
            file_sets: self.file_sets,
        }
    }

    /// Records that the command reads the files of `file_set`.
    pub fn record_file_set(&mut self, file_set: Rc<dyn FileSet>) {
        let is_repeated = self.file_sets.last().is_some_and(|last| Rc::ptr_eq(last, &file_set));
        if !is_repeated {
            self.file_sets.push(file_set);
        }
    }

    /// Records that the command reads each file of the listing that `field` comes from, if there is one.
    pub fn record_listed_files(&mut self, field: &Field) {
        if let Some(file_set) = field.get_value_set().and_then(|values| values.file_set.clone()) {
            self.record_file_set(file_set);
        }
    }

    pub fn has_budget(&self) -> bool {
        !self.budget.is_exhausted()
    }

    fn consume_budget(&mut self, byte_count: usize) -> Option<()> {
        self.budget.consume_units_or_exhaust(FILE_ACCESS_COST + byte_count / FILE_ACCESS_BYTES_PER_COST)
    }

    /// One access of the literal `path` for each working directory.
    pub fn resolve_text(
        &mut self,
        path: &str,
        kind: AccessKind,
        traversal: Option<&Traversal>,
        is_certain: bool,
    ) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        self.push_accesses(path, kind, traversal, is_certain, &mut accesses);
        accesses
    }

    /// Like `resolve_text`, but appends to `accesses`.
    pub fn push_accesses(
        &mut self,
        path: &str,
        kind: AccessKind,
        traversal: Option<&Traversal>,
        is_certain: bool,
        accesses: &mut Vec<FileAccess>,
    ) {
        let is_standard_stream = STANDARD_STREAMS.contains(&path)
            && !self.uses_nonstandard_descriptor
            && (kind == AccessKind::Write) != (path == "/dev/stdin");
        if PSEUDO_DEVICES.contains(&path) || is_standard_stream {
            return;
        }
        let environment = self.fs_cache.environment;
        let is_network_path = NETWORK_PATH_PREFIXES.iter().any(|prefix| path.starts_with(prefix));
        let is_absolute = path.starts_with('/') && environment.platform != Platform::Windows;
        let (directories, root) = (self.directories, [Some(String::new())]);
        for directory in if is_absolute { &root } else { &directories[..] } {
            let size = path.len()
                + directory.as_ref().map_or(0, String::len)
                + traversal.map_or(0, Traversal::estimate_byte_size);
            if self.consume_budget(size).is_none() {
                return;
            }
            let target = match directory {
                Some(directory) if !is_network_path => AccessTarget::Path(environment.join_path(directory, path)),
                _ => AccessTarget::Dynamic(path.to_owned()),
            };
            let mut access = FileAccess::new(kind, target);
            access.traversal = traversal.cloned();
            access.is_certain &= is_certain && (is_absolute || directories.len() == 1);
            accesses.push(access);
        }
    }

    /// One access for each working directory. The access of `cwd` alone is free, since most commands have it.
    pub fn resolve_working_directories(&mut self, kind: AccessKind) -> Vec<FileAccess> {
        let previous_budget = self.budget.clone();
        let accesses = self.resolve_text(".", kind, None, false);
        let is_cwd = matches!(&self.directories[..], [Some(path)] if path == self.fs_cache.environment.cwd());
        if is_cwd && self.has_budget() {
            *self.budget = previous_budget;
        }
        accesses
    }

    /// The accesses of a field that the program interprets as a path.
    pub fn resolve_field(&mut self, field: &Field, kind: AccessKind, traversal: Option<&Traversal>) -> Vec<FileAccess> {
        if !self.has_budget() {
            return Vec::new();
        }
        let roots = field.get_value_set().map_or(&[][..], |values| &values.roots);
        if kind == AccessKind::Read {
            self.record_listed_files(field);
        }
        let mut accesses = self.resolve_listing_roots(field, kind, traversal);
        match (field.get_possible_texts(), &field.abstract_value) {
            (_, Some(AbstractValue::Pipe)) => {}
            (Some(texts), _) if !(field.has_tilde && field.text.starts_with('~')) => {
                let is_certain = field.is_literal() || (field.is_glob() && exposes_contents(kind));
                // Otherwise the access of the listing's root covers each path below that root.
                let needs_own_access =
                    exposes_contents(kind) || (traversal.is_some() && kind != AccessKind::ReadWithoutOutput);
                for text in texts.iter().filter(|text| *text != "-") {
                    if needs_own_access || !self.is_below_any_root(text, roots) {
                        self.push_accesses(text, kind, traversal, is_certain, &mut accesses);
                    }
                }
            }
            (None, Some(AbstractValue::OneOf(_))) if !roots.is_empty() => {}
            _ => {
                let mut access = FileAccess::new(kind, AccessTarget::Dynamic(format_placeholders(&field.text)));
                access.traversal = traversal.cloned();
                accesses
                    .extend(self.consume_budget(traversal.map_or(0, Traversal::estimate_byte_size)).map(|()| access));
                accesses.extend(self.find_possible_paths(field));
            }
        }
        accesses
    }

    /// The accesses of the directories that were traversed to produce the values of `field`.
    fn resolve_listing_roots(
        &mut self,
        field: &Field,
        kind: AccessKind,
        traversal: Option<&Traversal>,
    ) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        // A write to enumerated paths affects only those paths.
        if kind == AccessKind::Write && field.get_possible_texts().is_some() {
            return accesses;
        }
        for (root, listing_traversal) in field.get_value_set().map_or(&[][..], |values| &values.roots) {
            let Some(listing_traversal) = listing_traversal else { continue };
            if self.consume_budget(root.len() + listing_traversal.estimate_byte_size()).is_none() {
                break;
            }
            let follows_symlinks = exposes_contents(kind)
                && (listing_traversal.follows_symlinks
                    || traversal.is_some_and(|traversal| traversal.follows_symlinks));
            let root_kind = if exposes_contents(kind) { kind } else { AccessKind::Metadata };
            let mut access = FileAccess::new(root_kind, AccessTarget::Path(root.clone()));
            access.traversal = Some(Traversal { follows_symlinks, is_name_search: false, ..listing_traversal.clone() });
            access.is_certain = false;
            accesses.push(access);
        }
        accesses
    }

    fn is_below_any_root(&self, path: &str, roots: &[(String, Option<Traversal>)]) -> bool {
        let roots = &roots[..roots.len().min(MAX_COMPARED_ROOTS)];
        let is_below_root = |directory: &String| {
            let path = normalize_path(&self.fs_cache.environment.join_path(directory, path));
            roots.iter().any(|(root, _)| strip_directory_prefix(&normalize_path(root), &path).is_some())
        };
        !roots.is_empty()
            && self.fs_cache.consume_budget(ROOT_COMPARISON_COST * roots.len()).is_some()
            && !path.contains("..")
            && self.directories.iter().all(|directory| directory.as_ref().is_some_and(is_below_root))
    }

    /// An `AccessKind::Unknown` access for each substring of `field` that can be a path.
    pub fn find_possible_paths(&mut self, field: &Field) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        let texts = field.get_possible_texts().unwrap_or(std::slice::from_ref(&field.text));
        for candidate in texts.iter().flat_map(|text| split_path_candidates(text)) {
            if !self.has_budget() {
                break;
            }
            let suffix = candidate.strip_prefix([EXPANSION_PLACEHOLDER, '~']);
            if let Some(suffix) = suffix.filter(|suffix| suffix.starts_with(['/', '\\'])) {
                // A leading variable usually holds the home directory or the project directory.
                for prefix in [self.fs_cache.environment.get_home_directory().unwrap_or("~"), "."] {
                    let path = format!("{prefix}{}", suffix.replace(EXPANSION_PLACEHOLDER, "$"));
                    self.push_accesses(&path, AccessKind::Unknown, None, false, &mut accesses);
                }
            } else if self.may_be_path(candidate) {
                let path = candidate.trim_end_matches(EXPANSION_PLACEHOLDER).replace(EXPANSION_PLACEHOLDER, "$");
                self.push_accesses(&path, AccessKind::Unknown, None, false, &mut accesses);
            }
        }
        accesses
    }

    /// Considers only string literals and tokens with a slash, as in Perl's `q(a/b)`, so `console.log` is not a path.
    pub fn find_possible_paths_in_code(&mut self, code: &Field) -> Vec<FileAccess> {
        let strings = code.text.split(['\'', '"', '`']).skip(1).filter(|text| !text.contains(['(', ')']));
        let tokens = code.text.split(|c: char| c.is_whitespace() || c == '`' || PATH_DELIMITERS.contains(&c));
        let path_tokens = tokens.filter(|text| text.contains('/') && text.contains(char::is_alphanumeric));
        let candidates = strings.flat_map(str::split_whitespace).chain(path_tokens);
        candidates.flat_map(|text| self.find_possible_paths(&Field::from_literal(text))).collect()
    }

    /// Text with whitespace, or without a slash or a dot, is a path only if the file exists.
    fn may_be_path(&self, text: &str) -> bool {
        let has_path_syntax = text.contains(['/', '\\', '.']) && !text.contains(char::is_whitespace);
        !text.chars().all(|c| c == EXPANSION_PLACEHOLDER)
            && text.len() <= MAX_PATH_BYTES
            && (has_path_syntax || self.may_exist(text))
    }

    /// Whether `path` exists in some working directory. It is `true` if a directory is unknown or a lookup fails.
    pub fn may_exist(&self, path: &str) -> bool {
        let may_contain_path = |directory: &String| {
            self.fs_cache.get_file_kind(&self.fs_cache.environment.join_path(directory, path))
                != Some(FileKind::Missing)
        };
        !path.contains(EXPANSION_PLACEHOLDER)
            && path.len() <= MAX_NAME_BYTES
            && self.directories.iter().any(|directory| directory.as_ref().is_none_or(may_contain_path))
    }
}

/// An access of files that no argument names.
pub fn create_unnamed_access(kind: AccessKind) -> FileAccess {
    FileAccess::new(kind, AccessTarget::Dynamic("…".to_owned()))
}

fn exposes_contents(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::Read | AccessKind::Write)
}

fn split_path_candidates(text: &str) -> impl Iterator<Item = &str> {
    let full_text = match text.strip_prefix('-') {
        // The attached value of `-f.env`, but not the `a` of `-la`.
        Some(option) => option.get(1..).filter(|value| !option.starts_with('-') && value.contains(['.', '/'])),
        None => Some(text).filter(|text| !text.contains("://")),
    };
    // The text after a URL scheme is a path only if the host is empty.
    let is_candidate = |part: &&str| !part.starts_with('-') && (!part.starts_with("//") || part.starts_with("///"));
    let parts = text.contains(PATH_DELIMITERS).then(|| text.split(PATH_DELIMITERS).filter(is_candidate));
    full_text.into_iter().chain(parts.into_iter().flatten()).filter(|candidate| !candidate.is_empty())
}
