//! Additional interpretations of the path pattern of a deny or ask rule.

use crate::policy::base::wildcard;
use crate::policy::fs::{FileKind, FileSystemCache};

/// Returns the items of a list such as `*.key, *.pem` or `@(a|b)`, with backslash separators converted to slashes.
pub fn normalize_path_pattern(text: &str) -> Vec<String> {
    let (mut items, mut depth) = (vec![String::new()], 0_usize);
    let has_alternation = text.contains('|') && text.contains('(');
    for (offset, c) in text.char_indices() {
        let is_followed_by = |chars: &[char]| text[offset + 1..].starts_with(chars);
        let c = match c {
            '@' | '+' if has_alternation && is_followed_by(&['(']) => continue,
            '(' if has_alternation => '{',
            ')' if has_alternation => '}',
            '|' => ',',
            '\\' if !is_followed_by(&['[', ']', '{', '}', '(', ')', ' ']) => '/',
            c => c,
        };
        depth = (depth + usize::from(matches!(c, '{' | '['))).saturating_sub(usize::from(matches!(c, '}' | ']')));
        let is_separator =
            matches!(c, ',' | ';') || (c == ' ' && text.starts_with(['*', '.']) && is_followed_by(&['*', '.']));
        match items.last_mut() {
            Some(item) if depth > 0 || !is_separator => item.push(c),
            _ => items.push(String::new()),
        }
    }
    // An item that is only a wildcard, as in `*, a`, would match every file.
    let is_significant = |item: &&str| *item != text && !item.trim_matches(['*', '/', '.']).is_empty();
    items.iter().map(|item| item.trim()).filter(is_significant).map(str::to_owned).collect()
}

/// Whether `text` is `/name…` and the root directory has no `name`. It then also refers to `cwd`, as in `.gitignore`.
pub fn is_project_relative(text: &str, fs_cache: &FileSystemCache) -> bool {
    let first_name = text.strip_prefix('/').and_then(|rest| rest.split('/').next()).filter(|name| !name.is_empty());
    first_name.is_some_and(|name| {
        fs_cache.get_file_kind(&format!("/{}", wildcard::unescape_pattern(name))) == Some(FileKind::Missing)
    })
}
