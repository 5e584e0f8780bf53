//! Infers which frame a malformed line was, so that a turn never waits indefinitely for a lost frame.

use serde_json::value::RawValue;

use crate::json::Json;

#[derive(Debug)]
pub enum MalformedFrame {
    Request { id: Option<Json> },
    PossibleResult,
}

/// Searches `line` for the members that identify a request or a result. String content cannot imitate them, because its
/// quotes are escaped. If `is_truncated` is set, `line` is only a prefix.
pub fn classify_malformed_line(line: &str, is_truncated: bool) -> Option<MalformedFrame> {
    let has_member = |name: &str| find_member_values(line, name).next().is_some();
    let has_type = |expected: &str| find_member_values(line, "type").any(|value| value.starts_with(expected));
    if has_type("\"control_response\"") || has_type("\"control_cancel_request\"") {
        return None;
    }
    if has_type("\"control_request\"") || (has_member("request") && (is_truncated || has_member("request_id"))) {
        return Some(MalformedFrame::Request { id: find_request_id(line) });
    }
    let has_unknown_type = is_truncated && line.trim_start().starts_with('{') && !has_member("type");
    (has_type("\"result\"") || has_member("num_turns") || has_unknown_type).then_some(MalformedFrame::PossibleResult)
}

/// Returns `None` if the frame's `request_id` cannot be distinguished from a member of that name in a tool's input.
fn find_request_id(line: &str) -> Option<Json> {
    let before_body = line.split("\"request\"").next().unwrap_or_default();
    let mut all_values = find_member_values(line, "request_id");
    let find_unique_value =
        || all_values.next().filter(|_| all_values.next().is_none() && line.trim_end().ends_with('}'));
    let value = find_member_values(before_body, "request_id").next().or_else(find_unique_value)?;
    serde_json::Deserializer::from_str(value).into_iter::<&RawValue>().next()?.ok().map(ToOwned::to_owned)
}

/// Returns the text that follows each occurrence of `"name":`.
fn find_member_values<'a>(line: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let key = format!("\"{name}\"");
    let offsets: Vec<_> = memchr::memmem::find_iter(line.as_bytes(), &key).map(|offset| offset + key.len()).collect();
    offsets.into_iter().filter_map(|offset| Some(line[offset..].trim_start().strip_prefix(':')?.trim_start()))
}
