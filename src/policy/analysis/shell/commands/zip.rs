//! `zip`. Its two-letter options can be part of a cluster, and `-r` follows symlinks unless it has `-y`.

use super::analyzer::{CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::traversal_options::{find_last_option_offset, iter_literal_values, matches_any_glob};
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::traversal::{
    ExcludedPath, Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions, escape_glob,
};

/// `-TT` executes a command, and `-lf` writes a log file.
const SIDE_EFFECT_OPTIONS: [&str; 2] = ["TT", "lf"];

pub struct Zip;

impl CommandAnalyzer for Zip {
    fn build_traversal(&self, command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command))
    }

    /// An unlisted option, such as `--copy`, can take the members of another archive.
    fn creates_archive(&self, command: &ParsedCommand) -> bool {
        command.arguments.is_fully_parsed() && !command.arguments.has_option("--out")
    }

    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        let hides_option = |text: &str| {
            let cluster = text.strip_prefix('-').filter(|cluster| !cluster.starts_with('-'));
            cluster.is_some_and(|cluster| {
                SIDE_EFFECT_OPTIONS.iter().any(|name| cluster != *name && cluster.contains(name))
            })
        };
        (1..command.fields.len()).filter(|&index| hides_option(&command.fields[index].text)).collect()
    }
}

#[derive(Debug)]
struct ZipFilter {
    /// Each matches the entire name of a member.
    exclusions: Vec<Glob>,
    insertion_offset: Option<usize>,
}

fn build_traversal(command: &ParsedCommand) -> ProgramTraversal {
    let arguments = &command.arguments;
    // `-j`, `-nw` and `-ws` change what a pattern matches.
    let has_default_matching = arguments.is_fully_parsed() && !arguments.has_option("-j");
    let globs = iter_literal_values(command, "--exclude").filter(|_| has_default_matching);
    let filter = ZipFilter {
        exclusions: globs.map(|glob| Glob::new(get_member_name(&glob), false)).collect(),
        insertion_offset: find_last_option_offset(command).filter(|_| arguments.separator_index.is_none()),
    };
    (WalkOptions { follows_symlinks: !arguments.has_option("-y"), ..WalkOptions::default() }, Box::new(filter))
}

fn get_member_name(path: &str) -> &str {
    path.trim_start_matches('/').trim_start_matches("./")
}

impl TreeFilter for ZipFilter {
    fn get_entry_cost(&self) -> usize {
        self.exclusions.len() / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let name = get_member_name(entry.printed_path);
        let is_excluded = match entry.is_directory() {
            true => self.exclusions.iter().any(|glob| glob.matches_every_extension(&format!("{name}/"))),
            false => matches_any_glob(&self.exclusions, name),
        };
        Selection::from_entry(entry, !is_excluded)
    }

    fn build_path_arguments(&self, path: &ExcludedPath) -> Option<Vec<String>> {
        // A pattern that starts with `@` names a file of patterns.
        let glob = escape_glob(get_member_name(path.printed_path)).filter(|glob| !glob.starts_with('@'))?;
        Some(vec![format!("--exclude={glob}{}", if path.is_directory { "/*" } else { "" })])
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        Some(vec![self.insertion_offset?])
    }
}
