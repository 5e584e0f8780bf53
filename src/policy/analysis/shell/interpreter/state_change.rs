//! Applies the `StateChange` of a builtin to the shell state.

use super::context::InterpreterContext;
use super::flow::ExitStates;
use crate::policy::analysis::shell::commands::{CommandAnalyzer, StateChange, StateContext, VariableUpdate};
use crate::policy::analysis::shell::directories::Directories;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::script::EnteredDirectory;
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::{BUDGET_PROBE_COST, MAX_ENTERED_DIRECTORIES};
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, FileKind};
use crate::policy::specs::Attribute;
use crate::policy::syntax::shell::is_variable_name;

pub fn find_state_change(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    context: &StateContext,
) -> Option<StateChange> {
    let is_dynamic = command.program.is_none();
    analyzer.get_state_change(command, context).or_else(|| {
        (is_dynamic || command.spec.has_attribute(Attribute::SetsVariables))
            .then_some(StateChange::Unknown { may_change_directory: is_dynamic })
    })
}

/// The accesses of the directories that `change` enters, for a `cd` whose arguments name none.
pub fn create_directory_accesses(change: Option<&StateChange>) -> Vec<FileAccess> {
    let Some(StateChange::ChangeDirectory(directories)) = change else { return Vec::new() };
    let create_access = |directory: &Option<String>| {
        let target = directory.clone().map_or_else(|| AccessTarget::Dynamic("-".to_owned()), AccessTarget::Path);
        FileAccess::new(AccessKind::Metadata, target)
    };
    directories.iter().map(create_access).collect()
}

/// `is_direct` is `false` if `command` has a wrapper or a redirect, either of which can prevent `change`.
pub fn apply_state_change(
    context: &mut InterpreterContext,
    change: Option<StateChange>,
    command: &ParsedCommand,
    state: &ShellState,
    is_direct: bool,
) -> ExitStates {
    // A path or an alias can denote an external program of the same name, which cannot change the state.
    let is_builtin = is_direct && command.fields[0].equals_literal(command.spec.name);
    match change {
        Some(StateChange::Exit) if is_builtin => ExitStates::default(),
        None | Some(StateChange::Exit) => ExitStates::from_state(state.clone()),
        Some(StateChange::ChangeDirectory(directories)) => {
            change_directory(context, directories, command, state, is_builtin)
        }
        Some(StateChange::UpdateVariables(updates)) => {
            let updated = update_variables(context, updates, state.clone());
            ExitStates::from_state(if is_direct { updated } else { updated.merge_with(state) })
        }
        Some(StateChange::Unknown { may_change_directory }) => {
            let mut state = state.clone();
            if may_change_directory {
                context.analysis.changes_directory = true;
                record_entered_directory(context, None, &state);
                state.add_unknown_directory();
            }
            ExitStates::from_state(invalidate_variables(context, command, state))
        }
        Some(StateChange::ChangeExpansion { affects_globs }) => {
            context.has_unreliable_variables = true;
            context.has_unreliable_globs |= affects_globs;
            ExitStates::from_state(invalidate_variables(context, command, state.clone()))
        }
    }
}

/// Invalidates the tracked variables, and the untracked ones that affect expansion if `command` names them.
fn invalidate_variables(
    context: &mut InterpreterContext,
    command: &ParsedCommand,
    mut state: ShellState,
) -> ShellState {
    let is_named = |name: &str| command.fields.iter().any(|field| field.text.contains(name));
    context.has_unreliable_variables |= is_named("IFS");
    context.has_unreliable_globs |= is_named("GLOBIGNORE");
    for name in ["HOME", "PWD", "CDPATH", "cdpath"].into_iter().filter(|name| is_named(name)) {
        state.set_variable(name, Value::Unknown);
    }
    state.invalidate_variables();
    state
}

fn change_directory(
    context: &mut InterpreterContext,
    directories: Directories,
    command: &ParsedCommand,
    state: &ShellState,
    is_builtin: bool,
) -> ExitStates {
    let fs_cache = context.fs_cache;
    let is_enterable = |path: &String| fs_cache.get_file_kind(&format!("{path}/.")) == Some(FileKind::Directory);
    let cannot_fail = is_builtin
        && context.is_file_system_unchanged
        && command.fields.iter().all(Field::is_literal)
        && directories.iter().all(|directory| directory.as_ref().is_some_and(is_enterable));
    // With an empty step budget, keeping the previous directories for a failure would only add work.
    let is_over_budget = directories[..] == [None] && fs_cache.consume_budget(BUDGET_PROBE_COST).is_none();
    if !returns_to_earlier_directory(context, command, state) {
        directories.iter().for_each(|directory| record_entered_directory(context, directory.as_deref(), state));
    }
    let mut entered = state.clone();
    entered.directories = directories;
    context.analysis.changes_directory = true;
    ExitStates {
        failure: (!cannot_fail).then(|| if is_over_budget { entered.clone() } else { state.clone() }),
        success: Some(if is_builtin { entered } else { entered.merge_with(state) }),
    }
}

/// Whether `command` is a `cd -` after a successful `cd` in the same script. Its target is then the start directory or
/// one that is already recorded.
fn returns_to_earlier_directory(context: &InterpreterContext, command: &ParsedCommand, state: &ShellState) -> bool {
    matches!(&command.fields[..], [program, target] if program.equals_literal("cd") && target.equals_literal("-"))
        && !state.directories.contains(&context.start_directory)
        && !state.directories.contains(&None)
        && !context.analysis.text.contains("OLDPWD")
}

/// Records that the shell can enter `path` from `state`. Nested source runs in another process, and is ignored.
fn record_entered_directory(context: &mut InterpreterContext, path: Option<&str>, state: &ShellState) {
    if context.origin.depth > 0 {
        return;
    }
    let entered_directories = &mut context.analysis.entered_directories;
    let path = path.filter(|_| entered_directories.len() < MAX_ENTERED_DIRECTORIES);
    let is_never_entered = |directory: &Option<String>| {
        let mut entries = entered_directories.iter().filter(|entered| entered.path == *directory).peekable();
        directory.is_some() && entries.peek().is_some() && entries.all(|entered| entered.is_missing)
    };
    let is_absent = |path: &str| context.fs_cache.get_target_kind(path) == Some(FileKind::Missing);
    let is_missing = path.is_some()
        && (state.directories.iter().all(is_never_entered)
            || (context.is_file_system_unchanged && path.is_some_and(is_absent)));
    let entered = EnteredDirectory { path: path.map(str::to_owned), is_missing };
    if !entered_directories.contains(&entered) {
        entered_directories.push(entered);
    }
}

fn update_variables(
    context: &mut InterpreterContext,
    updates: Vec<VariableUpdate>,
    mut state: ShellState,
) -> ShellState {
    for VariableUpdate { name, value, needs_validation } in updates {
        if needs_validation {
            context.validate_assigned_variable(&name);
        }
        context.has_unreliable_variables |= name == "IFS" || !is_variable_name(&name);
        if let Some(value) = value {
            state.set_variable(&name, value);
        }
    }
    state
}
