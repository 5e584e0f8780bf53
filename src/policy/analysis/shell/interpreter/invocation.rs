//! Runs the analysis stages on one expanded command and on all its nested commands, in breadth-first order.

use std::collections::VecDeque;
use std::rc::Rc;

use super::context::{InterpreterContext, PendingSource, SourceOrigin};
use super::flow::ExitStates;
use super::state_change::{apply_state_change, create_directory_accesses, find_state_change};
use crate::policy::analysis::shell::command::{CommandAnalysis, CommandFacts, CommandOrigin};
use crate::policy::analysis::shell::commands::{
    AccessContext, NestedCommand, NestedCommands, SqlText, StateContext, find_analyzer,
};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::nested_commands::{create_invocation, find_nested_commands};
use crate::policy::analysis::shell::output::predict_output;
use crate::policy::analysis::shell::parsed_command::{Invocation, ParsedCommand};
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::{FIELD_COPY_COST, MAX_COMMANDS, MAX_DEPTH, MAX_OPTIONS, SQL_TEXT_COST};
use crate::policy::base::{LimitExceeded, ShellIncompleteReason};
use crate::policy::specs::Attribute;
use crate::policy::syntax::shell::has_deferred_code;

/// The properties of a simple command that its fields do not show.
pub struct CallSite<'a> {
    pub state: &'a ShellState,
    pub has_redirects: bool,
    /// See `CommandOrigin::starts_substitution`.
    pub starts_substitution: bool,
    /// The stdin of the enclosing loop, if the command is the first in that loop and inherits it.
    pub loop_input: Option<&'a Value>,
}

/// Appends the analyses to `context.analysis.commands`, and returns the exit states and the output of `invocation`.
pub fn interpret_invocation(
    context: &mut InterpreterContext,
    invocation: Invocation,
    site: &CallSite,
) -> (ExitStates, Value) {
    let SourceOrigin { owner_index: parent_index, depth } = context.origin;
    let origin =
        CommandOrigin { parent_index, depth, is_speculative: false, starts_substitution: site.starts_substitution };
    let mut interpreter = InvocationInterpreter {
        first_index: context.analysis.commands.len(),
        context,
        site,
        pending: VecDeque::new(),
        exit_states: None,
        output: Value::Unknown,
        provides_output: true,
    };
    interpreter.analyze_command(invocation, origin);
    while let Some((invocation, origin)) = interpreter.pending.pop_front() {
        interpreter.analyze_command(invocation, origin);
    }
    (interpreter.exit_states.unwrap_or_else(|| ExitStates::from_state(site.state.clone())), interpreter.output)
}

struct InvocationInterpreter<'a, 'c> {
    context: &'a mut InterpreterContext<'c>,
    site: &'a CallSite<'a>,
    /// The index of the outermost command in `ScriptAnalysis::commands`.
    first_index: usize,
    pending: VecDeque<(Invocation, CommandOrigin)>,
    /// Set by the first command that lacks the `runs-builtins` attribute.
    exit_states: Option<ExitStates>,
    output: Value,
    /// Every command so far forwards the output of its only nested command.
    provides_output: bool,
}

impl InvocationInterpreter<'_, '_> {
    fn analyze_command(&mut self, invocation: Invocation, origin: CommandOrigin) {
        let (fs_cache, state) = (self.context.fs_cache, self.site.state);
        let index = self.context.analysis.commands.len();
        let parsed = ParsedCommand::parse(self.restrict_invocation(invocation), fs_cache.environment);
        let analyzer = find_analyzer(&parsed);
        let mut facts = self
            .context
            .with_resolver(&parsed.directories, |resolver| CommandFacts::from_command(&parsed, analyzer, resolver));
        let is_read_only = facts.not_read_only_reason.is_none();
        if !is_read_only {
            self.record_arithmetic_operands(analyzer.find_arithmetic_operands(&parsed), origin);
        }

        let access_context = AccessContext { fs_cache, file_accesses: &facts.accesses.file_accesses };
        let sql_texts = analyzer.find_sql_texts(&parsed);
        let (sql_texts, nested) = match self.consume_command_cost(&parsed, &sql_texts) {
            Some(()) => (sql_texts, find_nested_commands(&parsed, analyzer, &access_context)),
            None => (Vec::new(), NestedCommands::default()),
        };
        if self.provides_output {
            let output = is_read_only.then(|| predict_output(&parsed, analyzer, &access_context));
            let archive = || analyzer.creates_archive(&parsed).then_some(Value::Archive);
            self.output = output.flatten().or_else(archive).unwrap_or(Value::Unknown);
        }
        let has_one_nested_command = nested.commands.len() == 1;
        self.record_script_facts(&parsed, is_read_only);
        for cache in &facts.cache_directories {
            self.context.analysis.possible_paths.extend_from_slice(&cache.writes);
        }
        self.queue_nested(nested, &parsed, index, origin);

        if self.exit_states.is_none() && !parsed.spec.has_attribute(Attribute::RunsBuiltins) {
            let is_direct = index == self.first_index && !self.site.has_redirects;
            let loop_input = self.site.loop_input.filter(|_| is_direct);
            let change =
                find_state_change(&parsed, analyzer, &StateContext { fs_cache, state, loop_input, is_read_only });
            if facts.accesses.file_accesses.is_empty() {
                facts.accesses.file_accesses = create_directory_accesses(change.as_ref());
            }
            self.exit_states = Some(apply_state_change(self.context, change, &parsed, state, is_direct));
        }

        let command = CommandAnalysis::new(parsed, analyzer, origin, facts, sql_texts);
        self.provides_output &= has_one_nested_command && command.forwards_output();
        self.context.analysis.commands.push(command);
    }

