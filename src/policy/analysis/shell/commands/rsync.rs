//! `rsync -r`. The first filter rule that matches a file applies to it.

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::traversal_options::{get_literal_value, has_option_prefix};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::Match;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{ExcludedPath, Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions};

pub struct Rsync;

impl CommandAnalyzer for Rsync {
    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_attribute(Attribute::Recursive)
            || has_option_prefix(command, &["-d", "--dirs", "--files-from"])
    }

    fn build_traversal(&self, command: &ParsedCommand, scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command, scope.roots))
    }
}

#[derive(Debug, Default)]
struct RsyncFilter {
    /// Each glob without a slash, and whether it matches only directories.
    excluded_names: Vec<(Glob, bool)>,
    /// Each literal path that is anchored at the root of the transfer, with its leading slash.
    excluded_paths: Vec<String>,
    /// The length of the prefix of a printed path that precedes the root of the transfer. It is set only for a single
    /// source, because an anchored pattern applies to every source.
    prefix_length: Option<usize>,
    insertion_offset: Option<usize>,
}

fn build_traversal(command: &ParsedCommand, roots: &[String]) -> ProgramTraversal {
    let arguments = &command.arguments;
    let is_relative = arguments.options.iter().any(|option| option.name == "-R" || option.name.starts_with("--rel"));
    let mut filter = RsyncFilter {
        prefix_length: if let ([root], false) = (roots, is_relative) { get_prefix_length(root) } else { None },
        insertion_offset: command.find_source_end(0),
        ..RsyncFilter::default()
    };
    // An unlisted option can add a rule that includes files, and the rule `!` clears all earlier ones.
    let clears_rules = command.fields.iter().any(|field| field.text.ends_with('!') || field.text.ends_with("clear"));
    let options =
        arguments.options.iter().take_while(|it| it.spec.is_some() && !it.has_name("--include") && !clears_rules);
    for option in options.filter(|option| option.has_name("--exclude")) {
        let Some(pattern) = get_literal_value(option, &command.fields).filter(|it| !it.starts_with("+ ")) else {
            break;
        };
        let name = pattern.strip_suffix('/').unwrap_or(&pattern);
        if !name.contains(['/', '\\']) {
            filter.excluded_names.push((Glob::new(name, false), name.len() < pattern.len()));
        } else if pattern.starts_with('/') && !has_pattern_syntax(&pattern) {
            filter.excluded_paths.push(pattern);
        }
    }
    let follows_symlinks = arguments.has_attribute(Attribute::FollowsSymlinks);
    (WalkOptions { follows_symlinks, ..WalkOptions::default() }, Box::new(filter))
}

/// `src/` and `.` transfer their entries, and `a/src` transfers `src`.
fn get_prefix_length(root: &str) -> Option<usize> {
    match root.rsplit('/').next() {
        Some("") => Some(root.len()),
        Some(".") => Some(root.len() + 1),
        Some("..") | None => None,
        Some(name) => Some(root.len() - name.len()),
    }
}

/// A backslash is an escape only in a pattern that has a wildcard.
fn has_pattern_syntax(text: &str) -> bool {
    text.contains(|c: char| matches!(c, '*' | '?' | '[' | '\\') || c.is_control())
}

impl TreeFilter for RsyncFilter {
    fn get_entry_cost(&self) -> usize {
        (self.excluded_names.len() + self.excluded_paths.len()) / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let transfer_path = self.prefix_length.and_then(|length| entry.printed_path.get(length..));
        let matches_name = |(glob, is_directory_only): &(Glob, bool)| {
            (entry.is_directory() || !is_directory_only) && glob.match_text(entry.name) == Match::Yes
        };
        let is_excluded = self.excluded_names.iter().any(matches_name)
            || self.excluded_paths.iter().any(|path| Some(&path[1..]) == transfer_path);
        Selection::from_entry(entry, !is_excluded)
    }

    fn excludes_name(&self, name_glob: &str, is_directory: bool) -> bool {
        self.excluded_names.iter().any(|(glob, is_directory_only)| {
            (is_directory || !is_directory_only) && glob.match_glob(name_glob) == Match::Yes
        })
    }

    fn build_name_arguments(&self, glob: &str, _is_directory: bool) -> Option<Vec<String>> {
        let has_rule_prefix = glob.starts_with("+ ") || glob.starts_with("- ");
        (!glob.contains('\\') && !has_rule_prefix).then(|| vec![format!("--exclude={glob}")])
    }

    fn build_path_arguments(&self, path: &ExcludedPath) -> Option<Vec<String>> {
        let transfer_path = path.printed_path.get(self.prefix_length?..)?;
        (!has_pattern_syntax(transfer_path)).then(|| vec![format!("--exclude=/{transfer_path}")])
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
