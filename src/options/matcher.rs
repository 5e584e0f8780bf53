//! Parses and evaluates a hook's `matcher`. Lists and wildcards are translated to a regular expression.

use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};

use crate::policy::{Match, Tool};

/// Only look-around and back-references backtrack. Every other pattern matches in linear time.
const MAX_BACKTRACKS: usize = 20_000;
/// This limit far exceeds the length of any real tool name.
const MAX_VALUE_BYTES: usize = 1024;
const MCP_PREFIX: &str = "mcp__";

#[derive(Clone, Debug)]
pub enum Matcher {
    All,
    Names(Vec<String>),
    Regex(Arc<Regex>),
}

impl Matcher {
    /// If `is_tool_event` is set, rejects a matcher that cannot match any tool name.
    pub fn parse(text: &str, is_tool_event: bool) -> Result<Self, String> {
        let text = text.trim();
        if matches!(text, "" | "*") {
            return Ok(Self::All);
        }
        let format_error = |cause: String| format!("matcher {text:?} {cause}");
        if is_tool_event && has_non_regex_syntax(text) {
            return Err(format_error(
                "cannot match any tool name; write names as in \"Edit|Write\" or \"mcp__shop__.*\"".to_owned(),
            ));
        }
        // The anchors of `^Read|Grep$` apply to both names, despite the precedence of `|`.
        let inside_anchors =
            text.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')).filter(|rest| !rest.contains(['^', '$']));
        let items = split_items(inside_anchors.unwrap_or(text))
            .ok_or_else(|| format_error("has unbalanced brackets".to_owned()))?;
        let items =
            items.into_iter().map(translate_item).collect::<Result<Vec<_>, _>>().map_err(format_error)?.concat();
        if items.is_empty() {
            return Err(format_error("contains no name; omit it to match everything".to_owned()));
        }
        if items.iter().all(|item| item.chars().all(is_name_char)) {
            return Ok(Self::Names(items));
        }
        let anchored_pattern = format!("^(?:{})$", items.join("|"));
        let regex = RegexBuilder::new(&anchored_pattern).case_insensitive(true).backtrack_limit(MAX_BACKTRACKS).build();
        regex
            .map(|regex| Self::Regex(Arc::new(regex)))
            .map_err(|error| format_error(format!("is not a regular expression: {error}")))
    }

