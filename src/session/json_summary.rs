//! Summarizes an invalid JSON value for an error message.

use serde_json::value::RawValue;

const MAX_QUOTED_BYTES: usize = 60;

/// Returns `value` verbatim if it is short, and otherwise its type. `None` is an absent member.
pub fn summarize_value(value: Option<&RawValue>) -> &str {
    match value {
        Some(value) if value.get().len() <= MAX_QUOTED_BYTES => value.get(),
        Some(value) => get_type_name(value),
        None => "undefined",
    }
}

/// Returns only the type of `value`, for a value that may contain a secret.
pub fn get_type_name(value: &RawValue) -> &'static str {
    match value.get().bytes().next() {
        Some(b'"') => "a string",
        Some(b'[') => "an array",
        Some(b'{') => "an object",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}
