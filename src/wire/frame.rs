//! Classifies the CLI's frames, and encodes the SDK's control frames.

use std::fmt;

use serde::Serialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    ControlRequest,
    ControlResponse,
    ControlCancel,
    Result,
    System,
    User,
    /// Any other event. The session uses it only as a sign of CLI activity.
    Other,
}

impl FrameKind {
    /// Validates that `line` is one JSON object, and classifies it by its `type` member.
    pub fn from_line(line: &str) -> serde_json::Result<Self> {
        Ok(Self::from_type_member(find_type_member(line)?))
    }

    pub(super) fn from_type_member(name: Option<&RawValue>) -> Self {
        match name.and_then(json::decode_string).as_deref() {
            Some("control_request") => Self::ControlRequest,
            Some("control_response") => Self::ControlResponse,
            Some("control_cancel_request") => Self::ControlCancel,
            Some("result") => Self::Result,
            Some("system") => Self::System,
            Some("user") => Self::User,
            _ => Self::Other,
        }
    }

    pub fn is_control(self) -> bool {
        matches!(self, Self::ControlRequest | Self::ControlResponse | Self::ControlCancel)
    }
}

/// The nested objects of a control request: the frame, `request`, `request.input` and `request.input.tool_input`.
pub struct RequestObjects(pub [Option<json::Object>; 4]);

impl RequestObjects {
    /// Returns `None` if `line` is not a control request.
    pub fn from_line(line: &str) -> Option<Self> {
        let levels = json::parse_nested_objects(line, &["request", "input", "tool_input"]);
        (FrameKind::from_type_member(levels[0].as_ref()?.get("type")) == FrameKind::ControlRequest)
            .then_some(Self(levels))
    }
}

pub(super) fn find_type_member(line: &str) -> serde_json::Result<Option<&RawValue>> {
    struct TypeMemberVisitor;

    impl<'de> Visitor<'de> for TypeMemberVisitor {
        type Value = Option<&'de RawValue>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a JSON object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut type_value = None;
            while let Some((key, value)) = map.next_entry()? {
                if json::decode_string(key).is_some_and(|key| key == "type") {
                    type_value = Some(value);
                }
            }
            Ok(type_value)
        }
    }

    let mut deserializer = serde_json::Deserializer::from_str(line);
    let type_value = deserializer.deserialize_map(TypeMemberVisitor)?;
    deserializer.end()?;
    Ok(type_value)
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Frame<'a, T> {
    ControlRequest { request_id: &'a str, request: T },
    ControlResponse { response: Response<'a, T> },
}

#[derive(Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
enum Response<'a, T> {
    Success { request_id: &'a RawValue, response: T },
    Error { request_id: &'a RawValue, error: T },
}

pub fn encode_request(request_id: &str, request: impl Serialize) -> Vec<u8> {
    encode_line(&Frame::ControlRequest { request_id, request })
}

pub fn encode_success_response(request_id: &RawValue, response: impl Serialize) -> Vec<u8> {
    encode_line(&Frame::ControlResponse { response: Response::Success { request_id, response } })
}

pub fn encode_error_response(request_id: &RawValue, error: &str) -> Vec<u8> {
    encode_line(&Frame::ControlResponse { response: Response::Error { request_id, error } })
}

/// Whether `frame` is an encoded `control_response`.
pub fn is_reply(frame: &[u8]) -> bool {
    frame.starts_with(br#"{"type":"control_response""#)
}

pub(super) fn encode_line(frame: &impl Serialize) -> Vec<u8> {
    let mut line = json::to_text(frame).into_bytes();
    line.push(b'\n');
    line
}
