//! One access to one path, by a file tool or by a command.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use super::cache::FileSystemCache;
use super::path::{get_file_name, normalize_path};
use super::resolved_path::ResolvedPath;
use super::write_effect::WriteEffect;
use crate::policy::base::{Excerpt, wildcard};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// Outputs only names, sizes and timestamps, as `ls` does.
    Metadata,
    /// Reads the contents without printing them, as `wc` does.
    ReadWithoutOutput,
    Read,
    Write,
    /// An argument that may be a path, passed to a program that may read or write it.
    Unknown,
}

/// The properties of a recursive access, which includes the descendants of its path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traversal {
    /// Globs that select files by name. An empty list selects every file.
    pub filters: Vec<String>,
    pub follows_symlinks: bool,
    /// Set for Git commands, whose working tree operations exclude `.git`.
    pub skips_git_directory: bool,
    /// Set for the search of a `searches-names` command that passes its results to no nested command.
    pub is_name_search: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AccessTarget {
    /// An absolute path, in which symlinks are not resolved.
    Path(String),
    /// The source text of a path that is computed at run time.
    Dynamic(String),
    /// A path whose target or descendants an earlier command of the script can change in an unknown way.
    Replaced(String),
}

#[derive(Clone, Debug)]
pub struct FileAccess {
    pub kind: AccessKind,
    pub target: AccessTarget,
    pub traversal: Option<Traversal>,
    /// Whether the call definitely performs this access. If `false`, a matching deny rule yields `ask`.
    pub is_certain: bool,
    /// Whether the path is the program's executable or working directory, which `effects` omits.
    pub is_implied: bool,
    /// `None` for a read, and for a write that only creates or changes the contents or the attributes of files.
    pub effect: Option<Rc<WriteEffect>>,
    written_descendants: OnceCell<Option<Box<[String]>>>,
    resolved_path: OnceCell<Box<ResolvedPath>>,
    filter_examples: OnceCell<Vec<ResolvedPath>>,
}

impl Traversal {
    /// Returns the memory that `filters` occupies, in bytes.
    pub fn estimate_byte_size(&self) -> usize {
        self.filters.iter().map(|filter| filter.len() + size_of::<String>()).sum()
    }
}

impl AccessTarget {
    pub fn as_path(&self) -> Option<&str> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic(_) | Self::Replaced(_))
    }
}

impl FileAccess {
    pub fn new(kind: AccessKind, target: AccessTarget) -> Self {
        Self {
            kind,
            target,
            traversal: None,
            is_certain: kind != AccessKind::Unknown,
            is_implied: false,
            effect: None,
            written_descendants: OnceCell::new(),
            resolved_path: OnceCell::new(),
            filter_examples: OnceCell::new(),
        }
    }

    /// Resolves `target` on the first call and caches the result.
    pub fn resolve_path(&self, fs_cache: &FileSystemCache) -> &ResolvedPath {
        self.resolved_path.get_or_init(|| {
            Box::new(match &self.target {
                AccessTarget::Path(path) if self.opens_file() => add_hard_links(fs_cache.locate_path(path), fs_cache),
                AccessTarget::Path(path) => fs_cache.locate_path(path),
                AccessTarget::Dynamic(source) | AccessTarget::Replaced(source) => {
                    ResolvedPath { written: source.clone(), ..ResolvedPath::default() }
                }
            })
        })
    }

    /// Whether the access can use the file's contents, and not only its directory entry.
    fn opens_file(&self) -> bool {
        self.kind != AccessKind::Metadata
            && !self.is_implied
            && !self.effect.as_deref().is_some_and(WriteEffect::replaces_entry)
    }

    /// The result of an earlier `resolve_path`.
    pub fn get_resolved_path(&self) -> Option<&ResolvedPath> {
        self.resolved_path.get().map(Box::as_ref)
    }

