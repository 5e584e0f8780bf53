//! The stored form of a paused call, and the option overrides that resume it.

use std::path::PathBuf;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::mode::Mode;
use super::reader::OptionReader;
use crate::error::{ErrorCode, Result};
use crate::json::{Object, to_text};
use crate::sandbox::SandboxOptions;
use crate::trust::remove_parent_components;

/// The private option that `inbox.resume` adds.
const RESUMED_OPTION: &str = "$resumed";

/// This struct is a stored format: every later version must read each released value of `v`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedCall {
    pub v: u32,
    pub session_id: String,
    pub cwd: PathBuf,
    pub tool: String,
    pub arguments: Object,
    /// The `input` argument that the handler received.
    pub input_as_asked: Object,
    pub connection: Option<String>,
    /// A profile can select the account and the role.
    pub profile: Option<String>,
    /// The call followed a `cd`, a `USE` or a change of connection, so its meaning may differ in a new CLI process.
    pub needs_lost_context: bool,
    pub mode: Mode,
    pub mode_after_plan: Mode,
    pub ask_rules: Vec<String>,
    pub deny_rules: Vec<String>,
    /// The agent's arguments, if a PreToolUse hook rewrote them to `arguments`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original_arguments: Option<Object>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxOptions>,
}

/// The fields of a `SavedCall` that can become stricter after it is saved.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restrictions {
    pub mode: Mode,
    pub mode_after_plan: Mode,
    pub ask_rules: Vec<String>,
    pub deny_rules: Vec<String>,
}

impl Restrictions {
    /// Whether `self` has a stricter mode or more rules than `earlier`. A session never removes an ask or deny rule.
    pub fn has_addition_to(&self, earlier: &Self) -> bool {
        self.mode > earlier.mode
            || self.mode_after_plan > earlier.mode_after_plan
            || self.ask_rules.len() > earlier.ask_rules.len()
            || self.deny_rules.len() > earlier.deny_rules.len()
    }
}

/// Returns the saved call `text` with the stricter of each mode, and the union of the rules.
pub fn restrict_saved_call(text: &str, restrictions: Restrictions) -> Result<String> {
    let mut saved = SavedCall::parse(text)?;
    saved.mode = saved.mode.max(restrictions.mode);
    saved.mode_after_plan = saved.mode_after_plan.max(restrictions.mode_after_plan);
    append_missing_rules(&mut saved.ask_rules, &restrictions.ask_rules);
    append_missing_rules(&mut saved.deny_rules, &restrictions.deny_rules);
    Ok(to_text(&saved))
}

fn append_missing_rules(rules: &mut Vec<String>, additions: &[String]) {
    let existing_rules: HashSet<&String> = rules.iter().collect();
    let missing_rules: Vec<String> = additions.iter().filter(|rule| !existing_rules.contains(rule)).cloned().collect();
    rules.extend(missing_rules);
}

impl SavedCall {
    pub const FORMAT: u32 = 1;
    /// `FORMAT` with `sandbox`. A version that would ignore that field, and resume without a sandbox, rejects this one.
    pub const SANDBOX_FORMAT: u32 = 2;

    fn parse(text: &str) -> Result<Self> {
        let create_error = |cause: String| {
            ErrorCode::InvalidArgument.into_error(format!("The paused call cannot be resumed: {cause}."))
        };
        match Object::parse(text).and_then(|saved| saved.get_as::<u32>("v")) {
            Some(version) if version > Self::SANDBOX_FORMAT => Err(create_error(format!(
                "it is in format {version}, and this version reads formats up to {}",
                Self::SANDBOX_FORMAT
            ))),
            _ => serde_json::from_str(text).map_err(|error| create_error(error.to_string())),
        }
    }
}

#[derive(Debug)]
pub struct Resumed {
    pub saved: SavedCall,
    pub answer: Object,
    pub request_id: String,
    pub is_from_subagent: bool,
}

/// Removes the paused call from the options. Sets `resume` to its conversation, and adds its ask and deny rules.
pub fn read_resumed_call(reader: &mut OptionReader) -> Result<Option<Resumed>> {
    let Some(option) = reader.read_option::<Object>(RESUMED_OPTION, "the object that inbox.resume passes")? else {
        return Ok(None);
    };
    let mut saved = SavedCall::parse(&option.get_string("saved").unwrap_or_default())?;
    // It is compared with the session's `cwd`, and 0.2.0 stored `..` components.
    saved.cwd = remove_parent_components(saved.cwd);
    reader.override_option("resume", Some(&saved.session_id));
    // Each of these options would select another conversation, or another position in this one.
    for name in ["continue", "forkSession", "resumeSessionAt", "sessionId"] {
        reader.override_option(name, None::<()>);
    }
    for (name, restored) in [("askTools", &saved.ask_rules), ("disallowedTools", &saved.deny_rules)] {
        let mut rules = reader.read_string_list(name)?;
        append_missing_rules(&mut rules, restored);
        reader.override_option(name, Some(rules));
    }
    let (answer, request_id) =
        (option.get_as("answer").unwrap_or_default(), option.get_string("requestId").unwrap_or_default());
    let is_from_subagent = option.get_as("isFromSubagent").unwrap_or_default();
    Ok(Some(Resumed { saved, answer, request_id, is_from_subagent }))
}

/// Returns the initial mode, and the mode that follows an approved plan. A resumed call restores both from its session.
pub fn select_initial_modes(requested_mode: Mode, resumed: Option<&Resumed>, bypass_allowed: bool) -> (Mode, Mode) {
    let restrict_bypass =
        |mode: Mode| if mode.validate_bypass_opt_in(bypass_allowed).is_ok() { mode } else { Mode::Default };
    match resumed {
        Some(Resumed { saved, .. }) => (restrict_bypass(saved.mode), restrict_bypass(saved.mode_after_plan)),
        None if requested_mode == Mode::Plan => (requested_mode, Mode::Default),
        None => (requested_mode, requested_mode),
    }
}
