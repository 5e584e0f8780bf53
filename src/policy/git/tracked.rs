//! Enumerates the selected files of an index, of its sparse directories and of its submodules.

use gix_hash::{Kind as HashKind, ObjectId};

use super::index::{EntryKind, Index};
use super::objects::ObjectDatabase;
use super::pathspec::PathspecSet;
use super::repository::Repository;
use super::scope::{Scope, get_hash_kind, read_config};
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{MAX_SUBMODULE_DEPTH, PATHSPEC_MATCHES_PER_COST};
use crate::policy::fs::FileKind;
use crate::policy::traversal::TraversalContext;

/// Receives a path that is relative to the root of the work tree, and the kind of its entry.
pub type EntryCallback<'a> = dyn FnMut(&str, EntryKind) -> Result<(), TraversalError> + 'a;

pub struct TrackedFiles<'a> {
    pub scope: &'a Scope,
    /// The files of a sparse directory are only in the object database.
    pub expands_sparse_directories: bool,
    pub context: &'a TraversalContext<'a>,
}

/// Charges for matching `path`, and returns whether `pathspecs` selects it.
pub fn match_pathspecs(
    pathspecs: &PathspecSet,
    path: &str,
    context: &TraversalContext,
) -> Result<bool, TraversalError> {
    context.consume_budget(1 + pathspecs.count_pathspecs() / PATHSPEC_MATCHES_PER_COST)?;
    Ok(pathspecs.selects_path(path))
}

impl TrackedFiles<'_> {
    pub fn visit_entries(&self, callback: &mut EntryCallback) -> Result<(), TraversalError> {
        let Some(repository) = &self.scope.repository else { return Ok(()) };
        self.visit_index(repository, get_hash_kind(&self.scope.config), "", 0, callback)
    }

    /// `prefix` is the path of the submodule `repository` with a trailing slash, or is empty at `depth` 0.
    fn visit_index(
        &self,
        repository: &Repository,
        hash: HashKind,
        prefix: &str,
        depth: usize,
        callback: &mut EntryCallback,
    ) -> Result<(), TraversalError> {
        let (pathspecs, context) = (&self.scope.pathspecs, self.context);
        let mut sparse_directories: Vec<(String, ObjectId)> = Vec::new();
        let mut visit_entry = |path: &str, kind: EntryKind, sparse_directories: &mut Vec<_>| {
            let is_selected = match_pathspecs(pathspecs, path, context)?;
            match kind {
                EntryKind::SparseDirectory(id) => {
                    if self.expands_sparse_directories && pathspecs.may_select_below(path) {
                        sparse_directories.push((path.to_owned(), id));
                    }
                    Ok(())
                }
                EntryKind::Submodule if self.scope.enters_submodules && pathspecs.may_select_below(path) => {
                    self.visit_submodule(path, depth + 1, callback)
                }
                _ if is_selected => callback(path, kind),
                _ => Ok(()),
            }
        };
        let mut path = prefix.to_owned();
        for (relative_path, kind) in Index::read(repository, hash, context)?.iter_entries() {
            path.replace_range(prefix.len().., &relative_path);
            visit_entry(&path, kind, &mut sparse_directories)?;
        }
        if sparse_directories.is_empty() {
            return Ok(());
        }
        let objects = ObjectDatabase::open(repository, hash, context)?;
        while let Some((directory, id)) = sparse_directories.pop() {
            for (name, kind, _) in objects.read_tree(id, context)? {
                visit_entry(&format!("{directory}/{name}"), kind, &mut sparse_directories)?;
            }
        }
        Ok(())
    }

    fn visit_submodule(&self, path: &str, depth: usize, callback: &mut EntryCallback) -> Result<(), TraversalError> {
        let root = self.context.resolve_path(&format!("{}/{path}", self.scope.root))?;
        if self.context.get_file_kind(&format!("{root}/.git"))? == FileKind::Missing {
            return Ok(());
        }
        if depth > MAX_SUBMODULE_DEPTH {
            return Err(TraversalError::BudgetExceeded);
        }
        let repository = Repository::open(&root, self.context)?;
        let hash = get_hash_kind(&read_config(&repository, self.context)?);
        self.visit_index(&repository, hash, &format!("{path}/"), depth, callback)
    }
}
