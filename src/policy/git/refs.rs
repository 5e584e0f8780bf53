//! Reads a repository's loose and packed refs.

use std::cell::OnceCell;

use gix_hash::ObjectId;
use memchr::memmem;

use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{MAX_PACKED_REFS_BYTES, MAX_PATH_BYTES, MAX_SYMBOLIC_REF_DEPTH};
use crate::policy::fs::FileKind;
use crate::policy::traversal::TraversalContext;

const BRANCH_PREFIX: &str = "refs/heads/";

enum RefValue {
    Object(ObjectId),
    Symbolic(String),
}

/// Finds no ref in a repository that uses the `reftable` format.
pub struct RefStore<'a> {
    repository: &'a Repository,
    context: &'a TraversalContext<'a>,
    packed_refs: OnceCell<Result<Vec<u8>, TraversalError>>,
}

impl<'a> RefStore<'a> {
    pub fn new(repository: &'a Repository, context: &'a TraversalContext<'a>) -> Self {
        Self { repository, context, packed_refs: OnceCell::new() }
    }

    /// The name of the current branch, or `None` if `HEAD` is detached.
    pub fn read_current_branch(&self) -> Result<Option<String>, TraversalError> {
        match self.read_ref("HEAD")? {
            // The `HEAD` file of a `reftable` repository names this branch.
            Some(RefValue::Symbolic(name)) if name.ends_with("/.invalid") => Err(self.create_error("HEAD")),
            Some(RefValue::Symbolic(name)) => Ok(name.strip_prefix(BRANCH_PREFIX).map(str::to_owned)),
            Some(RefValue::Object(_)) => Ok(None),
            None => Err(self.create_error("HEAD")),
        }
    }

    /// The targets of the refs that `name` can abbreviate. A branch always points to a commit.
    pub fn list_targets(&self, name: &str, includes_branch: bool) -> Result<Vec<ObjectId>, TraversalError> {
        let is_full_name = name.starts_with("refs/") || name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
        let prefixes =
            ["refs/", "refs/tags/", "refs/remotes/"].into_iter().chain(includes_branch.then_some(BRANCH_PREFIX));
        let names = prefixes.chain(is_full_name.then_some("")).map(|prefix| [prefix, name].concat());
        let names = names.chain([format!("refs/remotes/{name}/HEAD")]);
        names.filter_map(|name| self.resolve_ref(name).transpose()).collect()
    }

    /// The targets of the remote branches from which `git checkout` can create the branch `name`.
    pub fn list_remote_targets(&self, name: &str) -> Result<Vec<ObjectId>, TraversalError> {
        let (directory, suffix) = (format!("{}/refs/remotes", self.repository.common_directory), format!("/{name}"));
        let mut names = Vec::new();
        if self.context.get_file_kind(&directory)? == FileKind::Directory {
            let remotes = self.context.read_directory(&directory)?;
            names.extend(remotes.iter().map(|(remote, _)| format!("refs/remotes/{remote}{suffix}")));
        }
        let packed_refs = String::from_utf8_lossy(self.get_packed_refs()?);
        let packed_names = packed_refs.lines().filter_map(|line| Some(line.split_once(' ')?.1));
        names
            .extend(packed_names.filter(|it| it.starts_with("refs/remotes/") && it.ends_with(&suffix)).map(Into::into));
        names.into_iter().filter_map(|name| self.resolve_ref(name).transpose()).collect()
    }

    /// Whether `git replace` has substituted an object for another.
    pub fn has_replacements(&self) -> Result<bool, TraversalError> {
        let directory = format!("{}/refs/replace", self.repository.common_directory);
        Ok(memmem::find(self.get_packed_refs()?, b" refs/replace/").is_some()
            || (self.context.get_file_kind(&directory)? != FileKind::Missing
                && !self.context.read_directory(&directory)?.is_empty()))
    }

    fn resolve_ref(&self, mut name: String) -> Result<Option<ObjectId>, TraversalError> {
        for _ in 0..MAX_SYMBOLIC_REF_DEPTH {
            match self.read_ref(&name)? {
                Some(RefValue::Symbolic(target)) => name = target,
                Some(RefValue::Object(id)) => return Ok(Some(id)),
                None => return Ok(None),
            }
        }
        Err(self.create_error(&name))
    }

    fn read_ref(&self, name: &str) -> Result<Option<RefValue>, TraversalError> {
        if name.split('/').any(|component| component.is_empty() || component.starts_with('.')) {
            return Ok(None);
        }
        let Repository { git_directory, common_directory, .. } = self.repository;
        let path = format!("{}/{name}", if name.starts_with("refs/") { common_directory } else { git_directory });
        let is_file = self.context.get_file_kind(&self.context.resolve_path(&path)?)? == FileKind::File;
        let loose_ref = if is_file { self.context.read_file(&path, MAX_PATH_BYTES)? } else { None };
        let line = match &loose_ref {
            Some(bytes) => bytes,
            None => {
                let packed_refs = self.get_packed_refs()?;
                self.context.consume_budget(packed_refs.len() / MAX_PATH_BYTES)?;
                let Some(end) = memmem::find(packed_refs, format!(" {name}\n").as_bytes()) else { return Ok(None) };
                &packed_refs[memchr::memrchr(b'\n', &packed_refs[..end]).map_or(0, |offset| offset + 1)..end]
            }
        };
        let line = String::from_utf8_lossy(line);
        if let Some(target) = line.strip_prefix("ref:") {
            return Ok(Some(RefValue::Symbolic(target.trim().to_owned())));
        }
        // In `FETCH_HEAD`, a description follows the ID. Git ignores a ref that has no ID.
        let hex_id = line.split_whitespace().next().unwrap_or_default();
        Ok(ObjectId::from_hex(hex_id.as_bytes()).ok().map(RefValue::Object))
    }

    fn get_packed_refs(&self) -> Result<&[u8], TraversalError> {
        let path = format!("{}/packed-refs", self.repository.common_directory);
        let read_file = || Ok(self.context.read_file(&path, MAX_PACKED_REFS_BYTES)?.unwrap_or_default());
        self.packed_refs.get_or_init(read_file).as_deref().map_err(Clone::clone)
    }

    fn create_error(&self, name: &str) -> TraversalError {
        TraversalError::MalformedFile(format!("{}/{name}", self.repository.git_directory))
    }
}
