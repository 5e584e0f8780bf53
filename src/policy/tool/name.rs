//! Comparison of tool names.

/// The name that `can_use_tool` uses for every MCP tool.
pub const ANY_MCP: &str = "MCP";
pub const MCP_PREFIX: &str = "mcp__";

/// Compares without case and underscores, so that `ApplyPatch` equals `apply_patch`.
pub fn is_same_name(left: &str, right: &str) -> bool {
    fn iter_folded_bytes(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    iter_folded_bytes(left).eq(iter_folded_bytes(right))
}

pub fn strip_prefix_ignore_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The tools that an `Edit` allow rule in a settings file covers.
pub const EDIT_TOOL_NAMES: [&str; 3] = ["Edit", "Write", "apply_patch"];
