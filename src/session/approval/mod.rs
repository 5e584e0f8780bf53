//! The approval state machine. Each request about a tool call becomes a `PendingCall`, which `advance_call` drives to
//! its reply.
//!
//! `advance_call` runs when the request arrives and after each wait. It resolves the call's dependencies, calls
//! `precedence::decide_call`, and returns the next step. A rule, grant or mode that changes during a wait therefore
//! applies.

mod answer;
mod audit_records;
mod cache;
mod callback_input;
mod correlation;
mod facts;
pub mod grants;
mod open_calls;
mod outcome;
mod pending;
pub mod precedence;
pub mod reply;
pub mod request;
mod results;
pub mod resume;
mod shell_directories;
mod state;

use std::sync::Arc;
use std::time::Duration;

pub use answer::classify_answer;
use audit_records::build_decision_record;
pub use audit_records::record_malformed_request;
pub use cache::Invalidation;
use cache::{Approval, ApprovalScope, CallSignature};
use open_calls::DecisionStatus;
pub use outcome::handle_outcome;
use pending::{GrantStatus, HookHistory, HookPhase, RequestKind, WaitStage};
pub use pending::{PauseStatus, PendingCall};
use precedence::{AllowSource, AskCause, Decision, HookStatus, decide_call};
use reply::Completion;
pub use state::CallState;

use super::context::SessionContext;
use super::hooks::{HookChain, HookPrivilege};
use super::jobs::{DescriptionMode, Evaluation, EvaluationOptions, Job};
use super::lease::{CONFIRMATION_TIMEOUT, MAX_CONFIRMATION_ATTEMPTS};
use super::notification::Callback;
use super::rule_changes::PolicyUpdate;
use super::waits::WaitResult;
use crate::audit::{self, DecisionSource};
use crate::json::Json;
use crate::options::{HookEvent, Mode};
use crate::policy::{Capability, Tool, Verdict};
use answer::Denial;

/// The maximum age of a cached verdict. A symlink can change while the handler is pending.
const VERDICT_LIFETIME: Duration = Duration::from_secs(1);

pub enum NextStep {
    Wait(Box<PendingCall>, Dependency),
    End(Completion),
}

pub enum Dependency {
    Callback(Callback, Duration),
    Job(Job),
}

/// `wait_result` is the result of the call's previous wait, or `None` for a new request.
pub fn advance_call(
    state: &mut CallState,
    mut pending: Box<PendingCall>,
    wait_result: Option<WaitResult>,
    context: &mut SessionContext,
) -> NextStep {
    if let Some(wait_result) = wait_result {
        results::apply_result(state, &mut pending, wait_result, context);
    }
    if let Some(wait) = pending.denial.is_none().then(|| get_next_dependency(state, &mut pending, context)).flatten() {
        return begin_wait(pending, wait);
    }
    let facts = facts::collect_facts(&pending, context);
    if matches!(facts.hooks, HookStatus::Block | HookStatus::Ask | HookStatus::Skipped)
        && matches!(pending.request_kind, RequestKind::PreToolUse { .. })
    {
        state.open_calls.mark_hook_restricted(&pending.key);
    }
    let decision = decide_call(&facts);
    if let (Decision::Allow(_) | Decision::DeferToCli, Some(sandbox)) = (&decision, &context.sandbox)
        && !pending.is_sandbox_verified
    {
        return begin_wait(
            pending,
            (WaitStage::SandboxCheck, Dependency::Job(Job::VerifySandbox(Arc::clone(sandbox)))),
        );
    }
    if matches!(decision, Decision::Allow(_) | Decision::DeferToCli)
        && context.lease.needs_confirmation(context.now.instant)
    {
        return request_lease_confirmation(state, pending, context);
    }
    pending.lease_attempt_count = 0;
    match decision {
        Decision::Deny(cause) => {
            let denial = facts::build_denial(cause, &pending, context);
            deny_call(state, *pending, denial, context)
        }
        Decision::Allow(allow_source) => allow_call(state, pending, allow_source, context),
        Decision::Ask(cause) => request_approval(state, pending, cause, context),
        Decision::DeferToCli => defer_to_cli(state, *pending, context),
    }
}

