//! Replacement of a tool's output by PostToolUse and PostToolUseFailure hooks.
//!
//! The CLI is only known to apply `updatedMCPToolOutput`, and only to MCP tools. `updatedToolOutput` is Claude Code's
//! name for the same replacement on any tool.

use serde_json::json;

use crate::json::{self, Json, Object, to_json};
use crate::name_matching;
use crate::options::HookEvent;
use crate::policy::Tool;
use crate::session::frames::HookInput;

pub const MCP_OUTPUT_KEY: &str = "updatedMCPToolOutput";
const ANY_OUTPUT_KEY: &str = "updatedToolOutput";
/// The replacement keys, in order of precedence.
const OUTPUT_KEYS: [&str; 2] = [ANY_OUTPUT_KEY, MCP_OUTPUT_KEY];

/// The kind of tool output that a hook chain can replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolOutput {
    /// The event has no tool output.
    Absent,
    BuiltIn,
    Mcp,
    /// A hook on an MCP tool failed. Later hooks cannot replace the resulting error text.
    Withheld,
}

impl ToolOutput {
    pub fn new(event: HookEvent, tool: &Tool) -> Self {
        match event {
            HookEvent::PostToolUse | HookEvent::PostToolUseFailure => {
                let is_mcp = matches!(tool, Tool::Mcp(_)) || tool.get_name().eq_ignore_ascii_case("MCP");
                if is_mcp { Self::Mcp } else { Self::BuiltIn }
            }
            _ => Self::Absent,
        }
    }

    /// Rejects a replacement whose key is misspelled or outside `hookSpecificOutput`, which the CLI would ignore.
    pub fn validate_keys(self, common: &Object, specific: &Object, specific_key: &str) -> Result<(), String> {
        let resembles_replacement = |key: &str| {
            let lowercase_key = key.to_ascii_lowercase();
            (lowercase_key.starts_with("updated") && lowercase_key.ends_with("output"))
                || name_matching::find_closest_name(key, [ANY_OUTPUT_KEY, MCP_OUTPUT_KEY, specific_key]).is_some()
        };
        let other_specific_members = specific.iter().filter(|(key, _)| !OUTPUT_KEYS.contains(key));
        let mut members = common.iter().chain(other_specific_members).filter(|(_, value)| value.get() != "null");
        match members.find(|(key, _)| self != Self::Absent && resembles_replacement(key)) {
            Some((key, _)) => {
                Err(format!("{key:?} is misspelled or misplaced; expected {specific_key}.{ANY_OUTPUT_KEY}"))
            }
            None => Ok(()),
        }
    }

    /// Rewrites a replacement in `specific` to the form that the CLI applies, and stores it in `input` for the next
    /// hook. Returns a warning if the CLI is not known to apply it.
    pub fn apply_replacement(self, event: HookEvent, specific: &mut Object, input: &mut HookInput) -> Option<String> {
        let (key, replacement) = OUTPUT_KEYS.iter().find_map(|key| Some((key, specific.get(key)?.to_owned())))?;
        let event_name = event.as_str();
        match self {
            Self::Absent => Some(format!(
                "A {event_name} hook's {key} has no effect: only PostToolUse can replace a tool's output."
            )),
            Self::BuiltIn => {
                set_hook_input(event, input, &replacement);
                Some(format!(
                    "A {event_name} hook's {key} may have no effect: the CLI is only known to replace the output of \
                     MCP tools. Assume that the model received the original output."
                ))
            }
            Self::Mcp => {
                set_hook_input(event, input, &replacement);
                specific.remove(ANY_OUTPUT_KEY);
                specific.insert(MCP_OUTPUT_KEY, replacement);
                None
            }
            Self::Withheld => {
                OUTPUT_KEYS.iter().for_each(|key| _ = specific.remove(key));
                None
            }
        }
    }

    /// Withholds an MCP tool's output because of `reason`, and returns the text that replaces it.
    pub fn withhold_output(&mut self, event: HookEvent, reason: &str, input: &mut HookInput) -> Option<Json> {
        if *self != Self::Mcp {
            return None;
        }
        *self = Self::Withheld;
        let text = format!(
            "Error: The tool was called, but its output was withheld because a {} hook did not complete. {reason} \
             Do not repeat the call to obtain the output.",
            event.as_str()
        );
        let blocks = json!([{ "type": "text", "text": text }]);
        // A CLI may reject a replacement whose JSON type differs from the original's.
        let replacement = match input.fields.get("tool_response").and_then(|original| original.get().bytes().next()) {
            Some(b'[') => to_json(&blocks),
            Some(b'{') => to_json(&json!({ "content": blocks })),
            _ => to_json(&text),
        };
        set_hook_input(event, input, &replacement);
        Some(replacement)
    }
}

fn set_hook_input(event: HookEvent, input: &mut HookInput, replacement: &Json) {
    match event {
        HookEvent::PostToolUseFailure => {
            input.fields.insert("error", json::decode_string(replacement).unwrap_or(replacement.get().into()));
        }
        _ => input.fields.insert("tool_response", replacement),
    }
}
