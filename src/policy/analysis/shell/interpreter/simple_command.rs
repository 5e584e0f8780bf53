//! Interprets the redirects, assignments and words of a simple command.

use std::rc::Rc;

use super::context::InterpreterContext;
use super::flow::ControlFlow;
use super::invocation::{CallSite, interpret_invocation};
use crate::policy::analysis::shell::commands::{find_deferred_code, has_only_assignment_operands};
use crate::policy::analysis::shell::expand::Expander;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::Invocation;
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::analysis::shell::variables::{is_side_effect_free, split_assignment};
use crate::policy::base::{ShellIncompleteReason, UnsupportedConstruct};
use crate::policy::fs::{AccessKind, FileKind};
use crate::policy::specs::Attribute;
use crate::policy::syntax::shell::{Redirect, Scope, Script, SimpleCommand, SourceText, is_variable_name};

pub fn interpret_simple_command(
    context: &mut InterpreterContext,
    command: SimpleCommand<Field>,
    script: &Script<Field>,
    flow: &mut ControlFlow,
) {
    let SimpleCommand { assignments, words, redirects } = command;
    let has_redirects = !redirects.is_empty();
    // Without words, the shell performs the assignments before the redirects.
    if words.is_empty() && !assignments.is_empty() && has_redirects {
        flow.state.invalidate_variables();
    }
    let state = flow.state.clone();
    if let Some(argument) = find_deferred_code(&words) {
        context
            .record_incomplete_reason(context.origin.owner_index, ShellIncompleteReason::DeferredCode(argument.into()));
    }
    let redirects_output =
        redirects.iter().any(|redirect| matches!(redirect, Redirect::Write(_) | Redirect::Duplicate));
    let input_count = redirects.iter().filter(|redirect| redirect.is_input()).count();
    let mut stdin = (redirects.into_iter())
        .fold(flow.piped_input.clone(), |stdin, redirect| interpret_redirect(context, redirect, script, &state, stdin));
    // Bash reads only the last input, and zsh concatenates the pipe and all inputs.
    if input_count + usize::from(flow.piped_input.is_some()) > 1 && !matches!(stdin, Some(Value::Unknown)) {
        context.differs_in_zsh = true;
        stdin = if context.is_zsh { Some(Value::Unknown) } else { stdin };
    }
    if words.is_empty() {
        // The redirects of a compound command follow it as a separate instruction, and keep its exit states.
        if !assignments.is_empty() || !flow.has_command_since_operator() {
            flow.record_state(interpret_assignments(context, assignments, state));
        }
        return;
    }

    let (fields, assignments) = context.with_expander(&state, |expander| {
        let fields = match has_only_assignment_operands(&words) {
            true => expand_assignments(expander, words),
            false => expander.expand_words(words),
        };
        (fields, expand_assignments(expander, assignments))
    });
    let (first_index, inherits_stdin) = (context.analysis.commands.len(), stdin.is_none());
    let starts_piped_loop = inherits_stdin && flow.is_piped_loop && flow.completed_pipeline_count == 0;
    let site = CallSite {
        state: &state,
        has_redirects,
        starts_substitution: matches!(flow.scope, Scope::Substitution(_)) && flow.piped_input.is_none(),
        loop_input: flow.scope_input.as_ref().filter(|_| starts_piped_loop),
    };
    let invocation = Invocation { fields, assignments, directories: Rc::clone(&state.directories), stdin };
    let (exit_states, output) = interpret_invocation(context, invocation, &site);
    if inherits_stdin && flow.inherits_piped_paths() {
        validate_loop_input_readers(context, first_index, starts_piped_loop);
    }
    let is_output_unknown = redirects_output || context.uses_nonstandard_descriptor;
    flow.record_command(exit_states, if is_output_unknown { Value::Unknown } else { output });
}

fn expand_assignments(expander: &mut Expander, words: Vec<Field>) -> Vec<Field> {
    words.into_iter().map(|word| expander.expand_without_splitting(word)).collect()
}

/// If another command consumes part of a loop's piped paths, `read` receives a suffix of a path, which can be any path.
fn validate_loop_input_readers(context: &mut InterpreterContext, first_index: usize, starts_piped_loop: bool) {
    let commands = &context.analysis.commands[first_index..];
    if starts_piped_loop && commands.first().is_some_and(|command| command.spec.has_attribute(Attribute::ReadsLine)) {
        return;
    }
    if let Some(reader) = commands.iter().find(|command| command.may_read_stdin()) {
        context.record_unsupported_construct(UnsupportedConstruct::SharedLoopInput(reader.format_name()));
    }
}

/// Returns the stdin of the command after `redirect`.
fn interpret_redirect(
    context: &mut InterpreterContext,
    redirect: Redirect<Field>,
    script: &Script<Field>,
    state: &ShellState,
    stdin: Option<Value>,
) -> Option<Value> {
    match redirect {
        Redirect::Duplicate => stdin,
        Redirect::Read(word) => {
            // A device or a directory does not count as input, since `rg` then searches its working directory.
            let (is_device, first_index) = (word.text.starts_with("/dev/"), context.analysis.redirects.len());
            record_redirect_target(context, word, AccessKind::Read, state);
            let fs_cache = context.fs_cache;
            let is_special = |path: &String| {
                path.starts_with("/dev/") || fs_cache.get_target_kind(path) == Some(FileKind::Directory)
            };
            let mut targets =
                context.analysis.redirects[first_index..].iter().map(|it| it.value.resolve_path(fs_cache));
            (!is_device && !targets.any(|target| target.real_paths.iter().any(is_special))).then_some(Value::Unknown)
        }
        Redirect::Write(word) => {
            context.is_file_system_unchanged = false;
            record_redirect_target(context, word, AccessKind::Write, state);
            stdin
        }
        Redirect::HereString(word) => {
            let field = context.with_expander(state, |expander| expander.expand_without_splitting(word));
            Some(field.get_single_text().map_or(Value::Unknown, Value::from_literal))
        }
        Redirect::HereDocument(index) => {
            let document = &script.here_documents[index];
            if !document.expands || !document.body.contains(['$', '`', '\\']) {
                return Some(Value::from_literal(document.body.trim_end_matches('\n')));
            }
            context.queue_subshell_source(SourceText::Template(document.body.clone()), state);
            Some(Value::Unknown)
        }
    }
}

fn record_redirect_target(context: &mut InterpreterContext, word: Field, kind: AccessKind, state: &ShellState) {
    for field in context.with_expander(state, |expander| expander.expand_words(vec![word])) {
        context.record_shell_access(&field, kind, state);
    }
}

/// Returns the state after standalone `assignments`.
fn interpret_assignments(
    context: &mut InterpreterContext,
    assignments: Vec<Field>,
    mut state: ShellState,
) -> ShellState {
    for assignment in &assignments {
        let Some((name, word)) = split_assignment(assignment).filter(|(name, _)| is_variable_name(name)) else {
            context.record_unsupported_construct(UnsupportedConstruct::CompoundAssignment(assignment.into()));
            context.record_possible_paths(assignment, &state);
            state.invalidate_variables();
            continue;
        };
        context.record_possible_paths(&word, &state);
        let value = context.with_expander(&state, |expander| expander.evaluate_word(word));
        if !is_side_effect_free(assignment) {
            context.validate_assigned_variable(name);
        }
        state.set_variable(name, value);
    }
    state
}
