//! Process management on Windows: one job object contains the CLI and its descendants, and the system terminates it
//! when the host exits.
//!
//! On Windows `cortex` is a `.cmd` file. `std::process` runs it through `cmd.exe`, escapes each argument, and rejects
//! an argument that cannot be escaped.

use std::any::Any;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use process_wrap::std::{CommandWrap, CreationFlags, JobObject, JobObjectChild, JobObjectHandle, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{SetOnce, oneshot};

use super::batch_file;
use super::cli_process::{CliProcess, ReaperConfig};
use crate::options::LaunchConfig;
use crate::sandbox::SandboxLaunch;

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Dropping the tree terminates the job.
pub struct ProcessTree {
    job: JobObjectHandle,
    status: Arc<SetOnce<Option<ExitStatus>>>,
}

pub fn spawn_cli(
    program: &Path,
    launch: &LaunchConfig,
    sandbox: Option<&SandboxLaunch>,
    _reaper: &ReaperConfig,
) -> io::Result<(CliProcess, ProcessTree)> {
    if sandbox.is_some() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    batch_file::validate_command_length(program, &launch.args)?;
    let mut command = CommandWrap::with_new(program, |command| {
        command.args(&launch.args).current_dir(&launch.cwd).env_clear().envs(&launch.host.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    // With `KillOnDrop`, the system terminates the job when its handles close. `JobObject` is the last wrapper, so
    // `spawn` returns a `JobObjectChild`.
    let mut child = command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject).spawn()?;
    let job = (&*child as &dyn Any).downcast_ref::<JobObjectChild>().map(|child| child.job_handle().clone());
    let (Some(job), Some(stdin), Some(stdout), Some(stderr)) =
        (job, child.stdin().take(), child.stdout().take(), child.stderr().take())
    else {
        return Err(io::Error::other("the spawned process has no job object or no stdio pipes"));
    };
    let tree = ProcessTree { job, status: Arc::default() };
    let cli = CliProcess {
        pid: child.id(),
        sandbox_init_pid: None,
        stdin: ChildStdin::from_std(stdin)?,
        stdout: ChildStdout::from_std(stdout)?,
        stderr: ChildStderr::from_std(stderr)?,
        // The job always terminates with the host, so this channel never receives an error.
        watchdog_failure: oneshot::channel().1,
    };
    let status = Arc::clone(&tree.status);
    // `JobObjectChild::wait` would also wait for every descendant.
    let record_exit = move || status.set(child.inner_mut().wait().ok());
    std::thread::Builder::new().name("cortex-sdk-wait".to_owned()).spawn(record_exit)?;
    Ok((cli, tree))
}

impl ProcessTree {
    /// A no-op: the job object already tracks the descendants.
    pub async fn prepare_shutdown(&self) {}

    /// A no-op: Windows has no stop signal.
    pub fn resume_cli(&self) {}

    pub async fn terminate_all(&self) {
        self.job.terminate(1).ok();
    }

    pub async fn wait_for_exit(&self) -> Option<ExitStatus> {
        let status = *self.status.wait().await;
        self.terminate_all().await;
        status
    }

    /// A no-op: the system completes the job's termination.
    pub async fn finish_cleanup(self) {}
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.job.terminate(1).ok();
    }
}

pub fn is_out_of_resources(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::OutOfMemory
}

/// A no-op: no reaper is started on Windows.
pub fn run_reaper(_last_frame: &[u8], _grace: Duration) {}

pub fn keep_addon_open(_path: &Path) {}

/// A no-op: a pipe's capacity is fixed on Windows.
pub fn set_pipe_capacity<T>(_pipe: &T, _bytes: usize) {}

pub fn get_signal_name(_status: ExitStatus) -> Option<String> {
    None
}
