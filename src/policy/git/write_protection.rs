//! Protects the paths from which a repository's config makes Git load hooks and settings.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::config::{Config, expand_config_path, list_global_config_files, list_repository_config_files};
use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::MAX_GIT_WRITE_CHECK_COST;
use crate::policy::fs::{AccessKind, FileAccess, FileKind, FileSystemCache, Protection, strip_directory_prefix};
use crate::policy::traversal::{DirectoryCache, TraversalContext};

const HOOKS_PATH_KEY: &str = "core.hookspath";

/// A hook directory or an included config file.
struct ExecutedPath {
    /// Folded like `ResolvedPath::aliases`.
    aliases: Vec<String>,
    /// The path contains the work tree, so only a direct child that can be a hook is protected.
    is_shared: bool,
}

type ExecutedPaths = Result<Rc<[ExecutedPath]>, TraversalError>;

/// The results for one call, by the root of a work tree and whether the global config is included.
#[derive(Default)]
pub struct ExecutedPathCache(RefCell<HashMap<(String, bool), ExecutedPaths>>);

impl ExecutedPathCache {
    /// Considers the repository of `cwd` and each repository that contains the path. The global config is read only
    /// for a path outside the workspace.
    pub fn get_protection(&self, access: &FileAccess, fs_cache: &FileSystemCache) -> Option<Protection> {
        if !matches!(access.kind, AccessKind::Write | AccessKind::Unknown) {
            return None;
        }
        let (environment, path) = (fs_cache.environment, access.resolve_path(fs_cache));
        let (real_path, includes_global_config) = (path.real_paths.first()?, !environment.is_in_workspace(path));
        let cwd = &environment.cwd.real;
        let cwd_ancestors =
            iter_ancestors(cwd).take_while(|directory| strip_directory_prefix(directory, real_path).is_none());
        let has_git_entry =
            |directory: &&str| fs_cache.get_file_kind(&[directory, "/.git"].concat()) != Some(FileKind::Missing);
        let first_index = usize::from(access.traversal.is_none());
        let mut roots: Vec<_> =
            iter_ancestors(real_path).skip(first_index).chain(cwd_ancestors).filter(has_git_entry).map(Some).collect();
        roots.extend((roots.is_empty() && includes_global_config).then_some(None));
        roots.into_iter().find_map(|root| {
            let Ok(executed_paths) = self.get_paths(root, includes_global_config, fs_cache) else {
                return (access.kind == AccessKind::Write).then_some(Protection::Unknown);
            };
            // A write that Git makes to its own work tree, as in `git restore .`, only restores tracked contents.
            let is_recursive = access.kind == AccessKind::Write
                && (access.traversal.as_ref()).is_some_and(|it| !it.skips_git_directory || root != Some(real_path));
            let mut aliases = path.aliases.iter();
            aliases.find_map(|alias| executed_paths.iter().find_map(|it| it.get_protection(alias, is_recursive)))
        })
    }

    fn get_paths(&self, root: Option<&str>, includes_global_config: bool, fs_cache: &FileSystemCache) -> ExecutedPaths {
        let key = (root.unwrap_or_default().to_owned(), includes_global_config);
        let read_paths = || {
            let directory_cache = DirectoryCache::default();
            let context = TraversalContext::new(fs_cache, &directory_cache, MAX_GIT_WRITE_CHECK_COST);
            read_executed_paths(root, includes_global_config, &context)
        };
        self.0.borrow_mut().entry(key).or_insert_with(read_paths).clone()
    }
}

impl ExecutedPath {
    fn get_protection(&self, path: &str, is_recursive: bool) -> Option<Protection> {
        self.aliases.iter().find_map(|alias| match strip_directory_prefix(alias, path) {
            Some(rest) if self.is_shared => {
                let name = rest.strip_prefix('/').filter(|name| !name.contains(['/', '.']))?;
                Some(Protection::Name(name.to_owned()))
            }
            Some(_) => Some(Protection::Name(alias.rsplit('/').next()?.to_owned())),
            None => (is_recursive && strip_directory_prefix(path, alias).is_some()).then_some(Protection::Directory),
        })
    }
}

/// Starts with `path` itself.
fn iter_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(parent, _)| parent))
}

/// Lists the hook directories and the included config files of the work tree at `root`.
pub fn list_executed_paths(
    root: Option<&str>,
    includes_global_config: bool,
    context: &TraversalContext,
) -> Result<Vec<String>, TraversalError> {
    let environment = context.fs_cache.environment;
    let mut files = if includes_global_config { list_global_config_files(environment) } else { Vec::new() };
    match root.map(|root| Repository::open(root, context)) {
        Some(Ok(repository)) => files.extend(list_repository_config_files(&repository)),
        // Git refuses to run if its `.git` file is malformed.
        None | Some(Err(TraversalError::MalformedFile(_))) => {}
        Some(Err(error)) => return Err(error),
    }
    let config = Config::read_files(files, &[HOOKS_PATH_KEY], context)?;
    let root = root.unwrap_or(&environment.cwd.real);
    let hook_directories = config.iter_values(HOOKS_PATH_KEY).filter_map(|path| {
        // Husky's hooks in `.husky/_` run the scripts of the same names in `.husky`.
        let path = path.trim_end_matches('/');
        expand_config_path(path.strip_suffix("/_").unwrap_or(path), root, environment)
    });
    Ok(hook_directories.chain(config.included_files.iter().cloned()).collect())
}

fn read_executed_paths(root: Option<&str>, includes_global_config: bool, context: &TraversalContext) -> ExecutedPaths {
    let (fs_cache, environment) = (context.fs_cache, context.fs_cache.environment);
    let folded_root = environment.platform.fold_path(root.unwrap_or(&environment.cwd.real));
    let create_executed_path = |path: String| {
        let aliases = fs_cache.locate_path(&path).aliases;
        let is_shared = aliases.iter().any(|alias| strip_directory_prefix(alias, &folded_root).is_some());
        ExecutedPath { aliases, is_shared }
    };
    Ok(list_executed_paths(root, includes_global_config, context)?.into_iter().map(create_executed_path).collect())
}
