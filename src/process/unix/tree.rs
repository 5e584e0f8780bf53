//! Spawns the CLI, and terminates it together with its descendants.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

use super::bubblewrap;
use super::child::{Child, Command, Leadership};
use super::exit_watcher::ExitWatcher;
use super::process_set::ProcessSet;
use super::table;
use super::watchdog::{self, WatchdogRegistration};
use crate::options::LaunchConfig;
use crate::process::cli_process::{CliProcess, ReaperConfig};
use crate::sandbox::SandboxLaunch;

/// The interval between attempts to terminate remaining descendants while the process table is unreadable.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The CLI's process and its descendant processes.
pub struct ProcessTree {
    group: ProcessGroup,
    exit_watcher: ExitWatcher,
    /// The group's leader is bubblewrap's monitor instead of the CLI.
    is_sandboxed: bool,
    /// The CLI and the descendants found so far. The monitor is not a member, because SIGTERM would end it before the
    /// CLI has saved its conversation.
    members: ProcessSet,
    /// The search for descendants completed while the CLI was running.
    are_descendants_recorded: Cell<bool>,
    /// While this is set, the watchdog terminates `members` if the host dies.
    registration: RefCell<Option<WatchdogRegistration>>,
}

/// The CLI's process group. Dropping it kills the group, which covers errors and panics.
struct ProcessGroup {
    leader: Child,
    /// After the leader is reaped, its pid and group id may be reused.
    is_reaped: Cell<bool>,
}

pub fn spawn_cli(
    program: &Path,
    launch: &LaunchConfig,
    sandbox: Option<&SandboxLaunch>,
    reaper: &ReaperConfig,
) -> io::Result<(CliProcess, ProcessTree)> {
    table::reserve_descriptors()?;
    let ((cli_stdin, stdin), (stdout, cli_stdout), (stderr, cli_stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let stdin = ChildStdin::from_std(OwnedFd::from(stdin).into())?;
    let stdout = ChildStdout::from_std(OwnedFd::from(stdout).into())?;
    let stderr = ChildStderr::from_std(OwnedFd::from(stderr).into())?;
    let pipe_copies = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()].map(|pipe| pipe.try_clone_to_owned());
    let (failure_sender, watchdog_failure) = oneshot::channel();
    let registration =
        watchdog::register_cli(pipe_copies.into_iter().collect::<io::Result<_>>()?, reaper, failure_sender)?;

    let stdio = [cli_stdin.as_fd(), cli_stdout.as_fd(), cli_stderr.as_fd()];
    let (leader, sandbox_info) = match sandbox {
        Some(sandbox) => {
            bubblewrap::spawn_bubblewrap(sandbox, &launch.args, stdio).map(|(monitor, info)| (monitor, Some(info)))?
        }
        None => (spawn_without_sandbox(program, launch, &stdio)?, None),
    };
    let group = ProcessGroup { leader, is_reaped: Cell::new(false) };
    // Closing the child's ends also frees descriptors for the next two calls.
    drop((cli_stdin, cli_stdout, cli_stderr));
    let sandbox_processes =
        sandbox_info.map(|info| bubblewrap::wait_for_cli(info, bubblewrap::SETUP_TIMEOUT)).transpose()?.flatten();
    let members = match sandbox_processes {
        Some(processes) => ProcessSet::new([processes.init, processes.cli]),
        None => ProcessSet::new(table::read_process(leader.pid)?.map(|process| process.identity)),
    };
    let exit_watcher = ExitWatcher::new(leader)?;
    if let Some(registration) = &registration {
        registration.set_processes(members.get_identities());
    }
    let tree = ProcessTree {
        group,
        exit_watcher,
        is_sandboxed: sandbox.is_some(),
        members,
        are_descendants_recorded: Cell::new(false),
        registration: registration.into(),
    };
    let pid = sandbox_processes.map_or(leader.pid, |processes| processes.cli.pid).as_raw_pid().cast_unsigned();
    let sandbox_init_pid = sandbox_processes.map(|processes| processes.init.pid.as_raw_pid().cast_unsigned());
    Ok((CliProcess { pid, sandbox_init_pid, stdin, stdout, stderr, watchdog_failure }, tree))
}

fn spawn_without_sandbox(program: &Path, launch: &LaunchConfig, stdio: &[BorrowedFd]) -> io::Result<Child> {
    let command = Command {
        argv: [program.as_os_str()].into_iter().chain(launch.args.iter().map(OsStr::new)).collect(),
        env: launch.host.env.iter().map(|(name, value)| (name.as_ref(), value.as_ref())).collect(),
        cwd: &launch.cwd,
        descriptors: stdio,
        leadership: Leadership::Session,
    };
    command.spawn_child()
}

impl ProcessTree {
    /// Records the descendants, which cannot be found after the CLI exits. The watchdog's pipe copies prevent EOF on
    /// the CLI's stdin until this is called.
    pub async fn prepare_shutdown(&self) {
        // Releasing the pipe copies frees descriptors, so a search that failed for lack of one is retried once.
        for _ in 0..2 {
            let has_searched = self.members.add_descendants().await.is_ok();
            if let Some(registration) = &*self.registration.borrow() {
                registration.release_pipes(self.members.get_identities());
            }
            table::reserve_descriptors().ok();
            if has_searched {
                // If the CLI exited during the search, its children were reparented and may have been missed. A CLI that
                // crashes closes its stdout, which starts the shutdown, before it becomes a zombie.
                let cli = table::read_process(self.group.leader.pid).ok().flatten();
                self.are_descendants_recorded.set(cli.is_some_and(|cli| !cli.is_exiting));
                return;
            }
        }
    }

    /// Sends SIGCONT, in case a signal has stopped the CLI.
    pub fn resume_cli(&self) {
        self.group.send_signal(Signal::CONT);
    }

    /// Sends SIGTERM, then SIGKILL. Completes within a few seconds.
    pub async fn terminate_all(&self) {
        // If this fails, `wait_for_exit` retries after the following SIGKILL has terminated the CLI.
        self.members.terminate_all().await.ok();
        self.group.send_signal(Signal::KILL);
    }

    /// Resolves after the CLI has exited and its remaining descendants have been terminated.
    pub async fn wait_for_exit(&self) -> Option<ExitStatus> {
        let cli = self.group.leader.pid;
        if self.exit_watcher.wait_for_exit().await.is_err() {
            self.group.is_reaped.set(true);
        } else if !self.are_descendants_recorded.get() {
            self.members.add_session(cli).await.ok();
        }
        self.members.remove(cli);
        if self.members.terminate_all().await.is_ok() {
            // Unregister before the session ends, so that a host that then exits starts no reaper.
            self.registration.take();
            self.members.clear();
        }
        let status = self.group.kill_and_reap();
        if self.is_sandboxed { status.map(bubblewrap::decode_exit_status) } else { status }
    }

    /// Completes any termination that timed out during closing, with no time limit. Usually a no-op.
    pub async fn finish_cleanup(self) {
        if !self.group.is_reaped.get() {
            self.wait_for_exit().await;
        }
        while self.members.terminate_all().await.is_err() {
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }
}

impl ProcessGroup {
    fn send_signal(&self, send_signal: Signal) {
        if !self.is_reaped.get() {
            kill_process_group(self.leader.pid, send_signal).ok();
        }
    }

    /// The group may contain orphaned processes that are not in `members`, so the entire group is killed.
    fn kill_and_reap(&self) -> Option<ExitStatus> {
        self.send_signal(Signal::KILL);
        if self.is_reaped.replace(true) { None } else { self.leader.reap_process() }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_and_reap();
    }
}
