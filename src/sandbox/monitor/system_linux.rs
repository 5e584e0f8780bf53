//! The monitor's system calls: they inspect the mount namespace of another process, and detect changes to directories.

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{AtFlags, Mode, OFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;

/// The coarsest timestamp granularity of a file system. Two changes within it can have the same timestamp.
const TIMESTAMP_GRANULARITY: Duration = Duration::from_secs(2);
const EVENT_BUFFER_BYTES: usize = 16 * 1024;
/// Bounds a read while programs cause events as fast as they are read.
const MAX_EVENT_COUNT: usize = 100_000;

/// A file's or a directory's identity and `ctime`, which no program can set.
#[derive(PartialEq, Eq)]
pub struct FileVersion {
    device: u64,
    inode: u64,
    change_time: SystemTime,
}

impl FileVersion {
    /// Returns `None` on an error, and if the file changed so recently that its next change may be undetectable.
    pub fn from_path(path: &Path) -> Option<Self> {
        Self::from_path_unchanged_since(path, SystemTime::now())
    }

    /// Returns `None` on an error, and if the file may have changed after `time`.
    pub fn from_path_unchanged_since(path: &Path, time: SystemTime) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let since_epoch = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let change_time = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?;
        let version = Self { device: metadata.dev(), inode: metadata.ino(), change_time };
        (time.duration_since(change_time).ok()? > TIMESTAMP_GRANULARITY).then_some(version)
    }
}

/// The root directory of a mount namespace. Paths resolve against it as they do inside the sandbox.
pub struct NamespaceRoot(OwnedFd);

impl NamespaceRoot {
    pub fn from_pid(pid: u32) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(format!("/proc/{pid}/root"), flags, Mode::empty())?))
    }

    /// `path` is absolute. A symlink in its last component is not followed.
    pub fn is_mount_point(&self, path: &Path) -> io::Result<bool> {
        let relative_path = path.strip_prefix("/").unwrap_or(path);
        let status = rustix::fs::statx(&self.0, relative_path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())?;
        if !status.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT) {
            return Err(io::Error::other("this kernel does not report mount points, which requires Linux 5.8"));
        }
        Ok(status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    }
}

/// An inotify instance. Dropping it blocks for some milliseconds.
pub struct Notifier(OwnedFd);

impl Notifier {
    /// Returns `None` at the user's limit on instances or descriptors.
    pub fn new() -> Option<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    /// Returns the watch descriptor, which is the same for each path of one directory.
    pub fn add_watch(&self, directory: &Path) -> Option<i32> {
        let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::MODIFY | WatchFlags::ONLYDIR;
        inotify::add_watch(&self.0, directory, flags | WatchFlags::EXCL_UNLINK).ok()
    }

    /// Returns `(watch descriptor, entry name)` for each queued event, or `None` if events were lost. An event without
    /// a name reports that its watch was removed.
    pub fn read_events(&self) -> Option<Vec<(i32, Option<OsString>)>> {
        let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
        let (mut reader, mut events, mut is_complete) = (inotify::Reader::new(&self.0, &mut buffer), Vec::new(), true);
        while events.len() < MAX_EVENT_COUNT {
            let event = match reader.next() {
                Ok(event) => event,
                Err(error) => return (error == Errno::AGAIN && is_complete).then_some(events),
            };
            is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
            if name.is_some() || event.events().contains(ReadFlags::IGNORED) {
                events.push((event.wd(), name));
            }
        }
        None
    }
}
