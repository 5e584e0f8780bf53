//! Every limit and cost of the rule engine, by stage.

mod call;
mod fs;
mod git;
mod rules;
mod settings;
mod shell;
mod sql;
mod syntax;
mod traversal;
mod writes;

pub use call::*;
pub use fs::*;
pub use git::*;
pub use rules::*;
pub use settings::*;
pub use shell::*;
pub use sql::*;
pub use syntax::*;
pub use traversal::*;
pub use writes::*;
