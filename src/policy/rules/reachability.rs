//! Detects a deny or ask rule that parses but that no call can match.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use crate::policy::base::Excerpt;
use crate::policy::base::limits::MAX_NAME_BYTES;
use crate::policy::specs::find_spec;
use crate::policy::tool::{MCP_PREFIX, Tool, strip_prefix_ignore_case};

/// Claude Code's `Tool(parameter:value)` form matches these arguments, which are not part of a call's subject.
const SHELL_PARAMETERS: [&str; 3] = ["run_in_background", "dangerouslyDisableSandbox", "description"];
const AGENT_PARAMETERS: [&str; 7] =
    ["run_in_background", "description", "model", "isolation", "prompt", "subagent_type", "args"];
const FILE_PARAMETERS: [&str; 9] =
    ["content", "old_string", "new_string", "replace_all", "output_mode", "offset", "limit", "glob", "domain"];
/// These escapes occur in regular expressions, and in no command name.
const REGEX_ESCAPES: [&str; 6] = [r"\s+", r"\s*", r"\s-", r"\S+", r"\w+", r"\d+"];
/// Word processors and web pages substitute these characters for `-`, `--`, `'` and `"`.
const TYPOGRAPHIC_DASHES: [char; 5] = ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'];
const TYPOGRAPHIC_QUOTES: [char; 4] = ['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'];
const FULLWIDTH_ASCII: RangeInclusive<char> = '\u{ff01}'..='\u{ff5e}';

/// Displays as a clause about the rule.
#[derive(Debug, thiserror::Error)]
pub enum UnreachableRule {
    #[error("{} is a file name or a host name, not a tool name", Excerpt(.0))]
    DottedToolName(String),
    #[error("{} is a shell command, not a tool name", Excerpt(.0))]
    CommandAsToolName(String),
    #[error("the wildcard {} matches no tool name", Excerpt(.0))]
    UnmatchedWildcard(String),
    #[error("a pattern cannot match the `{0}` argument of a call")]
    ParameterPattern(&'static str),
    #[error("`{0}` is regular expression syntax, and the only wildcard in a command pattern is `*`")]
    RegexEscape(&'static str),
    #[error("it has the unquoted typographic character U+{:04X} in place of an ASCII character", u32::from(*.0))]
    TypographicCharacter(char),
    #[error("{} is a URL, not a path", Excerpt(.0))]
    UrlAsPath(String),
    #[error("the variable {} in its path is not expanded", Excerpt(.0))]
    VariableInPath(String),
    #[error("its path has the segment {}, and no file name is longer than {MAX_NAME_BYTES} bytes", Excerpt(.0))]
    SegmentTooLong(String),
    #[error("{} is not a valid host name", Excerpt(.0))]
    InvalidHostName(String),
    #[error("the IP address {} has no subdomains", Excerpt(.0))]
    SubdomainOfAddress(String),
}

/// `name` and `pattern` are the parts of a rule that parsed. `selected_tools` are the tools that `name` selects.
pub fn check_reachability(name: &str, pattern: Option<&str>, selected_tools: &[Tool]) -> Result<(), UnreachableRule> {
    match (selected_tools, pattern) {
        _ if strip_prefix_ignore_case(name, MCP_PREFIX).is_some() => Ok(()),
        _ if name.contains('.') => Err(UnreachableRule::DottedToolName(name.to_owned())),
        ([], _) if name.contains(['*', '?']) => check_wildcard_name(name),
        ([tool], _) if !tool.is_known() && find_spec(name).is_some() => {
            Err(UnreachableRule::CommandAsToolName(name.to_owned()))
        }
        ([Tool::Bash | Tool::Monitor], Some(pattern)) => check_command_pattern(pattern),
        ([Tool::WebFetch], Some(pattern)) => check_domain_pattern(pattern),
        ([tool], Some(pattern)) if tool.accepts_path_pattern() => check_path_pattern(pattern),
        ([tool], Some(pattern)) if !tool.get_name_keys().is_empty() => reject_parameter(pattern, &AGENT_PARAMETERS),
        _ => Ok(()),
    }
}

/// `name` selects no registered tool. It can still match an MCP tool, or the snake_case id of a newer tool.
fn check_wildcard_name(name: &str) -> Result<(), UnreachableRule> {
    let literal_prefix = name.split(['*', '?']).next().unwrap_or_default().to_ascii_lowercase();
    let can_match_mcp_tool = MCP_PREFIX.starts_with(&literal_prefix);
    let can_match_runtime_id = literal_prefix.contains('_') && !literal_prefix.starts_with("mcp");
    if can_match_mcp_tool || can_match_runtime_id {
        Ok(())
    } else {
        Err(UnreachableRule::UnmatchedWildcard(name.to_owned()))
    }
}

fn check_command_pattern(pattern: &str) -> Result<(), UnreachableRule> {
    if let Some(character) = find_typographic_character(pattern) {
        return Err(UnreachableRule::TypographicCharacter(character));
    }
    // An argument can contain a regular expression, as in `grep '\s+'`.
    let program = pattern.split(' ').next().unwrap_or_default();
    match REGEX_ESCAPES.into_iter().find(|escape| program.contains(escape)) {
        Some(escape) => Err(UnreachableRule::RegexEscape(escape)),
        None => reject_parameter(pattern, &SHELL_PARAMETERS),
    }
}

/// Searches the command `pattern` up to its first ASCII quote, after which any character can be intentional.
fn find_typographic_character(pattern: &str) -> Option<char> {
    let unquoted = pattern.split(['\'', '"']).next().unwrap_or_default();
    let find_leading_character = |word: &str| {
        let mut characters = word.chars();
        let first = characters.next().filter(|c| TYPOGRAPHIC_DASHES.contains(c) || TYPOGRAPHIC_QUOTES.contains(c));
        first.filter(|_| characters.next().is_some())
    };
    let program = unquoted.split(' ').next().unwrap_or_default();
    (unquoted.chars().find(|c| c.is_whitespace() && !c.is_ascii()))
        .or_else(|| unquoted.split(' ').find_map(find_leading_character))
        .or_else(|| program.chars().find(|c| FULLWIDTH_ASCII.contains(c)))
}

fn check_domain_pattern(pattern: &str) -> Result<(), UnreachableRule> {
    let Some((_, domain)) = pattern.split_once(':') else { return Ok(()) };
    let domain = domain.trim();
    let host = domain.strip_prefix("*.").unwrap_or(domain);
    let is_valid_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || "-_%".contains(c))
    };
    if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
        return if host == domain { Ok(()) } else { Err(UnreachableRule::SubdomainOfAddress(host.to_owned())) };
    }
    if domain == "*" || host.trim_end_matches('.').split('.').all(is_valid_label) {
        return Ok(());
    }
    Err(UnreachableRule::InvalidHostName(host.to_owned()))
}

