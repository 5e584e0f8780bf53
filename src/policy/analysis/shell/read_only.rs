//! Determines whether a command is read-only.

use super::accesses::CommandAccesses;
use super::arguments::{OptionForm, ParsedOption};
use super::commands::CommandAnalyzer;
use super::field::Field;
use super::parsed_command::ParsedCommand;
use super::variables::is_side_effect_free;
use crate::policy::base::{NotReadOnlyReason, Platform, ShellText, has_drive};
use crate::policy::fs::AccessKind;
use crate::policy::specs::{self, ArgumentRole, Attribute};

pub fn validate_read_only(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    accesses: &CommandAccesses,
    platform: Platform,
) -> Result<(), NotReadOnlyReason> {
    let has_read_only_spec = has_read_only_spec(command);
    let is_version_query = !has_read_only_spec && is_version_query(command);
    if !has_read_only_spec && !is_version_query {
        validate_read_mode(command, accesses)?;
    }
    if !command.is_found_on_path() {
        return Err(NotReadOnlyReason::ProgramPath((&command.fields[0]).into()));
    }
    if platform == Platform::Windows {
        validate_for_windows(command)?;
    }
    if let Some(side_effect) = accesses.side_effects.first() {
        return Err(NotReadOnlyReason::SideEffect((&command.fields[side_effect.field_index]).into()));
    }
    validate_option_attributes(command)?;
    if !is_version_query {
        validate_parse_result(command)?;
    }
    let is_significant = |field: &&Field| !is_side_effect_free(field) && !analyzer.is_read_only_assignment(field);
    if let Some(assignment) = command.assignments.iter().find(is_significant) {
        return Err(NotReadOnlyReason::Assignment(assignment.into()));
    }
    validate_operands(command, analyzer)?;
    analyzer.validate_read_only(command)?;
    match analyzer.find_arithmetic_operands(command).first() {
        Some(&operand) => Err(NotReadOnlyReason::ArithmeticOperand(operand.into())),
        None => Ok(()),
    }
}

fn has_read_only_spec(command: &ParsedCommand) -> bool {
    let arguments = &command.arguments;
    // An option such as `--version` makes a command read-only only if it is the sole argument.
    let has_read_only_option = arguments.has_attribute(Attribute::ReadOnly)
        && (command.fields.len() == 2 || arguments.has_attribute(Attribute::LookupOnly));
    arguments.spec.has_attribute(Attribute::ReadOnly) || has_read_only_option
}

fn is_version_query(command: &ParsedCommand) -> bool {
    let ([_, argument], Some(name)) = (&command.fields[..], command.get_canonical_name()) else { return false };
    argument.is_literal() && specs::is_version_query(name, &argument.text)
}

fn validate_read_mode(command: &ParsedCommand, accesses: &CommandAccesses) -> Result<(), NotReadOnlyReason> {
    let arguments = &command.arguments;
    // With `POSIXLY_CORRECT`, an option after an operand is a file name.
    let precedes_operands =
        |option: &ParsedOption| arguments.operands.first().is_none_or(|it| option.field_index < it.field_index);
    if !arguments.has_attribute(Attribute::ReadMode)
        || !arguments.options.iter().any(|it| it.has_attribute(Attribute::ReadMode) && precedes_operands(it))
    {
        return Err(NotReadOnlyReason::Command(command.format_name()));
    }
    let is_read_only =
        |it: &&ParsedOption| it.has_attribute(Attribute::ReadMode) || it.has_attribute(Attribute::ModeNeutral);
    if let Some(option) = arguments.options.iter().find(|option| !is_read_only(option)) {
        return Err(NotReadOnlyReason::UnknownOption {
            option: option.name.as_str().into(),
            command: command.format_name(),
        });
    }
    validate_parse_result(command)?;
    // The mode can be overridden, as in `xz -t -d`.
    match accesses.file_accesses.iter().any(|access| access.kind == AccessKind::Write) {
        true => Err(NotReadOnlyReason::SideEffect(command.format_name())),
        false => Ok(()),
    }
}

