//! Steps the session's state machine, and dispatches its outputs.

use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use super::job_queue::{JobQueue, QueuedWork};
use super::listener::Listener;
use super::mailbox::Mailbox;
use super::stdin::StdinWriter;
use super::typed_invocation::pack_typed_invocation;
use super::wire_log::WireLogFile;
use crate::error::{Error, ErrorCode, Result};
use crate::log_file::RecordSink;
use crate::options::{LaunchConfig, Options};
use crate::session::{Notification, Output, Session, SessionKind, Timestamp};
use crate::sync::lock_mutex;
use crate::wire::{Batch, NotificationPacker, WireLog};

/// Locks are acquired in the order in which the fields are declared.
pub struct Driver {
    state: Mutex<DriverState>,
    /// The callback answers that the next step applies before its own input, which preserves the order of inputs.
    queued_answers: Mutex<Vec<(u32, Option<String>)>>,
    pub(super) jobs: JobQueue,
    /// Only the session's thread locks this.
    audit_log: Mutex<Box<dyn RecordSink>>,
    wire_log: Option<Mutex<WireLogFile>>,
    pub(super) stdin: Mutex<StdinWriter>,
    /// Holding this lock preserves the order of notifications.
    notification_packer: Mutex<NotificationPacker>,
    pub(super) mailbox: Mutex<Mailbox>,
    /// Wakes the pipe readers that are paused by backpressure.
    pub(super) capacity_available: Notify,
    /// Wakes the timer loop when the next deadline moves earlier.
    pub(super) deadline_changed: Notify,
    pub(super) listener: Box<dyn Listener>,
    /// With a PreToolUse hook most requests need JavaScript, which can consume the preceding events while the rules are
    /// evaluated.
    pub(super) flushes_wakeups_on_request: bool,
    pub(super) runtime: OnceLock<Handle>,
}

struct DriverState {
    session: Session,
    /// The deadline that the timer loop is waiting for.
    timer_deadline: Option<Instant>,
    shutdown: Option<oneshot::Sender<Duration>>,
}

fn get_current_time() -> Timestamp {
    Timestamp { instant: Instant::now(), wall: SystemTime::now() }
}

fn create_panic_error() -> Error {
    ErrorCode::Internal.into_error(
        "Internal error: the SDK panicked while processing the session, which was terminated. Please report this bug.",
    )
}

impl Driver {
    /// Also returns the launch configuration and the shutdown receiver, which the session's thread needs.
    pub(super) fn new(
        options: Options,
        session_kind: SessionKind,
        audit_log: Box<dyn RecordSink>,
        listener: Box<dyn Listener>,
    ) -> Result<(Arc<Self>, LaunchConfig, oneshot::Receiver<Duration>)> {
        let Options { launch, settings, policy, wire_log, warnings, .. } = options;
        let callbacks = settings.callbacks;
        let flushes_wakeups_on_request = settings.has_pre_tool_use_hook;
        let seed = RandomState::new().hash_one(());
        let wire_log = wire_log.map(|path| WireLogFile::new(path, seed)).transpose()?.map(Mutex::new);
        let mut session = Session::new(settings, policy, session_kind, seed, get_current_time());
        warnings.into_iter().for_each(|warning| session.emit_warning(warning));
        let (shutdown, shutdown_requested) = oneshot::channel();
        let state = DriverState { session, timer_deadline: None, shutdown: Some(shutdown) };
        let driver = Arc::new(Self {
            state: Mutex::new(state),
            queued_answers: Mutex::default(),
            jobs: JobQueue::default(),
            audit_log: Mutex::new(audit_log),
            wire_log,
            mailbox: Mutex::new(Mailbox::new(callbacks.stderr)),
            stdin: Mutex::default(),
            notification_packer: Mutex::default(),
            capacity_available: Notify::new(),
            deadline_changed: Notify::new(),
            listener,
            flushes_wakeups_on_request,
            runtime: OnceLock::new(),
        });
        Ok((driver, launch, shutdown_requested))
    }

    /// Runs `handler` on the session, and dispatches the resulting outputs. Returns `None` if `handler` panicked.
    pub fn step_session<T>(&self, handler: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let result = self.step_session_without_wakeup(handler);
        self.jobs.wake_worker();
        result
    }

    /// Like `step_session`, but does not wake the job worker: the caller must run the queued jobs.
    pub(super) fn step_session_without_wakeup<T>(&self, handler: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let mut state = lock_mutex(&self.state);
        let (answers, now) = (std::mem::take(&mut *lock_mutex(&self.queued_answers)), get_current_time());
        let run_steps = || {
            for (id, answer) in answers {
                let answer = answer.and_then(|json| RawValue::from_string(json).ok());
                state.session.run_step(now, |session| session.handle_answer(id, answer));
            }
            state.session.run_step(now, handler)
        };
        let result = catch_unwind(AssertUnwindSafe(run_steps)).ok();
        if result.is_none() {
            // The panic may have dropped a request without a reply, so the CLI must be terminated.
            state.session.close_with_error(create_panic_error());
        }
        let (mut stdin, mut notifications) = (None, Vec::new());
        while let Some(output) = state.session.poll_output() {
            match output {
                Output::Write(frame) => {
                    if self.wire_log.is_some() {
                        self.jobs.push(QueuedWork::SentFrame(frame.clone(), SystemTime::now()));
                    }
                    stdin.get_or_insert_with(|| lock_mutex(&self.stdin)).push(frame);
                }
                Output::Notify(notification) => notifications.push(notification),
                Output::Event(event) => self.publish_events(Batch::from_event(&event)),
                Output::RunJob { id, job } => self.jobs.push(QueuedWork::Job(id, job)),
                Output::End(notification) => self.jobs.push(QueuedWork::End(notification)),
                Output::Shutdown { grace } => {
                    stdin.get_or_insert_with(|| lock_mutex(&self.stdin)).pause_writes();
                    state.shutdown.take().map(|shutdown| shutdown.send(grace));
                    self.capacity_available.notify_waiters();
                }
            }
        }
        // A timer that fires early has no effect, so the timer is reset only for an earlier deadline.
        let deadline = state.session.get_next_deadline();
        if deadline.is_some_and(|deadline| state.timer_deadline.is_none_or(|timer_deadline| deadline < timer_deadline))
        {
            state.timer_deadline = deadline;
            self.deadline_changed.notify_one();
        }
        // Writing and notifying each wake a thread that will need `state`, so its lock is released first.
        let packer_guard = (!notifications.is_empty()).then(|| self.reserve_notifications(notifications.len()));
        drop(state);
        if let Some(mut packer) = packer_guard {
            notifications.iter().for_each(|notification| self.deliver_notification(&mut packer, notification));
        }
        stdin.into_iter().for_each(|stdin| self.flush_stdin(stdin));
        result
    }

