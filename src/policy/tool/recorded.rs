//! A call as an audit record stores it: the values that rules match, without the other arguments.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::call::Call;
use super::registry::Tool;
use super::session_scope::SessionScope;
use crate::json::Object;
use crate::policy::base::CallIncompleteReason;

/// The `unclear` field of an audit record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Incompleteness {
    /// The call can act on values other than its recorded subject and paths.
    Partial,
    /// The call's arguments specify different subjects, so every policy denies it.
    Conflicting,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordedCall {
    pub tool: String,
    pub subject: String,
    /// `None` for a record that version 0.1.0 wrote, which has only `subject`.
    pub details: Option<RecordedDetails>,
    pub session: SessionScope,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordedDetails {
    pub paths: Vec<String>,
    /// The value of `Call::started_names`.
    pub starts: Vec<String>,
    pub unclear: Option<Incompleteness>,
}

impl Call {
    /// Returns the names of the agents or skills that the call starts.
    pub fn get_started_names(&self) -> &[String] {
        &self.started_names
    }

    pub fn get_incompleteness(&self) -> Option<Incompleteness> {
        let partial = self.is_incomplete().then_some(Incompleteness::Partial);
        self.conflicting_keys.as_ref().map(|_| Incompleteness::Conflicting).or(partial)
    }
}

impl RecordedCall {
    pub fn to_call(&self, cwd: &Path) -> Call {
        let Self { tool, subject, details, session } = self;
        let input = if subject.is_empty() { Object::default() } else { build_input_with_subject(tool, subject) };
        let mut call = Call::new(tool, &input, cwd);
        call.session.clone_from(session);
        let Some(RecordedDetails { paths, starts, unclear }) = details else { return call };
        if call.has_paths() {
            call.targets.clone_from(paths);
        }
        // A record does not have the key of a filter. `include` is the documented one.
        if let (Tool::Grep, [_, filter]) = (&call.tool, &paths[..]) {
            call.include_filter = Some(filter.clone());
        }
        call.started_names.clone_from(starts);
        call.incomplete_reason =
            unclear.map(|_| call.incomplete_reason.take().unwrap_or(CallIncompleteReason::RecordedAsIncomplete));
        call.conflicting_keys = (*unclear == Some(Incompleteness::Conflicting)).then(|| "its arguments".to_owned());
        call
    }
}

/// Builds the minimal input for which a call has `subject`: the paths of a patch, or the name of an agent or skill.
pub fn build_input_with_subject(tool_name: &str, subject: &str) -> Object {
    let tool = Tool::from_name(tool_name);
    if tool == Tool::ApplyPatch && !subject.contains('\n') {
        let patch: String = subject.split(", ").map(|path| format!("*** Update File: {path}\n")).collect();
        return Object::default().with("input", patch);
    }
    Object::default().with(tool.get_name_keys().first().unwrap_or(&"resource"), subject)
}
