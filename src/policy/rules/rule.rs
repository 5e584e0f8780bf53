//! One rule: `Tool` or `Tool(pattern)`.

use super::domain::DomainPattern;
use super::error::{GENERAL_FORM, MCP_FORM, RuleErrorKind, RuleSyntaxError};
use super::kind::RuleKind;
use super::name::NamePattern;
use super::path::PathPattern;
use super::reachability::check_reachability;
use super::shell::ShellPattern;
use super::sql::SqlPattern;
use super::tool_selector::ToolSelector;
use crate::policy::base::is_invisible;
use crate::policy::base::limits::MAX_RULE_BYTES;
use crate::policy::fs::FileSystemCache;
use crate::policy::tool::{Capability, Tool};

#[derive(Debug)]
pub struct Rule {
    /// The source text, unmodified.
    pub text: String,
    selector: ToolSelector,
    /// The cached result of `selector.list_tools()`.
    selected_tools: Vec<Tool>,
    /// `None` if the rule applies to every call of the tool.
    pub pattern: Option<Pattern>,
    /// A handler added the rule to the session.
    pub is_grant: bool,
}

#[derive(Debug)]
pub enum Pattern {
    Shell(ShellPattern),
    Sql(SqlPattern),
    Path(PathPattern),
    Domain(DomainPattern),
    Name(NamePattern),
}

impl Rule {
    pub fn parse(text: &str, rule_kind: RuleKind, fs_cache: &FileSystemCache) -> Result<Self, RuleSyntaxError> {
        let create_error = |cause| RuleSyntaxError::new(cause, GENERAL_FORM);
        let (name, pattern_text) = split_rule(text).map_err(create_error)?;
        let selector = ToolSelector::parse(name)?;
        // A restriction on a misspelled name would never match.
        if (rule_kind == RuleKind::Restriction || pattern_text.is_some())
            && let Some(closest_name) = selector.find_closest_name()
        {
            return Err(create_error(RuleErrorKind::MisspelledToolName { name: name.to_owned(), closest_name }));
        }
        let pattern = match (&selector, pattern_text) {
            (_, None) | (ToolSelector::Wildcard(_) | ToolSelector::Exact(Tool::Mcp(_)), Some("*")) => None,
            _ if selector.can_select_mcp_tool() => {
                return Err(RuleSyntaxError::new(RuleErrorKind::PatternOnMcpTool, MCP_FORM));
            }
            (ToolSelector::Wildcard(_), _) => return Err(create_error(RuleErrorKind::PatternOnWildcardName)),
            (ToolSelector::Exact(tool), Some(pattern)) => Pattern::parse(tool, pattern, rule_kind, fs_cache)
                .map_err(|cause| RuleSyntaxError::new(cause, get_expected_form(tool)))?,
        };
        let selected_tools = selector.list_tools();
        if rule_kind == RuleKind::Restriction {
            check_reachability(name, pattern_text, &selected_tools).map_err(|cause| {
                let expected_form =
                    selected_tools.first().filter(|_| pattern.is_some()).map_or(GENERAL_FORM, get_expected_form);
                RuleSyntaxError::new(RuleErrorKind::Unreachable(cause), expected_form)
            })?;
        }
        Ok(Self { text: text.to_owned(), selected_tools, selector, pattern, is_grant: false })
    }

    pub fn selects_tool(&self, tool: &Tool) -> bool {
        self.selector.selects_tool(tool)
    }

    /// Whether the rule, as a restriction, applies to `tool`: it selects `tool` or a tool with the same capability.
    #[inline]
    pub fn restricts_tool(&self, tool: &Tool) -> bool {
        let subsumes_tool = |selected: &Tool| match self.pattern {
            Some(_) => selected.pattern_subsumes_tool(tool),
            None => selected.subsumes_tool(tool),
        };
        self.selects_tool(tool) || self.selected_tools.iter().any(subsumes_tool)
    }

    /// Whether a path pattern of this rule applies to writes. Otherwise it applies to reads.
    pub fn applies_to_writes(&self) -> bool {
        self.selected_tools.iter().any(|tool| tool.has_capability(Capability::WritesFiles))
    }

    pub fn can_select_mcp_tool(&self) -> bool {
        self.selector.can_select_mcp_tool()
    }

