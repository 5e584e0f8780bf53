//! The files that a Git command reads, and the `:(exclude)` pathspecs that omit some of them.

use std::cell::{Cell, OnceCell};

use foldhash::HashMap;

use super::coverage::RelativePattern;
use super::index::EntryKind;
use super::pathspec::Pathspec;
use super::scope::{Contents, GitQuery, Scope, SubmoduleMode, UntrackedFiles};
use super::tracked::{EntryCallback, TrackedFiles};
use super::untracked::visit_disk_files;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::MAX_LISTING_PATHS;
use crate::policy::fs::{FileKind, normalize_path, strip_directory_prefix};
use crate::policy::traversal::{
    Exclusion, ExclusionPattern, FileSet, FileVisitor, GLOBSTAR, Insertion, TraversalContext, VisitedPath,
};

/// Where a command accepts exclusions. Each offset is a `Field::source_end`.
#[derive(Clone, Debug)]
pub struct PathspecInsertion {
    /// The end of the last argument.
    pub end_offset: usize,
    /// Whether `--` must precede the exclusions.
    pub needs_separator: bool,
    /// The end of the subcommand, and the options that follow it so that a pathspec drops no commit.
    pub history_options: Option<(usize, &'static [&'static str])>,
}

#[derive(Debug)]
pub struct GitFileSet {
    query: GitQuery,
    insertion: Option<PathspecInsertion>,
    scopes: OnceCell<Result<Vec<Scope>, TraversalError>>,
    /// Whether the last `visit_files` failed, so that an unvisited symlink can lead to any path.
    has_unvisited_files: Cell<bool>,
}

impl GitFileSet {
    pub fn new(query: GitQuery, insertion: Option<PathspecInsertion>) -> Self {
        Self { query, insertion, scopes: OnceCell::new(), has_unvisited_files: Cell::new(false) }
    }

    /// Every file that the repository of `directory` has ever stored.
    pub fn from_history(directory: &str) -> Self {
        let (directories, submodule_mode) = (vec![directory.to_owned()], SubmoduleMode::Recurse { is_explicit: true });
        Self::new(GitQuery { directories, includes_history: true, submodule_mode, ..GitQuery::default() }, None)
    }

    pub fn without_insertion(self) -> Self {
        Self { insertion: None, ..self }
    }

    fn get_scopes(&self, context: &TraversalContext) -> Result<&[Scope], TraversalError> {
        let resolve_scopes = || match (&self.query.directories[..], &self.query.unsupported_argument) {
            ([], Some(argument)) => Err(TraversalError::UnsupportedArgument(argument.clone())),
            (directories, _) => {
                directories.iter().filter_map(|it| Scope::resolve(&self.query, it, context).transpose()).collect()
            }
        };
        self.scopes.get_or_init(resolve_scopes).as_deref().map_err(Clone::clone)
    }

    fn visit_entries(
        &self,
        scope: &Scope,
        context: &TraversalContext,
        callback: &mut EntryCallback,
    ) -> Result<(), TraversalError> {
        let query = &self.query;
        if !query.ignores_index {
            let expands_sparse_directories = query.contents == Contents::Objects;
            TrackedFiles { scope, expands_sparse_directories, context }.visit_entries(callback)?;
        }
        match query.untracked_files {
            UntrackedFiles::None => Ok(()),
            files => visit_disk_files(scope, files == UntrackedFiles::NotIgnored, context, callback),
        }
    }

