//! Parses an object and selected nested objects in one pass.
//!
//! A request's large strings are three objects deep. `serde_json` would validate them once per level, at a quarter of
//! the speed of `string::validate_string`. This module scans keys and strings, and delegates every other value to
//! `serde_json`.

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::string;
use super::value::{Json, decode_string};

pub type Member = (CompactString, Json);

/// Returns the members of the root object, and of each object nested along `path`. A nested object is omitted from its
/// parent's members. Every element is `None` if `json` is not one JSON object.
pub fn parse_nested_members<const DEPTH: usize>(json: &str, path: &[&str]) -> [Option<Vec<Member>>; DEPTH] {
    let mut levels = [const { None }; DEPTH];
    let mut rest = json;
    let is_valid = parse_object(&mut rest, path, &mut levels).is_some() && skip_whitespace(rest).is_empty();
    if is_valid { levels } else { [const { None }; DEPTH] }
}

/// The length of `path` bounds the recursion, regardless of the input.
fn parse_object(rest: &mut &str, path: &[&str], levels: &mut [Option<Vec<Member>>]) -> Option<()> {
    let (current_level, nested_levels) = levels.split_first_mut()?;
    let mut members = Vec::with_capacity(8);
    consume_char(rest, '{')?;
    let mut has_next_member = consume_char(rest, '}').is_none();
    while has_next_member {
        let key = parse_key(rest)?;
        consume_char(rest, ':')?;
        *rest = skip_whitespace(rest);
        let path_segment = path.split_first().filter(|(path_segment, _)| key == **path_segment);
        if path_segment.is_some() {
            // The last of several members with the same key takes precedence.
            nested_levels.fill(None);
            members.retain(|(existing_key, _)| *existing_key != key);
        }
        match path_segment {
            Some((_, path)) if rest.starts_with('{') => parse_object(rest, path, nested_levels)?,
            _ => members.push((key, parse_value(rest)?)),
        }
        has_next_member = consume_char(rest, ',').is_some();
        if !has_next_member {
            consume_char(rest, '}')?;
        }
    }
    *current_level = Some(members);
    Some(())
}

fn parse_key(rest: &mut &str) -> Option<CompactString> {
    *rest = skip_whitespace(rest);
    let literal = scan_string(rest)?;
    if literal.contains('\\') {
        return Some(decode_string(serde_json::from_str(literal).ok()?)?.into());
    }
    Some(literal[1..literal.len() - 1].into())
}

fn parse_value(rest: &mut &str) -> Option<Json> {
    if rest.starts_with('"') {
        let literal = scan_string(rest)?.to_owned();
        // SAFETY: `scan_string` has validated that `literal` is one JSON string without surrounding whitespace.
        return Some(unsafe { RawValue::from_string_unchecked(literal) });
    }
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Json>();
    let value = values.next()?.ok()?;
    *rest = &rest[values.byte_offset()..];
    Some(value)
}

/// Returns the string literal at the start of `rest`, including its quotes.
fn scan_string<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (literal, after) = rest.split_at_checked(1 + string::validate_string(rest.strip_prefix('"')?.as_bytes())?)?;
    *rest = after;
    Some(literal)
}

fn consume_char(rest: &mut &str, expected: char) -> Option<()> {
    *rest = skip_whitespace(rest).strip_prefix(expected)?;
    Some(())
}

fn skip_whitespace(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\n', '\r'])
}
