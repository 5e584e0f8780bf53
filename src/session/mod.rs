//! The state machine of one session. It routes frames, callback results and deadlines to its submodules.
//!
//! It performs no I/O and reads no clock. The driver calls `step` with the current time and one `handle_*` method, then
//! executes every `Output` from `poll_output`. File system work is emitted as a `Job`, whose result is a later input.

mod approval;
mod context;
mod continuation;
mod controls;
mod dispatch;
mod frames;
mod hooks;
mod jobs;
mod json_summary;
mod lease;
mod lifecycle;
mod mcp;
mod modes;
mod notification;
mod outbox;
mod pausing;
mod requests;
mod rule_changes;
#[cfg(test)]
mod tests;
mod turns;
#[cfg(test)]
mod typescript;
mod waits;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use approval::classify_answer;
use approval::reply::{self, Interrupt};
use approval::resume;
use approval::{CallState, Invalidation};
use context::SessionContext;
pub use context::{MAX_UNREAD_BYTES, Timestamp};
use continuation::Continuation;
use controls::{Caller, CompletedControl, Control, ControlSuccess};
use frames::{ControlRequest, ControlResponse, SystemEvent, TurnResult};
pub use jobs::{Job, JobResult};
use lease::Lease;
use lifecycle::CloseReason;
pub use lifecycle::{CLOSE_GRACE_PERIOD, ExitReport, SessionKind};
pub use notification::{
    CallView, Callback, Notification, PermissionCallbackArguments, PermissionContext, WarningContext,
};
pub use outbox::Output;
use requests::{FollowUp, Requests};
use turns::Turns;
use waits::{CancelReason, WaitResult};

use crate::error::{Error, ErrorCode, Result};
use crate::json::{Json, Object, parse_argument};
use crate::options::{HookEvent, Mode, Settings};
use crate::policy::Policy;
use crate::sandbox::{SandboxMonitor, explain_early_exit};
use crate::wire::{FrameKind, MalformedFrame, RequestObjects};

pub struct Session {
    context: SessionContext,
    requests: Requests,
    /// The last `result` event with `pausedRequestId` added, until the driver takes it.
    annotated_result: Option<Object>,
}

impl Session {
    /// `seed` is a random value that makes the session's call ids unique.
    pub fn new(settings: Settings, policy: Policy, session_kind: SessionKind, seed: u64, now: Timestamp) -> Self {
        let calls = CallState::new(policy, &settings, seed);
        Self {
            context: SessionContext::new(settings, session_kind, now),
            requests: Requests::new(calls),
            annotated_result: None,
        }
    }

    /// Advances the clock to `now`, runs `handle_input`, and flushes the resulting replies. Deadlines expire first, so
    /// an answer that arrives after its deadline is rejected even if the timer has not fired.
    pub fn run_step<T>(&mut self, now: Timestamp, handle_input: impl FnOnce(&mut Self) -> T) -> T {
        self.context.now = now;
        self.expire_deadlines(now.instant);
        self.flush_follow_ups();
        let result = handle_input(self);
        self.flush_follow_ups();
        self.requests.report_added_restrictions(&mut self.context);
        self.report_running_calls();
        let SessionContext { lifecycle, turns, controls, .. } = &self.context;
        if lifecycle.has_input_ended && turns.is_idle() && self.requests.waits.is_empty() && controls.is_empty() {
            self.begin_closing(CloseReason::Finished);
        }
        result
    }

    /// Tells the sandbox's monitor whether the agent may be writing files.
    fn report_running_calls(&mut self) {
        let SessionContext { sandbox: Some(sandbox), turns, outbox, .. } = &mut self.context else { return };
        if sandbox.set_call_running(self.requests.calls.open_calls.has_running_call() || turns.has_tasks()) {
            outbox.push(Output::RunJob { id: None, job: Job::RecordSandboxChanges(Arc::clone(sandbox)) });
        }
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        let mut output = self.context.outbox.pop_front()?;
        output
            .get_warning_context_mut()
            .into_iter()
            .for_each(|warning_context| warning_context.session_id.clone_from(&self.context.session_id));
        Some(output)
    }

