//! Propagates the shell state through the control operators and branches of one command list.

use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::syntax::shell::{ControlOperator, Scope};

/// The state after a command for each exit status. `None` is unreachable, as both are after `exit`.
#[derive(Clone, Default)]
pub struct ExitStates {
    pub success: Option<ShellState>,
    pub failure: Option<ShellState>,
}

impl ExitStates {
    /// The same `state` for success and for failure.
    pub fn from_state(state: ShellState) -> Self {
        Self { success: Some(state.clone()), failure: Some(state) }
    }
}

pub struct ControlFlow {
    pub scope: Scope,
    /// The state before the next command.
    pub state: ShellState,
    /// The value that is piped to the next command.
    pub piped_input: Option<Value>,
    /// The output of the last command.
    pub output: Value,
    /// The value that is piped to the scope itself.
    pub scope_input: Option<Value>,
    /// The scope is a loop that directly follows a pipe, so its `read` receives complete lines of `scope_input`.
    pub is_piped_loop: bool,
    pub completed_pipeline_count: usize,
    /// The state at the start of the current and-or list.
    list_start_state: ShellState,
    /// The merge of all states that have occurred in the scope.
    merged_state: ShellState,
    last_exit_states: Option<ExitStates>,
    /// The states in which `&&` or `||` skips the current pipeline.
    skipped_states: ExitStates,
    /// The pipeline has several commands or a `!`, so its exit status does not identify the resulting state.
    has_indirect_status: bool,
}

impl ControlFlow {
    pub fn new(scope: Scope, state: ShellState) -> Self {
        Self {
            scope,
            piped_input: None,
            output: Value::Unknown,
            scope_input: None,
            is_piped_loop: false,
            completed_pipeline_count: 0,
            list_start_state: state.clone(),
            merged_state: state.clone(),
            state,
            last_exit_states: None,
            skipped_states: ExitStates::default(),
            has_indirect_status: false,
        }
    }

    /// The flow of a `scope` that opens at the current position with `state`.
    pub fn open_scope(&self, scope: Scope, state: ShellState, may_redirect_input: bool) -> Self {
        let is_piped_loop = scope == Scope::Loop && self.piped_input.is_some() && !may_redirect_input;
        let keeps_value = is_piped_loop || self.scope_input.is_some();
        let input = self.piped_input.as_ref().or(self.scope_input.as_ref());
        let scope_input = input.map(|input| if keeps_value { input.clone() } else { Value::Unknown });
        Self { scope_input, is_piped_loop, ..Self::new(scope, state) }
    }

    pub fn record_command(&mut self, exit_states: ExitStates, output: Value) {
        let ExitStates { success, failure } = &exit_states;
        let distinct_failure = failure
            .as_ref()
            .filter(|failure| !success.as_ref().is_some_and(|success| success.is_identical_to(failure)));
        for state in success.iter().chain(distinct_failure).filter(|state| !state.is_identical_to(&self.state)) {
            self.merged_state = self.merged_state.merge_with(state);
        }
        (self.last_exit_states, self.output) = (Some(exit_states), output);
    }

    /// Records a construct that ends in `state` with any exit status, and whose output is unknown.
    pub fn record_state(&mut self, state: ShellState) {
        self.record_command(ExitStates::from_state(state), Value::Unknown);
    }

    pub fn has_command_since_operator(&self) -> bool {
        self.last_exit_states.is_some()
    }

    /// Whether the next command inherits a listing of paths as the stdin of the scope.
    pub fn inherits_piped_paths(&self) -> bool {
        self.piped_input.is_none() && matches!(self.scope_input, Some(Value::Paths(_)))
    }

    pub fn negate_pipeline(&mut self) {
        self.has_indirect_status = true;
    }

    pub fn apply_operator(&mut self, operator: ControlOperator) {
        if matches!(operator, ControlOperator::Pipe | ControlOperator::PipeWithErrors) {
            self.piped_input =
                Some(if operator == ControlOperator::Pipe { self.output.clone() } else { Value::Unknown });
            (self.last_exit_states, self.has_indirect_status) = (None, true);
            return;
        }
        let ExitStates { success, failure } = self.finish_pipeline();
        let next_state = match operator {
            ControlOperator::And => {
                self.skipped_states.failure = failure;
                success
            }
            ControlOperator::Or => {
                self.skipped_states.success = success;
                failure
            }
            ControlOperator::Background => {
                merge_states(merge_states(success, failure), Some(self.list_start_state.clone()))
            }
            _ => merge_states(success, failure),
        };
        self.state = next_state.unwrap_or_else(|| self.merged_state.clone());
        if matches!(operator, ControlOperator::Sequence | ControlOperator::Background) {
            self.list_start_state = self.state.clone();
        }
    }

    fn finish_pipeline(&mut self) -> ExitStates {
        let mut states = self.last_exit_states.take().unwrap_or_else(|| ExitStates::from_state(self.state.clone()));
        // Bash runs each command of a pipeline in a subshell, but Zsh runs the last one in the current shell.
        if std::mem::take(&mut self.has_indirect_status) {
            let merged = merge_states(merge_states(states.success, states.failure), Some(self.state.clone()));
            states = ExitStates { success: merged.clone(), failure: merged };
        }
        self.piped_input = None;
        self.completed_pipeline_count += 1;
        let skipped = std::mem::take(&mut self.skipped_states);
        ExitStates {
            success: merge_states(states.success, skipped.success),
            failure: merge_states(states.failure, skipped.failure),
        }
    }

    pub fn start_branch(&mut self) {
        self.state = self.merged_state.clone();
        self.list_start_state = self.merged_state.clone();
    }

    /// The state after the scope, which can exit at any point.
    pub fn into_final_state(self) -> ShellState {
        self.merged_state
    }

    /// The output of the scope, which is known only if it consists of one pipeline.
    pub fn into_output(mut self) -> Value {
        if self.has_command_since_operator() {
            self.apply_operator(ControlOperator::Sequence);
        }
        if self.completed_pipeline_count == 1 { self.output } else { Value::Unknown }
    }
}

fn merge_states(left: Option<ShellState>, right: Option<ShellState>) -> Option<ShellState> {
    match (left, right) {
        (Some(left), Some(right)) => Some(left.merge_with(&right)),
        (left, right) => left.or(right),
    }
}
