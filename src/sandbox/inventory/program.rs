//! The CLI's and the SDK's own files, and the files that other programs need from a private directory.

use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::resolution::{read_file_prefix, resolve_path};
use crate::error::Result;
use crate::sandbox::config::HostPrograms;
use crate::sandbox::request::Origin;

/// With systemd-resolved or NetworkManager, this is a symlink into `/run`.
const RESOLVER_CONFIGURATION: &str = "/etc/resolv.conf";
/// The start of the launcher that `js/testing/index.ts` writes. A JSON array of the paths that it runs ends the line.
const SCRIPTED_CLI_HEADER: &str = "#!/bin/sh\n# scripted-cortex ";
const SCRIPTED_CLI_JOURNAL: &str = "journal.jsonl";
const MAX_HEADER_BYTES: u64 = 16 * 1024;
const ADDON_DIRECTORY: &str = "native";
const JAVASCRIPT_DIRECTORY: &str = "dist";
const MODULE_DIRECTORY: &str = "node_modules";

pub fn add_programs(collector: &mut Collector, program: &Path) -> Result<()> {
    let search_path = collector.get_variable("PATH").unwrap_or_default();
    let directories = std::env::split_paths(search_path).filter(|directory| directory.is_absolute());
    for path in directories.chain([PathBuf::from(RESOLVER_CONFIGURATION)]) {
        // `npm run` puts the project's `node_modules/.bin` on `PATH`, and it can be a symlink into `/run`.
        if resolve_path(&path).is_ok_and(|resolution| collector.find_untrusted_symlink(&resolution).is_none()) {
            collector.add_optional_path(&path, Origin::Dependency);
        }
    }
    for path in &collector.config.plugin_directories {
        add_cli_dependency(collector, "the plugin", path)?;
    }
    let real_path = add_cli_dependency(collector, "the CLI", program)?;
    // A directory that contains `cwd` or a home directory is not an installation directory.
    if let Some(directory) = real_path.as_deref().and_then(Path::parent)
        && !collector.contains_home_directory(directory)
        && !collector.inventory.cwd.starts_with(directory)
    {
        collector.add_optional_path(directory, Origin::CliDependency);
    }
    Ok(())
}

/// Keeps `path` read-only. Makes it visible, and returns its real path, unless the repository selects its target.
fn add_cli_dependency(collector: &mut Collector, description: &str, path: &Path) -> Result<Option<PathBuf>> {
    collector.add_restriction(path, Origin::Configuration)?;
    let Ok(resolution) = resolve_path(path) else { return Ok(None) };
    let Some(symlink) = collector.find_untrusted_symlink(&resolution) else {
        return Ok(collector.add_optional_path(path, Origin::CliDependency));
    };
    let description = format!("{description} {path:?} resolves through the symlink {symlink:?}");
    collector.add_untrusted_path(resolution.real_path, description);
    Ok(None)
}

/// Returns whether `program` is the scripted CLI.
pub fn add_scripted_cli_paths(collector: &mut Collector, program: &Path) -> bool {
    let Ok(real_path) = program.canonicalize() else { return false };
    let Some(dependencies) = parse_scripted_cli_header(&real_path) else { return false };
    for path in dependencies.iter().filter(|path| path.is_absolute()) {
        collector.add_optional_path(path, Origin::CliDependency);
    }
    let journal = real_path.with_file_name(SCRIPTED_CLI_JOURNAL);
    if journal.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        collector.add_optional_path(&journal, Origin::CliData);
    }
    true
}

/// Keeps the runtime and the SDK's package read-only, because their code runs outside the sandbox. Must follow the
/// traversal.
pub fn protect_host_programs(collector: &mut Collector, HostPrograms { runtime, addon }: HostPrograms) {
    let mut paths = vec![runtime.to_owned(), addon.to_owned()];
    // The reaper inherits the host's library search path.
    paths.extend(std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default()));
    let package = addon.parent().filter(|directory| directory.ends_with(ADDON_DIRECTORY)).and_then(Path::parent);
    if let Some(package) = package.and_then(|directory| directory.canonicalize().ok()) {
        paths.extend([ADDON_DIRECTORY, JAVASCRIPT_DIRECTORY].map(|name| package.join(name)));
        // Node reports only the real path of a package, so the symlinks of pnpm and `npm link` are searched for.
        let is_module_directory = |path: &&PathBuf| path.ends_with(MODULE_DIRECTORY);
        let module_directories = collector.inventory.watched_directories.keys().filter(is_module_directory).cloned();
        let root_module_directories = collector.traversal_roots.iter().map(|root| root.join(MODULE_DIRECTORY));
        let links = module_directories.chain(root_module_directories).map(|path| path.join(env!("CARGO_PKG_NAME")));
        let is_package = |link: &PathBuf| link.is_dir() && link.canonicalize().is_ok_and(|target| target == package);
        paths.extend(links.filter(is_package).map(|link| link.join(ADDON_DIRECTORY)));
        // The package directory contains `cwd` in a clone of the SDK, and can contain it in a bundled application.
        if !collector.list_paths(Origin::is_write_grant).iter().any(|path| path.starts_with(&package)) {
            paths.push(package);
        }
    }
    for path in paths.iter().filter(|path| path.is_absolute()) {
        collector.add_optional_path(path, Origin::Configuration);
    }
}

fn parse_scripted_cli_header(program: &Path) -> Option<Vec<PathBuf>> {
    let text = read_file_prefix(program, MAX_HEADER_BYTES)?;
    serde_json::from_str(text.strip_prefix(SCRIPTED_CLI_HEADER)?.lines().next()?).ok()
}
