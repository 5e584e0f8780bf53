//! The messages that report a restriction that the sandbox no longer enforces.

use std::io;
use std::path::Path;

use crate::error::{Error, ErrorCode};
use crate::sandbox::request::Origin;

pub fn describe_inspection_error(path: &Path, error: &io::Error) -> String {
    format!("{path:?} has changed, and cannot be searched for restricted files: {error}")
}

pub fn describe_change(path: &Path, restriction: &Origin, change: &str) -> String {
    format!("{path:?}, which is {}, {change}", restriction.describe_restriction())
}

pub fn create_violation_error(cause: &str) -> Error {
    ErrorCode::SandboxUnavailable.into_error(format!(
        "The sandbox no longer enforces its restrictions, so the session was ended: {cause}. Review that path before \
         you open a new session."
    ))
}
