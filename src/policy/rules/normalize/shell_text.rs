//! Additional interpretations of the text of a `Bash(…)` deny or ask pattern.

use crate::policy::base::limits::MAX_NORMALIZED_LIST_BYTES;
use crate::policy::base::wildcard;
use crate::policy::rules::kind::split_trailing_wildcard;
use crate::policy::specs::{self, ArgumentRole, Attribute};

/// The result does not include `text` itself.
pub fn normalize_pattern_text(text: &str) -> Vec<String> {
    let mut patterns = vec![text.to_owned()];
    for rewrite in [strip_wrapping_syntax, split_program_list, expand_alternatives, expand_inner_wildcards] {
        let rewritten: Vec<_> = patterns.iter().flat_map(|pattern| rewrite(pattern)).collect();
        patterns.extend(rewritten);
    }
    patterns.split_off(1)
}

/// Rewrites `command=rm`, `^sudo` and `"git push":*`.
fn strip_wrapping_syntax(text: &str) -> Vec<String> {
    let (stem, _) = split_trailing_wildcard(text);
    let strip_quotes =
        |quote: char| stem.strip_prefix(quote)?.strip_suffix(quote).filter(|content| !content.contains(quote));
    let from_regex = stem.strip_prefix('^').map(|rest| rest.trim_end_matches('$').replace(".*", "*") + ":*");
    let unquoted = strip_quotes('"').or_else(|| strip_quotes('\''));
    let unquoted = unquoted.map(|content| format!("{content}{}", &text[stem.len()..]));
    [from_regex, unquoted, text.strip_prefix("command=").map(str::to_owned)].into_iter().flatten().collect()
}

/// Rewrites `rm, sudo`, `rm:*, sudo:*` and `rm|rmdir`.
fn split_program_list(text: &str) -> Vec<String> {
    let (stem, is_prefix) = split_trailing_wildcard(text);
    if stem.contains(":*,") {
        return stem.split(":*,").map(|item| format!("{}:*", item.trim())).collect();
    }
    let is_program_name = |item: &str| !item.is_empty() && item.chars().all(|c| c.is_alphanumeric() || c == '-');
    let separator = if stem.contains('|') && !is_pipeline(stem) { '|' } else { ',' };
    let items = || stem.split(separator).map(str::trim);
    if !stem.contains(separator) || !items().all(is_program_name) {
        return Vec::new();
    }
    items().map(|item| format!("{item}{}", if is_prefix { ":*" } else { "" })).collect()
}

/// Distinguishes the pipelines `curl|sh` and `curl|jq` from the lists `rm|rmdir` and `cat|head`.
fn is_pipeline(text: &str) -> bool {
    let Some((producer, consumer)) = text.rsplit_once('|') else { return false };
    let is_interpreter =
        specs::find_spec(consumer).is_some_and(|spec| spec.attributes.contains(Attribute::Interpreter));
    // With three or more items, or a first item that is itself a filter, a list is as probable, and restricts more.
    let is_source = !producer.contains('|')
        && specs::find_spec(producer).is_some_and(|spec| spec.roles().contains(&ArgumentRole::Url));
    let is_filter = specs::find_spec(consumer).is_some_and(|spec| {
        spec.attributes.contains(Attribute::ReadOnly) && spec.roles().last() == Some(&ArgumentRole::Read)
    });
    text.contains(' ') || is_interpreter || (is_source && is_filter)
}

/// Rewrites `git {push,pull}` and `npm (publish|unpublish)`.
fn expand_alternatives(text: &str) -> Vec<String> {
    let group = text.split_once('(').and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
    let is_alternation =
        |content: &str| content.contains('|') && content.chars().all(|c| c.is_alphanumeric() || "-_|".contains(c));
    let text = match group {
        Some((before, (content, after))) if is_alternation(content) => {
            format!("{before}{{{}}}{after}", content.replace('|', ","))
        }
        _ if text.contains(['\'', '"']) => return Vec::new(),
        _ => text.to_owned(),
    };
    wildcard::expand_lists(&text, MAX_NORMALIZED_LIST_BYTES).filter(|patterns| patterns.len() > 1).unwrap_or_default()
}

/// Rewrites a `:*` that is not last, as in `git push:*--force*`, or that follows a partial word, as in `export AWS_:*`.
fn expand_inner_wildcards(text: &str) -> Vec<String> {
    let (stem, is_prefix) = split_trailing_wildcard(text);
    let last_word = stem.rsplit([' ', '=']).next().unwrap_or_default();
    // `rm -rf /:*` and `rm -rf $HOME/:*` refer to exactly those directories.
    let is_partial_word = last_word.ends_with(['_', '-', '/'])
        && last_word.contains(char::is_alphanumeric)
        && !last_word.contains("HOME");
    let with_spaces = stem.contains(":*").then(|| stem.replace(":*", " *") + &text[stem.len()..]);
    with_spaces.into_iter().chain((is_prefix && is_partial_word).then(|| format!("{stem}*:*"))).collect()
}