    pub fn as_sql_pattern(&self) -> Option<&SqlPattern> {
        if let Some(Pattern::Sql(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    pub fn as_path_pattern(&self) -> Option<&PathPattern> {
        if let Some(Pattern::Path(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    pub fn as_shell_pattern(&self) -> Option<&ShellPattern> {
        if let Some(Pattern::Shell(pattern)) = &self.pattern { Some(pattern) } else { None }
    }

    /// The equivalent values of the CLI's `--disallowed-tools`. Empty if that flag cannot express the rule.
    pub fn to_cli_denials(&self) -> Vec<String> {
        match (&self.selector, &self.pattern, split_rule(&self.text)) {
            (_, None, _) => {
                let subsumed_tools: Vec<_> = Tool::iter_registered().filter(|tool| self.restricts_tool(tool)).collect();
                let tools = self.selected_tools.iter().chain(&subsumed_tools);
                tools.flat_map(Tool::get_runtime_ids).map(str::to_owned).collect()
            }
            // The CLI splits each value on commas.
            (ToolSelector::Exact(Tool::Bash), _, Ok((_, Some(pattern)))) if !pattern.contains(',') => {
                vec![format!("Bash({pattern})")]
            }
            _ => Vec::new(),
        }
    }
}

/// Returns the trimmed tool name and pattern.
pub fn split_rule(text: &str) -> Result<(&str, Option<&str>), RuleErrorKind> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if text.len() > MAX_RULE_BYTES {
        return Err(RuleErrorKind::TooLong);
    }
    if let Some(character) = text.chars().find(|&c| is_invisible(c) && !matches!(c, '\t' | '\n' | '\r')) {
        return Err(RuleErrorKind::InvisibleCharacter(character));
    }
    let Some((name, rest)) = text.split_once('(') else { return Ok((text, None)) };
    let pattern = rest.strip_suffix(')').ok_or(RuleErrorKind::UnclosedPattern)?;
    Ok((name.trim_end(), Some(pattern.trim())))
}

impl Pattern {
    /// Returns `None` for `*`, which is equivalent to no pattern.
    fn parse(
        tool: &Tool,
        text: &str,
        rule_kind: RuleKind,
        fs_cache: &FileSystemCache,
    ) -> Result<Option<Self>, RuleErrorKind> {
        Ok(Some(match tool {
            _ if text.is_empty() => return Err(RuleErrorKind::EmptyPattern),
            _ if tool.accepts_path_pattern() => {
                // Rejects `Read(a), Read(b)` and accepts `app/(auth)/**`.
                let has_unmatched_parenthesis = text.find(')').is_some_and(|offset| !text[..offset].contains('('));
                if has_unmatched_parenthesis || text.contains(['\n', '\r']) {
                    return Err(RuleErrorKind::SeveralPaths);
                }
                Self::Path(PathPattern::parse(
                    text,
                    rule_kind,
                    tool.has_capability(Capability::SearchesFiles),
                    fs_cache,
                )?)
            }
            _ if text == "*" => return Ok(None),
            Tool::Bash | Tool::Monitor => Self::Shell(ShellPattern::parse(text, rule_kind, fs_cache.environment)?),
            Tool::Sql => Self::Sql(SqlPattern::parse(text, rule_kind).map_err(RuleErrorKind::Sql)?),
            Tool::WebFetch => Self::Domain(DomainPattern::parse(text)?),
            _ if !tool.get_name_keys().is_empty() => Self::Name(NamePattern::parse(text, rule_kind)?),
            _ => return Err(RuleErrorKind::PatternNotAccepted(tool.get_name().to_owned())),
        }))
    }
}

fn get_expected_form(tool: &Tool) -> &'static str {
    match tool {
        Tool::Bash | Tool::Monitor => {
            "Bash(npm test:*) for a command's first words, Bash(npm test) for exactly that command, or Bash(read-only)"
        }
        Tool::Sql => {
            "SQL(read-only), a scope as in SQL(write on SANDBOX.*), or leading keywords as in SQL(CREATE TABLE:*)"
        }
        Tool::WebFetch => "WebFetch(domain:example.com) or WebFetch(domain:*.example.com)",
        _ if tool.accepts_path_pattern() => {
            "one path or glob, as in Read(src/**), Write(/data/out/**) or Edit(~/notes/*.md)"
        }
        _ if !tool.get_name_keys().is_empty() => "one name, as in Task(Explore) or Skill(review)",
        _ => "the tool's name alone (only Bash, SQL, WebFetch, Task, Skill and the file tools take patterns)",
    }
}
