//! Routes each parsed control request from the CLI to approval, a hook chain or an in-process MCP server.

use std::sync::Arc;

use super::approval::{self, request};
use super::context::SessionContext;
use super::continuation::Continuation;
use super::frames::{HookCall, HookInput, RequestBody};
use super::hooks::{HookChain, HookPrivilege};
use super::mcp::{self, McpOutcome};
use super::notification::WarningContext;
use super::outbox::Request;
use super::requests::Requests;
use super::turns::Turns;
use super::waits::CancelReason;
use crate::options::HookEvent;
use crate::policy::Tool;
use crate::sandbox::SandboxMonitor;

pub fn dispatch_request(requests: &mut Requests, request: Request, body: RequestBody, context: &mut SessionContext) {
    let SessionContext { settings, turns, outbox, .. } = context;
    let outcome = match body {
        RequestBody::CanUseTool(permission_request) => {
            turns.record_activity();
            let pending = request::receive_can_use_tool(&mut requests.calls, permission_request, context);
            return requests.start_call(request, pending, context);
        }
        RequestBody::Hook(hook) => return dispatch_hook(requests, request, hook, context),
        RequestBody::McpToolCall { server, tool, arguments } => {
            mcp::handle_tool_call(settings, server, &tool, arguments)
        }
        RequestBody::McpMessage { server, message } => mcp::handle_rpc_message(settings, server, message),
        RequestBody::UnknownHook { callback_id } => {
            return outbox
                .push_error_reply(request, &format!("No hook is registered under callback_id {callback_id:?}."));
        }
        RequestBody::Unknown { subtype } => {
            return outbox.push_error_reply(request, &format!("Unsupported control request subtype: {subtype:?}"));
        }
    };
    match outcome {
        McpOutcome::Reply(reply) => context.outbox.push_reply(request, reply),
        McpOutcome::Malformed { tool_name, reason, reply } => {
            approval::record_malformed_request(&mut requests.calls, &tool_name, &reason, context);
            context.outbox.push_reply(request, reply);
        }
        McpOutcome::Run(run) => {
            let pending = request::receive_in_process_call(&mut requests.calls, run, context);
            requests.start_call(request, pending, context);
        }
        McpOutcome::Cancel { server, id, reply } => {
            let is_cancelled_run = |continuation: &Continuation, _: &Turns| {
                continuation.get_tool_run().is_some_and(|run| run.matches_request(&server, &id))
            };
            requests.cancel_matching(CancelReason::ByCli, is_cancelled_run, context);
            context.outbox.push_reply(request, reply);
        }
    }
}

fn dispatch_hook(requests: &mut Requests, request: Request, hook: HookCall, context: &mut SessionContext) {
    // Stop and Notification may follow a `result` event. A blocking hook event implies a running turn.
    if hook.event.can_block() {
        context.turns.record_activity();
    }
    if context.session_id.is_none() {
        context.set_session_id(hook.input.get_session_id());
    }
    context.transcript_path = hook.input.get_transcript_path();
    let create_pending_call = match hook.event {
        HookEvent::PreToolUse => request::receive_pre_tool_use,
        HookEvent::PermissionRequest => request::receive_permission_request_hook,
        event => {
            let is_outcome = matches!(event, HookEvent::PostToolUse | HookEvent::PostToolUseFailure);
            let tool = is_outcome.then(|| approval::handle_outcome(&mut requests.calls, &hook, context));
            let create_warning_context = |tool: &Tool| WarningContext {
                tool: Some(tool.get_name().to_owned()),
                tool_use_id: hook.tool_use_id.clone(),
                ..WarningContext::default()
            };
            let request = Request { call: tool.as_ref().map(create_warning_context).map(Arc::new), ..request };
            let sandbox_note = context
                .sandbox
                .as_ref()
                .filter(|_| is_outcome)
                .and_then(|sandbox| build_sandbox_note(sandbox, &hook.input));
            let mut chain = HookChain::new(event, hook.input, hook.tool_use_id);
            chain.output = chain.output.with_context(sandbox_note);
            match tool {
                Some(tool) => chain.add_tool_hooks(&context.settings.hooks, &tool, HookPrivilege::Full),
                None => chain.add_event_hooks(&context.settings.hooks),
            }
            return requests.advance_hooks(request, Box::new(chain), context);
        }
    };
    let pending = create_pending_call(&mut requests.calls, hook, context);
    requests.start_call(request, pending, context);
}

/// The CLI may report a command's failure as PostToolUse, so `tool_response` is searched as well as `error`.
fn build_sandbox_note(sandbox: &SandboxMonitor, input: &HookInput) -> Option<String> {
    let output = input.fields.get("error").or_else(|| input.fields.get("tool_response"))?;
    sandbox.explain_tool_failure(output.get(), || input.tool_input.as_ref()?.get_string("file_path"))
}
