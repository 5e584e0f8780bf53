//! The directories and variables of the session that a policy applies to.

use std::path::{Path, PathBuf};

use super::file_system::FileSystem;
use super::metered::MeteredFileSystem;
use super::path::{contains_path, normalize_path, strip_directory_prefix};
use super::resolve::resolve_symlinks;
use super::resolved_path::ResolvedPath;
use crate::policy::base::limits::MAX_LOOKUPS;
use crate::policy::base::{Platform, has_drive};

/// The variables that locate ripgrep's configuration and Git's global ignore file.
pub const TRAVERSAL_VARIABLES: [&str; 4] =
    ["RIPGREP_CONFIG_PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];

/// Every path is absolute.
#[derive(Debug, Default)]
pub struct EnvironmentConfig {
    pub cwd: PathBuf,
    /// The agent's home directory, to which `~` in a call expands, followed by the host's.
    pub home_directories: Vec<PathBuf>,
    pub additional_directories: Vec<PathBuf>,
    /// The values of `SNOWFLAKE_HOME`, which replaces `~/.snowflake`.
    pub snowflake_homes: Vec<PathBuf>,
    /// The values of `CORTEX_HOME`, which replaces `~/.snowflake/cortex`.
    pub cortex_homes: Vec<PathBuf>,
    /// The session's audit log and wire log.
    pub log_files: Vec<PathBuf>,
    /// The paths from which this session or a later one can start the CLI.
    pub cli_programs: Vec<PathBuf>,
    /// The names of the variables in the agent's environment.
    pub exported_variables: Vec<String>,
    /// The name and the value of each of `TRAVERSAL_VARIABLES` that is set in the agent's environment.
    pub variables: Vec<(&'static str, String)>,
}

/// An `EnvironmentConfig` whose paths are resolved.
#[derive(Debug)]
pub struct Environment {
    pub platform: Platform,
    pub file_system: &'static dyn FileSystem,
    pub cwd: ConfiguredPath,
    pub home_directories: Vec<ConfiguredPath>,
    additional_directories: Vec<ConfiguredPath>,
    pub(super) snowflake_homes: Vec<ConfiguredPath>,
    /// The values of `CORTEX_HOME`, and the `cortex` subdirectory of each of `snowflake_homes`.
    pub(super) cortex_homes: Vec<ConfiguredPath>,
    pub(super) log_files: Vec<ConfiguredPath>,
    pub(super) cli_programs: Vec<ConfiguredPath>,
    exported_variables: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

/// A path from `EnvironmentConfig`, resolved once.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfiguredPath {
    pub written: String,
    /// Equals `written` if resolution failed.
    pub real: String,
    /// `real` and `written`, folded like `ResolvedPath::aliases`.
    pub aliases: Vec<String>,
}

impl ConfiguredPath {
    fn new(path: &Path, platform: Platform, metered: &MeteredFileSystem) -> Self {
        let written = normalize_path(&platform.normalize_separators(&path.to_string_lossy()));
        let real = resolve_symlinks("", &written, metered).unwrap_or_else(|| written.clone());
        let mut aliases = [&real, &written].map(|path| platform.fold_path(path).into_owned()).to_vec();
        aliases.dedup();
        Self { written, real, aliases }
    }
}

impl Environment {
    pub fn new(config: &EnvironmentConfig, platform: Platform, file_system: &'static dyn FileSystem) -> Self {
        let metered = MeteredFileSystem::new(file_system, MAX_LOOKUPS);
        let resolve_paths = |paths: &[PathBuf]| {
            let mut resolved: Vec<_> = paths.iter().map(|path| ConfiguredPath::new(path, platform, &metered)).collect();
            resolved.dedup();
            resolved
        };
        let mut cortex_homes = config.cortex_homes.clone();
        cortex_homes.extend(config.snowflake_homes.iter().map(|directory| directory.join("cortex")));
        Self {
            platform,
            file_system,
            cwd: ConfiguredPath::new(&config.cwd, platform, &metered),
            home_directories: resolve_paths(&config.home_directories),
            additional_directories: resolve_paths(&config.additional_directories),
            snowflake_homes: resolve_paths(&config.snowflake_homes),
            cortex_homes: resolve_paths(&cortex_homes),
            log_files: resolve_paths(&config.log_files),
            cli_programs: resolve_paths(&config.cli_programs),
            exported_variables: config.exported_variables.clone(),
            variables: config.variables.clone(),
        }
    }

    pub fn cwd(&self) -> &str {
        &self.cwd.written
    }

    /// Returns the agent's home directory.
    pub fn get_home_directory(&self) -> Option<&str> {
        self.home_directories.first().map(|home| home.written.as_str())
    }

    /// Returns the host's home directory, if it differs from the agent's.
    pub fn get_host_home_directory(&self) -> Option<&str> {
        self.home_directories.get(1).map(|home| home.written.as_str())
    }

    pub fn additional_directories(&self) -> impl Iterator<Item = &str> {
        self.additional_directories.iter().map(|directory| directory.written.as_str())
    }

    /// The CLI's data directories other than `~/.snowflake/cortex`. Each has `plans` and `skills` subdirectories.
    pub fn cortex_homes(&self) -> impl Iterator<Item = &str> {
        self.cortex_homes.iter().map(|directory| directory.written.as_str())
    }

    /// Yields each directory that can be the CLI's data directory.
    pub fn iter_data_directories(&self) -> impl Iterator<Item = String> {
        let defaults = self.home_directories.iter().map(|home| format!("{}/.snowflake/cortex", home.written));
        defaults.chain(self.cortex_homes().map(str::to_owned))
    }

    /// `name` must be one of `TRAVERSAL_VARIABLES`.
    pub fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str())
    }

    pub fn is_exported(&self, variable: &str) -> bool {
        self.exported_variables.iter().any(|name| name == variable)
    }

    /// Whether every real path of `path` is inside `cwd` or one of `additional_directories`.
    pub fn is_in_workspace(&self, path: &ResolvedPath) -> bool {
        let is_inside = |real_path: &String| {
            let mut directories = self.additional_directories.iter().chain([&self.cwd]);
            directories.any(|directory| contains_path(&directory.real, real_path))
        };
        path.is_resolved() && path.real_paths.iter().all(is_inside)
    }

    /// Returns the part of `real_path` after the real path of `cwd`.
    pub fn strip_cwd_prefix<'a>(&self, real_path: &'a str) -> Option<&'a str> {
        strip_directory_prefix(&self.cwd.real, real_path)
    }

    /// Returns the part of `alias`, an element of `ResolvedPath::aliases`, after an alias of `cwd`.
    pub fn strip_cwd_alias_prefix<'a>(&self, alias: &'a str) -> Option<&'a str> {
        self.cwd.aliases.iter().find_map(|cwd| strip_directory_prefix(cwd, alias))
    }

    /// Returns `path` relative to `cwd` if it is below `cwd`, for a message.
    pub fn shorten_path<'a>(&self, path: &'a str) -> &'a str {
        strip_directory_prefix(self.cwd(), path).and_then(|rest| rest.get(1..)).unwrap_or(path)
    }

    /// Returns `~/a` if `path` is `<cwd>/~/a`.
    pub fn get_tilde_path(&self, path: &str) -> Option<String> {
        let path = self.platform.normalize_separators(path);
        let rest = strip_directory_prefix(&self.cwd.written, &path).or_else(|| self.strip_cwd_prefix(&path))?;
        strip_directory_prefix("/~", rest).map(|rest| format!("~{rest}"))
    }

    /// Joins `path` to `directory` unless `path` is absolute. Does not expand `~`.
    pub fn join_path(&self, directory: &str, path: &str) -> String {
        let path = self.platform.normalize_separators(path);
        let is_windows = self.platform == Platform::Windows;
        match path {
            _ if is_windows && (has_drive(&path) || path.starts_with("//")) => path.into_owned(),
            _ if is_windows && path.starts_with('/') && has_drive(directory) => format!("{}{path}", &directory[..2]),
            _ if path.starts_with('/') => path.into_owned(),
            // `C:name` is relative to the current directory of drive `C:`.
            _ if is_windows && path.get(..2).is_some_and(has_drive) => [directory, &path[2..]].join("/"),
            _ => [directory, &path].join("/"),
        }
    }

    /// Joins a tool's `path` argument to `cwd`, or expands its leading `~` to the agent's home directory.
    pub fn make_absolute(&self, path: &str) -> String {
        match (strip_directory_prefix("~", &self.platform.normalize_separators(path)), self.get_home_directory()) {
            (Some(rest), Some(home)) => format!("{home}{rest}"),
            _ => self.join_path(self.cwd(), path),
        }
    }
}
