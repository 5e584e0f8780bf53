//! What one Git command selects, and that selection in one repository.

use gix_hash::Kind as HashKind;
use gix_object::Kind as ObjectKind;

use super::config::{Config, list_global_config_files, list_repository_config_files};
use super::index::{EntryKind, Index};
use super::objects::ObjectDatabase;
use super::pathspec::{PathspecBase, PathspecSet};
use super::refs::RefStore;
use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::PATHSPEC_MATCHES_PER_COST;
use crate::policy::fs::strip_directory_prefix;
use crate::policy::traversal::TraversalContext;

#[rustfmt::skip]
const CONFIG_KEYS: [&str; 7] = [
    "core.worktree", "core.excludesfile", "extensions.objectformat", "log.follow", "diff.submodule", "submodule.recurse",
    "stash.showpatch",
];
/// The lengths of a SHA-1 and a SHA-256 object ID.
const FULL_ID_LENGTHS: [usize; 2] = [40, 64];

/// How the contents of a selected path are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contents {
    /// From the object database, or from the work tree without following any symlink.
    #[default]
    Objects,
    /// From the work tree, through symlinks to directories, as by `git grep`.
    WorkTree,
    /// By another program, which receives the path and follows every symlink.
    ListedPaths,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum UntrackedFiles {
    #[default]
    None,
    NotIgnored,
    All,
}

/// `is_explicit` is `false` if only the config can enable the mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SubmoduleMode {
    #[default]
    Skip,
    /// The pathspecs apply inside each submodule, as with `--recurse-submodules`.
    Recurse { is_explicit: bool },
    /// The diff of a selected submodule ignores the pathspecs, as with `--submodule=diff`.
    Diff { is_explicit: bool },
}

/// An operand that can name an object of any type. Pathspecs do not restrict a blob, and are relative to a tree.
#[derive(Clone, Debug)]
pub struct ObjectName {
    /// Without operators. It can be the name of a ref.
    pub text: String,
    /// Set if `text` can be or end with an abbreviated object ID.
    pub hex_prefix: Option<String>,
    /// Whether the command prints the contents of files if the object is a tree.
    pub reads_tree: bool,
}

/// When a command prints contents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Always,
    /// `stash.showPatch` is set.
    StashShowsPatch,
    /// One of `GitQuery::object_names` is not a commit.
    NamesFileObject,
}

#[derive(Clone, Debug, Default)]
pub struct GitQuery {
    /// The possible working directories.
    pub directories: Vec<String>,
    pub pathspecs: Vec<String>,
    /// Without an inclusion, the command selects its working directory instead of the work tree.
    pub defaults_to_directory: bool,
    pub contents: Contents,
    pub includes_history: bool,
    pub untracked_files: UntrackedFiles,
    /// Paths that the index has but that are not on disk are not selected, and no repository is needed.
    pub ignores_index: bool,
    pub submodule_mode: SubmoduleMode,
    pub object_names: Vec<ObjectName>,
    /// If the index has one of these paths, Git takes a pathspec for that entry's blob and applies no exclusion.
    pub shadowing_entries: Vec<String>,
    pub condition: Condition,
    /// With `log.follow`, a single pathspec also selects the file's earlier names.
    pub honors_follow_setting: bool,
    /// See `PathspecSet::drop_exclusions_outside_common_directory`.
    pub strips_common_directory: bool,
    pub ignores_exclusions: bool,
    /// An earlier command in the script can add objects and refs.
    pub follows_mutation: bool,
    /// An earlier command in the script can point a tag at any object.
    pub follows_tag_creation: bool,
    /// The source text of an argument that makes the selection unknown.
    pub unsupported_argument: Option<String>,
}

#[derive(Debug)]
pub struct Scope {
    pub root: String,
    /// The working directory relative to `root`, which is empty or ends with a slash.
    pub prefix: String,
    /// `None` only with `GitQuery::ignores_index`.
    pub repository: Option<Repository>,
    pub config: Config,
    pub pathspecs: PathspecSet,
    pub enters_submodules: bool,
}

