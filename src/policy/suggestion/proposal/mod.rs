//! The allow rules that `cortex-approvals suggest` can propose for a settings file. They outlive a session, and no
//! approver sees the calls that they allow, so they are more conservative than a handler's suggestions.

mod clause;
mod conflicts;
mod path;
mod requirement;
mod shell;
mod sql;
mod tool;

pub use clause::{Breadth, Clause};
pub use conflicts::{ProposedRules, find_conflicts};
pub use requirement::list_clauses;
