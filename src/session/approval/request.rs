//! Creates a `PendingCall` from each type of request, and matches it to the call's earlier requests.

use std::sync::Arc;

use super::answer::Denial;
use super::cache::ApprovalConsumer;
use super::callback_input;
use super::open_calls::{CallId, CallKey, DecisionStatus};
use super::pending::{HookHistory, HookPhase, PauseStatus, PendingCall, RequestKind, WaitStage};
use super::state::CallState;
use crate::audit::DecisionSource;
use crate::json::{self, Object};
use crate::options::HookEvent;
use crate::policy::{Call, Connection, Tool, is_permission_form};
use crate::session::context::SessionContext;
use crate::session::frames::{CallDetails, HookCall, PermissionRequest};
use crate::session::hooks::HookChain;
use crate::session::mcp::ToolRun;

pub fn receive_pre_tool_use(state: &mut CallState, hook: HookCall, context: &SessionContext) -> PendingCall {
    let HookCall { tool_use_id, input, .. } = hook;
    let (name, tool_input) = (input.get_tool_name(), input.get_valid_tool_input());
    let denial = validate_request(name.as_deref(), tool_input.as_ref());
    let tool_input = tool_input.unwrap_or_default();
    let call = state.parse_call(&name.unwrap_or_default(), &tool_input, &context.settings);
    let details = CallDetails { tool_use_id: tool_use_id.clone(), ..CallDetails::from_fields(&input.fields) };
    let request_kind = RequestKind::PreToolUse { is_cli_in_bypass: input.reports_bypass_mode() };
    let mut pending =
        create_pending_call(state.open_calls.allocate_id(), request_kind, Arc::new(call), details, context);
    if !state.open_calls.contains_key(&pending.key) {
        // No call with this key is open, so its unattributed decisions belong to calls that ended without an outcome.
        state.unattributed_decisions.retain_keys(|key| *key != pending.key);
    }
    state.open_calls.insert_pre_tool_use(pending.id, &pending.key, &pending.call, &tool_input, tool_use_id.as_deref());
    pending.is_id_exact = true;
    pending.tool_input = Some(tool_input);
    pending.pre_tool_use_hooks = Some(HookChain::new(HookEvent::PreToolUse, input, tool_use_id));
    pending.next_hook_phase = HookPhase::SameTool;
    pending.denial = denial;
    pending
}

/// Replaces the pending call's input with `tool_input`, as rewritten by its PreToolUse hooks.
pub fn apply_hook_rewrite(
    state: &mut CallState,
    pending: &mut PendingCall,
    tool_input: Object,
    context: &SessionContext,
) {
    pending.call = Arc::new(state.parse_call(pending.call.tool.get_name(), &tool_input, &context.settings));
    pending.key = CallKey::new(pending.get_agent_id(), &pending.call);
    state.open_calls.insert_pre_tool_use(
        pending.id,
        &pending.key,
        &pending.call,
        &tool_input,
        pending.details.tool_use_id.as_deref(),
    );
    (pending.original_input, pending.evaluation) = (pending.tool_input.replace(tool_input), None);
    if let Some(open_call) = state.open_calls.get_mut(pending.id) {
        open_call.original_input.clone_from(&pending.original_input);
    }
}

pub fn receive_can_use_tool(
    state: &mut CallState,
    request: PermissionRequest,
    context: &SessionContext,
) -> PendingCall {
    let mut pending = join_permission_request(state, RequestKind::CanUseTool, request, context);
    // `resource` contains the full command or SQL text, so the skipped PreToolUse hooks can run at this point.
    if pending.hook_history == HookHistory::HooksSkipped && pending.call.tool.executes_script() {
        let input = callback_input::build_deferred_hook_input(&pending, context);
        pending.pre_tool_use_hooks =
            Some(HookChain::new(HookEvent::PreToolUse, input, pending.details.tool_use_id.clone()));
        (pending.next_hook_phase, pending.hook_history) = (HookPhase::SameTool, HookHistory::HooksCompleted);
    }
    pending
}

