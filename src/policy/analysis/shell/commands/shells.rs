//! Shells, and the `source` builtin.

use super::analyzer::{AccessContext, CommandAnalyzer};
use super::nested::{NestedCommands, strip_separator};
use crate::policy::analysis::shell::field::{Field, join_fields};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::ShellIncompleteReason;
use crate::policy::syntax::shell::SourceText;

pub const BASH: Shell = Shell { create_source: SourceText::Bash };
pub const POSIX_SHELL: Shell = Shell { create_source: SourceText::Posix };

pub struct Shell {
    create_source: fn(String) -> SourceText,
}

impl CommandAnalyzer for Shell {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let mut nested = NestedCommands::default();
        let (mut has_command_string, mut reads_stdin) = (false, false);
        let mut operands = &command.fields[1..];
        while let Some((option, rest)) =
            operands.split_first().filter(|(field, _)| field.get_literal_prefix().starts_with(['-', '+']))
        {
            let value_count = match option.text.as_str() {
                "--version" | "--help" => return Some(nested),
                "--rcfile" | "--init-file" => 1,
                long_option if long_option.starts_with("--") => {
                    has_command_string |= long_option == "--command";
                    0
                }
                cluster => {
                    has_command_string |= cluster.contains('c');
                    reads_stdin |= cluster.contains('s');
                    cluster.matches(['o', 'O']).count()
                }
            };
            let (values, rest) = rest.split_at(value_count.min(rest.len()));
            if !option.is_literal() || values.iter().any(Field::may_split) {
                nested.push_unknown_command();
            }
            operands = rest;
        }
        match operands.first() {
            Some(source) if has_command_string => {
                if !source.is_literal() {
                    nested.push_unknown_command();
                }
                nested.push_source((self.create_source)(source.text.clone()));
            }
            Some(file) if !reads_stdin => {
                if file.may_split() {
                    nested.push_unknown_command();
                }
                push_script_file(command, operands, &mut nested);
            }
            _ => {
                nested.incomplete_reason = Some(ShellIncompleteReason::ProgramFromStdin(command.format_name()));
                let source = command.stdin.as_ref().and_then(Value::get_single_text);
                nested.sources.extend(source.map(|text| (self.create_source)(text.to_owned())));
            }
        }
        Some(nested)
    }
}

pub struct Source;

impl CommandAnalyzer for Source {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let mut nested = NestedCommands::default();
        push_script_file(command, strip_separator(&command.fields[1..]), &mut nested);
        Some(nested)
    }
}

/// PowerShell, `cmd`, and the Windows commands that pass their arguments to a shell.
pub struct WindowsShell;

impl CommandAnalyzer for WindowsShell {
    /// Each has its own quoting rules, so parsing its arguments can find a command but cannot exclude one.
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let arguments = &command.fields[1..];
        let is_switch = |field: &&Field| field.is_option() || (field.text.starts_with('/') && field.text.len() == 2);
        let switch_count = arguments.iter().take_while(is_switch).count();
        Some(NestedCommands {
            commands: Vec::new(),
            sources: vec![SourceText::PowerShell(join_fields(&arguments[switch_count..]))],
            incomplete_reason: Some(ShellIncompleteReason::UnsupportedShell(command.format_name())),
        })
    }
}

/// Treats `bash deploy.sh` as `./deploy.sh`. The contents of the file are not analyzed.
fn push_script_file(command: &ParsedCommand, operands: &[Field], nested: &mut NestedCommands) {
    let Some((file, arguments)) = operands.split_first() else { return };
    let name = match file.get_literal_suffix().rsplit_once('/') {
        Some((_, name)) => name,
        None if file.is_literal() => &file.text,
        None => return nested.push_unknown_command(),
    };
    // `/dev/stdin` or `/dev/fd/N`.
    if name == "stdin" || name.parse::<u32>().is_ok() {
        return nested.incomplete_reason = Some(ShellIncompleteReason::ProgramFromStdin(command.format_name()));
    }
    let path = if file.is_literal() && file.text.contains('/') { file.text.clone() } else { format!("./{name}") };
    nested.push_command([Field::from_literal(&path)].into_iter().chain(arguments.iter().cloned()).collect());
}
