//! The entries that a work tree gains when Git checks out files of the index, of `HEAD` or of other commits.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use gix_hash::{Kind as HashKind, ObjectId};

use super::index::{EntryKind, Index};
use super::objects::ObjectDatabase;
use super::refs::RefStore;
use super::repository::Repository;
use super::scope::{get_hash_kind, read_config};
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{MAX_CHECKOUT_ENTRIES, MAX_IGNORE_FILE_BYTES, TRAVERSAL_BYTES_PER_COST};
use crate::policy::fs::{FileKind, get_file_name};
use crate::policy::traversal::TraversalContext;

const IGNORE_FILE_NAMES: [&str; 4] = [".gitignore", ".ignore", ".rgignore", ".fdignore"];

#[derive(Clone)]
pub enum CheckoutSource {
    /// A ref or an object ID, followed by any `~n` and `^n` operators. Other text can only be a pathspec.
    Revision(String),
    /// The latest stash, with its index and its untracked files.
    Stash,
}

#[derive(Default)]
pub struct CheckoutChanges {
    /// The real path of each regular file and directory that is not on disk, and whether it is a directory.
    pub entries: BTreeSet<(String, bool)>,
    /// The real path and the target of each symlink that is not on disk.
    pub symlinks: BTreeSet<(String, String)>,
    pub changes_ignore_files: bool,
}

/// Merges the changes of every source. It is an error if they cannot all be determined.
pub fn list_checkout_changes(
    directory: &str,
    sources: &[CheckoutSource],
    context: &TraversalContext,
) -> Result<CheckoutChanges, TraversalError> {
    let Some(repository) = Repository::discover(directory, context)? else { return Ok(CheckoutChanges::default()) };
    let (config, refs) = (read_config(&repository, context)?, RefStore::new(&repository, context));
    refs.read_current_branch()?;
    if refs.has_replacements()? {
        return Err(TraversalError::UnsupportedArgument("refs/replace".to_owned()));
    }
    let hash = get_hash_kind(&config);
    let objects = ObjectDatabase::open(&repository, hash, context)?;
    let mut commits = BTreeSet::from_iter(refs.list_targets("HEAD", false)?);
    for source in sources {
        commits.extend(resolve_source(source, &refs, &objects, context)?);
    }
    let mut comparison = DiskComparison {
        root: &repository.root,
        objects: &objects,
        hash,
        context,
        enters_submodules: config.may_be_enabled("submodule.recurse"),
        directories: HashMap::default(),
        trees: HashMap::default(),
        ignore_files: BTreeMap::new(),
        changes: CheckoutChanges::default(),
    };
    for (path, kind, id) in Index::read(&repository, hash, context)?.iter_objects() {
        comparison.compare_subtree(&path, kind, id)?;
    }
    let indexed_ignore_files = std::mem::take(&mut comparison.ignore_files);
    for commit in commits {
        let tree = objects.read_commit(commit, context)?.0;
        comparison.compare_subtree("", EntryKind::SparseDirectory(tree), tree)?;
        comparison.changes.changes_ignore_files |= std::mem::take(&mut comparison.ignore_files) != indexed_ignore_files;
    }
    for (path, id) in &indexed_ignore_files {
        comparison.changes.changes_ignore_files |= !comparison.has_contents(path, *id)?;
    }
    Ok(comparison.changes)
}

/// Every commit that `source` can denote.
fn resolve_source(
    source: &CheckoutSource,
    refs: &RefStore,
    objects: &ObjectDatabase,
    context: &TraversalContext,
) -> Result<Vec<ObjectId>, TraversalError> {
    let CheckoutSource::Revision(text) = source else {
        let mut commits = refs.list_targets("refs/stash", false)?;
        for stash in commits.clone() {
            commits.extend(objects.read_commit(stash, context)?.1.into_iter().skip(1));
        }
        return Ok(commits);
    };
    let create_error = || TraversalError::UnsupportedArgument(text.clone());
    let (name, mut operators) = text.split_at(text.find(['~', '^']).unwrap_or(text.len()));
    if name == "-" || name.contains(['@', ':']) || name.contains("..") {
        return Err(create_error());
    }
    let mut commits = refs.list_targets(name, true)?;
    if commits.is_empty() {
        commits = refs.list_remote_targets(name)?;
    }
    // The output of `git describe` ends with `-g` and an ID.
    commits.extend(objects.find_object_ids(name.rsplit("-g").next().unwrap_or(name), context)?);
    while let Some(rest) = operators.strip_prefix(['~', '^']) {
        let (digits, next_operators) = rest.split_at(rest.find(['~', '^']).unwrap_or(rest.len()));
        let number: usize = if digits.is_empty() { 1 } else { digits.parse().map_err(|_| create_error())? };
        let (step_count, parent_index) =
            if operators.starts_with('~') { (number, 0) } else { (number.min(1), number.saturating_sub(1)) };
        for _ in 0..step_count {
            context.consume_budget(1)?;
            let find_parent =
                |&id: &ObjectId| objects.read_commit(id, context).map(|it| it.1.get(parent_index).copied());
            commits = commits.iter().map(find_parent).filter_map(Result::transpose).collect::<Result<_, _>>()?;
        }
        operators = next_operators;
    }
    Ok(commits)
}

