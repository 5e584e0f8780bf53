//! Finds the paths that the mount plan depends on. This is the only stage of planning that reads the file system.

mod collector;
mod git;
mod options;
mod program;
mod resolution;
mod rules;
mod snowflake;

use std::collections::BTreeMap;
use std::path::Path;

use collector::Collector;
pub use resolution::{is_missing_error, resolve_path};

use super::config::{HostPrograms, SandboxConfig};
use super::request::Inventory;
use crate::error::Result;

/// Also returns warnings. `program` is the CLI's absolute path, and `env` is its environment.
pub fn collect_inventory(
    config: &SandboxConfig,
    program: &Path,
    host_programs: HostPrograms,
    env: &BTreeMap<String, String>,
    max_traversal_cost: usize,
) -> Result<(Inventory, Vec<String>)> {
    let mut collector = Collector::new(config, env);
    options::add_private_directories(&mut collector);
    options::add_option_paths(&mut collector)?;
    rules::add_allow_rules(&mut collector)?;
    git::add_repositories(&mut collector)?;
    let is_scripted_cli = program::add_scripted_cli_paths(&mut collector, program);
    snowflake::add_snowflake_paths(&mut collector, !is_scripted_cli)?;
    program::add_programs(&mut collector, program)?;
    rules::add_restrictions(&mut collector, max_traversal_cost)?;
    rules::add_data_directory_restrictions(&mut collector, max_traversal_cost)?;
    git::protect_nested_repositories(&mut collector)?;
    program::protect_host_programs(&mut collector, host_programs);
    Ok((collector.inventory, collector.warnings))
}
