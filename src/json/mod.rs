//! JSON that is parsed one nesting level at a time.
//!
//! `serde_json::Value` rejects lone surrogates and deep nesting, both of which `JSON.parse` accepts. Values are
//! therefore stored as text until a caller needs their content, and are forwarded unchanged.

mod object;
mod parser;
pub mod string;
#[cfg(test)]
mod tests;
mod value;

pub use object::{Object, parse_nested_objects};
pub use value::{Json, are_equivalent, decode_string, describe_type, describe_value, parse_argument, to_json, to_text};
