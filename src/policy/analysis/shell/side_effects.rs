//! Finds the fields that make a command write a file or execute a program.

use super::argument_parser::AfterUnknownOption;
use super::arguments::Arguments;
use super::commands::CommandAnalyzer;
use super::field::Field;
use super::parsed_command::ParsedCommand;
use crate::policy::base::RejectionReason;
use crate::policy::fs::FileAccess;
use crate::policy::specs::{Attribute, CommandSpec, OptionSideEffect};

/// A field that a rule for the program covers only if the rule names it.
#[derive(Debug)]
pub struct SideEffect {
    pub field_index: usize,
    /// If not empty, these writes are the entire side effect, so `Write` rules can cover it.
    pub writes: Vec<FileAccess>,
}

/// The side effects that no `Write` rule can cover.
pub fn find_opaque_side_effects(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer) -> Vec<SideEffect> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let mut indexes = analyzer.find_side_effect_indexes(command);
    for option in &arguments.options {
        let is_opaque = option.get_side_effect().is_some_and(|side_effect| match side_effect {
            OptionSideEffect::EditsInPlace => may_move_backup(&fields[option.field_index]),
            _ => side_effect.requires_explicit_rule(),
        });
        indexes.extend(is_opaque.then_some(option.field_index));
    }
    let spec = arguments.spec;
    if spec.has_side_effect_option && arguments.nested_ranges.is_empty() {
        let names_option = |index: &usize| names_side_effect_option(&fields[*index], spec);
        if spec.has_attribute(Attribute::ReadOnly) {
            indexes.extend(iter_ambiguous_values(command).filter(names_option));
        }
        indexes.extend(
            iter_shifted_fields(command).filter(|&index| may_parse_as_side_effect_option(&fields[index], spec)),
        );
    }
    indexes.into_iter().map(|field_index| SideEffect { field_index, writes: Vec::new() }).collect()
}

/// No pattern covers a command in which an expansion can produce an option with a side effect.
pub fn find_dynamic_option(command: &ParsedCommand) -> Option<RejectionReason> {
    let arguments = &command.arguments;
    let field = &command.fields[arguments.first_dynamic_index?];
    (arguments.spec.has_side_effect_option || arguments.has_attribute(Attribute::Wrapper))
        .then(|| RejectionReason::DynamicOption(field.into()))
}

/// `sed -i.bak` also writes a backup, and a suffix with `/` or `*` can put it in another directory.
fn may_move_backup(option: &Field) -> bool {
    option.text.contains(['/', '*']) || !option.is_literal()
}

/// Implementations differ in which options take a value. This yields the indexes of the fields that another
/// implementation can parse as options: separate values, and the operands after a `--` that can itself be a value.
fn iter_ambiguous_values(command: &ParsedCommand) -> impl Iterator<Item = usize> {
    let arguments = &command.arguments;
    let positions = arguments.options.iter().filter_map(|option| option.value_position);
    let separate_values = positions.filter(|&(_, offset)| offset == 0).map(|(index, _)| index);
    let may_consume_separator = arguments.separator_index.is_some_and(|index| {
        let mut options = arguments.options.iter();
        options.any(|option| option.field_index + 1 == index && option.spec.is_none_or(|spec| spec.is_attached_only))
    });
    let operands =
        arguments.iter_positionals().filter(move |operand| may_consume_separator && operand.follows_separator);
    separate_values.chain(operands.map(|operand| operand.field_index))
}

/// An unlisted option can take `--` or another option as its value. This yields the indexes of the later fields that
/// are then options: separate values, and the operands after `--`.
fn iter_shifted_fields(command: &ParsedCommand) -> impl Iterator<Item = usize> {
    let arguments = &command.arguments;
    let unlisted_option = arguments.options.iter().find(|option| option.spec.is_none());
    let positions =
        arguments.options.iter().filter_map(|option| option.value_position.filter(|_| option.spec.is_some()));
    let separate_values = positions.filter(|&(_, offset)| offset == 0).map(|(index, _)| index);
    let operands = arguments.iter_positionals().filter(|operand| operand.follows_separator);
    let indexes = separate_values.chain(operands.map(|operand| operand.field_index));
    indexes.filter(move |&index| unlisted_option.is_some_and(|option| option.field_index < index))
}

/// Unlike `names_side_effect_option`, this also recognizes an abbreviation and a letter inside a cluster.
fn may_parse_as_side_effect_option(field: &Field, spec: &'static CommandSpec) -> bool {
    field.may_be_option() && {
        let arguments = Arguments::parse(&[Field::default(), field.clone()], spec, AfterUnknownOption::Operand);
        arguments.first_dynamic_index.is_some() || arguments.options.iter().any(|it| it.get_side_effect().is_some())
    }
}

fn names_side_effect_option(field: &Field, spec: &CommandSpec) -> bool {
    let name = field.text.split('=').next().unwrap_or_default();
    let option = spec.find_option(name).or_else(|| spec.find_option(name.get(..2)?).filter(|_| !name.contains(' ')));
    option.is_some_and(|option| option.side_effect.is_some())
}
