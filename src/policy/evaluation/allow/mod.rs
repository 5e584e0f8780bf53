//! Allow rules. Together they must cover every subject of a call.

mod call;
mod context;
mod no_match;
mod outside_write;
mod package_selection;
mod path;
mod protected_operand;
mod protected_path;
mod recursive;
mod shell;
mod shell_pattern;
pub mod sql;

pub use call::match_allow_rules;
pub use context::{AllowMatch, ProtectedPaths};
pub use no_match::NoMatch;
pub use package_selection::list_unselected_fields;
pub use path::allows_path;
pub use recursive::{is_protected_read_allowed, overrides_protected_list};
