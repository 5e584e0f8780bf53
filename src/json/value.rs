//! Conversions and comparisons of JSON values that are stored as text.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::string;
use crate::error::ErrorCode;

/// The length at which `describe_value` truncates a value.
const MAX_DESCRIPTION_BYTES: usize = 120;

/// The text of one JSON value.
pub type Json = Box<RawValue>;

/// Decodes a JSON string, replacing lone surrogates with U+FFFD. Returns `None` if `value` is not a string.
pub fn decode_string(value: &RawValue) -> Option<Cow<'_, str>> {
    struct LossyStringVisitor;

    impl Visitor<'_> for LossyStringVisitor {
        type Value = String;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    let content = value.get().strip_prefix('"')?.strip_suffix('"')?;
    if !content.contains('\\') {
        return Some(Cow::Borrowed(content));
    }
    let mut decoded = Vec::with_capacity(content.len() + string::CHUNK_BYTES);
    if string::decode_literal(&value.get().as_bytes()[1..], &mut decoded).is_some() {
        return String::from_utf8(decoded).ok().map(Cow::Owned);
    }
    // `string::decode_literal` fails on a lone surrogate, which `serde_json` accepts when it deserializes bytes.
    let mut deserializer = serde_json::Deserializer::from_str(value.get());
    deserializer.deserialize_bytes(LossyStringVisitor).ok().map(Cow::Owned)
}

/// Deserializes an argument from JavaScript. Fails with `INVALID_ARGUMENT`.
pub fn parse_argument<T: DeserializeOwned>(json: &str) -> crate::error::Result<T> {
    serde_json::from_str(json)
        .map_err(|error| ErrorCode::InvalidArgument.into_error(format!("Invalid argument: {error}.")))
}

pub fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("serialization cannot fail, because every map in this crate has string keys")
}

/// Serializes `value` without the validation pass of `serde_json::value::to_raw_value`.
pub fn to_json(value: &impl Serialize) -> Json {
    // SAFETY: `serde_json` has serialized one JSON value without surrounding whitespace.
    unsafe { RawValue::from_string_unchecked(to_text(value)) }
}

/// Whether `JSON.parse` would produce deeply equal values. Values that `serde_json` cannot parse are equal only if
/// their text is.
pub fn are_equivalent(left: &RawValue, right: &RawValue) -> bool {
    // The nesting limit of `serde_json` bounds this recursion.
    fn are_values_equal(left: &Value, right: &Value) -> bool {
        match (left, right) {
            (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
            (Value::Array(left), Value::Array(right)) => {
                left.len() == right.len() && left.iter().zip(right).all(|(left, right)| are_values_equal(left, right))
            }
            (Value::Object(left), Value::Object(right)) => {
                left.len() == right.len()
                    && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| are_values_equal(left, right)))
            }
            _ => left == right,
        }
    }

    let parse_value = |json: &RawValue| serde_json::from_str::<Value>(json.get()).ok();
    left.get() == right.get()
        || parse_value(left).zip(parse_value(right)).is_some_and(|(left, right)| are_values_equal(&left, &right))
}

/// Names the type of `value` for an error message, without its content.
pub fn describe_type(value: &RawValue) -> &'static str {
    match value.get().as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}

/// Returns the text of `value` for an error message, truncated to `MAX_DESCRIPTION_BYTES`.
pub fn describe_value(value: &RawValue) -> String {
    let (prefix, remainder) = value.get().split_at(value.get().floor_char_boundary(MAX_DESCRIPTION_BYTES));
    [prefix, if remainder.is_empty() { "" } else { "…" }].concat()
}
