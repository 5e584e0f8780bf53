//! The rules that would allow a call, and the narrower call that the existing rules allow.

mod call;
mod command_text;
mod cover;
mod exclusions;
mod path;
mod prefix_table;
pub mod proposal;
mod retry;
mod shell;
pub mod sql;
mod suggestions;
mod visited_names;

pub use call::suggest_rules;
pub use cover::RuleCache;
pub use retry::RetryPlanner;
