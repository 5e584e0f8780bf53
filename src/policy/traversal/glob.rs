//! Globs as `fnmatch` interprets them, in which `*` also matches a slash and a leading dot.

use super::exclusion::{are_globs_disjoint, contains_glob};
use crate::policy::base::{Match, is_invisible, wildcard};

#[derive(Clone, Debug)]
pub struct Glob {
    /// Lowercase if `ignores_case`.
    text: String,
    ignores_case: bool,
    /// Set if `text` has a bracket expression whose meaning depends on the locale or the C library. It matches a
    /// superset of the texts that `text` matches.
    widened_text: Option<String>,
}

impl Glob {
    pub fn new(text: &str, ignores_case: bool) -> Self {
        let text = if ignores_case { text.to_ascii_lowercase() } else { text.to_owned() };
        let is_portable_class = |&offset: &usize| {
            let members = text[offset + 1..].split_once(']').map_or("", |(members, _)| members);
            !members.is_empty() && members.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let class_starts = wildcard::iter_characters(&text).filter(|&(_, c, is_escaped)| c == '[' && !is_escaped);
        let widened_text =
            class_starts.map(|(offset, ..)| offset).find(|offset| !is_portable_class(offset)).map(|start| {
                let suffix = text[start..].rsplit_once(']').map_or("", |(_, suffix)| suffix);
                [&text[..start], "*", suffix].concat()
            });
        Self { text, ignores_case, widened_text }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn match_text(&self, text: &str) -> Match {
        // The locale determines whether `?` matches a byte or a character, and which letters have a case.
        if !text.is_ascii() && (self.ignores_case || self.text.contains('?')) {
            return Match::Maybe;
        }
        let text = if self.ignores_case { &text.to_ascii_lowercase() } else { text };
        match &self.widened_text {
            Some(widened_text) => Match::from_possibility(wildcard::matches_text(widened_text, text)),
            None => Match::from_bool(wildcard::matches_text(&self.text, text)),
        }
    }

    /// `Yes` if this glob matches every name that `other` matches, and `No` if it matches none of them.
    pub fn match_glob(&self, other: &str) -> Match {
        let other = if self.ignores_case { &other.to_ascii_lowercase() } else { other };
        match &self.widened_text {
            None if contains_glob(&self.text, other) => Match::Yes,
            widened_text => {
                Match::from_possibility(!are_globs_disjoint(widened_text.as_ref().unwrap_or(&self.text), other))
            }
        }
    }

    /// Whether the glob matches every text that starts with `prefix`.
    pub fn matches_every_extension(&self, prefix: &str) -> bool {
        self.text.ends_with('*') && !self.text.ends_with("\\*") && self.match_text(prefix) == Match::Yes
    }
}

/// The glob that matches only `text`, for `fnmatch` and for ripgrep. `None` if `text` has an unprintable character.
pub fn escape_glob(text: &str) -> Option<String> {
    let mut glob = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            return None;
        }
        glob.extend(matches!(c, '\\' | '*' | '?' | '[' | ']' | '{' | '}').then_some('\\').into_iter().chain([c]));
    }
    Some(glob)
}

/// Like `escape_glob`, but an unprintable character becomes a wildcard, so the result can match other names.
pub fn escape_name_lossily(name: &str) -> String {
    name.split(is_unprintable).filter_map(escape_glob).collect::<Vec<_>>().join("*")
}

/// U+FFFD represents a byte of a name that is not UTF-8.
fn is_unprintable(c: char) -> bool {
    c.is_control() || is_invisible(c) || c == char::REPLACEMENT_CHARACTER
}
