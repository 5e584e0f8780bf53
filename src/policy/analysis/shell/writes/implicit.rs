//! Derives the writes that the attributes of a command imply.

use super::archive::{find_archive_writes, find_extracted_writes, find_relocated_outputs};
use super::destination::{find_backup_accesses, find_hard_link_accesses, resolve_implicit_destination};
use super::patch::{find_checked_files, find_patch_accesses};
use super::targets::{iter_local_sources, resolve_with_effect};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::fs::{AccessKind, FileAccess, Traversal, WriteEffect};
use crate::policy::specs::{ArgumentRole, Attribute};

pub fn find_implicit_writes(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    let mut accesses = Vec::new();
    if arguments.spec.roles().contains(&ArgumentRole::Destination) {
        accesses.extend(resolve_implicit_destination(command, resolver));
        accesses.extend(
            arguments.has_attribute(Attribute::EscapesDirectory).then(|| create_unnamed_access(AccessKind::Write)),
        );
    }
    if arguments.has_attribute(Attribute::HardLinks) {
        accesses.extend(find_hard_link_accesses(command, resolver));
    }
    if arguments.has_attribute(Attribute::RemovesSources) {
        let traversal = arguments.has_attribute(Attribute::Recursive).then(Traversal::default);
        for source in iter_local_sources(command) {
            accesses.extend(resolve_with_effect(source, WriteEffect::MoveAway, traversal.as_ref(), resolver));
        }
    }
    if arguments.has_attribute(Attribute::InPlace) {
        accesses.extend(find_in_place_backups(command, resolver));
    }
    if arguments.has_attribute(Attribute::NamesOutputDirectory) {
        accesses.extend(find_relocated_outputs(command, resolver));
    }
    if arguments.has_attribute(Attribute::WritesArchive) {
        accesses.extend(find_archive_writes(command, resolver));
    }
    if arguments.attributes.contains_any(&[Attribute::Extracts, Attribute::AppliesPatch]) && !is_dry_run(command) {
        // The data files cannot declare `unzip -:`, which keeps `..` in the names of members.
        let has_colon_option = command
            .fields
            .iter()
            .any(|it| it.is_option() && it.text[1..].trim_start_matches(char::is_alphabetic).starts_with(':'));
        if arguments.has_attribute(Attribute::EscapesDirectory) || has_colon_option {
            accesses.push(create_unnamed_access(AccessKind::Write));
        }
        accesses.extend(match arguments.has_attribute(Attribute::Extracts) {
            true => find_extracted_writes(command, resolver),
            false => find_patch_accesses(command, resolver),
        });
    }
    if is_patch_check(command) {
        accesses.extend(find_checked_files(command, resolver));
    }
    accesses
}

/// Whether `command` compares a patch with the files that it names, and writes none of them.
pub fn is_patch_check(command: &ParsedCommand) -> bool {
    command.arguments.has_attribute(Attribute::AppliesPatch)
        && ["--check", "--dry-run"].iter().any(|name| command.arguments.has_option(name))
        && is_dry_run(command)
}

/// An unlisted option or `--` can negate a `dry-run` option, and `unzip` parses an option after its archive as a member.
pub fn is_dry_run(command: &ParsedCommand) -> bool {
    let arguments = &command.arguments;
    let first_operand = arguments.iter_positionals().next().filter(|_| command.spec.has_attribute(Attribute::Extracts));
    let end_index = first_operand.map_or(usize::MAX, |operand| operand.field_index);
    arguments.is_fully_parsed()
        && arguments.separator_index.is_none()
        && arguments.options.iter().all(|option| option.spec.is_some())
        && arguments.options.iter().any(|it| it.has_attribute(Attribute::DryRun) && it.field_index < end_index)
}

/// `sed -i.bak a` moves `a` to `a.bak`.
fn find_in_place_backups(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let options = command.arguments.options.iter().filter(|option| option.has_attribute(Attribute::InPlace));
    let mut accesses = Vec::new();
    for suffix in options.filter_map(|option| option.get_value(&command.fields)) {
        for file in command.iter_operands().filter(|operand| operand.role == ArgumentRole::Read) {
            let writes = resolver.resolve_field(&file.field, AccessKind::Write, None);
            accesses.extend(find_backup_accesses(&writes, suffix.get_single_text(), resolver));
        }
    }
    accesses
}
