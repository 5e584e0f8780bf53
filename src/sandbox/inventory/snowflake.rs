//! The CLI's data directory, its connection files, and the keys that they name.

use std::fs::DirBuilder;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::collector::Collector;
use super::resolution::{read_file_prefix, resolve_path};
use crate::error::Result;
use crate::sandbox::config::create_path_error;
use crate::sandbox::request::Origin;

const CONNECTION_FILES: [&str; 2] = ["connections.toml", "config.toml"];
const MAX_CONNECTION_FILE_BYTES: u64 = 1 << 20;
/// The connection parameters whose value is the path of a credential.
const KEY_PARAMETERS: [&str; 3] = ["private_key_file", "private_key_path", "token_file_path"];
/// The entries of the data directory that select the CLI's permissions, or the programs that it runs.
const CONFIGURATION_ENTRIES: [&str; 6] =
    ["settings.json", "hooks.json", "mcp.json", "permissions.json", "plugins", "hooks"];

/// The CLI cannot create its data directory in a read-only parent, so `creates_data_directory` does that first.
pub fn add_snowflake_paths(collector: &mut Collector, creates_data_directory: bool) -> Result<()> {
    let config = collector.config;
    let get_directory = |variable| collector.get_variable(variable).map(|value| config.make_absolute(value));
    let relocated_home = get_directory("SNOWFLAKE_HOME");
    let snowflake_home = relocated_home.clone().unwrap_or_else(|| config.make_absolute("~/.snowflake"));
    let data_directory = get_directory("CORTEX_HOME").unwrap_or_else(|| snowflake_home.join("cortex"));
    // Snowflake's connectors use this directory if `~/.snowflake` does not exist.
    let fallback_home =
        get_directory("XDG_CONFIG_HOME").unwrap_or_else(|| config.make_absolute("~/.config")).join("snowflake");

    reject_untrusted_symlink(collector, "the Snowflake directory", &snowflake_home)?;
    reject_untrusted_symlink(collector, "the CLI's data directory", &data_directory)?;
    if creates_data_directory && let Err(error) = create_private_directory(&data_directory) {
        let directory = data_directory.display();
        collector
            .warnings
            .push(format!("The CLI's data directory {directory} cannot be created for the sandbox: {error}."));
    }
    if let Some(real_path) = collector.add_optional_path(&data_directory, Origin::CliData) {
        // The protected list does not apply below the data directory.
        if config.home_directories.iter().chain([&collector.inventory.cwd]).any(|path| path.starts_with(&real_path)) {
            let cause = format!(
                "the CLI's data directory {} contains cwd or the home directory. Set CORTEX_HOME to a separate directory",
                real_path.display()
            );
            return Err(create_path_error("sandbox", cause));
        }
        for entry in CONFIGURATION_ENTRIES {
            collector.add_restriction(&data_directory.join(entry), Origin::Configuration)?;
        }
    }
    let real_home = collector.add_optional_path(&snowflake_home, Origin::CliDependency);
    let traversal_root = real_home.filter(|directory| !collector.contains_home_directory(directory));
    collector.traversal_roots.extend(traversal_root);

    let mut key_paths: Vec<_> =
        collector.iter_variables().filter(|(name, _)| is_key_variable(name)).map(|(_, path)| path.to_owned()).collect();
    let mut untrusted_key_paths = Vec::new();
    for directory in [snowflake_home].into_iter().chain(relocated_home.is_none().then_some(fallback_home)) {
        for file in CONNECTION_FILES.map(|name| directory.join(name)) {
            // A file that does not exist is monitored, because a created one could name any file as a key.
            collector.add_restriction(&file, Origin::Configuration)?;
            if let Some(text) = read_file_prefix(&file, MAX_CONNECTION_FILE_BYTES) {
                reject_untrusted_symlink(collector, "the connection file", &file)?;
                let real_path = collector.add_optional_path(&file, Origin::Connection);
                let mut named_paths = Vec::new();
                collect_key_paths(DeTable::parse_recoverable(&text).0.get_ref(), &mut named_paths);
                if real_path.is_some_and(|path| !collector.is_untrusted(&path)) {
                    key_paths.extend(named_paths);
                } else {
                    untrusted_key_paths.extend(named_paths.into_iter().map(|path| (path, file.clone())));
                }
            }
        }
    }
    for key_file in key_paths.iter().map(|path| config.make_absolute(path)).filter(|path| path.is_file()) {
        reject_untrusted_symlink(collector, "the key file", &key_file)?;
        collector.add_optional_path(&key_file, Origin::Connection);
    }
    for (key_path, connection_file) in untrusted_key_paths {
        if let Some(real_path) = config.make_absolute(&key_path).canonicalize().ok().filter(|path| path.is_file()) {
            collector
                .add_untrusted_path(real_path, format!("the key file {key_path:?} is named in {connection_file:?}"));
        }
    }
    Ok(())
}

/// The CLI's paths take precedence over restrictions, so the repository or the agent must not select their targets.
fn reject_untrusted_symlink(collector: &Collector, description: &str, path: &Path) -> Result<()> {
    let Ok(resolution) = resolve_path(path) else { return Ok(()) };
    let Some(symlink) = collector.find_untrusted_symlink(&resolution) else { return Ok(()) };
    let cause = format!(
        "{description} {} resolves through the symlink {}, which the repository or the agent controls. If its \
         target {} is intended, configure that path instead",
        path.display(),
        symlink.display(),
        resolution.real_path.display()
    );
    Err(create_path_error("sandbox", cause))
}

fn create_private_directory(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Matches `SNOWFLAKE_PRIVATE_KEY_FILE` and `SNOWFLAKE_CONNECTIONS_DEV_PRIVATE_KEY_FILE`.
fn is_key_variable(name: &str) -> bool {
    name.starts_with("SNOWFLAKE_")
        && KEY_PARAMETERS.iter().any(|parameter| name.to_ascii_lowercase().ends_with(parameter))
}

/// The parser's nesting limit bounds the recursion.
fn collect_key_paths(table: &DeTable, key_paths: &mut Vec<String>) {
    for (key, value) in table {
        match value.get_ref() {
            DeValue::Table(nested_table) => collect_key_paths(nested_table, key_paths),
            DeValue::String(path) if KEY_PARAMETERS.contains(&&**key.get_ref()) => key_paths.push(path.to_string()),
            _ => {}
        }
    }
}
