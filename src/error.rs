//! The crate's error type. Each value becomes a `CortexCodeError` in JavaScript.

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

/// `docs/errors.md` documents each code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    InvalidOption,
    InvalidRule,
    InvalidArgument,
    BypassNotAllowed,
    UntrustedProject,
    SandboxUnavailable,
    AuditLogUnavailable,
    CliNotFound,
    CwdNotFound,
    SpawnFailed,
    CliExitedEarly,
    InitializeTimeout,
    CliExited,
    CliDisconnected,
    ControlFailed,
    ControlUnsupported,
    ControlTimeout,
    StreamUnread,
    SessionClosed,
    ConversationBusy,
    Internal,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ErrorInfo", optional_fields))]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
}

impl ErrorCode {
    pub fn into_error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), exit_code: None, signal: None, stderr: None }
    }
}
