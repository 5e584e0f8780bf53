//! Reads a repository's object database, for the type of an object and the files of a tree.

use std::collections::HashSet;
use std::fs;

use gix_hash::{Kind as HashKind, ObjectId, Prefix};
use gix_object::{FindExt, Kind, ObjectRef};
use gix_odb::Header;
use gix_odb::store::init::Options;

use super::index::EntryKind;
use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{GIT_OBJECT_COST, MAX_GIT_OBJECT_BYTES, MAX_PATH_BYTES, TRAVERSAL_DIRECTORY_COST};
use crate::policy::traversal::TraversalContext;

pub struct ObjectDatabase {
    directory: String,
    handle: gix_odb::Handle,
}

impl ObjectDatabase {
    pub fn open(repository: &Repository, hash: HashKind, context: &TraversalContext) -> Result<Self, TraversalError> {
        context.consume_budget(GIT_OBJECT_COST)?;
        let directory = format!("{}/objects", repository.common_directory);
        for name in ["info", "pack"] {
            reject_special_files(&format!("{directory}/{name}"), context)?;
        }
        let current_dir = Some(repository.root.clone().into());
        let options = Options { alloc_limit_bytes: Some(MAX_GIT_OBJECT_BYTES), current_dir, ..Options::default() };
        match gix_odb::at_opts(&directory, hash, None, options) {
            Ok(handle) => Ok(Self { directory, handle }),
            Err(_) => Err(TraversalError::UnreadableDirectory(directory)),
        }
    }

    /// The type of each object whose ID starts with the hexadecimal `prefix`. A tag has the type of its target.
    pub fn find_object_kinds(&self, prefix: &str, context: &TraversalContext) -> Result<Vec<Kind>, TraversalError> {
        self.find_object_ids(prefix, context)?.into_iter().map(|id| self.find_target_kind(id, context)).collect()
    }

    /// The IDs that start with `prefix`. There are none unless it is hexadecimal.
    pub fn find_object_ids(&self, prefix: &str, context: &TraversalContext) -> Result<Vec<ObjectId>, TraversalError> {
        let Ok(parsed_prefix) = Prefix::from_hex(prefix) else { return Ok(Vec::new()) };
        self.prepare_lookup(prefix, context)?;
        let mut ids = HashSet::new();
        self.handle.lookup_prefix(parsed_prefix, Some(&mut ids)).map_err(|_| self.create_error())?;
        Ok(ids.into_iter().collect())
    }

    /// The tree and the parents of the commit `id`, or of the commit that the tag `id` points to.
    pub fn read_commit(
        &self,
        mut id: ObjectId,
        context: &TraversalContext,
    ) -> Result<(ObjectId, Vec<ObjectId>), TraversalError> {
        let mut buffer = Vec::new();
        loop {
            self.prepare_lookup(&id.to_string(), context)?;
            let object = self.handle.find(&id, &mut buffer).map_err(|_| self.create_error())?;
            match object.decode().map_err(|_| self.create_error())? {
                ObjectRef::Commit(commit) => return Ok((commit.tree(), commit.parents().collect())),
                ObjectRef::Tag(tag) => id = tag.target(),
                ObjectRef::Tree(_) | ObjectRef::Blob(_) => return Err(self.create_error()),
            }
        }
    }

    /// The target of the symlink whose blob is `id`.
    pub fn read_link(&self, id: ObjectId, context: &TraversalContext) -> Result<String, TraversalError> {
        self.prepare_lookup(&id.to_string(), context)?;
        let mut buffer = Vec::new();
        let blob = self.handle.find_blob(&id, &mut buffer).map_err(|_| self.create_error())?;
        let target = str::from_utf8(blob.data).ok().filter(|target| target.len() <= MAX_PATH_BYTES);
        target.map(str::to_owned).ok_or_else(|| self.create_error())
    }

    fn find_target_kind(&self, id: ObjectId, context: &TraversalContext) -> Result<Kind, TraversalError> {
        context.consume_budget(GIT_OBJECT_COST)?;
        match self.handle.try_header(&id).ok().flatten().ok_or_else(|| self.create_error())?.kind() {
            Kind::Tag => Ok(self.handle.find_tag(&id, &mut Vec::new()).map_err(|_| self.create_error())?.target_kind),
            kind => Ok(kind),
        }
    }

    /// The name, kind and ID of each entry of the tree `id`.
    pub fn read_tree(
        &self,
        id: ObjectId,
        context: &TraversalContext,
    ) -> Result<Vec<(String, EntryKind, ObjectId)>, TraversalError> {
        self.prepare_lookup(&id.to_string(), context)?;
        let mut buffer = Vec::new();
        let tree = self.handle.find_tree(&id, &mut buffer).map_err(|_| self.create_error())?;
        let entries = tree.entries.iter().map(|entry| {
            let kind = match entry.mode {
                mode if mode.is_tree() => EntryKind::SparseDirectory(entry.oid.to_owned()),
                mode if mode.is_commit() => EntryKind::Submodule,
                mode if mode.is_link() => EntryKind::Symlink,
                _ => EntryKind::File,
            };
            (entry.filename.to_string(), kind, entry.oid.to_owned())
        });
        Ok(entries.collect())
    }

    fn prepare_lookup(&self, hex_id: &str, context: &TraversalContext) -> Result<(), TraversalError> {
        context.consume_budget(GIT_OBJECT_COST)?;
        reject_special_files(&format!("{}/{}", self.directory, hex_id[..2].to_ascii_lowercase()), context)
    }

    fn create_error(&self) -> TraversalError {
        TraversalError::MalformedFile(self.directory.clone())
    }
}

/// `gix_odb` would block when it opens a FIFO in `directory`.
fn reject_special_files(directory: &str, context: &TraversalContext) -> Result<(), TraversalError> {
    context.consume_budget(TRAVERSAL_DIRECTORY_COST)?;
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        context.consume_budget(1)?;
        let is_regular = |file_type: fs::FileType| file_type.is_file() || file_type.is_dir();
        if !entry.file_type().is_ok_and(is_regular)
            && !fs::metadata(entry.path()).is_ok_and(|it| is_regular(it.file_type()))
        {
            return Err(TraversalError::UnreadableFile(entry.path().to_string_lossy().into_owned()));
        }
    }
    Ok(())
}
