//! Reads settings from Git's config files.

use gix_config::File;
use gix_config::file::Metadata;
use gix_config::file::init::Options;
use memchr::memmem;

use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::base::limits::{GIT_CONFIG_BYTES_PER_COST, MAX_GIT_CONFIG_BYTES, MAX_GIT_CONFIG_FILES};
use crate::policy::fs::{Environment, strip_directory_prefix};
use crate::policy::traversal::{TraversalContext, get_config_path};

const FALSE_VALUES: [&str; 4] = ["false", "no", "off", "0"];

/// Every value that Git can use for the requested keys. The condition of an `includeIf` section is not evaluated, and
/// a later value does not replace an earlier one.
#[derive(Debug, Default)]
pub struct Config {
    values: Vec<(String, String)>,
    /// Absolute paths, which do not have to exist.
    pub included_files: Vec<String>,
}

impl Config {
    /// Each of `keys` is `section.name` or `section.subsection.name`, in lowercase except for the subsection, which can
    /// be `*`.
    pub fn read_files(
        mut files: Vec<String>,
        keys: &[&str],
        context: &TraversalContext,
    ) -> Result<Self, TraversalError> {
        let (mut config, mut file_count) = (Self::default(), 0);
        while let Some(path) = files.pop() {
            file_count += 1;
            if file_count > MAX_GIT_CONFIG_FILES {
                return Err(TraversalError::MalformedFile(path));
            }
            let include_count = config.included_files.len();
            config.read_file(&path, keys, context)?;
            files.extend_from_slice(&config.included_files[include_count..]);
        }
        Ok(config)
    }

    fn read_file(&mut self, path: &str, keys: &[&str], context: &TraversalContext) -> Result<(), TraversalError> {
        let Some(bytes) = context.read_file(path, MAX_GIT_CONFIG_BYTES)? else { return Ok(()) };
        // A name cannot be quoted or span lines, so a file without these substrings does not need to be parsed.
        let lowercase = bytes.to_ascii_lowercase();
        let mut names = keys.iter().filter_map(|key| key.rsplit('.').next()).chain(["include"]);
        if !names.any(|name| memmem::find(&lowercase, name.as_bytes()).is_some()) {
            return Ok(());
        }
        context.consume_budget(bytes.len() / GIT_CONFIG_BYTES_PER_COST)?;
        let file = File::from_bytes_no_includes(&bytes, Metadata::api(), Options::default())
            .map_err(|_| TraversalError::MalformedFile(path.to_owned()))?;
        let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
        for section in file.sections() {
            let section_name = section.header().name().to_string().to_ascii_lowercase();
            if matches!(section_name.as_str(), "include" | "includeif") {
                let paths = section.body().values("path").into_iter().map(|value| value.to_string());
                let environment = context.fs_cache.environment;
                self.included_files.extend(paths.filter_map(|path| expand_config_path(&path, directory, environment)));
            }
            let subsection = section.header().subsection_name().map(|name| name.to_string());
            for &key in keys {
                let Some(rest) = key.strip_prefix(&section_name).and_then(|rest| rest.strip_prefix('.')) else {
                    continue;
                };
                let name = match (rest.rsplit_once('.'), &subsection) {
                    (None, None) => rest,
                    (Some((expected, name)), Some(actual)) if expected == "*" || expected == actual => name,
                    _ => continue,
                };
                self.values.extend(section.body().values(name).iter().map(|value| (key.to_owned(), value.to_string())));
                // A name without `=` is `true`.
                if section.body().value_implicit(name) == Some(None) {
                    self.values.push((key.to_owned(), "true".to_owned()));
                }
            }
        }
        Ok(())
    }

    pub fn iter_values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.values.iter().filter(move |(name, _)| *name == key).map(|(_, value)| value.as_str())
    }

    pub fn may_be_enabled(&self, key: &str) -> bool {
        self.iter_values(key).any(|value| !FALSE_VALUES.iter().any(|text| text.eq_ignore_ascii_case(value)))
    }
}

pub fn list_repository_config_files(repository: &Repository) -> Vec<String> {
    vec![format!("{}/config", repository.common_directory), format!("{}/config.worktree", repository.git_directory)]
}

pub fn list_global_config_files(environment: &Environment) -> Vec<String> {
    let home_file = environment.get_home_directory().map(|home| format!("{home}/.gitconfig"));
    get_config_path("git/config", environment).into_iter().chain(home_file).collect()
}

/// Expands a leading `~`, or joins `path` to `directory`. Returns `None` if `path` is empty or the home is unknown.
pub fn expand_config_path(path: &str, directory: &str, environment: &Environment) -> Option<String> {
    match strip_directory_prefix("~", path) {
        _ if path.is_empty() => None,
        Some(rest) => Some(format!("{}{rest}", environment.get_home_directory()?)),
        None => Some(environment.join_path(directory, path)),
    }
}
