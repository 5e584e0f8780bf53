//! Splits an entry that lists several rules, such as `web_search,write`.

use crate::policy::tool::Tool;

/// Whether the rule options treat `text` as one rule.
pub fn is_single_rule(text: &str) -> bool {
    !text.contains(',') || split_rule_list(text).len() == 1
}

/// Returns the rules in an entry of `remember`, which can be the list that is suggested for a script: shell rules
/// followed by file rules, or rules on one tool. Any other entry is one rule, so that a path or a name that a handler
/// interpolates into a pattern cannot add a rule on another tool.
pub fn split_grant_list(entry: &str) -> Vec<&str> {
    let items = split_rule_list(entry);
    let tools: Option<Vec<_>> = items.iter().map(|item| Some(Tool::from_name(item.split_once('(')?.0))).collect();
    let is_script_list = |tools: Vec<Tool>| {
        let is_shell_list = matches!(tools[0], Tool::Bash | Tool::Monitor);
        let is_file_tool = |tool: &Tool| matches!(tool, Tool::Read | Tool::Write);
        (is_shell_list || is_file_tool(&tools[0]))
            && tools.iter().all(|tool| *tool == tools[0] || (is_shell_list && is_file_tool(tool)))
    };
    if items.len() > 1 && tools.is_some_and(is_script_list) { items } else { vec![entry] }
}

/// Returns the rules in `entry`. A comma inside parentheses belongs to a pattern.
pub fn split_rule_list(entry: &str) -> Vec<&str> {
    let mut depth = 0isize;
    let is_separator = |c: char| {
        depth += isize::from(c == '(') - isize::from(c == ')');
        c == ',' && depth == 0
    };
    let items: Vec<_> = entry.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect();
    // A quoted parenthesis can put a comma of one pattern at depth 0. The resulting items are then unbalanced.
    let has_rule_syntax = |item: &&str| item.contains('(') == item.ends_with(')');
    if entry.contains(',') && !items.is_empty() && items.iter().all(has_rule_syntax) { items } else { vec![entry] }
}
