//! Handles PostToolUse and PostToolUseFailure: closes the call, records its outcome and updates plan mode.

use super::audit_records::{self, RecordSubject};
use super::cache::Invalidation;
use super::open_calls::{Attribution, CallId, CallKey, DecisionStatus, EndedCall};
use super::state::CallState;
use crate::audit::{Outcome, RecordBody};
use crate::options::HookEvent;
use crate::policy::Tool;
use crate::session::context::SessionContext;
use crate::session::frames::{CallDetails, HookCall};

/// Closes and records the call that `hook` reports. Returns the call's tool.
pub fn handle_outcome(state: &mut CallState, hook: &HookCall, context: &mut SessionContext) -> Tool {
    let tool_input = hook.input.tool_input.clone().unwrap_or_default();
    let call = state.parse_call(&hook.input.get_tool_name().unwrap_or_default(), &tool_input, &context.settings);
    let agent = CallDetails::from_fields(&hook.input.fields).agent_id;
    let key = CallKey::new(agent.as_deref(), &call);
    let ended_call = state.open_calls.remove_by_outcome(hook.tool_use_id.as_deref(), &key);
    ended_call.inspect(|ended| state.approval_cache.invalidate_approvals(Invalidation::CallEnded(ended.id)));
    let has_run = hook.event == HookEvent::PostToolUse;
    // The CLI may report a denial as PostToolUseFailure, and a rejected plan as PostToolUse.
    if ended_call.is_some_and(|ended| ended.status == DecisionStatus::Denied)
        && (!has_run || call.tool.requires_answer())
    {
        return call.tool;
    }
    let outcome = if has_run { Outcome::Ran } else { Outcome::Failed };
    let id = resolve_outcome_id(state, ended_call, &key, outcome);
    let subject = RecordSubject { id, call: &call, agent: agent.as_deref(), tool_input: Some(&tool_input) };
    audit_records::emit_record(
        audit_records::build_record(subject, RecordBody::Outcome { outcome }, state, context),
        context,
    );
    ended_call.inspect(|ended| state.shell_directories.end_call(ended.id, has_run));
    state.record_connection_switch(&call.tool);
    match call.tool {
        Tool::EnterPlanMode if has_run => _ = context.modes.enter_planning(),
        // With a prompt tool, PostToolUse is the only evidence that the plan was approved.
        Tool::ExitPlanMode if has_run && context.settings.routing.has_prompt_tool() => {
            context.modes.approve_plan(&mut context.turns)
        }
        _ => {}
    }
    call.tool
}

/// Returns the id of the allow that authorized the call, or else an id that no decision record uses.
fn resolve_outcome_id(state: &mut CallState, ended: Option<EndedCall>, key: &CallKey, outcome: Outcome) -> CallId {
    let get_id_with = |attribution| ended.filter(|call| call.attribution == attribution).map(|call| call.id);
    let (preferred_id, has_failed) = (ended.map(|call| call.id), outcome == Outcome::Failed);
    get_id_with(Attribution::Exact)
        .or_else(|| state.unattributed_decisions.claim_allow(key, preferred_id, has_failed))
        .or_else(|| get_id_with(Attribution::NoRecord))
        .unwrap_or_else(|| state.open_calls.allocate_id())
}
