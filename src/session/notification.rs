//! Notifications from the session to JavaScript. `js/core/generated.ts` is generated from these types.

use serde::Serialize;

use super::frames::HookInput;
use crate::error::Error;
use crate::json::{Json, Object};
use crate::policy::Effect;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Notification {
    /// The handshake is complete.
    Ready {
        pid: u32,
        cwd: String,
        session_id: Option<String>,
        #[cfg_attr(test, ts(type = "Api.QueryInitializationResult"))]
        initialization: Object,
    },
    /// JavaScript must run `callback` and respond with `id`.
    Invoke {
        id: u32,
        turn: Option<u32>,
        callback: Callback,
        /// Identifies the call in the warning that is emitted if `callback` throws.
        warning_context: WarningContext,
    },
    /// The `Invoke` with this `id` is cancelled.
    Abort {
        id: u32,
        reason: &'static str,
        /// The call is the one of its batch that pauses, so an inbox keeps its request.
        outlives_call: bool,
    },
    /// The grant `rule` allows the call of the handler `Invoke` with this `id`.
    OfferGrant {
        id: u32,
        rule: String,
        by: Option<String>,
    },
    /// JavaScript must acquire the lease on this conversation.
    AcquireLease {
        session_id: String,
    },
    /// JavaScript must add these `Restrictions`, which are JSON text, to the session's saved calls.
    Restrict {
        restrictions: String,
    },
    /// The control request `id` succeeded.
    Resolve {
        id: u32,
        #[cfg_attr(test, ts(type = "unknown"))]
        value: Option<Json>,
    },
    Reject {
        id: u32,
        failure: Error,
    },
    /// An audit record for `onDecision`.
    Record {
        turn: Option<u32>,
        #[cfg_attr(test, ts(type = "Api.AuditRecord"))]
        record: Json,
        /// JavaScript must also pass `record` to the `auditLog` function, without waiting for it.
        needs_storing: bool,
    },
    Warning {
        message: String,
        warning_context: WarningContext,
    },
    /// Replaces a notification that exceeds JavaScript's string limit. `id` is set if it was an `Invoke`.
    TooLarge {
        id: Option<u32>,
    },
    /// Text is available for the `stderr` callback.
    Stderr,
    /// The stdin buffer has drained enough for a pending `send()` to resolve.
    Writable,
    /// The CLI and its descendants have exited. This is always the last notification.
    Ended {
        /// The error that the stream throws after its buffered events.
        failure: Option<Error>,
        /// The error that later method calls reject with.
        closed_error: Error,
    },
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "name", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Callback {
    CanUseTool(Box<PermissionCallbackArguments>),
    OnQuestion(Box<PermissionCallbackArguments>),
    OnPlan(Box<PermissionCallbackArguments>),
    Hook {
        index: u32,
        #[cfg_attr(test, ts(type = "Api.HookInput"))]
        input: HookInput,
        tool_use_id: Option<String>,
    },
    Tool {
        index: u32,
        #[cfg_attr(test, ts(type = "unknown"))]
        input: Object,
    },
    /// A read of the session's conversation leases. It returns the confirmation's validity in milliseconds.
    ConfirmLease,
    /// The `auditLog` function, for a record that must be stored before an allow is sent.
    AuditLog {
        #[cfg_attr(test, ts(type = "Api.AuditRecord"))]
        record: Json,
    },
}

/// The session and call that a warning refers to.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct WarningContext {
    pub session_id: Option<String>,
    pub tool: Option<String>,
    /// The `callId` of the call's audit records.
    pub call_id: Option<String>,
    /// The `tool_use_id` of the call's stream events, if a hook reported it.
    pub tool_use_id: Option<String>,
}

/// The arguments of a handler invocation.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct PermissionCallbackArguments {
    pub tool_name: String,
    #[cfg_attr(test, ts(type = "Api.ToolInput"))]
    pub input: Object,
    #[cfg_attr(test, ts(type = "Omit<Api.ToolPermissionContext, \"signal\">"))]
    pub context: PermissionContext,
}

/// The serializable fields of `ToolPermissionContext`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionContext {
    #[serde(rename = "toolUseID")]
    pub tool_use_id: String,
    pub suggestions: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_reason: Option<String>,
    #[serde(rename = "agentID", skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    pub call: CallView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wider_rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

#[derive(Debug, Serialize)]
pub struct CallView {
    pub tool: String,
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Object>,
    pub effects: Vec<Effect>,
    /// Replaces a large `input`. Most handlers never read it, so it is transferred to JavaScript on first access.
    #[serde(skip)]
    pub large_input: Option<Object>,
}

impl Notification {
    pub fn get_large_input(&self) -> Option<&Object> {
        match self {
            Self::Invoke { callback: Callback::CanUseTool(request), .. } => request.context.call.large_input.as_ref(),
            _ => None,
        }
    }
}
