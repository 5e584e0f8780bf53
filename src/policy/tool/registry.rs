//! The table of the CLI's tools. Supporting a new tool takes one row.

use super::spec::Capability::{
    ReadsFiles, ReadsTables, RunsCode, SearchesFiles, StartsAgent, SwitchesAccount, Uploads, WritesFiles,
};
use super::spec::InputSchema::{File, Name, Opaque, Patch, Paths, Script, Search, Text};
use super::spec::{Capability, InputSchema, ToolSpec};

/// The common prefix of the tools that manage the agent's task list, which have no rows.
pub const TASK_LIST_PREFIX: &str = "task_";

/// Notebook cells are Python code, which can also run shell commands and SQL.
const NOTEBOOK_CAPABILITIES: &[Capability] = &[RunsCode, WritesFiles, ReadsFiles, ReadsTables];
const FILE_INPUT: InputSchema = File(&["file_path", "path"]);
const CODE_INPUT: InputSchema = Text(&["code", "script"]);
const AGENT_INPUT: InputSchema = Name(&["subagent_type", "agent_type"]);

/// Generates `Tool`, `REGISTERED_TOOLS` and the constant-time `Tool::get_spec` from one table. A row under `variants`
/// has its own variant of `Tool`, for code that treats the tool specially.
macro_rules! define_tools {
    (variants { $($variant:ident => $variant_spec:expr,)* } generic { $($generic_spec:expr,)* }) => {
        /// A tool, independent of the alias that named it.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Tool {
            $($variant,)*
            /// A registered tool without a variant of its own.
            Generic(&'static ToolSpec),
            /// An MCP tool, with its full name `mcp__server__tool`.
            Mcp(String),
            /// An unregistered tool.
            Other(String),
        }

        pub static REGISTERED_TOOLS: &[Tool] = &[$(Tool::$variant,)* $(Tool::Generic(&const { $generic_spec }),)*];

        impl Tool {
            pub(super) fn get_spec(&self) -> Option<&'static ToolSpec> {
                match self {
                    $(Self::$variant => Some(&const { $variant_spec }),)*
                    Self::Generic(spec) => Some(spec),
                    Self::Mcp(_) | Self::Other(_) => None,
                }
            }
        }
    };
}

define_tools! {
    variants {
        Bash => ToolSpec::new(&["bash"], &[RunsCode], Script(&["command"]))
            .with_permission_request("Bash", "execute_command"),
        Sql => ToolSpec::new(&["sql_execute", "snowflake_sql_execute"], &[], Script(&["sql", "query", "command"]))
            .with_permission_request("SQL", "execute_command"),
        Read => ToolSpec::new(&["read"], &[ReadsFiles], FILE_INPUT).with_permission_request("Read", "file_read"),
        Write => ToolSpec::new(&["write"], &[WritesFiles], FILE_INPUT).with_permission_request("Write", "file_write"),
        Edit => ToolSpec::new(&["edit"], &[WritesFiles], FILE_INPUT).with_permission_request("Edit", "file_edit"),
        Glob => ToolSpec::new(&["glob"], &[ReadsFiles, SearchesFiles], Search(&["pattern"]))
            .with_permission_name("Glob"),
        Grep => ToolSpec::new(&["grep"], &[ReadsFiles, SearchesFiles], Search(&["glob", "include"]))
            .with_permission_name("Grep"),
        WebFetch => ToolSpec::new(&["web_fetch"], &[], Text(&["url"]))
            .with_permission_request("WebFetch", "web_access"),
        WebSearch => ToolSpec::new(&["web_search"], &[], Text(&["query"]))
            .with_permission_request("WebSearch", "web_access"),
        ApplyPatch => ToolSpec::new(&["apply_patch"], &[WritesFiles], Patch(&["input", "patch"])),
        Monitor => ToolSpec::new(&["monitor"], &[RunsCode], Script(&["command"])),
        PythonRepl => ToolSpec::new(&["python_repl"], &[RunsCode], CODE_INPUT),
        ProgrammaticToolCalling => ToolSpec::new(&["programmatic_tool_calling"], &[RunsCode], CODE_INPUT),
        AskUserQuestion => ToolSpec::new(&["ask_user_question"], &[], Opaque).with_permission_name("AskUserQuestion"),
        ExitPlanMode => ToolSpec::new(&["exit_plan_mode"], &[], Opaque).with_permission_name("ExitPlanMode"),
        EnterPlanMode => ToolSpec::new_side_effect_free(&["enter_plan_mode"]).with_permission_name("EnterPlanMode"),
    }
    generic {
        ToolSpec::new(&["notebook_actions"], NOTEBOOK_CAPABILITIES, Paths(Some("notebook_path")))
            .with_permission_name("NotebookEdit"),
        ToolSpec::new(&["notebook_execute"], NOTEBOOK_CAPABILITIES, Paths(Some("notebook_path")))
            .with_permission_name("NotebookExecute"),
        ToolSpec::new(&["skill_manage"], &[WritesFiles], Paths(None)),
        ToolSpec::new(&["curator"], &[WritesFiles], Paths(None)),
        ToolSpec::new(&["memory"], &[WritesFiles], Paths(None)),
        ToolSpec::new(&["tgrep"], &[ReadsFiles, SearchesFiles], Paths(Some("directory"))),
        ToolSpec::new(&["snowflake_create_artifact"], &[ReadsFiles, Uploads], Paths(Some("local_file_path"))),
        ToolSpec::new(&["data_diff"], &[ReadsTables], Opaque),
        ToolSpec::new(&["fdbt"], &[ReadsFiles, SearchesFiles], Paths(None)),
        ToolSpec::new(&["snowflake_connections_set_active"], &[SwitchesAccount], Opaque),
        ToolSpec::new(&["task", "agent"], &[StartsAgent], AGENT_INPUT),
        ToolSpec::new(&["spawn_teammate"], &[StartsAgent], AGENT_INPUT),
        ToolSpec::new(&["team_create"], &[StartsAgent], AGENT_INPUT),
        ToolSpec::new(&["cron_create"], &[StartsAgent], AGENT_INPUT),
        ToolSpec::new_side_effect_free(&["skill"]).with_input_schema(Name(&["command", "skill"])),
        ToolSpec::new_side_effect_free(&["tool_search"]),
        ToolSpec::new_side_effect_free(&["direct_tool_calling"]),
        ToolSpec::new_side_effect_free(&["agent_output"]),
        ToolSpec::new_side_effect_free(&["bash_output"]),
        ToolSpec::new_side_effect_free(&["kill_agent"]),
        ToolSpec::new_side_effect_free(&["kill_shell"]),
        ToolSpec::new_side_effect_free(&["list_teammates"]),
        ToolSpec::new_side_effect_free(&["send_message"]),
        ToolSpec::new_side_effect_free(&["team_delete"]),
        ToolSpec::new_side_effect_free(&["cron_list"]),
        ToolSpec::new_side_effect_free(&["cron_delete"]),
        ToolSpec::new_side_effect_free(&["system_todo_write"]),
        ToolSpec::new_side_effect_free(&["snowflake_object_search"]),
        ToolSpec::new_side_effect_free(&["snowflake_product_docs"]),
        ToolSpec::new_side_effect_free(&["snowflake_table_lookup"]),
        ToolSpec::new_side_effect_free(&["semantic_view_search"]),
        ToolSpec::new_side_effect_free(&["snowflake_multi_cortex_analyst"]),
        ToolSpec::new_side_effect_free(&["snowflake_connections_list"]),
    }
}
