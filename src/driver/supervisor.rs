//! The body of a session's thread, from spawning the CLI to reporting its exit.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::listener::Listener;
use super::session_driver::Driver;
use super::stdin::StdinWriter;
use crate::error::{Error, ErrorCode, Result};
use crate::log_file::LogFile;
use crate::options::{LaunchConfig, Options, take_withheld_variables_warning};
use crate::process::{self, CliProcess, ProcessTree, ReaperConfig};
use crate::session::{ExitReport, SessionKind};
use crate::sync::lock_mutex;

/// How long a closing session waits for a CLI that survives SIGKILL, as in uninterruptible I/O.
const POST_KILL_TIMEOUT: Duration = Duration::from_secs(2);

impl Driver {
    pub fn start_session(
        options: Options,
        session_kind: SessionKind,
        reaper: Arc<ReaperConfig>,
        listener: Box<dyn Listener>,
    ) -> Result<Arc<Self>> {
        let audit_log = options.audit_log.clone().map(open_audit_log).transpose()?;
        let (driver, launch, shutdown_requested) = Self::new(options, session_kind, Box::new(audit_log), listener)?;
        Arc::clone(&driver).start_thread(launch, reaper, shutdown_requested)?;
        Ok(driver)
    }

    fn start_thread(
        self: Arc<Self>,
        launch: LaunchConfig,
        reaper: Arc<ReaperConfig>,
        shutdown: oneshot::Receiver<Duration>,
    ) -> Result<()> {
        let spawn_result = process::run_on_dedicated_thread(move |runtime| {
            let result = catch_unwind(AssertUnwindSafe(|| {
                let runtime = runtime.map_err(create_thread_error)?;
                self.runtime.get_or_init(|| runtime.handle().clone());
                runtime.block_on(self.supervise_cli(launch, &reaper, shutdown))
            }));
            let to_internal_error = |_| {
                Err(ErrorCode::Internal
                    .into_error("Internal error: the SDK panicked while supervising the CLI. Please report this bug."))
            };
            if let Err(failure) = result.unwrap_or_else(to_internal_error) {
                self.report_exit(Err(failure));
            }
        });
        spawn_result.map_err(create_thread_error)
    }

    async fn supervise_cli(
        self: &Arc<Self>,
        launch: LaunchConfig,
        reaper: &ReaperConfig,
        shutdown: oneshot::Receiver<Duration>,
    ) -> Result<()> {
        let (cli, tree, sandbox) = process::start_cli(&launch, reaper)?;
        let sandbox = sandbox.map(Arc::new);
        if let Some(sandbox) = &sandbox {
            self.step_session(|session| session.attach_sandbox(Arc::clone(sandbox)));
        }
        if let Some(warning) = take_withheld_variables_warning(&launch.withheld_variables) {
            self.step_session(|session| session.emit_warning(warning));
        }
        drop(launch);
        let exit = tokio::select! {
            biased;
            never = self.run_write_loop() => match never {},
            never = self.run_job_loop() => match never {},
            exit = self.run_cli(cli, &tree, shutdown) => exit,
            never = self.run_timer_loop() => match never {},
        };
        // No allow follows the session's last call, so its changes have not been checked.
        if let Some(change) = sandbox.as_ref().and_then(|sandbox| sandbox.find_changed_path()) {
            let warning = format!(
                "A restricted path changed during a sandboxed session: {change}. Review it before you use the project."
            );
            self.step_session(|session| session.emit_warning(warning));
        }
        self.report_exit(Ok(exit));
        sandbox.iter().for_each(|sandbox| sandbox.stop_monitoring());
        tree.finish_cleanup().await;
        Ok(())
    }

    fn report_exit(&self, exit: Result<ExitReport>) {
        *lock_mutex(&self.stdin) = StdinWriter::default();
        self.step_session(|session| session.handle_exit(exit));
        self.run_jobs();
    }

