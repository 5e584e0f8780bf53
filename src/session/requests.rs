//! Drives each CLI request to its reply, suspending it for callbacks and jobs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::approval::reply::{Completion, Interrupt, Reply};
use super::approval::{self, CallState, Dependency, NextStep, PauseStatus, PendingCall, grants, resume};
use super::context::SessionContext;
use super::continuation::Continuation;
use super::hooks::HookChain;
use super::jobs::JobResult;
use super::notification::{Callback, Notification, WarningContext};
use super::outbox::{Output, Request};
use super::pausing::{self, RestrictionTracker};
use super::turns::Turns;
use super::waits::{CancelReason, MAX_WAIT, Wait, WaitResult, Waits};
use crate::error::ErrorCode;
use crate::json::{Json, Object, to_json, to_text};

pub struct Requests {
    pub calls: CallState,
    pub waits: Waits<Continuation>,
    follow_ups: VecDeque<FollowUp>,
    restriction_tracker: Option<RestrictionTracker>,
}

/// A reply that `Session` must send, because it comes with an interrupt or a mode change.
pub struct FollowUp {
    pub request: Request,
    pub response: Object,
    pub interrupt: Option<Interrupt>,
    pub mode: Option<String>,
}

impl Requests {
    pub fn new(calls: CallState) -> Self {
        Self { calls, waits: Waits::new(), follow_ups: VecDeque::new(), restriction_tracker: None }
    }

    pub fn pop_follow_up(&mut self) -> Option<FollowUp> {
        self.follow_ups.pop_front()
    }

    /// Returns `None` if `id` is already pending. One reply would apply to both requests, so the first is denied.
    pub fn register_request(&mut self, id: Json, context: &mut SessionContext) -> Option<Request> {
        if let Some(first_wait_id) = self.waits.find_by_request_id(&id) {
            self.cancel_wait(first_wait_id, CancelReason::DuplicateId, context);
            return None;
        }
        context.turns.restart_idle_timer(context.now.instant);
        Some(Request { id, received_at: context.now.instant, is_abandoned: false, call: None })
    }

    pub fn start_call(&mut self, request: Request, pending: PendingCall, context: &mut SessionContext) {
        let call = Some(Arc::new(WarningContext {
            session_id: None,
            tool: Some(pending.call.tool.get_name().to_owned()),
            call_id: Some(self.calls.format_call_id(pending.id)),
            tool_use_id: pending.details.tool_use_id.clone(),
        }));
        let start_index = context.outbox.len();
        self.advance_call(Request { call: call.clone(), ..request }, Box::new(pending), None, context);
        context.outbox.attach_call_context(start_index, call);
    }

    fn advance_call(
        &mut self,
        request: Request,
        pending: Box<PendingCall>,
        wait_result: Option<WaitResult>,
        context: &mut SessionContext,
    ) {
        match approval::advance_call(&mut self.calls, pending, wait_result, context) {
            NextStep::Wait(pending, wait) => self.start_wait(request, Continuation::Call(pending), wait, context),
            NextStep::End(Completion::RunTool { run, agent }) => {
                let callback = Callback::Tool { index: run.callback, input: run.arguments.clone() };
                let continuation = Continuation::Tool { run, agent, turn: context.turns.get_oldest_turn() };
                self.start_wait(request, continuation, Dependency::Callback(callback, MAX_WAIT), context);
            }
            NextStep::End(Completion::Reply(Reply { response, interrupt, mode, system_messages })) => {
                for content in system_messages {
                    let event = Object::default().with("type", "system_message").with("content", content);
                    context.outbox.push(Output::Event(event));
                }
                if interrupt.is_some() || mode.is_some() {
                    self.follow_ups.push_back(FollowUp { request, response, interrupt, mode });
                } else {
                    context.outbox.push_reply(request, response);
                }
            }
        }
        if std::mem::take(&mut self.calls.has_new_grant) {
            for id in self.waits.find_matching_ids(|_| true) {
                if let Some(pending) = pausing::get_call_mut(&mut self.waits, id) {
                    grants::start_reevaluation(&self.calls, id, pending, context);
                }
            }
        }
    }

    /// Links the handler invocation `id` to the inbox request `request_id`. Returns the saved call if it can pause.
    pub fn attach_inbox_request(
        &mut self,
        id: u32,
        request_id: String,
        should_save: bool,
        context: &SessionContext,
    ) -> Option<String> {
        let pending = pausing::get_call_mut(&mut self.waits, id)?;
        pending.request_id = Some(request_id);
        let saved = should_save.then(|| resume::save_call(&self.calls, pending, context))??;
        if pending.pause_status == PauseStatus::NotPausable {
            pending.pause_status = PauseStatus::Pausable;
        }
        self.restriction_tracker.get_or_insert_with(|| RestrictionTracker::new(&self.calls.policy, context));
        Some(to_text(&saved))
    }

    pub fn report_added_restrictions(&mut self, context: &mut SessionContext) {
        if let Some(tracker) = &mut self.restriction_tracker {
            tracker.report_added_restrictions(&self.calls.policy, context);
        }
    }

