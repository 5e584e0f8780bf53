//! The builtins `declare`, `exit`, `export`, `read` and `set`, which change the shell's state.

use super::analyzer::{CommandAnalyzer, StateChange, StateContext, VariableUpdate};
use super::arithmetic::find_non_numeric_arguments;
use super::shell_options::is_neutral_option_name;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::lowering::is_equals_expansion;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::analysis::shell::variables::{is_side_effect_free, split_assignment};
use crate::policy::base::NotReadOnlyReason;
use crate::policy::syntax::shell::is_variable_name;

/// `declare`, and the other builtins that give variables attributes.
pub struct Declare;

impl CommandAnalyzer for Declare {
    /// An attribute such as `-n` or `-l` changes the effect of later assignments.
    fn get_state_change(&self, command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        let may_set_attribute = |field: &Field| field.may_be_option() && !field.get_literal_prefix().contains('=');
        command.fields.iter().any(may_set_attribute).then_some(StateChange::ChangeExpansion { affects_globs: false })
    }
}

pub struct Exit;

impl CommandAnalyzer for Exit {
    fn find_arithmetic_operands<'a>(&self, command: &'a ParsedCommand) -> Vec<&'a Field> {
        find_non_numeric_arguments(command)
    }

    /// With more than one argument, `exit` fails and the shell continues.
    fn get_state_change(&self, command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        (command.fields.len() <= 2).then_some(StateChange::Exit)
    }
}

pub struct Export;

impl CommandAnalyzer for Export {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        if command.iter_operand_fields().next().is_none() {
            return Err(NotReadOnlyReason::PrintsEnvironment(command.format_name()));
        }
        match command.iter_operand_fields().find(|operand| !is_side_effect_free(operand)) {
            Some(assignment) => Err(NotReadOnlyReason::Assignment(assignment.into())),
            None => Ok(()),
        }
    }

    fn get_state_change(&self, command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        // In zsh, `export` accepts the attributes of `declare`.
        if !command.arguments.options.is_empty() {
            return Some(StateChange::ChangeExpansion { affects_globs: false });
        }
        let create_update = |operand: &Field| {
            let (name, value) = split_assignment(operand).unzip();
            let value = value.map(|value| {
                let text = value.get_single_text().filter(|text| !text.split(':').any(is_equals_expansion));
                text.map_or(Value::Unknown, Value::from_literal)
            });
            VariableUpdate { name: name.unwrap_or(&operand.text).to_owned(), value, needs_validation: false }
        };
        Some(StateChange::UpdateVariables(command.iter_operand_fields().map(create_update).collect()))
    }
}

pub struct Read;

impl CommandAnalyzer for Read {
    fn is_read_only_assignment(&self, assignment: &Field) -> bool {
        assignment.equals_literal("IFS=")
    }

    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        match command.iter_operand_fields().find(|operand| !operand.is_literal() || !is_variable_name(&operand.text)) {
            Some(operand) => Err(NotReadOnlyReason::VariableName(operand.into())),
            None => Ok(()),
        }
    }

    fn get_state_change(&self, command: &ParsedCommand, context: &StateContext) -> Option<StateChange> {
        let has_one_variable = command.iter_operand_fields().count() == 1;
        let value = has_one_variable.then(|| predict_line(context)).flatten().unwrap_or(Value::Unknown);
        let create_update = |name: &Field| VariableUpdate {
            name: name.text.clone(),
            value: Some(value.clone()),
            needs_validation: true,
        };
        Some(StateChange::UpdateVariables(command.iter_operand_fields().map(create_update).collect()))
    }
}

/// One path of the loop's input, if `read` stores every such path unchanged.
fn predict_line(context: &StateContext) -> Option<Value> {
    let Some(Value::Paths(listing)) = context.loop_input else { return None };
    let lines = listing.get_lines(context.fs_cache).filter(|_| !listing.is_nul_terminated && context.is_read_only)?;
    let is_modified_by_read = |path: &String| path.contains('\\') || path.starts_with(' ') || path.ends_with(' ');
    (!lines.texts.iter().any(is_modified_by_read)).then_some(Value::OneOf(lines))
}

pub struct Set;

impl CommandAnalyzer for Set {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        if command.fields.len() == 1 {
            return Err(NotReadOnlyReason::PrintsEnvironment(command.format_name()));
        }
        match command.fields[1..].iter().find(|field| !is_diagnostic_option(field)) {
            Some(field) => Err(NotReadOnlyReason::Argument { argument: field.into(), command: command.format_name() }),
            None => Ok(()),
        }
    }

    fn get_state_change(&self, command: &ParsedCommand, context: &StateContext) -> Option<StateChange> {
        if may_change_expansion(&command.fields[1..]) {
            return Some(StateChange::ChangeExpansion { affects_globs: true });
        }
        (!context.is_read_only).then_some(StateChange::Unknown { may_change_directory: false })
    }
}

/// Whether `field` is a shell option that affects only error handling or tracing.
fn is_diagnostic_option(field: &Field) -> bool {
    let is_cluster = |letters: &str| !letters.is_empty() && letters.chars().all(|c| "euxvEo".contains(c));
    field.is_literal()
        && (field.text.strip_prefix(['-', '+']).is_some_and(is_cluster)
            || matches!(field.text.as_str(), "pipefail" | "errexit" | "nounset"))
}

/// Whether the arguments of `set` can enable an option that changes expansion, such as zsh's `-o globdots` or `-4`.
pub fn may_change_expansion(arguments: &[Field]) -> bool {
    let mut follows_option_flag = false;
    arguments.iter().take_while(|argument| !argument.equals_literal("--")).any(|argument| {
        let is_name = std::mem::replace(&mut follows_option_flag, argument.text.ends_with('o'));
        match argument.text.strip_prefix(['-', '+']) {
            _ if !argument.is_literal() => true,
            Some(letters) => !letters.trim_end_matches('o').chars().all(|c| "aefhmnuvxCET".contains(c)),
            None => is_name && !is_neutral_option_name(&argument.text),
        }
    })
}
