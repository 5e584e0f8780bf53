//! Reads the entries of a repository's index.

use std::borrow::Cow;

use filetime::FileTime;
use gix_hash::{Kind as HashKind, ObjectId};
use gix_index::State;
use gix_index::decode::Options;
use gix_index::entry::{Flags, Mode};

use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{MAX_GIT_INDEX_BYTES, MAX_GIT_INDEX_PATH_BYTES};
use crate::policy::traversal::TraversalContext;

const HEADER_BYTES: usize = 12;
/// The size of an entry's timestamps, mode, owner and file size.
const ENTRY_STAT_BYTES: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;
const PATH_LENGTH_MASK: u16 = 0x0fff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Symlink,
    Submodule,
    /// A directory outside a sparse checkout, whose files only its tree object lists.
    SparseDirectory(ObjectId),
}

/// An index, followed by its shared index if it is split.
pub struct Index {
    states: Vec<State>,
}

impl Index {
    /// A repository without an index file has no entries.
    pub fn read(repository: &Repository, hash: HashKind, context: &TraversalContext) -> Result<Self, TraversalError> {
        let Some(state) = read_state(&format!("{}/index", repository.git_directory), hash, context)? else {
            return Ok(Self { states: Vec::new() });
        };
        let Some(link) = state.link().filter(|link| !link.shared_index_checksum.is_null()) else {
            return Ok(Self { states: vec![state] });
        };
        let path = format!("{}/sharedindex.{}", repository.git_directory, link.shared_index_checksum);
        let mut shared =
            read_state(&path, hash, context)?.ok_or_else(|| TraversalError::UnreadableFile(path.clone()))?;
        if let Some(bitmaps) = &link.bitmaps {
            let entries = shared.entries_mut();
            let mark_removed = |index: usize| entries.get_mut(index).map(|entry| entry.flags.insert(Flags::REMOVE));
            bitmaps.delete.for_each_set_bit(mark_removed).ok_or(TraversalError::MalformedFile(path))?;
        }
        Ok(Self { states: vec![state, shared] })
    }

    /// Each path is relative to the root of the work tree, without a trailing slash.
    pub fn iter_entries(&self) -> impl Iterator<Item = (Cow<'_, str>, EntryKind)> {
        self.iter_objects().map(|(path, kind, _)| (path, kind))
    }

    /// Like `iter_entries`, with the ID of each entry's object.
    pub fn iter_objects(&self) -> impl Iterator<Item = (Cow<'_, str>, EntryKind, ObjectId)> {
        let entries =
            self.states.iter().flat_map(|state| state.entries().iter().map(|entry| (entry, entry.path(state))));
        // An entry with an empty path updates the metadata of an entry of the shared index.
        entries.filter(|(entry, path)| !path.is_empty() && !entry.flags.contains(Flags::REMOVE)).map(|(entry, path)| {
            let kind = match entry.mode {
                Mode::DIR => EntryKind::SparseDirectory(entry.id),
                Mode::COMMIT => EntryKind::Submodule,
                Mode::SYMLINK => EntryKind::Symlink,
                _ => EntryKind::File,
            };
            (String::from_utf8_lossy(path.strip_suffix(b"/").unwrap_or(path)), kind, entry.id)
        })
    }
}

fn read_state(path: &str, hash: HashKind, context: &TraversalContext) -> Result<Option<State>, TraversalError> {
    let Some(bytes) = context.read_file(path, MAX_GIT_INDEX_BYTES)? else { return Ok(None) };
    decode_state(bytes, hash).map(Some).ok_or_else(|| TraversalError::MalformedFile(path.to_owned()))
}

fn decode_state(mut bytes: Vec<u8>, hash: HashKind) -> Option<State> {
    let body_length = bytes.len().checked_sub(hash.len_in_bytes())?;
    let (body, checksum) = bytes.split_at_mut(body_length);
    // With `index.skipHash`, the checksum is all zeros.
    if checksum.iter().any(|&byte| byte != 0) {
        let mut hasher = gix_hash::hasher(hash);
        hasher.update(body);
        (hasher.try_finalize().ok()?.as_bytes() == checksum).then_some(())?;
    }
    let extensions_offset = find_extensions_offset(body, hash)?;
    disable_optional_extensions(&mut body[extensions_offset..])?;
    let options = Options { thread_limit: Some(1), ..Options::default() };
    State::from_bytes(&bytes, FileTime::zero(), hash, options).ok().map(|(state, _)| state)
}

/// Also rejects paths that total more than `MAX_GIT_INDEX_PATH_BYTES`, which `gix_index` would allocate.
fn find_extensions_offset(body: &[u8], hash: HashKind) -> Option<usize> {
    let (version, entry_count) = (read_u32(body, 4)?, read_u32(body, 8)?);
    let (mut offset, mut path_length, mut total_path_length) = (HEADER_BYTES, 0_usize, 0);
    for _ in 0..entry_count {
        let flags_offset = offset + ENTRY_STAT_BYTES + hash.len_in_bytes();
        let flags = u16::from_be_bytes(*body.get(flags_offset..)?.first_chunk()?);
        let mut path_offset = flags_offset + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        let mut prefix_length = 0;
        if version == 4 {
            // The bytes to remove from the previous path. Two bytes encode every length below `PATH_LENGTH_MASK`.
            let (removed_length, encoded_length) = match *body.get(path_offset..)? {
                [first @ ..0x80, ..] => (usize::from(first), 1),
                [first, second @ ..0x80, ..] => ((usize::from(first & 0x7f) + 1) << 7 | usize::from(second), 2),
                _ => return None,
            };
            (prefix_length, path_offset) = (path_length.checked_sub(removed_length)?, path_offset + encoded_length);
        }
        let path_end = path_offset + memchr::memchr(0, body.get(path_offset..)?)?;
        path_length = prefix_length + path_end - path_offset;
        total_path_length += path_length;
        let is_consistent = path_length == usize::from(flags & PATH_LENGTH_MASK);
        (is_consistent && total_path_length <= MAX_GIT_INDEX_PATH_BYTES).then_some(())?;
        offset = if version == 4 { path_end + 1 } else { offset + (path_end + 1 - offset).next_multiple_of(8) };
    }
    (offset <= body.len()).then_some(offset)
}

/// Renames the extensions that are only caches. `gix_index` decodes some recursively, without a depth limit.
fn disable_optional_extensions(mut extensions: &mut [u8]) -> Option<()> {
    while !extensions.is_empty() {
        let length = usize::try_from(read_u32(extensions, 4)?).ok()?.checked_add(8)?;
        if extensions[0].is_ascii_uppercase() {
            extensions[..4].copy_from_slice(b"SKIP");
        }
        extensions = extensions.get_mut(length..)?;
    }
    Some(())
}

fn read_u32(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_be_bytes)
}
