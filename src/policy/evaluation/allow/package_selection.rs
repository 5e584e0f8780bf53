//! Matches a command without the arguments that select its packages, as `pnpm test` for `pnpm --filter api test`.

use std::ops::Range;

use super::no_match::CommandCause;
use crate::policy::analysis::shell::{CommandAnalysis, Field, OptionForm, ParsedOption, ScriptAnalysis};
use crate::policy::fs::{AccessKind, FileKind, FileSystemCache};
use crate::policy::specs::{ArgumentRole, Attribute};

/// A package manager selects among the packages of the nearest directory that has one of these files.
const ROOT_FILE_NAMES: [&str; 6] =
    ["pnpm-workspace.yaml", "package-lock.json", "yarn.lock", "bun.lock", "bun.lockb", "uv.lock"];
/// The punctuation of package names, paths and pnpm's selectors. `[` is omitted, since pnpm passes its contents to Git.
const SELECTOR_PUNCTUATION: &str = "@/._-*^!";

/// The fields of `command` without its selection. Returns `None` if a program can parse the selection differently.
pub fn list_unselected_fields(command: &CommandAnalysis) -> Option<Vec<&Field>> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    // After any other subcommand, an option can be an argument of the script that runs.
    let accepts_later_options =
        arguments.spec.attributes.contains_any(&[Attribute::TakesTaskName, Attribute::Interpreter]);
    let end_operand =
        if accepts_later_options { arguments.iter_positionals().next() } else { arguments.operands.first() };
    let end_index = end_operand?.field_index;
    let options = iter_selection_options(command).filter(|option| option.field_index < end_index);
    let mut ranges = options.map(|option| get_option_range(command, option)).collect::<Option<Vec<_>>>()?;
    if arguments.spec.has_attribute(Attribute::SelectsPackages) {
        // The subcommand is directly followed by the package, and then by the command.
        let is_contiguous = arguments.operands.first()?.field_index + 1 == end_index;
        ranges.push(is_contiguous.then_some(end_index - 1..end_index + 1)?);
    }
    let is_selection = |index: &usize| *index <= end_index && ranges.iter().any(|range| range.contains(index));
    let is_literal = ranges.iter().all(|range| fields[range.clone()].iter().all(Field::is_literal));
    is_literal.then(|| (0..fields.len()).filter(|index| !is_selection(index)).map(|index| &fields[index]).collect())
}

fn iter_selection_options(command: &CommandAnalysis) -> impl Iterator<Item = &ParsedOption> {
    command.arguments.options.iter().filter(|option| option.has_attribute(Attribute::SelectsPackages))
}

/// npm parses `-Cw` as two options, and the value in `--silent=publish` as its subcommand.
fn get_option_range(command: &CommandAnalysis, option: &ParsedOption) -> Option<Range<usize>> {
    // The spec of a subcommand can include the options of other programs, as that of `yarn run` does.
    let spec =
        option.spec.filter(|&spec| command.spec.find_option(&option.name).is_some_and(|it| std::ptr::eq(it, spec)))?;
    let last_index = option.value_position.map_or(option.field_index, |(index, _)| index);
    (option.form == OptionForm::Full && spec.value_roles.is_empty() == option.value_position.is_none())
        .then_some(option.field_index..last_index + 1)
}

/// Checks that the command at `command_index` selects only packages in `cwd` and the additional directories.
pub fn validate_selection<'a>(
    script: &ScriptAnalysis,
    command_index: usize,
    fs_cache: &FileSystemCache,
) -> Result<(), CommandCause<'a>> {
    let command = &script.commands[command_index];
    let environment = fs_cache.environment;
    let is_in_workspace = |path: &str| environment.is_in_workspace(&fs_cache.locate_path(path));
    let start_directories = command.caller_directories.as_ref().unwrap_or(&command.directories);
    let mut values: Vec<_> = iter_selection_options(command).flat_map(|it| it.iter_values(&command.fields)).collect();
    if command.arguments.spec.has_attribute(Attribute::SelectsPackages) {
        values.extend(command.iter_operands().next().map(|package| (package.role, package.field)));
    }
    let mut directory_count = 0;
    for (role, value) in &values {
        directory_count += usize::from(*role == ArgumentRole::Directory);
        let stays_in_workspace = |directory: &Option<String>| {
            directory.as_ref().is_some_and(|directory| is_in_workspace(&environment.join_path(directory, &value.text)))
        };
        // Programs differ in whether a second directory is relative to the first.
        if directory_count > 1
            || !is_selector(value)
            || !start_directories
                .iter()
                .chain(command.directories.iter().filter(|_| *role != ArgumentRole::Directory))
                .all(stays_in_workspace)
        {
            return Err(CommandCause::Selection(value.as_ref().into()));
        }
    }
    if iter_selection_options(command).count() == directory_count && values.len() == directory_count {
        return Ok(());
    }
    for directory in command.directories.iter() {
        let root = directory.as_deref().and_then(|it| fs_cache.resolve_path(it)).map(|it| find_root(it, fs_cache));
        if !root.as_deref().is_some_and(is_in_workspace) {
            return Err(CommandCause::SelectionRoot(root.as_deref().unwrap_or("…").into()));
        }
    }
    match find_nested_path_user(script, command_index) {
        Some(nested) => Err(CommandCause::UnknownPackageDirectory(nested.format_name())),
        None => Ok(()),
    }
}

fn is_selector(value: &Field) -> bool {
    let text = value.text.as_str();
    // pnpm's `...` and `^` before or after a path add the package's dependents or dependencies.
    let path = text.trim_start_matches('!').trim_start_matches("...").trim_end_matches("...").trim_matches('^');
    value.is_literal()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || SELECTOR_PUNCTUATION.contains(c))
        && !path.is_empty()
        && !text.starts_with('-')
        && !path.contains("..")
}

/// The nearest of `directory` and its ancestors that has one of `ROOT_FILE_NAMES`, or `directory` if none has.
fn find_root(directory: String, fs_cache: &FileSystemCache) -> String {
    let is_root = |path: &&str| {
        ROOT_FILE_NAMES.iter().any(|name| fs_cache.get_file_kind(&format!("{path}/{name}")) != Some(FileKind::Missing))
    };
    let mut ancestors = std::iter::successors(Some(directory.as_str()), |path| Some(path.rsplit_once('/')?.0));
    ancestors.find(is_root).map(|path| if path.is_empty() { "/" } else { path }).unwrap_or(&directory).to_owned()
}

/// A nested command that is known to access files. Its relative paths start in the directory of a selected package.
fn find_nested_path_user(script: &ScriptAnalysis, command_index: usize) -> Option<&CommandAnalysis> {
    let commands = &script.commands;
    commands[command_index + 1..].iter().find(|command| {
        let mut ancestors = std::iter::successors(command.parent_index, |&index| commands[index].parent_index);
        ancestors.any(|index| index == command_index)
            && command.iter_file_accesses().any(|access| access.kind != AccessKind::Unknown)
    })
}