struct DiskComparison<'a> {
    root: &'a str,
    objects: &'a ObjectDatabase,
    hash: HashKind,
    context: &'a TraversalContext<'a>,
    enters_submodules: bool,
    /// The entries on disk of each directory, by its path relative to `root`.
    directories: HashMap<String, HashMap<String, FileKind>>,
    trees: HashMap<ObjectId, Vec<(String, EntryKind, ObjectId)>>,
    /// Those of the current source.
    ignore_files: BTreeMap<String, ObjectId>,
    changes: CheckoutChanges,
}

impl DiskComparison<'_> {
    /// `path` is relative to the root.
    fn compare_subtree(&mut self, path: &str, kind: EntryKind, id: ObjectId) -> Result<(), TraversalError> {
        let mut pending = vec![(path.to_owned(), kind, id)];
        while let Some((path, kind, id)) = pending.pop() {
            self.context.consume_budget(1 + path.len() / TRAVERSAL_BYTES_PER_COST)?;
            match kind {
                EntryKind::SparseDirectory(_) => {
                    if !self.trees.contains_key(&id) {
                        self.trees.insert(id, self.objects.read_tree(id, self.context)?);
                    }
                    let separator = if path.is_empty() { "" } else { "/" };
                    let entries = self.trees[&id].iter();
                    pending.extend(entries.map(|(name, kind, id)| ([&path, separator, name].concat(), *kind, *id)));
                }
                EntryKind::Submodule if self.enters_submodules => {
                    return Err(TraversalError::UnsupportedArgument("submodule.recurse".to_owned()));
                }
                EntryKind::Submodule => {}
                EntryKind::File | EntryKind::Symlink => self.compare_blob(&path, kind, id)?,
            }
        }
        Ok(())
    }

    fn compare_blob(&mut self, path: &str, kind: EntryKind, id: ObjectId) -> Result<(), TraversalError> {
        if IGNORE_FILE_NAMES.contains(&get_file_name(path)) {
            self.ignore_files.insert(path.to_owned(), id);
        }
        let disk_kind = self.get_disk_kind(path)?;
        if kind == EntryKind::Symlink {
            let (real_path, target) = (format!("{}/{path}", self.root), self.objects.read_link(id, self.context)?);
            if disk_kind != FileKind::Symlink
                || self.context.fs_cache.read_symlink(&real_path).as_ref() != Some(&target)
            {
                self.changes.symlinks.insert((real_path, target));
            }
        } else if disk_kind != FileKind::File {
            self.changes.entries.insert((format!("{}/{path}", self.root), false));
        }
        let entry_count = self.changes.entries.len() + self.changes.symlinks.len();
        if entry_count > MAX_CHECKOUT_ENTRIES { Err(TraversalError::BudgetExceeded) } else { Ok(()) }
    }

    /// Also records each missing ancestor of `path`. It is an error if one is a file or a symlink.
    fn get_disk_kind(&mut self, path: &str) -> Result<FileKind, TraversalError> {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        if !self.directories.contains_key(directory) {
            for length in [0].into_iter().chain(path.match_indices('/').map(|(length, _)| length)) {
                self.read_directory(&path[..length])?;
            }
        }
        Ok(self.directories[directory].get(name).copied().unwrap_or(FileKind::Missing))
    }

    /// The parent of `directory` has been read.
    fn read_directory(&mut self, directory: &str) -> Result<(), TraversalError> {
        if self.directories.contains_key(directory) {
            return Ok(());
        }
        let (real_path, kind) = match directory {
            "" => (self.root.to_owned(), FileKind::Directory),
            _ => (format!("{}/{directory}", self.root), self.get_disk_kind(directory)?),
        };
        let entries = match kind {
            FileKind::Directory => self.context.read_directory(&real_path)?.iter().cloned().collect(),
            FileKind::Missing => {
                self.changes.entries.insert((real_path, true));
                HashMap::default()
            }
            FileKind::File | FileKind::Symlink => return Err(TraversalError::UnresolvedPath(real_path)),
        };
        self.directories.insert(directory.to_owned(), entries);
        Ok(())
    }

    /// Whether the file at `path` has the contents of the blob `id`.
    fn has_contents(&self, path: &str, id: ObjectId) -> Result<bool, TraversalError> {
        let bytes = self.context.read_file(&format!("{}/{path}", self.root), MAX_IGNORE_FILE_BYTES)?;
        let compute_id = |bytes: Vec<u8>| gix_object::compute_hash(self.hash, gix_object::Kind::Blob, &bytes).ok();
        Ok(bytes.and_then(compute_id) == Some(id))
    }
}
