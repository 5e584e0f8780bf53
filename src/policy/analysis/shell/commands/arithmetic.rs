//! Builtins whose arguments zsh evaluates as arithmetic, where a subscript can execute a command.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::field::{Field, Placeholder};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, ExpansionKind};

/// `break`, `continue`, `return`, `shift`, `logout` and `bye`.
pub struct CountBuiltin;

impl CommandAnalyzer for CountBuiltin {
    fn find_arithmetic_operands<'a>(&self, command: &'a ParsedCommand) -> Vec<&'a Field> {
        find_non_numeric_arguments(command)
    }
}

pub fn find_non_numeric_arguments(command: &ParsedCommand) -> Vec<&Field> {
    command.fields[1..].iter().filter(|field| !is_numeric_field(field)).collect()
}

/// Whether every value of `field` is a numeric constant or empty, so that its evaluation reads no variable.
pub fn is_numeric_field(field: &Field) -> bool {
    match field.get_possible_texts() {
        Some(texts) => !field.has_tilde && texts.iter().all(|text| is_numeric_text(text)),
        None => field.has_numeric_placeholders() && is_numeric_text(&field.text.replace(EXPANSION_PLACEHOLDER, "0")),
    }
}

/// Whether `field` can shift the positions of later arguments. An unquoted number is omitted if its command fails.
pub fn may_shift_arguments(field: &Field) -> bool {
    let may_be_omitted =
        |placeholder: &Placeholder| !placeholder.is_quoted && placeholder.kind != ExpansionKind::Number;
    field.may_split() || (field.is_dynamic_number() && field.placeholders.iter().all(may_be_omitted))
}

fn is_numeric_text(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+', ' ']);
    match digits.strip_prefix("0x") {
        Some(digits) => digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => digits.chars().all(|c| c.is_ascii_digit() || c == '.'),
    }
}
