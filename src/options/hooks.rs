//! Parses the `hooks` option.

use std::time::Duration;

use serde::Deserialize;

use super::matcher::Matcher;
use super::reader::{Callback, OptionReader, create_option_error, create_type_error};
use super::timeouts::validate_timeout;
use crate::error::Result;
use crate::json::Object;
use crate::name_matching;

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PermissionRequest,
    UserPromptSubmit,
    Stop,
    SubagentStart,
    SubagentStop,
    Notification,
    PreCompact,
}

impl HookEvent {
    pub const ALL: [Self; 10] = [
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::PermissionRequest,
        Self::UserPromptSubmit,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Notification,
        Self::PreCompact,
    ];

    /// The event's name is also the callback id under which it is registered with the CLI.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PreToolUse => "PreToolUse",
            Self::PostToolUse => "PostToolUse",
            Self::PostToolUseFailure => "PostToolUseFailure",
            Self::PermissionRequest => "PermissionRequest",
            Self::UserPromptSubmit => "UserPromptSubmit",
            Self::Stop => "Stop",
            Self::SubagentStart => "SubagentStart",
            Self::SubagentStop => "SubagentStop",
            Self::Notification => "Notification",
            Self::PreCompact => "PreCompact",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.as_str() == name)
    }

    pub fn is_registered_in(self, hooks: &[Hook]) -> bool {
        hooks.iter().any(|hook| hook.event == self)
    }

    pub fn is_tool_event(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure | Self::PermissionRequest)
    }

    /// Whether a hook's failure must block the call or the prompt.
    pub fn can_block(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PermissionRequest | Self::UserPromptSubmit)
    }
}

#[derive(Debug)]
pub struct Hook {
    pub event: HookEvent,
    pub callback: u32,
    pub timeout: Duration,
    pub matcher: Matcher,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MatcherEntry {
    matcher: Option<String>,
    hooks: Vec<Callback>,
    timeout: Option<f64>,
}

pub fn read_hooks(reader: &mut OptionReader) -> Result<Vec<Hook>> {
    let events: Object = reader.read_option("hooks", "an object keyed by hook event")?.unwrap_or_default();
    let mut hooks = Vec::new();
    for (name, entries) in events.iter() {
        let option = format!("hooks.{name}");
        let event =
            HookEvent::from_name(name).ok_or_else(|| create_option_error(&option, describe_unknown_event(name)))?;
        let entries: Option<Vec<MatcherEntry>> = serde_json::from_str(entries.get()).map_err(|_| {
            create_type_error(&option, "an array of { matcher?: string, hooks: function[], timeout?: number }", entries)
        })?;
        for entry in entries.into_iter().flatten() {
            let matcher = Matcher::parse(entry.matcher.as_deref().unwrap_or_default(), event.is_tool_event())
                .map_err(|cause| create_option_error(&option, cause))?;
            let seconds = entry.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
            let timeout = validate_timeout(seconds).ok_or_else(|| {
                create_option_error(&option, format!("timeout must be above 0 and up to 86400 seconds, got {seconds}"))
            })?;
            hooks.extend(entry.hooks.iter().map(|hook| Hook {
                event,
                callback: hook.index,
                timeout,
                matcher: matcher.clone(),
            }));
        }
    }
    Ok(hooks)
}

fn describe_unknown_event(name: &str) -> String {
    let names = HookEvent::ALL.map(HookEvent::as_str);
    match name_matching::find_closest_name(name, names) {
        Some(closest) => format!("unknown event {name:?}; the closest name is {closest}"),
        None => format!("unknown event {name:?}; expected one of {}", names.join(", ")),
    }
}
