//! Queries on a command's options that several traversals use.

use crate::policy::analysis::shell::arguments::{Arguments, ParsedOption};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::Match;
use crate::policy::traversal::Glob;

/// The value of `option`, or `None` if it is computed at run time.
pub fn get_literal_value(option: &ParsedOption, fields: &[Field]) -> Option<String> {
    let value = option.get_value(fields)?;
    value.get_single_text().filter(|_| !value.has_tilde).map(str::to_owned)
}

/// Whether `option` directly follows an unlisted option, which can take it as its value.
pub fn may_be_value(option: &ParsedOption, arguments: &Arguments) -> bool {
    let preceding =
        &arguments.options[..arguments.options.partition_point(|other| other.field_index < option.field_index)];
    preceding.last().is_some_and(|last| {
        last.spec.is_none() && last.value_position.is_none() && last.field_index + 1 == option.field_index
    })
}

/// The known values of the options that have `name` and certainly take effect, in order.
pub fn iter_literal_values<'a>(command: &'a ParsedCommand, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let options = command.arguments.options.iter().filter(move |option| option.has_name(name));
    options
        .filter(|option| !may_be_value(option, &command.arguments))
        .filter_map(|option| get_literal_value(option, &command.fields))
}

/// Whether an option, listed in the spec or not, starts with one of `prefixes`.
pub fn has_option_prefix(command: &ParsedCommand, prefixes: &[&str]) -> bool {
    command.arguments.options.iter().any(|option| prefixes.iter().any(|prefix| option.name.starts_with(prefix)))
}

/// The source offset for an option that follows all others: before `--`, or else at the end of the command.
pub fn find_last_option_offset(command: &ParsedCommand) -> Option<usize> {
    command.find_source_end(command.arguments.separator_index.unwrap_or(command.fields.len()) - 1)
}

pub fn matches_any_glob(globs: &[Glob], text: &str) -> bool {
    globs.iter().any(|glob| glob.match_text(text) == Match::Yes)
}

/// Whether one of `globs` matches every name that `name_glob` matches.
pub fn covers_name_glob(globs: &[Glob], name_glob: &str) -> bool {
    globs.iter().any(|glob| glob.match_glob(name_glob) == Match::Yes)
}
