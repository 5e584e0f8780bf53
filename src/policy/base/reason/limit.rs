//! The size limit that a call exceeds.

use crate::policy::base::limits::{MAX_COMMANDS, MAX_DEPTH, MAX_OPTIONS, MAX_PATHS, MAX_TEXT_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitExceeded {
    #[error("it is longer than {} MiB", MAX_TEXT_BYTES >> 20)]
    TextLength,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("it has more than {MAX_COMMANDS} commands")]
    CommandCount,
    #[error("a command has more than {MAX_OPTIONS} options")]
    OptionCount,
    #[error("it names more than {MAX_PATHS} paths")]
    PathCount,
    #[error("its expansions exceed the size limit")]
    ExpansionSize,
}
