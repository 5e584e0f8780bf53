//! Caches approvals between the request that obtains one and the request that consumes it.
//!
//! One call can produce three requests: PreToolUse, `can_use_tool` and an in-process tool call. An approver can also
//! approve a future call, by editing a call or by answering a paused one. Each entry matches exactly one
//! `CallSignature` and is consumed once.

use std::sync::Arc;

use super::open_calls::{CallId, CallKey};
use crate::audit::{DecisionMetadata, DecisionSource};
use crate::json::{Json, Object, to_json};
use crate::policy::{Call, Connection, Tool};
use crate::session::rule_changes::RuleChanges;

/// An allow decision, with the input and rule changes that it carries.
#[derive(Clone, Debug)]
pub struct Approval {
    pub metadata: DecisionMetadata,
    /// The `updatedInput` for the reply to `AskUserQuestion` or `ExitPlanMode`.
    pub input: Option<Object>,
    pub changes: Option<Arc<RuleChanges>>,
    pub is_recorded: bool,
    /// The id under which a resumed answer was recorded before its call was retried.
    pub recorded_id: Option<CallId>,
}

impl From<DecisionMetadata> for Approval {
    fn from(metadata: DecisionMetadata) -> Self {
        Self { metadata, input: None, changes: None, is_recorded: false, recorded_id: None }
    }
}

/// Identifies the operation that a call would execute.
#[derive(Clone, Debug)]
pub struct CallSignature {
    key: CallKey,
    connection: Connection,
    is_sql: bool,
    /// The arguments that `key` and `connection` do not cover, or `None` if the request omitted them.
    arguments: Option<Object>,
}

impl CallSignature {
    pub fn new(key: &CallKey, call: &Call, tool_input: Option<&Object>) -> Self {
        let mut arguments = tool_input.cloned();
        if call.tool.executes_script() {
            let arguments = arguments.get_or_insert_default();
            // The model regenerates `description` for each call, and it does not affect execution.
            call.tool
                .get_script_keys()
                .iter()
                .chain(&["description", "connection"])
                .for_each(|key| _ = arguments.remove(key));
        }
        Self { key: key.clone(), connection: call.connection.clone(), is_sql: call.tool == Tool::Sql, arguments }
    }

    pub fn serialize_other_arguments(&self) -> Json {
        to_json(&self.arguments)
    }

    fn matches_signature(&self, other: &Self) -> bool {
        let has_same_arguments = match (&self.arguments, &other.arguments) {
            (Some(left), Some(right)) => left.is_equivalent_to(right),
            _ => false,
        };
        self.key.matches_ignoring_agent(&other.key) && self.connection == other.connection && has_same_arguments
    }
}

/// The requests that may consume a cached approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalScope {
    /// The agent's next call with the same signature.
    NextCall,
    /// The next such call of any agent. A resumed conversation no longer has the subagent that made the paused call.
    NextCallOfAnyAgent,
    /// The permission request of this open call.
    Asked(CallId),
    /// The permission request or the execution request of this open in-process tool call.
    InProcess(CallId),
}

/// The request that is looking up an approval.
#[derive(Clone, Copy)]
pub enum ApprovalConsumer {
    /// A request that is, or may be, the first for its call.
    NewCall,
    /// A later request that was matched unambiguously to this call.
    Call(CallId),
    /// An in-process execution request, which carries no call id or agent id.
    InProcessTool,
}

/// An event that removes cached approvals.
#[derive(Clone, Copy)]
pub enum Invalidation<'a> {
    CallEnded(CallId),
    /// The predicate returns true for calls that remain open in a background task.
    TurnEnded(&'a dyn Fn(CallId) -> bool),
    Interrupted,
    ModeChanged,
    /// A `USE` (if `is_sql`) or a `cd` was allowed, so relative names in a future call may resolve differently.
    ContextChanged {
        is_sql: bool,
    },
}

struct CacheEntry {
    signature: CallSignature,
    scope: ApprovalScope,
    approval: Approval,
}

#[derive(Default)]
pub struct ApprovalCache(Vec<CacheEntry>);

impl ApprovalCache {
    pub fn insert(&mut self, signature: CallSignature, scope: ApprovalScope, approval: Approval) {
        self.0.push(CacheEntry { signature, scope, approval });
    }

    pub fn consume_approval(&mut self, signature: &CallSignature, consumer: ApprovalConsumer) -> Option<Approval> {
        let is_usable = |entry: &CacheEntry| {
            let is_in_scope = match (entry.scope, consumer) {
                (ApprovalScope::NextCall, _) => entry.signature.key.get_agent_id() == signature.key.get_agent_id(),
                (ApprovalScope::Asked(scope_id) | ApprovalScope::InProcess(scope_id), ApprovalConsumer::Call(id)) => {
                    scope_id == id
                }
                (ApprovalScope::NextCallOfAnyAgent, _)
                | (ApprovalScope::InProcess(_), ApprovalConsumer::InProcessTool) => true,
                _ => false,
            };
            is_in_scope && entry.signature.matches_signature(signature)
        };
        // Prefer a handler's approval: it satisfies ask rules too, and a rule's approval can be recomputed.
        let best_match = (self.0.iter().enumerate().filter(|(_, entry)| is_usable(entry)))
            .min_by_key(|(_, entry)| entry.approval.metadata.source != DecisionSource::Handler);
        best_match.map(|(index, _)| index).map(|index| self.0.remove(index).approval)
    }

    pub fn invalidate_approvals(&mut self, cause: Invalidation) {
        self.0.retain(|entry| match (cause, entry.scope) {
            (Invalidation::CallEnded(ended_id), ApprovalScope::Asked(id) | ApprovalScope::InProcess(id)) => {
                id != ended_id
            }
            (Invalidation::CallEnded(_), ApprovalScope::NextCall | ApprovalScope::NextCallOfAnyAgent) => true,
            (Invalidation::TurnEnded(is_still_open), ApprovalScope::Asked(id) | ApprovalScope::InProcess(id)) => {
                is_still_open(id)
            }
            (Invalidation::ContextChanged { is_sql }, ApprovalScope::NextCall | ApprovalScope::NextCallOfAnyAgent) => {
                entry.signature.is_sql != is_sql
            }
            (Invalidation::ContextChanged { .. }, _) => true,
            // The CLI has already received the allow, after which any other tool would execute.
            (Invalidation::ModeChanged, ApprovalScope::InProcess(_)) => true,
            _ => false,
        });
    }
}
