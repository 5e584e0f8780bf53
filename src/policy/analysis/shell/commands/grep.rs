//! `grep`, whose filters match base names.

use super::analyzer::{AccessContext, CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::path_printers::build_operand_listing;
use super::traversal_options::{
    covers_name_glob, find_last_option_offset, get_literal_value, matches_any_glob, may_be_value,
};
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::base::{Match, Platform};
use crate::policy::fs::Environment;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions};

pub struct Grep;

impl CommandAnalyzer for Grep {
    fn build_traversal(&self, command: &ParsedCommand, scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command, scope.fs_cache.environment))
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        (!command.has_conflicting_modes()).then(|| build_operand_listing(command, self, context, ""))?
    }
}

#[derive(Debug)]
struct GrepFilter {
    /// Each `--include` (`true`) and `--exclude` (`false`), in order. The last one that matches applies.
    file_globs: Vec<(Glob, bool)>,
    /// Whether a file that no glob matches is searched. It is, unless the first of those options is `--include`.
    includes_unmatched: bool,
    excluded_directories: Vec<Glob>,
    /// BSD `grep` also matches `--include` against the entire path.
    matches_paths: bool,
    insertion_offset: Option<usize>,
}

fn build_traversal(command: &ParsedCommand, environment: &Environment) -> ProgramTraversal {
    let arguments = &command.arguments;
    // With `POSIXLY_CORRECT`, an option after an operand is a file name.
    let is_posix = environment.is_exported("POSIXLY_CORRECT")
        || command.assignments.iter().any(|assignment| assignment.text.starts_with("POSIXLY_CORRECT"));
    let first_operand_index = arguments.operands.first().map(|operand| operand.field_index).filter(|_| is_posix);
    let options = arguments.options.iter().filter(|it| first_operand_index.is_none_or(|index| it.field_index < index));
    let (mut file_globs, mut excluded_directories, mut includes_unmatched) = (Vec::new(), Vec::new(), None);
    for option in options {
        let get_value = || get_literal_value(option, &command.fields).filter(|_| !may_be_value(option, arguments));
        if option.has_name("--include") {
            file_globs.push((Glob::new(get_value().as_deref().unwrap_or("*"), false), true));
            includes_unmatched.get_or_insert(false);
        } else if option.has_name("--exclude") {
            file_globs.extend(get_value().map(|glob| (Glob::new(&glob, false), false)));
            includes_unmatched.get_or_insert(true);
        } else if option.has_name("--exclude-from") {
            includes_unmatched.get_or_insert(true);
        } else if option.has_name("--exclude-dir") {
            // Only GNU `grep` ignores a trailing slash.
            let trimmed_chars: &[char] = if environment.platform == Platform::Linux { &['/'] } else { &[] };
            excluded_directories.extend(get_value().map(|glob| Glob::new(glob.trim_end_matches(trimmed_chars), false)));
        }
    }
    let filter = GrepFilter {
        file_globs,
        includes_unmatched: includes_unmatched.unwrap_or(true) || !arguments.is_fully_parsed(),
        excluded_directories,
        matches_paths: environment.platform != Platform::Linux,
        insertion_offset: match first_operand_index {
            Some(index) => command.find_source_end(arguments.separator_index.unwrap_or(index).min(index) - 1),
            None => find_last_option_offset(command),
        },
    };
    let options = WalkOptions {
        // `-S` follows symlinks in BSD `grep`.
        follows_symlinks: arguments.has_attribute(Attribute::FollowsSymlinks)
            || arguments.options.iter().any(|option| option.name == "-S"),
        max_depth: (!arguments.has_attribute(Attribute::Recursive)).then_some(0),
        ..WalkOptions::default()
    };
    (options, Box::new(filter))
}

impl GrepFilter {
    /// `match_glob` receives each glob, and whether it is that of an `--include`.
    fn may_include_file(&self, match_glob: impl Fn(&Glob, bool) -> Match) -> bool {
        let is_decisive = |(glob, is_include): &&(Glob, bool)| {
            match_glob(glob, *is_include) >= if *is_include { Match::Maybe } else { Match::Yes }
        };
        self.file_globs.iter().rfind(is_decisive).map_or(self.includes_unmatched, |(_, is_include)| *is_include)
    }
}

impl TreeFilter for GrepFilter {
    fn get_entry_cost(&self) -> usize {
        (self.file_globs.len() + self.excluded_directories.len()) / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let match_glob = |glob: &Glob, is_include: bool| match glob.match_text(entry.name) {
            Match::No if is_include && self.matches_paths => glob.match_text(entry.printed_path),
            result => result,
        };
        let is_selected = match entry.is_directory() {
            true => !matches_any_glob(&self.excluded_directories, entry.name),
            false => self.may_include_file(match_glob),
        };
        Selection::from_entry(entry, is_selected)
    }

    fn excludes_name(&self, name_glob: &str, is_directory: bool) -> bool {
        match is_directory {
            true => covers_name_glob(&self.excluded_directories, name_glob),
            false => !self.may_include_file(|glob, _| glob.match_glob(name_glob)),
        }
    }

    fn build_name_arguments(&self, glob: &str, is_directory: bool) -> Option<Vec<String>> {
        Some(vec![format!("{}={glob}", if is_directory { "--exclude-dir" } else { "--exclude" })])
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
