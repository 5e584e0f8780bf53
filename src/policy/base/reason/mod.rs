//! Typed causes of a verdict. Each `Display` implementation produces a lowercase clause that names the cause and value.

mod call;
mod incomplete;
mod limit;
mod shell;
mod shell_syntax;
mod sql;
mod traversal;

pub use call::*;
pub use incomplete::IncompleteReason;
pub use limit::LimitExceeded;
pub use shell::*;
pub use shell_syntax::{ShellSyntaxError, SourceExcerpt, UnsupportedSyntax, UnsupportedSyntaxKind};
pub use sql::*;
pub use traversal::TraversalError;
