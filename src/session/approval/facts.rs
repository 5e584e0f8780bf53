//! Computes the `DecisionFacts` of a pending call, and builds the reason text and audit metadata of a decision.

use super::answer::Denial;
use super::pending::{HookHistory, PendingCall, RequestKind};
use super::precedence::{
    AllowSource, Approver, AskCause, CallKind, CliFallback, DecisionFacts, DenialCause, HookStatus, RuleStatus,
};
use crate::audit::{DecisionMetadata, DecisionSource};
use crate::options::Mode;
use crate::policy::{Capability, PlanModeClass, Policy, Tool, Verdict};
use crate::session::context::SessionContext;
use crate::session::hooks::{self, HookDecision};

pub fn collect_facts(pending: &PendingCall, context: &SessionContext) -> DecisionFacts {
    let evaluation = pending.evaluation.as_ref().map(|(evaluation, _)| evaluation);
    let callbacks = context.settings.callbacks;
    DecisionFacts {
        kind: match pending.call.tool {
            Tool::AskUserQuestion => CallKind::Question,
            Tool::ExitPlanMode => CallKind::Plan,
            Tool::EnterPlanMode => CallKind::EnterPlanMode,
            _ => CallKind::Other,
        },
        rules: match get_verdict(pending) {
            // The verdict is `None` only when `pending.denial` is already set.
            Some(Verdict::Deny { .. }) | None => RuleStatus::Deny,
            Some(Verdict::Ask { .. }) => RuleStatus::Ask,
            Some(Verdict::Allow { .. }) => RuleStatus::Allow,
            Some(Verdict::Unmatched { .. }) => RuleStatus::Unmatched,
        },
        hooks: get_hook_status(pending, context),
        approver: pending.approval.as_ref().and_then(|approval| match approval.metadata.source {
            DecisionSource::Handler => Some(Approver::Handler),
            DecisionSource::Hook => Some(Approver::Hook),
            // An approval from a rule, grant or mode is not reused: the current policy and mode must allow the call.
            _ => None,
        }),
        is_already_denied: pending.denial.is_some(),
        is_halted: context.get_halt_reason().is_some(),
        is_unlisted: evaluation.is_some_and(|evaluation| evaluation.is_unlisted),
        mode: context.get_mode(),
        planning: evaluation.and_then(|evaluation| evaluation.plan_mode_class).filter(|_| context.is_planning()).map(
            |class| {
                if context.settings.is_read_only_tool(&pending.call.tool) { PlanModeClass::ReadOnly } else { class }
            },
        ),
        has_plan_handler: callbacks.on_plan || callbacks.can_use_tool,
        cli: get_cli_fallback(pending, context),
    }
}

fn get_verdict(pending: &PendingCall) -> Option<&Verdict> {
    pending.evaluation.as_ref().map(|(evaluation, _)| &evaluation.verdict)
}

fn get_hook_decision(pending: &PendingCall) -> HookDecision {
    pending.pre_tool_use_hooks.as_ref().map_or(HookDecision::NoDecision, |chain| chain.output.get_decision())
}

fn get_hook_status(pending: &PendingCall, context: &SessionContext) -> HookStatus {
    let (call, settings) = (&pending.call, &context.settings);
    let was_hook_skipped = match pending.hook_history {
        HookHistory::HooksSkipped => {
            !settings.routing.has_prompt_tool() && hooks::has_pre_tool_use_hook(&settings.hooks, &call.tool)
        }
        // A similar tool's hook runs once for each extracted path, and the path list may be incomplete.
        _ => call.is_incomplete() && hooks::has_similar_tool_hook(&settings.hooks, &call.tool),
    };
    match (get_hook_decision(pending), pending.hook_history) {
        (HookDecision::Block(_), _) | (_, HookHistory::Denied) => HookStatus::Block,
        (HookDecision::Ask(_), _) | (_, HookHistory::PossiblyRestricted) => HookStatus::Ask,
        _ if was_hook_skipped => HookStatus::Skipped,
        (HookDecision::Allow, _) => HookStatus::Allow,
        (HookDecision::NoDecision, _) => HookStatus::NoDecision,
    }
}

