//! Loops. A body is interpreted once, from a state that includes the changes of all its iterations.

use std::rc::Rc;

use super::context::InterpreterContext;
use super::flow::ControlFlow;
use crate::policy::analysis::shell::commands::{StateWrites, scan_state_writes};
use crate::policy::analysis::shell::field::{AbstractValue, Expansion, Field, ValueSet};
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::{MAX_ENUMERATED_LOOP_NUMBERS, MAX_LOOP_VARIABLES};
use crate::policy::fs::AccessKind;
use crate::policy::syntax::shell::{ControlOperator, Instruction, Scope};

/// The state that each loop can modify, in the order in which the loops open.
pub fn scan_loop_writes(instructions: &[Instruction<Field>]) -> Vec<StateWrites> {
    let mut loop_writes = Vec::new();
    let mut open_scopes: Vec<(Scope, usize, StateWrites)> = Vec::new();
    for instruction in instructions {
        match (instruction, open_scopes.last_mut()) {
            (&Instruction::OpenScope(scope), _) => {
                open_scopes.push((scope, loop_writes.len(), StateWrites::default()));
                loop_writes.extend((scope == Scope::Loop).then(StateWrites::default));
            }
            (Instruction::CloseScope, _) => {
                let Some((scope @ (Scope::Block | Scope::Loop), loop_index, writes)) = open_scopes.pop() else {
                    continue;
                };
                if let Some((.., outer_writes)) = open_scopes.last_mut() {
                    merge_writes(outer_writes, writes.clone());
                }
                if scope == Scope::Loop {
                    loop_writes[loop_index] = writes;
                }
            }
            (Instruction::For { variable, .. }, Some((.., writes))) => {
                merge_writes(
                    writes,
                    StateWrites { variables: vec![(variable.clone(), false)], ..StateWrites::default() },
                );
            }
            (Instruction::Command(command), Some((.., writes))) => merge_writes(writes, scan_state_writes(command)),
            _ => {}
        }
    }
    loop_writes
}

fn merge_writes(writes: &mut StateWrites, additions: StateWrites) {
    let capacity = MAX_LOOP_VARIABLES + 1 - writes.variables.len();
    writes.variables.extend(additions.variables.into_iter().take(capacity));
    writes.may_assign_any_variable |= additions.may_assign_any_variable || writes.variables.len() > MAX_LOOP_VARIABLES;
    writes.may_change_directory |= additions.may_change_directory;
    writes.may_change_expansion |= additions.may_change_expansion;
}

/// Widens `state` to include the results of any number of iterations that make `writes`.
pub fn widen_state(state: &mut ShellState, writes: &StateWrites) {
    for (name, is_number) in &writes.variables {
        if let Some(value) = state.get_variable(name) {
            state.set_variable(name, if *is_number && value.is_number() { Value::Number } else { Value::Unknown });
        }
    }
    if writes.may_assign_any_variable {
        state.invalidate_variables();
    }
    if writes.may_change_directory {
        state.add_unknown_directory();
    }
}

pub fn interpret_for_header(
    context: &mut InterpreterContext,
    variable: &str,
    items: Vec<Field>,
    flow: &mut ControlFlow,
) {
    context.validate_assigned_variable(variable);
    let is_number_list = match &items[..] {
        [item] if item.expansion == Expansion::Split && item.text.len() == 1 => {
            matches!(
                context.with_expander(&flow.state, |expander| expander.evaluate_word(item.clone())),
                Value::NumberList
            )
        }
        _ => false,
    };
    let items = context.with_expander(&flow.state, |expander| expander.expand_words(items));
    // A glob exposes the entries of a directory, even if the body only prints them.
    for glob in items.iter().filter(|item| item.is_glob()) {
        context.record_shell_access(glob, AccessKind::Metadata, &flow.state);
    }
    let mut state = flow.state.clone();
    state.set_variable(variable, evaluate_loop_variable(&items, is_number_list));
    flow.record_state(state);
    flow.apply_operator(ControlOperator::Sequence);
}

fn evaluate_loop_variable(items: &[Field], is_number_list: bool) -> Value {
    let is_number = |item: &Field| item.is_dynamic_number() || item.is_literal() && item.text.parse::<u32>().is_ok();
    let is_revision =
        |item: &Field| matches!(item.abstract_value, Some(AbstractValue::Revision)) && item.text.len() == 1;
    let is_numeric = is_number_list || items.iter().all(is_number);
    let should_enumerate = !(items.is_empty() || (is_numeric && items.len() > MAX_ENUMERATED_LOOP_NUMBERS));
    match should_enumerate.then(|| enumerate_items(items)).flatten() {
        Some(values) => Value::OneOf(Rc::new(values)),
        None if is_numeric => Value::Number,
        None if items.iter().all(is_revision) => Value::Revision,
        None => Value::Unknown,
    }
}

fn enumerate_items(items: &[Field]) -> Option<ValueSet> {
    let mut union = ValueSet::default();
    for item in items {
        match item.get_value_set() {
            Some(values) => {
                union.texts.extend_from_slice(&values.texts);
                union.roots.extend_from_slice(&values.roots);
                // The union keeps one file set, and only a file set determines the paths of a partial listing.
                if union.file_set.is_some() && values.is_partial {
                    return None;
                }
                union.file_set = union.file_set.or_else(|| values.file_set.clone());
                union.is_partial |= values.is_partial;
                union.is_from_file_system |= values.is_from_file_system;
            }
            None if item.is_literal() && !item.has_tilde => union.texts.push(item.text.clone()),
            None => return None,
        }
    }
    Some(union)
}
