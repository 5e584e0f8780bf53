//! The writes of programs that create or extract an archive, or that download into a directory.

use super::targets::resolve_unknown_tree;
use crate::policy::analysis::shell::directories::{Directories, collect_directories, enter_directory};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::specs::{ArgumentRole, Attribute};

/// The archive's path is relative to the caller's directory, regardless of a `directory` option.
pub fn find_archive_writes(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let mut resolver = resolver.with_directories(command.caller_directories.as_ref().unwrap_or(&command.directories));
    let options = command.arguments.options.iter().filter(|option| option.has_attribute(Attribute::NamesArchive));
    let archives = options.filter_map(|option| option.get_value(&command.fields));
    archives.flat_map(|archive| resolver.resolve_field(&archive, AccessKind::Write, None)).collect()
}

pub fn find_extracted_writes(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let (arguments, working_directory) = (&command.arguments, Field::from_literal("."));
    let outputs = enter_output_directory(command, resolver);
    let mut accesses = resolve_unknown_tree(&working_directory, &mut resolver.with_directories(&outputs));
    // In `tar`, each `directory` option applies only to the members after it.
    let Some(mut directories) = command.caller_directories.clone() else { return accesses };
    let first_member_index = arguments.iter_positionals().next().map_or(usize::MAX, |member| member.field_index);
    for value in command.iter_option_values().filter(|value| value.role == ArgumentRole::Directory) {
        if first_member_index < value.field_index || arguments.has_attribute(Attribute::UnnamedMembers) {
            accesses.extend(resolve_unknown_tree(&working_directory, &mut resolver.with_directories(&directories)));
        }
        directories = enter_directory(&directories, &value.field, resolver.fs_cache.environment);
    }
    accesses
}

/// The directory of each `names-output-directory` option, or the working directories if there is none.
pub fn enter_output_directory(command: &ParsedCommand, resolver: &PathResolver) -> Directories {
    let options = command.arguments.options.iter().filter(|it| it.has_attribute(Attribute::NamesOutputDirectory));
    let outputs: Vec<_> = options.filter_map(|option| option.get_value(&command.fields)).collect();
    let enter = |output| enter_directory(&command.directories, output, resolver.fs_cache.environment).to_vec();
    match outputs.is_empty() {
        true => command.directories.clone(),
        false => collect_directories(outputs.iter().flat_map(|output| enter(output))),
    }
}

/// The value of `curl -o` is relative to `--output-dir`.
pub fn find_relocated_outputs(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let Some(output) = command.find_option_value("--output") else { return Vec::new() };
    let directories = enter_output_directory(command, resolver);
    resolver.with_directories(&directories).resolve_field(&output, AccessKind::Write, None)
}