fn check_path_pattern(pattern: &str) -> Result<(), UnreachableRule> {
    if pattern.split_once("://").is_some_and(|(scheme, _)| scheme.len() > 1) {
        return Err(UnreachableRule::UrlAsPath(pattern.to_owned()));
    }
    if let Some(quote) = pattern.chars().next().filter(|c| TYPOGRAPHIC_QUOTES.contains(c)) {
        return Err(UnreachableRule::TypographicCharacter(quote));
    }
    for segment in pattern.split(['/', '\\']) {
        if segment.contains("${") || is_variable_reference(segment) {
            return Err(UnreachableRule::VariableInPath(segment.to_owned()));
        }
        // A segment with a list or a character class is longer than the names that it matches. macOS and Windows
        // limit characters rather than bytes.
        if segment.chars().count() > MAX_NAME_BYTES && !segment.contains(['*', '[', '{', '}', ',', ';', '|']) {
            return Err(UnreachableRule::SegmentTooLong(segment.to_owned()));
        }
    }
    reject_parameter(pattern, &FILE_PARAMETERS)
}

/// Whether `segment` is `$NAME` or `%NAME%`. Web frameworks use `$name` in lower case for route files.
fn is_variable_reference(segment: &str) -> bool {
    let name = segment.strip_prefix('$').or_else(|| segment.strip_prefix('%')?.strip_suffix('%'));
    name.is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
}

fn reject_parameter(pattern: &str, parameters: &[&'static str]) -> Result<(), UnreachableRule> {
    let key = pattern.split_once(':').map(|(key, _)| key.trim_end());
    parameters
        .iter()
        .find(|&&parameter| key == Some(parameter))
        .map_or(Ok(()), |parameter| Err(UnreachableRule::ParameterPattern(parameter)))
}
