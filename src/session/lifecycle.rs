//! The session's lifecycle: the handshake, closing, and classification of the CLI's exit.

use std::path::Path;
use std::time::{Duration, Instant};

use super::notification::Notification;
use crate::error::{Error, ErrorCode, Result};
use crate::json::Object;

/// The grace period for the CLI to save its conversation after EOF.
pub const CLOSE_GRACE_PERIOD: Duration = Duration::from_secs(5);

/// The grace period for the CLI to end its turn after an abort. The stream must end even if the CLI hangs.
const ABORT_GRACE: Duration = Duration::from_secs(10);

/// The maximum length of the stderr excerpt in an error message.
const QUOTED_STDERR_BYTES: usize = 1024;

/// The API that created the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum SessionKind {
    Session,
    Query,
    /// A fork is not ready until the CLI has reported its session id.
    Fork,
}

/// The CLI's exit status.
#[derive(Debug, Default)]
pub struct ExitReport {
    pub code: Option<i32>,
    pub signal: Option<String>,
    /// The CLI exceeded its grace period and was signalled.
    pub was_forced: bool,
    /// The tail of the CLI's stderr.
    pub stderr: String,
}

enum Phase {
    Starting { deadline: Instant },
    Open,
    Closing(CloseReason),
    Ended(Error),
}

pub enum CloseReason {
    Requested,
    /// A query has no remaining prompts or tasks. An abnormal exit is still reported.
    Finished,
    /// The CLI closed a pipe. If it then exits unsignalled, the exit status is reported instead.
    Disconnected,
    Failed(Error),
}

pub struct Lifecycle {
    pub session_kind: SessionKind,
    phase: Phase,
    pid: u32,
    was_ready: bool,
    initialization: Option<Object>,
    /// A query's prompt iterable is exhausted.
    pub has_input_ended: bool,
    /// The aborted turn's number, and the deadline for the CLI to end it.
    abort: Option<(u32, Instant)>,
}

impl Lifecycle {
    pub fn new(session_kind: SessionKind, deadline: Instant) -> Self {
        let phase = Phase::Starting { deadline };
        Self {
            session_kind,
            phase,
            pid: 0,
            was_ready: false,
            initialization: None,
            has_input_ended: false,
            abort: None,
        }
    }

