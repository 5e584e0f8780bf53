//! Tracks tool calls from their first request to their result.
//!
//! The `tool_use_id` of `can_use_tool` may differ from the hook's, so requests are matched on agent, tool and subject.
//! A match is *certain* only when exactly one open call is a candidate.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use crate::json::Object;
use crate::policy::{Call, Tool};
use crate::session::jobs::Evaluation;

/// The limit on decided subagent calls, and on finished calls that await their PostToolUse. The CLI need not report
/// the end of either, and a background task outlives its turn, so nothing else bounds them.
const MAX_RETAINED_CALLS: usize = 1024;

/// A per-session sequence number.
pub type CallId = u64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallKey(Arc<CallKeyParts>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct CallKeyParts {
    agent: Option<String>,
    tool: String,
    subject: String,
}

impl CallKey {
    pub fn new(agent: Option<&str>, call: &Call) -> Self {
        let is_path = call.get_paths().first() == Some(&call.subject);
        let subject = if is_path { resolve_parent_components(&call.subject) } else { call.subject.clone() };
        Self(Arc::new(CallKeyParts { agent: agent.map(str::to_owned), tool: call.tool.get_name().to_owned(), subject }))
    }

    pub fn get_agent_id(&self) -> Option<&str> {
        self.0.agent.as_deref()
    }

    /// Returns this key with an empty subject, which represents every call of the tool by the agent.
    pub fn to_tool_key(&self) -> Self {
        Self(Arc::new(CallKeyParts { agent: self.0.agent.clone(), tool: self.0.tool.clone(), subject: String::new() }))
    }

    pub fn matches_ignoring_agent(&self, other: &Self) -> bool {
        self.0.tool == other.0.tool && self.0.subject == other.0.subject
    }
}

/// Removes `..` components, because the CLI may normalize a path between PreToolUse and `can_use_tool`.
fn resolve_parent_components(path: &str) -> String {
    let mut normalized = PathBuf::new();
    for component in Path::new(path).components() {
        if component != Component::ParentDir || !normalized.pop() {
            normalized.push(component);
        }
    }
    normalized.to_string_lossy().into_owned()
}

/// The latest decision that was sent to the CLI for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DecisionStatus {
    DeferredToCli,
    Allowed,
    Denied,
    Undecided,
}

/// The latest request that the CLI has sent for a call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CallProgress {
    PreToolUseReceived,
    /// A permission request matched this call and at least one other.
    PossiblyAsked,
    Asked,
    Executed,
}

/// Whether the audit trail has a decision under a call's id, and whether that decision is known to be about the call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribution {
    NoRecord,
    Ambiguous,
    Exact,
}

/// The state of a closed call that `handle_outcome` needs.
#[derive(Clone, Copy)]
pub struct EndedCall {
    pub id: CallId,
    pub status: DecisionStatus,
    pub attribution: Attribution,
}

pub struct OpenCall {
    pub key: CallKey,
    pub attribution: Attribution,
    pub call: Arc<Call>,
    pub tool_input: Option<Object>,
    /// The agent's arguments, if a PreToolUse hook rewrote them to `tool_input`.
    pub original_input: Option<Object>,
    /// The call's PreToolUse request has been answered, so the user's hooks have run.
    pub has_completed_hooks: bool,
    pub status: DecisionStatus,
    /// Cached so that the call's next request can skip policy evaluation.
    pub evaluation: Option<(Evaluation, Instant)>,
    /// Allowing or deferring this call started planning, so a later denial must revert that.
    pub began_planning: bool,
    progress: CallProgress,
    /// The CLI is waiting for the reply to a request about this call.
    is_pending: bool,
    tool_use_id: Option<String>,
}

impl OpenCall {
    pub fn get_agent_id(&self) -> Option<&str> {
        self.key.get_agent_id()
    }

    fn to_ended_call(&self, id: CallId) -> EndedCall {
        EndedCall { id, status: self.status, attribution: self.attribution }
    }