fn get_cli_fallback(pending: &PendingCall, context: &SessionContext) -> CliFallback {
    let (tool, routing) = (&pending.call.tool, &context.settings.routing);
    let has_sent_bypass = !routing.emulates_bypass && context.modes.has_been_in_bypass();
    let is_cli_in_bypass = match pending.request_kind {
        RequestKind::CanUseTool => return CliFallback::NeedsDecision,
        RequestKind::PermissionRequest => return CliFallback::AsksPromptTool,
        // The CLI may approve it without asking: it considers most reads safe, and its settings may have allow rules.
        _ if pending.reaches_protected_path() => return CliFallback::NeedsDecision,
        RequestKind::InProcessTool(_) if routing.is_list_closed => return CliFallback::NeedsDecision,
        // The call has passed the CLI's permission check, which is sufficient in an unmanaged session.
        RequestKind::InProcessTool(_) if !routing.is_managed && (routing.has_prompt_tool() || !has_sent_bypass) => {
            return CliFallback::DecidesItself;
        }
        RequestKind::InProcessTool(_) => return CliFallback::NeedsDecision,
        RequestKind::PreToolUse { is_cli_in_bypass } => is_cli_in_bypass,
    };
    let may_skip_checks = has_sent_bypass || is_cli_in_bypass;
    // The CLI may call no hooks in a subagent. Unless it is managed, it could then approve a protected path by itself.
    let may_evade_restrictions = !routing.is_managed && tool.has_capability(Capability::StartsAgent);
    match tool {
        // Only a `can_use_tool` reply can carry the answers.
        Tool::AskUserQuestion => CliFallback::WillAsk,
        Tool::ExitPlanMode if routing.has_prompt_tool() => CliFallback::DecidesItself,
        Tool::ExitPlanMode if context.modes.get_current_mode() == Mode::AutoAcceptPlans => CliFallback::NeedsDecision,
        Tool::ExitPlanMode => CliFallback::WillAsk,
        _ if routing.is_list_closed => CliFallback::NeedsDecision,
        _ if tool.is_side_effect_free() => CliFallback::DecidesItself,
        _ if routing.has_prompt_tool() && !tool.is_known() => CliFallback::DecidesItself,
        _ if may_skip_checks || !tool.is_known() => CliFallback::NeedsDecision,
        _ if may_evade_restrictions => CliFallback::NeedsDecision,
        _ if !routing.is_managed => CliFallback::DecidesItself,
        _ if tool.is_permission_checked() => CliFallback::WillAsk,
        _ => CliFallback::NeedsDecision,
    }
}

pub fn build_denial(cause: DenialCause, pending: &PendingCall, context: &SessionContext) -> Denial {
    let tool = pending.call.tool.get_name();
    match (cause, &pending.denial, get_verdict(pending), get_hook_decision(pending)) {
        (DenialCause::AlreadyDenied, Some(denial), ..) => denial.clone(),
        (DenialCause::Rule, _, Some(Verdict::Deny { rule, reason, .. }), _) => {
            let is_malformed = rule.is_none() && pending.call.conflicting_keys.is_some();
            let source = if is_malformed { DecisionSource::Error } else { DecisionSource::Rule };
            DecisionMetadata { rule: rule.clone(), ..source.with_reason(reason) }.into()
        }
        (DenialCause::Hook, .., HookDecision::Block(metadata)) => {
            // A PreToolUse reply forwards `continue: false`. A `can_use_tool` reply needs `interrupt` instead.
            let is_deferred_hook = matches!(pending.request_kind, RequestKind::CanUseTool);
            Denial {
                metadata,
                interrupts: is_deferred_hook
                    && pending.pre_tool_use_hooks.as_ref().is_some_and(|chain| chain.output.stops_turn()),
            }
        }
        (DenialCause::Halted, ..) => Denial {
            metadata: DecisionMetadata {
                reason: context.get_halt_reason().map(|reason| reason.get_message().to_owned()),
                ..DecisionSource::Cancelled.into()
            },
            // The CLI may have received the interrupt before the prompt, so the interrupt is repeated.
            interrupts: context.turns.is_cancelled() && !context.controls.is_interrupting(),
        },
        (DenialCause::Planning, ..) => {
            let reason = format!("{tool} cannot modify data in plan mode. Present your plan for approval first.");
            DecisionSource::Mode.with_reason(reason).into()
        }
        (DenialCause::Unlisted, ..) => {
            let reason = format!("This {tool} call is not in allowedTools, which is a closed list in this session.");
            DecisionSource::Mode.with_reason(reason).into()
        }
        _ => {
            let reason = format!("This {tool} call has already been denied. Do not retry it unchanged.");
            DecisionSource::Hook.with_reason(reason).into()
        }
    }
}

/// Returns the default `decisionReason` for the handler.
pub fn get_ask_reason(cause: AskCause, pending: &PendingCall) -> Option<String> {
    let tool = pending.call.tool.get_name();
    Some(match (cause, get_verdict(pending), get_hook_decision(pending)) {
        (AskCause::NeedsAnswer, ..) => return None,
        (AskCause::Hook, _, HookDecision::Ask(reason)) => reason,
        (AskCause::Hook, ..) => {
            format!("A PreToolUse hook blocked, or requested approval of, an indistinguishable {tool} call.")
        }
        (AskCause::SkippedHook, ..) => {
            format!("A PreToolUse hook matches {tool}, but did not receive the complete input of this call.")
        }
        (AskCause::Planning, ..) => {
            format!("In plan mode, this {tool} call requires approval because it is not known to be read-only.")
        }
        (_, Some(Verdict::Ask { reason, .. } | Verdict::Unmatched { reason }), _) => reason.clone(),
        _ => return None,
    })
}

/// Builds the audit metadata of an allow by a rule, grant, PreToolUse hook or mode.
pub fn build_allow_metadata(allow_source: AllowSource, pending: &PendingCall, policy: &Policy) -> DecisionMetadata {
    match (allow_source, get_verdict(pending)) {
        (AllowSource::Rule, Some(Verdict::Allow { rule, granted, reason })) => {
            let source = if *granted { DecisionSource::Grant } else { DecisionSource::Rule };
            let granted_by = granted.then(|| policy.find_grant_approver(rule, &pending.call)).flatten();
            DecisionMetadata { rule: Some(rule.clone()), granted_by, ..source.with_reason(reason) }
        }
        (AllowSource::Hook, _) => DecisionSource::Hook.into(),
        _ => DecisionSource::Mode.into(),
    }
}
