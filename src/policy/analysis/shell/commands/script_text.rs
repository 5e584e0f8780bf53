//! Helpers for the scripts of `sed`, `awk` and `jq`.

use std::borrow::Cow;

use crate::policy::analysis::shell::field::Field;
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;

#[derive(Clone, Copy, PartialEq)]
pub enum Brackets {
    /// As in a regular expression, where the delimiter can appear inside `[…]`.
    CharacterClass,
    Literal,
}

/// The text of `script`, with `1` for each dynamic number. Returns `None` if it is unknown, or if an empty number
/// could change its meaning.
pub fn get_script_text(script: &Field) -> Option<Cow<'_, str>> {
    if !script.has_numeric_placeholders() {
        return script.get_single_text().map(Cow::Borrowed);
    }
    let follows_letter =
        |(offset, _): (usize, &str)| script.text[..offset].ends_with(|c: char| c.is_alphabetic() || c == '\\');
    let is_ambiguous =
        script.is_dynamic_number() || script.text.match_indices(EXPANSION_PLACEHOLDER).any(follows_letter);
    (!is_ambiguous).then(|| script.text.replace(EXPANSION_PLACEHOLDER, "1").into())
}

/// The text after the first unescaped `delimiter`, or `None` if the line ends first.
pub fn skip_delimited(text: &str, delimiter: char, brackets: Brackets) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(chars.as_str()),
            '\\' => _ = chars.next()?,
            '\n' => return None,
            '[' if brackets == Brackets::CharacterClass => chars = skip_character_class(chars.as_str())?.chars(),
            _ => {}
        }
    }
}

/// `text` starts after the opening `[`.
fn skip_character_class(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        let (token, suffix) = rest[rest.find(['[', ']', '\n'])?..].split_at(1);
        rest = match (token, suffix.chars().next()) {
            ("]", _) => return Some(suffix),
            ("[", Some(':')) => suffix[1..].trim_start_matches(|c: char| c.is_ascii_lowercase()).strip_prefix(":]")?,
            ("[", Some('.' | '=')) | ("\n", _) => return None,
            _ => suffix,
        };
    }
}