    /// Matches if any of `values` matches, or if `values` is empty.
    pub fn match_values(&self, values: &[&str]) -> Match {
        let match_value = |value: &&str| match self {
            Self::All => Ok(true),
            Self::Names(names) => Ok(names.iter().any(|name| name.eq_ignore_ascii_case(value))),
            Self::Regex(regex) if value.len() <= MAX_VALUE_BYTES => regex.is_match(*value).map_err(drop),
            Self::Regex(_) => Err(()),
        };
        let outcomes = values.iter().map(match_value).map(|matches| match matches {
            Ok(true) => Match::Yes,
            Ok(false) => Match::No,
            Err(()) => Match::Maybe,
        });
        outcomes.max().unwrap_or(Match::Yes)
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Splits `text` at each `|`, comma and whitespace outside brackets, since no name contains those. Returns `None` if
/// the brackets are unbalanced.
fn split_items(text: &str) -> Option<Vec<&str>> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let (mut is_escaped, mut is_in_class) = (false, false);
    for (index, c) in text.char_indices() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '[' | ']' => is_in_class = c == '[',
            _ if is_in_class => {}
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.checked_sub(1)?,
            // `Bash (rm:*)` is a single item.
            _ if c.is_whitespace() && text[index..].trim_start().starts_with('(') => {}
            _ if depth == 0 && (c == '|' || c == ',' || c.is_whitespace()) => {
                items.push(&text[start..index]);
                start = index + c.len_utf8();
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items.retain(|item| !item.is_empty());
    (depth == 0).then_some(items)
}

/// Translates one item to regular expressions.
fn translate_item(item: &str) -> Result<Vec<String>, String> {
    if item.starts_with('*') {
        return Err("starts with `*`, which repeats nothing; write `.*`".to_owned());
    }
    if is_rule(item) {
        return Err("is a rule, but a matcher is compared only with the tool name. Write the name alone and inspect \
                    tool_input in the hook, or put the rule in askTools or disallowedTools"
            .to_owned());
    }
    if !item.chars().all(|c| is_name_char(c) || c == '*') {
        let item = convert_lists_to_alternations(&item.split_whitespace().collect::<String>()).replace("_*", "_.*");
        // With exactly one anchor, the other end matches any text.
        return Ok(vec![match (item.starts_with('^'), item.ends_with('$')) {
            (true, false) => item + ".*",
            (false, true) => format!(".*{item}"),
            _ => item,
        }]);
    }
    let tool = Tool::from_name(item);
    let server = matches!(tool, Tool::Mcp(_)).then(|| &item[MCP_PREFIX.len()..]);
    Ok(match server {
        _ if item.contains('*') => vec![item.replace('*', ".*")],
        Some(_) if item.ends_with("__") => vec![format!("{item}.*")],
        Some(server) if !server.contains("__") => vec![format!("{item}__.*")],
        _ => vec![item.to_owned(), tool.get_name().to_owned()],
    })
}

/// Converts `(Edit,Write)` and `{refund,cancel}` to alternations. `{2,3}` remains a repetition count.
fn convert_lists_to_alternations(item: &str) -> String {
    let (mut converted, mut rest) = (String::new(), item);
    while let Some((before, (inside, after))) =
        rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let is_list = inside.contains(',') && inside.contains(|c: char| c.is_ascii_alphabetic());
        converted += &before.replace(',', "|");
        converted += &if is_list { format!("(?:{})", inside.replace(',', "|")) } else { format!("{{{inside}}}") };
        rest = after;
    }
    converted + &rest.replace(',', "|")
}

/// Whether `text` has a quote, slash, colon or semicolon in a position where it is not regular expression syntax.
fn has_non_regex_syntax(text: &str) -> bool {
    let mut pieces = text.split('[');
    let outside = pieces.next().unwrap_or_default().to_owned();
    let (classes, outside): (String, String) = pieces.fold((String::new(), outside), |(classes, outside), piece| {
        let (class, after) = piece.split_once(']').unwrap_or((piece, ""));
        (classes + class, outside + after)
    });
    let contains_rule = split_items(text).is_some_and(|items| items.into_iter().any(is_rule));
    !contains_rule
        && (classes.contains([',', '"', '\'']) || outside.replace("(?:", "").contains([';', '/', ':', '"', '\'']))
}

/// Whether `item` has the form `Tool(pattern)`, as opposed to a group such as `Notebook(Edit|Execute)` or
/// `Bash(Output)?`.
fn is_rule(item: &str) -> bool {
    let Some((name, pattern)) = item.strip_suffix(')').and_then(|item| item.split_once('(')) else { return false };
    let name = name.trim_end();
    if name.is_empty() || !name.chars().all(is_name_char) || pattern.starts_with(['?', '_', '|']) {
        return false;
    }
    let is_builtin_tool = !matches!(Tool::from_name(name), Tool::Mcp(_) | Tool::Other(_));
    let is_full_mcp_name = name.matches("__").count() > 1 && !name.ends_with('_') && !pattern.contains('|');
    is_builtin_tool || is_full_mcp_name || pattern.contains([':', '/', '='])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_backtracking_of_exponential_patterns() {
        let name = ["mcp__snowflake_admin__list_warehouse_usage_history_for_all_accounts"];
        assert_eq!(Matcher::parse(r"mcp__(\w+_?)+__delete", true).unwrap().match_values(&name), Match::No);
        assert_eq!(Matcher::parse(r"mcp__(\w+_?(?!x))+\1__delete", true).unwrap().match_values(&name), Match::Maybe);
    }
}