    /// Drops the fields past `MAX_OPTIONS`, and the value of a stdin that another descriptor can have replaced.
    fn restrict_invocation(&mut self, mut invocation: Invocation) -> Invocation {
        if self.context.uses_nonstandard_descriptor && invocation.stdin.is_some() {
            invocation.stdin = Some(Value::Unknown);
        }
        let mut options = invocation.fields.iter().enumerate().filter(|(_, field)| field.text.starts_with('-'));
        if let Some((index, _)) = options.nth(MAX_OPTIONS) {
            invocation.fields.truncate(index);
            self.context.record_exceeded_limit(LimitExceeded::OptionCount);
        }
        invocation
    }

    /// Returns `None` if the expansion budget does not cover `sql_texts`, or copies of the fields of `command`.
    fn consume_command_cost(&mut self, command: &ParsedCommand, sql_texts: &[SqlText]) -> Option<()> {
        let budget = &self.context.expansion_budget;
        budget.consume_units_or_exhaust(sql_texts.len() * SQL_TEXT_COST);
        let copy_cost =
            if command.arguments.nested_ranges.is_empty() { 0 } else { command.fields.len() * FIELD_COPY_COST };
        if copy_cost > budget.remaining() || (!sql_texts.is_empty() && budget.remaining() == 0) {
            self.context.record_exceeded_limit(LimitExceeded::ExpansionSize);
            return None;
        }
        Some(())
    }

    /// Arithmetic on `operands` can assign any variable, and execute a substitution in a subscript.
    fn record_arithmetic_operands(&mut self, operands: Vec<&Field>, origin: CommandOrigin) {
        self.context.has_unreliable_variables |= !operands.is_empty();
        if let Some(operand) = operands.into_iter().find(|operand| has_deferred_code(&operand.text)) {
            self.context
                .record_incomplete_reason(origin.parent_index, ShellIncompleteReason::DeferredCode(operand.into()));
        }
    }

    fn record_script_facts(&mut self, command: &ParsedCommand, is_read_only: bool) {
        for assignment in &command.assignments {
            self.context.record_possible_paths(assignment, self.site.state);
        }
        self.context.is_file_system_unchanged &= is_read_only;
        self.context.analysis.has_dynamic_program |= command.program.is_none();
        self.context.analysis.has_dynamic_command |= command.is_fully_dynamic();
    }

    fn queue_nested(
        &mut self,
        nested: NestedCommands,
        parent: &ParsedCommand,
        parent_index: usize,
        parent_origin: CommandOrigin,
    ) {
        let NestedCommands { commands, sources, incomplete_reason } = nested;
        let depth = parent_origin.depth + 1;
        if let Some(reason) = incomplete_reason {
            self.context.record_incomplete_reason(Some(parent_index), reason);
        }
        for source in sources {
            let state = ShellState::new(Rc::clone(&parent.directories));
            let origin = SourceOrigin { owner_index: Some(parent_index), depth };
            self.context.queue_source(PendingSource { source, state, origin });
        }
        if commands.is_empty() {
            return;
        }
        if let Err(limit) = self.reserve_nested_commands(&commands, parent_index, depth) {
            return self.context.record_exceeded_limit(limit);
        }
        self.pending.extend(commands.into_iter().map(|command| {
            let is_speculative = parent_origin.is_speculative || command.is_speculative;
            let origin =
                CommandOrigin { parent_index: Some(parent_index), depth, is_speculative, starts_substitution: false };
            (create_invocation(command, parent), origin)
        }));
    }

    fn reserve_nested_commands(
        &mut self,
        commands: &[NestedCommand],
        parent_index: usize,
        depth: usize,
    ) -> Result<(), LimitExceeded> {
        if depth > MAX_DEPTH {
            return Err(LimitExceeded::Depth);
        }
        if parent_index > MAX_COMMANDS {
            return Err(LimitExceeded::CommandCount);
        }
        let cost =
            commands.iter().flat_map(|command| &command.fields).map(|field| field.text.len() + FIELD_COPY_COST).sum();
        self.context.expansion_budget.consume_units(cost).ok_or(LimitExceeded::ExpansionSize)
    }
}
