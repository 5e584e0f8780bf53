//! Classification of a handler's answer, for callers that validate it before a session receives it.

use napi_derive::napi;

use crate::json::{Object, parse_argument, to_text};
use crate::session;

/// Returns an `AnswerClass` as JSON. `input`, `tool_input` and `answer` are JSON objects.
#[napi(catch_unwind)]
pub fn classify_answer(
    tool_name: String,
    input: String,
    tool_input: Option<String>,
    answer: String,
) -> napi::Result<String> {
    let tool_input = tool_input.as_deref().map(parse_argument::<Object>).transpose()?;
    let (input, answer) = (parse_argument(&input)?, parse_argument(&answer)?);
    Ok(to_text(&session::classify_answer(&tool_name, &input, tool_input.as_ref(), &answer)))
}