    pub fn get_deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Starting { deadline } => Some(deadline),
            Phase::Open => self.abort.map(|(_, deadline)| deadline),
            _ => None,
        }
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing(_) | Phase::Ended(_))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(_))
    }

    pub fn ensure_open(&self) -> Result<()> {
        match &self.phase {
            Phase::Starting { .. } | Phase::Open => Ok(()),
            Phase::Closing(CloseReason::Failed(error)) | Phase::Ended(error) => Err(error.clone()),
            Phase::Closing(CloseReason::Disconnected) => Err(create_disconnected_error()),
            Phase::Closing(CloseReason::Requested | CloseReason::Finished) => Err(create_closed_error()),
        }
    }

    pub fn set_pid(&mut self, pid: u32) {
        self.pid = pid;
    }

    /// Applies the response to `initialize`, or to the `mcp_set_servers` request that follows it. Returns warnings.
    pub fn apply_handshake_response(&mut self, payload: Object) -> Vec<String> {
        if self.initialization.is_none() {
            self.initialization = Some(payload);
            return Vec::new();
        }
        let errors: Object = payload.get_as("errors").unwrap_or_default();
        errors.iter().map(|(server, error)| format!("The MCP server {server:?} could not be added: {error}")).collect()
    }

    /// Moves to `Phase::Open` and returns the `Ready` notification, if the handshake is complete.
    pub fn try_become_ready(&mut self, session_id: Option<&str>, cwd: &Path) -> Option<Notification> {
        if !matches!(self.phase, Phase::Starting { .. })
            || (self.session_kind == SessionKind::Fork && session_id.is_none())
        {
            return None;
        }
        let initialization = self.initialization.take()?;
        (self.phase, self.was_ready) = (Phase::Open, true);
        Some(Notification::Ready {
            pid: self.pid,
            cwd: cwd.to_string_lossy().into_owned(),
            session_id: session_id.map(str::to_owned),
            initialization,
        })
    }

    pub fn start_abort_timer(&mut self, turn: u32, now: Instant) {
        self.abort.take_if(|(aborted_turn, _)| *aborted_turn != turn);
        self.abort.get_or_insert((turn, now + ABORT_GRACE));
    }

    /// Returns an error if the handshake deadline has passed, or the abort deadline of `running_turn`.
    pub fn check_deadline(
        &mut self,
        now: Instant,
        running_turn: Option<u32>,
        handshake_timeout: Duration,
    ) -> Option<Error> {
        self.get_deadline().filter(|deadline| *deadline <= now)?;
        match self.abort.take() {
            Some((turn, _)) => (running_turn == Some(turn)).then(|| {
                let seconds = ABORT_GRACE.as_secs();
                let message =
                    format!("The CLI did not end its turn within {seconds} s of the abort, so it was terminated.");
                ErrorCode::ControlTimeout.into_error(message)
            }),
            None => Some(ErrorCode::InitializeTimeout.into_error(format!(
                "The Cortex Code CLI did not finish its handshake within {handshake_timeout:?}. Run `cortex` manually \
                 to check whether it is waiting for a login or an update; then set autoUpdate: false, or raise \
                 CORTEX_CODE_INITIALIZE_TIMEOUT_MS."
            ))),
        }
    }

    /// Returns the CLI's grace period, or `None` if the session was already closing.
    pub fn begin_closing(&mut self, reason: CloseReason) -> Option<Duration> {
        if self.is_closing() {
            return None;
        }
        // No grace period before the handshake, when there is nothing to save, or after a failure.
        let may_save = matches!(reason, CloseReason::Disconnected)
            || (self.was_ready && !matches!(reason, CloseReason::Failed(_)));
        self.phase = Phase::Closing(reason);
        Some(if may_save { CLOSE_GRACE_PERIOD } else { Duration::ZERO })
    }

    /// Returns the stream's error, if any, and the error for later method calls. `exit` is `Err` if the spawn failed.
    pub fn handle_exit(&mut self, exit: Result<ExitReport>, is_mid_turn: bool) -> (Option<Error>, Error) {
        let (failure, closed_error) = match exit {
            Ok(exit) => self.classify_exit(exit, is_mid_turn),
            Err(failure) => (Some(failure.clone()), failure),
        };
        self.phase = Phase::Ended(closed_error.clone());
        (failure, closed_error)
    }

    fn classify_exit(&self, exit: ExitReport, is_mid_turn: bool) -> (Option<Error>, Error) {
        let is_clean_exit = exit.code == Some(0);
        let error = match &self.phase {
            Phase::Closing(CloseReason::Requested) => return (None, create_closed_error()),
            Phase::Closing(CloseReason::Finished) if is_clean_exit || exit.was_forced => {
                return (None, create_closed_error());
            }
            Phase::Closing(CloseReason::Failed(failure)) => failure.clone(),
            _ if exit.was_forced => create_disconnected_error(),
            _ => {
                let exit_description = match (exit.code, &exit.signal) {
                    (Some(code), _) => format!("exited with code {code}"),
                    (None, Some(signal)) => format!("was killed by {signal}"),
                    (None, None) => "ended".to_owned(),
                };
                let error = if self.was_ready {
                    ErrorCode::CliExited.into_error(format!("The Cortex Code CLI {exit_description}."))
                } else {
                    ErrorCode::CliExitedEarly.into_error(format!(
                        "The Cortex Code CLI {exit_description} before its handshake. Run `cortex` manually to check \
                         that it is version 1.0.35 or later and has a working connection."
                    ))
                };
                Error { exit_code: exit.code, signal: exit.signal, ..error }
            }
        };
        let error = attach_stderr(error, exit.stderr);
        let is_graceful_exit = error.code == ErrorCode::CliExited && is_clean_exit && !is_mid_turn;
        ((!is_graceful_exit).then(|| error.clone()), error)
    }
}

fn create_closed_error() -> Error {
    ErrorCode::SessionClosed.into_error("The session is closed.")
}

fn create_disconnected_error() -> Error {
    ErrorCode::CliDisconnected
        .into_error("The Cortex Code CLI closed its input or output, so the session cannot continue.")
}

fn attach_stderr(mut error: Error, stderr: String) -> Error {
    // The message is likely to be printed, so it gets a short tail with control characters replaced.
    let tail = stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(QUOTED_STDERR_BYTES))..].trim();
    if !tail.is_empty() {
        error.message += " Its stderr ended with:\n";
        error.message.extend(tail.chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c }));
    }
    Error { stderr: Some(stderr), ..error }
}