    /// A superset of the names that the command prints, which are relative to its working directory if `is_relative`.
    pub fn list_names(&self, is_relative: bool, context: &TraversalContext) -> Result<Vec<String>, TraversalError> {
        let mut names = Vec::new();
        for scope in self.get_scopes(context)? {
            self.visit_entries(scope, context, &mut |path, _| {
                // U+FFFD can replace bytes that are not UTF-8, and the resulting path would name another file.
                if path.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(TraversalError::UnresolvedPath(path.to_owned()));
                }
                names.push(make_relative(path, if is_relative { &scope.prefix } else { "" }));
                if names.len() > MAX_LISTING_PATHS { Err(TraversalError::BudgetExceeded) } else { Ok(()) }
            })?;
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn build_pattern_pathspecs(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> Option<Vec<Pathspec>> {
        let environment = context.fs_cache.environment;
        let mut pathspecs = Vec::new();
        for scope in self.get_scopes(context).ok()? {
            for relative_pattern in RelativePattern::list_below_root(pattern, &scope.root, environment) {
                pathspecs.extend(relative_pattern.to_pathspecs(environment.platform));
            }
        }
        Some(pathspecs)
    }
}

impl FileSet for GitFileSet {
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        self.has_unvisited_files.set(true);
        for scope in self.get_scopes(context)? {
            let mut resolver =
                SymlinkResolver { contents: self.query.contents, context, directories: HashMap::default() };
            let mut path = format!("{}/", scope.root);
            self.visit_entries(scope, context, &mut |relative_path, kind| {
                // `git grep` skips a symlink. In a patch, the other version of a symlink can be a regular file.
                let is_read = match self.query.contents {
                    Contents::WorkTree => kind == EntryKind::File,
                    Contents::Objects => kind != EntryKind::Submodule,
                    Contents::ListedPaths => true,
                };
                if is_read {
                    path.replace_range(scope.root.len() + 1.., relative_path);
                    let real_path = resolver.resolve_file(&path)?;
                    visitor.visit_file(VisitedPath { path: &path, real_path: real_path.as_deref().unwrap_or(&path) });
                }
                if self.query.contents == Contents::ListedPaths && relative_path.contains(char::is_whitespace) {
                    visit_split_name(relative_path, scope, context, visitor)?;
                }
                Ok(())
            })?;
        }
        self.has_unvisited_files.set(false);
        Ok(())
    }

    fn excludes_pattern(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> bool {
        let excludes_in_scope = |scope: &Scope| {
            let patterns = RelativePattern::list_below_root(pattern, &scope.root, context.fs_cache.environment);
            let regular_files = if patterns.is_empty() { Vec::new() } else { list_regular_files(scope, context) };
            patterns.iter().all(|pattern| pattern.is_disjoint_from(&scope.pathspecs, &regular_files, context))
        };
        !(self.follows_symlinks() && self.has_unvisited_files.get())
            && self.get_scopes(context).is_ok_and(|scopes| scopes.iter().all(excludes_in_scope))
    }

    fn build_arguments(&self, exclusion: &Exclusion, context: &TraversalContext) -> Option<Vec<String>> {
        self.insertion.as_ref()?;
        let scopes = self.get_scopes(context).ok()?;
        let pathspecs = match *exclusion {
            Exclusion::Path { path, .. } => {
                let relative_path = scopes.iter().find_map(|scope| strip_directory_prefix(&scope.root, path))?;
                vec![Pathspec::from_literal(relative_path.strip_prefix('/')?)]
            }
            Exclusion::Name { glob, is_directory } => {
                let components = [GLOBSTAR, glob].into_iter().chain(is_directory.then_some(GLOBSTAR));
                let pattern =
                    ExclusionPattern { base_directory: None, components: components.map(str::to_owned).collect() };
                let mut pathspecs = self.build_pattern_pathspecs(&pattern, context)?;
                pathspecs.retain(|pathspec| pathspec.text.ends_with("/**") == is_directory);
                pathspecs
            }
            Exclusion::Pattern(pattern) => self.build_pattern_pathspecs(pattern, context)?,
        };
        let is_effective = |pathspec: &Pathspec| {
            let has_common_directory =
                |scope: &Scope| pathspec.get_literal_prefix().starts_with(scope.pathspecs.get_common_directory());
            !pathspec.text.is_empty()
                && (!self.query.strips_common_directory || scopes.iter().all(has_common_directory))
        };
        let is_at_root = scopes.iter().all(|scope| scope.prefix.is_empty());
        pathspecs
            .iter()
            .map(|pathspec| is_effective(pathspec).then(|| format_exclusion(pathspec, is_at_root)))
            .collect()
    }

    fn build_insertions(&self, mut arguments: Vec<String>, _context: &TraversalContext) -> Option<Vec<Insertion>> {
        let insertion = self.insertion.as_ref()?;
        if insertion.needs_separator {
            arguments.insert(0, "--".to_owned());
        }
        let mut insertions = Vec::new();
        if let Some((byte_offset, options)) = insertion.history_options {
            let options = options.iter().map(|&option| option.to_owned());
            if byte_offset == insertion.end_offset {
                arguments.splice(..0, options);
            } else {
                insertions.push(Insertion { byte_offset, arguments: options.collect() });
            }
        }
        insertions.push(Insertion { byte_offset: insertion.end_offset, arguments });
        Some(insertions)
    }

    fn includes_history(&self) -> bool {
        self.query.includes_history
    }

    fn reads_object_store(&self) -> bool {
        self.query.contents == Contents::Objects
    }

    fn follows_symlinks(&self) -> bool {
        self.query.contents == Contents::ListedPaths
    }
}

/// Resolves the symlinks that a reader follows, with one directory listing for all files of a directory.
struct SymlinkResolver<'a> {
    contents: Contents,
    context: &'a TraversalContext<'a>,
    /// The real path of each directory, and the names of its symlinks.
    directories: HashMap<String, (String, Vec<String>)>,
}

impl SymlinkResolver<'_> {
    /// Returns `None` if `path` is already the path that is read.
    fn resolve_file(&mut self, path: &str) -> Result<Option<String>, TraversalError> {
        let Some((directory, name)) = path.rsplit_once('/').filter(|_| self.contents != Contents::Objects) else {
            return Ok(None);
        };
        if !self.directories.contains_key(directory) {
            let entry = self.inspect_directory(directory)?;
            self.directories.insert(directory.to_owned(), entry);
        }
        let (real_directory, symlinks) = &self.directories[directory];
        if symlinks.binary_search_by(|symlink| symlink.as_str().cmp(name)).is_ok() {
            return self.context.resolve_path(path).map(Some);
        }
        Ok((real_directory != directory).then(|| format!("{real_directory}/{name}")))
    }

