//! Saves a call that is waiting for an approver, and applies the answer in the session that resumes it.

use super::answer::{self, HandlerResult, PresentedCall};
use super::audit_records::{self, RecordSubject};
use super::cache::{Approval, ApprovalScope, CallSignature};
use super::open_calls::CallKey;
use super::pending::PendingCall;
use super::results::apply_edit;
use super::state::CallState;
use crate::audit::{Decision, DecisionMetadata, DecisionSource, RecordBody};
use crate::error::{ErrorCode, Result};
use crate::json::{Json, Object, to_json};
use crate::options::{Mode, Restrictions, Resumed, SavedCall};
use crate::policy::{Call, Connection, Policy, Tool, Verdict};
use crate::session::context::SessionContext;
use crate::session::jobs::JobResult;
use crate::session::notification::Notification;
use crate::session::waits::WaitResult;

/// Returns `None` if the session id or tool input is unknown, because the retried call could not be identified.
pub fn save_call(state: &CallState, pending: &PendingCall, context: &SessionContext) -> Option<SavedCall> {
    let Restrictions { mode, mode_after_plan, ask_rules, deny_rules } = get_restrictions(&state.policy, context);
    let (connection, is_connection_known) = match &pending.call.connection {
        Connection::Named(name) => (Some(name.clone()), true),
        other => (None, *other == Connection::Active(0)),
    };
    Some(SavedCall {
        v: if context.settings.sandbox.is_some() { SavedCall::SANDBOX_FORMAT } else { SavedCall::FORMAT },
        session_id: context.session_id.clone()?,
        cwd: context.settings.cwd.clone(),
        tool: pending.call.tool.get_name().to_owned(),
        arguments: pending.tool_input.clone()?,
        input_as_asked: pending.permission_form.as_ref()?.1.clone(),
        connection,
        profile: context.settings.profile.clone(),
        needs_lost_context: !is_connection_known || state.follows_context_change(&pending.call.tool),
        mode,
        mode_after_plan,
        ask_rules,
        deny_rules,
        sandbox: context.settings.sandbox.clone(),
        original_arguments: pending.original_input.clone(),
    })
}

pub fn get_restrictions(policy: &Policy, context: &SessionContext) -> Restrictions {
    let ((mode, mode_after_plan), (ask_rules, deny_rules)) = (get_saved_modes(context), policy.list_restrictions());
    Restrictions { mode, mode_after_plan, ask_rules, deny_rules }
}

/// Returns the mode in which a call would be resumed, and the mode that follows an approved plan.
pub fn get_saved_modes(context: &SessionContext) -> (Mode, Mode) {
    (if context.is_planning() { Mode::Plan } else { context.get_mode() }, context.modes.after_plan())
}

fn parse_resumed_answer(
    state: &CallState,
    Resumed { saved, answer, request_id, .. }: &Resumed,
) -> (Call, HandlerResult) {
    let mut call = Call::new(&saved.tool, &saved.arguments, &saved.cwd);
    call.connection = saved.connection.clone().map_or(Connection::Active(0), Connection::Named);
    let presented = PresentedCall { call: &call, input: &saved.input_as_asked, tool_input: Some(&saved.arguments) };
    let mut handler_result = answer::parse_permission_result(answer, presented, DecisionSource::Handler)
        .unwrap_or_else(|cause| {
            HandlerResult::Deny(DecisionSource::Error.with_reason(format!("The answer was malformed: {cause}.")).into())
        });
    // A question or plan is not retried, so deny rules are checked here. Other calls are evaluated on retry.
    if call.tool.requires_answer()
        && let Verdict::Deny { rule, reason, .. } =
            state.policy.analyze_call_without_file_system(&call, |analysis| analysis.get_verdict())
    {
        let inbox = std::mem::take(&mut handler_result.metadata_mut().inbox);
        handler_result =
            HandlerResult::Deny(DecisionMetadata { rule, inbox, ..DecisionSource::Rule.with_reason(reason) }.into());
    }
    handler_result.metadata_mut().inbox.request_id = Some(request_id.clone());
    (call, handler_result)
}