fn validate_for_windows(command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
    if !command.arguments.has_attribute(Attribute::CrossShell) {
        return Err(NotReadOnlyReason::WindowsProgram(command.format_name()));
    }
    // PowerShell's providers expose the environment and the registry as paths, as in `ls env:`.
    let may_be_provider_path = |field: &&Field| {
        let path =
            field.text.split_at_checked(2).filter(|(drive, _)| has_drive(drive)).map_or(&*field.text, |(_, path)| path);
        path.contains(':') && !command.spec.has_attribute(Attribute::UsesRepository)
    };
    // An unlisted cluster of three or more letters can be a cmdlet parameter, such as `-Recurse`.
    let parameter = (command.arguments.options.iter())
        .find(|option| option.form == OptionForm::FullOrCluster && option.name.len() > "-ab".len())
        .filter(|_| command.spec.has_attribute(Attribute::PowerShellAlias))
        .map(|option| &command.fields[option.field_index]);
    match command.fields.iter().find(may_be_provider_path).or(parameter) {
        Some(field) => Err(NotReadOnlyReason::WindowsArgument(field.into())),
        None => Ok(()),
    }
}

fn validate_option_attributes(command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
    let arguments = &command.arguments;
    let attributes = [Attribute::Mutates, Attribute::InPlace, Attribute::ReadsUnnamed];
    let Some(attribute) = attributes.into_iter().find(|&attribute| arguments.has_attribute(attribute)) else {
        return Ok(());
    };
    let Some(option) = arguments.options.iter().find(|option| option.has_attribute(attribute)) else {
        return Err(NotReadOnlyReason::Command(command.format_name()));
    };
    let argument = option.name.as_str().into();
    Err(match attribute {
        Attribute::ReadsUnnamed => NotReadOnlyReason::UnnamedFiles(argument),
        _ => NotReadOnlyReason::Argument { argument, command: command.format_name() },
    })
}

/// Rejects the unlisted and dynamic fields that can be options with side effects.
fn validate_parse_result(command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let is_help_query =
        matches!(&fields[1..], [only] if only.equals_literal("--version") || only.equals_literal("--help"));
    let accepts_unlisted = arguments.has_attribute(Attribute::AnyOption) || is_help_query;
    if let Some(index) = arguments.first_unlisted_index.filter(|_| !accepts_unlisted) {
        return Err(describe_unlisted_field(command, index));
    }
    match arguments.first_dynamic_index {
        Some(index) if !command.accepts_any_argument() && !arguments.has_attribute(Attribute::OperatorOperands) => {
            Err(NotReadOnlyReason::DynamicArgument((&fields[index]).into()))
        }
        _ => Ok(()),
    }
}

fn describe_unlisted_field(command: &ParsedCommand, index: usize) -> NotReadOnlyReason {
    let field = &command.fields[index];
    if command.arguments.operands.iter().any(|operand| operand.field_index == index) {
        return NotReadOnlyReason::UnknownOperand { operand: field.into(), command: command.format_name() };
    }
    let unlisted_option = (command.arguments.options.iter()).find(|option| {
        option.field_index == index && option.spec.is_none() && option.form != OptionForm::FullOrCluster
    });
    let option = unlisted_option
        .filter(|_| field.is_literal())
        .map_or(ShellText::from(field), |option| option.name.as_str().into());
    NotReadOnlyReason::UnknownOption { option, command: command.format_name() }
}

fn validate_operands(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer) -> Result<(), NotReadOnlyReason> {
    if command.arguments.has_attribute(Attribute::Query) {
        return Ok(());
    }
    let mut operands = command.iter_operands();
    match operands.find(|operand| operand.role == ArgumentRole::Mutation && !analyzer.is_query_operand(&operand.field))
    {
        Some(operand) => {
            Err(NotReadOnlyReason::Argument { argument: operand.field.as_ref().into(), command: command.format_name() })
        }
        None => Ok(()),
    }
}
