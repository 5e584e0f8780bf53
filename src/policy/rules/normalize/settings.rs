//! Infers the intent of a rule in a settings file that is not valid as written.
//!
//! A deny or ask rule gets its widest interpretation. An allow rule is rewritten only if Claude Code generated it.

use crate::name_matching::normalize_name;
use crate::policy::analysis::ParsedUrl;
use crate::policy::rules::kind::{RuleKind, split_trailing_wildcard};
use crate::policy::specs::find_spec;
use crate::policy::tool::{MCP_PREFIX, Tool};

/// A deny or ask pattern with one of these prefixes is probably an absolute path, although it has one leading slash.
const SYSTEM_DIRECTORIES: [&str; 7] = ["/Users/", "/home/", "/root/", "/etc/", "/mnt/", "/private/", "/proc/"];
const COMMENT_PREFIXES: [&str; 4] = ["// ", "#", "---", "==="];
const DIRECTORY_VARIABLES: [(&str, &str); 7] = [
    ("$HOME", "~"),
    ("${HOME}", "~"),
    ("%USERPROFILE%", "~"),
    ("$PWD", "."),
    ("${PWD}", "."),
    ("$CLAUDE_PROJECT_DIR", "."),
    ("${CLAUDE_PROJECT_DIR}", "."),
];

/// The replacement for a pattern that does not parse.
pub enum PatternRewrite {
    /// The rule applies to every call of the tool.
    RemovePattern,
    ReplacePattern(Vec<String>),
}

/// Whether `entry` is a comment written as a list element, because JSON has no comment syntax.
pub fn is_comment_entry(entry: &str) -> bool {
    COMMENT_PREFIXES.iter().any(|prefix| entry.trim_start().starts_with(prefix))
}

pub fn has_system_directory_prefix(pattern: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| pattern.starts_with(directory))
}

/// Maps a tool name of another agent, or a display name, to the name of the equivalent tool.
pub fn resolve_tool_alias(name: &str, rule_kind: RuleKind, has_pattern: bool) -> &str {
    match normalize_name(name).as_str() {
        "ls" if has_pattern => "Glob",
        _ if rule_kind == RuleKind::Allow => name,
        // Without a pattern, the lowercase name is the shell command.
        "ls" if name == "LS" => "Glob",
        "shell" | "powershell" => "Bash",
        "update" | "editfile" => "Edit",
        "writefile" => "Write",
        "readfile" => "Read",
        "notebookread" if has_pattern => "Read",
        "notebookread" => "NotebookEdit",
        "executesql" => "SQL",
        "killbash" => "kill_shell",
        "slashcommand" => "skill",
        "taskoutput" => "agent_output",
        "taskstop" => "kill_agent",
        "taskcreate" => "task_create",
        "taskget" => "task_get",
        "tasklist" => "task_list",
        "taskupdate" => "task_update",
        "todoread" | "todowrite" => "system_todo_write",
        _ => name,
    }
}

/// Completes a deny or ask rule that omits its tool or a parenthesis: `rm -rf`, `.env`, `Bash:rm` or `Bash(rm:*`.
pub fn complete_restriction(text: &str) -> Option<String> {
    let text = text.trim();
    let (stem, _) = split_trailing_wildcard(text);
    let is_command = stem.split_whitespace().next().and_then(find_spec).is_some();
    Some(match stem.split_once(':') {
        _ if text.contains('(') => return (!text.contains(')')).then(|| format!("{text})")),
        _ if stem.starts_with(MCP_PREFIX) => stem.to_owned(),
        Some(("mcp", server)) => format!("{MCP_PREFIX}{server}"),
        Some(("Bash", command)) => format!("Bash({command}:*)"),
        _ if is_command => format!("Bash({stem}:*)"),
        _ if text.starts_with(['.', '*', '~', '/']) => format!("Read({text})"),
        _ => return None,
    })
}

