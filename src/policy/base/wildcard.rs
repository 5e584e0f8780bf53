//! Wildcard matching and brace expansion for rules and shell words. A backslash escapes the next character.

use super::limits::MAX_EXPANDED_FILTER_BYTES;

const METACHARACTERS: [char; 9] = ['\\', '*', '?', '[', ']', '{', '}', ',', '~'];

/// Returns a pattern that matches only `text`.
pub fn escape_literal(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    text.chars().for_each(|c| push_literal(&mut pattern, c));
    pattern
}

/// Returns a pattern in which `*` is the only wildcard.
pub fn escape_except_asterisks(text: &str) -> String {
    text.split('*').map(escape_literal).collect::<Vec<_>>().join("*")
}

pub fn push_literal(pattern: &mut String, c: char) {
    if METACHARACTERS.contains(&c) {
        pattern.push('\\');
    }
    pattern.push(c);
}

/// Removes the escaping backslashes from `pattern`.
pub fn unescape_pattern(pattern: &str) -> String {
    iter_characters(pattern).map(|(_, c, _)| c).collect()
}

/// Yields `(byte_offset, character, is_escaped)` for each character of `pattern`.
pub fn iter_characters(pattern: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut chars = pattern.char_indices();
    std::iter::from_fn(move || match chars.next()? {
        (byte_offset, '\\') => Some((byte_offset, chars.next().map_or('\\', |(_, c)| c), true)),
        (byte_offset, c) => Some((byte_offset, c, false)),
    })
}

pub fn has_wildcard(pattern: &str) -> bool {
    let mut is_in_class = false;
    iter_characters(pattern).filter(|&(.., is_escaped)| !is_escaped).any(|(_, c, _)| {
        is_in_class |= c == '[';
        c == '*' || c == '?' || (c == ']' && is_in_class)
    })
}

/// Returns the longest literal before the first character class. Every match of `pattern` contains it.
pub fn find_longest_literal(pattern: &str) -> &str {
    let before_class = pattern.split('[').next().unwrap_or_default();
    before_class.split(['*', '?', '\\']).max_by_key(|item| item.len()).unwrap_or_default()
}

/// In `pattern`, `*` matches any string, `?` any character, and `[a-z]` one character of the class.
pub fn matches_text(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // The backtracking point: the pattern after the last `*`, and the text at which its last attempt started.
    let mut backtrack: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            (pattern, backtrack) = (rest, Some((rest, text)));
            continue;
        }
        let mut chars = text.chars();
        let Some(c) = chars.next() else { return pattern.is_empty() };
        if let Some(rest) = match_character(pattern, c) {
            (pattern, text) = (rest, chars.as_str());
            continue;
        }
        let Some((after_asterisk, attempted_text)) = backtrack else { return false };
        let mut remaining = attempted_text.chars();
        remaining.next();
        (pattern, text) = (after_asterisk, remaining.as_str());
        if let Some(next) = pattern.chars().next().filter(|c| !METACHARACTERS.contains(c)) {
            let Some(byte_offset) = text.find(next) else { return false };
            text = &text[byte_offset..];
        }
        backtrack = Some((pattern, text));
    }
}

/// Returns the rest of `pattern` if its first element matches `c`.
fn match_character(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let is_match = match chars.next()? {
        '?' => true,
        '\\' => chars.next().unwrap_or('\\') == c,
        '[' => match split_class(chars.as_str()) {
            Some((class, rest)) => return class_contains_character(class, c).then_some(rest),
            None => c == '[',
        },
        literal => literal == c,
    };
    is_match.then_some(chars.as_str())
}

/// Splits the `text` after a `[` at the closing `]`. A `]` in the first position is a member of the class.
fn split_class(text: &str) -> Option<(&str, &str)> {
    let first = usize::from(text.starts_with(['!', '^']));
    let (end, _) = text.match_indices(']').find(|&(byte_offset, _)| byte_offset > first)?;
    Some((&text[..end], &text[end + 1..]))
}

fn class_contains_character(class: &str, c: char) -> bool {
    let negated = class.strip_prefix(['!', '^']);
    let mut chars = negated.unwrap_or(class).chars();
    let mut is_member = false;
    while let Some(low) = chars.next() {
        let mut high = low;
        if chars.as_str().len() > 1 && chars.as_str().starts_with('-') {
            high = chars.nth(1).unwrap_or(low);
        }
        is_member |= (low..=high).contains(&c);
    }
    is_member != negated.is_some()
}

/// Expands braces from left to right. `get_alternatives` maps the comma-separated items of a brace pair to its
/// alternatives, or to `None` to keep the pair as a literal. Returns `None` if the results exceed `budget` bytes.
pub fn expand_braces(
    pattern: &str,
    budget: &mut usize,
    get_alternatives: impl Fn(&[&str]) -> Option<Vec<String>>,
) -> Option<Vec<String>> {
    let mut pending = vec![pattern.to_owned()];
    let mut expanded = Vec::new();
    while let Some(text) = pending.pop() {
        let Some((start, end, items)) = find_first_braces(&text) else {
            expanded.push(text);
            continue;
        };
        let to_literal = || vec![format!("\\{{{}\\}}", &text[start + 1..end])];
        for alternative in get_alternatives(&items).unwrap_or_else(to_literal).iter().rev() {
            *budget = budget.checked_sub(text.len() + alternative.len() + size_of::<String>())?;
            pending.push([&text[..start], alternative, &text[end + 1..]].concat());
        }
    }
    Some(expanded)
}

/// Expands braces as a glob does: each item is one alternative, and ranges are not expanded.
pub fn expand_lists(pattern: &str, mut budget: usize) -> Option<Vec<String>> {
    expand_braces(pattern, &mut budget, |items| Some(items.iter().map(|&item| item.to_owned()).collect()))
}

/// Expands the braces of a search `filter`. Over `MAX_EXPANDED_FILTER_BYTES`, it is assumed to select every dotfile.
pub fn expand_filter(filter: &str) -> Vec<String> {
    expand_lists(filter, MAX_EXPANDED_FILTER_BYTES).unwrap_or_else(|| vec![".*".to_owned()])
}

/// Returns the start offset, end offset and comma-separated items of the brace pair that opens first.
fn find_first_braces(text: &str) -> Option<(usize, usize, Vec<&str>)> {
    let mut open_pairs: Vec<Vec<usize>> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    for (byte_offset, c, _) in iter_characters(text).filter(|&(.., is_escaped)| !is_escaped) {
        match c {
            '{' => open_pairs.push(vec![byte_offset]),
            ',' => open_pairs.last_mut().into_iter().for_each(|offsets| offsets.push(byte_offset)),
            '}' => {
                let Some(mut offsets) = open_pairs.pop() else { continue };
                offsets.push(byte_offset);
                if first.as_ref().is_none_or(|first| offsets[0] < first[0]) {
                    first = Some(offsets);
                }
            }
            _ => {}
        }
    }
    let offsets = first?;
    Some((offsets[0], *offsets.last()?, offsets.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]).collect()))
}