    pub fn may_have_run(&self) -> bool {
        self.status != DecisionStatus::Denied
    }
}

/// The open calls with the same `CallKey`.
#[derive(Default)]
struct CallGroup {
    ids: Vec<CallId>,
    /// A hook returned `ask` or blocked one of these calls, so no rule may allow any of them.
    is_hook_restricted: bool,
}

/// The open call that a permission request was matched to.
#[derive(Clone, Copy)]
pub struct JoinedCall {
    pub id: CallId,
    pub is_certain: bool,
    pub is_hook_restricted: bool,
}

#[derive(Default)]
pub struct OpenCalls {
    calls: HashMap<CallId, OpenCall>,
    ids_by_tool_use_id: HashMap<String, CallId>,
    groups_by_key: HashMap<CallKey, CallGroup>,
    /// Calls whose tool result has arrived before their PostToolUse, keyed by `tool_use_id`.
    awaiting_outcome: VecDeque<(String, EndedCall)>,
    decided_subagent_calls: BTreeSet<CallId>,
    last_id: CallId,
}

impl OpenCalls {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Whether the CLI may be executing a call.
    pub fn has_running_call(&self) -> bool {
        self.calls.values().any(|call| !call.is_pending && call.may_have_run())
    }

    pub fn allocate_id(&mut self) -> CallId {
        self.last_id += 1;
        self.last_id
    }

    pub fn get_mut(&mut self, id: CallId) -> Option<&mut OpenCall> {
        self.calls.get_mut(&id)
    }

    pub fn contains(&self, id: CallId) -> bool {
        self.calls.contains_key(&id)
    }

    /// Inserts a call at PreToolUse, or replaces it after a hook's rewrite.
    pub fn insert_pre_tool_use(
        &mut self,
        id: CallId,
        key: &CallKey,
        call: &Arc<Call>,
        tool_input: &Object,
        tool_use_id: Option<&str>,
    ) {
        self.remove_call(id);
        if let Some(earlier_id) = tool_use_id.and_then(|tool_use_id| self.ids_by_tool_use_id.get(tool_use_id)) {
            self.remove_call(*earlier_id);
        }
        self.ids_by_tool_use_id.extend(tool_use_id.map(|tool_use_id| (tool_use_id.to_owned(), id)));
        self.insert_call(id, key, call, Some(tool_input.clone()), CallProgress::PreToolUseReceived).tool_use_id =
            tool_use_id.map(str::to_owned);
    }

    /// Inserts a call whose first request is a permission request.
    pub fn insert_permission_request(
        &mut self,
        id: CallId,
        key: &CallKey,
        call: &Arc<Call>,
        tool_input: Option<Object>,
    ) {
        self.insert_call(id, key, call, tool_input, CallProgress::Asked);
    }

    fn insert_call(
        &mut self,
        id: CallId,
        key: &CallKey,
        call: &Arc<Call>,
        tool_input: Option<Object>,
        progress: CallProgress,
    ) -> &mut OpenCall {
        self.groups_by_key.entry(key.clone()).or_default().ids.push(id);
        self.calls.entry(id).or_insert(OpenCall {
            key: key.clone(),
            call: Arc::clone(call),
            tool_input,
            original_input: None,
            attribution: Attribution::NoRecord,
            has_completed_hooks: false,
            status: DecisionStatus::Undecided,
            evaluation: None,
            began_planning: false,
            progress,
            is_pending: true,
            tool_use_id: None,
        })
    }

    /// Whether an open call other than `id` has not been denied and satisfies `predicate`.
    pub fn has_other_call(&self, id: CallId, predicate: impl Fn(&Call) -> bool) -> bool {
        self.calls.iter().any(|(other_id, other)| *other_id != id && other.may_have_run() && predicate(&other.call))
    }

    pub fn contains_key(&self, key: &CallKey) -> bool {
        self.groups_by_key.contains_key(key)
    }