impl Scope {
    /// Returns `None` if the command prints no contents in `directory`.
    pub fn resolve(
        query: &GitQuery,
        directory: &str,
        context: &TraversalContext,
    ) -> Result<Option<Self>, TraversalError> {
        let repository = Repository::discover(directory, context)?;
        let real_directory = context.resolve_path(directory)?;
        let root = match &repository {
            Some(repository) => repository.root.clone(),
            None if query.ignores_index => real_directory.clone(),
            None => return Ok(None),
        };
        if let Some(argument) = &query.unsupported_argument {
            return Err(TraversalError::UnsupportedArgument(argument.clone()));
        }
        let config = repository.as_ref().map(|it| read_config(it, context)).transpose()?.unwrap_or_default();
        let relative_directory = strip_directory_prefix(&root, &real_directory).unwrap_or_default();
        let prefix = relative_directory.strip_prefix('/').map_or_else(String::new, |path| format!("{path}/"));
        let default_directory = if query.defaults_to_directory { &prefix } else { "" };
        context.consume_budget(query.pathspecs.len())?;
        let mut pathspecs =
            PathspecSet::parse(&query.pathspecs, default_directory, PathspecBase { root: &root, prefix: &prefix });
        if query.ignores_exclusions {
            pathspecs.exclusions.clear();
        } else if query.strips_common_directory {
            pathspecs.drop_exclusions_outside_common_directory();
        }
        let enters_submodules = match query.submodule_mode {
            SubmoduleMode::Skip => false,
            SubmoduleMode::Recurse { is_explicit } => is_explicit || config.may_be_enabled("submodule.recurse"),
            SubmoduleMode::Diff { is_explicit } => {
                is_explicit || config.iter_values("diff.submodule").any(|it| it == "diff")
            }
        };
        let mut scope = Self { root, prefix, repository, config, pathspecs, enters_submodules };
        let names_file_object = scope.names_file_object(query, context)?;
        let prints_contents = match query.condition {
            Condition::Always => true,
            Condition::StashShowsPatch => scope.config.may_be_enabled("stash.showpatch"),
            Condition::NamesFileObject => names_file_object,
        };
        let follows_renames =
            query.honors_follow_setting && query.pathspecs.len() == 1 && scope.config.may_be_enabled("log.follow");
        if names_file_object || follows_renames || scope.has_bypassing_entry(query, context)? {
            scope.pathspecs = PathspecSet::from_directory("");
        }
        Ok(prints_contents.then_some(scope))
    }

    fn names_file_object(&self, query: &GitQuery, context: &TraversalContext) -> Result<bool, TraversalError> {
        let Some(repository) = self.repository.as_ref().filter(|_| !query.object_names.is_empty()) else {
            return Ok(false);
        };
        if query.follows_tag_creation {
            return Ok(true);
        }
        let (refs, mut hex_prefixes) = (RefStore::new(repository, context), Vec::new());
        for name in &query.object_names {
            let targets = refs.list_targets(&name.text, false)?.into_iter().map(|id| id.to_string());
            hex_prefixes.extend(targets.chain(name.hex_prefix.clone()).map(|hex_prefix| (name, hex_prefix)));
        }
        if hex_prefixes.is_empty() {
            return Ok(false);
        }
        let objects = ObjectDatabase::open(repository, get_hash_kind(&self.config), context)?;
        for (name, hex_prefix) in hex_prefixes {
            let kinds = objects.find_object_kinds(&hex_prefix, context)?;
            // A partial clone fetches a missing object by its full ID.
            let may_appear = query.follows_mutation || FULL_ID_LENGTHS.contains(&hex_prefix.len());
            let has_contents =
                |kind: &ObjectKind| *kind != ObjectKind::Commit && (*kind != ObjectKind::Tree || name.reads_tree);
            if kinds.iter().any(has_contents) || (kinds.is_empty() && may_appear) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an entry of the index makes the command print files regardless of its pathspecs.
    fn has_bypassing_entry(&self, query: &GitQuery, context: &TraversalContext) -> Result<bool, TraversalError> {
        let prints_submodule_diffs =
            self.enters_submodules && matches!(query.submodule_mode, SubmoduleMode::Diff { .. });
        let needs_index = prints_submodule_diffs || !query.shadowing_entries.is_empty();
        let Some(repository) = self.repository.as_ref().filter(|_| needs_index) else { return Ok(false) };
        let is_selected = |path: &str| self.pathspecs.selects_path(path) || self.pathspecs.may_select_below(path);
        for (path, kind) in Index::read(repository, get_hash_kind(&self.config), context)?.iter_entries() {
            context.consume_budget(query.shadowing_entries.len() / PATHSPEC_MATCHES_PER_COST)?;
            let is_printed_submodule = prints_submodule_diffs && kind == EntryKind::Submodule && is_selected(&path);
            if is_printed_submodule || query.shadowing_entries.iter().any(|entry| *entry == path) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether `name` is a ref of the repository in `directory` that does not point to a commit.
pub fn has_file_tag(directory: &str, name: &str, context: &TraversalContext) -> Result<bool, TraversalError> {
    let object_names = vec![ObjectName { text: name.to_owned(), hex_prefix: None, reads_tree: true }];
    let query = GitQuery { object_names, condition: Condition::NamesFileObject, ..GitQuery::default() };
    Ok(Scope::resolve(&query, directory, context)?.is_some())
}

/// It is an error if `core.worktree` moves the work tree away from the directory that has the `.git` entry.
pub fn read_config(repository: &Repository, context: &TraversalContext) -> Result<Config, TraversalError> {
    let environment = context.fs_cache.environment;
    let files = [list_global_config_files(environment), list_repository_config_files(repository)].concat();
    let config = Config::read_files(files, &CONFIG_KEYS, context)?;
    // A linked worktree ignores the setting of the main one.
    for path in config.iter_values("core.worktree").filter(|_| repository.git_directory == repository.common_directory)
    {
        if context.resolve_path(&environment.join_path(&repository.git_directory, path))? != repository.root {
            return Err(TraversalError::UnsupportedArgument(format!("core.worktree={path}")));
        }
    }
    Ok(config)
}

pub fn get_hash_kind(config: &Config) -> HashKind {
    let is_sha256 = config.iter_values("extensions.objectformat").any(|format| format == "sha256");
    if is_sha256 { HashKind::Sha256 } else { HashKind::Sha1 }
}
