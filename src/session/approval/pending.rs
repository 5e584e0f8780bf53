//! The state of one request about a tool call, from arrival to reply.

use std::sync::Arc;
use std::time::Instant;

use super::answer::{Denial, PresentedCall};
use super::cache::{Approval, ApprovalConsumer};
use super::open_calls::{CallId, CallKey};
use crate::json::{Json, Object};
use crate::policy::{Call, DirectoryChange};
use crate::session::frames::CallDetails;
use crate::session::hooks::HookChain;
use crate::session::jobs::Evaluation;
use crate::session::mcp::ToolRun;
use crate::session::rule_changes::PolicyUpdate;

/// The type of the CLI's request, which determines the reply format.
pub enum RequestKind {
    PreToolUse {
        is_cli_in_bypass: bool,
    },
    CanUseTool,
    /// The CLI's PermissionRequest hook event, which precedes its call to `permissionPromptToolName`.
    PermissionRequest,
    InProcessTool(ToolRun),
}

/// The operation that a pending call is waiting for.
pub enum WaitStage {
    Arrived,
    Verdict,
    PreToolUseHook,
    PermissionHook,
    Handler(GrantStatus),
    /// A confirmation of the conversation lease, which was requested at this time.
    Lease(Instant),
    RuleChanges,
    SandboxCheck,
    /// Storage of this audit record, which must precede the allow.
    Storage(Json),
}

/// Whether a grant that is added during the handler's invocation can replace its answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GrantStatus {
    /// Only the handler can allow the call.
    Ineligible,
    Eligible,
    /// A `Job::Reevaluate` is queued. Its result is discarded and recomputed if another grant precedes it.
    Evaluating,
    /// JavaScript has received `OfferGrant`.
    Offered,
}

/// The next group of PreToolUse hooks to enqueue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookPhase {
    SameTool,
    /// Hooks that match a similar tool. They run last, so that they receive every rewrite.
    SimilarTools,
    None,
}

/// The call's PreToolUse state before this request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookHistory {
    /// This request is the call's PreToolUse, or PreToolUse has completed.
    HooksCompleted,
    /// PreToolUse deferred the call to the CLI, which then sent no permission request.
    PermissionCheckSkipped,
    HooksSkipped,
    /// A hook returned `ask` or blocked an open call that may be this one.
    PossiblyRestricted,
    Denied,
}

/// Whether a call's inbox request can outlive the call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PauseStatus {
    /// The call was not saved, its handler has returned, or another call of its batch has paused.
    NotPausable,
    Pausable,
    /// The inbox is storing the pause, so no other call may pause.
    Claimed,
}

pub struct PendingCall {
    pub id: CallId,
    pub request_kind: RequestKind,
    pub stage: WaitStage,
    pub received_at: Instant,
    /// The oldest open turn when the request arrived.
    pub turn: Option<u32>,
    pub was_planning_on_arrival: bool,
    /// Whether `id` is known to identify the tool use that this request is about.
    pub is_id_exact: bool,

    pub call: Arc<Call>,
    pub key: CallKey,
    /// The tool name and input for the handler. Computed lazily if the CLI sent no permission request.
    pub permission_form: Option<(String, Object)>,
    /// The tool's arguments, if they are known to belong to this call.
    pub tool_input: Option<Object>,
    /// The agent's arguments, if a PreToolUse hook rewrote them to `tool_input`.
    pub original_input: Option<Object>,
    pub details: CallDetails,
    pub hook_history: HookHistory,

    /// The cached evaluation and its creation time.
    pub evaluation: Option<(Evaluation, Instant)>,
    pub pre_tool_use_hooks: Option<HookChain>,
    pub next_hook_phase: HookPhase,
    pub permission_hooks: Option<HookChain>,
    pub have_permission_hooks_started: bool,

    /// The identity for the `ApprovalCache` lookup. `None` after the lookup.
    pub consumer: Option<ApprovalConsumer>,
    pub approval: Option<Approval>,
    /// An earlier request for this call has an allow record, so an allow by rule or mode needs no second record.
    pub has_allow_on_record: bool,
    /// The sandbox has been checked since the latest hook or handler returned.
    pub is_sandbox_verified: bool,
    pub denial: Option<Denial>,
    pub policy_update: Option<PolicyUpdate>,
    /// The handler's answer contained `toolUseID`, so the reply includes that field.
    pub echoes_id: bool,
    /// The id of the inbox request that holds this call.
    pub request_id: Option<String>,
    pub pause_status: PauseStatus,
    /// The number of consecutive lease confirmations that this call has requested.
    pub lease_attempt_count: u8,
}

impl PendingCall {
    pub fn get_agent_id(&self) -> Option<&str> {
        self.key.get_agent_id()
    }

    pub fn get_permission_form(&mut self) -> &(String, Object) {
        self.permission_form
            .get_or_insert_with(|| self.call.to_permission_form(&self.tool_input.clone().unwrap_or_default()))
    }

    /// Returns `None` until `permission_form` has been computed.
    pub fn to_presented_call(&self) -> Option<PresentedCall<'_>> {
        let input = &self.permission_form.as_ref()?.1;
        Some(PresentedCall { call: &self.call, input, tool_input: self.tool_input.as_ref() })
    }

    pub fn reaches_protected_path(&self) -> bool {
        self.evaluation.as_ref().is_some_and(|(evaluation, _)| evaluation.reaches_protected_path)
    }

    pub fn get_directory_change(&self) -> Option<&DirectoryChange> {
        self.evaluation.as_ref()?.0.directory_change.as_deref()
    }

    pub fn get_tool_run(&self) -> Option<&ToolRun> {
        if let RequestKind::InProcessTool(run) = &self.request_kind { Some(run) } else { None }
    }

    pub fn set_denial(&mut self, denial: impl Into<Denial>) {
        self.denial = Some(denial.into());
    }
}
