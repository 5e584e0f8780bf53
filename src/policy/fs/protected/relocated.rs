//! Protected paths inside the directories that `SNOWFLAKE_HOME` and `CORTEX_HOME` name.
//!
//! Every `path` and `root` parameter is an element of `ResolvedPath::aliases`.

use super::names::is_snowflake_credential_file;
use crate::policy::fs::access::AccessKind;
use crate::policy::fs::cache::FileSystemCache;
use crate::policy::fs::environment::{ConfiguredPath, Environment};
use crate::policy::fs::file_system::FileKind;
use crate::policy::fs::path::{contains_path, get_file_name, strip_directory_prefix};

/// The known entries of one kind of directory, relative to that directory.
struct Layout {
    credential_entries: &'static [&'static str],
    configuration_entries: &'static [&'static str],
}

const SNOWFLAKE_HOME_LAYOUT: Layout =
    Layout { credential_entries: &["config.toml", "connections.toml", "keys"], configuration_entries: &["cortex"] };

#[rustfmt::skip]
const CORTEX_HOME_LAYOUT: Layout = Layout {
    credential_entries: &["mcp.json", "mcp_oauth", "secrets", "cache/credential_cache"],
    configuration_entries: &[
        "settings.json", "hooks.json", "permissions.json", "agents", "commands", "conversations", "hooks",
        "memory", "plugins", "remote_cache", "skills",
    ],
};

/// One alias of a directory that `SNOWFLAKE_HOME` or `CORTEX_HOME` names.
struct RelocatedHome<'a> {
    directory: &'a str,
    layout: &'static Layout,
    /// Whether the directory contains `cwd` or a home directory. Only the entries of `layout` are then protected,
    /// because the other files belong to the project or the user.
    is_shared: bool,
}

/// If `path` is write-protected, returns the name that a rule must mention to allow writing it.
pub fn find_write_protected_name<'a>(path: &'a str, environment: &'a Environment) -> Option<&'a str> {
    let mut cortex_homes = environment.cortex_homes.iter().flat_map(|directory| &directory.aliases);
    if cortex_homes.any(|home| strip_directory_prefix(home, path).is_some_and(|rest| contains_path("/plans", rest))) {
        return None;
    }
    iter_relocated_homes(environment).find_map(|home| {
        let relative_path = home.get_relative_path(path)?;
        let mut entries = home.iter_protected_entries(AccessKind::Write);
        let is_protected = !home.is_shared || entries.any(|entry| contains_path(entry, relative_path));
        is_protected.then(|| home.get_protected_name(relative_path))
    })
}

/// If `path` is read-protected for an access of `kind`, returns the name that a rule must mention to allow it.
pub fn find_read_protected_name<'a>(path: &'a str, kind: AccessKind, environment: &'a Environment) -> Option<&'a str> {
    // A rule on a data directory does not name the credentials inside it.
    let mut data_directories = environment.cortex_homes.iter().flat_map(|directory| &directory.aliases);
    let data_entry = data_directories.find_map(|directory| {
        let relative_path = strip_directory_prefix(directory, path)?.strip_prefix('/')?;
        CORTEX_HOME_LAYOUT.credential_entries.iter().copied().find(|entry| contains_path(entry, relative_path))
    });
    if data_entry.is_some() {
        return data_entry;
    }
    iter_relocated_homes(environment).find_map(|home| {
        let relative_path = home.get_relative_path(path)?;
        let is_credential_file = kind != AccessKind::Metadata
            && (!home.is_shared || !relative_path.contains('/'))
            && is_snowflake_credential_file(get_file_name(relative_path));
        let mut entries = home.iter_protected_entries(AccessKind::Read);
        let is_protected = is_credential_file || entries.any(|entry| contains_path(entry, relative_path));
        is_protected.then(|| home.get_protected_name(relative_path))
    })
}

/// Whether a recursive access of `kind` that starts at `root` includes a protected directory or entry.
pub fn contains_protected_paths(root: &str, kind: AccessKind, fs_cache: &FileSystemCache) -> bool {
    // A recursive copy can create a path that does not exist.
    let is_included = |path: &str| {
        contains_path(root, path)
            && (kind == AccessKind::Write || fs_cache.get_file_kind(path) != Some(FileKind::Missing))
    };
    iter_relocated_homes(fs_cache.environment).any(|home| {
        (!home.is_shared && is_included(home.directory))
            || home.iter_protected_entries(kind).any(|entry| is_included(&[home.directory, "/", entry].concat()))
    })
}

/// Yields the directories and entries that are protected from an access of `kind`.
pub fn iter_protected_paths(kind: AccessKind, environment: &Environment) -> impl Iterator<Item = String> {
    iter_relocated_homes(environment).flat_map(move |home| {
        let directory = (kind == AccessKind::Write && !home.is_shared).then(|| home.directory.to_owned());
        home.iter_protected_entries(kind).map(move |entry| [home.directory, "/", entry].concat()).chain(directory)
    })
}

fn iter_relocated_homes(environment: &Environment) -> impl Iterator<Item = RelocatedHome<'_>> {
    let snowflake_homes = environment.snowflake_homes.iter().map(|home| (home, &SNOWFLAKE_HOME_LAYOUT));
    let cortex_homes = environment.cortex_homes.iter().map(|home| (home, &CORTEX_HOME_LAYOUT));
    snowflake_homes.chain(cortex_homes).flat_map(|(home, layout)| {
        let is_shared = contains_user_files(home, environment);
        home.aliases.iter().map(move |directory| RelocatedHome { directory, layout, is_shared })
    })
}

fn contains_user_files(directory: &ConfiguredPath, environment: &Environment) -> bool {
    let mut user_directories = environment.home_directories.iter().chain([&environment.cwd]);
    user_directories.any(|user_directory| contains_path(&directory.real, &user_directory.real))
}

impl<'a> RelocatedHome<'a> {
    fn get_relative_path(&self, path: &'a str) -> Option<&'a str> {
        strip_directory_prefix(self.directory, path).map(|rest| rest.trim_start_matches('/'))
    }

    fn iter_protected_entries(&self, kind: AccessKind) -> impl Iterator<Item = &'static str> + use<> {
        let configuration_entries = if kind == AccessKind::Write { self.layout.configuration_entries } else { &[] };
        self.layout.credential_entries.iter().chain(configuration_entries).copied()
    }

    /// Returns the directory's name. If `is_shared`, a broad rule contains that name, so this returns the entry's name.
    fn get_protected_name(&self, relative_path: &'a str) -> &'a str {
        if self.is_shared { relative_path.split('/').next().unwrap_or_default() } else { get_file_name(self.directory) }
    }
}