    /// The relative paths that a recursive write affects: those below its source if it has one, or else those below
    /// its own path. Returns `None` if they are unknown. The result is cached.
    pub fn list_written_descendants(&self, fs_cache: &FileSystemCache) -> Option<&[String]> {
        let list_paths = || {
            let effect = self.effect.as_deref();
            let root = effect.and_then(WriteEffect::get_source).or(self.target.as_path())?;
            let is_entry = effect.is_some_and(|it| it.replaces_entry() && !matches!(it, WriteEffect::Symlink { .. }));
            let real_root = if is_entry { fs_cache.resolve_entry(root) } else { fs_cache.resolve_path(root) }?;
            let skips_git_directory = self.traversal.as_ref().is_some_and(|traversal| traversal.skips_git_directory);
            let mut paths = Vec::new();
            fs_cache.visit_descendants(&real_root, |path, _| {
                let is_included = !skips_git_directory || get_file_name(path) != ".git";
                paths.extend(is_included.then(|| path.to_owned()));
                is_included
            })?;
            Some(paths.into())
        };
        self.written_descendants.get_or_init(list_paths).as_deref()
    }

    pub fn iter_filters(&self) -> impl Iterator<Item = &str> {
        self.traversal.iter().flat_map(|traversal| &traversal.filters).map(String::as_str)
    }

    /// Whether a filter specifically selects `name`, which must be lowercase. `.e*` selects `.env`. `*.yml` does not
    /// select `profiles.yml`, because it matches every file with that extension.
    pub fn filters_select_name(&self, name: &str) -> bool {
        self.iter_filters().map(get_file_name).any(|filter| {
            let has_uppercase = filter.bytes().any(|byte| byte.is_ascii_uppercase());
            let filter = if has_uppercase { Cow::Owned(filter.to_ascii_lowercase()) } else { Cow::Borrowed(filter) };
            let get_extension = || name.rfind('.').filter(|&index| index > 0).map_or("", |index| &name[index..]);
            wildcard::matches_text(&filter, name) && !wildcard::matches_text(&filter, &format!("x{}", get_extension()))
        })
    }

    /// Returns example paths that the filters match. For `*.pem` they are `.pem` and `x.pem` in the traversal's root.
    pub fn get_filter_examples(&self, fs_cache: &FileSystemCache) -> &[ResolvedPath] {
        let root = self.resolve_path(fs_cache);
        let names = self
            .iter_filters()
            .flat_map(|filter| ["", "x"].map(|text| wildcard::unescape_pattern(&filter.replace('*', text))));
        let build_example = |name: String| {
            let name = fs_cache.environment.platform.fold_path(&name);
            let aliases = root.aliases.iter().map(|root| normalize_path(&format!("{root}/{name}"))).collect();
            ResolvedPath::new(String::new(), Vec::new(), aliases)
        };
        self.filter_examples.get_or_init(|| names.map(build_example).collect())
    }
}

/// Adds the other links of `path` in the workspace and in the protected locations to its aliases, so that each
/// restriction on one of them applies.
fn add_hard_links(mut path: ResolvedPath, fs_cache: &FileSystemCache) -> ResolvedPath {
    let environment = fs_cache.environment;
    let list_roots = || {
        let workspace = [environment.cwd.real.as_str()].into_iter().chain(environment.additional_directories());
        let protected_paths = [AccessKind::Read, AccessKind::Write].map(|kind| environment.list_protected_paths(kind));
        workspace.map(str::to_owned).chain(protected_paths.into_iter().flatten()).collect()
    };
    let Some(real_path) = path.real_paths.first() else { return path };
    let links = fs_cache.hard_links.list_links(real_path, &fs_cache.metered, list_roots);
    if links.is_empty() {
        return path;
    }
    path.aliases.splice(..0, links.iter().map(|link| environment.platform.fold_path(link).into_owned()));
    ResolvedPath::new(path.written, path.real_paths, path.aliases)
}

impl fmt::Display for FileAccess {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.resolved_path.get(), &self.target) {
            (Some(resolved_path), _) => resolved_path.fmt(formatter),
            (None, AccessTarget::Path(text) | AccessTarget::Dynamic(text) | AccessTarget::Replaced(text)) => {
                Excerpt(text).fmt(formatter)
            }
        }
    }
}
