//! The session state that the verdict on a call depends on, in addition to the rules.

/// The CLI stores a tool's long output in `cache/tool_outputs/<session id>` in its data directory.
pub const TOOL_OUTPUT_DIRECTORY: &str = "tool_outputs";

/// Each field is empty unless it can affect the call, so that equal scopes can share a cached verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SessionScope {
    /// The session whose stored tool output the call can read without a rule.
    pub session_id: Option<String>,
    /// The directories other than `cwd` in which the shell can start the command. `None` is an unknown directory.
    pub shell_directories: Vec<Option<String>>,
}

impl SessionScope {
    /// `subject` is that of the call, and so has its command or its main path.
    pub fn new(subject: &str, session_id: Option<&str>, shell_directories: Vec<Option<String>>) -> Self {
        let is_relevant = subject.contains(TOOL_OUTPUT_DIRECTORY)
            || shell_directories.iter().flatten().any(|directory| directory.contains(TOOL_OUTPUT_DIRECTORY));
        // The id becomes one component of a path pattern.
        let is_valid =
            |id: &&str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        Self { session_id: session_id.filter(|id| is_relevant && is_valid(id)).map(str::to_owned), shell_directories }
    }
}