fn request_lease_confirmation(
    state: &mut CallState,
    mut pending: Box<PendingCall>,
    context: &mut SessionContext,
) -> NextStep {
    if pending.lease_attempt_count == MAX_CONFIRMATION_ATTEMPTS {
        context.outbox.push_warning(format!(
            "A call was denied because {MAX_CONFIRMATION_ATTEMPTS} confirmations of the conversation lease expired \
             before they arrived. The inbox's store or this process's event loop is too slow."
        ));
        let denial = DecisionSource::Error.with_reason(results::LEASE_UNCONFIRMED).into();
        return deny_call(state, *pending, denial, context);
    }
    pending.lease_attempt_count += 1;
    let confirmation = Dependency::Callback(Callback::ConfirmLease, CONFIRMATION_TIMEOUT);
    begin_wait(pending, (WaitStage::Lease(context.now.instant), confirmation))
}

fn begin_wait(mut pending: Box<PendingCall>, (stage, wait): (WaitStage, Dependency)) -> NextStep {
    pending.is_sandbox_verified &=
        !matches!(stage, WaitStage::PreToolUseHook | WaitStage::PermissionHook | WaitStage::Handler(_));
    pending.stage = stage;
    NextStep::Wait(pending, wait)
}

fn get_next_hook_wait(chain: Option<&HookChain>, stage: WaitStage) -> Option<(WaitStage, Dependency)> {
    chain?.get_next_callback().map(|(callback, timeout)| (stage, Dependency::Callback(callback, timeout)))
}

/// Returns the next policy evaluation or PreToolUse hook that must complete before `pending` can be decided.
fn get_next_dependency(
    state: &mut CallState,
    pending: &mut PendingCall,
    context: &SessionContext,
) -> Option<(WaitStage, Dependency)> {
    if let Some(wait) = get_next_hook_wait(pending.pre_tool_use_hooks.as_ref(), WaitStage::PreToolUseHook) {
        return Some(wait);
    }
    let current_evaluation = pending.evaluation.as_ref().filter(|(evaluation, evaluated_at)| {
        is_evaluation_current(evaluation, state, pending, context)
            && context.now.instant < *evaluated_at + VERDICT_LIFETIME
    });
    let Some((evaluation, _)) = current_evaluation else {
        let may_be_asked =
            context.settings.callbacks.can_use_tool && pending.approval.is_none() && context.get_mode() != Mode::Bypass;
        let description = if may_be_asked { DescriptionMode::IfUndecided } else { DescriptionMode::Never };
        return Some((WaitStage::Verdict, Dependency::Job(build_evaluation_job(state, pending, description, context))));
    };
    // Hooks do not run on a call that matches a deny rule, because a rewrite could evade the rule.
    if matches!(evaluation.verdict, Verdict::Deny { .. }) || context.get_halt_reason().is_some() {
        return None;
    }
    enqueue_pre_tool_use_hooks(pending, context);
    get_next_hook_wait(pending.pre_tool_use_hooks.as_ref(), WaitStage::PreToolUseHook).or_else(|| {
        let consumer = pending.consumer.take()?;
        pending.approval = state.approval_cache.consume_approval(&build_signature(pending), consumer);
        let recorded_id = pending.approval.as_mut()?.recorded_id.take()?;
        state.resumed_call_ids = Some((pending.id, recorded_id));
        audit_records::attribute_decision(state, pending, audit::Decision::Allow);
        None
    })
}

/// Whether `evaluation` was computed with the current policy, mode and `SessionScope`.
fn is_evaluation_current(
    evaluation: &Evaluation,
    state: &CallState,
    pending: &PendingCall,
    context: &SessionContext,
) -> bool {
    (evaluation.options.plan_mode_class || !context.is_planning())
        && evaluation.options.is_bypass == (context.get_mode() == Mode::Bypass)
        && Arc::ptr_eq(&evaluation.policy, &state.policy)
        && evaluation.session == state.build_session_scope(pending, context)
}

fn build_evaluation_job(
    state: &CallState,
    pending: &PendingCall,
    description: DescriptionMode,
    context: &SessionContext,
) -> Job {
    let options = EvaluationOptions {
        plan_mode_class: context.is_planning(),
        listing: context.settings.routing.denies_unlisted_calls,
        // Only a call that waits for a handler can be paused, then resumed in a CLI without this `cd` or `USE`.
        context_change: context.settings.callbacks.can_use_tool
            && pending.call.tool.executes_script()
            && !state.follows_context_change(&pending.call.tool),
        description,
        is_bypass: context.get_mode() == Mode::Bypass,
    };
    Job::Evaluate {
        policy: Arc::clone(&state.policy),
        call: Arc::clone(&pending.call),
        session: state.build_session_scope(pending, context),
        options,
    }
}

