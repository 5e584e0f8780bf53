//! Events packed for a single transfer to JavaScript, where `js/core/batch.ts` unpacks them.
//!
//! The text is one JSON array, escaped to ASCII up to `MAX_ESCAPED_BYTES` so that V8 stores one byte per character.
//!
//! | Item | Meaning |
//! |---|---|
//! | `{…}` | an event, verbatim |
//! | `[slot, count, template]` | a template with `count` placeholders, to store in `slot` |
//! | `slot`, then its values | an event; a value of `null` refers to the next long string |
//! | a string, then its fields | a typed invocation, in a batch of notifications only; its text is not escaped |

use serde::Serialize;

use super::template::{LONG_STRING_BYTES, SplitLine, TemplateValue};
use crate::json::string::LongString;
use crate::json::{Object, to_text};

/// Escaping can triple the length of text. For a line near `MAX_LINE_BYTES`, that would exceed V8's maximum string
/// length.
const MAX_ESCAPED_BYTES: usize = 16 * 1024 * 1024;
/// Holds the fields of a typical invocation without a reallocation.
const FIELD_BUFFER_BYTES: usize = 1024;
/// Bounds the quadratic search for duplicate keys in `push_object`.
const MAX_OBJECT_MEMBERS: usize = 32;
/// A larger array or object can contain long strings, which a template transfers faster.
const MAX_NESTED_VALUE_BYTES: usize = 2048;

#[derive(Default)]
pub struct Batch {
    /// A comma precedes each item. `into_parts` replaces the first comma with the opening bracket.
    text: Vec<u8>,
    /// The number of array elements in `text`.
    element_count: usize,
    long_strings: Vec<LongString>,
    long_string_bytes: usize,
}

impl Batch {
    pub fn from_event(event: &impl Serialize) -> Self {
        let mut batch = Self::default();
        batch.push_json(&to_text(event));
        batch
    }

    pub fn for_fields() -> Self {
        Self { text: Vec::with_capacity(FIELD_BUFFER_BYTES), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Returns the memory that the batch occupies, in bytes.
    pub fn get_byte_size(&self) -> usize {
        self.text.len() + self.long_string_bytes
    }

    pub fn append(&mut self, mut other: Self) {
        self.text.append(&mut other.text);
        self.element_count += other.element_count;
        self.long_strings.append(&mut other.long_strings);
        self.long_string_bytes += other.long_string_bytes;
    }

    /// Appends `session`, the number of array elements in `notification`, and those elements.
    pub fn append_notification(&mut self, session: u32, notification: Self) {
        self.push_json(itoa::Buffer::new().format(session));
        self.push_json(itoa::Buffer::new().format(notification.element_count));
        self.append(notification);
    }

    /// `field` must not serialize as `null`, which refers to a long string.
    pub fn push_field(&mut self, field: &impl Serialize) {
        self.begin_element();
        serde_json::to_writer(&mut self.text, field).expect("every map in this crate has string keys");
    }

    /// Appends `false` for `None`.
    pub fn push_optional_field(&mut self, field: &Option<impl Serialize>) {
        match field {
            Some(field) => self.push_field(field),
            None => self.push_field(&false),
        }
    }

    pub fn push_string(&mut self, text: &str) {
        match text.len() {
            ..LONG_STRING_BYTES => self.push_field(&text),
            _ => self.push_long_string(LongString::from_utf8(text.as_bytes())),
        }
    }

    /// Appends `object` with 0 for each long string, then the number of those strings, and the key and value of each.
    /// Appends `false` for `None`. Returns `None` if the object needs a template, and the batch is then invalid.
    pub fn push_object(&mut self, object: Option<&Object>) -> Option<()> {
        let Some(object) = object else {
            self.push_field(&false);
            return Some(());
        };
        let mut long_members = Vec::new();
        self.begin_element();
        self.text.push(b'{');
        for (index, (key, value)) in object.iter().enumerate() {
            let is_long_string = value.get().len() >= LONG_STRING_BYTES && value.get().starts_with('"');
            if index == MAX_OBJECT_MEMBERS || (!is_long_string && value.get().len() > MAX_NESTED_VALUE_BYTES) {
                return None;
            }
            // The last of several members with the same key takes precedence.
            long_members.retain(|(earlier_key, _)| *earlier_key != key);
            if is_long_string {
                long_members.push((key, LongString::from_literal(value.get())?));
            }
            self.text.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut self.text, key).ok()?;
            self.text.push(b':');
            self.text.extend_from_slice(if is_long_string { b"0" } else { value.get().as_bytes() });
        }
        self.text.push(b'}');
        self.push_field(&long_members.len());
        for (key, string) in long_members {
            self.push_field(&key);
            self.push_long_string(string);
        }
        Some(())
    }

    fn push_long_string(&mut self, string: LongString) {
        self.push_json("null");
        self.long_string_bytes += string.get_allocated_bytes();
        self.long_strings.push(string);
    }

    fn begin_element(&mut self) {
        self.text.push(b',');
        self.element_count += 1;
    }

    pub fn into_parts(mut self) -> (Vec<u8>, Vec<LongString>) {
        match self.text.first_mut() {
            Some(first) => *first = b'[',
            None => self.text.push(b'['),
        }
        self.text.push(b']');
        (self.text, self.long_strings)
    }

    /// `json` must be valid, so that every non-ASCII character is inside a string and can be escaped.
    pub(super) fn push_json(&mut self, mut json: &str) {
        self.begin_element();
        if json.len() > MAX_ESCAPED_BYTES {
            return self.text.extend_from_slice(json.as_bytes());
        }
        loop {
            let (ascii, rest) = json.split_at(encoding_rs::Encoding::ascii_valid_up_to(json.as_bytes()));
            self.text.extend_from_slice(ascii.as_bytes());
            let mut chars = rest.chars();
            let Some(non_ascii) = chars.next() else { return };
            for unit in non_ascii.encode_utf16(&mut [0; 2]) {
                let get_hex_digit = |shift: u16| b"0123456789abcdef"[usize::from(*unit >> shift & 15)];
                self.text.extend([
                    b'\\',
                    b'u',
                    get_hex_digit(12),
                    get_hex_digit(8),
                    get_hex_digit(4),
                    get_hex_digit(0),
                ]);
            }
            json = chars.as_str();
        }
    }

    pub(super) fn push_template(&mut self, SplitLine { slot, new_template, values, .. }: &SplitLine) {
        if let Some(template) = new_template {
            self.push_json(&format!("[{slot},{},{template}]", values.len()));
        }
    }

    pub(super) fn push_split_line(&mut self, line: &str, split: SplitLine) {
        self.push_template(&split);
        self.push_json(itoa::Buffer::new().format(split.slot));
        for value in split.values {
            match value {
                TemplateValue::Verbatim(range) => self.push_json(&line[range]),
                TemplateValue::Long(string) => self.push_long_string(string),
            }
        }
    }
}
