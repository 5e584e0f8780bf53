//! `shopt`, and zsh's `setopt`, `unsetopt` and `emulate`, which can change what a glob or a variable expands to.

use super::analyzer::{AccessContext, CommandAnalyzer, StateChange, StateContext};
use super::nested::NestedCommands;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::syntax::shell::SourceText;

/// Options that add no match to a glob and change no value.
#[rustfmt::skip]
const NEUTRAL_OPTIONS: [&str; 14] = [
    "allexport", "errexit", "errtrace", "failglob", "inheriterrexit", "noclobber", "noglob", "nomatch", "nonomatch",
    "nounset", "nullglob", "pipefail", "verbose", "xtrace",
];

pub struct ShellOptions;

impl CommandAnalyzer for ShellOptions {
    /// `emulate sh -c source` executes `source`.
    fn find_nested_commands(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<NestedCommands> {
        let index = command.fields.iter().position(|field| field.is_option() && field.text.contains('c'))?;
        let mut nested = NestedCommands::default();
        for source in &command.fields[index + 1..] {
            if !source.is_literal() {
                nested.push_unknown_command();
            }
            nested.push_source(SourceText::Bash(source.text.clone()));
        }
        Some(nested)
    }

    fn get_state_change(&self, command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        let is_neutral = |field: &Field| {
            field.is_literal() && (matches!(&*field.text, "-s" | "-u" | "-q") || is_neutral_option_name(&field.text))
        };
        (!command.fields[1..].iter().all(is_neutral)).then_some(StateChange::ChangeExpansion { affects_globs: true })
    }
}

/// zsh ignores case and underscores in `name`.
pub fn is_neutral_option_name(name: &str) -> bool {
    NEUTRAL_OPTIONS.contains(&name.replace('_', "").to_ascii_lowercase().as_str())
}
