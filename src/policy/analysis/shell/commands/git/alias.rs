//! Expands an alias from Git's config, or from `git -c`, into the command that it runs.

use crate::policy::analysis::shell::commands::nested::NestedCommands;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::MAX_GIT_SETTINGS_COST;
use crate::policy::fs::FileSystemCache;
use crate::policy::git::{RepositoryLocation, list_alias_values, locate_repository, run_query};
use crate::policy::specs::ArgumentRole;
use crate::policy::syntax::shell::SourceText;

/// The index of the subcommand, if it has no spec. Git ignores an alias with the name of one of its own subcommands.
pub fn find_alias_index(command: &ParsedCommand) -> Option<usize> {
    let operand = command.arguments.operands.first().filter(|operand| operand.subcommand.is_none())?;
    Some(operand.field_index)
}

/// Whether `command` is a `git config` that names an alias.
pub fn configures_alias(command: &ParsedCommand) -> bool {
    command.arguments.operands.first().is_some_and(|operand| operand.subcommand == Some("config"))
        && command.iter_operand_fields().any(|field| field.text.to_ascii_lowercase().starts_with("alias"))
}

/// Returns `None` if the subcommand is not an alias.
pub fn expand_alias(command: &ParsedCommand, fs_cache: &FileSystemCache) -> Option<NestedCommands> {
    let index = find_alias_index(command)?;
    let name = command.fields[index].get_single_text()?;
    let mut nested = NestedCommands::default();
    for directory in command.directories.iter() {
        let directory = directory.as_deref().unwrap_or(fs_cache.environment.cwd());
        let values = run_query(fs_cache, MAX_GIT_SETTINGS_COST, |context| list_alias_values(directory, name, context));
        let Ok(values) = values else {
            nested.push_unknown_command();
            continue;
        };
        for value in values.into_iter().chain(iter_option_definitions(command, name)) {
            match value.strip_prefix('!') {
                // The shell expands the arguments before the alias receives them.
                Some(_) if !command.fields.iter().all(Field::is_literal) => nested.push_unknown_command(),
                Some(source) => {
                    nested.push_source(build_source(source, &command.fields[index + 1..], directory, fs_cache))
                }
                None => nested.push_command(build_fields(command, index, &value)),
            }
        }
    }
    (!nested.commands.is_empty() || !nested.sources.is_empty()).then_some(nested)
}

fn iter_option_definitions<'a>(command: &'a ParsedCommand, name: &'a str) -> impl Iterator<Item = String> + 'a {
    command.iter_option_values().filter(|value| value.role == ArgumentRole::Setting).filter_map(move |setting| {
        let (key, value) = setting.field.get_single_text()?.split_once('=')?;
        key.eq_ignore_ascii_case(&format!("alias.{name}")).then(|| value.to_owned())
    })
}

/// A shell alias runs in the root of the work tree, with the arguments appended.
fn build_source(source: &str, arguments: &[Field], directory: &str, fs_cache: &FileSystemCache) -> SourceText {
    let prefix = match locate_repository(directory, fs_cache) {
        Some(RepositoryLocation::WorkTree(root)) if Some(&root) != fs_cache.resolve_path(directory).as_ref() => {
            format!("cd {} || exit\n", Field::from_literal(&root).to_shell_source())
        }
        _ => String::new(),
    };
    let words = [prefix + source].into_iter().chain(arguments.iter().map(Field::to_shell_source));
    SourceText::Posix(words.collect::<Vec<_>>().join(" "))
}

/// Replaces the field at `index`. It omits `-C`, since a nested command inherits the resulting directory.
fn build_fields(command: &ParsedCommand, index: usize, value: &str) -> Vec<Field> {
    let is_directory_field = |field_index: usize| {
        command.arguments.options.iter().filter(|option| option.has_name("-C")).any(|option| {
            option.field_index == field_index || option.value_position.is_some_and(|(index, _)| index == field_index)
        })
    };
    let leading_fields = (0..index).filter(|&it| !is_directory_field(it)).map(|it| command.fields[it].clone());
    let words = split_words(value).into_iter().map(|word| Field::from_literal(&word));
    leading_fields.chain(words).chain(command.fields[index + 1..].iter().cloned()).collect()
}

/// Splits at whitespace, with quotes and backslashes but no expansions, as Git's `split_cmdline` does.
fn split_words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if quote.is_none() && c.is_ascii_whitespace() => words.extend(word.take()),
            '\'' | '"' if quote.is_none() => (quote, _) = (Some(c), word.get_or_insert_default()),
            _ if quote == Some(c) => quote = None,
            '\\' if quote != Some('\'') => word.get_or_insert_default().extend(chars.next()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}