/// Returns the mode to set before the answer is consumed, if that answer approves a plan.
pub fn select_resume_mode(state: &CallState, context: &mut SessionContext) -> Option<Mode> {
    let (call, HandlerResult::Allow(approval)) = parse_resumed_answer(state, context.settings.resumed.as_ref()?) else {
        return None;
    };
    if call.tool != Tool::ExitPlanMode {
        return None;
    }
    // An invalid mode is ignored, as for a waiting call. Otherwise every attempt to resume would fail.
    let requested_mode = approval.changes.and_then(|changes| changes.mode.clone()).and_then(|name| {
        let validate_mode = |mode: Mode| {
            let opt_in = mode.validate_bypass_opt_in(context.settings.bypass_allowed);
            opt_in.map(|()| mode).map_err(|error| error.message)
        };
        let mode = Mode::parse(&name).and_then(validate_mode);
        mode.inspect_err(|cause| {
            context.outbox.push_warning(format!("The mode in updatedPermissions was ignored. {cause}"))
        })
        .ok()
    });
    requested_mode.or_else(|| context.is_planning().then(|| context.modes.after_plan()))
}

/// A consumed answer whose audit record is being stored. Its prompt and its approval are withheld until then.
pub struct PendingResume {
    /// The id of the `Resolve` notification, whose value is `prompt`, or of the `Reject` notification.
    control_id: u32,
    prompt: String,
    pub record: Option<Json>,
    cache_entry: Option<(CallSignature, ApprovalScope, Approval)>,
}

/// Builds the audit record of the answer in `resumed`, and the prompt that reports it to the agent.
pub fn resume_call(
    state: &mut CallState,
    resumed: &Resumed,
    control_id: u32,
    context: &mut SessionContext,
) -> PendingResume {
    let (saved, (call, handler_result)) = (&resumed.saved, parse_resumed_answer(state, resumed));
    let is_same_environment =
        saved.cwd == context.settings.cwd && saved.profile == context.settings.profile && !saved.needs_lost_context;
    // An approval is valid only if the call's names resolve as they did in the original session.
    let has_same_meaning = |call: &Call, policy: &Policy| {
        is_same_environment
            && !policy.analyze_call_without_file_system(call, |analysis| analysis.writes_to_partial_name())
    };
    // The inbox sets `mayHaveBeenUsed` when its store may have rolled back to before the answer was consumed.
    let may_have_been_used = resumed.answer.get_as::<bool>("mayHaveBeenUsed") == Some(true);
    let create_denial = |metadata: DecisionMetadata, reason: &str| {
        (Decision::Deny, DecisionMetadata { reason: Some(reason.to_owned()), ..metadata }, reason.to_owned())
    };
    let (id, mut cache_entry) = (state.open_calls.allocate_id(), None);

    let (decision, metadata, instruction) = match handler_result {
        HandlerResult::Allow(Approval { mut metadata, input, .. }) if call.tool.requires_answer() => {
            metadata.content = audit_records::extract_content(&call.tool, [input.as_ref(), Some(&saved.arguments)]);
            (Decision::Allow, metadata, format_answer(&call.tool, &input.unwrap_or_default()))
        }
        HandlerResult::Allow(Approval { metadata, .. }) | HandlerResult::Edit(metadata, _) if may_have_been_used => {
            create_denial(
                metadata,
                "It was approved, but that approval may already have been used, and is no longer valid. Check whether \
                 the call has run. Retry it only if it has not: it will require a new approval.",
            )
        }
        // The prompt requests fully qualified names. Otherwise the same call would pause and resume indefinitely.
        HandlerResult::Allow(Approval { metadata, .. }) if !has_same_meaning(&call, &state.policy) => create_denial(
            metadata,
            "It has not run. It was approved, but it may depend on a working directory, database or role that this \
             session does not have, so it requires a new approval. Retry the call with fully qualified names and \
             absolute paths, then continue.",
        ),
        HandlerResult::Allow(approval) => {
            let signature = CallSignature::new(&CallKey::new(None, &call), &call, Some(&saved.arguments));
            let scope =
                if resumed.is_from_subagent { ApprovalScope::NextCallOfAnyAgent } else { ApprovalScope::NextCall };
            // Rule changes are applied at the retry, whose own record then lists them.
            let (metadata, is_recorded) = (approval.metadata.clone(), approval.changes.is_none());
            cache_entry = Some((signature, scope, Approval { is_recorded, recorded_id: Some(id), ..approval }));
            let instruction =
                "It has now been approved, and has not run. Retry that call with the same arguments, then continue.";
            (Decision::Allow, metadata, instruction.to_owned())
        }
        HandlerResult::Edit(metadata, edit) => {
            let may_approve = edit
                .build_edited_call(&call, &saved.cwd)
                .is_some_and(|edited| has_same_meaning(&edited, &state.policy));
            let reason = apply_edit(state, &call, None, may_approve.then_some(&metadata), edit, context);
            create_denial(metadata, &reason)
        }
        HandlerResult::Deny(denial) => {
            if call.tool == Tool::ExitPlanMode {
                state.reject_plan(denial.metadata.source, context);
            }
            let instruction = format_denial(&call.tool, denial.metadata.reason.clone());
            (Decision::Deny, denial.metadata, instruction)
        }
    };
    context.session_id.get_or_insert_with(|| saved.session_id.clone());
    let subject = RecordSubject { id, call: &call, agent: None, tool_input: Some(&saved.arguments) };
    let body = RecordBody::Decision { decision, metadata: &metadata, waited_ms: 0, remembered: &[] };
    let record = audit_records::build_record_in_mode(subject, body, saved.mode == Mode::Plan, state, context);
    // The hooks rewrite the retried call too, so the agent must repeat its own arguments.
    let summary = format_pause_summary(&call.tool, saved.original_arguments.as_ref().unwrap_or(&saved.arguments));
    PendingResume { control_id, prompt: format!("{summary}\n{instruction}"), record, cache_entry }
}

