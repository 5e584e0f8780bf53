//! The columns of the tool registry.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    RunsCode,
    WritesFiles,
    ReadsFiles,
    SearchesFiles,
    ReadsTables,
    /// Stores data in the Snowflake account.
    Uploads,
    SwitchesAccount,
    StartsAgent,
}

/// The argument keys under which the CLI's versions pass one value. The first is the documented key.
pub type Keys = &'static [&'static str];

/// The arguments of a tool that rules match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputSchema {
    /// Rules match the tool by its name only.
    Opaque,
    /// A shell command or SQL text, which is all that the tool executes.
    Script(Keys),
    /// A URL, a search query, or code in a language that is not analysed.
    Text(Keys),
    /// The path of one file.
    File(Keys),
    /// A root directory in `path`, and globs under these keys that filter the files.
    Search(Keys),
    /// Text in the `apply_patch` format.
    Patch(Keys),
    /// The name of an agent or a skill.
    Name(Keys),
    /// The arguments are only partly documented, so any of them can be a path. The key is that of the main path.
    Paths(Option<&'static str>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct ToolSpec {
    /// The tool's names in `tool_use` events. The first is canonical.
    pub runtime_ids: &'static [&'static str],
    /// The tool's name in `can_use_tool` requests, if it is known.
    pub permission_name: Option<&'static str>,
    /// The `action` in its `can_use_tool` requests, if it is known.
    pub permission_action: Option<&'static str>,
    pub capabilities: &'static [Capability],
    pub input_schema: InputSchema,
    /// Whether it only updates the agent's own state, queries metadata, or wraps calls that are evaluated separately.
    pub is_side_effect_free: bool,
}

impl ToolSpec {
    pub const fn new(runtime_ids: Keys, capabilities: &'static [Capability], input_schema: InputSchema) -> Self {
        Self {
            runtime_ids,
            permission_name: None,
            permission_action: None,
            capabilities,
            input_schema,
            is_side_effect_free: false,
        }
    }

    pub const fn new_side_effect_free(runtime_ids: Keys) -> Self {
        Self { is_side_effect_free: true, ..Self::new(runtime_ids, &[], InputSchema::Opaque) }
    }

    pub const fn with_input_schema(self, input_schema: InputSchema) -> Self {
        Self { input_schema, ..self }
    }

    pub const fn with_permission_name(self, name: &'static str) -> Self {
        Self { permission_name: Some(name), ..self }
    }

    pub const fn with_permission_request(self, name: &'static str, action: &'static str) -> Self {
        Self { permission_action: Some(action), ..self.with_permission_name(name) }
    }
}
