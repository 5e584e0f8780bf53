//! Builds the arguments of handler and hook callbacks.

use std::time::Duration;

use super::pending::PendingCall;
use crate::json::Object;
use crate::options::{Callbacks, HookEvent};
use crate::policy::{CallDescription, Tool};
use crate::session::context::SessionContext;
use crate::session::frames::HookInput;
use crate::session::notification::{CallView, Callback, PermissionCallbackArguments, PermissionContext};

const LARGE_INPUT_BYTES: usize = 32 * 1024;

/// Returns the `Callback` constructor for the handler of `tool`, or `None` if no handler is set.
pub fn select_handler(tool: &Tool, callbacks: Callbacks) -> Option<fn(Box<PermissionCallbackArguments>) -> Callback> {
    match tool {
        Tool::AskUserQuestion if callbacks.on_question => Some(Callback::OnQuestion),
        Tool::ExitPlanMode if callbacks.on_plan => Some(Callback::OnPlan),
        _ => callbacks.can_use_tool.then_some(Callback::CanUseTool),
    }
}

/// Returns the handler's arguments and timeout. `reason` becomes `decisionReason` unless the CLI supplied one.
pub fn build_handler_request(
    pending: &mut PendingCall,
    description: CallDescription,
    reason: Option<String>,
    context: &SessionContext,
) -> (Box<PermissionCallbackArguments>, Duration) {
    let (tool_name, input) = pending.get_permission_form().clone();
    let PendingCall { call, details, tool_input, .. } = &*pending;
    let large_input = tool_input
        .clone()
        .filter(|input| input.estimate_byte_size() >= LARGE_INPUT_BYTES && !call.tool.requires_answer());
    let permission_context = PermissionContext {
        tool_use_id: details.tool_use_id.clone().unwrap_or_default(),
        suggestions: details.suggestions.clone(),
        blocked_path: details.blocked_path.clone(),
        decision_reason: details.decision_reason.clone().or(reason),
        agent_id: details.agent_id.clone(),
        call: CallView {
            tool: call.tool.get_name().to_owned(),
            subject: call.subject.clone(),
            input: tool_input.clone().filter(|_| large_input.is_none()),
            large_input,
            effects: description.effects,
        },
        suggested_rule: description.suggested_rule,
        wider_rule: description.wider_rule,
        metadata: context.settings.metadata.clone(),
    };
    (
        Box::new(PermissionCallbackArguments { tool_name, input, context: permission_context }),
        context.settings.approval_timeout,
    )
}

/// Builds a PermissionRequest hook input. The SDK raises this event itself, because the CLI's would race the handler.
pub fn build_permission_hook_input(pending: &mut PendingCall, context: &SessionContext) -> HookInput {
    let input = pending.get_permission_form().1.clone();
    let suggestions = Some(&pending.details.suggestions).filter(|suggestions| !suggestions.is_empty());
    let fields = build_hook_fields(HookEvent::PermissionRequest, pending, context)
        .with_some("permission_suggestions", suggestions);
    HookInput { fields, tool_input: Some(input) }
}

/// Builds a PreToolUse hook input for a shell or SQL call whose PreToolUse request the CLI skipped.
pub fn build_deferred_hook_input(pending: &PendingCall, context: &SessionContext) -> HookInput {
    let text_key = pending.call.tool.get_script_keys().first().copied().unwrap_or_default();
    let tool_input =
        pending.tool_input.clone().unwrap_or_else(|| Object::default().with(text_key, &pending.call.subject));
    let tool_use_id = pending.details.tool_use_id.as_deref().unwrap_or_default();
    let fields = build_hook_fields(HookEvent::PreToolUse, pending, context).with("tool_use_id", tool_use_id);
    HookInput { fields, tool_input: Some(tool_input) }
}

fn build_hook_fields(event: HookEvent, pending: &PendingCall, context: &SessionContext) -> Object {
    Object::default()
        .with("session_id", context.session_id.as_deref().unwrap_or_default())
        .with("transcript_path", &context.transcript_path)
        .with("cwd", context.settings.cwd.to_string_lossy())
        .with("permission_mode", if context.is_planning() { "plan" } else { context.get_mode().as_str() })
        .with("hook_event_name", event.as_str())
        .with_some("tool_name", pending.permission_form.as_ref().map(|(name, _)| name))
        .with_some("agent_id", pending.get_agent_id())
        .with_some("agent_type", pending.details.agent_type.as_ref())
}
