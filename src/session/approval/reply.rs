//! Serializes a decision in the reply format of each `RequestKind`.

use super::answer::Denial;
use super::cache::Approval;
use super::pending::{PendingCall, RequestKind};
use crate::audit::DecisionSource;
use crate::json::Object;
use crate::options::HookEvent;
use crate::policy::Tool;
use crate::session::hooks::{HookChain, MergedOutput};
use crate::session::mcp::ToolRun;

/// The final step of a pending call.
pub enum Completion {
    Reply(Reply),
    RunTool { run: ToolRun, agent: Option<String> },
}

#[derive(Default)]
pub struct Reply {
    pub response: Object,
    pub interrupt: Option<Interrupt>,
    /// A permission mode to request after the reply is sent.
    pub mode: Option<String>,
    /// The hooks' `systemMessage` values, if the reply format has no field for them.
    pub system_messages: Vec<String>,
}

pub enum Interrupt {
    InReply,
    /// The reply format has no `interrupt` field, so a separate control request is needed.
    ToSend,
}

/// The merged outputs of the call's hook chains, with their decisions removed.
struct HookOutputs {
    pre_tool_use_hooks: Option<MergedOutput>,
    permission_hooks: Option<MergedOutput>,
}

impl HookOutputs {
    fn take_from_call(pending: &mut PendingCall) -> Self {
        let take_output = |chain: &mut Option<HookChain>| chain.take().map(|chain| chain.output);
        Self {
            pre_tool_use_hooks: take_output(&mut pending.pre_tool_use_hooks),
            permission_hooks: take_output(&mut pending.permission_hooks),
        }
    }

    fn into_pre_tool_use_output(self) -> MergedOutput {
        let mut output = self.pre_tool_use_hooks.unwrap_or_else(|| MergedOutput::new(HookEvent::PreToolUse));
        self.permission_hooks.iter().for_each(|other| output.merge_common_fields(other));
        output
    }

    fn into_permission_request_output(self) -> MergedOutput {
        let mut output = MergedOutput::new(HookEvent::PermissionRequest);
        self.permission_hooks.iter().for_each(|other| output.merge_common_fields(other));
        output
    }

    fn into_system_messages(self) -> Vec<String> {
        self.pre_tool_use_hooks
            .iter()
            .chain(&self.permission_hooks)
            .filter_map(MergedOutput::get_system_message)
            .collect()
    }
}

pub fn build_allow_reply(mut pending: PendingCall, approval: Approval) -> Completion {
    let (hook_outputs, mut reply) = (HookOutputs::take_from_call(&mut pending), Reply::default());
    let updates = approval.changes.as_ref().and_then(|changes| changes.get_cli_updates());
    let allow_response = Object::default().with("behavior", "allow").with_some("updatedPermissions", updates);
    reply.mode = approval.changes.and_then(|changes| changes.mode.clone());
    reply.response = match pending.request_kind {
        RequestKind::CanUseTool => {
            reply.system_messages = hook_outputs.into_system_messages();
            let input = approval.input.or(pending.permission_form.map(|(_, input)| input));
            allow_response
                .with_some("updatedInput", input)
                .with_some("toolUseID", pending.details.tool_use_id.filter(|_| pending.echoes_id))
        }
        RequestKind::PermissionRequest => {
            hook_outputs.into_permission_request_output().into_decision_reply(allow_response)
        }
        // `permissionDecision: "allow"` skips the CLI's checks, so an allow by rule or mode omits it.
        RequestKind::PreToolUse { .. } => match approval.metadata.source {
            DecisionSource::Hook | DecisionSource::Handler => {
                // The CLI may accept the plan without `can_use_tool`, whose reply would carry the approver's message.
                let plan_input = approval.input.filter(|_| pending.call.tool == Tool::ExitPlanMode);
                hook_outputs
                    .into_pre_tool_use_output()
                    .with_context(plan_input.and_then(|input| input.get_string("message")))
                    .into_allow_reply()
            }
            _ => hook_outputs.into_pre_tool_use_output().into_undecided_reply(),
        },
        RequestKind::InProcessTool(run) => return Completion::RunTool { run, agent: pending.details.agent_id },
    };
    Completion::Reply(reply)
}

pub fn build_deny_reply(mut pending: PendingCall, Denial { metadata, interrupts }: Denial) -> Completion {
    let (hook_outputs, mut reply) = (HookOutputs::take_from_call(&mut pending), Reply::default());
    let message = metadata.reason.unwrap_or_else(|| "The call was denied.".to_owned());
    let deny_response = Object::default()
        .with("behavior", "deny")
        .with("message", &message)
        .with_some("interrupt", interrupts.then_some(true));
    let has_interrupt_field = matches!(pending.request_kind, RequestKind::CanUseTool | RequestKind::PermissionRequest);
    reply.interrupt = interrupts.then_some(if has_interrupt_field { Interrupt::InReply } else { Interrupt::ToSend });
    reply.response = match pending.request_kind {
        RequestKind::CanUseTool => {
            reply.system_messages = hook_outputs.into_system_messages();
            deny_response.with_some("toolUseID", pending.details.tool_use_id.filter(|_| pending.echoes_id))
        }
        RequestKind::PermissionRequest => {
            hook_outputs.into_permission_request_output().into_decision_reply(deny_response)
        }
        RequestKind::PreToolUse { .. } => hook_outputs.into_pre_tool_use_output().into_block_reply(&message),
        RequestKind::InProcessTool(run) => run.into_error_reply(&message),
    };
    Completion::Reply(reply)
}

pub fn build_deferral_reply(mut pending: PendingCall) -> Completion {
    let hook_outputs = HookOutputs::take_from_call(&mut pending);
    let response = match pending.request_kind {
        RequestKind::PreToolUse { .. } => hook_outputs.into_pre_tool_use_output().into_undecided_reply(),
        RequestKind::PermissionRequest => hook_outputs.into_permission_request_output().into_undecided_reply(),
        RequestKind::InProcessTool(run) => return Completion::RunTool { run, agent: pending.details.agent_id },
        RequestKind::CanUseTool => {
            return build_deny_reply(
                pending,
                DecisionSource::Error
                    .with_reason("Internal error: a can_use_tool request cannot be deferred to the CLI.")
                    .into(),
            );
        }
    };
    Completion::Reply(Reply { response, ..Reply::default() })
}

/// Builds a denial that is valid for every request type. An error reply is unsafe, because the CLI may run a call after
/// a hook error. With `withholds_output`, the reply also replaces an MCP tool's output, in case the request was that
/// tool's PostToolUse.
pub fn build_malformed_request_reply(reason: &str, withholds_output: bool) -> Object {
    let output = MergedOutput::new(HookEvent::PreToolUse);
    let output = if withholds_output { output.with_mcp_tool_output(reason) } else { output };
    output.into_block_reply(reason).with("behavior", "deny").with("message", reason)
}
