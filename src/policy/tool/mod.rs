//! Parses a tool name and its JSON input into a `Call`.

mod call;
mod identity;
mod name;
mod patch;
mod path_arguments;
mod recorded;
mod registry;
mod session_scope;
mod spec;
mod sql_arguments;

pub use call::{Call, Connection, is_permission_form};
pub use name::{ANY_MCP, EDIT_TOOL_NAMES, MCP_PREFIX, is_same_name, strip_prefix_ignore_case};
pub use recorded::{Incompleteness, RecordedCall, RecordedDetails, build_input_with_subject};
pub use registry::Tool;
pub use session_scope::{SessionScope, TOOL_OUTPUT_DIRECTORY};
pub use spec::Capability;
