//! Applies the result of a wait (a job, hook, handler or audit write) to its `PendingCall`.

use std::time::Duration;

use super::answer::{self, Denial, Edit, HandlerResult, ValidationError};
use super::audit_records;
use super::cache::{ApprovalScope, CallSignature};
use super::open_calls::CallKey;
use super::pending::{GrantStatus, HookPhase, PauseStatus, PendingCall, WaitStage};
use super::request;
use super::state::CallState;
use crate::audit::{DecisionMetadata, DecisionSource};
use crate::json::Json;
use crate::policy::Call;
use crate::session::context::SessionContext;
use crate::session::hooks::HookDecision;
use crate::session::jobs::JobResult;
use crate::session::waits::WaitResult;

/// The JSON with which JavaScript accepts an `OfferGrant`, in place of the handler's answer.
const GRANT_ACCEPTED: &str = r#""$grantAccepted""#;

const HANDLER_FAILED: &str =
    "The call was denied because the approval handler failed. Tell the user, and do not attempt a workaround.";

pub const LEASE_UNCONFIRMED: &str =
    "The call was denied because the inbox could not confirm the conversation lease. Stop, and tell the user.";

const AUDIT_FAILED: &str = "The call was denied because auditLog could not store its record. Stop, and tell the user.";

pub fn apply_result(
    state: &mut CallState,
    pending: &mut PendingCall,
    wait_result: WaitResult,
    context: &mut SessionContext,
) {
    pending.pause_status = PauseStatus::NotPausable;
    match (std::mem::replace(&mut pending.stage, WaitStage::Arrived), wait_result) {
        (WaitStage::Storage(record), wait_result) => apply_storage_result(pending, record, wait_result, context),
        (_, WaitResult::Cancelled(reason)) => {
            pending.set_denial(DecisionSource::Cancelled.with_reason(reason.get_message()))
        }
        (WaitStage::Verdict, WaitResult::JobFinished(JobResult::Evaluated(evaluation))) => {
            pending.evaluation = Some((*evaluation, context.now.instant));
            // Recording every evaluation would make two concurrent `cd` calls invalidate each other repeatedly.
            if !state.shell_directories.has_change(pending.id) {
                state.record_directory_change(pending);
            }
        }
        (WaitStage::RuleChanges, WaitResult::JobFinished(JobResult::PolicyUpdated(policy_update))) => {
            pending.policy_update = Some(policy_update)
        }
        (WaitStage::SandboxCheck, WaitResult::JobFinished(JobResult::SandboxVerified(result))) => match result {
            Ok(()) => pending.is_sandbox_verified = true,
            Err(error) => pending.set_denial(DecisionSource::Error.with_reason(error.message)),
        },
        (WaitStage::Lease(requested_at), WaitResult::Returned(json)) => {
            let validity = Duration::from_millis(json.get().parse().unwrap_or_default());
            context.lease.record_confirmation(requested_at, validity);
        }
        (WaitStage::Lease(_), _) => pending.set_denial(DecisionSource::Error.with_reason(LEASE_UNCONFIRMED)),
        (WaitStage::PreToolUseHook, wait_result) => apply_pre_tool_use_result(state, pending, wait_result, context),
        (WaitStage::PermissionHook, wait_result) => apply_permission_hook_result(state, pending, wait_result, context),
        (WaitStage::Handler(GrantStatus::Offered), WaitResult::Returned(json)) if json.get() == GRANT_ACCEPTED => {}
        (WaitStage::Handler(_), WaitResult::Returned(json)) => {
            let Some(presented) = pending.to_presented_call() else {
                return pending.set_denial(DecisionSource::Error.with_reason(HANDLER_FAILED));
            };
            let permission_result = answer::normalize_permission_result(&json, presented, context.settings.callbacks);
            // The reply uses the request's `tool_use_id`, because the handler's value could identify another call.
            let echoes_id = permission_result.as_ref().is_ok_and(|fields| fields.get("toolUseID").is_some());
            let handler_result = permission_result
                .and_then(|fields| answer::parse_permission_result(&fields, presented, DecisionSource::Handler));
            pending.echoes_id = echoes_id;
            apply_handler_result(state, pending, handler_result, context);
        }
        (WaitStage::Handler(_), WaitResult::TimedOut) => {
            let reason = format!(
                "The {} call was denied because it was not approved within approvalTimeoutMs ({} ms). Continue without \
                 this call, and tell the user what remains to be done.",
                pending.call.tool.get_name(),
                context.settings.approval_timeout.as_millis()
            );
            pending.set_denial(DecisionSource::Timeout.with_reason(reason))
        }
        _ => pending.set_denial(DecisionSource::Error.with_reason(HANDLER_FAILED)),
    }
}

fn apply_storage_result(
    pending: &mut PendingCall,
    record: Json,
    wait_result: WaitResult,
    context: &mut SessionContext,
) {
    match wait_result {
        WaitResult::Returned(_) | WaitResult::JobFinished(JobResult::Stored(Ok(()))) => {
            pending.approval.iter_mut().for_each(|approval| approval.is_recorded = true);
            return audit_records::notify_observer(record, context);
        }
        // The allow record is already queued, and the denial record will follow it.
        WaitResult::Cancelled(reason) => {
            audit_records::notify_observer(record, context);
            return pending.set_denial(DecisionSource::Cancelled.with_reason(reason.get_message()));
        }
        WaitResult::TimedOut => {
            let timeout_ms = audit_records::get_storage_timeout(&context.settings).as_millis();
            context.outbox.push_warning(format!("The auditLog function did not finish within {timeout_ms} ms."));
        }
        // The failure has already been reported, by JavaScript or by `Requests::complete_job`.
        WaitResult::Failed | WaitResult::JobFinished(_) => {}
    }
    pending.set_denial(DecisionSource::Error.with_reason(AUDIT_FAILED));
}

