//! Interprets the instructions of one parsed script in execution order.

use super::context::InterpreterContext;
use super::flow::ControlFlow;
use super::loops::{interpret_for_header, scan_loop_writes, widen_state};
use super::simple_command::interpret_simple_command;
use crate::policy::analysis::shell::commands::{
    is_file_test_operand, is_numeric_comparison, is_variable_test, may_change_directory,
};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::MAX_COMMANDS;
use crate::policy::base::{LimitExceeded, UnsupportedConstruct};
use crate::policy::fs::AccessKind;
use crate::policy::syntax::shell::{ControlOperator, Instruction, Scope, Script};

pub fn interpret_script(context: &mut InterpreterContext, mut script: Script<Field>, state: ShellState) {
    record_parser_results(context, &script);
    context.substitution_outputs.clear();
    let instructions = std::mem::take(&mut script.instructions);
    let mut loop_writes = scan_loop_writes(&instructions).into_iter();
    let mut flow = ControlFlow::new(Scope::Block, state);
    let is_directory_change = |instruction: &Instruction<Field>| matches!(instruction, Instruction::Command(command) if may_change_directory(command));
    if script.defines_function && instructions.iter().any(is_directory_change) {
        flow.state.add_unknown_directory();
    }
    let mut outer_flows = Vec::new();
    // The length of `entered_directories` at the start of each open scope.
    let mut entered_counts = Vec::new();
    for instruction in instructions {
        if context.analysis.commands.len() > MAX_COMMANDS {
            return context.record_exceeded_limit(LimitExceeded::CommandCount);
        }
        match instruction {
            Instruction::Command(command) => interpret_simple_command(context, command, &script, &mut flow),
            Instruction::Operator(operator) => {
                context.order.record_operator(operator, outer_flows.is_empty(), &context.analysis);
                flow.apply_operator(operator);
            }
            Instruction::PendingAssignments => flow.state.invalidate_variables(),
            Instruction::Negate => flow.negate_pipeline(),
            Instruction::Branch => flow.start_branch(),
            Instruction::OpenScope(scope) => {
                let mut state = flow.state.clone();
                if scope == Scope::Loop {
                    let writes = loop_writes.next().unwrap_or_default();
                    widen_state(&mut state, &writes);
                    context.has_unreliable_variables |= writes.may_change_expansion;
                    context.has_unreliable_globs |= writes.may_change_expansion;
                }
                let inner_flow = flow.open_scope(scope, state, script.redirects_block_input);
                entered_counts.push(context.analysis.entered_directories.len());
                outer_flows.push(std::mem::replace(&mut flow, inner_flow));
            }
            Instruction::CloseScope => {
                let Some(outer_flow) = outer_flows.pop() else { continue };
                let inner_flow = std::mem::replace(&mut flow, outer_flow);
                let is_subshell = matches!(inner_flow.scope, Scope::Subshell | Scope::Substitution(_));
                if let Some(entered_count) = entered_counts.pop().filter(|_| is_subshell) {
                    context.analysis.entered_directories.truncate(entered_count);
                }
                close_scope(context, inner_flow, &mut flow);
            }
            Instruction::For { variable, items } => {
                interpret_for_header(context, &variable, items, &mut flow);
                // The header of an outermost loop is expanded once, before its body runs.
                if outer_flows.len() == 1 {
                    context.order.end_phase(&context.analysis);
                }
            }
            Instruction::Test(words) => {
                interpret_conditional(context, &words, &flow.state);
                flow.record_state(flow.state.clone());
            }
            Instruction::Arithmetic(word) => {
                context.with_expander(&flow.state, |expander| expander.validate_arithmetic(&word))
            }
            Instruction::Expand(word) => {
                let field = context.with_expander(&flow.state, |expander| expander.expand_without_splitting(word));
                // A `case` pattern is not a path, but an element of an array, which is unsupported, can be one.
                if script.unsupported_construct.is_some() {
                    context.record_possible_paths(&field, &flow.state);
                }
            }
            Instruction::NestedSource(source) => {
                if flow.inherits_piped_paths() {
                    context.record_unsupported_construct(UnsupportedConstruct::SharedLoopInput(source.as_str().into()));
                }
                context.queue_subshell_source(source, &flow.state);
            }
        }
    }
    if context.origin.depth == 0 {
        flow.apply_operator(ControlOperator::Sequence);
        context.analysis.can_end_in_unknown_directory |= flow.state.directories.contains(&None);
    }
}

fn record_parser_results(context: &mut InterpreterContext, script: &Script<Field>) {
    if let Some(error) = &script.incomplete_reason {
        context.record_incomplete_reason(context.origin.owner_index, error.clone().into());
    }
    if let Some(syntax) = &script.unsupported_construct {
        context.record_unsupported_construct(UnsupportedConstruct::Syntax(syntax.clone()));
    }
    context.has_unreliable_variables |= script.defines_function;
    context.order.is_unknown |= script.defines_function;
    context.uses_nonstandard_descriptor |= script.uses_nonstandard_descriptor;
    context.analysis.has_instructions |= !script.instructions.is_empty();
}

fn close_scope(context: &mut InterpreterContext, inner_flow: ControlFlow, flow: &mut ControlFlow) {
    match inner_flow.scope {
        Scope::Substitution(number) => {
            let outputs = &mut context.substitution_outputs;
            outputs.resize(outputs.len().max(number + 1), Value::Unknown);
            outputs[number] = inner_flow.into_output();
        }
        Scope::Subshell => flow.record_state(flow.state.clone()),
        Scope::Block | Scope::Loop => flow.record_state(inner_flow.into_final_state()),
    }
}

/// Interprets the `words` of `[[ … ]]`.
fn interpret_conditional(context: &mut InterpreterContext, words: &[Field], state: &ShellState) {
    for (index, word) in words.iter().enumerate() {
        // The operands of a numeric comparison are evaluated as arithmetic, and in zsh also that of `-t`.
        let previous = words[..index].last();
        if previous.into_iter().chain(words.get(index + 1)).any(is_numeric_comparison)
            || previous.is_some_and(|previous| previous.equals_literal("-t"))
        {
            context.with_expander(state, |expander| expander.validate_arithmetic(word));
        }
        if is_variable_test(word) {
            context.record_unsupported_construct(UnsupportedConstruct::VariableTest(word.into()));
        }
        let field = context.with_expander(state, |expander| expander.expand_without_splitting(word.clone()));
        if is_file_test_operand(words, index) {
            context.record_shell_access(&field, AccessKind::Metadata, state);
        }
    }
}
