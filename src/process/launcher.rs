//! Checks the preconditions of a launch, and spawns the CLI.

use std::fmt::Display;
use std::io;
use std::path::Path;

use super::cli_process::{CliProcess, ReaperConfig};
use super::locate::locate_cli;
#[cfg(unix)]
use super::unix::{ProcessTree, is_out_of_resources, spawn_cli};
#[cfg(windows)]
use super::windows::{ProcessTree, is_out_of_resources, spawn_cli};
use crate::error::{Error, ErrorCode, Result};
use crate::options::LaunchConfig;
use crate::sandbox::{HostPrograms, SandboxMonitor, create_unavailable_error, prepare_sandbox};

/// Bounds the number of launches while other processes keep deleting restricted paths.
const MAX_SANDBOX_ATTEMPTS: usize = 3;

/// Blocks on file system access, and must be called inside a tokio runtime.
pub fn start_cli(
    launch: &LaunchConfig,
    reaper: &ReaperConfig,
) -> Result<(CliProcess, ProcessTree, Option<SandboxMonitor>)> {
    if !launch.cwd.is_dir() {
        return Err(ErrorCode::CwdNotFound.into_error(format!(
            "The working directory {} does not exist or is not a directory. Create it, or change the cwd option.",
            launch.cwd.display()
        )));
    }
    if let Some(project_trust) = &launch.project_trust {
        project_trust.verify_project(&launch.cwd)?;
    }
    let program = locate_cli(launch)?;
    let Some(config) = &launch.sandbox else {
        let (cli, tree) = spawn_cli(&program, launch, None, reaper).map_err(|it| create_cli_error(&program, &it))?;
        return Ok((cli, tree, None));
    };
    let host_programs =
        HostPrograms { runtime: reaper.locate_runtime().unwrap_or(&reaper.runtime), addon: &reaper.addon };
    let mut attempt_count = 0;
    loop {
        let sandbox = prepare_sandbox(config, &program, host_programs, &launch.host.env)?;
        let spawn_result = spawn_cli(&program, launch, Some(&sandbox), reaper);
        attempt_count += 1;
        match sandbox.mount_points.remove_placeholders() {
            // Dropping `spawn_result` kills the sandbox, whose CLI has not received any input.
            Some(_) if attempt_count < MAX_SANDBOX_ATTEMPTS => continue,
            Some(path) => {
                return Err(create_unavailable_error(format!(
                    "in each of {attempt_count} attempts, a restricted path such as {path:?} was deleted before it was \
                     mounted. Restrict its directory instead"
                )));
            }
            None => {}
        }
        let (cli, tree) = spawn_result.map_err(|error| create_cli_error(&program, &error))?;
        let monitor = SandboxMonitor::new(sandbox, config, cli.sandbox_init_pid)?;
        return Ok((cli, tree, Some(monitor)));
    }
}

fn create_cli_error(program: &Path, error: &io::Error) -> Error {
    let mut failure = create_spawn_error(program.display(), error);
    failure.message += match error.kind() {
        io::ErrorKind::ArgumentListTooLong => " The outputFormat, mcpServers or env option is too large.",
        io::ErrorKind::NotFound => " The interpreter that it names is missing.",
        _ => "",
    };
    failure
}

/// `subject` names the program or the thread that failed to start.
pub fn create_spawn_error(subject: impl Display, error: &io::Error) -> Error {
    let advice = if is_out_of_resources(error) {
        " The limit on processes, threads, open files or memory has been reached. Close sessions, or raise the limit."
    } else {
        ""
    };
    ErrorCode::SpawnFailed.into_error(format!("{subject} could not be started: {error}.{advice}"))
}
