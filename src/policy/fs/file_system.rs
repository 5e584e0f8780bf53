//! The file system operations that the rule engine uses.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Missing,
    File,
    Directory,
    Symlink,
}

/// Identifies a regular file that has more than one hard link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// Each method returns `None` if an I/O error leaves its result unknown.
pub trait FileSystem: std::fmt::Debug + Sync {
    /// Does not follow a symlink in the last segment of `path`.
    fn get_file_kind(&self, path: &str) -> Option<FileKind>;
    fn read_symlink(&self, path: &str) -> Option<String>;
    /// Also returns `None` if `directory` has more than `max_entries` entries.
    fn read_directory(&self, directory: &str, max_entries: usize) -> Option<Vec<(String, FileKind)>>;
    /// Returns `path` with the case and Unicode form that the file system stores.
    fn canonicalize_path(&self, path: &str) -> Option<String>;

    /// Like `get_file_kind`, with the ID of a file that has several hard links.
    fn get_file_status(&self, path: &str) -> Option<(FileKind, Option<FileId>)> {
        Some((self.get_file_kind(path)?, None))
    }

    /// Returns the name, kind and inode number of at most `max_entries` entries, and omits those that have an error.
    fn list_inodes(&self, _directory: &str, _max_entries: usize) -> Vec<(String, FileKind, u64)> {
        Vec::new()
    }

    /// Returns at most `max_entries` entries. Unlike `read_directory`, it fails for a directory that cannot be opened.
    fn list_entries(&self, directory: &str, max_entries: usize) -> Option<Vec<(String, FileKind)>> {
        self.read_directory(directory, max_entries)
    }

    /// Also returns `None`, without blocking, if `path` is not a regular file or is longer than `max_bytes`.
    fn read_regular_file(&self, _path: &str, _max_bytes: usize) -> Option<Vec<u8>> {
        None
    }
}

#[derive(Debug)]
pub struct HostFileSystem;

impl FileSystem for HostFileSystem {
    fn get_file_kind(&self, path: &str) -> Option<FileKind> {
        self.get_file_status(path).map(|(kind, _)| kind)
    }

    fn get_file_status(&self, path: &str) -> Option<(FileKind, Option<FileId>)> {
        match fs::symlink_metadata(path) {
            Ok(metadata) => Some((metadata.file_type().into(), get_shared_id(&metadata))),
            Err(error) => is_unreachable(error.kind()).then_some((FileKind::Missing, None)),
        }
    }

    #[cfg(unix)]
    fn list_inodes(&self, directory: &str, max_entries: usize) -> Vec<(String, FileKind, u64)> {
        use std::os::unix::fs::DirEntryExt;
        let convert_entry = |entry: fs::DirEntry| {
            Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.into(), entry.ino()))
        };
        fs::read_dir(directory).into_iter().flatten().take(max_entries).flatten().filter_map(convert_entry).collect()
    }

    fn read_symlink(&self, path: &str) -> Option<String> {
        fs::read_link(path).ok()?.into_os_string().into_string().ok()
    }

    fn read_directory(&self, directory: &str, max_entries: usize) -> Option<Vec<(String, FileKind)>> {
        let entries = match fs::read_dir(directory) {
            Ok(entries) => entries,
            Err(error) => return is_unreachable(error.kind()).then(Vec::new),
        };
        let convert_entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.into()))
        };
        let entries: Vec<_> = entries.take(max_entries + 1).map(convert_entry).collect::<Option<_>>()?;
        (entries.len() <= max_entries).then_some(entries)
    }

    fn canonicalize_path(&self, path: &str) -> Option<String> {
        Some(fs::canonicalize(path).ok()?.to_string_lossy().into_owned())
    }

    fn list_entries(&self, directory: &str, max_entries: usize) -> Option<Vec<(String, FileKind)>> {
        let convert_entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            let kind = FileKind::from(entry.file_type().ok()?);
            // A name that is not UTF-8 can be matched in its lossy form, but not opened.
            let convert_lossily = |name: OsString| (kind == FileKind::File).then(|| name.to_string_lossy().into());
            Some((entry.file_name().into_string().map_or_else(convert_lossily, Some)?, kind))
        };
        fs::read_dir(directory).ok()?.take(max_entries).map(convert_entry).collect()
    }

    fn read_regular_file(&self, path: &str, max_bytes: usize) -> Option<Vec<u8>> {
        // Opening a device can have side effects.
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let byte_count = usize::try_from(metadata.len()).ok().filter(|&byte_count| byte_count <= max_bytes)?;
        let mut options = fs::OpenOptions::new();
        // A FIFO can replace the file after the check.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let mut bytes = Vec::with_capacity(byte_count + 1);
        options.read(true).open(path).ok()?.take(max_bytes as u64 + 1).read_to_end(&mut bytes).ok()?;
        (bytes.len() <= max_bytes).then_some(bytes)
    }
}

#[cfg(unix)]
fn get_shared_id(metadata: &fs::Metadata) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;
    (metadata.is_file() && metadata.nlink() > 1).then(|| FileId { device: metadata.dev(), inode: metadata.ino() })
}

/// `std` has no stable access to the link count on Windows.
#[cfg(not(unix))]
fn get_shared_id(_metadata: &fs::Metadata) -> Option<FileId> {
    None
}

impl From<fs::FileType> for FileKind {
    fn from(file_type: fs::FileType) -> Self {
        match file_type {
            _ if file_type.is_symlink() => Self::Symlink,
            _ if file_type.is_dir() => Self::Directory,
            _ => Self::File,
        }
    }
}

/// Whether `error` means that no file can be opened through the path. Except on Windows, `InvalidFilename` means that
/// symlink resolution made the path too long, and the kernel can still open the original path.
fn is_unreachable(error: ErrorKind) -> bool {
    matches!(error, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied)
        || (cfg!(windows) && error == ErrorKind::InvalidFilename)
}
