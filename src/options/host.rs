//! The working directory and the environment of the host, the process that loads the SDK.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
pub const CLI_PATH_VARIABLE: &str = "CORTEX_CODE_CLI_PATH";
pub const WIRE_LOG_VARIABLE: &str = "CORTEX_CODE_WIRE_LOG";
pub const INITIALIZE_TIMEOUT_VARIABLE: &str = "CORTEX_CODE_INITIALIZE_TIMEOUT_MS";

/// `process.cwd()` and `process.env`, sent by JavaScript. `std::env` misses changes made in workers and under Bun.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Host {
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Host {
    pub fn get_variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.env.iter().find(|(key, _)| is_same_variable(key, name))?;
        Some(value.as_str()).filter(|value| !value.trim().is_empty())
    }

    pub(super) fn set_variable(&mut self, name: &str, value: Option<String>) {
        self.env.retain(|key, _| !is_same_variable(key, name));
        self.env.extend(value.map(|value| (name.to_owned(), value)));
    }

    pub(super) fn get_home_directory(&self) -> Option<PathBuf> {
        self.get_variable(HOME_VARIABLE).map(PathBuf::from).or_else(std::env::home_dir)
    }

    /// Makes `path` absolute against `cwd`, and expands a leading `~`.
    pub fn resolve_path(&self, path: &str) -> PathBuf {
        let path = match (Path::new(path).strip_prefix("~"), self.get_home_directory()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        };
        path.components().collect()
    }
}

pub fn is_same_variable(left: &str, right: &str) -> bool {
    if cfg!(windows) { left.eq_ignore_ascii_case(right) } else { left == right }
}
