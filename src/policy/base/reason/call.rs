//! The reasons that a call's input does not determine all of its targets.

use crate::policy::base::excerpt::Excerpt;
use crate::policy::base::limits::MAX_ARGUMENT_DEPTH;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallIncompleteReason {
    #[error("its input has no `{key}` argument")]
    MissingArgument { key: &'static str },
    #[error("its `{key}` argument is not a string")]
    NonStringArgument { key: &'static str },
    #[error("its input has the argument {}, whose effect is unknown", Excerpt(.key))]
    UnknownArgument { key: String },
    #[error("its input has different values in {keys}")]
    ConflictingArguments { keys: String },
    #[error("its arguments are nested more than {MAX_ARGUMENT_DEPTH} levels deep")]
    ArgumentDepth,
    #[error("the arguments of `{tool_name}` do not specify the files that it writes")]
    UnspecifiedFiles { tool_name: String },
    #[error("its `{key}` argument {} can match paths outside the search directory", Excerpt(.filter))]
    FilterEscapesRoot { key: &'static str, filter: String },
    #[error("its patch has the unsupported header {}", Excerpt(.0))]
    UnsupportedPatchHeader(String),
    #[error("the header {} in its patch has no path", Excerpt(.0))]
    PatchHeaderWithoutPath(String),
    #[error("its patch has no `*** Add File:`, `*** Update File:` or `*** Delete File:` header")]
    PatchWithoutPaths,
    #[error("the first line of its `resource` argument, {}, is not the name of an MCP tool", Excerpt(.0))]
    InvalidMcpToolName(String),
    #[error("its input has arguments other than `action` and `resource`, so `resource` does not identify the MCP tool")]
    UnverifiedMcpToolName,
    #[error("its MCP arguments, which can contain SQL, are missing, malformed or encoded too deeply")]
    MalformedMcpArguments,
    #[error("the `unclear` field of its audit record marks its arguments as incompletely parsed")]
    RecordedAsIncomplete,
}
