//! Declarative descriptions of programs: their options, operands and attributes. `loader.rs` documents the format.

mod attribute;
mod cache_variables;
mod keyword;
mod loader;
mod program_name;
mod role;
mod spec;
mod table;
mod version_queries;

pub use attribute::{Attribute, Attributes};
pub use cache_variables::{CacheContents, find_cache_contents};
pub use program_name::normalize_program_name;
pub use role::ArgumentRole;
pub use spec::{CommandSpec, OptionSideEffect, OptionSpec};
#[cfg(test)]
pub use table::list_specs;
pub use table::{find_spec, get_unknown_spec};
pub use version_queries::is_version_query;
#[cfg(all(test, target_os = "linux"))]
pub use version_queries::iter_version_queries;
