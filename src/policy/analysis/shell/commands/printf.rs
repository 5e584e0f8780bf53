//! `printf`, which can assign variables with `-v` and `%n`, and in zsh evaluates numeric arguments as arithmetic.

use super::analyzer::{AccessContext, CommandAnalyzer, StateChange, StateContext};
use super::arithmetic::{is_numeric_field, may_shift_arguments};
use super::echo::create_echo_output;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::NotReadOnlyReason;

pub struct Printf;

impl CommandAnalyzer for Printf {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        match command.iter_operand_fields().next() {
            None => Err(NotReadOnlyReason::MissingFormat(command.format_name())),
            Some(format) if format.get_single_text().is_none_or(has_assigning_conversion) => {
                Err(NotReadOnlyReason::PrintfFormat(format.into()))
            }
            Some(_) => Ok(()),
        }
    }

    fn find_arithmetic_operands<'a>(&self, command: &'a ParsedCommand) -> Vec<&'a Field> {
        let mut operands = command.iter_operand_fields();
        let Some(format) = operands.next() else { return Vec::new() };
        let argument_types = format.get_single_text().and_then(parse_argument_types);
        if argument_types.as_ref().is_some_and(|types| !types.contains(&ArgumentType::Number)) {
            return Vec::new();
        }
        // The format is reused until the arguments are exhausted. After a shift, positions are unknown.
        let mut has_known_position = true;
        let may_be_evaluated = |&(index, operand): &(usize, &Field)| {
            has_known_position &= !may_shift_arguments(operand);
            let types = argument_types.as_ref().filter(|_| has_known_position);
            types.is_none_or(|types| types[index % types.len()] == ArgumentType::Number)
                && !is_numeric_field(operand)
                && !is_character_constant(operand)
        };
        operands.enumerate().filter(may_be_evaluated).map(|(_, operand)| operand).collect()
    }

    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        match &command.fields[1..] {
            arguments if !arguments.iter().all(Field::is_literal) => None,
            [format, value] if matches!(format.text.as_str(), "%s" | "%s\\n") => create_echo_output(&value.text),
            [format] if !format.text.contains('%') => create_echo_output(format.text.trim_end_matches("\\n")),
            _ => None,
        }
    }

    fn get_state_change(&self, _command: &ParsedCommand, context: &StateContext) -> Option<StateChange> {
        (!context.is_read_only).then_some(StateChange::Unknown { may_change_directory: false })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArgumentType {
    Text,
    Number,
}

/// The type of each argument that one pass over `format` consumes, or `None` if the shells can disagree on it.
fn parse_argument_types(format: &str) -> Option<Vec<ArgumentType>> {
    let (mut types, mut rest) = (Vec::new(), format);
    while let Some((before, specification)) = rest.split_once('%') {
        let conversion = specification.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ #'.*hlL".contains(c));
        let modifiers = &specification[..specification.len() - conversion.len()];
        types.extend(modifiers.matches('*').map(|_| ArgumentType::Number));
        match conversion.chars().next()? {
            // An escape sequence can consume the `%`.
            _ if before.ends_with('\\') || before.ends_with("\\c") => return None,
            '%' if modifiers.is_empty() => {}
            's' | 'b' | 'q' | 'c' => types.push(ArgumentType::Text),
            'd' | 'i' | 'o' | 'u' | 'x' | 'X' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' => types.push(ArgumentType::Number),
            _ => return None,
        }
        rest = &conversion[1..];
    }
    (!has_escaped_percent_sign(format)).then_some(types)
}

/// `'a` is the code of the character `a`.
fn is_character_constant(operand: &Field) -> bool {
    !operand.may_split() && operand.starts_with_any(&["'", "\""])
}

/// zsh decodes the escape sequences of `format` before its conversions, and `\u0025` then starts a conversion.
fn has_escaped_percent_sign(format: &str) -> bool {
    let mut code_points = format.split('\\').skip(1).filter_map(|sequence| sequence.strip_prefix(['u', 'U']));
    code_points.any(|digits| {
        let suffix = digits.trim_start_matches('0').strip_prefix("25");
        suffix.is_some_and(|suffix| digits.starts_with('0') || !suffix.starts_with(|c: char| c.is_ascii_hexdigit()))
    })
}

/// Whether `format` can have `%n`, with any flags, width or length modifier, or in an escape sequence.
fn has_assigning_conversion(format: &str) -> bool {
    let is_modifier = |c: char| (!c.is_ascii_alphabetic() && c != '\\') || "hjlLtz".contains(c);
    let may_assign = |conversion: &str| conversion.trim_start_matches(is_modifier).starts_with(['n', '\\']);
    has_escaped_percent_sign(format)
        || (parse_argument_types(format).is_none() && format.split('%').skip(1).any(may_assign))
}
