//! The tools for which rules can be proposed, and the rules that have no pattern.

use super::clause::{Breadth, Clause};
use crate::policy::analysis::sql::{ToolPurpose, split_words};
use crate::policy::suggestion::call::suggest_mcp_rules;
use crate::policy::suggestion::cover::Candidate;
use crate::policy::tool::{Capability, Tool};

/// An MCP tool with one of these words in its name, or in its server's, is assumed to execute its arguments.
#[rustfmt::skip]
const EXECUTING_WORDS: [&str; 22] = [
    "bash", "sh", "shell", "powershell", "terminal", "ssh", "cmd", "cli", "command", "commands", "exec", "execute",
    "eval", "evaluate", "repl", "script", "python", "javascript", "interpreter", "subprocess", "zsh", "cell",
];
/// These words denote a tool that only reads, whatever the rest of its name.
const READING_VERBS: [&str; 6] = ["get", "list", "describe", "search", "find", "show"];

pub fn can_propose_rules(tool: &Tool) -> bool {
    match tool {
        Tool::Bash | Tool::Monitor => true,
        Tool::Mcp(name) => !may_execute_arguments(name),
        _ => tool.is_known() && !tool.has_capability(Capability::RunsCode) && !tool.requires_answer(),
    }
}

/// A rule cannot constrain the arguments of an MCP tool, and a record does not have them.
fn may_execute_arguments(mcp_name: &str) -> bool {
    let words = split_words(mcp_name);
    let has_word = |expected: &[&str]| words.iter().any(|word| expected.contains(&word.as_str()));
    let tool_words = split_words(mcp_name.rsplit("__").next().unwrap_or_default());
    let has_one_verb = !tool_words.iter().any(|word| word == "and" || word == "then");
    if has_one_verb && tool_words.first().is_some_and(|verb| READING_VERBS.contains(&verb.as_str())) {
        return false;
    }
    has_word(&EXECUTING_WORDS)
        || tool_words == ["run"]
        || (has_word(&["run", "start"]) && has_word(&["code", "process", "query"]))
        || matches!(ToolPurpose::from_tool_name(mcp_name), ToolPurpose::Database)
}

/// Returns the rule for a tool that takes no pattern. The rule for an MCP tool is never a wildcard, which would cover
/// tools that nobody approved.
pub fn build_candidate(tool: &Tool) -> Option<Candidate<Clause>> {
    let rule = match tool {
        Tool::Mcp(name) => suggest_mcp_rules(name).narrowest,
        _ => (*tool == Tool::WebSearch || (tool.is_side_effect_free() && tool.get_name_keys().is_empty()))
            .then(|| tool.get_name().to_owned()),
    };
    Clause::from_rule(rule, Breadth::General).into_candidate()
}
