//! Encodes a user message as a frame that the CLI cannot interpret as one of its own commands.

use serde::Serialize;
use serde_json::value::RawValue;

use super::frame;
use crate::error::{ErrorCode, Result};
use crate::json::{self, Json, Object};

/// The CLI may execute some prompts itself, without approval. This invisible prefix makes it treat them as text.
const WORD_JOINER: char = '\u{2060}';

#[derive(Serialize)]
#[serde(tag = "type", rename = "user")]
struct UserFrame<Content> {
    session_id: String,
    parent_tool_use_id: Option<String>,
    message: Message<Content>,
    #[serde(flatten)]
    other_members: Object,
}

#[derive(Serialize)]
#[serde(tag = "role", rename = "user")]
struct Message<Content> {
    content: Content,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextBlock {
    text: String,
}

pub fn build_text_frame(mut text: String) -> Vec<u8> {
    if is_cli_command(&text) {
        text.insert(0, WORD_JOINER);
    }
    encode_user_frame(Object::default(), [TextBlock { text }])
}

/// `message` is the JSON text of an `SDKUserMessage`.
pub fn build_message_frame(message: &str) -> Result<Vec<u8>> {
    let create_error = |cause: &str| {
        ErrorCode::InvalidArgument.into_error(format!(
            "A prompt must be a string or {{ type: \"user\", message: {{ role: \"user\", content }} }}, but {cause}."
        ))
    };
    let mut envelope =
        Object::parse(message).ok_or_else(|| create_error("the argument is neither a string nor an object"))?;
    if let Some(kind) = envelope.remove("type").filter(|kind| kind.get() != "\"user\"") {
        return Err(create_error(&format!("its type is {}", json::describe_value(&kind))));
    }
    let content = envelope
        .remove("message")
        .and_then(|message| Object::parse(message.get())?.remove("content"))
        .ok_or_else(|| create_error("it has no message.content"))?;
    if content.get().starts_with('"') {
        return Ok(encode_user_frame(envelope, escape_cli_command(&content).unwrap_or(content)));
    }
    let mut blocks: Vec<Object> = serde_json::from_str(content.get()).map_err(|_| {
        create_error(&format!("its content is {}, not a string or an array of blocks", json::describe_value(&content)))
    })?;
    for block in &mut blocks {
        if let Some(text) = block.get("text").and_then(escape_cli_command) {
            block.insert("text", text);
        }
    }
    Ok(encode_user_frame(envelope, blocks))
}

fn encode_user_frame(mut other_members: Object, content: impl Serialize) -> Vec<u8> {
    let mut take_string = |name: &str| Some(json::decode_string(&other_members.remove(name)?)?.into_owned());
    let session_id = take_string("session_id").unwrap_or_else(|| "default".to_owned());
    let parent_tool_use_id = take_string("parent_tool_use_id");
    frame::encode_line(&UserFrame { session_id, parent_tool_use_id, message: Message { content }, other_members })
}

/// Returns the JSON string `text` prefixed with `WORD_JOINER`, or `None` if it is not a CLI command.
fn escape_cli_command(text: &RawValue) -> Option<Json> {
    json::decode_string(text).filter(|text| is_cli_command(text))?;
    RawValue::from_string(format!("\"{WORD_JOINER}{}", &text.get()[1..])).ok()
}

fn is_cli_command(prompt: &str) -> bool {
    let is_whitespace_or_bom = |c: char| c.is_whitespace() || c == '\u{feff}';
    let prompt = prompt.trim_start_matches(is_whitespace_or_bom);
    let Some(command) = prompt.strip_prefix('/') else { return prompt.starts_with('!') };
    let chars = command.trim_start_matches(is_whitespace_or_bom).chars();
    let name: String = chars.take_while(char::is_ascii_alphabetic).collect();
    let name = name.to_ascii_lowercase();
    matches!(name.as_str(), "sh" | "shell") || name.starts_with("sql") || name.starts_with("bypass")
}
