//! An append-only JSON Lines file that several sessions and processes may share.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::sync::lock_mutex;

/// The maximum time that a write to a full pipe may make no progress.
const PIPE_WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// The maximum wait for the file lock. A backup or a log shipper may hold the lock much longer than a session does.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_micros(200);

/// A destination for JSON records.
pub trait RecordSink: Send {
    fn append_record(&mut self, record: &str) -> io::Result<()>;
}

/// `None` discards every record.
impl<S: RecordSink> RecordSink for Option<S> {
    fn append_record(&mut self, record: &str) -> io::Result<()> {
        self.as_mut().map_or(Ok(()), |store| store.append_record(record))
    }
}

pub struct LogFile(PathBuf);

impl LogFile {
    /// Creates the file with mode 0600 if it does not exist.
    pub fn new(path: PathBuf) -> io::Result<Self> {
        open_for_append(&path).map(|_| Self(path))
    }

    /// Sets the mode of an existing regular file to 0600.
    pub fn with_owner_only_access(self) -> io::Result<Self> {
        #[cfg(unix)]
        if self.0.symlink_metadata()?.is_file() {
            std::fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        Ok(self)
    }
}

impl RecordSink for LogFile {
    fn append_record(&mut self, record: &str) -> io::Result<()> {
        let path = &self.0;
        // Reopening for each record follows log rotation, and keeps no descriptor open.
        let file = open_for_append(path)?;
        let record = escape_unprintable(record);
        if file.metadata()?.is_file() {
            append_to_file(file, path, &record)
        } else {
            write_to_pipe(file, path, &record)
        }
    }
}

/// Only a single `O_APPEND` write is atomic between processes, so a partial write is an error and is not continued.
fn append_to_file(mut file: File, path: &Path, record: &str) -> io::Result<()> {
    // The lock prevents mistaking a record that is being written for a truncated one. That mistake only adds an empty
    // line, so the write proceeds without the lock after `LOCK_TIMEOUT`.
    let start_time = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start_time.elapsed() < LOCK_TIMEOUT {
        std::thread::sleep(RETRY_INTERVAL);
    }
    let line = format_line(record, has_truncated_last_line(path).unwrap_or(false));
    if file.write(line.as_bytes())? < line.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}

/// Whether the file's last record was truncated, for example by a full disk.
fn has_truncated_last_line(path: &Path) -> io::Result<bool> {
    let (mut file, mut last_byte) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last_byte)?;
    Ok(last_byte != *b"\n")
}

/// A large write to a pipe is not atomic, so the sessions of this process serialize their writes.
fn write_to_pipe(mut pipe: File, path: &Path, record: &str) -> io::Result<()> {
    /// Maps each pipe's path to whether its last record was truncated.
    static PIPES: Mutex<BTreeMap<PathBuf, Arc<Mutex<bool>>>> = Mutex::new(BTreeMap::new());
    let pipe_state = Arc::clone(lock_mutex(&PIPES).entry(path.to_owned()).or_default());
    let mut is_truncated = lock_mutex(&pipe_state);
    let line = format_line(record, *is_truncated);
    let (mut rest, mut last_progress) = (line.as_bytes(), Instant::now());
    while !rest.is_empty() {
        match pipe.write(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(byte_count) => {
                rest = &rest[byte_count..];
                last_progress = Instant::now();
                *is_truncated = !rest.is_empty();
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && last_progress.elapsed() < PIPE_WRITE_TIMEOUT => {
                std::thread::sleep(RETRY_INTERVAL);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn format_line(record: &str, follows_truncated_line: bool) -> String {
    [if follows_truncated_line { "\n" } else { "" }, record, "\n"].concat()
}

/// Escapes the C1 controls, line separators and bidirectional controls. JSON permits them unescaped, but terminals and
/// line readers interpret them.
fn escape_unprintable(json: &str) -> std::borrow::Cow<'_, str> {
    let is_unprintable = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !json.contains(is_unprintable) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unprintable(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

fn open_for_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.append(true).create(true);
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt;
        // With `O_NONBLOCK`, opening a FIFO that has no reader fails instead of blocking indefinitely.
        options.mode(0o600).custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    }
    options.open(path)
}
