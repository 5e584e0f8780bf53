//! `echo`, whose output can be the stdin of a shell or a SQL client.

use super::analyzer::{AccessContext, CommandAnalyzer};
use crate::policy::analysis::shell::field::{Field, join_fields};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;

pub struct Echo;

impl CommandAnalyzer for Echo {
    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        let arguments = &command.fields[1..];
        // zsh's `echo` omits a leading `-`.
        let has_leading_dash = arguments.first().is_some_and(|argument| argument.text == "-");
        if has_leading_dash || !command.arguments.options.is_empty() || !arguments.iter().all(Field::is_literal) {
            return None;
        }
        create_echo_output(&join_fields(arguments))
    }
}

/// Returns `None` if `text` has a backslash, since some shells decode an escape such as `\073` to `;`.
pub fn create_echo_output(text: &str) -> Option<Value> {
    (!text.contains('\\')).then(|| Value::EchoOutput(text.into()))
}
