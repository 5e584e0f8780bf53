//! `xargs`, which adds the items of its stdin to its nested command.

use std::rc::Rc;

use super::analyzer::{AccessContext, CommandAnalyzer};
use super::nested::{NestedCommand, NestedCommands};
use super::path_printers::{consume_copy_cost, substitute_paths};
use crate::policy::analysis::shell::arguments::{Arguments, ParsedOption};
use crate::policy::analysis::shell::field::{AbstractValue, Field, ValueSet};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::NotReadOnlyReason;
use crate::policy::fs::FileSystemCache;
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;

pub struct Xargs;

impl CommandAnalyzer for Xargs {
    /// `xargs` executes a `NAME=value` operand as a program.
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        let Some(&index) = command.arguments.assignment_indexes.first() else { return Ok(()) };
        Err(NotReadOnlyReason::UnknownOperand {
            operand: (&command.fields[index]).into(),
            command: command.format_name(),
        })
    }

    fn find_nested_commands(&self, command: &ParsedCommand, context: &AccessContext) -> Option<NestedCommands> {
        let (fields, arguments, fs_cache) = (&command.fields, &command.arguments, context.fs_cache);
        let mut nested = NestedCommands::default();
        let Some(range) = arguments.nested_ranges.first() else { return Some(nested) };
        let replace_option = arguments.options.iter().rfind(|option| has_any_name(option, ["-I", "-i", "-J"]));
        let token =
            replace_option.map(|option| option.get_value(fields).map_or("{}".to_owned(), |value| value.text.clone()));
        let token = token.unwrap_or_default();
        if arguments.first_dynamic_index.is_some() || token.contains(EXPANSION_PLACEHOLDER) {
            nested.commands.push(NestedCommand { inherits_stdin: false, ..NestedCommand::new_unknown() });
        }
        let items = split_input(command, replace_option.is_some(), fs_cache);
        let mut nested_fields = substitute_paths(&fields[range.field_range.clone()], &token, items.as_ref(), fs_cache);
        if replace_option.is_none_or(|option| may_still_append(option, arguments)) {
            let mut appended = Field::new_unknown();
            appended.abstract_value = split_input(command, false, fs_cache).map(AbstractValue::OneOf);
            nested_fields.push(appended);
        }
        nested.commands.push(NestedCommand { inherits_stdin: false, ..NestedCommand::new(nested_fields) });
        Some(nested)
    }
}

fn has_any_name(option: &ParsedOption, names: [&str; 3]) -> bool {
    names.iter().any(|name| option.has_name(name))
}

/// `-J` appends the items if its token is absent, and a later `-n`, `-L` or `-l` cancels `replace_option`.
fn may_still_append(replace_option: &ParsedOption, arguments: &Arguments) -> bool {
    let cancels_replacement = |option: &ParsedOption| {
        option.field_index > replace_option.field_index && has_any_name(option, ["-n", "-L", "-l"])
    };
    replace_option.has_name("-J") || arguments.options.iter().any(cancels_replacement)
}

/// The items into which `xargs` splits a listing on its stdin, or `None` if they are unknown.
fn split_input(command: &ParsedCommand, reads_lines: bool, fs_cache: &FileSystemCache) -> Option<Rc<ValueSet>> {
    let arguments = &command.arguments;
    let Some(Value::Paths(listing)) = &command.stdin else { return None };
    let (delimiter, splits_at_nul) = (command.find_option_value("-d"), arguments.has_option("-0"));
    let has_supported_delimiter = (delimiter.as_ref())
        .is_none_or(|delimiter| !splits_at_nul && (delimiter.equals_literal("\\n") || delimiter.equals_literal("\n")));
    if !has_supported_delimiter
        || arguments.has_option("-a")
        || arguments.first_unlisted_index.is_some()
        || splits_at_nul != listing.is_nul_terminated
    {
        return None;
    }
    let paths = listing.get_paths(fs_cache);
    consume_copy_cost(paths, fs_cache)?;
    if splits_at_nul {
        return Some(Rc::clone(paths));
    }
    let is_special = |c: char| c.is_control() || (delimiter.is_none() && "'\"\\".contains(c));
    if paths.texts.iter().any(|path| path.contains(is_special) || path.starts_with(' ')) {
        return None;
    }
    let splits_at_space = delimiter.is_none() && !reads_lines;
    let items = paths.texts.iter().flat_map(|path| path.split(move |c| splits_at_space && c == ' '));
    // A path missing from a partial listing can contain spaces, and its fragments can resolve outside the roots.
    let mut roots = paths.roots.clone();
    roots
        .iter_mut()
        .flat_map(|(_, traversal)| traversal)
        .for_each(|traversal| traversal.follows_symlinks |= paths.is_partial);
    let texts = items.filter(|item| !item.is_empty()).map(str::to_owned).collect();
    Some(Rc::new(ValueSet { roots, ..paths.with_texts(texts) }))
}
