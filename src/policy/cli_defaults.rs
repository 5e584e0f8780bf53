//! Allow rules that a session adds for calls that the CLI makes without asking.

use super::evaluation::iter_plan_file_patterns;
use super::fs::{Environment, FileSystemCache};
use super::rules::{PathPattern, Rule, RuleKind};
use super::tool::{TOOL_OUTPUT_DIRECTORY, Tool};

const READ_TOOLS: [&str; 4] = ["Read", "Glob", "Grep", "tgrep"];

/// The calls that an unmanaged CLI is reported to run without asking. It can ask about SQL and web tools.
pub fn build_cli_default_rules(environment: &Environment) -> impl Iterator<Item = Rule> {
    let format_rules =
        |tools: &'static [&str], pattern: String| tools.iter().map(move |tool| format!("{tool}({pattern})"));
    let read_rules = [".", "~/.snowflake/cortex/{plans,skills}", "~/.claude/{plans,skills}"]
        .map(String::from)
        .into_iter()
        .chain(environment.cortex_homes().map(|home| PathPattern::escape_path(home) + "/{plans,skills}"))
        .chain(environment.additional_directories().map(PathPattern::escape_path))
        .flat_map(move |directory| format_rules(&READ_TOOLS, directory + "/**"));
    let plan_rules =
        iter_plan_file_patterns(environment).flat_map(move |pattern| format_rules(&["Write", "Edit"], pattern));
    let other_rules = ["Bash(read-only)", "task", "task_*"].map(String::from);
    let side_effect_free_tools =
        Tool::iter_registered().filter(Tool::is_side_effect_free).map(|tool| tool.get_name().to_owned());
    // Without a home directory, the rules with `~` fail to parse and are not needed.
    let parse_rule = |text: String| Rule::parse(&text, RuleKind::Allow, &FileSystemCache::new(environment)).ok();
    read_rules.chain(plan_rules).chain(other_rules).chain(side_effect_free_tools).filter_map(parse_rule)
}

pub fn build_mcp_wrapper_rules(environment: &Environment) -> impl Iterator<Item = Rule> {
    let parse_rule = |text| Rule::parse(text, RuleKind::Allow, &FileSystemCache::new(environment)).ok();
    ["tool_search", "direct_tool_calling"].into_iter().filter_map(parse_rule)
}

/// Rules for the directory in which the CLI stores the long tool outputs of one session, for the agent to read.
pub fn build_tool_output_rules(session_id: &str, fs_cache: &FileSystemCache) -> Vec<Rule> {
    let texts = fs_cache.environment.iter_data_directories().flat_map(|directory| {
        let directory = PathPattern::escape_path(&directory);
        READ_TOOLS.map(|tool| format!("{tool}({directory}/cache/{TOOL_OUTPUT_DIRECTORY}/{session_id}/**)"))
    });
    texts.filter_map(|text| Rule::parse(&text, RuleKind::Allow, fs_cache).ok()).collect()
}
