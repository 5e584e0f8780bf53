//! The reason that the files of a recursive read cannot all be determined.

use crate::policy::base::excerpt::Excerpt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TraversalError {
    #[error("its directory tree exceeds the traversal limit")]
    BudgetExceeded,
    #[error("the directory {} cannot be read", Excerpt(.0))]
    UnreadableDirectory(String),
    #[error("{} is not a readable regular file within the size limit", Excerpt(.0))]
    UnreadableFile(String),
    #[error("{} is malformed", Excerpt(.0))]
    MalformedFile(String),
    #[error("the path {} cannot be resolved", Excerpt(.0))]
    UnresolvedPath(String),
    #[error("the symlink {} points to one of its own ancestors", Excerpt(.0))]
    SymlinkLoop(String),
    #[error("{} is inside a bare repository, whose files have no paths to match", Excerpt(.0))]
    BareRepository(String),
    #[error("the files that {} selects cannot be determined", Excerpt(.0))]
    UnsupportedArgument(String),
    #[error("the archive of {} can contain any file of the project", Excerpt(.0))]
    UnknownMembers(String),
}