    /// Records the answer in `settings.resumed`, then resolves `control_id` with the prompt that reports it.
    pub fn start_resume(&mut self, control_id: u32, context: &mut SessionContext) {
        let resumed = context.lifecycle.ensure_open().and_then(|()| {
            let create_error = || ErrorCode::Internal.into_error("The session has no paused call to resume.");
            context.settings.resumed.take().ok_or_else(create_error)
        });
        let pending = match resumed {
            Ok(resumed) => resume::resume_call(&mut self.calls, &resumed, control_id, context),
            Err(failure) => return context.outbox.push_notification(Notification::Reject { id: control_id, failure }),
        };
        match pending.record.as_ref().and_then(|record| approval::build_storage_dependency(record, context)) {
            Some(storage) => {
                // No request of the CLI corresponds to this wait, so nothing is sent in reply.
                let request = Request {
                    id: to_json(&"$resumed"),
                    received_at: context.now.instant,
                    is_abandoned: true,
                    call: None,
                };
                self.start_wait(request, Continuation::Resume(Box::new(pending)), storage, context);
            }
            None => pending.release_prompt(None, &mut self.calls, context),
        }
    }

    /// Invokes the next hook of an event that decides no call, or replies if `chain` is complete.
    pub fn advance_hooks(&mut self, request: Request, mut chain: Box<HookChain>, context: &mut SessionContext) {
        if context.lifecycle.is_closing() {
            chain.cancel_remaining(CancelReason::Closed.get_message());
        }
        match chain.get_next_callback() {
            Some((callback, timeout)) => {
                self.start_wait(request, Continuation::Hooks(chain), Dependency::Callback(callback, timeout), context)
            }
            None => context.outbox.push_reply(request, chain.output.into_reply()),
        }
    }

    fn start_wait(
        &mut self,
        request: Request,
        continuation: Continuation,
        wait: Dependency,
        context: &mut SessionContext,
    ) {
        match wait {
            Dependency::Callback(callback, timeout) => {
                let warning_context = request.call.as_deref().cloned().unwrap_or_default();
                let id = self.waits.insert(request, continuation, Some(context.now.instant + timeout));
                context.outbox.push_notification(Notification::Invoke {
                    id,
                    turn: context.turns.get_running_turn(),
                    callback,
                    warning_context,
                });
            }
            Dependency::Job(job) => {
                let id = Some(self.waits.insert(request, continuation, None));
                context.outbox.push(Output::RunJob { id, job });
            }
        }
    }

    /// Resumes the request that is waiting under `id`. An unknown `id` is ignored.
    pub fn complete_wait(&mut self, id: u32, wait_result: WaitResult, context: &mut SessionContext) {
        if let Some(wait) = self.waits.remove_wait(id) {
            self.resume_request(wait, wait_result, context);
        }
    }

    pub fn complete_job(&mut self, id: Option<u32>, job_result: JobResult, context: &mut SessionContext) {
        if let JobResult::Reevaluated { invocation_id, evaluation } = job_result {
            if let Some(pending) = pausing::get_call_mut(&mut self.waits, invocation_id) {
                grants::finish_reevaluation(&self.calls, invocation_id, pending, *evaluation, context);
            }
            return;
        }
        let (wait, start_index) = (id.and_then(|id| self.waits.remove_wait(id)), context.outbox.len());
        if let JobResult::Stored(Err(error)) = &job_result {
            context.outbox.push_warning(format!("The audit log could not be written: {error}."));
        }
        if let Some(wait) = wait {
            context.outbox.attach_call_context(start_index, wait.request.call.clone());
            self.resume_request(wait, WaitResult::JobFinished(job_result), context);
        }
    }

    pub fn expire_waits(&mut self, context: &mut SessionContext) {
        while let Some(id) = self.waits.find_expired_id(context.now.instant) {
            let outlives_call = pausing::pause_aborted_call(&mut self.waits, id, context);
            context.outbox.push_notification(Notification::Abort {
                id,
                reason: "The callback timed out.",
                outlives_call,
            });
            self.complete_wait(id, WaitResult::TimedOut, context);
        }
    }

    fn resume_request(
        &mut self,
        Wait { request, continuation, .. }: Wait<Continuation>,
        wait_result: WaitResult,
        context: &mut SessionContext,
    ) {
        let (start_index, call) = (context.outbox.len(), request.call.clone());
        match continuation {
            Continuation::Call(pending) => self.advance_call(request, pending, Some(wait_result), context),
            Continuation::Hooks(mut chain) => {
                chain.apply_result(wait_result, &mut context.outbox);
                self.advance_hooks(request, chain, context);
            }
            Continuation::Resume(pending) => pending.release_prompt(Some(wait_result), &mut self.calls, context),
            Continuation::Tool { run, .. } => {
                let reply = run.into_reply(wait_result, &mut context.outbox);
                context.outbox.push_reply(request, reply);
            }
        }
        context.outbox.attach_call_context(start_index, call);
    }

    pub fn cancel_matching(
        &mut self,
        reason: CancelReason,
        predicate: impl Fn(&Continuation, &Turns) -> bool,
        context: &mut SessionContext,
    ) {
        for id in self.waits.find_matching_ids(|continuation| predicate(continuation, &context.turns)) {
            self.cancel_wait(id, reason, context);
        }
    }

    /// Cancels the request `request_id` without a reply, after a `control_cancel_request` from the CLI.
    pub fn abandon_request(&mut self, request_id: &Json, context: &mut SessionContext) {
        if let Some(id) = self.waits.mark_abandoned(request_id) {
            self.cancel_wait(id, CancelReason::ByCli, context);
        }
    }

    fn cancel_wait(&mut self, id: u32, reason: CancelReason, context: &mut SessionContext) {
        let outlives_call = reason.allows_resumption() && pausing::pause_aborted_call(&mut self.waits, id, context);
        let Some(mut wait) = self.waits.remove_wait(id) else { return };
        if wait.is_for_callback() {
            context.outbox.push_notification(Notification::Abort { id, reason: reason.get_message(), outlives_call });
        }
        wait.request.is_abandoned |= context.lifecycle.has_ended();
        self.resume_request(wait, WaitResult::Cancelled(reason), context);
    }
}
