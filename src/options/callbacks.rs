//! The callback options and the audit options.

use super::reader::{Callback, OptionReader, create_option_error, create_type_error};
use crate::error::Result;
use crate::json;

/// Each field is `true` if the callback option of that name is set.
#[derive(Clone, Copy, Debug)]
pub struct Callbacks {
    pub can_use_tool: bool,
    pub on_question: bool,
    pub on_plan: bool,
    pub stderr: bool,
}

/// The destinations of audit records.
#[derive(Clone, Copy, Debug)]
pub struct AuditTargets {
    /// `auditLog` is a path.
    pub to_file: bool,
    /// `auditLog` is a function.
    pub to_function: bool,
    /// `onDecision` is set.
    pub to_observer: bool,
}

impl AuditTargets {
    pub fn is_enabled(self) -> bool {
        self.to_file || self.to_function || self.to_observer
    }
}

pub fn read_callbacks(reader: &mut OptionReader) -> Result<Callbacks> {
    Ok(Callbacks {
        can_use_tool: reader.read_callback("canUseTool")?,
        on_question: reader.read_callback("onQuestion")?,
        on_plan: reader.read_callback("onPlan")?,
        stderr: reader.read_callback("stderr")?,
    })
}

/// Returns the targets, and the value of `auditLog` if it is a path.
pub fn read_audit_targets(reader: &mut OptionReader) -> Result<(AuditTargets, Option<String>)> {
    let audit_log = reader.read_raw("auditLog")?;
    let path = audit_log.as_deref().and_then(json::decode_string).map(String::from);
    let to_function = audit_log.as_ref().is_some_and(|value| serde_json::from_str::<Callback>(value.get()).is_ok());
    if let Some(value) = audit_log.filter(|_| path.is_none() && !to_function) {
        return Err(create_type_error("auditLog", "a path or a function", &value));
    }
    let to_observer = reader.read_callback("onDecision")?;
    Ok((AuditTargets { to_file: path.is_some(), to_function, to_observer }, path))
}

/// `js/core/options.ts` sends `true` for a valid `abortController`, and a number for any other value.
pub fn validate_abort_controller(reader: &mut OptionReader) -> Result<()> {
    match reader.read_raw("abortController")? {
        Some(value) if serde_json::from_str::<bool>(value.get()).is_err() => Err(create_option_error(
            "abortController",
            "expected an AbortController, got a value without signal.aborted",
        )),
        _ => Ok(()),
    }
}
