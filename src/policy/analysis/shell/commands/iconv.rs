//! `iconv`, which in glibc reads an encoding that contains a slash as the path of a charmap file.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::NotReadOnlyReason;

const ERROR_HANDLERS: [&str; 2] = ["IGNORE", "TRANSLIT"];

pub struct Iconv;

impl CommandAnalyzer for Iconv {
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        match command.iter_option_values().find(|value| !is_encoding(&value.field)) {
            Some(value) => Err(NotReadOnlyReason::UnnamedFiles(value.field.as_ref().into())),
            None => Ok(()),
        }
    }
}

fn is_encoding(field: &Field) -> bool {
    let is_encoding_text = |text: &String| {
        let mut parts = text.split("//");
        parts.next().is_some_and(|name| !name.contains(['/', '~']))
            && parts.all(|suffix| ERROR_HANDLERS.iter().any(|handler| handler.eq_ignore_ascii_case(suffix)))
    };
    field.get_possible_texts().is_some_and(|texts| texts.iter().all(is_encoding_text))
}
