//! Splits an event into its shape and its values.
//!
//! A stream has few shapes and many events. JavaScript parses a shape once and copies it for each event, which costs a
//! third of parsing every key again. A *template* is a line whose strings and numbers are replaced with their ordinals:
//! `{"type":"user","uuid": 0,"n": 1}`.
//!
//! Splitting validates the values, and `serde_json` validates each new template, so a line that passes both is valid
//! JSON. Any other line falls back to a full parse, whose result is authoritative.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::frame::{self, FrameKind};
use crate::json::string::{self, LongString};

/// Marks the position of a value in a shape. It is unambiguous, because a line with a control character is never split.
const PLACEHOLDER: char = '\x01';
const MAX_SHAPES: usize = 256;
const MAX_SHAPE_BYTES: usize = 2048;
/// JavaScript instantiates a template recursively, so its depth is limited.
const MAX_DEPTH: usize = 24;
/// The slot for a template that is used once and not cached.
const SCRATCH_SLOT: usize = 0;
/// At this length and above, decoding a string in Rust and copying it into V8 is faster than `JSON.parse`.
pub(super) const LONG_STRING_BYTES: usize = 256;

pub enum TemplateValue {
    /// The value's byte range in the line.
    Verbatim(Range<usize>),
    Long(LongString),
}

pub struct SplitLine<'a> {
    pub kind: FrameKind,
    pub slot: usize,
    /// The template, if JavaScript has not stored it in `slot` yet.
    pub new_template: Option<String>,
    pub values: std::vec::Drain<'a, TemplateValue>,
}

#[derive(Default)]
pub struct TemplateCache {
    slots_by_shape: foldhash::HashMap<Box<str>, (FrameKind, usize)>,
    shape: String,
    values: Vec<TemplateValue>,
    scratch: Vec<u8>,
}

impl TemplateCache {
    pub fn split_line(&mut self, line: &str) -> Option<SplitLine<'_>> {
        // A large shape is faster than a full parse only if long strings make up nearly all of the line.
        let shape_limit = MAX_SHAPE_BYTES.max(line.len() / 128);
        self.extract_values(line, shape_limit)?;
        if let Some(&(kind, slot)) = self.slots_by_shape.get(self.shape.as_str()) {
            return Some(SplitLine { kind, slot, new_template: None, values: self.values.drain(..) });
        }
        let should_cache = self.slots_by_shape.len() < MAX_SHAPES && self.shape.len() <= MAX_SHAPE_BYTES;
        if !should_cache && self.shape.len() > line.len() / 128 {
            return None;
        }
        let template = number_placeholders(&self.shape);
        let name = frame::find_type_member(&template).ok()?;
        if name.is_some_and(|name| !name.get().starts_with('"')) {
            return None;
        }
        let kind = FrameKind::from_type_member(name);
        let slot = if should_cache { self.slots_by_shape.len() + 1 } else { SCRATCH_SLOT };
        if should_cache {
            self.slots_by_shape.insert(self.shape.as_str().into(), (kind, slot));
        }
        Some(SplitLine { kind, slot, new_template: Some(template), values: self.values.drain(..) })
    }

    /// Releases the memory that was allocated for a long line.
    pub fn shrink_buffers(&mut self) {
        (self.shape, self.values, self.scratch) = Default::default();
    }

    fn extract_values(&mut self, line: &str, shape_limit: usize) -> Option<()> {
        self.shape.clear();
        self.values.clear();
        let bytes = line.as_bytes();
        let (mut offset, mut copied_offset, mut depth) = (0, 0, 0_usize);
        while let Some(&byte) = bytes.get(offset) {
            let start = offset;
            offset += 1;
            let mut long_string = None;
            match byte {
                b'"' => {
                    let (literal_length, content) = string::decode_literal(&bytes[offset..], &mut self.scratch)?;
                    offset += literal_length;
                    let is_key = bytes[offset..].trim_ascii_start().first() == Some(&b':');
                    // The value of `type` is part of the shape, so that each shape has exactly one `FrameKind`.
                    if is_key || bytes[..start].trim_ascii_end().ends_with(b"\"type\":") {
                        continue;
                    }
                    long_string = (content.len() >= LONG_STRING_BYTES).then(|| LongString::from_utf8(content));
                }
                b'-' | b'0'..=b'9' => offset = find_number_end(line, start)?,
                b'{' | b'[' if depth == MAX_DEPTH => return None,
                b'{' | b'[' => {
                    depth += 1;
                    continue;
                }
                b'}' | b']' => {
                    depth = depth.checked_sub(1)?;
                    continue;
                }
                ..b' ' => return None,
                _ => continue,
            }
            self.append_to_shape(&line[copied_offset..start], shape_limit)?;
            self.shape.push(PLACEHOLDER);
            self.values.push(long_string.map_or(TemplateValue::Verbatim(start..offset), TemplateValue::Long));
            copied_offset = offset;
        }
        self.append_to_shape(&line[copied_offset..], shape_limit)
    }

    fn append_to_shape(&mut self, text: &str, shape_limit: usize) -> Option<()> {
        (self.shape.len() + text.len() <= shape_limit).then(|| self.shape.push_str(text))
    }
}

/// Replaces each placeholder with a space and its ordinal. The space prevents two adjacent values from parsing as one
/// number.
fn number_placeholders(shape: &str) -> String {
    let mut pieces = shape.split(PLACEHOLDER);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.enumerate().fold(first, |template, (ordinal, piece)| template + " " + &ordinal.to_string() + piece)
}

fn find_number_end(line: &str, start: usize) -> Option<usize> {
    let is_number_byte = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let end = start + line.as_bytes()[start..].iter().take_while(|byte| is_number_byte(byte)).count();
    serde_json::from_str::<IgnoredAny>(&line[start..end]).ok().map(|_| end)
}
