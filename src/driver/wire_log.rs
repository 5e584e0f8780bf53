//! The `wireLog` file. Like the audit file, it is written only on the session's thread.

use std::path::PathBuf;

use crate::error::{ErrorCode, Result};
use crate::log_file::{LogFile, RecordSink};
use crate::wire::WireLog;

pub struct WireLogFile {
    log: WireLog,
    file: LogFile,
    path: PathBuf,
    has_failed: bool,
}

impl WireLogFile {
    pub fn new(path: PathBuf, session: u64) -> Result<Self> {
        let file = LogFile::new(path.clone()).and_then(LogFile::with_owner_only_access).map_err(|error| {
            ErrorCode::InvalidOption
                .into_error(format!("Invalid option wireLog: cannot open {}: {error}.", path.display()))
        })?;
        Ok(Self { log: WireLog::new(session), file, path, has_failed: false })
    }

    /// Appends the entries that `format_entries` returns. The log is only diagnostic, so a write error blocks no call:
    /// the first one is returned as a warning, and later ones are ignored.
    pub fn append_entries(&mut self, format_entries: impl FnOnce(&mut WireLog) -> Vec<String>) -> Option<String> {
        let entries = Some(format_entries(&mut self.log)).filter(|entries| !entries.is_empty())?;
        let error = self.file.append_record(&entries.join("\n")).err()?;
        (!std::mem::replace(&mut self.has_failed, true))
            .then(|| format!("The wire log could not be written: {}: {error}.", self.path.display()))
    }
}