/// Enqueues the next non-empty `HookPhase` of PreToolUse hooks.
fn enqueue_pre_tool_use_hooks(pending: &mut PendingCall, context: &SessionContext) {
    let (Some(pre_tool_use_hooks), hooks) = (&mut pending.pre_tool_use_hooks, &context.settings.hooks) else { return };
    if pending.next_hook_phase == HookPhase::SameTool {
        let can_rewrite = matches!(pending.request_kind, RequestKind::PreToolUse { .. });
        pre_tool_use_hooks.add_tool_hooks(
            hooks,
            &pending.call.tool,
            if can_rewrite { HookPrivilege::Full } else { HookPrivilege::NoRewrite },
        );
        pending.next_hook_phase = HookPhase::SimilarTools;
    }
    if pending.next_hook_phase == HookPhase::SimilarTools && pre_tool_use_hooks.is_done() {
        pre_tool_use_hooks.add_similar_tool_hooks(hooks, &pending.call);
        pending.next_hook_phase = HookPhase::None;
    }
}

fn build_signature(pending: &PendingCall) -> CallSignature {
    CallSignature::new(&pending.key, &pending.call, pending.tool_input.as_ref())
}

/// Runs the PermissionRequest hooks, then invokes the handler.
fn request_approval(
    state: &mut CallState,
    mut pending: Box<PendingCall>,
    cause: AskCause,
    context: &mut SessionContext,
) -> NextStep {
    let reason = facts::get_ask_reason(cause, &pending);
    let tool = pending.call.tool.get_name().to_owned();
    let append_reason =
        |message: String| format!("{message} {}", reason.as_deref().unwrap_or_default()).trim_end().to_owned();
    if matches!(pending.request_kind, RequestKind::InProcessTool(_))
        && pending.hook_history != HookHistory::PermissionCheckSkipped
    {
        let reason =
            append_reason(format!("{tool} was not run, because it has not been approved with these arguments."));
        return deny_call(state, *pending, DecisionSource::Error.with_reason(reason).into(), context);
    }
    let hooks = &context.settings.hooks;
    if !pending.have_permission_hooks_started && HookEvent::PermissionRequest.is_registered_in(hooks) {
        let mut chain = pending.permission_hooks.take().unwrap_or_else(|| {
            let input = callback_input::build_permission_hook_input(&mut pending, context);
            HookChain::new(HookEvent::PermissionRequest, input, pending.details.tool_use_id.clone())
        });
        chain.add_tool_hooks(hooks, &pending.call.tool, HookPrivilege::Full);
        (pending.permission_hooks, pending.have_permission_hooks_started) = (Some(chain), true);
    }
    if let Some(wait) = get_next_hook_wait(pending.permission_hooks.as_ref(), WaitStage::PermissionHook) {
        return begin_wait(pending, wait);
    }
    if matches!(pending.request_kind, RequestKind::PermissionRequest) {
        return defer_to_cli(state, *pending, context);
    }
    let Some(create_callback) = callback_input::select_handler(&pending.call.tool, context.settings.callbacks) else {
        let routing = &context.settings.routing;
        if pending.call.tool.has_capability(Capability::StartsAgent) && !routing.is_managed && !routing.is_list_closed {
            let reason = format!(
                "{tool} was denied: without canUseTool or allowedTools, the CLI may run a subagent's calls unchecked, \
                 including those on protected paths. Continue without a subagent."
            );
            return deny_call(state, *pending, DecisionSource::NoHandler.with_reason(reason).into(), context);
        }
        let explanation = if pending.reaches_protected_path() { " because it may access a protected path" } else { "" };
        let message = format!(
            "{tool} requires approval{explanation}, but the canUseTool option is not set, so the call was denied."
        );
        return deny_call(
            state,
            *pending,
            DecisionSource::NoHandler.with_reason(append_reason(message)).into(),
            context,
        );
    };
    let Some(mut description) = pending.evaluation.as_mut().and_then(|(evaluation, _)| evaluation.description.take())
    else {
        let job = build_evaluation_job(state, &pending, DescriptionMode::Always, context);
        return begin_wait(pending, (WaitStage::Verdict, Dependency::Job(job)));
    };
    if cause.requires_handler() {
        (description.suggested_rule, description.wider_rule) = (None, None);
    }
    let (handler_request, timeout) = callback_input::build_handler_request(&mut pending, description, reason, context);
    let stage =
        WaitStage::Handler(if cause.requires_handler() { GrantStatus::Ineligible } else { GrantStatus::Eligible });
    begin_wait(pending, (stage, Dependency::Callback(create_callback(handler_request), timeout)))
}

