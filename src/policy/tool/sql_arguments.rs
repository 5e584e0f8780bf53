//! Finds the arguments of an MCP tool that can be SQL text.
//!
//! The scan is one pass over the JSON text at any depth. It skips each top-level string under an unrelated key, and
//! allocates only for the texts that it returns and for nested containers.

use serde_json::value::RawValue;

use crate::json::{self, Object};
use crate::policy::base::limits::{MAX_ARGUMENT_DEPTH, MAX_ARGUMENT_KEY_BYTES};

/// A key that equals one of these names, ignoring case and separators, always holds SQL.
const SQL_KEYS: [&str; 8] =
    ["sql", "sqls", "sqlquery", "sqlqueries", "sqltext", "sqlstatement", "sqlstatements", "rawsql"];
/// A key that starts or ends with one of these words can hold SQL.
const QUERY_KEY_WORDS: [&str; 6] = ["sql", "query", "queries", "statement", "statements", "stmt"];
/// A string under one of these keys can be the JSON arguments that a gateway forwards to another tool.
const FORWARDED_KEYS: [&str; 8] =
    ["args", "arguments", "input", "toolinput", "params", "parameters", "body", "payload"];

/// What a key implies about the strings in its value. A nested key can only raise it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum KeyKind {
    Unrelated,
    Forwarded,
    Query,
    Sql,
}

#[derive(Clone, Debug)]
pub struct SqlArgument {
    pub text: String,
    /// The key identifies `text` as SQL. Otherwise `text` can also be a search query or another query language.
    pub has_sql_key: bool,
}

#[derive(Clone, Debug, Default)]
pub struct SqlArguments {
    pub texts: Vec<SqlArgument>,
    /// The arguments are absent from a permission request, are malformed, or are encoded too deeply.
    pub is_incomplete: bool,
}

impl SqlArguments {
    pub fn from_input(input: &Object) -> Self {
        let mut arguments = Self::default();
        for (key, value) in input.iter() {
            let kind = classify_key(key);
            if kind != KeyKind::Unrelated || value.get().starts_with(['{', '[']) {
                arguments.scan_json(value.get(), kind, 0);
            }
        }
        arguments
    }

    /// `resource` is that of a `can_use_tool` request: the tool's name, then `Input: ` and its arguments as JSON.
    pub fn from_resource(resource: &str) -> Self {
        let json_text = resource.split_once("Input:").map_or("", |(_, json_text)| json_text.trim());
        let mut arguments = Self { texts: Vec::new(), is_incomplete: !json_text.starts_with('{') };
        arguments.scan_json(json_text, KeyKind::Unrelated, 0);
        arguments
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && !self.is_incomplete
    }

    /// `root_kind` is the kind of the key that has `json_text` as its value. `encoding_depth` is the number of JSON
    /// strings that enclose `json_text`.
    fn scan_json(&mut self, json_text: &str, root_kind: KeyKind, encoding_depth: usize) {
        let (mut container_kinds, mut value_kind) = (Vec::new(), root_kind);
        let mut offset = 0;
        while let Some(&byte) = json_text.as_bytes().get(offset) {
            let container_kind = container_kinds.last().copied().unwrap_or(root_kind);
            let mut length = 1;
            match byte {
                b'{' | b'[' => container_kinds.push(value_kind),
                b'}' | b']' => self.is_incomplete |= container_kinds.pop().is_none(),
                b',' => value_kind = container_kind,
                b'"' => {
                    let Some(literal) = get_string_literal(&json_text[offset..]) else { break };
                    length = literal.len();
                    if json_text[offset + length..].trim_ascii_start().starts_with(':') {
                        // An object under `sql` can also have members that are not SQL, such as `dialect`.
                        let inherited_kind =
                            if container_kind >= KeyKind::Query { KeyKind::Query } else { KeyKind::Unrelated };
                        value_kind = classify_key_literal(literal).max(inherited_kind);
                    } else {
                        self.add_string(literal, value_kind, encoding_depth);
                    }
                }
                // Outside a string, only a truncation marker or a format other than JSON has these characters.
                b'\'' | b'=' | 0x80.. => self.is_incomplete = true,
                _ => {}
            }
            offset += length;
        }
        self.is_incomplete |= offset < json_text.len() || !container_kinds.is_empty();
    }

    fn add_string(&mut self, literal: &str, kind: KeyKind, encoding_depth: usize) {
        if kind == KeyKind::Unrelated || (kind == KeyKind::Forwarded && !literal.starts_with("\"{")) {
            return;
        }
        match decode_literal(literal) {
            None => self.is_incomplete = true,
            Some(text) if kind != KeyKind::Forwarded => {
                self.texts.push(SqlArgument { text, has_sql_key: kind == KeyKind::Sql })
            }
            // A gateway cannot forward malformed JSON.
            Some(text) if Object::parse(&text).is_none() => {}
            Some(_) if encoding_depth == MAX_ARGUMENT_DEPTH => self.is_incomplete = true,
            Some(text) => self.scan_json(&text, KeyKind::Unrelated, encoding_depth + 1),
        }
    }
}

/// The JSON string at the start of `text`, with its quotes, or `None` if it is malformed.
fn get_string_literal(text: &str) -> Option<&str> {
    text.get(..1 + json::string::validate_string(text.as_bytes().get(1..)?)?)
}

fn decode_literal(literal: &str) -> Option<String> {
    Some(json::decode_string(serde_json::from_str::<&RawValue>(literal).ok()?)?.into_owned())
}

fn classify_key_literal(literal: &str) -> KeyKind {
    if literal.contains('\\') {
        return decode_literal(literal).map_or(KeyKind::Query, |key| classify_key(&key));
    }
    classify_key(literal)
}

fn classify_key(key: &str) -> KeyKind {
    let (mut buffer, mut length) = ([0; MAX_ARGUMENT_KEY_BYTES], 0);
    for (slot, letter) in buffer.iter_mut().zip(key.bytes().filter(u8::is_ascii_alphabetic)) {
        (*slot, length) = (letter.to_ascii_lowercase(), length + 1);
    }
    let name = &buffer[..length];
    // An inlined comparison stops at the first differing byte, which is faster than `memcmp` for these short names.
    let is_affix = |word: &&str| {
        name.len() >= word.len()
            && (word.bytes().zip(name).all(|(left, &right)| left == right)
                || word.bytes().rev().zip(name.iter().rev()).all(|(left, &right)| left == right))
    };
    let equals_name = |entry: &&str| entry.len() == name.len() && is_affix(entry);
    if SQL_KEYS.iter().any(equals_name) {
        KeyKind::Sql
    } else if QUERY_KEY_WORDS.iter().any(is_affix) {
        KeyKind::Query
    } else if FORWARDED_KEYS.iter().any(equals_name) {
        KeyKind::Forwarded
    } else {
        KeyKind::Unrelated
    }
}