pub fn receive_permission_request_hook(state: &mut CallState, hook: HookCall, context: &SessionContext) -> PendingCall {
    let HookCall { tool_use_id, input, .. } = hook;
    let details = CallDetails::from_fields(&input.fields);
    let request = PermissionRequest { tool_name: input.get_tool_name(), input: input.tool_input.clone(), details };
    let mut pending = join_permission_request(state, RequestKind::PermissionRequest, request, context);
    pending.permission_hooks = Some(HookChain::new(HookEvent::PermissionRequest, input, tool_use_id));
    pending
}

fn join_permission_request(
    state: &mut CallState,
    request_kind: RequestKind,
    request: PermissionRequest,
    context: &SessionContext,
) -> PendingCall {
    let denial = validate_request(request.tool_name.as_deref(), request.input.as_ref());
    let (name, input) = (request.tool_name.unwrap_or_default(), request.input.unwrap_or_default());
    let mut call = state.parse_call(&name, &input, &context.settings);
    let request_tool_input = extract_tool_input(&call, &input);
    if call.tool == Tool::Sql && request_tool_input.is_none() {
        call.connection = Connection::Unknown;
    }
    let mut pending = create_pending_call(0, request_kind, Arc::new(call), request.details, context);
    let joined =
        state.open_calls.match_permission_request(&pending.key, &pending.call.tool, request_tool_input.as_ref());
    pending.id = joined.map_or_else(|| state.open_calls.allocate_id(), |joined| joined.id);
    pending.hook_history = match joined {
        Some(joined) if joined.is_hook_restricted => HookHistory::PossiblyRestricted,
        None if state.open_calls.is_hook_restricted(&pending.key) => HookHistory::PossiblyRestricted,
        Some(_) => HookHistory::HooksCompleted,
        None => HookHistory::HooksSkipped,
    };
    state.open_calls.mark_pending(pending.id);
    pending.is_id_exact = joined.is_some_and(|joined| joined.is_certain);
    pending.tool_input = request_tool_input;
    pending.has_allow_on_record =
        joined.and_then(|joined| state.open_calls.get_mut(joined.id)).is_some_and(|open_call| {
            open_call.status == DecisionStatus::Allowed && open_call.call.subject == pending.call.subject
        });
    if let Some(open_call) =
        joined.filter(|joined| joined.is_certain).and_then(|joined| state.open_calls.get_mut(joined.id))
    {
        pending.consumer = Some(ApprovalConsumer::Call(pending.id));
        if open_call.status == DecisionStatus::Denied {
            pending.hook_history = HookHistory::Denied;
        }
        let is_same_input =
            |other: &Object| open_call.tool_input.as_ref().is_some_and(|stored| stored.is_equivalent_to(other));
        // Prefer the call parsed at PreToolUse: its input has fields that this request lacks, such as `connection`.
        if open_call.call.subject == pending.call.subject && pending.tool_input.as_ref().is_none_or(is_same_input) {
            (pending.call, pending.evaluation) = (Arc::clone(&open_call.call), open_call.evaluation.take());
        }
        pending.tool_input = pending.tool_input.or_else(|| open_call.tool_input.clone());
        pending.original_input.clone_from(&open_call.original_input);
    }
    // A permission request can carry only the command, and omit the arguments that PreToolUse showed.
    if pending.call.is_shell()
        && pending.call.incomplete_reason.is_none()
        && let Some(open_call) =
            state.open_calls.find_call_with_unknown_argument(&pending.call, pending.is_id_exact.then_some(pending.id))
    {
        Arc::make_mut(&mut pending.call).incomplete_reason.clone_from(&open_call.incomplete_reason);
    }
    let is_needed_later =
        context.settings.audit.is_enabled() || context.settings.is_in_process_tool(&pending.call.tool);
    if joined.is_none() && is_needed_later {
        state.open_calls.insert_permission_request(pending.id, &pending.key, &pending.call, pending.tool_input.clone());
    }
    pending.permission_form = Some((name, input));
    pending.denial = denial;
    pending
}

