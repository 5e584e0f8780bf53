//! `make` and similar task runners, which substitute a `NAME=value` operand into the commands that they execute.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::variables::is_side_effect_free;

/// Assignments to the variables that select the shell, the `make` program, its options or its makefiles.
const EXECUTING_PREFIXES: [&str; 6] = ["shell=", "shell:", ".shellflags", "make=", "makeflags", "makefiles"];

pub struct Make;

impl CommandAnalyzer for Make {
    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        command
            .iter_operands()
            .filter(|operand| can_execute_code(&operand.field))
            .map(|operand| operand.field_index)
            .collect()
    }
}

/// Any variable can be the program of a recipe, as `PYTHON` is, or can be substituted into one unquoted. The exceptions
/// are a number, as in `V=1`, and an alphanumeric value of a variable that only affects output.
fn can_execute_code(operand: &Field) -> bool {
    let is_inert = |(name, value): (&str, &str)| {
        let is_alphanumeric = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        is_alphanumeric(name) && is_alphanumeric(value) && (is_number || is_side_effect_free(operand))
    };
    operand.starts_with_any(&EXECUTING_PREFIXES) || !operand.text.split_once('=').is_none_or(is_inert)
}
