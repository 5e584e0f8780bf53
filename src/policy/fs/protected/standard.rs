//! Protected paths at their standard locations: in projects, in home directories, in `/etc` and in `/proc`.
//!
//! Every `path` and `root` parameter is an element of `ResolvedPath::aliases`.

use super::locations::{Locations, READ_LOCATIONS, WRITE_LOCATIONS, can_be_in_home_entry};
use super::names::{classify_credential_file, is_snowflake_credential_file};
use crate::policy::base::Platform;
use crate::policy::fs::access::AccessKind;
use crate::policy::fs::cache::FileSystemCache;
use crate::policy::fs::environment::Environment;
use crate::policy::fs::file_system::FileKind;
use crate::policy::fs::path::{contains_path, get_file_name, strip_directory_prefix};

/// At any depth, these directories contain the agent's settings, hooks and skills.
const AGENT_DIRECTORIES: [&str; 3] = [".cortex", ".claude", ".snowflake"];
/// At any depth, these entries configure commands that run later.
const COMMAND_CONFIGURATION_NAMES: [&str; 2] = [".git", ".mcp.json"];
/// Each subdirectory of this directory is a Git worktree of the project.
const WORKTREES_PREFIX: &str = "/.claude/worktrees/";
const PROGRAM_EXTENSIONS: [&str; 5] = [".exe", ".cmd", ".bat", ".com", ".ps1"];

/// In a hidden directory of a home directory, agents and package managers store their tokens under this name.
const TOKEN_FILE_NAME: &str = "auth.json";

/// If `path` is write-protected, returns the name that a rule must mention to allow writing it.
pub fn find_write_protected_name<'a>(path: &'a str, environment: &Environment) -> Option<&'a str> {
    let is_log_file = || environment.log_files.iter().flat_map(|log| &log.aliases).any(|log| contains_path(log, path));
    // On Windows, a program is also found with an extension such as `.cmd`.
    let is_program_suffix = |suffix: &str| {
        suffix.is_empty() || (environment.platform == Platform::Windows && PROGRAM_EXTENSIONS.contains(&suffix))
    };
    let is_cli_program = || {
        let mut programs = environment.cli_programs.iter().flat_map(|program| &program.aliases);
        programs.any(|program| path.strip_prefix(program).is_some_and(is_program_suffix))
    };
    find_configuration_segment(strip_unprotected_ancestors(path, environment))
        .or_else(|| find_location(path, &WRITE_LOCATIONS, environment))
        .or_else(|| (is_log_file() || is_cli_program()).then(|| get_file_name(path)))
}

/// If `path` is read-protected for an access of `kind`, returns the name that a rule must mention to allow it.
pub fn find_read_protected_name(path: &str, kind: AccessKind, environment: &Environment) -> Option<&'static str> {
    if let Some(entry) = find_location(path, &READ_LOCATIONS, environment) {
        // A rule on `~/.snowflake` names Snowflake's own files, but not the credentials in the CLI's data directory.
        return Some(match entry.strip_prefix(".snowflake/") {
            Some(data_entry) if data_entry.starts_with("cortex/") => data_entry,
            Some(_) => ".snowflake",
            None => entry,
        });
    }
    let is_in_hidden_home_directory = || {
        iter_home_relative_paths(path, environment).any(|relative_path| relative_path.starts_with('.'))
            && !is_in_project(path, environment)
    };
    match get_file_name(path) {
        _ if kind == AccessKind::Metadata => None,
        "environ" if path.starts_with("/proc/") => Some("environ"),
        "config.toml" if path.ends_with("/.snowflake/config.toml") => Some(".snowflake"),
        TOKEN_FILE_NAME if is_in_hidden_home_directory() => Some(TOKEN_FILE_NAME),
        name if path.contains("/.snowflake/") && is_snowflake_credential_file(name) => Some(".snowflake"),
        name => classify_credential_file(name),
    }
}

/// Yields the names that are protected from writes in any directory.
pub fn iter_write_protected_names() -> impl Iterator<Item = &'static str> {
    AGENT_DIRECTORIES.into_iter().chain(COMMAND_CONFIGURATION_NAMES)
}

/// Yields the paths at fixed locations that are protected from an access of `kind`.
pub fn iter_protected_paths(kind: AccessKind, environment: &Environment) -> impl Iterator<Item = String> {
    let (locations, is_write) = (get_locations(kind), kind == AccessKind::Write);
    let home_entries =
        move || locations.iter_home_entries().chain(AGENT_DIRECTORIES.into_iter().filter(move |_| is_write));
    let home_paths = (environment.home_directories.iter())
        .flat_map(move |home| home_entries().map(|entry| [&home.real, "/", entry].concat()));
    let session_paths = environment.log_files.iter().chain(&environment.cli_programs).filter(move |_| is_write);
    home_paths
        .chain(locations.system_paths.iter().map(|&path| path.to_owned()))
        .chain(session_paths.map(|path| path.real.clone()))
}