    fn inspect_directory(&self, directory: &str) -> Result<(String, Vec<String>), TraversalError> {
        let real_directory = self.context.resolve_path(directory)?;
        let mut symlinks = Vec::new();
        if self.contents == Contents::ListedPaths && self.context.get_file_kind(&real_directory)? == FileKind::Directory
        {
            let entries = self.context.read_directory(&real_directory)?;
            symlinks
                .extend(entries.iter().filter(|(_, kind)| *kind == FileKind::Symlink).map(|(name, _)| name.clone()));
            symlinks.sort_unstable();
        }
        Ok((real_directory, symlinks))
    }
}

/// `xargs` and the shell split the name `a .env` into `a` and `.env`, and resolve both in the working directory.
fn visit_split_name(
    name: &str,
    scope: &Scope,
    context: &TraversalContext,
    visitor: &mut dyn FileVisitor,
) -> Result<(), TraversalError> {
    for fragment in make_relative(name, &scope.prefix).split_whitespace() {
        let path = normalize_path(
            &context.fs_cache.environment.join_path(&format!("{}/{}", scope.root, scope.prefix), fragment),
        );
        let real_path = context.resolve_path(&path)?;
        if context.get_file_kind(&real_path)? == FileKind::File {
            visitor.visit_file(VisitedPath { path: &path, real_path: &real_path });
        }
    }
    Ok(())
}

/// The inclusions that name a regular file with an extension. They are assumed never to have been directories.
fn list_regular_files<'s>(scope: &'s Scope, context: &TraversalContext) -> Vec<&'s str> {
    let has_extension =
        |path: &&str| path.rsplit('/').next().and_then(|name| name.rfind('.')).is_some_and(|offset| offset > 0);
    let is_regular_file = |path: &&str| context.get_file_kind(&format!("{}/{path}", scope.root)) == Ok(FileKind::File);
    scope.pathspecs.inclusions.iter().map(|it| it.text.as_str()).filter(has_extension).filter(is_regular_file).collect()
}

fn format_exclusion(pathspec: &Pathspec, is_at_root: bool) -> String {
    let needs_literal = !pathspec.is_glob && pathspec.text.contains(['*', '?', '[', '\\']);
    let optional_magic = [
        (!is_at_root, ",top"),
        (pathspec.is_glob, ",glob"),
        (needs_literal, ",literal"),
        (pathspec.ignores_case, ",icase"),
    ];
    let magic: String = optional_magic.iter().filter(|(is_needed, _)| *is_needed).map(|(_, word)| *word).collect();
    format!(":(exclude{magic}){}", pathspec.text)
}

/// Both `path` and `directory` are relative to the root, and `directory` is empty or ends with a slash.
fn make_relative(path: &str, mut directory: &str) -> String {
    let mut relative_path = String::new();
    while !path.starts_with(directory) {
        directory = &directory[..directory[..directory.len() - 1].rfind('/').map_or(0, |offset| offset + 1)];
        relative_path.push_str("../");
    }
    relative_path + &path[directory.len()..]
}
