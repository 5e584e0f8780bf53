//! `env`, whose `-S` option splits its value into further arguments.

use super::analyzer::{AccessContext, CommandAnalyzer};
use super::nested::NestedCommands;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::syntax::shell::SourceText;

pub struct Env;

impl CommandAnalyzer for Env {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let (fields, arguments) = (&command.fields, &command.arguments);
        let value = arguments.options.iter().find(|option| option.has_name("--split-string"))?.get_value(fields)?;
        let mut nested = NestedCommands::default();
        // The escape sequences of `env -S` differ from the shell's.
        if value.text.contains('\\') {
            nested.push_unknown_command();
        }
        let trailing_fields =
            arguments.nested_ranges.first().map_or(&[][..], |range| &fields[range.field_range.clone()]);
        let trailing_source: Vec<_> = trailing_fields.iter().map(Field::to_shell_source).collect();
        nested.push_source(SourceText::Bash(format!("env {} {}", value.text, trailing_source.join(" "))));
        Some(nested)
    }
}
