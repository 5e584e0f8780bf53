//! Programs that read a compressed file or an archive, whose path can differ from the operand that names it.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::arguments::{Argument, ParsedOption};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::base::NotReadOnlyReason;
use crate::policy::fs::{AccessKind, FileAccess, FileKind};
use crate::policy::specs::{ArgumentRole, Attribute};

/// `gzip -d` appends each of these to an operand that does not exist.
pub const GZIP_INPUT_SUFFIXES: [&str; 4] = [".gz", ".z", "-z", ".Z"];
const ZIP_SUFFIXES: [&str; 2] = [".zip", ".ZIP"];
const ZIP_WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

/// The reads of the existing files that have the name of a `read` operand followed by one of `suffixes`.
pub fn find_suffixed_reads(command: &ParsedCommand, suffixes: &[&str], resolver: &mut PathResolver) -> Vec<FileAccess> {
    let (fs_cache, mut accesses) = (resolver.fs_cache, Vec::new());
    let files = command.arguments.iter_positionals().filter(|operand| operand.role == ArgumentRole::Read);
    let names = files.flat_map(|file| command.fields[file.field_index].get_possible_texts().unwrap_or_default());
    for path in names.flat_map(|name| suffixes.iter().map(move |suffix| [name, *suffix].concat())) {
        let can_contain_path = |directory: &String| {
            fs_cache.get_file_kind(&fs_cache.environment.join_path(directory, &path)) != Some(FileKind::Missing)
        };
        // In an unknown directory, only an absolute path is known, and a relative operand is already an unknown read.
        let is_present = |directory: &Option<String>| match directory {
            Some(directory) => can_contain_path(directory),
            None => path.starts_with('/') && can_contain_path(&String::new()),
        };
        if resolver.has_budget() && resolver.directories.iter().any(is_present) {
            resolver.push_accesses(&path, AccessKind::Read, None, false, &mut accesses);
        }
    }
    accesses
}

/// `unzip` and `zipinfo`, which expand wildcards in the archive's name and append `.zip` to it.
pub struct Unzip;

impl CommandAnalyzer for Unzip {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let arguments = &command.arguments;
        let mut accesses = find_suffixed_reads(command, &ZIP_SUFFIXES, resolver);
        let has_wildcard = |field: &Field| {
            field.get_possible_texts().is_none_or(|texts| texts.iter().any(|text| text.contains(ZIP_WILDCARDS)))
        };
        // Both programs parse `-`, and an option after `--`, as options, so a later operand is the archive.
        if command.iter_operand_fields().next().is_some_and(|field| has_wildcard(field) || field.text.starts_with('-'))
        {
            accesses.push(create_unnamed_access(AccessKind::Read));
        }
        // Before the archive, `-x` takes no value. The next field is then the archive, and a later `-l` is a member.
        let archive_index = arguments.operands.first().map_or(usize::MAX, |operand| operand.field_index);
        if arguments.has_attribute(Attribute::ReadMode)
            && arguments.options.iter().any(|option| option.has_name("-x") && option.field_index < archive_index)
        {
            accesses.extend([AccessKind::Read, AccessKind::Write].map(create_unnamed_access));
        }
        accesses
    }

    /// Without an archive, `unzip -v` prints the variables that hold its default options, such as a password.
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        match command.arguments.operands.is_empty() {
            true => Err(NotReadOnlyReason::PrintsEnvironment(command.format_name())),
            false => Ok(()),
        }
    }
}

/// `zgrep`, a shell script that separates the options from the files before it runs `gzip` and `grep`.
pub struct Zgrep;

impl CommandAnalyzer for Zgrep {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        find_suffixed_reads(command, &GZIP_INPUT_SUFFIXES, resolver)
    }

    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        // The script parses the separate value of most long options as an operand, and `-f` can write a temporary file.
        let is_unsupported = |option: &&ParsedOption| {
            let has_separate_value = option.value_position.is_some_and(|(_, offset)| offset == 0);
            option.has_attribute(Attribute::Recursive)
                || option.has_name("--file")
                || (option.name.starts_with("--") && has_separate_value)
        };
        let option = command.arguments.options.iter().find(is_unsupported).map(|it| &command.fields[it.field_index]);
        // Before gzip 1.12, a newline in a file name injects commands into a `sed` script.
        let may_have_newline =
            |field: &&Field| field.get_possible_texts().is_none_or(|texts| texts.iter().any(|it| it.contains('\n')));
        match option.or_else(|| command.fields.iter().find(may_have_newline)) {
            Some(field) => Err(NotReadOnlyReason::Argument { argument: field.into(), command: command.format_name() }),
            None => Ok(()),
        }
    }
}

/// The read of the archive that `tar` lists or prints. The role of `-f` yields only possible paths.
pub fn find_tar_archive_reads(
    command: &ParsedCommand,
    argument: &Argument,
    resolver: &mut PathResolver,
) -> Vec<FileAccess> {
    let arguments = &command.arguments;
    let is_archive = !argument.is_operand && argument.role == ArgumentRole::Path && is_local_path(&argument.field);
    if !is_archive || !arguments.has_attribute(Attribute::ReadMode) || arguments.has_attribute(Attribute::WritesArchive)
    {
        return Vec::new();
    }
    let mut resolver = resolver.with_directories(command.caller_directories.as_ref().unwrap_or(&command.directories));
    resolver.resolve_field(&argument.field, AccessKind::Read, None)
}

pub fn validate_tar_archive(command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
    match command.iter_option_values().find(|it| it.role == ArgumentRole::Path && !is_local_path(&it.field)) {
        Some(archive) => Err(NotReadOnlyReason::UnknownArchive(archive.field.as_ref().into())),
        None => Ok(()),
    }
}

/// GNU `tar` opens `host:path` through a remote shell.
fn is_local_path(archive: &Field) -> bool {
    archive.get_possible_texts().is_some_and(|texts| !texts.iter().any(|text| text.contains(':')))
}
