//! The part of a rule before its pattern: one tool, or a wildcard over tool names.

use std::mem::discriminant;

use super::error::{GENERAL_FORM, MCP_FORM, RuleErrorKind, RuleSyntaxError};
use crate::name_matching;
use crate::policy::base::wildcard;
use crate::policy::tool::{ANY_MCP, MCP_PREFIX, Tool, is_same_name, strip_prefix_ignore_case};

#[derive(Debug)]
pub enum ToolSelector {
    Exact(Tool),
    /// A lowercase wildcard pattern.
    Wildcard(String),
}

impl ToolSelector {
    pub fn parse(name: &str) -> Result<Self, RuleSyntaxError> {
        let is_valid_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || "_*?".contains(c))
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*?".contains(c))
        };
        if !is_valid_name(name) {
            return Err(RuleSyntaxError::new(RuleErrorKind::InvalidToolName(name.to_owned()), GENERAL_FORM));
        }
        let lowercase_name = name.to_ascii_lowercase();
        match lowercase_name.strip_prefix(MCP_PREFIX) {
            None if name.eq_ignore_ascii_case(ANY_MCP) => Ok(Self::Wildcard(format!("{MCP_PREFIX}*"))),
            Some(rest) if !is_valid_name(rest) || rest.starts_with("__") || rest.ends_with("__") => {
                Err(RuleSyntaxError::new(RuleErrorKind::InvalidMcpName(name.to_owned()), MCP_FORM))
            }
            Some(server) if !server.contains("__") && !server.ends_with('*') => {
                Ok(Self::Wildcard(format!("{lowercase_name}__*")))
            }
            _ if name.contains(['*', '?']) => Ok(Self::Wildcard(lowercase_name)),
            _ => Ok(Self::Exact(Tool::from_name(name))),
        }
    }

    /// For an unknown tool name, the known name that it is a probable misspelling of.
    pub fn find_closest_name(&self) -> Option<String> {
        let Self::Exact(tool @ Tool::Other(name)) = self else { return None };
        let has_malformed_mcp_prefix =
            ["mcp_", "mpc_"].iter().any(|prefix| strip_prefix_ignore_case(name, prefix).is_some());
        let tools: Vec<_> = Tool::iter_registered().collect();
        let closest_name = name_matching::find_closest_name(name, tools.iter().flat_map(Tool::list_aliases))
            .filter(|_| !tool.is_known());
        closest_name.or(has_malformed_mcp_prefix.then_some("mcp__server__tool")).map(str::to_owned)
    }

    /// Runs for every rule on every call. The discriminant comparison decides most pairs.
    #[inline]
    pub fn selects_tool(&self, tool: &Tool) -> bool {
        match self {
            Self::Exact(selected) if discriminant(selected) != discriminant(tool) => false,
            Self::Exact(Tool::Generic(_) | Tool::Mcp(_) | Tool::Other(_)) | Self::Wildcard(_) => {
                self.matches_name(tool)
            }
            Self::Exact(_) => true,
        }
    }

    fn matches_name(&self, tool: &Tool) -> bool {
        match (self, tool) {
            (Self::Wildcard(pattern), Tool::Other(name)) if name.eq_ignore_ascii_case(ANY_MCP) => {
                matches!(pattern.as_str(), "*" | "mcp__*")
            }
            (Self::Wildcard(pattern), Tool::Mcp(name)) => wildcard::matches_text(pattern, &name.to_ascii_lowercase()),
            (Self::Wildcard(pattern), _) if pattern.starts_with(MCP_PREFIX) => false,
            (Self::Wildcard(pattern), _) => {
                tool.list_aliases().iter().any(|name| wildcard::matches_text(pattern, &name.to_ascii_lowercase()))
            }
            (Self::Exact(Tool::Mcp(selected)), Tool::Mcp(name)) => selected.eq_ignore_ascii_case(name),
            (Self::Exact(Tool::Other(selected)), Tool::Other(name)) => is_same_name(selected, name),
            (Self::Exact(selected), _) => selected == tool,
        }
    }

    /// For a wildcard, only the tools in the registry can be listed.
    pub fn list_tools(&self) -> Vec<Tool> {
        match self {
            Self::Exact(tool) => vec![tool.clone()],
            Self::Wildcard(pattern) if pattern.starts_with(MCP_PREFIX) => Vec::new(),
            Self::Wildcard(_) => Tool::iter_registered().filter(|tool| self.selects_tool(tool)).collect(),
        }
    }

    pub fn can_select_mcp_tool(&self) -> bool {
        match self {
            Self::Exact(tool) => matches!(tool, Tool::Mcp(_)),
            Self::Wildcard(pattern) => pattern.starts_with(['*', '?']) || pattern.starts_with("mcp"),
        }
    }
}
