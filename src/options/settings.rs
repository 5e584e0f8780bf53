//! The validated options that the session's state machine uses.

use std::path::PathBuf;
use std::time::Duration;

use super::callbacks::{AuditTargets, Callbacks};
use super::hooks::Hook;
use super::mcp::LocalServer;
use super::mode::Mode;
use super::resumed::Resumed;
use super::routing::PermissionRouting;
use crate::json::Object;
use crate::policy::Tool;
use crate::sandbox::SandboxOptions;

#[derive(Debug)]
pub struct Settings {
    pub cwd: PathBuf,
    pub connection: Option<String>,
    pub profile: Option<String>,
    pub mode: Mode,
    pub mode_after_plan: Mode,
    pub bypass_allowed: bool,
    pub routing: PermissionRouting,
    pub callbacks: Callbacks,
    pub hooks: Vec<Hook>,
    pub has_pre_tool_use_hook: bool,
    pub audit: AuditTargets,
    pub metadata: Option<Object>,
    pub approval_timeout: Duration,
    pub initialize_timeout: Duration,
    /// The body of the `initialize` request.
    pub initialize: Object,
    /// External MCP servers that may contain secrets, and are therefore sent on stdin instead of the command line.
    pub private_servers: Option<Object>,
    pub local_servers: Vec<LocalServer>,
    pub sandbox: Option<SandboxOptions>,
    pub resumed: Option<Resumed>,
}

impl Settings {
    pub fn find_local_server(&self, key: &str) -> Option<&LocalServer> {
        self.local_servers.iter().find(|server| server.key == key)
    }

    pub fn is_in_process_tool(&self, tool: &Tool) -> bool {
        let Tool::Mcp(name) = tool else { return false };
        self.local_servers.iter().any(|server| name.starts_with(&format!("mcp__{}__", server.key)))
    }

    /// Whether `tool` is an in-process tool with `readOnlyHint`. Keys and names can contain `__`, so several tools can
    /// have the same qualified name, and each of them must have the hint.
    pub fn is_read_only_tool(&self, tool: &Tool) -> bool {
        let Tool::Mcp(name) = tool else { return false };
        let hints = self.local_servers.iter().filter_map(|server| {
            let tool_name = name.strip_prefix(&format!("mcp__{}__", server.key))?;
            server.tools.iter().find(|tool| tool.name == tool_name).map(|tool| tool.is_read_only)
        });
        hints.reduce(|left, right| left && right).unwrap_or(false)
    }

    /// Whether the session needs the outcome of each call, which costs one PostToolUse round trip per call.
    pub fn needs_call_outcomes(&self) -> bool {
        self.audit.is_enabled() || self.routing.has_prompt_tool() || self.sandbox.is_some()
    }
}