    /// The time by which the driver must call `step`, even without an input.
    pub fn get_next_deadline(&self) -> Option<Instant> {
        let SessionContext { lifecycle, controls, turns, .. } = &self.context;
        [
            lifecycle.get_deadline(),
            self.requests.waits.get_next_deadline(),
            controls.get_next_deadline(),
            turns.get_deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn expire_deadlines(&mut self, now: Instant) {
        let SessionContext { lifecycle, turns, settings, .. } = &mut self.context;
        let running_turn = turns.get_oldest_turn().filter(|_| !turns.is_reading_paused());
        if let Some(failure) = lifecycle.check_deadline(now, running_turn, settings.initialize_timeout) {
            self.close_with_error(failure);
        }
        self.requests.expire_waits(&mut self.context);
        while let Some(completed) = self.context.controls.expire_next_request(now) {
            self.handle_completed_control(completed);
        }
        if let Some(result) = self.context.turns.expire_idle_turns(now) {
            self.end_turn();
            self.context.outbox.push(Output::Event(result));
        }
    }

    // Inputs from JavaScript.

    /// Starts a turn with the user message `frame`. Returns the numbers of the new turn and of the oldest open turn.
    pub fn handle_prompt(&mut self, frame: Vec<u8>) -> Result<(u32, u32)> {
        let SessionContext { lifecycle, lease, session_id, turns, modes, outbox, sandbox, .. } = &mut self.context;
        lease.ensure_not_lost(session_id.as_deref())?;
        lifecycle.ensure_open()?;
        outbox.push(Output::Write(frame));
        // The host's changes are inspected while the model responds, so that they do not delay the first call.
        if let Some(sandbox) = sandbox {
            outbox.push(Output::RunJob { id: None, job: Job::RecordSandboxChanges(Arc::clone(sandbox)) });
        }
        let turn = turns.start_turn(modes.get_current_mode());
        let oldest = turns.get_oldest_turn().unwrap_or(turn);
        if turn == oldest && turns.is_cancelled() {
            self.send_interrupt();
        }
        Ok((turn, oldest))
    }

    /// Sends the control request `json`. A `Resolve` or `Reject` notification with `id` reports its result.
    pub fn handle_control(&mut self, id: u32, json: &str) {
        let SessionContext { lifecycle, turns, outbox, .. } = &mut self.context;
        let awaits_first_prompt =
            lifecycle.session_kind == SessionKind::Query && !turns.has_started() && !lifecycle.is_closing();
        let control = parse_argument::<Control>(json);
        if awaits_first_prompt && matches!(control, Ok(Control::Interrupt)) {
            turns.cancel_first_turn();
            return outbox.push_notification(Notification::Resolve { id, value: None });
        }
        if let Err(failure) = control.and_then(|control| self.send_control(Caller::Host(id), &control)) {
            self.context.outbox.push_notification(Notification::Reject { id, failure });
        }
    }

    /// Handles the `abortController` signal: interrupts the turn, and fails the session if the CLI does not end it.
    pub fn handle_abort(&mut self) {
        if let Some(turn) = self.context.turns.get_oldest_turn() {
            self.context.lifecycle.start_abort_timer(turn, self.context.now.instant);
        }
        self.send_interrupt();
    }

    /// Completes the callback `id`. `answer` is `None` if it failed. An answer for an unknown `id` is ignored.
    pub fn handle_answer(&mut self, id: u32, answer: Option<Json>) {
        self.requests.complete_wait(id, answer.map_or(WaitResult::Failed, WaitResult::Returned), &mut self.context);
    }

    pub fn handle_job_result(&mut self, id: Option<u32>, job_result: JobResult) {
        let violation =
            if let JobResult::SandboxVerified(Err(error)) = &job_result { Some(error.clone()) } else { None };
        self.requests.complete_job(id, job_result, &mut self.context);
        violation.into_iter().for_each(|error| self.close_with_error(error));
    }

    /// Links the handler invocation `id` to the inbox request `request_id`. Returns JavaScript's `Attached` object.
    pub fn handle_attach(&mut self, id: u32, request_id: String, should_save: bool) -> Object {
        let saved = self.requests.attach_inbox_request(id, request_id, should_save, &self.context);
        Object::default().with("sessionId", &self.context.session_id).with_some("saved", saved)
    }

    pub fn is_invocation_pending(&mut self, id: u32) -> bool {
        self.requests.waits.get_continuation_mut(id).is_some()
    }

    pub fn claim_pause(&mut self, id: u32) -> bool {
        pausing::claim_pause(&mut self.requests.waits, id)
    }

    pub fn select_resume_mode(&mut self) -> Option<Mode> {
        resume::select_resume_mode(&self.requests.calls, &mut self.context)
    }

    /// Applies the consumed answer in `settings.resumed`. Sends its prompt in a `Resolve` notification for `id`.
    pub fn handle_resume(&mut self, id: u32) {
        self.requests.start_resume(id, &mut self.context);
    }

    /// Makes every later allow depend on a confirmation of the conversation lease.
    pub fn require_lease(&mut self) {
        self.context.lease.require_confirmation();
        self.context.request_lease();
    }

    pub fn handle_lost_lease(&mut self) {
        self.context.lease = Lease::Lost;
        self.requests.cancel_matching(CancelReason::LeaseLost, |_, _| true, &mut self.context);
        if !self.context.turns.is_idle() {
            self.send_interrupt();
        }
    }

    /// Records whether a query's prompt iterable is exhausted.
    pub fn handle_input_ended(&mut self, has_ended: bool) {
        self.context.lifecycle.has_input_ended = has_ended;
    }

    pub fn has_open_turn(&self) -> bool {
        self.context.turns.get_oldest_turn().is_some()
    }

    pub fn get_policy(&self) -> Arc<Policy> {
        Arc::clone(&self.requests.calls.policy)
    }

    pub fn revoke_grant(&mut self, rule: &str) -> bool {
        let mut policy = Policy::clone(&self.requests.calls.policy);
        policy.revoke_grant(rule).then(|| self.requests.calls.policy = Arc::new(policy)).is_some()
    }

    pub fn request_close(&mut self) {
        self.begin_closing(CloseReason::Requested);
    }

    // Inputs from the driver.

    pub fn emit_warning(&mut self, message: impl Into<String>) {
        self.context.outbox.push_warning(message);
    }

    pub fn close_with_error(&mut self, failure: Error) {
        self.begin_closing(CloseReason::Failed(failure));
    }

    pub fn attach_sandbox(&mut self, sandbox: Arc<SandboxMonitor>) {
        sandbox.get_warnings().iter().for_each(|warning| self.emit_warning(warning));
        Arc::make_mut(&mut self.requests.calls.policy).set_masked_paths(sandbox.list_masked_paths());
        self.context.sandbox = Some(sandbox);
    }

    pub fn handle_spawned(&mut self, pid: u32) {
        self.context.begin_handshake(pid);
    }

    pub fn handle_disconnect(&mut self) {
        self.begin_closing(CloseReason::Disconnected);
    }

    /// Handles the session's final input. `exit` is `Err` if the CLI never started.
    pub fn handle_exit(&mut self, exit: Result<ExitReport>) {
        let (failure, closed_error) =
            self.context.lifecycle.handle_exit(exit, self.context.turns.get_oldest_turn().is_some());
        let is_sandboxed = self.context.sandbox.is_some();
        let explain_error = |error: Error| {
            if is_sandboxed && error.code == ErrorCode::CliExitedEarly { explain_early_exit(error) } else { error }
        };
        let (failure, closed_error) = (failure.map(explain_error), explain_error(closed_error));
        self.requests.cancel_matching(CancelReason::CliExited, |_, _| true, &mut self.context);
        self.fail_controls(&closed_error);
        self.context.outbox.push(Output::End(Notification::Ended { failure, closed_error }));
    }

    /// Returns whether the driver may continue reading stdout, given `unread_bytes` of buffered events.
    pub fn handle_backlog(&mut self, unread_bytes: usize) -> bool {
        if unread_bytes > 2 * MAX_UNREAD_BYTES {
            self.fail_controls(&ErrorCode::StreamUnread.into_error(
                "The CLI's response is queued behind more than 128 MiB of unread events. Read the session's stream.",
            ));
        }
        self.context.update_backpressure(unread_bytes)
    }

    // Inputs from the CLI.

    /// Handles any line except a parsed control request. Returns whether to forward it to the event stream.
    pub fn handle_line(&mut self, kind: FrameKind, line: &str) -> bool {
        match kind {
            FrameKind::ControlRequest => self.handle_malformed_line(MalformedFrame::Request { id: None }),
            FrameKind::ControlResponse => {
                let completed = self.context.controls.handle_response(ControlResponse::parse(line));
                completed.into_iter().for_each(|completed| self.handle_completed_control(completed));
            }
            FrameKind::ControlCancel => {
                if let Some(id) = frames::parse_cancelled_id(line) {
                    self.requests.abandon_request(&id, &mut self.context);
                }
            }
            FrameKind::Result => return TurnResult::parse(line).is_none_or(|result| self.handle_result(result)),
            FrameKind::System => self.handle_system(SystemEvent::parse(line)),
            FrameKind::User => {
                self.context.turns.record_activity();
                // A denied or cancelled call may have no PostToolUse, but it always has a tool result.
                let results = (!self.requests.calls.open_calls.is_empty()).then(|| frames::parse_tool_results(line));
                results.into_iter().flatten().for_each(|(id, is_error)| {
                    self.requests.calls.handle_tool_result(id, is_error, self.context.settings.needs_call_outcomes())
                });
            }
            FrameKind::Other => self.context.turns.record_activity(),
        }
        true
    }

    /// Handles a malformed line that may be a request or result that the turn depends on.
    pub fn handle_malformed_line(&mut self, line: MalformedFrame) {
        match line {
            MalformedFrame::Request { id: Some(id) } => {
                self.emit_warning(format!(
                    "A request from the CLI is malformed or too large, and was denied (request_id {id})."
                ));
                let reason = "The request is malformed or too large. If it was large, retry with a smaller input.";
                approval::record_malformed_request(&mut self.requests.calls, "", reason, &mut self.context);
                let response = reply::build_malformed_request_reply(
                    reason,
                    HookEvent::PostToolUse.is_registered_in(&self.context.settings.hooks),
                );
                if let Some(request) = self.requests.register_request(id, &mut self.context) {
                    self.context.outbox.push_reply(request, response);
                }
            }
            MalformedFrame::Request { id: None } => {
                let reason = "A request from the CLI has no valid request_id, so the turn was interrupted.";
                self.emit_warning(reason);
                approval::record_malformed_request(&mut self.requests.calls, "", reason, &mut self.context);
                self.handle_abort();
            }
            MalformedFrame::PossibleResult => self.close_with_error(ErrorCode::CliDisconnected.into_error(
                "The CLI wrote a malformed line that may be the turn's result, so the session cannot continue.",
            )),
        }
    }

    /// Returns the event to publish in place of the `result` line that `handle_line` last withheld.
    pub fn take_annotated_result(&mut self) -> Option<Object> {
        self.annotated_result.take()
    }

    fn handle_result(&mut self, result: TurnResult) -> bool {
        let paused_request_id = self.context.turns.get_paused_request_id();
        let annotated_result = paused_request_id.map(|id| result.event.clone().with("pausedRequestId", id));
        let ends_turn =
            self.context.turns.record_result(result, self.context.now.instant) == turns::ResultKind::EndOfTurn;
        if ends_turn {
            self.end_turn();
            self.annotated_result = annotated_result;
        }
        ends_turn && self.annotated_result.is_none()
    }

    fn handle_system(&mut self, event: SystemEvent) {
        match event {
            SystemEvent::Init { session_id } => {
                self.context.set_session_id(session_id);
                self.context.notify_if_ready();
            }
            SystemEvent::TaskStarted { task_id } => self.context.turns.start_task(task_id),
            SystemEvent::TaskProgress => {}
            SystemEvent::TaskEnded { task_id } => {
                self.context.turns.end_task(task_id.clone());
                let is_orphaned =
                    |continuation: &Continuation, turns: &Turns| continuation.has_task_ended(&task_id, turns);
                self.requests.cancel_matching(CancelReason::TurnEnded, is_orphaned, &mut self.context);
            }
            SystemEvent::Other => self.context.turns.record_activity(),
        }
        // A task event restarts the idle timer, but does not indicate a new turn.
        self.context.turns.restart_idle_timer(self.context.now.instant);
    }

    pub fn handle_request(&mut self, frame: RequestObjects) {
        let ControlRequest { id, body } = ControlRequest::parse(frame);
        let Some(id) = id else { return self.handle_malformed_line(MalformedFrame::Request { id: None }) };
        let Some(request) = self.requests.register_request(id, &mut self.context) else { return };
        dispatch::dispatch_request(&mut self.requests, request, body, &mut self.context);
    }

    // Turns.

    fn end_turn(&mut self) {
        self.requests.cancel_matching(CancelReason::TurnEnded, Continuation::has_turn_ended, &mut self.context);
        self.requests.calls.end_turn(&self.context.turns);
    }

    fn flush_follow_ups(&mut self) {
        while let Some(FollowUp { request, response, interrupt, mode }) = self.requests.pop_follow_up() {
            let (start_index, call) = (self.context.outbox.len(), request.call.clone());
            // Sent before the reply, after which the CLI could end this turn and apply the interrupt to the next.
            if let Some(Interrupt::ToSend) = interrupt {
                self.send_interrupt();
            }
            self.context.outbox.push_reply(request, response);
            if let Some(Interrupt::InReply) = interrupt {
                self.handle_interrupt();
            }
            if let Some(mode) = mode
                && let Err(error) = self.send_control(Caller::Session, &Control::SetPermissionMode { mode })
            {
                self.emit_warning(format!("The mode in updatedPermissions was ignored. {error}"));
            }
            self.context.outbox.attach_call_context(start_index, call);
        }
    }

    fn send_interrupt(&mut self) {
        // This fails only when the session is closing, which also interrupts the turn.
        self.send_control(Caller::Session, &Control::Interrupt).ok();
    }

    fn handle_interrupt(&mut self) {
        self.context.turns.record_interrupt(self.context.now.instant);
        self.requests.calls.approval_cache.invalidate_approvals(Invalidation::Interrupted);
        self.requests.cancel_matching(CancelReason::Interrupted, |_, _| true, &mut self.context);
    }

    // Control requests to the CLI.

    fn send_control(&mut self, caller: Caller, control: &Control) -> Result<()> {
        let SessionContext { lifecycle, controls, settings, now, outbox, .. } = &mut self.context;
        lifecycle.ensure_open()?;
        outbox.push(Output::Write(controls.start_request(caller, control, settings, now.instant)?));
        if let Control::Interrupt = control {
            self.handle_interrupt();
        }
        Ok(())
    }

    fn fail_controls(&mut self, failure: &Error) {
        while let Some(completed) = self.context.controls.fail_oldest_request(failure) {
            self.handle_completed_control(completed);
        }
    }

    fn handle_completed_control(&mut self, CompletedControl { caller, result }: CompletedControl) {
        let context = &mut self.context;
        if let Ok(ControlSuccess { mode, session_id, .. }) = &result {
            if session_id.is_some() {
                context.set_session_id(session_id.clone());
            }
            if let Some(mode) = mode {
                context.modes.set_mode(*mode, &mut context.turns);
                self.requests.calls.approval_cache.invalidate_approvals(Invalidation::ModeChanged);
                // Before `Resolve`, so that `setPermissionMode` can wait until the store has the new mode.
                self.requests.report_added_restrictions(context);
            }
        }
        match (caller, result) {
            (Caller::Host(id), Ok(ControlSuccess { value, .. })) => {
                context.outbox.push_notification(Notification::Resolve { id, value })
            }
            (Caller::Host(id), Err(failure)) => context.outbox.push_notification(Notification::Reject { id, failure }),
            (Caller::Handshake, Ok(ControlSuccess { payload, .. })) => context.handle_handshake_response(payload),
            (Caller::Handshake, Err(failure)) => self.close_with_error(failure),
            (Caller::Session, Err(failure)) if !context.lifecycle.is_closing() => {
                context.outbox.push_warning(failure.message)
            }
            (Caller::Session, _) => {}
        }
    }

    fn begin_closing(&mut self, reason: CloseReason) {
        let cause =
            if matches!(reason, CloseReason::Disconnected) { CancelReason::CliExited } else { CancelReason::Closed };
        let Some(grace) = self.context.lifecycle.begin_closing(reason) else { return };
        // A CLI that exits normally saves its conversation, which would overwrite that of the lease's new holder.
        let grace = if self.context.lease.is_lost() { Duration::ZERO } else { grace };
        self.context.outbox.push(Output::Shutdown { grace });
        self.requests.cancel_matching(cause, |_, _| true, &mut self.context);
        let SessionContext { controls, turns, settings, now, outbox, .. } = &mut self.context;
        if !turns.is_idle() {
            let interrupt = controls.start_request(Caller::Session, &Control::Interrupt, settings, now.instant);
            interrupt.into_iter().for_each(|frame| outbox.push(Output::Write(frame)));
        }
    }
}
