//! The approval state that persists across the requests of a session.

use std::sync::Arc;

use super::cache::{ApprovalCache, Invalidation};
use super::correlation::UnattributedDecisions;
use super::open_calls::{CallId, OpenCalls};
use super::pending::PendingCall;
use super::shell_directories::{ShellDirectories, can_affect_directories};
use crate::audit::DecisionSource;
use crate::json::Object;
use crate::options::Settings;
use crate::policy::{Call, Capability, Connection, Policy, SessionScope, Tool};
use crate::session::context::SessionContext;
use crate::session::turns::Turns;

pub struct CallState {
    /// Replaced on each change, so that `Arc::ptr_eq` detects an evaluation under an older policy.
    pub policy: Arc<Policy>,
    /// A grant was added to `policy`, and has not yet been applied to the waiting calls.
    pub has_new_grant: bool,
    pub open_calls: OpenCalls,
    pub approval_cache: ApprovalCache,
    pub unattributed_decisions: UnattributedDecisions,
    pub shell_directories: ShellDirectories,
    /// A random value that makes call ids unique across sessions.
    id_prefix: u64,
    /// The id of the retried call that consumed a resumed approval, and the id under which that approval was recorded.
    pub resumed_call_ids: Option<(CallId, CallId)>,
    /// The connection of a SQL call that has no `connection` argument.
    connection: Connection,
    connection_switch_count: u32,
    /// Whether a `cd` has been allowed. Like a `USE`, its effect ends with the CLI process.
    has_changed_directory: bool,
    has_changed_sql_context: bool,
}

impl CallState {
    pub fn new(policy: Policy, settings: &Settings, id_prefix: u64) -> Self {
        Self {
            policy: Arc::new(policy),
            has_new_grant: false,
            open_calls: OpenCalls::default(),
            approval_cache: ApprovalCache::default(),
            unattributed_decisions: UnattributedDecisions::default(),
            shell_directories: ShellDirectories::default(),
            id_prefix,
            resumed_call_ids: None,
            connection: settings.connection.clone().map_or(Connection::Active(0), Connection::Named),
            connection_switch_count: 0,
            has_changed_directory: false,
            has_changed_sql_context: false,
        }
    }

    /// Formats `id` as an audit record's `callId`.
    pub fn format_call_id(&self, id: CallId) -> String {
        let id = self
            .resumed_call_ids
            .filter(|(retried_id, _)| *retried_id == id)
            .map_or(id, |(_, recorded_id)| recorded_id);
        format!("{:016x}-{id}", self.id_prefix)
    }

    /// Parses a call. Its connection defaults to the session's current connection.
    pub fn parse_call(&self, name: &str, input: &Object, settings: &Settings) -> Call {
        let mut call = Call::new(name, input, &settings.cwd);
        if matches!(call.connection, Connection::Active(_)) {
            call.connection = self.connection.clone();
        }
        call
    }

    pub fn build_session_scope(&self, pending: &PendingCall, context: &SessionContext) -> SessionScope {
        let directories = self.shell_directories.list_directories(pending.id, &pending.call, pending.get_agent_id());
        SessionScope::new(&pending.call.subject, context.session_id.as_deref(), directories)
    }

    /// Adds the directories that `pending` can enter, according to its evaluation, to `shell_directories`.
    pub fn record_directory_change(&mut self, pending: &PendingCall) {
        let Some(change) = pending.get_directory_change() else { return };
        let is_foreground = |input: &Object| input.get("run_in_background").is_none_or(|value| value.get() == "false");
        let is_in_main_shell = pending.call.tool == Tool::Bash
            && pending.get_agent_id().is_none()
            && pending.call.incomplete_reason.is_none()
            && pending.tool_input.as_ref().is_some_and(is_foreground);
        let has_concurrent_call = self.open_calls.has_other_call(pending.id, can_affect_directories);
        self.shell_directories.add_change(pending.id, change, is_in_main_shell, has_concurrent_call);
    }

    /// The result of a switch is unknown, so the connection gets a new anonymous identity that no grant matches.
    pub fn record_connection_switch(&mut self, tool: &Tool) {
        if tool.has_capability(Capability::SwitchesAccount) {
            self.connection_switch_count += 1;
            self.connection = Connection::Active(self.connection_switch_count);
        }
    }

    pub fn record_context_change(&mut self, tool: &Tool) {
        *(if *tool == Tool::Sql { &mut self.has_changed_sql_context } else { &mut self.has_changed_directory }) = true;
        self.approval_cache.invalidate_approvals(Invalidation::ContextChanged { is_sql: *tool == Tool::Sql });
    }

    /// Whether calls of `tool` may depend on an earlier `cd` or `USE`, which a new CLI process would not have.
    pub fn follows_context_change(&self, tool: &Tool) -> bool {
        if *tool == Tool::Sql {
            self.has_changed_sql_context
        } else {
            tool.executes_script() && self.has_changed_directory
        }
    }

    /// Starts planning because `source` denied a plan that was submitted outside plan mode.
    ///
    /// A deny rule on `ExitPlanMode` or a missing handler is not a review, and no later plan could end the planning.
    pub fn reject_plan(&mut self, source: DecisionSource, context: &mut SessionContext) {
        let callbacks = context.settings.callbacks;
        let is_rejection = match source {
            DecisionSource::Rule | DecisionSource::NoHandler => false,
            DecisionSource::Handler | DecisionSource::Hook => true,
            _ => callbacks.on_plan || callbacks.can_use_tool,
        };
        if is_rejection && !context.is_planning() {
            context.modes.enter_planning();
            self.approval_cache.invalidate_approvals(Invalidation::ModeChanged);
        }
    }

    pub fn handle_tool_result(&mut self, tool_use_id: String, is_error: bool, expects_outcome: bool) {
        if let Some((id, ended_call)) = self.open_calls.remove_by_tool_result(tool_use_id, expects_outcome) {
            self.approval_cache.invalidate_approvals(Invalidation::CallEnded(id));
            self.shell_directories.end_call(id, !is_error);
            if ended_call.may_have_run() {
                self.record_connection_switch(&ended_call.call.tool);
            }
        }
    }

    /// Removes the state of every call that cannot belong to a background task.
    pub fn end_turn(&mut self, turns: &Turns) {
        self.open_calls.retain_calls(|call| turns.may_be_in_background(call.get_agent_id()));
        self.approval_cache.invalidate_approvals(Invalidation::TurnEnded(&|id| self.open_calls.contains(id)));
        self.shell_directories.end_turn(|id| self.open_calls.contains(id), turns.has_tasks());
        self.unattributed_decisions.retain_keys(|key| turns.may_be_in_background(key.get_agent_id()));
    }
}