/// The only function that sends an allow. It stores the audit record before it applies any rule change.
fn allow_call(
    state: &mut CallState,
    mut pending: Box<PendingCall>,
    allow_source: AllowSource,
    context: &mut SessionContext,
) -> NextStep {
    let mut approval = match pending.approval.take() {
        Some(approval) if allow_source == AllowSource::Approver => approval,
        earlier_approval => {
            let is_recorded =
                pending.has_allow_on_record || earlier_approval.is_some_and(|approval| approval.is_recorded);
            Approval { is_recorded, ..facts::build_allow_metadata(allow_source, &pending, &state.policy).into() }
        }
    };
    if let Some(wait) = prepare_allow(state, &mut pending, &mut approval, context) {
        pending.approval = Some(approval);
        return begin_wait(pending, wait);
    }
    if let Some(policy_update) = pending.policy_update.take().filter(|_| approval.changes.is_some()) {
        if context.sandbox.is_some() {
            warn_of_unmounted_rules(&policy_update, context);
        }
        state.has_new_grant |= !policy_update.remembered.is_empty();
        state.policy = policy_update.after;
        policy_update.warnings.into_iter().for_each(|warning| context.outbox.push_warning(warning));
    }
    let has_updates = approval.changes.as_ref().is_some_and(|changes| !changes.cli_updates.is_empty());
    if has_updates && !matches!(pending.request_kind, RequestKind::CanUseTool | RequestKind::PermissionRequest) {
        context.outbox.push_warning(
            "Some updatedPermissions were dropped: only a reply to a permission request can carry them, and this call \
             was decided before the CLI sent one.",
        );
    }
    if pending.call.tool == Tool::ExitPlanMode && pending.turn == context.turns.get_oldest_turn() {
        context.modes.approve_plan(&mut context.turns);
    }
    if pending.evaluation.as_ref().is_some_and(|(evaluation, _)| evaluation.changes_context) {
        state.record_context_change(&pending.call.tool);
    }
    update_status(state, &mut pending, DecisionStatus::Allowed, context);
    let scope = match pending.request_kind {
        RequestKind::InProcessTool(_) => None,
        _ if context.settings.is_in_process_tool(&pending.call.tool) => Some(ApprovalScope::InProcess(pending.id)),
        RequestKind::PreToolUse { .. } => Some(ApprovalScope::Asked(pending.id)),
        RequestKind::CanUseTool | RequestKind::PermissionRequest => None,
    };
    if let Some(scope) = scope {
        state.approval_cache.insert(
            build_signature(&pending),
            scope,
            Approval { changes: None, is_recorded: true, ..approval.clone() },
        );
    }
    NextStep::End(reply::build_allow_reply(*pending, approval))
}

/// A sandbox's mounts are fixed at launch, so the kernel does not enforce a deny rule that is added later.
fn warn_of_unmounted_rules(policy_update: &PolicyUpdate, context: &mut SessionContext) {
    let earlier_count = policy_update.before.get_path_rules().iter_deny_rules().count();
    for rule in policy_update.after.get_path_rules().iter_deny_rules().skip(earlier_count) {
        context.outbox.push_warning(format!(
            "The sandbox does not enforce `{rule}`, which was added after the launch. The rule still applies to each call."
        ));
    }
}

/// Returns the next wait that an allow requires: parsing its rule changes, then storing its audit record.
fn prepare_allow(
    state: &mut CallState,
    pending: &mut PendingCall,
    approval: &mut Approval,
    context: &mut SessionContext,
) -> Option<(WaitStage, Dependency)> {
    let is_update_current =
        pending.policy_update.as_ref().is_some_and(|policy_update| Arc::ptr_eq(&policy_update.before, &state.policy));
    if let Some(changes) = approval.changes.as_ref().filter(|_| !is_update_current) {
        let job = Job::ApplyRuleChanges { policy: Arc::clone(&state.policy), changes: Arc::clone(changes) };
        return Some((WaitStage::RuleChanges, Dependency::Job(job)));
    }
    if approval.is_recorded {
        return None;
    }
    let presented_input = pending.permission_form.as_ref().map(|(_, input)| input);
    let inputs = [approval.input.as_ref(), presented_input, pending.tool_input.as_ref()];
    approval.metadata.content = audit_records::extract_content(&pending.call.tool, inputs);
    let record = build_decision_record(state, pending, audit::Decision::Allow, &mut approval.metadata, context)?;
    let Some(wait) = build_storage_dependency(&record, context) else {
        audit_records::notify_observer(record, context);
        return None;
    };
    Some((WaitStage::Storage(record), wait))
}

