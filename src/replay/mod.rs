//! `cortex-approvals replay` and `suggest`, which evaluate the calls in an audit file in bounded memory.

mod change;
mod missing_cwd;
mod pending_allows;
mod policy_cache;
mod record;
mod resolution;
mod stream;
mod suggest;
mod workers;

pub use change::Replay;
pub use suggest::RuleSuggester;
