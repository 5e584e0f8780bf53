//! Reads a settings file of Cortex Code or Claude Code into a JSON syntax tree.
//!
//! The tree keeps duplicate keys, so that a caller can evaluate every occurrence.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ast::{Object, Value};

const MAX_FILE_MEBIBYTES: u64 = 4;
const MAX_FILE_BYTES: u64 = MAX_FILE_MEBIBYTES * 1024 * 1024;

/// Each message is a clause without a final period. The caller adds the file's path.
#[derive(Debug, thiserror::Error)]
pub enum SettingsJsonError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotRegularFile,
    #[error("it is larger than {MAX_FILE_MEBIBYTES} MiB")]
    TooLarge,
    #[error("it is not UTF-8, nor UTF-16 with a byte order mark")]
    UnsupportedEncoding,
    #[error("it is not valid JSON: {0}")]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error("its top-level value is not a JSON object")]
    RootNotObject,
}

/// Reads a file that the user named. It may be a pipe, in which case this blocks until EOF.
pub fn read_text(path: &Path) -> Result<String, SettingsJsonError> {
    decode_file(File::open(path)?)
}

/// Reads a file that an untrusted party controls. A FIFO or a device is an error, so this never waits for a writer.
pub fn read_regular_file_text(path: &Path) -> Result<String, SettingsJsonError> {
    // Opening a device can have side effects, so the type is checked first.
    if !path.metadata()?.is_file() {
        return Err(SettingsJsonError::NotRegularFile);
    }
    let mut options = OpenOptions::new();
    // The file can be replaced by a FIFO between the check and `open`.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    decode_file(options.read(true).open(path)?)
}

/// Parses JSON with comments and trailing commas. Returns `None` if `text` has only whitespace and comments.
pub fn parse_root_object(text: &str) -> Result<Option<Object<'_>>, SettingsJsonError> {
    match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())?.value {
        None => Ok(None),
        Some(Value::Object(root)) => Ok(Some(root)),
        Some(_) => Err(SettingsJsonError::RootNotObject),
    }
}

fn decode_file(file: File) -> Result<String, SettingsJsonError> {
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(SettingsJsonError::TooLarge);
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(SettingsJsonError::UnsupportedEncoding),
    }
}
