//! Queries on a `Tool`: its names, its capabilities, and the tools that it subsumes.

use super::name::{ANY_MCP, MCP_PREFIX, is_same_name, strip_prefix_ignore_case};
use super::registry::{REGISTERED_TOOLS, TASK_LIST_PREFIX, Tool};
use super::spec::{Capability, InputSchema, ToolSpec};

impl Tool {
    /// Accepts any alias of a tool, in any case.
    pub fn from_name(name: &str) -> Self {
        if strip_prefix_ignore_case(name, MCP_PREFIX).is_some() {
            return Self::Mcp(name.to_owned());
        }
        let has_alias = |spec: &ToolSpec| {
            spec.permission_name.iter().chain(spec.runtime_ids).any(|alias| is_same_name(alias, name))
        };
        let registered = REGISTERED_TOOLS.iter().find(|tool| tool.get_spec().is_some_and(has_alias));
        registered.cloned().unwrap_or_else(|| Self::Other(name.to_owned()))
    }

    /// Yields the tools in the registry.
    pub fn iter_registered() -> impl Iterator<Item = Self> {
        REGISTERED_TOOLS.iter().cloned()
    }

    /// Returns the canonical name: the `permission_name` of a tool with its own variant, otherwise the runtime id.
    pub fn get_name(&self) -> &str {
        match self {
            Self::Mcp(name) | Self::Other(name) => name,
            Self::Generic(spec) => spec.runtime_ids[0],
            _ => self.get_spec().map_or("", |spec| spec.permission_name.unwrap_or(spec.runtime_ids[0])),
        }
    }

    /// Returns every name that the CLI can use for this tool.
    pub fn list_aliases(&self) -> Vec<&str> {
        match self {
            Self::Mcp(name) => vec![name, ANY_MCP],
            _ => self.get_permission_name().into_iter().chain(self.get_runtime_ids()).collect(),
        }
    }

    pub fn get_runtime_ids(&self) -> Vec<&str> {
        self.get_spec().map_or_else(|| vec![self.get_name()], |spec| spec.runtime_ids.to_vec())
    }

    pub(super) fn get_permission_name(&self) -> Option<&'static str> {
        self.get_spec()?.permission_name
    }

    pub(super) fn get_input_schema(&self) -> InputSchema {
        self.get_spec().map_or(InputSchema::Opaque, |spec| spec.input_schema)
    }

    /// Whether the tool is registered, an MCP tool or a task list tool. Any other tool can have any effect.
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Other(_)) || self.is_side_effect_free()
    }

    /// See `ToolSpec::is_side_effect_free`. Also true for the task list tools.
    pub fn is_side_effect_free(&self) -> bool {
        match self {
            Self::Other(name) => strip_prefix_ignore_case(name, TASK_LIST_PREFIX).is_some(),
            _ => self.get_spec().is_some_and(|spec| spec.is_side_effect_free),
        }
    }

    /// Whether public sources show that the CLI applies its permission check to this tool.
    pub fn is_permission_checked(&self) -> bool {
        matches!(self, Self::Mcp(_)) || (self.get_permission_name().is_some() && !matches!(self, Self::Generic(_)))
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.get_spec().is_some_and(|spec| spec.capabilities.contains(&capability))
    }

    /// Whether the subject is a shell command or SQL text, which is all that the tool executes.
    pub fn executes_script(&self) -> bool {
        matches!(self.get_input_schema(), InputSchema::Script(_))
    }

    /// Returns the argument keys that can hold the shell command or SQL text.
    pub fn get_script_keys(&self) -> &'static [&'static str] {
        if let InputSchema::Script(keys) = self.get_input_schema() { keys } else { &[] }
    }

    /// Returns the argument keys that can hold the name of the agent or skill to start.
    pub fn get_name_keys(&self) -> &'static [&'static str] {
        if let InputSchema::Name(keys) = self.get_input_schema() { keys } else { &[] }
    }

    pub fn accepts_path_pattern(&self) -> bool {
        use InputSchema::{File, Patch, Paths, Search};
        matches!(self.get_input_schema(), File(_) | Search(_) | Patch(_) | Paths(Some(_)))
    }

    /// Whether the call is a question or a plan, which needs an answer that no rule can supply.
    pub fn requires_answer(&self) -> bool {
        matches!(self, Self::AskUserQuestion | Self::ExitPlanMode)
    }

    /// Whether a deny or ask rule on this tool, without a pattern, also covers `other`, which has the same capability.
    pub fn subsumes_tool(&self, other: &Self) -> bool {
        // The primary file tools do not subsume each other: a deny rule on `Write` does not cover `Edit`.
        let is_secondary = matches!(other, Self::Generic(_) | Self::ApplyPatch);
        match self {
            Self::Bash => other.has_capability(Capability::RunsCode),
            Self::Sql => other.has_capability(Capability::ReadsTables),
            Self::Write | Self::Edit => is_secondary && other.has_capability(Capability::WritesFiles),
            Self::Read => (is_secondary || *other == Self::Grep) && other.has_capability(Capability::ReadsFiles),
            Self::Grep => is_secondary && other.has_capability(Capability::SearchesFiles),
            Self::Generic(spec) => spec.runtime_ids[0] == "task" && other.has_capability(Capability::StartsAgent),
            _ => false,
        }
    }

    /// Like `subsumes_tool`, for a command or name pattern. Path, domain and SQL patterns apply to every tool.
    pub fn pattern_subsumes_tool(&self, other: &Self) -> bool {
        match self {
            Self::Bash => *other == Self::Monitor,
            _ => self.has_capability(Capability::StartsAgent) && self.subsumes_tool(other),
        }
    }
}