impl PendingResume {
    /// Caches the approval and passes the prompt to JavaScript. `storage_result` is `None` if nothing was to be stored.
    pub fn release_prompt(
        self,
        storage_result: Option<WaitResult>,
        state: &mut CallState,
        context: &mut SessionContext,
    ) {
        let id = self.control_id;
        if let Err(failure) = context.lifecycle.ensure_open().and_then(|()| validate_storage_result(storage_result)) {
            return context.outbox.push_notification(Notification::Reject { id, failure });
        }
        self.record.into_iter().for_each(|record| audit_records::notify_observer(record, context));
        if let Some((signature, scope, approval)) = self.cache_entry {
            state.approval_cache.insert(signature, scope, approval);
        }
        context.outbox.push_notification(Notification::Resolve { id, value: Some(to_json(&self.prompt)) });
    }
}

fn validate_storage_result(storage_result: Option<WaitResult>) -> Result<()> {
    match storage_result {
        None | Some(WaitResult::Returned(_) | WaitResult::JobFinished(JobResult::Stored(Ok(())))) => Ok(()),
        Some(_) => Err(ErrorCode::AuditLogUnavailable
            .into_error("The paused call was not resumed, because auditLog could not store the record of its answer.")),
    }
}

fn format_pause_summary(tool: &Tool, arguments: &Object) -> String {
    match tool {
        Tool::ExitPlanMode => "This conversation was paused while your plan waited for review.".to_owned(),
        Tool::AskUserQuestion => "This conversation was paused while your questions waited for the user.".to_owned(),
        _ => format!(
            "This conversation was paused while this {} call waited for approval:\n{}",
            tool.get_name(),
            to_json(arguments)
        ),
    }
}

/// `input` is the `updatedInput` of an approved plan or an answered question.
fn format_answer(tool: &Tool, input: &Object) -> String {
    if *tool == Tool::ExitPlanMode {
        let message = format_approver_message(input.get_string("message"));
        return format!("Your plan was approved, and planning has ended. Implement it.{message}");
    }
    format!("The answers are:\n{}", input.get("answers").map_or("{}", |answers| answers.get()))
}

fn format_denial(tool: &Tool, message: Option<String>) -> String {
    let summary = match tool {
        Tool::ExitPlanMode => "Your plan was not approved. Continue planning.",
        Tool::AskUserQuestion => "The user declined to answer.",
        _ => "It was denied, and has not run. Do not retry it.",
    };
    format!("{summary}{}", format_approver_message(message))
}

fn format_approver_message(message: Option<String>) -> String {
    message.map(|message| format!("\nMessage from the approver: {message}")).unwrap_or_default()
}
