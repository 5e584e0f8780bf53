//! The precedence table for tool calls, as a pure function. `docs/permissions.md` documents it.

use crate::options::Mode;
use crate::policy::PlanModeClass;

/// The inputs of `decide_call`.
#[derive(Clone, Copy, Debug)]
pub struct DecisionFacts {
    pub kind: CallKind,
    pub rules: RuleStatus,
    pub hooks: HookStatus,
    /// The source of an approval that matches this call exactly.
    pub approver: Option<Approver>,
    /// An approver denied the call, failed or timed out, or the request was cancelled or malformed.
    pub is_already_denied: bool,
    /// The session is closing, or its turn is being interrupted.
    pub is_halted: bool,
    /// The session started in bypass with `allowedTools`, and no rule in that list matches the call.
    pub is_unlisted: bool,
    pub mode: Mode,
    /// The call's plan-mode classification, or `None` if the agent is not planning.
    pub planning: Option<PlanModeClass>,
    pub has_plan_handler: bool,
    pub cli: CliFallback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Question,
    Plan,
    EnterPlanMode,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleStatus {
    Deny,
    Ask,
    Allow,
    Unmatched,
}

/// The combined result of the user's PreToolUse hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookStatus {
    Block,
    Ask,
    /// A matching hook did not receive the complete call.
    Skipped,
    Allow,
    NoDecision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approver {
    Handler,
    /// A PermissionRequest hook, or a PreToolUse hook at an earlier request.
    Hook,
}

/// The CLI's behaviour if the reply contains no decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CliFallback {
    /// The CLI sends `can_use_tool`.
    WillAsk,
    /// The CLI runs the call if it classifies it as safe, and otherwise requests permission.
    DecidesItself,
    /// The CLI calls `permissionPromptToolName`. The SDK's allow rules and modes do not replace that tool's decision.
    AsksPromptTool,
    /// The CLI may run the call unchecked, or this request is `can_use_tool`.
    NeedsDecision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Deny(DenialCause),
    Allow(AllowSource),
    Ask(AskCause),
    DeferToCli,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenialCause {
    AlreadyDenied,
    Rule,
    Hook,
    Halted,
    Planning,
    Unlisted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllowSource {
    Approver,
    Hook,
    Mode,
    Rule,
}

/// The reason that a call requires approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskCause {
    NeedsAnswer,
    Rule,
    Hook,
    SkippedHook,
    Planning,
    Undecided,
}

impl AskCause {
    /// Whether only the handler can allow the call, in which case a grant would not prevent later prompts.
    pub fn requires_handler(self) -> bool {
        !matches!(self, Self::Planning | Self::Undecided)
    }
}

/// Returns the decision of the first row whose condition holds.
pub fn decide_call(facts: &DecisionFacts) -> Decision {
    use Decision::{Allow, Ask, DeferToCli, Deny};

    let DecisionFacts { kind, rules, hooks, approver, mode, planning, cli, .. } = *facts;
    let needs_answer = matches!(kind, CallKind::Question | CallKind::Plan);
    let can_defer = matches!(cli, CliFallback::WillAsk | CliFallback::DecidesItself);
    let is_sdk_deciding = cli != CliFallback::AsksPromptTool;
    let accepts_plans = mode == Mode::AutoAcceptPlans || (mode == Mode::Bypass && !facts.has_plan_handler);
    let can_skip_handler =
        is_sdk_deciding && planning.is_none_or(|plan_mode_class| plan_mode_class == PlanModeClass::ReadOnly);
    let is_allowed_by_mode = mode == Mode::Bypass || (mode == Mode::AutoAcceptPlans && kind == CallKind::EnterPlanMode);
    // The CLI's safety classification ignores plan mode.
    let may_cli_allow_write = cli == CliFallback::DecidesItself && planning == Some(PlanModeClass::MayWrite);

    let rows = [
        // Denials, which no approval overrides.
        (facts.is_already_denied, Deny(DenialCause::AlreadyDenied)),
        (rules == RuleStatus::Deny, Deny(DenialCause::Rule)),
        (hooks == HookStatus::Block, Deny(DenialCause::Hook)),
        (facts.is_halted, Deny(DenialCause::Halted)),
        (!needs_answer && planning == Some(PlanModeClass::ChangesData), Deny(DenialCause::Planning)),
        (!needs_answer && facts.is_unlisted, Deny(DenialCause::Unlisted)),
        // A handler's approval prevents a second prompt.
        (approver == Some(Approver::Handler), Allow(AllowSource::Approver)),
        // Questions and plans, which no rule or hook can allow.
        (kind == CallKind::Plan && accepts_plans && is_sdk_deciding, Allow(AllowSource::Mode)),
        (needs_answer && can_defer, DeferToCli),
        (needs_answer, Ask(AskCause::NeedsAnswer)),
        // Calls that only the handler can allow.
        (rules == RuleStatus::Ask, Ask(AskCause::Rule)),
        (hooks == HookStatus::Ask, Ask(AskCause::Hook)),
        (hooks == HookStatus::Skipped, Ask(AskCause::SkippedHook)),
        // Calls that do not require the handler.
        (approver == Some(Approver::Hook), Allow(AllowSource::Approver)),
        (can_skip_handler && hooks == HookStatus::Allow, Allow(AllowSource::Hook)),
        (can_skip_handler && is_allowed_by_mode, Allow(AllowSource::Mode)),
        (can_defer && !may_cli_allow_write, DeferToCli),
        (can_skip_handler && rules == RuleStatus::Allow, Allow(AllowSource::Rule)),
        (is_sdk_deciding && !can_skip_handler, Ask(AskCause::Planning)),
    ];
    rows.into_iter().find(|(applies, _)| *applies).map_or(Ask(AskCause::Undecided), |(_, decision)| decision)
}