    pub(super) fn queue_answer(&self, id: u32, answer: Option<String>) {
        lock_mutex(&self.queued_answers).push((id, answer));
    }

    pub(super) fn flush_stdin(&self, mut stdin: MutexGuard<StdinWriter>) {
        // On Windows a write is a blocking task, which requires a runtime context.
        let _scope = cfg!(windows).then(|| self.runtime.get().map(Handle::enter));
        let (flush_result, became_writable_again) = (stdin.flush(), stdin.take_writable_transition());
        drop(stdin);
        if flush_result.is_err() {
            self.step_session(Session::handle_disconnect);
        }
        if became_writable_again {
            self.send_notification(&Notification::Writable);
        }
    }

    /// Returns the prompt's turn, the oldest open turn, and whether the caller must wait for `Writable`.
    pub fn send_prompt(&self, frame: Vec<u8>) -> Result<(u32, u32, bool)> {
        let (turn_id, oldest_turn_id) =
            self.step_session(|session| session.handle_prompt(frame)).unwrap_or_else(|| Err(create_panic_error()))?;
        Ok((turn_id, oldest_turn_id, lock_mutex(&self.stdin).register_backpressure()))
    }

    /// Runs a `handler` that sends a control request. The response may follow unread events, so a paused reader is
    /// woken.
    pub fn send_control_request(&self, handler: impl FnOnce(&mut Session)) {
        self.step_session(handler);
        self.capacity_available.notify_waiters();
    }

    pub fn take_events(&self, notifications_received: u32) -> Option<Batch> {
        let batch = lock_mutex(&self.mailbox).take_batch(notifications_received);
        self.capacity_available.notify_waiters();
        batch
    }

    pub fn take_stderr(&self) -> String {
        let text = lock_mutex(&self.mailbox).take_stderr();
        self.capacity_available.notify_waiters();
        text
    }

    /// Makes later events wait for `count` more notifications. The caller must deliver them before it drops the guard.
    fn reserve_notifications(&self, count: usize) -> MutexGuard<'_, NotificationPacker> {
        let guard = lock_mutex(&self.notification_packer);
        lock_mutex(&self.mailbox).record_notifications(count);
        guard
    }

    pub(super) fn send_notification(&self, notification: &Notification) {
        self.deliver_notification(&mut self.reserve_notifications(1), notification);
    }

    fn deliver_notification(&self, packer: &mut NotificationPacker, notification: &Notification) {
        let id = if let Notification::Invoke { id, .. } = notification { Some(*id) } else { None };
        match pack_typed_invocation(notification).or_else(|| packer.pack_notification(notification)) {
            Some(batch) => self.listener.send_notification(batch, notification.get_large_input().cloned()),
            None => self.deliver_notification(packer, &Notification::TooLarge { id }),
        }
    }

    /// Runs every queued job. Only the session's thread may call this.
    pub(super) fn run_jobs(&self) {
        while let Some(work) = self.jobs.pop() {
            match work {
                QueuedWork::Job(id, job) => {
                    let result =
                        catch_unwind(AssertUnwindSafe(|| job.run_to_completion(&mut **lock_mutex(&self.audit_log))));
                    self.step_session_without_wakeup(|session| match result {
                        Ok(output) => session.handle_job_result(id, output),
                        Err(_) => session.close_with_error(create_panic_error()),
                    });
                }
                QueuedWork::SentFrame(frame, time) => {
                    self.write_wire_log(|log| log.format_sent(&frame, time).into_iter().collect());
                }
                QueuedWork::End(notification) => self.send_notification(&notification),
            }
        }
    }

    pub(super) fn write_wire_log(&self, format_entries: impl FnOnce(&mut WireLog) -> Vec<String>) {
        let warning = self.wire_log.as_ref().and_then(|file| lock_mutex(file).append_entries(format_entries));
        if let Some(warning) = warning {
            self.step_session(|session| session.emit_warning(warning));
        }
    }

    /// Records the session's next deadline as the one that the timer loop waits for, and returns it.
    pub(super) fn arm_timer(&self) -> Option<Instant> {
        let mut state = lock_mutex(&self.state);
        state.timer_deadline = state.session.get_next_deadline();
        state.timer_deadline
    }

    pub(super) fn publish_events(&self, batch: Batch) {
        if !batch.is_empty() && lock_mutex(&self.mailbox).push(batch, 0) {
            self.listener.schedule_wakeup();
        }
    }
}