/// Whether a recursive access of `kind` that starts at `root` includes a protected directory.
pub fn contains_protected_paths(root: &str, kind: AccessKind, fs_cache: &FileSystemCache) -> bool {
    let environment = fs_cache.environment;
    let locations = get_locations(kind);
    let is_present = |path: &str| fs_cache.get_file_kind(path) != Some(FileKind::Missing);
    // A subdirectory such as `~/.config` is protected only if a protected entry exists inside it.
    let contains_home_entry = |home: &String| {
        let Some(relative_root) = strip_directory_prefix(home, root).and_then(|rest| rest.strip_prefix('/')) else {
            return contains_path(root, home);
        };
        let is_included = |entry: &str| contains_path(relative_root, entry) && is_present(&format!("{home}/{entry}"));
        relative_root == ".snowflake" || locations.iter_home_entries().any(is_included)
    };
    let contains_system_path =
        |path: &&str| contains_path(strip_private_prefix(root, environment), path) && is_present(path);
    if root.is_empty()
        || locations.system_paths.iter().any(contains_system_path)
        || environment.home_directories.iter().flat_map(|home| &home.aliases).any(contains_home_entry)
    {
        return true;
    }
    if kind == AccessKind::Write {
        let session_paths = environment.log_files.iter().chain([&environment.cwd]);
        let mut programs = environment.cli_programs.iter().flat_map(|program| &program.aliases);
        session_paths.flat_map(|path| &path.aliases).any(|path| contains_path(root, path))
            || programs.any(|program| contains_path(root, program) && is_present(program))
    } else {
        // Each process directory and each task directory contains an `environ` file.
        strip_directory_prefix("/proc", root)
            .is_some_and(|rest| rest.matches('/').count() < 2 || rest.contains("/task"))
    }
}

/// Removes the leading segments of `path` that cannot make it write-protected: the directory of the CLI's plans, or
/// the ancestors of `cwd`, because a project can be a worktree inside `.claude/worktrees`.
fn strip_unprotected_ancestors<'a>(path: &'a str, environment: &Environment) -> &'a str {
    let mut cortex_homes = environment.cortex_homes.iter().flat_map(|directory| &directory.aliases);
    let plan_path = cortex_homes.find_map(|home| strip_directory_prefix("/plans", strip_directory_prefix(home, path)?));
    plan_path.unwrap_or_else(|| {
        let cwd_name_offset =
            environment.strip_cwd_alias_prefix(path).and_then(|rest| path[..path.len() - rest.len()].rfind('/'));
        let is_in_snowflake_home =
            iter_home_relative_paths(path, environment).any(|relative_path| contains_path(".snowflake", relative_path));
        &path[cwd_name_offset.filter(|_| !is_in_snowflake_home).unwrap_or(0)..]
    })
}

fn find_configuration_segment(path: &str) -> Option<&'static str> {
    let mut rest = path;
    while let Some((_, after_slash)) = rest.split_once('/') {
        // The files of a worktree are protected like those of any project.
        if let Some(worktree_path) = rest.strip_prefix(WORKTREES_PREFIX)
            && let Some(slash_offset) = worktree_path.find('/')
        {
            rest = &worktree_path[slash_offset..];
            continue;
        }
        let segment = after_slash.split('/').next().unwrap_or_default();
        rest = &after_slash[segment.len()..];
        let is_plan = contains_path("/plans", rest) || contains_path("/cortex/plans", rest);
        let agent_directories = AGENT_DIRECTORIES.iter().filter(|_| !is_plan);
        if let Some(name) = agent_directories.chain(&COMMAND_CONFIGURATION_NAMES).find(|&&name| name == segment) {
            return Some(name);
        }
    }
    None
}

fn get_locations(kind: AccessKind) -> &'static Locations {
    if kind == AccessKind::Write { &WRITE_LOCATIONS } else { &READ_LOCATIONS }
}

/// Returns the entry of `locations` that contains `path`, without a leading slash.
fn find_location(path: &str, locations: &Locations, environment: &Environment) -> Option<&'static str> {
    let system_path = strip_private_prefix(path, environment);
    let system_entry = locations.system_paths.iter().find(|entry| contains_path(entry, system_path));
    system_entry.map(|entry| &entry[1..]).or_else(|| {
        iter_home_relative_paths(path, environment)
            .filter(|relative_path| can_be_in_home_entry(relative_path))
            .find_map(|relative_path| locations.iter_home_entries().find(|entry| contains_path(entry, relative_path)))
    })
}

/// On macOS, `/etc` is a symlink to `/private/etc`.
fn strip_private_prefix<'a>(path: &'a str, environment: &Environment) -> &'a str {
    strip_directory_prefix("/private", path).filter(|_| environment.platform == Platform::MacOs).unwrap_or(path)
}

/// Yields `path` relative to each alias of the agent's and the host's home directory that contains it.
fn iter_home_relative_paths<'a>(path: &'a str, environment: &Environment) -> impl Iterator<Item = &'a str> {
    let homes = environment.home_directories.iter().flat_map(|home| &home.aliases);
    homes.filter_map(move |home| strip_directory_prefix(home, path)?.strip_prefix('/'))
}

/// Whether `path` is inside `cwd`, and `cwd` is not a home directory or an ancestor of one.
fn is_in_project(path: &str, environment: &Environment) -> bool {
    environment.strip_cwd_alias_prefix(path).is_some()
        && !environment.home_directories.iter().any(|home| contains_path(&environment.cwd.real, &home.real))
}
