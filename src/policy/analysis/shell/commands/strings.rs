//! `strings`, which reads further options from an `@file` operand.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::NotReadOnlyReason;

pub struct Strings;

impl CommandAnalyzer for Strings {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        let may_be_option_file = |operand: &&Field| {
            operand.get_possible_texts().is_none_or(|texts| texts.iter().any(|text| text.starts_with('@')))
        };
        match command.iter_operand_fields().find(may_be_option_file) {
            Some(operand) => Err(NotReadOnlyReason::OptionFile(operand.into())),
            None => Ok(()),
        }
    }
}
