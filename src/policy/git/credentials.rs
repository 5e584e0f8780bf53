//! Detects a credential in a repository's config. CI systems store their token in a remote's URL or an HTTP header.

use crate::policy::base::limits::MAX_GIT_CONFIG_BYTES;
use crate::policy::fs::{Environment, get_file_name};
use crate::secrets::has_secret_value;

const CONFIG_FILE_NAMES: [&str; 2] = ["config", "config.worktree"];

/// Returns the file's name if `real_path` is a config file below `.git` that contains a credential. A file larger than
/// `MAX_GIT_CONFIG_BYTES` is not inspected.
pub fn find_config_with_credential<'p>(real_path: &'p str, environment: &Environment) -> Option<&'p str> {
    let name = get_file_name(real_path);
    if !CONFIG_FILE_NAMES.contains(&name) || !real_path.contains("/.git/") {
        return None;
    }
    let bytes = environment.file_system.read_regular_file(real_path, MAX_GIT_CONFIG_BYTES)?;
    String::from_utf8_lossy(&bytes).lines().any(has_secret_value).then_some(name)
}