fn apply_pre_tool_use_result(
    state: &mut CallState,
    pending: &mut PendingCall,
    wait_result: WaitResult,
    context: &mut SessionContext,
) {
    let Some(pre_tool_use_hooks) = &mut pending.pre_tool_use_hooks else { return };
    pre_tool_use_hooks.apply_result(wait_result, &mut context.outbox);
    let are_rewrites_done = pre_tool_use_hooks.is_done() && pending.next_hook_phase == HookPhase::SimilarTools;
    if let Some(rewritten) = pre_tool_use_hooks
        .input
        .tool_input
        .clone()
        .filter(|_| are_rewrites_done && pre_tool_use_hooks.output.is_rewritten())
    {
        request::apply_hook_rewrite(state, pending, rewritten, context);
    }
}

fn apply_permission_hook_result(
    state: &mut CallState,
    pending: &mut PendingCall,
    wait_result: WaitResult,
    context: &mut SessionContext,
) {
    let Some(hooks) = &mut pending.permission_hooks else { return };
    hooks.apply_result(wait_result, &mut context.outbox);
    if !hooks.is_done() {
        return;
    }
    if let HookDecision::Block(metadata) = hooks.output.get_decision() {
        let interrupts = hooks.output.stops_turn();
        return pending.set_denial(Denial { metadata, interrupts });
    }
    let allows = hooks.output.permission_allows().to_vec();
    let Some(presented) = pending.to_presented_call() else { return };
    // An edit or a malformed result from any hook takes precedence over an allow.
    let hook_results =
        allows.iter().map(|allow| answer::parse_permission_result(allow, presented, DecisionSource::Hook));
    if let Some(handler_result) = hook_results
        .min_by_key(|handler_result| matches!(handler_result, Ok(HandlerResult::Allow(_))))
        .filter(|_| !pending.call.tool.requires_answer())
    {
        apply_handler_result(state, pending, handler_result, context);
    }
}

fn apply_handler_result(
    state: &mut CallState,
    pending: &mut PendingCall,
    handler_result: Result<HandlerResult, ValidationError>,
    context: &mut SessionContext,
) {
    let tool = pending.call.tool.get_name();
    match handler_result {
        Ok(HandlerResult::Allow(approval)) => pending.approval = Some(approval),
        Ok(HandlerResult::Deny(denial)) => {
            if let Some(request_id) = pending.request_id.clone().filter(|_| denial.metadata.inbox.paused) {
                context.turns.record_paused_request(request_id);
                context.turns.halt_running_turn();
            }
            pending.set_denial(denial)
        }
        Ok(HandlerResult::Edit(mut metadata, edit)) => {
            metadata.inbox.request_id.clone_from(&pending.request_id);
            // A hook cannot override an ask rule, so the call that it edited is evaluated again and not cached.
            let approval_metadata = Some(&metadata).filter(|metadata| metadata.source == DecisionSource::Handler);
            let reason =
                Some(apply_edit(state, &pending.call, pending.get_agent_id(), approval_metadata, edit, context));
            pending.set_denial(DecisionMetadata { reason, ..metadata });
        }
        Err(cause) => {
            context
                .outbox
                .push_warning(format!("A {tool} call was denied because the handler's answer is malformed: {cause}."));
            pending.set_denial(DecisionSource::Error.with_reason(HANDLER_FAILED));
        }
    }
}

/// Returns the denial message for the agent. With `approval_metadata`, it caches one approval of the edited shell
/// command or SQL.
pub fn apply_edit(
    state: &mut CallState,
    original: &Call,
    agent: Option<&str>,
    approval_metadata: Option<&DecisionMetadata>,
    edit: Edit,
    context: &mut SessionContext,
) -> String {
    let edited = edit.build_edited_call(original, &context.settings.cwd);
    let (subject, arguments, drops_arguments) = match edit {
        Edit::Subject { subject, arguments, drops_arguments, .. } => (subject, arguments, drops_arguments),
        Edit::Argument(key) => {
            context.outbox.push_warning(format!(
                "A {} call was denied because its approval changed or dropped {key:?} in updatedInput, which the CLI \
                 would ignore. To rewrite a call, return updatedInput from a PreToolUse hook.",
                original.tool.get_name()
            ));
            return format!(
                "This call was not run: it was approved only with a change to `{key}`. Ask the user what it should be."
            );
        }
    };
    let mut argument_instruction = String::new();
    if let Some((edited, metadata)) = edited.zip(approval_metadata) {
        let signature = CallSignature::new(&CallKey::new(agent, &edited), &edited, arguments.as_ref());
        if drops_arguments {
            argument_instruction = format!(
                " Besides its text and connection, pass only these arguments: {}.",
                signature.serialize_other_arguments()
            );
        }
        let reason = Some(format!("It was approved as the edit of an earlier {} call.", original.tool.get_name()));
        state.approval_cache.insert(
            signature,
            ApprovalScope::NextCall,
            DecisionMetadata { reason, ..metadata.clone() }.into(),
        );
    }
    format!("This call was not run.{argument_instruction} Retry it with exactly this instead:\n{subject}")
}