    /// Makes a decided subagent call evictable. Returns the id of the call that was evicted to keep the limit, if any.
    pub fn mark_decided(&mut self, id: CallId) -> Option<CallId> {
        let call = self.calls.get_mut(&id)?;
        call.is_pending = false;
        call.get_agent_id()?;
        self.decided_subagent_calls.insert(id);
        if self.decided_subagent_calls.len() <= MAX_RETAINED_CALLS {
            return None;
        }
        let evicted_id = self.decided_subagent_calls.iter().copied().find(|other_id| *other_id != id)?;
        self.remove_call(evicted_id);
        Some(evicted_id)
    }

    /// Exempts a call from eviction while a request about it is pending.
    pub fn mark_pending(&mut self, id: CallId) {
        self.calls.entry(id).and_modify(|call| call.is_pending = true);
        self.decided_subagent_calls.remove(&id);
    }

    pub fn mark_hook_restricted(&mut self, key: &CallKey) {
        if let Some(group) = self.groups_by_key.get_mut(key) {
            group.is_hook_restricted = true;
        }
    }

    pub fn is_hook_restricted(&self, key: &CallKey) -> bool {
        self.groups_by_key.get(key).is_some_and(|group| group.is_hook_restricted)
    }

    /// Matches a permission request to a call that has passed PreToolUse. Each call matches at most one request.
    /// `arguments` is the tool input, if the request contains it.
    pub fn match_permission_request(
        &mut self,
        key: &CallKey,
        tool: &Tool,
        arguments: Option<&Object>,
    ) -> Option<JoinedCall> {
        let is_candidate = |id: &CallId| self.calls.get(id).is_some_and(|call| call.progress < CallProgress::Asked);
        let mut ids: Vec<_> =
            self.groups_by_key.get(key).iter().flat_map(|group| &group.ids).copied().filter(is_candidate).collect();
        if let Some(arguments) = arguments {
            let matching_ids: Vec<_> = ids.iter().copied().filter(|id| self.has_arguments(*id, arguments)).collect();
            // For a non-MCP tool, the request's input may differ from the tool input, so a mismatch is not conclusive.
            if !matching_ids.is_empty() || matches!(tool, Tool::Mcp(_)) {
                ids = matching_ids;
            }
        }
        let is_certain = ids.len() == 1;
        let mut is_hook_restricted = self.is_hook_restricted(key);
        // For other tools the format of `resource` is unknown, so it may differ from the key's subject.
        let is_form_known = tool.executes_script()
            || matches!(tool, Tool::Read | Tool::Write | Tool::Edit | Tool::WebFetch | Tool::Mcp(_));
        if ids.is_empty() && !is_form_known {
            let iter_same_tool_groups = || {
                self.groups_by_key
                    .iter()
                    .filter(|(other, _)| other.get_agent_id() == key.get_agent_id() && other.0.tool == key.0.tool)
            };
            ids = iter_same_tool_groups().flat_map(|(_, group)| &group.ids).copied().collect();
            is_hook_restricted |= iter_same_tool_groups().any(|(_, group)| group.is_hook_restricted);
        }
        let id = self.select_call_by_status(ids, |call| {
            call.has_completed_hooks && call.progress == CallProgress::PreToolUseReceived
        })?;
        self.calls.get_mut(&id)?.progress = if is_certain { CallProgress::Asked } else { CallProgress::PossiblyAsked };
        Some(JoinedCall { id, is_certain, is_hook_restricted })
    }

    /// Finds an open call that has an unknown argument and the same tool and command as `call`. With `id`, only that
    /// call is a candidate. It ignores the agent and surrounding whitespace, which a permission request can omit.
    pub fn find_call_with_unknown_argument(&self, call: &Call, id: Option<CallId>) -> Option<&Call> {
        let is_candidate = |other: &&Call| {
            other.has_unknown_argument() && other.tool == call.tool && other.subject.trim() == call.subject.trim()
        };
        match id {
            Some(id) => self.calls.get(&id).map(|open_call| &*open_call.call).filter(is_candidate),
            None => self.calls.values().map(|open_call| &*open_call.call).find(is_candidate),
        }
    }