    async fn run_cli(
        self: &Arc<Self>,
        cli: CliProcess,
        tree: &ProcessTree,
        shutdown: oneshot::Receiver<Duration>,
    ) -> ExitReport {
        lock_mutex(&self.stdin).attach_pipe(cli.stdin);
        self.step_session(|session| session.handle_spawned(cli.pid));
        let (exit_sender, exit_receiver) = watch::channel(None);
        let stdout = tokio::spawn(Arc::clone(self).read_stdout(cli.stdout, exit_receiver.clone()));
        let stderr = tokio::spawn(Arc::clone(self).read_stderr(cli.stderr, exit_receiver));
        let driver = Arc::clone(self);
        let stdout = tokio::spawn(async move {
            if stdout.await.is_err() {
                driver.step_session(|session| {
                    let message =
                        "Internal error: the SDK panicked while reading the CLI's stdout. Please report this bug.";
                    session.close_with_error(ErrorCode::Internal.into_error(message));
                });
            }
        });

        let mut forced = false;
        let status: Option<ExitStatus> = tokio::select! {
            biased;
            status = tree.wait_for_exit() => status,
            never = self.warn_on_watchdog_failure(cli.watchdog_failure) => match never {},
            () = self.shut_down_on_request(shutdown, tree, &mut forced) => None,
        };
        exit_sender.send_replace(Some(Instant::now()));
        stdout.await.ok();
        ExitReport {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(process::get_signal_name),
            was_forced: forced,
            stderr: stderr.await.unwrap_or_default(),
        }
    }

    async fn warn_on_watchdog_failure(&self, watchdog_failure: oneshot::Receiver<io::Error>) -> Infallible {
        if let Ok(error) = watchdog_failure.await {
            let warning =
                format!("The watchdog is not running ({error}), so the CLI may outlive this process if it is killed.");
            self.step_session(|session| session.emit_warning(warning));
        }
        pending().await
    }

    /// The CLI's exit cancels this future, so it completes only if the CLI outlives `POST_KILL_TIMEOUT`.
    async fn shut_down_on_request(&self, shutdown: oneshot::Receiver<Duration>, tree: &ProcessTree, forced: &mut bool) {
        let grace = shutdown.await.unwrap_or_default();
        tree.prepare_shutdown().await;
        lock_mutex(&self.stdin).close_after_flush();
        self.flush_stdin(lock_mutex(&self.stdin));
        // Without a grace period, a stopped CLI must not resume before it is signalled.
        if !grace.is_zero() {
            tree.resume_cli();
        }
        sleep(grace).await;
        *forced = true;
        tree.terminate_all().await;
        sleep(POST_KILL_TIMEOUT).await;
    }

    /// Runs the jobs that steps on other threads have queued.
    async fn run_job_loop(&self) -> Infallible {
        loop {
            self.jobs.wait_for_work().await;
            self.run_jobs();
        }
    }

    async fn run_timer_loop(&self) -> Infallible {
        loop {
            match self.arm_timer() {
                Some(deadline) => {
                    timeout_at(deadline.into(), self.deadline_changed.notified()).await.unwrap_or_default()
                }
                None => self.deadline_changed.notified().await,
            }
            self.step_session(|_| ());
        }
    }

    /// Resumes writing whenever a full stdin pipe becomes writable.
    async fn run_write_loop(&self) -> Infallible {
        poll_fn(|context| {
            let mut stdin = lock_mutex(&self.stdin);
            stdin.register_waker(context.waker());
            self.flush_stdin(stdin);
            Poll::Pending
        })
        .await
    }
}

fn open_audit_log(path: PathBuf) -> Result<LogFile> {
    LogFile::new(path.clone()).map_err(|error| {
        ErrorCode::AuditLogUnavailable.into_error(format!("auditLog: cannot open {}: {error}.", path.display()))
    })
}

fn create_thread_error(error: io::Error) -> Error {
    process::create_spawn_error("The session's thread", &error)
}
