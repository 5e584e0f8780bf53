//! Finds the commands and the shell source that a command executes.

use std::rc::Rc;

use super::argument_parser::AfterUnknownOption;
use super::arguments::{Arguments, NestedRange};
use super::commands::{
    AccessContext, CommandAnalyzer, NestedCommand, NestedCommands, NestedForm, find_deferred_code, get_package_program,
};
use super::directories::create_unknown_directories;
use super::field::{Field, join_fields};
use super::parsed_command::{Invocation, ParsedCommand};
use crate::policy::base::ShellIncompleteReason;
use crate::policy::base::limits::{MAX_INHERITED_ASSIGNMENT_BYTES, MAX_INHERITED_ASSIGNMENTS};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::syntax::shell::SourceText;

pub fn find_nested_commands(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    context: &AccessContext,
) -> NestedCommands {
    let mut nested = match command.program {
        Some(_) => {
            analyzer.find_nested_commands(command, context).unwrap_or_else(|| derive_from_spec(command, analyzer))
        }
        None => NestedCommands::default(),
    };
    nested.commands.retain(|command| !command.fields.is_empty());
    if let Some(argument) = find_deferred_code(&command.fields) {
        nested.incomplete_reason.get_or_insert_with(|| ShellIncompleteReason::DeferredCode(argument.into()));
    }
    nested
}

/// Combines `nested` with the assignments, directories and stdin that it inherits from `parent`.
pub fn create_invocation(nested: NestedCommand, parent: &ParsedCommand) -> Invocation {
    let can_copy_assignments = parent.assignments.len() <= MAX_INHERITED_ASSIGNMENTS
        && parent.assignments.iter().all(|assignment| assignment.text.len() <= MAX_INHERITED_ASSIGNMENT_BYTES);
    let mut assignments = if can_copy_assignments { parent.assignments.clone() } else { vec![Field::new_unknown()] };
    assignments.extend(nested.assignments);
    Invocation {
        fields: nested.fields,
        assignments,
        directories: if nested.inherits_directory {
            Rc::clone(&parent.directories)
        } else {
            create_unknown_directories()
        },
        stdin: parent.stdin.clone().filter(|_| nested.inherits_stdin),
    }
}

fn derive_from_spec(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer) -> NestedCommands {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let mut nested = NestedCommands::default();
    if arguments.has_attribute(Attribute::LookupOnly) {
        return nested;
    }
    if let Some(target) = arguments.spec.alias_target {
        let subcommand = arguments.operands.iter().rfind(|operand| operand.subcommand.is_some());
        let trailing_fields = &fields[subcommand.map_or(0, |operand| operand.field_index) + 1..];
        nested
            .push_command(target.split('+').map(Field::from_literal).chain(trailing_fields.iter().cloned()).collect());
    }
    let mut has_source_option = false;
    for source in command.iter_arguments().filter(|argument| argument.role == ArgumentRole::ShellSource) {
        has_source_option |= !source.is_operand;
        nested.push_source(SourceText::Posix(source.field.text.clone()));
    }
    if has_command_operand(arguments) && arguments.first_dynamic_index.is_some() {
        nested.push_unknown_command();
    }
    for range in &arguments.nested_ranges {
        push_nested_range(range, fields, arguments, analyzer, &mut nested);
    }
    if arguments.has_attribute(Attribute::OpensShell) && arguments.nested_ranges.is_empty() && !has_source_option {
        nested.incomplete_reason = Some(ShellIncompleteReason::ProgramFromStdin(command.format_name()));
    }
    let NestedCommands { commands, sources, .. } = find_speculative_commands(command, analyzer);
    nested.commands.extend(commands.into_iter().map(|command| NestedCommand { is_speculative: true, ..command }));
    nested.sources.extend(sources);
    nested
}

fn find_speculative_commands(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer) -> NestedCommands {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let mut nested = NestedCommands::default();
    // If an unlisted option takes a value, the nested command starts one field later.
    if arguments.first_unlisted_index.is_some() && (has_command_operand(arguments) || arguments.spec.has_subcommands())
    {
        let alternative = Arguments::parse(fields, command.spec, AfterUnknownOption::Value);
        for range in &alternative.nested_ranges {
            if arguments.nested_ranges.iter().all(|known| known.field_range != range.field_range) {
                push_nested_range(range, fields, &alternative, analyzer, &mut nested);
            }
        }
    }
    // Many runners take their command after `--`.
    if command.spec.is_unknown() || arguments.spec.has_attribute(Attribute::Interpreter) {
        let mut operands = arguments.operands.iter();
        if let Some(program) = operands.find(|operand| operand.follows_separator && operand.role == ArgumentRole::Path)
        {
            nested.push_command(fields[program.field_index..].to_vec());
        }
    }
    nested
}

fn has_command_operand(arguments: &Arguments) -> bool {
    arguments.spec.roles().iter().any(|role| role.starts_command())
}

fn push_nested_range(
    range: &NestedRange,
    fields: &[Field],
    arguments: &Arguments,
    analyzer: &dyn CommandAnalyzer,
    nested: &mut NestedCommands,
) {
    let mut nested_fields = fields[range.field_range.clone()].to_vec();
    let Some(program) = nested_fields.first_mut() else { return };
    if range.offset > 0 {
        *program = program.skip_bytes(range.offset);
    }
    let is_source = range.role == ArgumentRole::JoinedSource || arguments.has_attribute(Attribute::JoinsCommand);
    if range.role == ArgumentRole::Package && program.is_literal() && !is_source {
        *program = Field::from_literal(get_package_program(&program.text));
    }
    match analyzer.rewrite_nested_command(arguments, nested_fields) {
        NestedForm::Source(source) => nested.sources.push(source),
        NestedForm::Command(nested_fields) if is_source => {
            nested.push_source(SourceText::Posix(join_fields(&nested_fields)))
        }
        NestedForm::Command(nested_fields) => {
            let assignments = arguments.assignment_indexes.iter().map(|&index| fields[index].clone()).collect();
            nested.commands.push(NestedCommand { assignments, ..NestedCommand::new(nested_fields) });
        }
    }
}