    /// Matches an in-process execution request to an open call of `tool` with equal `arguments`.
    pub fn match_in_process_run(&mut self, tool: &Tool, arguments: &Object) -> Option<CallId> {
        let ids = self.calls.iter().filter(|(id, call)| call.call.tool == *tool && self.has_arguments(**id, arguments));
        let id = self
            .select_call_by_status(ids.map(|(id, _)| *id).collect(), |call| call.progress < CallProgress::Executed)?;
        self.calls.get_mut(&id)?.progress = CallProgress::Executed;
        Some(id)
    }

    fn has_arguments(&self, id: CallId, arguments: &Object) -> bool {
        self.calls
            .get(&id)
            .and_then(|call| call.tool_input.as_ref())
            .is_some_and(|tool_input| tool_input.is_equivalent_to(arguments))
    }

    /// Selects the eligible call with the lowest `DecisionStatus`, and the oldest of those.
    fn select_call_by_status(&self, ids: Vec<CallId>, is_eligible: impl Fn(&OpenCall) -> bool) -> Option<CallId> {
        let calls = ids.into_iter().filter_map(|id| Some((self.calls.get(&id).filter(|call| is_eligible(call))?, id)));
        calls.map(|(call, id)| (call.status, id)).min().map(|(_, id)| id)
    }

    /// Removes the call with `tool_use_id`. With `expects_outcome`, `remove_by_outcome` can still find it.
    pub fn remove_by_tool_result(&mut self, tool_use_id: String, expects_outcome: bool) -> Option<(CallId, OpenCall)> {
        let id = *self.ids_by_tool_use_id.get(&tool_use_id)?;
        let call = self.remove_call(id)?;
        self.awaiting_outcome.extend(expects_outcome.then_some((tool_use_id, call.to_ended_call(id))));
        if self.awaiting_outcome.len() > MAX_RETAINED_CALLS {
            self.awaiting_outcome.pop_front();
        }
        Some((id, call))
    }

    /// Removes the call that a PostToolUse reports: by `tool_use_id` or, if that is unknown, by `key`.
    pub fn remove_by_outcome(&mut self, tool_use_id: Option<&str>, key: &CallKey) -> Option<EndedCall> {
        if let Some(index) = self.awaiting_outcome.iter().rposition(|(id, _)| Some(id.as_str()) == tool_use_id) {
            return self.awaiting_outcome.remove(index).map(|(_, call)| call);
        }
        let find_sole_candidate = || {
            let ids = &self.groups_by_key.get(key)?.ids;
            let runnable_ids: Vec<_> =
                ids.iter().filter(|id| self.calls.get(id).is_some_and(OpenCall::may_have_run)).collect();
            if let [id] = runnable_ids[..] { Some(id) } else { ids.first().filter(|_| runnable_ids.is_empty()) }
        };
        let id = *tool_use_id
            .and_then(|tool_use_id| self.ids_by_tool_use_id.get(tool_use_id))
            .or_else(find_sole_candidate)?;
        Some(self.remove_call(id)?.to_ended_call(id))
    }

    pub fn retain_calls(&mut self, should_keep: impl Fn(&OpenCall) -> bool) {
        let ended_ids: Vec<_> = self.calls.iter().filter(|(_, call)| !should_keep(call)).map(|(id, _)| *id).collect();
        ended_ids.into_iter().for_each(|id| _ = self.remove_call(id));
        self.awaiting_outcome.clear();
    }

    fn remove_call(&mut self, id: CallId) -> Option<OpenCall> {
        let call = self.calls.remove(&id)?;
        self.decided_subagent_calls.remove(&id);
        call.tool_use_id.iter().for_each(|tool_use_id| _ = self.ids_by_tool_use_id.remove(tool_use_id));
        let group = self.groups_by_key.get_mut(&call.key)?;
        group.ids.retain(|other| *other != id);
        if group.ids.is_empty() {
            self.groups_by_key.remove(&call.key);
        }
        Some(call)
    }
}
