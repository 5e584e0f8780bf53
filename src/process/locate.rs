//! Locates the CLI's executable.

use std::path::PathBuf;

use crate::error::{ErrorCode, Result};
use crate::options::{CLI_PATH_VARIABLE, LaunchConfig};

/// Returns an absolute path, because the CLI is spawned in another working directory.
pub fn locate_cli(launch: &LaunchConfig) -> Result<PathBuf> {
    let host = &launch.host;
    let find_executable = |name: &str| {
        let has_separator = name.contains(std::path::is_separator);
        let name = if has_separator { host.resolve_path(name) } else { name.into() };
        // Relative paths resolve against the host's directory, never the agent's, where the agent could create its own
        // `cortex`.
        which::which_in(name, host.get_variable("PATH"), &host.cwd).ok().map(|found| host.cwd.join(found))
    };
    let option_path = launch.cli_path.as_deref().filter(|path| !path.is_empty()).map(|path| ("cliPath", path));
    // An explicit path has no fallback, so it is never replaced with another program.
    if let Some((source, path)) =
        option_path.or_else(|| Some((CLI_PATH_VARIABLE, host.get_variable(CLI_PATH_VARIABLE)?)))
    {
        return find_executable(path.trim()).ok_or_else(|| {
            ErrorCode::CliNotFound.into_error(format!(
                "{source} is {path:?}, but there is no executable file there. Install the Cortex Code CLI, and point {source} to it."
            ))
        });
    }
    find_executable("cortex").or_else(|| find_executable("~/.local/bin/cortex")).ok_or_else(|| {
        ErrorCode::CliNotFound.into_error(format!(
            "The Cortex Code CLI (`cortex`) is not on PATH or in ~/.local/bin. Install it as Snowflake's documentation \
             says (https://docs.snowflake.com/en/user-guide/cortex-code/cortex-code-cli), or point the cliPath option or \
             {CLI_PATH_VARIABLE} to it. To test without it, use \"cortex-code-agent-sdk/testing\"."
        ))
    })
}