pub fn receive_in_process_call(state: &mut CallState, run: ToolRun, context: &SessionContext) -> PendingCall {
    let call = Arc::new(state.parse_call(&run.name, &run.arguments, &context.settings));
    let joined = state.open_calls.match_in_process_run(&call.tool, &run.arguments);
    let id = joined.unwrap_or_else(|| state.open_calls.allocate_id());
    state.open_calls.mark_pending(id);
    let open_call = state.open_calls.get_mut(id);
    let details = CallDetails {
        agent_id: open_call.as_ref().and_then(|open_call| open_call.get_agent_id().map(str::to_owned)),
        ..CallDetails::default()
    };
    let hook_history = match open_call.map(|open_call| (open_call.status, open_call.has_completed_hooks)) {
        Some((DecisionStatus::Denied, _)) => HookHistory::Denied,
        Some((DecisionStatus::DeferredToCli, true)) => HookHistory::PermissionCheckSkipped,
        Some((DecisionStatus::Allowed, true)) => HookHistory::HooksCompleted,
        // An earlier request for this call is still pending.
        Some((DecisionStatus::Undecided, _)) => HookHistory::PossiblyRestricted,
        _ => HookHistory::HooksSkipped,
    };
    let tool_input = Some(run.arguments.clone());
    let pending = create_pending_call(id, RequestKind::InProcessTool(run), call, details, context);
    PendingCall { tool_input, hook_history, consumer: Some(ApprovalConsumer::InProcessTool), ..pending }
}

/// Returns a denial if the request lacks a valid `tool_name` or `input`.
fn validate_request(tool_name: Option<&str>, input: Option<&Object>) -> Option<Denial> {
    let cause = match (tool_name, input) {
        (None, _) => "tool_name is not a string".to_owned(),
        (Some(tool_name), None) => format!("the input of {tool_name} is not an object"),
        (Some(_), Some(_)) => return None,
    };
    Some(
        DecisionSource::Error
            .with_reason(format!("The call was denied because the request is malformed: {cause}."))
            .into(),
    )
}

fn create_pending_call(
    id: CallId,
    request_kind: RequestKind,
    call: Arc<Call>,
    details: CallDetails,
    context: &SessionContext,
) -> PendingCall {
    PendingCall {
        id,
        request_kind,
        stage: WaitStage::Arrived,
        received_at: context.now.instant,
        turn: context.turns.get_oldest_turn(),
        was_planning_on_arrival: context.is_planning(),
        is_id_exact: false,
        key: CallKey::new(details.agent_id.as_deref(), &call),
        call,
        permission_form: None,
        tool_input: None,
        original_input: None,
        details,
        hook_history: HookHistory::HooksCompleted,
        evaluation: None,
        pre_tool_use_hooks: None,
        next_hook_phase: HookPhase::None,
        permission_hooks: None,
        have_permission_hooks_started: false,
        consumer: Some(ApprovalConsumer::NewCall),
        approval: None,
        has_allow_on_record: false,
        is_sandbox_verified: false,
        denial: None,
        policy_update: None,
        echoes_id: false,
        request_id: None,
        pause_status: PauseStatus::NotPausable,
        lease_attempt_count: 0,
    }
}

/// Returns the tool's arguments if the permission request's `input` contains them.
fn extract_tool_input(call: &Call, input: &Object) -> Option<Object> {
    if input.is_empty() || !is_permission_form(input) {
        return input.get("resource").is_none().then(|| input.clone());
    }
    let resource = json::decode_string(input.get("resource")?).filter(|_| matches!(call.tool, Tool::Mcp(_)))?;
    Object::parse(resource.split_once("Input:")?.1)
}