/// Returns the replacement for a `pattern` that `tool` rejects, or `None` if its intent is ambiguous.
pub fn rewrite_pattern(tool: &Tool, pattern: &str, rule_kind: RuleKind) -> Option<PatternRewrite> {
    let is_rule_list = pattern.contains("),");
    let patterns = match tool {
        Tool::Bash if rule_kind == RuleKind::Allow => vec![extract_command(pattern)?],
        _ if rule_kind == RuleKind::Allow || is_rule_list => return None,
        _ if pattern.is_empty() => return Some(PatternRewrite::RemovePattern),
        Tool::Mcp(_) | Tool::WebSearch | Tool::Other(_) => return Some(PatternRewrite::RemovePattern),
        Tool::WebFetch if is_unbounded_host_pattern(pattern) => return Some(PatternRewrite::RemovePattern),
        Tool::WebFetch => extract_domain_patterns(pattern)?,
        Tool::Bash if ["while ", "until ", "for ", "if "].iter().any(|keyword| pattern.starts_with(keyword)) => {
            vec![format!("*{pattern}")]
        }
        Tool::Bash => vec![pattern.replace(['\'', '"', '(', ')', '`', '|', '&', ';', '<', '>', '{', '}'], "*")],
        _ if tool.accepts_path_pattern() => vec![extract_path(pattern)],
        _ => return None,
    };
    Some(PatternRewrite::ReplacePattern(patterns))
}

/// Removes an argument name and quotes from `pattern`, and replaces a leading variable and a trailing `:*`.
fn extract_path(pattern: &str) -> String {
    let argument =
        pattern.split_once(['=', ':']).filter(|(key, _)| key.trim_end().ends_with("path") || *key == "pattern");
    let path = argument.map_or(pattern, |(_, path)| path.trim_start()).trim_matches(['"', '\'']);
    let expanded = (DIRECTORY_VARIABLES.iter())
        .find_map(|(variable, directory)| Some(format!("{directory}{}", path.strip_prefix(variable)?)));
    let path = expanded.as_deref().unwrap_or(path);
    path.strip_suffix(":*").map_or_else(|| path.to_owned(), |stem| format!("{stem}*"))
}

/// Converts `example.com`, `https://example.com/*` or `domain:*example.com` to `domain:` patterns.
fn extract_domain_patterns(pattern: &str) -> Option<Vec<String>> {
    let address = ["domain:", "url:"].iter().find_map(|key| pattern.strip_prefix(key)).unwrap_or(pattern).trim();
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let host = ParsedUrl::parse(address.trim_matches(['*', '.']).trim_end_matches(':')).host?;
    // One host is narrower than the address range `10.0.0.0/8` or the substring `*admin*`.
    let is_cidr_range = host.parse::<std::net::Ipv4Addr>().is_ok()
        && address.split_once('/').is_some_and(|(_, prefix_length)| prefix_length.parse::<u8>().is_ok());
    let is_substring =
        address.strip_suffix('*').is_some_and(|stem| !stem.contains(['.', '/', ':']) && host != "localhost");
    if host.contains('*') || is_cidr_range || is_substring {
        return None;
    }
    let subdomain_pattern = address.starts_with(['*', '.']).then(|| format!("domain:*.{host}"));
    Some([format!("domain:{host}")].into_iter().chain(subdomain_pattern).collect())
}

/// Whether `pattern` has the form `http://*` or `domain:pastebin.*`, which no domain pattern expresses.
fn is_unbounded_host_pattern(pattern: &str) -> bool {
    matches!(pattern, "http://*" | "https://*") || (pattern.ends_with(".*") && !pattern.contains('/'))
}

/// Claude Code saves fragments of an approved command line as rules: `do echo:*` from a loop, and `git commit -m ':*`
/// up to an opening quote. Returns the command pattern in such a fragment.
fn extract_command(pattern: &str) -> Option<String> {
    let (stem, is_prefix) = split_trailing_wildcard(pattern);
    let after_keyword = ["do ", "then ", "else "].iter().find_map(|keyword| pattern.strip_prefix(keyword));
    let before_quote = [" '", " \""].iter().find_map(|quote| stem.strip_suffix(quote)).filter(|_| is_prefix);
    after_keyword.map(str::to_owned).or_else(|| Some(format!("{}:*", before_quote?)))
}
