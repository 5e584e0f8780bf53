//! Builds audit records and dispatches them to `auditLog` and `onDecision`.

use std::time::Duration;

use super::open_calls::{Attribution, CallId};
use super::pending::PendingCall;
use super::state::CallState;
use crate::audit::{self, Content, Decision, DecisionMetadata, DecisionSource, Record, RecordBody};
use crate::json::{Json, Object};
use crate::options::Settings;
use crate::policy::{Call, Connection, Tool, Verdict};
use crate::session::context::SessionContext;
use crate::session::jobs::Job;
use crate::session::notification::Notification;
use crate::session::outbox::Output;

const MAX_STORAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// The call that an audit record describes.
#[derive(Clone, Copy)]
pub struct RecordSubject<'a> {
    pub id: CallId,
    pub call: &'a Call,
    pub agent: Option<&'a str>,
    pub tool_input: Option<&'a Object>,
}

/// The timeout of an `auditLog` function.
pub fn get_storage_timeout(settings: &Settings) -> Duration {
    MAX_STORAGE_TIMEOUT.min(settings.approval_timeout)
}

/// Returns `None` if neither `auditLog` nor `onDecision` is set.
pub fn build_record(
    subject: RecordSubject,
    body: RecordBody,
    state: &CallState,
    context: &SessionContext,
) -> Option<Json> {
    build_record_in_mode(subject, body, context.is_planning(), state, context)
}

pub fn build_record_in_mode(
    subject: RecordSubject,
    body: RecordBody,
    is_planning: bool,
    state: &CallState,
    context: &SessionContext,
) -> Option<Json> {
    let (call, settings) = (subject.call, &context.settings);
    settings.audit.is_enabled().then(|| {
        Record {
            session_id: context.session_id.as_deref(),
            tool: call.tool.get_name(),
            subject: &call.subject,
            body,
            call_id: &state.format_call_id(subject.id),
            agent_id: subject.agent,
            connection: if let Connection::Named(name) = &call.connection { Some(name) } else { None },
            cwd: &settings.cwd.to_string_lossy(),
            shell_directories: &state.shell_directories.list_directories(subject.id, call, subject.agent),
            paths: call.get_paths(),
            starts: call.get_started_names(),
            unclear: call.get_incompleteness(),
            planning: is_planning,
            arguments_hash: subject.tool_input.filter(|_| matches!(call.tool, Tool::Mcp(_))).map(audit::hash_arguments),
            metadata: settings.metadata.as_ref(),
        }
        .to_timestamped_json(context.now.wall)
    })
}

/// Returns the approved plan or the answers. `inputs` are the approval's `updatedInput`, then the call's own inputs.
pub fn extract_content<'a>(tool: &Tool, inputs: impl IntoIterator<Item = Option<&'a Object>>) -> Option<Box<Content>> {
    let mut inputs = inputs.into_iter().flatten();
    let content = match tool {
        Tool::ExitPlanMode => Content::new(&inputs.find_map(|input| input.get_string("plan"))?),
        Tool::AskUserQuestion => Content::new(inputs.next()?.get("answers")?.get()),
        _ => return None,
    };
    Some(Box::new(content))
}

/// Sends `record` to `auditLog` and `onDecision` without waiting for it to be stored.
pub fn emit_record(record: Option<Json>, context: &mut SessionContext) {
    let Some(record) = record else { return };
    let audit = context.settings.audit;
    if audit.to_file {
        context.outbox.push(Output::RunJob { id: None, job: Job::StoreRecord { record: record.clone() } });
    }
    if audit.to_function || audit.to_observer {
        context.outbox.push_notification(Notification::Record {
            turn: context.turns.get_running_turn(),
            record,
            needs_storing: audit.to_function,
        });
    }
}

/// Sends `record` to `onDecision` only, because it is already stored or `auditLog` is not set.
pub fn notify_observer(record: Json, context: &mut SessionContext) {
    if context.settings.audit.to_observer {
        context.outbox.push_notification(Notification::Record {
            turn: context.turns.get_running_turn(),
            record,
            needs_storing: false,
        });
    }
}

pub fn build_decision_record(
    state: &mut CallState,
    pending: &PendingCall,
    decision: Decision,
    metadata: &mut DecisionMetadata,
    context: &SessionContext,
) -> Option<Json> {
    if context.settings.audit.is_enabled() {
        attribute_decision(state, pending, decision);
    }
    metadata.inbox.request_id = pending.request_id.clone().or(metadata.inbox.request_id.take());
    if matches!(metadata.source, DecisionSource::Handler | DecisionSource::Timeout | DecisionSource::NoHandler) {
        metadata.rule = find_mcp_sql_restriction(pending);
    }
    let waited_ms = context.now.instant.duration_since(pending.received_at).as_millis();
    let remembered = pending.policy_update.as_ref().map_or(&[][..], |policy_update| &policy_update.remembered);
    let subject = RecordSubject {
        id: pending.id,
        call: &pending.call,
        agent: pending.get_agent_id(),
        tool_input: pending.tool_input.as_ref(),
    };
    build_record(subject, RecordBody::Decision { decision, metadata, waited_ms, remembered }, state, context)
}

/// The rule under which an MCP call with SQL in its arguments requires approval. A record omits those arguments, so a
/// replay cannot derive it.
fn find_mcp_sql_restriction(pending: &PendingCall) -> Option<String> {
    match &pending.evaluation.as_ref()?.0.verdict {
        Verdict::Ask { rule, .. } if !pending.call.sql_arguments.is_empty() => rule.clone(),
        _ => None,
    }
}

/// Stores what `resolve_outcome_id` needs to find the decision that is being recorded under `pending.id`.
pub fn attribute_decision(state: &mut CallState, pending: &PendingCall, decision: Decision) {
    let attribution = if pending.is_id_exact { Attribution::Exact } else { Attribution::Ambiguous };
    let mut key = pending.key.clone();
    if let Some(open_call) = state.open_calls.get_mut(pending.id) {
        open_call.attribution = open_call.attribution.max(attribution);
        if open_call.attribution == Attribution::Exact {
            return;
        }
        // The request was matched by tool name only, so it may refer to any open call of that tool.
        if open_call.key != key {
            key = key.to_tool_key();
        }
    }
    state.unattributed_decisions.insert(key, pending.id, decision);
}

/// Records the denial of a request that could not be parsed. `tool_name` is empty if it is unknown.
pub fn record_malformed_request(state: &mut CallState, tool_name: &str, reason: &str, context: &mut SessionContext) {
    let call = state.parse_call(tool_name, &Object::default(), &context.settings);
    let subject = RecordSubject { id: state.open_calls.allocate_id(), call: &call, agent: None, tool_input: None };
    let metadata = &DecisionSource::Error.with_reason(reason);
    let body = RecordBody::Decision { decision: Decision::Deny, metadata, waited_ms: 0, remembered: &[] };
    emit_record(build_record(subject, body, state, context), context);
}
