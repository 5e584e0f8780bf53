//! `tar`, when it creates or extends an archive.

use std::borrow::Cow;

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope, TreeRoots};
use super::archive_readers::{find_tar_archive_reads, validate_tar_archive};
use super::traversal_options::{covers_name_glob, get_literal_value, matches_any_glob};
use crate::policy::analysis::shell::arguments::{Argument, ParsedOption};
use crate::policy::analysis::shell::field::{Field, format_placeholders};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::base::NotReadOnlyReason;
use crate::policy::base::limits::{GLOB_MATCHES_PER_COST, TYPICAL_PATH_DEPTH};
use crate::policy::fs::{FileAccess, Traversal};
use crate::policy::git::GIT_DIRECTORY_NAME;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{
    ExcludedPath, Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions, escape_glob,
};

/// Substrings of the names of the options that change how `--exclude` matches.
const MATCHING_OPTION_WORDS: [&str; 3] = ["anch", "wild", "recur"];

pub struct Tar;

impl CommandAnalyzer for Tar {
    fn find_argument_accesses(
        &self,
        command: &ParsedCommand,
        argument: &Argument,
        _traversal: Option<&Traversal>,
        resolver: &mut PathResolver,
    ) -> Vec<FileAccess> {
        find_tar_archive_reads(command, argument, resolver)
    }

    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        validate_tar_archive(command)
    }

    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        Some(list_archived_fields(command))
    }

    fn build_traversal(&self, command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command))
    }

    fn creates_archive(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_option("--create") && !command.arguments.has_attribute(Attribute::Executes)
    }
}

#[derive(Debug)]
struct TarFilter {
    /// Each matches a member's name, or the part of it after any slash.
    exclusions: Vec<Glob>,
    insertion_offset: Option<usize>,
}

/// The operands that are added to an archive.
fn list_archived_fields(command: &ParsedCommand) -> TreeRoots<'_> {
    let arguments = &command.arguments;
    if !["--create", "--append", "--update"].iter().any(|name| arguments.has_option(name)) {
        return Ok(Vec::new());
    }
    let first_operand_index = get_first_operand_index(command);
    // `-T` reads the names from a file, and a `-C` after an operand applies only to the later ones.
    let is_unsupported = |option: &&ParsedOption| {
        option.name == "-T"
            || option.name.starts_with("--files")
            || option.name.starts_with("--add")
            || (option.has_name("-C") && option.field_index > first_operand_index)
    };
    if let Some(option) = arguments.options.iter().find(is_unsupported) {
        return Err(option.name.clone());
    }
    let is_known = |field: &&Field| {
        let has_known_directory = field.text.starts_with('/') || command.directories.iter().all(Option::is_some);
        // In BSD tar, `@a.tar` adds the members of that archive.
        has_known_directory
            && !field.has_tilde
            && !field.text.starts_with('@')
            && (field.is_literal() || field.get_value_set().is_some())
    };
    match command.iter_operand_fields().find(|field| !is_known(field)) {
        Some(field) => Err(format_placeholders(&field.text)),
        None => Ok(command.iter_operand_fields().map(Cow::Borrowed).collect()),
    }
}

fn get_first_operand_index(command: &ParsedCommand) -> usize {
    let arguments = &command.arguments;
    let operand_index = arguments.operands.first().map_or(command.fields.len(), |operand| operand.field_index);
    arguments.separator_index.map_or(operand_index, |separator_index| separator_index.min(operand_index))
}

fn build_traversal(command: &ParsedCommand) -> ProgramTraversal {
    let arguments = &command.arguments;
    // In GNU tar, `--exclude` applies only to the operands after it. An unlisted option can take it as its value.
    let unlisted_index = arguments.options.iter().find(|option| option.spec.is_none()).map(|option| option.field_index);
    let end_index = get_first_operand_index(command).min(unlisted_index.unwrap_or(usize::MAX));
    let changes_matching = |option: &ParsedOption| MATCHING_OPTION_WORDS.iter().any(|word| option.name.contains(word));
    let has_default_matching = !arguments.options.iter().any(changes_matching);
    let options = (arguments.options.iter())
        .filter(|option| has_default_matching && option.has_name("--exclude") && option.field_index < end_index);
    let excludes_vcs = |option: &ParsedOption| option.has_name("--exclude-vcs") && option.field_index < end_index;
    let vcs_name = (has_default_matching && arguments.options.iter().any(excludes_vcs)).then_some(GIT_DIRECTORY_NAME);
    let filter = TarFilter {
        exclusions: options
            .filter_map(|it| get_literal_value(it, &command.fields))
            .chain(vcs_name.map(Into::into))
            .map(|it| Glob::new(&it, false))
            .collect(),
        insertion_offset: command
            .find_source_end(end_index - 1)
            .filter(|_| end_index > 1 || command.fields.get(1).is_some_and(Field::is_option)),
    };
    // `-L` follows symlinks in BSD tar.
    let follows_symlinks = arguments.has_attribute(Attribute::FollowsSymlinks)
        || arguments.options.iter().any(|option| option.name == "-L");
    (WalkOptions { follows_symlinks, ..WalkOptions::default() }, Box::new(filter))
}

impl TreeFilter for TarFilter {
    fn get_entry_cost(&self) -> usize {
        // Each glob is matched once for each component of a path.
        self.exclusions.len() * TYPICAL_PATH_DEPTH / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let path = entry.printed_path;
        let mut suffixes = [path].into_iter().chain(path.match_indices('/').map(|(offset, _)| &path[offset + 1..]));
        Selection::from_entry(entry, !suffixes.any(|suffix| matches_any_glob(&self.exclusions, suffix)))
    }

    fn excludes_name(&self, glob: &str, _is_directory: bool) -> bool {
        covers_name_glob(&self.exclusions, glob)
    }

    fn build_name_arguments(&self, glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        Some(vec![format!("--exclude={glob}")])
    }

    fn build_path_arguments(&self, path: &ExcludedPath) -> Option<Vec<String>> {
        self.build_name_arguments(&escape_glob(path.printed_path)?, path.is_directory)
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
