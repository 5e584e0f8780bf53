//! A `Call` to facts: its commands, file accesses, hosts and SQL. This stage reads no rules.

mod aliased_reads;
mod call;
mod effect;
mod effect_list;
mod search_tool;
pub mod shell;
pub mod sql;
mod url;

pub use call::{CallAnalysis, CommandId, SqlAnalysis};
pub use effect::{Action, Effect};
pub use effect_list::list_effects;
pub use url::{ParsedUrl, normalize_host};