/// Returns the operation that stores `record`, or `None` if the session has no `auditLog`.
pub fn build_storage_dependency(record: &Json, context: &SessionContext) -> Option<Dependency> {
    let (audit, timeout) = (context.settings.audit, audit_records::get_storage_timeout(&context.settings));
    if audit.to_file {
        return Some(Dependency::Job(Job::StoreRecord { record: record.clone() }));
    }
    audit.to_function.then(|| Dependency::Callback(Callback::AuditLog { record: record.clone() }, timeout))
}

fn deny_call(
    state: &mut CallState,
    mut pending: PendingCall,
    mut denial: Denial,
    context: &mut SessionContext,
) -> NextStep {
    pending.policy_update = None;
    // The record of an inbox answer that a rule, hook or cancellation overrides still names its approvers.
    if let Some(Approval { metadata, .. }) = pending.approval.take()
        && let Some(request_id) = pending.request_id.clone().or(metadata.inbox.request_id)
    {
        let approvers = Some(metadata.inbox.approvers).filter(|approvers| !approvers.is_empty());
        denial.metadata.inbox.approvers = approvers.unwrap_or_else(|| metadata.by.into_iter().collect());
        denial.metadata.inbox.request_id = Some(request_id);
    }
    audit_records::emit_record(
        build_decision_record(state, &pending, audit::Decision::Deny, &mut denial.metadata, context),
        context,
    );
    if matches!(pending.request_kind, RequestKind::PreToolUse { .. }) {
        state.open_calls.mark_hook_restricted(&pending.key);
    }
    update_status(state, &mut pending, DecisionStatus::Denied, context);
    // A plan that is cancelled with its plan-mode turn must not override the mode that was set for the next turn.
    let is_superseded = denial.metadata.source == DecisionSource::Cancelled && pending.was_planning_on_arrival;
    if pending.call.tool == Tool::ExitPlanMode && !is_superseded {
        state.reject_plan(denial.metadata.source, context);
    }
    NextStep::End(reply::build_deny_reply(pending, denial))
}

fn defer_to_cli(state: &mut CallState, mut pending: PendingCall, context: &mut SessionContext) -> NextStep {
    update_status(state, &mut pending, DecisionStatus::DeferredToCli, context);
    NextStep::End(reply::build_deferral_reply(pending))
}

/// Stores `status` on the open call, and applies the call's effects on the connection and on plan mode.
fn update_status(
    state: &mut CallState,
    pending: &mut PendingCall,
    status: DecisionStatus,
    context: &mut SessionContext,
) {
    let may_run = status != DecisionStatus::Denied;
    if may_run {
        state.record_connection_switch(&pending.call.tool);
        state.record_directory_change(pending);
        let is_absolute = pending.get_directory_change().is_some_and(|change| change.is_absolute);
        state.shell_directories.record_runnable_call(pending.id, &pending.call, pending.get_agent_id(), is_absolute);
    } else {
        state.shell_directories.record_denial(pending.id, pending.is_id_exact);
    }
    // The SDK does not receive the prompt tool's answer. Until PostToolUse, it therefore assumes that a request to
    // enter plan mode was denied, and that a plan was rejected.
    let has_prompt_tool = context.settings.routing.has_prompt_tool();
    let enters_planning = match pending.call.tool {
        Tool::EnterPlanMode => may_run && !has_prompt_tool,
        Tool::ExitPlanMode => status == DecisionStatus::DeferredToCli && has_prompt_tool && !context.is_planning(),
        _ => false,
    };
    let begins_planning = enters_planning && context.modes.enter_planning();
    if begins_planning {
        state.approval_cache.invalidate_approvals(Invalidation::ModeChanged);
    }
    if let Some(evicted_id) = state.open_calls.mark_decided(pending.id) {
        state.approval_cache.invalidate_approvals(Invalidation::CallEnded(evicted_id));
    }
    let Some(open_call) = state.open_calls.get_mut(pending.id) else { return };
    if !may_run && open_call.began_planning {
        context.modes.cancel_planning();
    }
    (open_call.status, open_call.began_planning) = (status, begins_planning);
    if matches!(pending.request_kind, RequestKind::PreToolUse { .. }) {
        (open_call.has_completed_hooks, open_call.evaluation) = (true, pending.evaluation.take());
    }
}
