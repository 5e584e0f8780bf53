//! The reason that an analysis can omit effects of a call.

use super::call::CallIncompleteReason;
use super::limit::LimitExceeded;
use super::shell::ShellIncompleteReason;
use super::sql::SqlIncompleteReason;
use crate::policy::base::excerpt::Excerpt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IncompleteReason {
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
    #[error(transparent)]
    Call(#[from] CallIncompleteReason),
    #[error(transparent)]
    Shell(#[from] ShellIncompleteReason),
    #[error(transparent)]
    Sql(#[from] SqlIncompleteReason),
    #[error("URL parsers disagree about the host of {}", Excerpt(.0))]
    AmbiguousHost(String),
    #[error("{} is not an http or https URL", Excerpt(.0))]
    UnsupportedUrl(String),
    #[error("the program of {} is computed at run time", Excerpt(.0))]
    DynamicProgram(String),
    #[error("a host in {} is computed at run time", Excerpt(.0))]
    DynamicHost(String),
    #[error("the path {} cannot be resolved", Excerpt(.0))]
    UnresolvedPath(String),
    #[error("its input does not name the agent or skill that it starts")]
    MissingStartedName,
}
