//! Builtins that execute their arguments as shell source, or that rebind command names.

use super::analyzer::{AccessContext, CommandAnalyzer, StateChange, StateContext};
use super::nested::{NestedCommand, NestedCommands, strip_separator};
use crate::policy::analysis::shell::field::{Field, join_fields};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::ShellIncompleteReason;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, SourceText};

pub struct Eval;

impl CommandAnalyzer for Eval {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let (arguments, mut nested) = (&command.fields[1..], NestedCommands::default());
        if !arguments.iter().all(Field::is_literal) {
            nested.push_unknown_command();
        }
        nested.push_source(SourceText::Bash(join_fields(strip_separator(arguments))));
        Some(nested)
    }

    fn get_state_change(&self, command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        Some(StateChange::Unknown {
            may_change_directory: command
                .fields
                .iter()
                .any(|field| ["cd", "pushd", "popd", "chdir"].iter().any(|name| field.text.contains(name))),
        })
    }
}

pub struct Trap;

impl CommandAnalyzer for Trap {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let mut nested = NestedCommands::default();
        if let Some(action) = strip_separator(&command.fields[1..]).first() {
            nested.push_source(SourceText::Bash(action.text.clone()));
        }
        Some(nested)
    }
}

pub struct Alias;

impl CommandAnalyzer for Alias {
    /// The value of an alias runs with the arguments of each later use.
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let definitions = command.fields[1..].iter().filter_map(|field| field.text.split_once('='));
        let sources = definitions.map(|(_, value)| SourceText::Bash(format!("{value} {EXPANSION_PLACEHOLDER}")));
        Some(NestedCommands { sources: sources.collect(), ..NestedCommands::default() })
    }
}

/// `hash -p`, `enable -f` and zsh's `hash name=path` bind a command name to a file.
pub struct Hash;

impl CommandAnalyzer for Hash {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let has_assignment = command.fields.iter().any(|field| field.text.contains('='));
        (has_assignment || has_short_option(command, ['p', 'f'])).then(|| create_alias_result(command))
    }
}

/// `Set-Alias` and `New-Alias`.
pub struct PowerShellAlias;

impl CommandAnalyzer for PowerShellAlias {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        Some(create_alias_result(command))
    }
}

/// `mapfile -C`, `readarray -C`, `compgen -C` and `compgen -W` evaluate the option's value.
pub struct CallbackBuiltin;

impl CommandAnalyzer for CallbackBuiltin {
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        has_short_option(command, ['C', 'W'])
            .then(|| NestedCommands { commands: vec![NestedCommand::new_unknown()], ..NestedCommands::default() })
    }
}

/// zsh's builtins that load or execute code in a form that is not analyzed.
pub struct ZshCodeBuiltin;

impl CommandAnalyzer for ZshCodeBuiltin {
    fn find_nested_commands(&self, _command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        Some(NestedCommands { commands: vec![NestedCommand::new_unknown()], ..NestedCommands::default() })
    }
}

fn create_alias_result(command: &ParsedCommand) -> NestedCommands {
    NestedCommands::from_incomplete_reason(ShellIncompleteReason::ProgramAlias(
        join_fields(&command.fields).as_str().into(),
    ))
}

fn has_short_option(command: &ParsedCommand, letters: [char; 2]) -> bool {
    command.fields[1..].iter().any(|field| field.is_option() && field.text.contains(letters))
}
